"""Who has taken part, and the links that invite the rest."""

import re
from io import BytesIO

import pytest
import segno
from django.test import Client
from openpyxl import load_workbook

from ratings.accounts import links
from ratings.models import (
    Car,
    Link,
    Person,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    create_staff_client,
    post_action,
)
from tests.support.pages import PASSWORD, get_page_text

PARTICIPATION = "/admin/participation/"


@pytest.mark.parametrize("url", ["/admin/invite/", "/admin/invite/poster/"])
def test_invitation_has_a_qr_code_and_warns_only_on_a_local_site(admin_client, settings, url):
    assert "Phones cannot reach" in get_page_text(admin_client.get(url))
    settings.SITE_URL = "http://testserver"
    html, invitation_url = (
        admin_client.get(url).text,
        f"http://testserver{links.get_invitation_path()}",
    )
    assert "Phones cannot reach" not in html
    assert invitation_url in html
    assert segno.make_qr(invitation_url, error="m").svg_inline(omitsize=True, light="#fff") in html


def test_links_are_issued_only_to_the_selected_group(
    admin_client, admin_user, create_ratings, create_member_client
):
    create_ratings("Imported", BMW=3)
    create_member_client("Idle")
    create_ratings(create_member_client("Busy").person.name, BMW=4)
    Person.objects.create(name="Organiser", user=admin_user)
    Car.objects.create(name="Kia")
    text = get_page_text(admin_client.get(PARTICIPATION))
    assert re.search("joined: 1 .*Imported.*rated: 2 .*Idle Organiser.*rated: 1 .*Kia", text)
    assert "Busy" not in text
    for group, name in (("not_joined", "Imported"), ("not_rating", "Idle")):
        assert "/link/" in admin_client.post(PARTICIPATION, {"links": group}).text
        assert Link.objects.get().person.name == name
        Link.objects.all().delete()
    urls = [f"{PEOPLE}?status=unclaimed", f"{PEOPLE}?rated=no", f"{CARS}?rated=no"]
    assert [admin_client.get(url).context["cl"].result_count for url in urls] == [1, 2, 1]


def test_link_button_precedes_the_list_of_names(admin_client, create_ratings):
    create_ratings("Zoe", BMW=1)
    text = get_page_text(admin_client.get(PARTICIPATION))
    assert text.index("Make personal links") < text.index("Zoe")


def test_personal_links_are_issued_singly_or_as_a_sheet(
    admin_client, create_ratings, create_member_client
):
    create_member_client("Claimed")
    html = post_action(admin_client, PEOPLE, "personal_links", [create_ratings("Ann")]).text
    assert "Hello, Ann" in Client().get(re.search(r"http://testserver/link/\w+/", html)[0]).text

    create_ratings("=Bob")
    sheet = admin_client.post("/admin/invite/", {"sheet": "1"}).getvalue()
    _header, *rows_url = load_workbook(BytesIO(sheet)).active.values
    assert [name for name, _ in rows_url] == ["=Bob", "Ann"]
    assert Client().post(rows_url[0][1], {"password": PASSWORD}).url == "/me/"


@pytest.mark.parametrize("url", [PARTICIPATION, "/admin/invite/", "/admin/invite/poster/"])
def test_invitation_pages_require_permission(db, url):
    client = create_staff_client()
    assert client.get(url).status_code == client.post(url, {"post": "yes"}).status_code == 403
