import pytest
from django.db.models import F
from django.test import Client

from ratings.accounts import links, rate_limits
from ratings.models import Person, RateLimitEvent
from tests.support.pages import PASSWORD

CLIENT_IP = "203.0.113.1"
NEW_PASSWORD = "another long password"


@pytest.fixture(autouse=True)
def use_site_url(db, settings):
    """With a site URL, the site trusts `X-Forwarded-For`."""
    settings.SITE_URL = "http://testserver"


def post_form(path, client_ip=CLIENT_IP, **fields):
    return Client().post(path, fields, headers={"X-Forwarded-For": client_ip} if client_ip else {})


def try_sign_in(name, password, client_ip=CLIENT_IP, path="/sign-in/"):
    return post_form(path, client_ip, username=name, password=password).status_code


def assert_limit(responses, status, limit):
    *accepted, refused = responses
    assert [response.status_code for response in accepted] == [status] * limit
    assert (refused.status_code, refused["Retry-After"]) == (429, "600")
    assert f" {limit} " in refused.context["message"]


@pytest.mark.parametrize("path", ["/sign-in/", "/admin/login/"])
def test_wrong_passwords_lock_one_name_at_one_address_until_window_ends(
    create_member_client, admin_user, path
):
    create_member_client("Ann")
    assert_limit([post_form(path, username="admin", password="x") for _ in range(6)], 200, 5)
    assert try_sign_in("admin", "password", path=path) == 429
    assert try_sign_in(" ADMIN", "guess", f"198.51.100.7, {CLIENT_IP}") == 429
    assert try_sign_in("Ann", PASSWORD) == 302
    assert try_sign_in("admin", "password", "203.0.113.2", path) == 302
    RateLimitEvent.objects.update(created_at=F("created_at") - rate_limits.WINDOW)
    assert try_sign_in("admin", "password", path=path) == 302


@pytest.mark.parametrize(("password", "status"), [(PASSWORD, 302), ("", 200)])
def test_correct_and_empty_passwords_are_not_counted(create_member_client, password, status):
    create_member_client("Ann")
    assert {try_sign_in("Ann", password) for _ in range(8)} == {status}


@pytest.mark.parametrize(("name", "client_ip"), [("n{}", "2001:db8::{}"), ("Ann", "203.0.113.{}")])
def test_wrong_passwords_are_limited_by_ipv6_prefix_and_by_name(name, client_ip):
    responses = [
        post_form("/sign-in/", client_ip.format(index), username=name.format(index), password="x")
        for index in range(51)
    ]
    assert_limit(responses, 200, 50)


def test_address_limit_is_off_without_forwarded_address(create_member_client):
    create_member_client("Ann")
    for index in range(50):
        try_sign_in(f"n{index}", "guess", client_ip=None)
    assert try_sign_in("Ann", PASSWORD, client_ip=None) == 302


def test_spellings_of_one_name_share_a_limit(create_member_client):
    create_member_client("José")
    for names in (["José", "Jose", "JOSÈ"], ["Zoë", "Zoe", "ZOÈ"]):  # A member, and nobody.
        assert [try_sign_in(name, "guess") for name in names * 2] == [200] * 5 + [429]


def test_password_reset_by_link_ends_lockout(create_member_client):
    person = create_member_client("Ann").person
    assert [try_sign_in("Ann", "guess") for _ in range(6)][-1] == 429
    post_form(links.create_personal_paths([person])[0], password=NEW_PASSWORD)
    assert try_sign_in("Ann", NEW_PASSWORD) == 302


def test_account_deletion_limits_wrong_passwords(create_member_client):
    ann = create_member_client("Ann")
    forms = [{"password": "x", "username": index} for index in range(6)]
    assert_limit([ann.post("/me/delete/", form) for form in forms], 200, 5)


def test_password_change_counts_only_wrong_old_password(create_member_client):
    ann = create_member_client("Ann")

    def change_password(old, new):
        form = {"old_password": old, "new_password1": new, "new_password2": new}
        return ann.post("/me/password/", form)

    assert {change_password(PASSWORD, "short").status_code for _ in range(8)} == {200}
    assert change_password(PASSWORD, NEW_PASSWORD).status_code == 302
    assert_limit([change_password("guess", PASSWORD) for _ in range(6)], 200, 5)


def test_joins_without_invitation_are_limited_by_address_and_invalid_ones_are_not_counted():
    for name, password in [("Ann", "short"), ("", PASSWORD), ("Сергей", PASSWORD)]:
        assert post_form("/join/", name=name, password=password).status_code == 200
    assert_limit([post_form("/join/", name=f"N{index}") for index in range(31)], 302, 30)
    assert post_form("/join/", "203.0.113.2", name="Ann").status_code == 302


def test_three_hundred_people_join_by_invitation_from_one_address(private_site):
    path = links.get_invitation_path()
    for index in range(300):
        if index % 3 == 0 or index < 3:  # More taken names than the limit without an invitation.
            assert post_form(path, name="Сергей").status_code == 200
        assert post_form(path, name=f"Guest {index}").status_code == 302
    assert Person.objects.filter(user__isnull=False).count() == 300


def test_taken_names_are_limited_so_members_cannot_be_enumerated():
    names = ["Петр"] * 100 + ["Nobody"]
    assert_limit([post_form("/join/", name=name) for name in names], 200, 100)


def test_renames_are_limited(create_member_client):
    ann = create_member_client("Ann")
    assert_limit([ann.post("/me/rename/", {"name": f"N{index}"}) for index in range(11)], 302, 10)
