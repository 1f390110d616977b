"""Members who join by name alone."""

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client

from ratings.accounts import links
from ratings.models import Club, Person
from tests.support.pages import PASSWORD, get_page_text


@pytest.fixture
def invitation_path(db, private_site):
    return links.get_invitation_path()


@pytest.fixture
def ann(client, invitation_path):
    assert client.post(invitation_path, {"name": "Ann"}).url == "/me/"
    return client


def get_member_name(client):
    return getattr(getattr(get_user(client), "person", None), "name", None)


def create_link():
    return links.create_personal_paths([Person.objects.get(name="Ann")])[0]


def test_invitation_shows_club_name_and_asks_only_for_a_name(client, invitation_path):
    Club.objects.create(pk=1, name="Volvo Owners")
    page = client.get(invitation_path)
    assert "Volvo Owners" in page.text
    assert [field.name for field in page.context["form"].visible_fields()] == ["name"]
    assert "Volvo Owners" not in client.get("/join/guess/").text


def test_session_lasts_as_long_as_a_cookie_can(ann):
    assert get_member_name(ann) == "Ann"
    assert ann.cookies["sessionid"]["max-age"] == 400 * 24 * 3600


def test_typing_a_name_never_signs_in(ann, invitation_path):
    other_client = Client()
    other_client.post(invitation_path, {"name": "Ann"})
    for password in ("", "!", User.objects.get().password):
        other_client.post("/sign-in/", {"username": "Ann", "password": password})
    assert get_member_name(other_client) is None


def test_sign_out_requires_confirmation(ann):
    assert "personal link" in get_page_text(ann.post("/sign-out/"))
    assert get_member_name(ann) == "Ann"
    ann.post("/sign-out/", {"confirm": "yes"})
    assert get_member_name(ann) is None


def test_personal_link_signs_in_second_device_without_a_password(ann):
    second_device = Client()
    assert second_device.post(create_link()).url == "/me/"
    assert get_member_name(second_device) == get_member_name(ann) == "Ann"
    assert not User.objects.get().has_usable_password()


def test_first_password_allows_sign_in_and_is_then_required(ann):
    path = create_link()
    assert ann.post("/me/password/", {"password": "short"}).context["form"].has_error("password")
    assert ann.post("/me/password/", {"password": PASSWORD}).status_code == 302
    assert get_member_name(ann) == "Ann"
    assert Client().get(path).status_code == 404
    assert Client().post("/sign-in/", {"username": "Ann", "password": PASSWORD}).url == "/me/"
    form = ann.post("/me/password/", {"password": "another long password"}).context["form"]
    assert form.has_error("old_password", "required")
    assert Client().post(create_link()).context["form"].has_error("password", "required")
    assert ann.post("/sign-out/").status_code == 302


def test_invitation_names_signed_in_member_and_lets_someone_else_join(ann, invitation_path):
    text = get_page_text(ann.get(invitation_path))
    assert "signed in as Ann" in text
    assert "Ann, who has no password" in text
    ann.post(invitation_path, {"name": "Bob"})
    assert get_member_name(ann) == "Bob"
    assert Person.objects.filter(name="Ann", user__isnull=False).exists()


def test_account_deletion_needs_confirmation_and_states_backup_retention(ann):
    assert "up to 35 more days" in get_page_text(ann.post("/me/delete/"))
    assert ann.post("/me/delete/", {"confirm": "on"}).status_code == 302
    assert not User.objects.exists()
