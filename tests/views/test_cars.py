import re
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings.analytics import car_statistics
from ratings.models import Car, Club, Person, Rating
from ratings.services import photos
from tests.support.pages import get_page_text


def get_car_names(response):
    return [summary.car.name for summary in response.context["summaries"]]


@pytest.fixture
def cars_with_attributes(empty_site, create_car):
    Club(pk=1, currency="€").save()
    create_car("Volvo", year=2021, price=Decimal(31500), tags=["Estate", "hybrid"])
    create_car("Skoda", price=Decimal(18000), tags=["estate"])
    create_car("Lada", tags=["estate"])
    create_car("Mazda", tags=["<i>roadster</i>"], link="https://www.example.com/mx5?a=1&b=2")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tag=ESTATE", ["Lada", "Skoda", "Volvo"]),
        ("tag=estate&tag=hybrid", ["Volvo"]),
        ("tag=hybrid|<i>roadster</i>", ["Mazda", "Volvo"]),
        ("tag=hybrid&tag=<i>roadster</i>&tag_mode=any", ["Mazda", "Volvo"]),
        ("min_year=2021", ["Volvo"]),
        ("min_year=2022", []),
        ("tag=&max_price=", ["Lada", "Mazda", "Skoda", "Volvo"]),
        ("max_price=18 000 €", ["Skoda"]),
        ("max_price=31.5k&q=vol", ["Volvo"]),
        ("max_price=0", []),
        ("tag=%00", []),
        ("&".join(f"tag={n}" for n in range(900)), []),
    ],
    ids=range(12),
)
def test_filter_is_read_from_query_string(client, cars_with_attributes, path, expected):
    assert get_car_names(client.get(f"/cars/?{path}")) == expected


def test_price_filter_reports_unpriced_car_count(client, cars_with_attributes):
    assert "2 cars are left out because" in get_page_text(client.get("/cars/?max_price=20000"))
    assert "1 car is left out because" in get_page_text(
        client.get("/cars/?max_price=20000&tag=estate")
    )
    assert "left out" not in get_page_text(client.get("/cars/?tag=estate"))


def test_invalid_price_filter_shows_error(client, cars_with_attributes):
    response = client.get("/cars/?max_price=cheap")
    assert "Give the price as one number" in get_page_text(response)
    assert 'value="cheap"' in response.text


def test_filter_keeps_parameters_and_resets_page(client, cars_with_attributes):
    page = client.get("/cars/?by=count&tag=estate&tag=hybrid&page=2").text
    form = re.search(r'<div class="filter">.*?</form>', page, re.DOTALL)[0]
    assert re.findall(r'type="hidden" name="(\w+)"', form) == ["by"]
    assert 'href="?by=count&amp;tag=hybrid"' in page


def test_filter_limits_tag_checkboxes(client, create_car):
    for index in range(8):
        create_car(f"Car {index}", tags=["common", *(f"tag {index}-{n}" for n in range(45))])
    page = client.get("/cars/").text
    assert page.count('type="checkbox"') == 16
    assert 'type="checkbox" name="tag" value="common"' in page


def test_filter_is_omitted_without_attributes(client, db):
    assert 'class="filter"' not in client.get("/cars/").text


def test_attributes_are_shown_escaped(client, cars_with_attributes):
    assert "Volvo 2021 €31,500 Estate, hybrid" in get_page_text(client.get("/cars/"))
    page = client.get(Car.objects.get(name="Mazda").get_absolute_url()).text
    assert 'href="https://www.example.com/mx5?a=1&amp;b=2"' in page
    assert 'href="/cars/?tag=%3Ci%3Eroadster%3C%2Fi%3E"' in page
    assert "<i>" not in page + client.get("/cars/").text


def test_non_http_link_is_not_rendered(client, create_car):
    kia = create_car("Kia")
    Car.objects.update(link="javascript:alert(1)//https://example.com")
    assert "javascript" not in client.get(kia.get_absolute_url()).text


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("rating", ["4.00", "3.00", "Not ranked", "5.00"]),
        ("divisive", ["±1.63", "±0.00", "Not ranked", "±0.00"]),
        ("count", ["4", "3", "1"]),
    ],
)
def test_car_list_shows_sort_statistic(client, empty_site, create_ratings, by, expected):
    create_ratings("Ann", Kia=4, Fiat=1, Lada=5)
    create_ratings("Bob", Kia=4, Fiat=3)
    create_ratings("Cy", Kia=4, Fiat=5)
    create_ratings("Di", Kia=4)
    rows = re.findall(r"</span>([^<]+)</strong>|(Not ranked)", client.get(f"/cars/?by={by}").text)
    assert ["".join(parts) for parts in rows] == expected


