"""The write protocol, and the same writes from a plain form."""

from copy import deepcopy
from decimal import Decimal
from itertools import permutations

import pytest
from django.test import Client

from ratings.accounts.write_ordering import get_timestamp_ms
from ratings.models import Car, Rating
from tests.support.pages import PASSWORD, get_page_text

FRAGMENT = {"X-Fragment": "1"}


@pytest.fixture
def ann(create_member_client):
    return create_member_client("Ann")


def get_rate_url(car_name):
    return f"/cars/{Car.objects.get(name=car_name).pk}/rate/"


def get_scores(client):
    return {rating.car.name: rating.score for rating in client.person.ratings.all()}


def send_write(client, car_name="BMW", **fields):
    return client.post(get_rate_url(car_name), fields, headers=FRAGMENT)


def get_values(response):
    return response.json()["score"], response.json()["note"]


def test_write_is_acknowledged_with_its_timestamp_and_stored_values(ann):
    start_ms = get_timestamp_ms()
    reply = send_write(ann, score="0", tapped=17, member=ann.person.pk).json()
    assert start_ms <= reply.pop("now") <= get_timestamp_ms()
    assert reply == {"ack": "17", "score": "0", "note": ""}
    assert ann.person.ratings.get().set_by_member


def test_plain_forms_correct_and_clear_only_their_own_rating(ann):
    for car, score in [("Audi", "4,3"), ("BMW", "3"), ("BMW", "4"), ("Ford", "1"), ("Ford", "")]:
        assert ann.post(get_rate_url(car), {"score": score, "next": "/me/"}).url == "/me/"
    assert get_scores(ann) == {"Audi": Decimal("4.3"), "BMW": 4}
    assert "Ford: rating cleared." in get_page_text(ann.get("/me/"))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"score": "7"}, "max_value"),
        ({"score": "x"}, "invalid"),
        ({}, "invalid"),
        ({"score": "", "shown_score": "2"}, "invalid"),
        ({"score": "1", "note": "x" * 281}, "max_length"),
    ],
)
def test_invalid_write_is_rejected_and_changes_nothing(ann, create_ratings, fields, code):
    create_ratings("Ann", BMW=2)
    response = send_write(ann, tapped=5, **fields)
    assert (response.status_code, response.json()["ack"]) == (400, "5")
    assert (response.json()["code"], get_values(response)) == (code, ("2", ""))
    assert "BMW: not saved." in get_page_text(ann.post(get_rate_url("BMW"), fields, follow=True))
    assert get_scores(ann) == {"BMW": 2}


def test_write_to_deleted_car_is_rejected_explicitly(ann):
    url = get_rate_url("BMW")
    Car.objects.filter(name="BMW").delete()
    reply = ann.post(url, {"score": "3", "tapped": 5}, headers=FRAGMENT).json()
    assert (reply["ack"], reply["code"]) == ("5", "car_deleted")
    assert ann.post(url, {"score": "3"}).status_code == 404


def test_write_that_names_another_member_is_refused_without_acknowledgement(ann, get_person):
    ratings = list(Rating.objects.values())
    fields = {"score": "1", "member": get_person("Петр").pk}
    response = send_write(ann, **fields)
    assert (response.status_code, response.json()) == (409, {"code": "member_mismatch"})
    assert ann.post(get_rate_url("BMW"), fields).status_code == 409
    assert list(Rating.objects.values()) == ratings


def test_late_write_after_sign_out_is_refused_and_sets_no_cookie(ann):
    ann.get("/me/")
    late_client = Client()
    late_client.cookies = deepcopy(ann.cookies)
    ann.post("/sign-out/")
    response = send_write(late_client, score="1", member=ann.person.pk)
    assert (response.status_code, response.json()) == (401, {"code": "signed_out"})
    assert not response.cookies
    assert not late_client.get("/sign-in/").cookies


def test_refresh_does_not_renew_csrf_cookie(ann):
    assert "csrftoken" in ann.get("/me/").cookies
    assert not ann.get("/me/", headers=FRAGMENT).cookies


@pytest.mark.parametrize("next_url", ["https://example.org/", "//example.org/", "about"])
def test_next_url_cannot_leave_the_site(ann, next_url):
    assert ann.post(get_rate_url("BMW"), {"score": "1", "next": next_url}).url.startswith("/cars/")


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([{"score": "1", "tapped": 1}, {"score": "5", "tapped": 2}], ("5", "")),
        ([{"score": "2", "tapped": 1}, {"score": "", "note": "", "tapped": 2}], ("", "")),
        (
            [
                {"score": "1", "tapped": 1},
                {"score": "1", "tapped_score": 1, "note": "Fast", "tapped": 2},
                {"score": "4", "tapped": 3},
            ],
            ("4", "Fast"),
        ),
    ],
)
def test_newest_write_of_each_field_wins_in_any_arrival_order(ann, requests, expected):
    for index, arrival_order in enumerate(permutations(requests)):
        car = Car.objects.create(name=f"Car {index}")
        responses = [send_write(ann, car.name, **fields) for fields in arrival_order * 2]
        assert get_values(responses[-1]) == expected


def test_duplicate_write_does_not_undo_newer_change(ann):
    send_write(ann, score="5", tapped=30)
    assert "code" not in send_write(ann, score="5", tapped=30).json()
    ann.person.ratings.update(score=3)
    assert send_write(ann, score="5", tapped=30).json()["code"] == "superseded"
    assert get_scores(ann) == {"BMW": 3}


def test_future_timestamp_blocks_no_later_write(ann):
    send_write(ann, score="5", tapped=10**17)
    assert get_values(send_write(ann, score="1", tapped=get_timestamp_ms() + 1)) == ("1", "")


def test_negative_zero_is_stored_as_zero(ann):
    assert get_values(send_write(ann, score="-0")) == ("0", "")


def test_note_requires_a_rating_and_is_deleted_with_it(ann):
    assert send_write(ann, note="Fast").json()["code"] == "note_without_rating"
    assert get_values(send_write(ann, score="4", note=" Fast\u202e\n car ")) == ("4", "Fast car")
    assert get_values(send_write(ann, score="5")) == ("5", "Fast car")
    assert get_values(send_write(ann, score="")) == ("", "")


def test_stale_form_changes_only_edited_fields(ann):
    send_write(ann, score="2", note="Newer")
    shown = {"shown_score": "4", "shown_note": "Old"}
    assert get_values(send_write(ann, score="4", note="Mine", **shown)) == ("2", "Mine")
    assert get_values(send_write(ann, score="3", note="Old", **shown)) == ("3", "Mine")


@pytest.mark.parametrize("path", ["/me/hide/", "/cars/{}/rate/", "/cars/{}/mark/"])
def test_plain_form_after_session_ended_reports_that_nothing_changed(ann, client, path):
    sign_in_url = client.post(path.format(Car.objects.first().pk)).url
    page = client.post(sign_in_url, {"username": "Ann", "password": PASSWORD}, follow=True)
    assert (page.status_code, "nothing was changed" in page.text) == (200, True)
