"""Accounts, their passwords, and the permissions around them."""

from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.auth.models import Permission, User
from django.db import connection

from ratings import similarity
from ratings.accounts import links
from ratings.models import (
    Link,
    Person,
)
from tests.support.admin_pages import (
    PEOPLE,
    get_admin_url,
    parse_form_values,
    post_action,
    submit_form,
)
from tests.support.pages import PASSWORD


def test_deleting_a_member_ends_their_session(admin_client, create_member_client, private_site):
    ann = create_member_client("Ann")
    similarity.recompute()
    admin_client.post(f"{PEOPLE}{ann.person.pk}/delete/", {"post": "yes"})
    assert ann.get("/").status_code == 302


def test_staff_cannot_escalate_privileges_with_personal_links(
    client, admin_client, admin_user, create_ratings
):
    staff_user = User.objects.create_user("helper", is_staff=True)
    staff_user.user_permissions.add(Permission.objects.get(codename="change_person"))
    client.force_login(staff_user)
    person = create_ratings("Boss")
    links.create_personal_paths([person])
    url, form = f"{PEOPLE}{person.pk}/change/", {"name": "Boss", "user": admin_user.pk}
    client.post(url, form)
    assert Person.objects.get(name="Boss").user is None
    admin_client.post(url, form)
    assert not Link.objects.exists()
    assert post_action(client, PEOPLE, "personal_links", [person]).status_code == 403


def test_user_is_added_given_a_password_and_deleted(admin_client):
    passwords = {"password1": PASSWORD, "password2": PASSWORD}
    form = parse_form_values(admin_client.get("/admin/auth/user/add/")) | passwords
    admin_client.post("/admin/auth/user/add/", form | {"username": "helper"})
    staff_user = User.objects.get(username="helper")
    url, new_passwords = (
        get_admin_url(staff_user, "password"),
        dict.fromkeys(passwords, f"new {PASSWORD}"),
    )
    admin_client.post(url, parse_form_values(admin_client.get(url)) | new_passwords)
    assert User.objects.get(pk=staff_user.pk).check_password(f"new {PASSWORD}")
    url = get_admin_url(staff_user, "delete")
    admin_client.post(url, parse_form_values(admin_client.get(url)))
    assert not User.objects.filter(pk=staff_user.pk).exists()


def test_own_password_change_redirects_to_the_member_page(admin_client):
    response = admin_client.get("/admin/password_change/", follow=True)
    assert (response.request["PATH_INFO"], response.status_code) == ("/me/password/", 200)


class TransactionRecordingHasher(MD5PasswordHasher):
    transaction_depths = []

    def encode(self, password, salt):
        self.transaction_depths.append(len(connection.atomic_blocks))
        return super().encode(password, salt)


def test_passwords_are_hashed_outside_transactions(admin_client, settings):
    settings.PASSWORD_HASHERS = [f"{__name__}.TransactionRecordingHasher"]
    passwords = {"password1": PASSWORD, "password2": PASSWORD}
    submit_form(admin_client, "/admin/auth/user/add/", username="ann", **passwords)
    user = User.objects.get(username="ann")
    submit_form(admin_client, get_admin_url(user, "password"), **passwords)
    assert TransactionRecordingHasher.transaction_depths == [len(connection.atomic_blocks)] * 2
    assert user.check_password(PASSWORD)
