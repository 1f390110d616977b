"""Search, filters, ordering and query counts of the change lists."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings import similarity
from ratings.models import (
    Car,
    Neighbours,
    Person,
    Rating,
)
from tests.support.admin_pages import (
    CARS,
    PEOPLE,
    RATINGS,
    post_action,
)
from tests.support.pages import get_page_text


def test_people_are_filtered_by_status(admin_client, create_member_client):
    create_member_client("Ann")
    results = [admin_client.get(PEOPLE, {"status": s}).context["cl"] for s in ("member", "sample")]
    assert [changelist.result_count for changelist in results] == [1, 5]
    assert "Ann has an account" in get_page_text(admin_client.get(PEOPLE))


def test_lists_include_hidden_people(admin_client):
    Person.objects.filter(name="Петр").update(hidden=True)
    urls = [RATINGS, f"{RATINGS}?q=петр", f"{RATINGS}?q=nobody", f"{PEOPLE}?q=петр"]
    assert [admin_client.get(url).context["cl"].result_count for url in urls] == [30, 6, 0, 1]


@pytest.mark.parametrize(
    ("field", "term", "name"),
    [("person", "иван", "Иван"), ("person", "пётр", "Петр"), ("car", "citroen", "Citroën")],
)
def test_autocomplete_ignores_case_and_accents(admin_client, create_ratings, field, term, name):
    create_ratings("Иван", Citroën=3)
    query = {"app_label": "ratings", "model_name": "rating", "field_name": field, "term": term}
    results = admin_client.get("/admin/autocomplete/", query).json()["results"]
    assert [entry["text"] for entry in results] == [name]


def test_search_uses_natural_order_with_the_exact_match_first(admin_client, empty_site):
    for name in ("Audi A10", "Old Audi", "Audi A7", "Audi"):
        Car.objects.create(name=name)
    query = {"app_label": "ratings", "model_name": "rating", "field_name": "car", "term": "audi"}
    results = admin_client.get("/admin/autocomplete/", query).json()["results"]
    closest_first = ["Audi", "Audi A7", "Audi A10", "Old Audi"]
    assert [entry["text"] for entry in results] == closest_first
    descending = admin_client.get(CARS, {"q": "audi", "o": "-1"}).context["cl"].result_list
    assert [car.name for car in descending] == closest_first[::-1]


def test_lists_show_dates_and_a_dash_for_null(admin_client, create_ratings):
    create_ratings("Ann", BMW=3)
    Person.objects.filter(name="Ann").update(created_at="2026-03-08T12:00Z")
    Rating.objects.filter(person__name="Ann").update(rated_at="2026-04-09T12:00Z")
    Person.objects.filter(name="Петр").update(created_at=None)
    people = get_page_text(admin_client.get(PEOPLE))
    assert "Ann 8 Mar 2026" in people
    assert "Петр sample data -" in people
    assert "9 Apr 2026" in get_page_text(admin_client.get(RATINGS))


@pytest.mark.parametrize("url", ["/admin/", "/admin/participation/", PEOPLE, RATINGS, "person"])
def test_query_count_does_not_grow_with_rows(admin_client, create_ratings, url):
    ann = create_ratings("Ann", BMW=3)
    url = f"{PEOPLE}{ann.pk}/change/" if url == "person" else url

    def count_queries():
        admin_client.get(url)
        with CaptureQueriesContext(connection) as queries:
            admin_client.get(url)
        return len(queries)

    create_ratings("Idle")
    Car.objects.create(name="Unrated")
    expected_count = count_queries()
    for index in range(8):
        create_ratings("Ann", **{f"Car {index}": 2})
        create_ratings(f"Idle {index}")
        Car.objects.create(name=f"Unrated {index}")
    assert count_queries() == expected_count


def test_show_all_link_appears_only_on_a_filtered_list(admin_client):
    assert "Show all" not in get_page_text(admin_client.get(CARS))
    for query in ({"q": "bmw"}, {"rated": "no"}):
        assert "Show all" in get_page_text(admin_client.get(CARS, query))


def test_deleting_a_popular_car_neither_lists_nor_queries_each_rating(admin_client):
    car = Car.objects.create(name="Popular")
    people = Person.objects.bulk_create(Person(name=f"Person {index}") for index in range(3000))
    Rating.objects.bulk_create(Rating(person=person, car=car, score=3) for person in people)
    assert "Person 1" not in admin_client.get(f"{RATINGS}add/").text
    for response in (
        admin_client.get(f"{CARS}{car.pk}/delete/"),
        post_action(admin_client, CARS, "delete_selected", [car]),
    ):
        assert "Ratings: 3000" in get_page_text(response)
        assert "Person 1" not in response.text
    with CaptureQueriesContext(connection) as queries:
        post_action(admin_client, CARS, "delete_selected", [car], post="yes")
    assert len(queries) < 80
    assert Rating.objects.count() == 30


def test_stored_neighbours_are_read_only_and_dated(admin_client, get_person):
    similarity.recompute()
    stored = Neighbours.objects.get(person=get_person("Вячеслав"))
    url = f"/admin/ratings/neighbours/{stored.pk}/"
    text = get_page_text(admin_client.get(f"{url}change/"))
    assert "Евгений 81% 0.2571 6" in text
    assert re.search(rf"Computed at: .*{stored.computed_at.year}", text)
    assert "View on site" in text
    for action in ("change", "delete"):
        assert admin_client.post(f"{url}{action}/", {"post": "yes"}).status_code == 403


def test_counts_include_the_excluded_sample(admin_client, create_ratings):
    for name in "Ann", "Bob", "Carl":
        create_ratings(name, BMW=3)
    create_ratings("Dora")
    assert admin_client.get(RATINGS).context["cl"].result_count == 33
    assert admin_client.get("/admin/").context["inactive_count"] == 1
