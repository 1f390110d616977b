import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings import similarity
from ratings.models import Car, CarListEntry, Tag
from tests.support.pages import get_page_text


@pytest.fixture
def ann(create_member_client, create_ratings):
    client = create_member_client("Ann")
    create_ratings("Ann", BMW=4.5, Audi=4)
    return client


def set_list_type(client, name, list_type):
    path = f"/cars/{Car.objects.get(name=name).pk}/mark/"
    return client.post(path, {"mark": list_type, "next": "/me/shortlist/"}, follow=True)


def get_recommended_names(client):
    return [item.car.name for item in client.get("/me/").context["recommendations"]]


def test_dismissed_car_is_not_recommended_until_undone(ann):
    before, matches = get_recommended_names(ann), similarity.most_similar(ann.person)
    for _ in range(2):
        assert "Dismissed cars" in set_list_type(ann, before[0], "dismissed").text
    assert set(get_recommended_names(ann)) == set(before[1:])
    assert similarity.most_similar(ann.person) == matches
    assert "Dismissed cars" not in set_list_type(ann, before[0], "").text
    assert get_recommended_names(ann) == before


def test_shortlist_labels_unavailable_car(ann):
    assert "not available" not in get_page_text(set_list_type(ann, "Volvo", "shortlisted"))
    Car.objects.filter(name="Volvo").update(available=False)
    assert "Volvo not available" in get_page_text(ann.get("/me/shortlist/"))


def test_shortlist_table_shows_predictions_ratings_and_attributes(ann):
    Car.objects.filter(name="Volvo").update(
        year=2019, price=25000, specifications=[["Boot", "500 l"]]
    )
    Car.objects.filter(name="BMW").update(specifications=[["Power", "<190>"], ["Boot", "480 l"]])
    Tag.objects.create(name="<estate>").cars.add(Car.objects.get(name="Volvo"))
    Car.objects.create(name="Unknown")
    for name in ("Volvo", "BMW", "Unknown"):
        page = set_list_type(ann, name, "shortlisted")
    volvo, bmw, unknown = page.context["columns"]
    assert (volvo.rating, bmw.prediction, unknown.summary.count) == (None, None, 0)
    text = get_page_text(page)
    predicted, low, high = volvo.prediction.predicted, volvo.prediction.low, volvo.prediction.high
    assert f"rating ≈ {predicted:.1f} likely {low:.1f}–{high:.1f} —" in text
    assert "Your rating — 4.5 —" in text
    assert "Year 2019 — —" in text
    assert "Boot 500 l 480 l — Power — <190> —" in text
    assert "&lt;estate&gt;" in page.text


def test_lists_are_private_and_unknown_list_type_is_rejected(ann, create_member_client):
    set_list_type(ann, "Volvo", "shortlisted")
    assert "not saved" in set_list_type(ann, "Volvo", "loved").text
    other = create_member_client("Other")
    assert "Volvo" not in other.get("/me/shortlist/").text
    set_list_type(other, "Volvo", "")
    assert list(CarListEntry.objects.values_list("person__name", "kind")) == [
        ("Ann", "shortlisted")
    ]


@pytest.mark.parametrize("path", ["/me/shortlist/", "/me/"])
def test_query_count_is_independent_of_list_length(ann, create_ratings, path):
    def count_queries(*names):
        for name in names:
            create_ratings("Петр", **{name: 4, f"Not {name}": 1})
            set_list_type(ann, name, "shortlisted")
            set_list_type(ann, f"Not {name}", "dismissed")
        ann.get(path)
        with CaptureQueriesContext(connection) as queries:
            ann.get(path)
        return len(queries)

    assert count_queries("A") == count_queries("B", "C", "D")


def test_dismissed_cars_are_paged(ann):
    cars = Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(25))
    CarListEntry.objects.bulk_create(
        CarListEntry(person=ann.person, car=car, kind="dismissed") for car in cars
    )
    first, second = (ann.get("/me/shortlist/", query) for query in ({}, {"dismissed": 2}))
    assert 'href="?dismissed=2#dismissed"' in first.text
    assert [list(page.context["dismissed_page"]) for page in (first, second)] == [
        cars[:20],
        cars[20:],
    ]