def test_search_ranks_exact_name_first(client, empty_site, create_ratings):
    create_ratings("Ann", **{"Mazda 3": 1, "Mazda 323": 5})
    assert get_car_names(client.get("/cars/?q=mazda+3")) == ["Mazda 3", "Mazda 323"]
    assert get_car_names(client.get("/cars/?q=mazda+3&by=rating")) == ["Mazda 323", "Mazda 3"]


@pytest.mark.parametrize("sort_limit", [2000, 10])
def test_car_page_counts_ties_and_pages_raters(
    client, empty_site, create_ratings, monkeypatch, sort_limit
):
    monkeypatch.setattr(car_statistics, "MAX_NAME_SORTED_RATER_COUNT", sort_limit)
    for index in range(60):
        create_ratings(f"Household {index}", Volvo=5 if index < 14 else 3)
    path = Car.objects.get().get_absolute_url()
    assert "8 more people gave it 5" in get_page_text(client.get(path))
    pages = (client.get(path, {"page": index}).context["page"] for index in (1, 2))
    names = [rater.name for page in pages for rater in page]
    assert names == [f"Household {index}" for index in range(60)]


def test_sample_rater_is_labelled(client, db):
    path = Car.objects.get(name="BMW").get_absolute_url()
    assert "Андрей sample" in get_page_text(client.get(path))


@pytest.mark.parametrize("query", ["тойота", "Toyta", "ТОЙОТА"])
def test_search_falls_back_to_near_matches(client, db, query):
    response = client.get("/cars/", {"q": query})
    assert get_car_names(response) == ["Toyota"]
    assert "1 car with a similar name" in get_page_text(response)


def test_search_with_results_also_links_near_matches(client, create_ratings):
    create_ratings("Ann", **{"Тойота Королла": 4})
    response = client.get("/cars/", {"q": "тойота"})
    assert get_car_names(response) == ["Тойота Королла"]
    assert "Similar names: Toyota" in get_page_text(response)


def test_car_page_shows_specifications_as_text(client, db):
    car = Car.objects.create(name="Kia", specifications=[["Power", "90 kW"], ["<i>", "<b>x</b>"]])
    text = get_page_text(client.get(car.get_absolute_url()))
    assert "Specifications Power 90 kW <i> <b>x</b>" in text


def test_unavailable_car_is_labelled(client, db):
    paths = ["/cars/", Car.objects.get(name="BMW").get_absolute_url()]
    assert not any("not available" in client.get(path).text for path in paths)
    Car.objects.filter(name="BMW").update(available=False)
    assert all("not available" in client.get(path).text for path in paths)


def test_car_statistics_count_zero_scores(client, create_ratings):
    for name, score in (("Ann", 5), ("Bob", 0), ("Cy", 3)):
        create_ratings(name, Kia=score)
    text = get_page_text(client.get(Car.objects.get(name="Kia").get_absolute_url()))
    assert "Average 2.67 Ratings 3" in text
    assert "0 : 1 rating" in text
    assert "Biggest fans Ann 5 Cy 3" in text


def test_notes_are_escaped_and_exclude_hidden_members(client, empty_site, create_ratings):
    for name in ("Ann", "Bob"):
        create_ratings(name, Kia=4).ratings.update(note=f"<b>{name} says so</b>")
    Person.objects.filter(name="Bob").update(hidden=True)
    page = client.get(Car.objects.get().get_absolute_url()).text
    assert "&lt;b&gt;Ann says so" in page
    assert "Bob" not in page


def test_query_count_is_independent_of_car_count(
    client, empty_site, create_car, create_ratings, create_image
):
    photo = photos.prepare_photo(create_image())

    def count_queries(count):
        for index in range(count):
            name = f"Car {index}"
            photos.set_photo(create_car(name, price=Decimal(index), tags=["any", name]), photo)
            create_ratings(f"P{index}", **{name: 3, "Car 0": index % 6})
        Rating.objects.update(note="A note")
        first = Car.objects.get(name="Car 0").get_absolute_url()
        paths = ["/cars/", "/cars/?tag=any&max_price=50", first]
        client.get("/cars/")
        with CaptureQueriesContext(connection) as queries:
            assert all(client.get(path).status_code == 200 for path in paths)
        return len(queries)

    assert count_queries(16) == count_queries(30)
