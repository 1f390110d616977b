"""Editing, clearing and deleting ratings."""

import re
from decimal import Decimal

import pytest
from django.urls import reverse

from ratings.models import (
    Car,
    ChangeSet,
    ClearedRating,
    Person,
    Rating,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    RATINGS,
    create_staff_client,
    get_admin_url,
    get_error_codes,
    get_rating,
    get_row_prefix,
    parse_form_values,
    post_action,
    submit_form,
)
from tests.support.history import get_scores, undo_latest
from tests.support.pages import get_page_text


@pytest.mark.parametrize("language", ["en", "ru"])
def test_list_accepts_a_decimal_comma(admin_client, language):
    admin_client.cookies["django_language"] = language
    url = f"{RATINGS}?q=вячеслав+bmw"
    form = parse_form_values(admin_client.get(url))
    admin_client.post(url, {**form, "form-0-score": "3,25", "_save": "1"})
    assert str(Rating.objects.get(score=Decimal("3.25"))) == "Вячеслав: BMW"


def test_inline_saves_only_the_edited_rows(admin_client, get_person, create_ratings):
    person, kia = get_person("Вячеслав"), Car.objects.create(name="Kia")
    url = f"{PEOPLE}{person.pk}/change/"
    form = parse_form_values(admin_client.get(url))
    create_ratings("Вячеслав", Ford=1)  # Someone else, while the form is open.
    edits = {"ratings-1-score": "0,5", "ratings-6-car": kia.pk, "ratings-6-score": "0"}
    assert admin_client.post(url, form | edits).status_code == 302
    scores = {rating.car.name: float(rating.score) for rating in person.ratings.all()}
    assert scores == dict(Audi=4.3, BMW=0.5, Ford=1, Toyota=5, Volvo=5, ВАЗ=2, Kia=0)  # noqa: C408


def test_person_form_saves_above_the_inline_limit(admin_client, create_ratings):
    person = create_ratings("Ann")
    cars = Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(400))
    url = f"{PEOPLE}{person.pk}/change/"
    for batch, name in ((cars[:150], "Anne"), (cars[150:], "Anna")):
        Rating.objects.bulk_create(Rating(person=person, car=car, score=3) for car in batch)
        admin_client.post(url, parse_form_values(admin_client.get(url)) | {"name": name})
        assert Person.objects.get(pk=person.pk).name == name
    link = re.search(r'href="([^"]+)">Edit ratings', admin_client.get(url).text)[1]
    assert admin_client.get(link).context["cl"].result_count == 400


def test_duplicate_and_invalid_values_are_rejected(admin_client, get_person):
    pair = {"person": get_person("Петр").pk, "car": Car.objects.first().pk}
    for url, values, code in [
        (CARS, {"name": " bmw"}, "unique"),
        (RATINGS, {**pair, "score": "3"}, "unique"),
        (RATINGS, {**pair, "score": "6"}, "max_value"),
        (RATINGS, {**pair, "score": ""}, "required"),
    ]:
        assert code in get_error_codes(admin_client.post(f"{url}add/", values))


def submit_score(client, location, score):
    rating = get_rating("Ann", "Kia")
    if location == "form":
        return submit_form(client, get_admin_url(rating), score=score)
    url = RATINGS if location == "list" else get_admin_url(rating.person)
    row = get_row_prefix(parse_form_values(client.get(url)), rating)
    return submit_form(client, url, **{f"{row}-score": score})


@pytest.mark.parametrize("location", ["form", "list", "inline"])
def test_empty_score_clears_the_rating_and_can_be_undone(admin_client, create_ratings, location):
    create_ratings("Ann", Kia=3, Fiat=4)
    response = submit_score(admin_client, location, "")
    assert get_scores("Ann") == {"Fiat": 4}
    assert ClearedRating.objects.get().car.name == "Kia"
    assert reverse("admin:undo", args=[ChangeSet.objects.get().pk]) in response.text
    undo_latest()
    assert get_scores("Ann") == {"Kia": 3, "Fiat": 4}


def test_empty_score_requires_the_delete_permission(create_ratings):
    create_ratings("Ann", Kia=3)
    response = submit_score(create_staff_client("change_rating"), "list", "")
    assert get_error_codes(response) == ["required"]
    assert get_scores("Ann") == {"Kia": 3}


@pytest.mark.parametrize("location", ["form", "list", "inline"])
def test_edited_rating_is_dated_and_set_on_site(admin_client, create_ratings, location):
    create_ratings("Ann", Kia=3, Fiat=4)
    Rating.objects.update(rated_at=None, set_by_member=True)
    submit_score(admin_client, location, "0")
    rating = Rating.objects.exclude(rated_at=None).get()
    assert rating == get_rating("Ann", "Kia")
    assert (rating.score, rating.set_on_site, rating.set_by_member) == (0, True, False)


def test_adding_a_rating_removes_its_cleared_mark(admin_client, create_ratings):
    ann = create_ratings("Ann", Kia=3)
    submit_score(admin_client, "form", "")
    kia = ClearedRating.objects.get().car
    submit_form(admin_client, f"{RATINGS}add/", person=ann.pk, car=kia.pk, score="-0")
    assert not ClearedRating.objects.exists()
    url = get_admin_url(get_rating("Ann", "Kia"))
    assert parse_form_values(admin_client.get(url))["score"] == "0"


def test_note_can_be_removed_but_not_edited(admin_client, create_ratings):
    ratings = create_ratings("Ann", Kia=3).ratings
    ratings.update(note="Mine\nalone")
    url = get_admin_url(ratings.get())
    assert get_error_codes(submit_form(admin_client, url, note="Not mine")) == ["note_read_only"]
    submit_form(admin_client, url, score="2", note="Mine\r\nalone")
    assert ratings.values_list("score", "note").get() == (2, "Mine\nalone")
    submit_form(admin_client, url, note="")
    assert ratings.get().note == ""


def test_moving_a_rating_to_another_person_removes_its_note(admin_client, create_ratings):
    create_ratings("Ann", Fiat=4).ratings.update(note="Mine")
    url = get_admin_url(get_rating("Ann", "Fiat"))
    response = submit_form(admin_client, url, person=create_ratings("Bob").pk)
    assert "note was removed" in get_page_text(response)
    assert get_rating("Bob", "Fiat").note == ""


def test_select_all_deletes_the_search_results(admin_client):
    url = f"{RATINGS}?q=петр"
    response = post_action(
        admin_client, url, "delete_selected", Rating.objects.all()[:1], select_across=1
    )
    admin_client.post(url, parse_form_values(response))
    assert Rating.objects.count() == 24
    assert not Rating.objects.filter(person__name="Петр").exists()
