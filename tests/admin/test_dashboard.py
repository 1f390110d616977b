"""The admin's first page, and the removal of the sample."""

import re

import pytest
from django.contrib.auth.models import User

from ratings.models import (
    Car,
    Club,
    Person,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    RATINGS,
    create_staff_client,
    parse_form_values,
)
from tests.support.pages import get_page_text

REMOVE_SAMPLE = "/admin/remove-sample/"


def test_dashboard_marks_completed_steps(admin_client, create_member_client):
    def get_completed_steps():
        return re.findall(r"Done: (\w+)", get_page_text(admin_client.get("/admin/")))

    assert get_completed_steps() == []
    form = admin_client.get("/admin/ratings/club/", follow=True)
    values = parse_form_values(form) | {"name": "Saab & Friends", "currency": "€"}
    del values["members_add_cars"]
    admin_client.post(form.request["PATH_INFO"], values)
    club = Club.get_current()
    assert (club.name, club.currency, club.members_add_cars) == ("Saab & Friends", "€", False)
    assert get_completed_steps() == ["Name"]
    Car.objects.create(name="Saab 900")
    assert get_completed_steps() == ["Name", "Add"]
    admin_client.post(REMOVE_SAMPLE, parse_form_values(admin_client.get(REMOVE_SAMPLE)))
    assert get_completed_steps() == ["Name", "Add", "Remove"]
    create_member_client("Ann")
    assert get_completed_steps() == ["Name", "Add", "Remove", "Invite"]
    assert re.search('id="site-name".*Saab &amp; Friends', admin_client.get(PEOPLE).text)


def test_sample_removal_lists_its_records_and_asks_first(admin_client, create_ratings):
    create_ratings("Ann", BMW=3)
    response = admin_client.get(REMOVE_SAMPLE)
    assert "Cars: Audi, Ford, Toyota, Volvo, ВАЗ" in get_page_text(response)
    assert Person.objects.count() == 6
    text = get_page_text(admin_client.post(REMOVE_SAMPLE, parse_form_values(response), follow=True))
    assert "People: 5. Cars: 5." in text
    assert admin_client.get(REMOVE_SAMPLE).url == "/admin/"


def test_staff_are_greeted_by_their_person_name(admin_client, create_member_client):
    ann = create_member_client("Ann Lee")
    User.objects.filter(person__name="Ann Lee").update(is_staff=True)
    assert "Welcome, <strong>Ann Lee</strong>" in ann.get("/admin/").text
    assert "Welcome, <strong>admin</strong>" in admin_client.get("/admin/").text


def test_dashboard_omits_groups_and_bookkeeping_tables(admin_client):
    html = admin_client.get("/admin/").text
    for url in "/admin/auth/group/", "/admin/ratings/neighbours/", "/admin/ratings/clearedrating/":
        assert url not in html
    assert all(
        url in html for url in (PEOPLE, CARS, RATINGS, "/admin/history/", '"/admin/ratings/"')
    )
    assert "/admin/ratings/clearedrating/" in admin_client.get("/admin/ratings/").text


@pytest.mark.parametrize("url", [REMOVE_SAMPLE, "/admin/ratings/club/1/change/", "/admin/history/"])
def test_staff_without_permissions_are_refused(db, url):
    client = create_staff_client()
    assert url not in client.get("/admin/").text
    assert client.get(url).status_code == client.post(url, {"post": "yes"}).status_code == 403


@pytest.mark.parametrize(
    "url", ["/admin/history/", "/admin/backups/", "/admin/photos/", "/club/live/"]
)
def test_dashboard_links_to_each_tool(admin_client, url):
    assert f'href="{url}"' in admin_client.get("/admin/").text
