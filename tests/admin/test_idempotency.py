"""An admin form that is submitted twice has the effect and the response of one submission."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test import Client

from ratings.models import ApiToken, Car, IdempotencyRecord, Link, Person
from tests.support.admin_pages import CARS, PEOPLE, get_admin_url, parse_form_values, post_action
from tests.support.pages import get_page_text

TOKENS = "/admin/ratings/apitoken/add/"


def post_twice(client, page, form):
    """The browser discards the first response, with its cookies."""
    cookies = deepcopy(client.cookies)
    client.post(page, form)
    client.cookies = cookies
    return client.post(page, form, follow=True)


def test_duplicate_add_creates_one_record(admin_client):
    form = parse_form_values(admin_client.get(f"{PEOPLE}add/")) | {"name": "Ann"}
    text = get_page_text(post_twice(admin_client, f"{PEOPLE}add/", form))
    assert text.count("was added successfully") == 1
    assert LogEntry.objects.count() == 1


def test_duplicate_delete_reports_success(admin_client, get_person):
    page = get_admin_url(get_person("Петр"), "delete")
    text = get_page_text(post_twice(admin_client, page, parse_form_values(admin_client.get(page))))
    assert "Deleted." in text


def test_duplicate_merge_reports_success(admin_client):
    form = parse_form_values(post_action(admin_client, CARS, "merge", Car.objects.all()[:2]))
    assert "Merged into" in get_page_text(post_twice(admin_client, CARS, form | {"confirm": "1"}))


def test_replay_shows_same_api_token_without_storing_plaintext(admin_client):
    form = parse_form_values(admin_client.get(TOKENS)) | {"name": "Script"}
    pages = [admin_client.post(TOKENS, form) for _ in range(2)]
    (secret,) = {re.search(r'"secret">(\w+)<', page.text)[1] for page in pages}
    assert ApiToken.objects.count() == 1
    assert secret not in str(IdempotencyRecord.objects.values().get())

    ApiToken.objects.all().delete()
    admin_client.post(TOKENS, form)
    assert not ApiToken.objects.exists()


def test_identical_post_with_new_csrf_token_is_not_replayed(admin_client):
    for _ in range(2):
        admin_client.post(TOKENS, parse_form_values(admin_client.get(TOKENS)) | {"name": "Script"})
    assert ApiToken.objects.count() == 2


def test_duplicate_post_creates_links_once(admin_client, create_ratings):
    create_ratings("Ann")
    form = parse_form_values(admin_client.get("/admin/invite/"))
    sheets = {admin_client.post("/admin/invite/", form | {"sheet": 1}).getvalue() for _ in range(2)}
    assert len(sheets) == Link.objects.count() == 1


def test_response_is_not_replayed_after_required_rows_are_deleted(admin_client, create_ratings):
    create_ratings("Ann")
    form = parse_form_values(admin_client.get("/admin/invite/")) | {"sheet": 1}
    first_sheet = admin_client.post("/admin/invite/", form).getvalue()
    Link.objects.all().delete()
    assert admin_client.post("/admin/invite/", form).getvalue() != first_sheet
    assert Link.objects.count() == 1


def test_invalid_form_is_not_replayed(admin_client, get_person):
    form = parse_form_values(admin_client.get(f"{PEOPLE}add/")) | {"name": "Петр"}
    assert "already taken" in admin_client.post(f"{PEOPLE}add/", form).text
    get_person("Петр").delete()
    assert admin_client.post(f"{PEOPLE}add/", form).status_code == 302


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicates_create_one_record(admin_client):
    form = parse_form_values(admin_client.get(f"{PEOPLE}add/")) | {"name": "Ann"}

    def post_form(_):
        client = Client()
        client.cookies = deepcopy(admin_client.cookies)
        try:
            return client.post(f"{PEOPLE}add/", form).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(post_form, range(4))) == [302] * 4
    assert Person.objects.filter(name="Ann").count() == 1
