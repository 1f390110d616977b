"""A page that was left open overwrites nothing that was saved meanwhile."""

import re
from decimal import Decimal

import pytest
from django.contrib.auth.models import Group, Permission, User

from ratings.models import (
    ApiToken,
    Car,
    Club,
    Person,
    Rating,
)
from ratings.services.cars import set_attributes
from ratings.services.ratings import set_score
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    RATINGS,
    get_admin_url,
    get_error_codes,
    get_rating,
    get_row_prefix,
    parse_form_values,
    post_action,
    submit_form,
)
from tests.support.pages import get_page_text

SAVE = {"_save": "1"}


def rate_as_member(person, car, score):
    person, car = Person.objects.get(name=person), Car.objects.get(name=car)
    set_score(person, car, None if score is None else Decimal(score), by_member=True)


@pytest.fixture(params=["list", "inline"])
def rows_url(request, get_person):
    """The URL of a page with a row for each of Петр's ratings."""
    return f"{RATINGS}?q=петр" if request.param == "list" else get_admin_url(get_person("Петр"))


def test_outdated_edit_is_rejected_then_saved_without_reverting_other_fields(
    admin_client, create_ratings
):
    url = get_admin_url(create_ratings("Ann", BMW=3))
    form = parse_form_values(admin_client.get(url))
    account = User.objects.create_user("ann")
    Person.objects.filter(name="Ann").update(user=account, hidden=True)
    response = admin_client.post(url, form | {"name": "Anna"})
    assert get_error_codes(response) == ["version_conflict"]
    assert "Account — now: “ann”. Hidden — now: yes." in get_page_text(response)
    assert not Person.objects.filter(name="Anna").exists()
    assert admin_client.post(url, parse_form_values(response)).status_code == 302
    assert Person.objects.filter(name="Anna", user=account, hidden=True).exists()


@pytest.mark.parametrize("version", ["", "null", "7", '["a"]', '{"name": [1], "user": {}, "x": 1}'])
def test_malformed_version_causes_no_server_error(admin_client, create_ratings, version):
    url = get_admin_url(create_ratings("Ann"))
    assert submit_form(admin_client, url, name="Anna", version=version).status_code == 200


def test_validation_error_does_not_make_other_fields_stale(admin_client, create_ratings):
    url = get_admin_url(create_ratings("Ann"))
    form = parse_form_values(admin_client.get(url))
    Person.objects.filter(name="Ann").update(hidden=True)
    response = admin_client.post(url, form | {"name": "Петр", "is_sample": "on"})
    admin_client.post(url, parse_form_values(response) | {"name": "Anna"})
    assert Person.objects.filter(name="Anna", hidden=True, is_sample=True).exists()


@pytest.mark.parametrize(
    ("create_instance", "field", "other_values"),
    [
        (lambda: Car.objects.create(name="Old"), "name", {"year": 1999}),
        (lambda: Club.objects.create(pk=1, name="Old"), "name", {"members_add_cars": False}),
        (lambda: ApiToken.objects.create(name="Old", can_write=True), "name", {"can_write": False}),
        (lambda: User.objects.create(username="Old"), "username", {"is_active": False}),
        (lambda: Group.objects.create(name="Old"), "name", {}),
        (lambda: Person.objects.create(name="Old"), "name", {"hidden": True}),
    ],
    ids=["car", "club", "token", "user", "group", "person"],
)
def test_conflict_shows_both_values(admin_client, create_instance, field, other_values):
    instance = create_instance()
    stored = type(instance).objects.filter(pk=instance.pk)
    form = parse_form_values(admin_client.get(get_admin_url(instance)))
    stored.update(**{field: "Theirs"}, **other_values)
    response = admin_client.post(get_admin_url(instance), form | {field: "Mine"})
    assert "now: “Theirs”; yours: “Mine”." in get_page_text(response)
    assert stored.filter(**{field: "Theirs"}).exists()
    admin_client.post(get_admin_url(instance), parse_form_values(response))
    assert stored.filter(**{field: "Mine"}, **other_values).exists()


