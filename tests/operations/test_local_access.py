"""Access to a site with default settings, with and without the key."""

import pytest
from django.db import connection
from django.test import Client

from ratings.accounts import links, local_access, tokens
from ratings.models import ApiToken, Car, Club, Person, Rating

pytestmark = pytest.mark.usefixtures("db", "local_site")

PAGE_PATHS = ["/", "/people/1/", "/people/1/compare/2/", "/cars/", "/cars/1/"]
API_PATHS = ["/api/people", "/api/cars", "/api/people/1/similar"]
CHANGES = {
    "a person": lambda: Person.objects.create(name="Ann"),
    "a claimed person": lambda: Person.objects.filter(name="Петр").update(is_sample=False),
    "a renamed person": lambda: Person.objects.filter(name="Петр").update(name="Ann"),
    "a car": lambda: Car.objects.create(name="Ann"),
    "a renamed car": lambda: Car.objects.filter(name="BMW").update(name="Ann"),
    "a photo": lambda: Car.objects.filter(name="BMW").update(photo_version="1"),
    "a note": lambda: Rating.objects.filter(pk=1).update(note="Ann"),
    "the club's name": lambda: Club.objects.create(pk=1, name="Ann"),
}


def get_statuses(client, paths, **options):
    return {client.get(path, **options).status_code for path in paths}


def test_sample_site_is_readable_without_key_but_join_is_forbidden(client):
    assert get_statuses(client, PAGE_PATHS + API_PATHS) == {200}
    assert "Вячеслав" in client.get("/").text
    assert "/join/" not in client.get("/").text
    assert client.post("/join/", {"name": "Ann", "password": "a long password"}).status_code == 403
    assert Person.objects.count() == 5


@pytest.mark.parametrize("change", CHANGES)
def test_non_sample_data_requires_key(client, change):
    CHANGES[change]()
    assert get_statuses(client, PAGE_PATHS) == {403}
    assert get_statuses(client, API_PATHS) == {401}
    assert "link with the key" in client.get("/").text
    for path in ["/", "/sign-in/", "/how-it-works/", "/join/", "/admin/login/", "/nowhere/"]:
        assert "Ann" not in client.get(path).text, path
    assert get_statuses(client, ["/sign-in/", "/healthz", "/static/ratings/site.css"]) == {200}


def test_key_link_sets_cookie_for_that_client_only(client, create_ratings):
    create_ratings("Ann", Kia=4)
    response = client.get(local_access.get_key_path())
    assert (response.url, response.cookies[local_access.KEY_COOKIE]["httponly"]) == ("/", True)
    assert get_statuses(client, PAGE_PATHS + API_PATHS) == {200}
    assert "/join/" in client.get("/").text
    assert get_statuses(client, ["/join/"]) == {200}
    assert get_statuses(Client(), [*PAGE_PATHS, "/join/"]) == {403}


def test_account_pages_redirect_to_sign_in(client, create_ratings):
    create_ratings("Ann", Kia=4)
    assert client.get("/admin/").url.endswith("?next=/admin/")
    assert client.get("/me/").url.startswith("/sign-in/")
    assert client.post("/cars/1/rate/", {"score": 4}).url.startswith("/sign-in/")


@pytest.mark.parametrize("key", ["", "c0ffee", "ключ"])
def test_invalid_key_is_rejected(client, create_ratings, key):
    create_ratings("Ann", Kia=4)
    assert client.get("/", {"key": key}).status_code == 403
    client.cookies[local_access.KEY_COOKIE] = key.encode().hex()
    assert client.get("/").status_code == 403


def test_session_token_and_personal_link_need_no_key(client, create_member_client, create_ratings):
    assert get_statuses(create_member_client("Ann"), PAGE_PATHS + API_PATHS) == {200}
    ApiToken.objects.create(name="script", digest=tokens.hash_token("secret"))
    assert get_statuses(client, API_PATHS, headers={"Authorization": "Bearer secret"}) == {200}
    assert get_statuses(client, links.create_personal_paths([create_ratings("Bob")])) == {200}


def test_key_is_ignored_when_site_url_is_set(client, settings):
    client.get(local_access.get_key_path())
    settings.SITE_URL = "http://testserver"
    assert client.get("/").url.startswith("/sign-in/")
    assert client.get("/join/").status_code == 403


def test_person_imported_during_request_is_not_exposed(client):
    def create_person_after_access_check(execute, sql, *arguments):
        result = execute(sql, *arguments)
        if "ratings_club" in sql and not created:
            created.append(Person.objects.create(name="Ann"))
        return result

    created = []
    with connection.execute_wrapper(create_person_after_access_check):
        assert client.get("/", follow=True).status_code == 403
    assert created
