"""A double tap: the browser discards the first response, and resends the form and cookies."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.auth.models import AnonymousUser, User
from django.db import connection
from django.shortcuts import redirect
from django.test import Client

from ratings.accounts import links
from ratings.accounts.idempotency import discard_response, idempotent
from ratings.models import Person
from tests.support.pages import PASSWORD

NEW_PASSWORD = "another long password"
PASSWORD_CHANGE = {
    "old_password": PASSWORD,
    "new_password1": NEW_PASSWORD,
    "new_password2": NEW_PASSWORD,
}


class RecordingHasher(MD5PasswordHasher):
    transaction_states = []

    def encode(self, password, salt):
        self.transaction_states.append(connection.in_atomic_block)
        return super().encode(password, salt)


@pytest.fixture(autouse=True)
def use_private_site(db, private_site):
    """Every test here runs on a private site."""


def open_form(path, signed_in=None, **fields):
    """Return `submit_form(cookies=the page's)`, which returns a new client and its response."""
    browser = Client(enforce_csrf_checks=True)
    if signed_in:
        browser.force_login(signed_in.person.user)
    token = re.search('csrfmiddlewaretoken" value="(.+?)"', browser.get(path).text)[1]

    def submit_form(cookies=browser.cookies):
        client = Client(enforce_csrf_checks=True)
        client.cookies = deepcopy(cookies)
        return client, client.post(path, {"csrfmiddlewaretoken": token, **fields})

    return submit_form


@pytest.fixture(params=["join", "join by name", "link", "setup", "sign in", "password"])
def submit_form(request, create_member_client, get_person):
    match request.param:
        case "join":
            return open_form(links.get_invitation_path(), name="Ann", password=PASSWORD)
        case "join by name":
            return open_form(links.get_invitation_path(), name="Ann")
        case "link":
            return open_form(
                links.create_personal_paths([get_person("Сергей")])[0], password=PASSWORD
            )
        case "setup":
            return open_form(links.create_setup_path(), username="boss", password=PASSWORD)
        case "sign in":
            return open_form(
                "/sign-in/", username=create_member_client("Ann").person.name, password=PASSWORD
            )
    return open_form("/me/password/", create_member_client("Ann"), **PASSWORD_CHANGE)


@pytest.mark.parametrize("first_response_arrived", [False, True])
def test_duplicate_submission_replays_redirect_and_session(submit_form, first_response_arrived):
    browser, first = submit_form()
    browser, second = submit_form(browser.cookies) if first_response_arrived else submit_form()
    assert (second.status_code, second.url) == (302, first.url)
    assert get_user(browser) == User.objects.get()


def test_replay_does_not_sign_in_after_password_change(submit_form):
    submit_form()
    User.objects.update(password="changed")
    assert not get_user(submit_form()[0]).is_authenticated


def test_replay_requires_original_csrf_cookie(submit_form):
    submit_form()
    other_client, response = submit_form(Client().cookies)
    assert (response.status_code, get_user(other_client).is_authenticated) == (403, False)


@pytest.mark.parametrize("first_response_arrived", [False, True])
def test_duplicate_account_deletion_shows_one_message(create_member_client, first_response_arrived):
    submit_form = open_form("/me/delete/", create_member_client("Ann"), password=PASSWORD)
    browser, _ = submit_form()
    browser, response = submit_form(browser.cookies) if first_response_arrived else submit_form()
    assert browser.get(response.url).text.count("have been deleted") == 1
    assert not User.objects.exists()


def test_identical_post_with_new_csrf_token_is_not_replayed():
    submitters = [
        open_form(links.get_invitation_path(), name="Ann", password=PASSWORD) for _ in range(2)
    ]
    assert ["is taken" in submit_form()[1].text for submit_form in submitters] == [False, True]


@pytest.mark.parametrize("path", ["/sign-in/", "/me/password/", "/me/delete/"])
def test_session_forms_require_csrf_token(create_member_client, path):
    client = Client(enforce_csrf_checks=True)
    client.force_login(create_member_client("Ann").person.user)
    assert client.post(path, {"password": PASSWORD, **PASSWORD_CHANGE}).status_code == 403


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicate_waits_for_first_request(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    submit_form = open_form(links.get_invitation_path(), name="Ann", password=PASSWORD)

    def get_signed_in_person(_):
        try:
            return get_user(submit_form()[0]).person
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(get_signed_in_person, range(3))) == {Person.objects.get(name="Ann")}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("path", ["join", "link", "setup", "password"])
def test_password_is_hashed_outside_any_transaction(settings, create_member_client, path):
    member = create_member_client("Bob")
    url, fields = {
        "join": (links.get_invitation_path(), {"name": "Ann"}),
        "link": (links.create_personal_paths([member.person])[0], {}),
        "setup": (links.create_setup_path(), {"username": "boss"}),
        "password": ("/me/password/", PASSWORD_CHANGE),
    }[path]
    submit_form = open_form(url, member, password=PASSWORD, **fields)
    settings.PASSWORD_HASHERS = [f"{__name__}.RecordingHasher"]
    RecordingHasher.transaction_states.clear()
    assert submit_form()[1].status_code == 302
    assert set(RecordingHasher.transaction_states) == {False}


def test_failed_view_leaves_no_record_and_discarded_redirect_is_not_replayed(rf):
    outcomes = iter([None, discard_response(redirect("/first/")), redirect("/second/")])
    view = idempotent(lambda request: next(outcomes) or 1 / 0)
    request = rf.post("/", {"csrfmiddlewaretoken": "token"})
    request.user = AnonymousUser()
    with pytest.raises(ZeroDivisionError):
        view(request)
    assert [view(request).url for _ in range(3)] == ["/first/", "/second/", "/second/"]