def test_tags_and_price_are_versioned(admin_client):
    car = Car.objects.create(name="Kia", price="9000.50")
    form = parse_form_values(admin_client.get(get_admin_url(car)))
    set_attributes(car, tags=["estate"], price=Decimal(8000))
    response = admin_client.post(get_admin_url(car), form | {"tag_names": "hybrid"})
    assert "Tags — now: “estate”; yours: “hybrid”." in get_page_text(response)
    admin_client.post(get_admin_url(car), parse_form_values(response))
    assert Car.objects.get(price=8000, tags__name="hybrid") == car


def test_multiple_choices_are_versioned(admin_client):
    group = Group.objects.create(name="Staff")
    url = get_admin_url(group)
    add, change = (Permission.objects.get(codename=f"{verb}_car") for verb in ("add", "change"))
    form = parse_form_values(admin_client.get(url))
    group.permissions.add(add)
    admin_client.post(url, parse_form_values(admin_client.post(url, form | {"name": "Crew"})))
    assert list(Group.objects.get(name="Crew").permissions.all()) == [add]
    response = admin_client.post(url, form | {"permissions": [change.pk]})
    assert f"now: “{add}”; yours: “{change}”." in get_page_text(response)
    admin_client.post(url, parse_form_values(response))
    assert list(group.permissions.all()) == [change]


def test_language_switch_in_another_tab_is_not_a_conflict(admin_client):
    url = get_admin_url(get_rating("Вячеслав", "Audi"))
    form = parse_form_values(admin_client.get(url))
    admin_client.cookies["django_language"] = "ru"
    assert admin_client.post(url, form | {"score": "1"}).status_code == 302


@pytest.mark.parametrize("language", ["en", "ru"])
def test_unedited_form_keeps_the_members_newer_rating(admin_client, language):
    admin_client.cookies["django_language"] = language
    rating = get_rating("Вячеслав", "Audi")
    form = parse_form_values(admin_client.get(get_admin_url(rating)))
    rate_as_member("Вячеслав", "Audi", "1.5")
    Rating.objects.filter(pk=rating.pk).update(note="Too dear")
    assert admin_client.post(get_admin_url(rating), form).status_code == 302
    rating.refresh_from_db()
    assert (rating.score, rating.note, rating.set_by_member) == (1.5, "Too dear", True)


def test_form_of_a_cleared_rating_keeps_the_posted_score(admin_client):
    url = get_admin_url(get_rating("Петр", "BMW"))
    form = parse_form_values(admin_client.get(url))
    rate_as_member("Петр", "BMW", None)
    response = admin_client.post(url, form | {"score": "2,25"}, follow=True)
    assert "was cleared" in get_page_text(response)
    admin_client.post(f"{RATINGS}add/", parse_form_values(response))
    assert get_rating("Петр", "BMW").score == 2.25


def test_unedited_rows_may_change_or_be_deleted(admin_client, rows_url):
    form = parse_form_values(admin_client.get(rows_url))
    rate_as_member("Петр", "BMW", None)
    rate_as_member("Петр", "Ford", "0.75")
    Car.objects.get(name="Volvo").delete()
    edit = {f"{get_row_prefix(form, get_rating('Петр', 'Audi'))}-score": "2.25"}
    assert admin_client.post(rows_url, form | edit | SAVE).status_code == 302
    assert [get_rating("Петр", car).score for car in ("Audi", "Ford")] == [2.25, 0.75]
    assert Rating.objects.filter(person__name="Петр").count() == 4


@pytest.mark.parametrize(
    ("concurrent_scores", "expected"),
    [(["0.75"], "“0.75”"), ([None], "empty"), ([None, "0.75"], "“0.75”")],
)
def test_row_conflict_shows_both_values(
    admin_client, create_ratings, rows_url, concurrent_scores, expected
):
    form = parse_form_values(admin_client.get(rows_url))
    row = get_row_prefix(form, get_rating("Петр", "BMW"))
    for score in concurrent_scores:
        rate_as_member("Петр", "BMW", score)
    create_ratings("Петр", Kia=1)  # It shifts the rows of both pages.
    response = admin_client.post(rows_url, form | {f"{row}-score": "2.25"} | SAVE)
    assert re.search(f"now: {expected}; yours: “2.25”. [^.]+. Петр:? BMW", get_page_text(response))
    assert admin_client.post(rows_url, parse_form_values(response) | SAVE).status_code == 302
    assert (get_rating("Петр", "BMW").score, get_rating("Петр", "Kia").score) == (2.25, 1)


