import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from ratings.accounts import links
from ratings.accounts.services import claim_link, create_member
from ratings.exceptions import UserError
from ratings.models import Link, Person
from tests.support.pages import PASSWORD

pytestmark = pytest.mark.django_db

NEW_PASSWORD = {"password": "another long password"}


def can_sign_in(name, password=PASSWORD):
    return Client().post("/sign-in/", {"username": name, "password": password}).status_code == 302


def test_join_on_public_site_allows_sign_in_by_name(client):
    assert client.post("/join/", {"name": " Ольга  К. ", "password": PASSWORD}).url == "/me/"
    person = get_user(client).person
    assert (person.name, person.is_self_registered) == ("Ольга К.", True)
    assert can_sign_in("ольга к.")
    assert not can_sign_in("Ольга К.", "wrong")


def test_name_of_maximum_length_signs_in(create_member_client):
    create_member_client("я" * 200)
    assert can_sign_in("я" * 200)


@pytest.mark.parametrize("name", ["Сергей", " СЕРГЕЙ ", "Сер\u200bгей"])
def test_join_rejects_taken_name(client, name):
    assert client.post("/join/", {"name": name}).context["form"].has_error("name", "name_taken")
    with pytest.raises(UserError):  # As when the name is taken after the form checks it.
        create_member(name, PASSWORD)
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("name", "password"), [("Ann", "short"), ("Ann", "password"), ("\u200b", PASSWORD)]
)
def test_join_rejects_weak_password_and_empty_name(client, name, password):
    assert client.post("/join/", {"name": name, "password": password}).context["form"].errors
    assert not User.objects.exists()


def test_member_named_like_administrator_does_not_block_sign_in(create_member_client, admin_user):
    create_member_client("admin")
    assert can_sign_in("admin", "password")
    assert can_sign_in("admin", PASSWORD)


def test_private_site_requires_current_invitation(client, admin_client, private_site):
    form = {"name": "Ann", "password": PASSWORD}
    old = links.get_invitation_path()
    assert f"http://testserver{old}" in admin_client.get("/admin/invite/").text
    admin_client.post("/admin/invite/", {"replace": "1", "post": "yes"})
    for path in ("/join/", "/join/guess/", old):
        assert client.post(path, form).status_code == 403
    assert client.post(links.get_invitation_path(), form).url == "/me/"


def test_personal_link_survives_previews_and_works_once(client, get_person, private_site):
    path, sibling = links.create_personal_paths([get_person("Сергей")] * 2)
    assert Client().head(path).status_code == Client().get(path).status_code == 200
    assert client.post(path, {"password": PASSWORD}).url == "/me/"
    claimed = get_user(client).person
    assert (claimed.name, claimed.is_sample, claimed.ratings.count()) == ("Сергей", False, 6)
    for used in (path, sibling):
        assert Client().post(used, NEW_PASSWORD).status_code == 404
    assert can_sign_in("Сергей")


def test_concurrent_claims_consume_link_once(get_person):
    links.create_personal_paths([get_person("Сергей")])
    first, second = Link.objects.get(), Link.objects.get()
    claim_link(first, PASSWORD)
    with pytest.raises(UserError):
        claim_link(second, "something else")
    assert can_sign_in("Сергей")


def test_link_expires_and_is_stored_hashed(client, get_person):
    (path,) = links.create_personal_paths([get_person("Сергей")])
    assert path.split("/")[2] not in str(Link.objects.values().get())
    Link.objects.update(expires_at=timezone.now())
    assert "no longer works" in client.get(path).text


def test_link_resets_password_and_ends_other_sessions(client, create_member_client):
    old = create_member_client("Ann")
    client.post(links.create_personal_paths([old.person])[0], NEW_PASSWORD)
    assert can_sign_in("Ann", NEW_PASSWORD["password"])
    assert not can_sign_in("Ann")
    assert old.get("/me/").status_code == 302
    assert Person.objects.get(name="Ann").user == old.person.user


def test_setup_link_creates_one_administrator(client):
    path = links.create_setup_path()
    assert client.post(path, {"username": "boss", "password": PASSWORD}).url == "/admin/"
    assert get_user(client).is_superuser
    assert Client().get(path).status_code == 404
    assert links.create_setup_path() is None


def test_setup_link_is_invalid_after_createsuperuser(client):
    path = links.create_setup_path()
    User.objects.create_superuser("boss")
    assert client.get(path).status_code == 404


@pytest.mark.parametrize("changed_by", ["the member", "the organiser"])
def test_password_change_revokes_personal_link(
    client, create_member_client, admin_client, changed_by
):
    ann, new = create_member_client("Ann"), NEW_PASSWORD["password"]
    (path,) = links.create_personal_paths([ann.person])
    if changed_by == "the member":
        form = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
        ann.post("/me/password/", form)
    else:
        form = {"password1": new, "password2": new}
        admin_client.post(f"/admin/auth/user/{ann.person.user_id}/password/", form)
    assert can_sign_in("Ann", new)
    assert client.get(path).status_code == 404


def test_link_for_deactivated_account_is_refused_but_not_consumed(client, create_member_client):
    (path,) = links.create_personal_paths([create_member_client("Ann").person])
    User.objects.update(is_active=False)
    assert "deactivated" in client.get(path).text
    assert "deactivated" in client.post(path, NEW_PASSWORD).text
    User.objects.update(is_active=True)
    assert client.post(path, NEW_PASSWORD).url == "/me/"
