import re

import pytest
from django.test import Client

from ratings.accounts import links
from ratings.accounts.services import create_member
from ratings.models import Car, CarListEntry, Person
from ratings.utils.qr_codes import render_qr_svg
from tests.support.pages import get_page_text

pytestmark = pytest.mark.django_db


@pytest.fixture
def ann(empty_site, create_member_client, create_ratings):
    """Ann's client, in a club where Twin rates as she does and Rival in the opposite way."""
    client = create_member_client("Ann")
    for name in ("Twin", "Other", "Rival"):
        create_member_client(name)
    create_ratings("Ann", Kia=5, Fiat=4, Saab=1, Jeep=2)
    create_ratings("Twin", Kia=5, Fiat=4, Saab=1, Jeep=2.5, Mini=5, Audi=4.5, Opel=4, Lada=0)
    create_ratings("Other", Kia=3, Fiat=3, Saab=3, Jeep=3, Mini=5, Audi=4.5, Opel=4, Lada=0)
    create_ratings("Rival", Kia=0, Fiat=1, Saab=5, Jeep=4)
    return client


def get_recommended_names(response):
    return [item.car.name for item in response.context["recommendations"]]


def test_result_shows_closest_opposite_map_and_three_cars(ann):
    response = ann.get("/me/result/")
    text = get_page_text(response)
    assert re.search(
        r"Closest match \d+% Euclidean 0.8000 Twin You agree on Kia \(you 5, they 5\)", text
    )
    assert re.search(
        r"Opposite \d+% Euclidean 0.0182 Rival You disagree on Kia \(you 5, they 0\)", text
    )
    assert re.search(r">You</text>", response.text)
    assert get_recommended_names(response) == ["Mini", "Audi", "Opel"]


def test_result_excludes_dismissed_car(ann):
    mini = Car.objects.get(name="Mini")
    CarListEntry.objects.create(person=ann.person, car=mini, kind="dismissed")
    assert "Mini" not in get_recommended_names(ann.get("/me/result/"))


@pytest.mark.parametrize(
    ("closest_score", "opposite_score", "expected"),
    [(3, 0, ["nearest on", "disagree on"]), (5, 4.5, ["agree on", "agree on"])],
)
def test_result_describes_each_pair_by_its_scores(
    empty_site, create_member_client, create_ratings, closest_score, opposite_score, expected
):
    client = create_member_client("Ann")
    for name, score in (("Ann", 5), ("Bob", closest_score), ("Cy", opposite_score)):
        create_ratings(name, Kia=score)
    text = get_page_text(client.get("/me/result/"))
    assert re.findall(r"You (?:are )?(\w+ on) Kia", text) == expected
    assert text.count("only 1 car in common") == 2


def test_result_without_ratings_has_empty_state(create_member_client):
    text = get_page_text(create_member_client("Ann").get("/me/result/"))
    assert "No ratings yet" in text
    assert "%" not in text


def test_hidden_member_has_result_without_map(ann):
    Person.objects.filter(name="Ann").update(hidden=True)
    response = ann.get("/me/result/")
    assert "Twin" in response.text
    assert "</text>" not in response.text


def test_result_offers_password_only_if_member_has_none(ann):
    client = Client()
    client.force_login(create_member("Bob", None))
    assert "/me/password/" in client.get("/me/result/").text
    assert "/me/password/" not in ann.get("/me/result/").text


def test_live_screen_requires_staff(ann, client):
    assert client.get("/club/live/").status_code == 302
    assert ann.get("/club/live/").status_code == 403


def test_live_screen_shows_invitation_counts_and_pairs(ann, admin_client, private_site):
    response = admin_client.get("/club/live/")
    assert render_qr_svg(f"http://testserver{links.get_invitation_path()}") in response.text
    text = get_page_text(response)
    assert "Members 4 Ratings 24" in text
    assert "Closest pairs Euclidean · Match Twin and Other" in text
    assert "Latest members Rival Other Twin Ann" in text


def test_live_screen_omits_hidden_member(ann, admin_client):
    assert "Twin" in admin_client.get("/club/live/").text
    Person.objects.filter(name="Twin").update(hidden=True)
    response = admin_client.get("/club/live/")
    assert "Twin" not in response.text
    assert "Members 3 Ratings 16" in get_page_text(response)


def test_live_screen_omits_invitation_without_permission(client, django_user_model, private_site):
    client.force_login(django_user_model.objects.create_user("assistant", is_staff=True))
    response = client.get("/club/live/")
    assert response.status_code == 200
    assert links.get_invitation_path() not in response.text