def test_edit_for_a_deleted_car_is_rejected_and_other_rows_can_be_saved(admin_client, rows_url):
    form = parse_form_values(admin_client.get(rows_url))
    edits = {
        f"{get_row_prefix(form, get_rating('Петр', car))}-score": "2.25" for car in ("BMW", "Audi")
    }
    Car.objects.get(name="BMW").delete()
    response = admin_client.post(rows_url, form | edits | SAVE)
    assert get_error_codes(response) == ["parent_missing"]
    assert admin_client.post(rows_url, parse_form_values(response) | SAVE).status_code == 302
    assert Rating.objects.get(score="2.25").car.name == "Audi"


def test_emptied_last_page_still_saves(admin_client, create_ratings):
    create_ratings("Ann", **{f"Car {index}": 3 for index in range(71)})
    form = parse_form_values(admin_client.get(f"{RATINGS}?p=3"))
    rate_as_member("Ann", "Car 1", None)
    admin_client.post(f"{RATINGS}?p=3", form | {"form-0-score": "2.25"} | SAVE)
    assert Rating.objects.filter(score="2.25").exists()


def test_new_row_for_a_car_rated_meanwhile_shows_the_stored_score(admin_client, create_ratings):
    url = get_admin_url(create_ratings("Ann"))
    form = parse_form_values(admin_client.get(url))
    rate_as_member("Ann", "BMW", "4.5")
    row = {"ratings-0-car": Car.objects.get(name="BMW").pk, "ratings-0-score": "2"}
    response = admin_client.post(url, form | row)
    assert "already exists, with a score of 4.5" in get_page_text(response)
    assert parse_form_values(response)["ratings-0-score"] == "2"


def test_outdated_row_is_not_deleted(admin_client, create_ratings):
    url = get_admin_url(create_ratings("Ann", BMW=3))
    form = parse_form_values(admin_client.get(url))
    rate_as_member("Ann", "BMW", "4.5")
    response = admin_client.post(url, form | {"ratings-0-DELETE": "on"})
    assert get_error_codes(response) == ["version_conflict"]
    assert get_rating("Ann", "BMW").score == 4.5
    admin_client.post(url, parse_form_values(response))
    assert not Rating.objects.filter(person__name="Ann").exists()


def test_merge_asks_again_about_a_new_conflict(admin_client, create_ratings):
    create_ratings("Ann", Lada=3)
    pair = Car.objects.filter(name__in=["ВАЗ", "Lada"])
    form = parse_form_values(post_action(admin_client, CARS, "merge", pair))
    create_ratings("Петр", Lada=4.5)
    response = admin_client.post(CARS, form | {"confirm": "1"})
    assert "Something changed" in get_page_text(response)
    assert "Петр 0 (ВАЗ) 4.5 (Lada)" in get_page_text(response)
    assert pair.all().count() == 2
    admin_client.post(CARS, parse_form_values(response) | {"confirm": "1"})
    assert pair.all().count() == 1


def test_deletion_asks_again_when_its_counts_change(admin_client, create_ratings):
    url = get_admin_url(create_ratings("Ann", BMW=3), "delete")
    form = parse_form_values(admin_client.get(url))
    create_ratings("Ann", Ford=1)
    response = admin_client.post(url, form)
    assert "Ratings: 2" in get_page_text(response)
    admin_client.post(url, parse_form_values(response))
    assert not Person.objects.filter(name="Ann").exists()


def test_select_all_asks_again_about_a_new_person(admin_client, create_ratings):
    url = f"{PEOPLE}?q=ann"
    form = parse_form_values(
        post_action(admin_client, url, "delete_selected", [create_ratings("Ann")], select_across=1)
    )
    create_ratings("Anna")
    assert "Ann, Anna" in get_page_text(admin_client.post(url, form))
    assert Person.objects.search_by_name("ann").count() == 2


def test_rating_deletion_asks_again_when_the_score_changes(admin_client):
    form = parse_form_values(
        post_action(admin_client, RATINGS, "delete_selected", [get_rating("Петр", "BMW")])
    )
    rate_as_member("Петр", "BMW", "0.75")
    assert "Петр: BMW (0.75)" in get_page_text(admin_client.post(RATINGS, form))
