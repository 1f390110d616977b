"""My ratings."""

import random
import re
from collections import Counter
from itertools import batched, combinations

import pytest

from ratings.models import Car, Rating, Tag
from tests.support.pages import get_page_text

FRAGMENT = {"X-Fragment": "1"}


@pytest.fixture
def ann(create_member_client):
    return create_member_client("Ann")


def create_cars(count):
    return Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(count))


def get_car_names(response):
    """Return the names of the offered cars and of the rated ones."""
    offered, rated = response.context["offered_cars"], response.context["rated_cars"]
    return [car.name for car in offered], [car.name for car, _rating in rated]


@pytest.mark.parametrize(
    ("header", "expected"),
    [("1", ["matches", "progress"]), ("all", ["matches", "progress", "recommendations"])],
)
def test_fragment_has_only_the_requested_live_elements(ann, create_ratings, header, expected):
    create_ratings("Ann", BMW=0)
    fragment = ann.get("/me/", headers={"X-Fragment": header}).text
    assert re.findall(r'id="(\w+)"[^>]* data-live', fragment) == expected
    assert "Петр" in fragment
    assert "rating-row" not in fragment


def test_row_shows_year_thumbnail_note_and_every_half_point(ann, create_ratings):
    create_ratings("Ann", BMW=3.5).ratings.update(note="<!--hidden fields--><b>")
    Car.objects.filter(name="BMW").update(year=2019, photo_version="abc")
    row = ann.get("/me/").text.partition('id="rated"')[2].partition("</section>")[0]
    assert ">2019<" in row
    assert "/thumbnail/abc.webp" in row
    assert 'value="&lt;!--hidden fields--&gt;&lt;b&gt;"' in row
    buttons = re.findall(r'value="([\d.]+)" aria-pressed="(\w+)"', row)
    assert buttons == [(f"{step / 2:g}", str(step == 7).lower()) for step in range(11)]


def test_memoized_row_carries_each_members_own_id(create_member_client):
    for client in map(create_member_client, ["Ann", "Bob"]):
        member_ids = re.findall(r'name="member" value="(\d+)"', client.get("/me/").text)
        assert set(member_ids) == {str(client.person.pk)}


@pytest.mark.parametrize(("added_car_count", "target_count"), [(0, 6), (20, 10)])
def test_progress_counts_down_to_ten_ratings_or_every_car(ann, added_car_count, target_count):
    create_cars(added_car_count)
    for rating_count, car in enumerate(Car.objects.all()[:target_count]):
        text = get_page_text(ann.get("/me/", headers=FRAGMENT))
        assert f" {target_count - rating_count} more rating" in text
        Rating.objects.create(person=ann.person, car=car, score=3)
    assert "See your result" in get_page_text(ann.get("/me/"))


@pytest.mark.parametrize("has_sample", [False, True])
@pytest.mark.parametrize("concurrent_count", [1, 7, 30])
def test_car_order_gives_coverage_and_overlap(create_member_client, concurrent_count, has_sample):
    if not has_sample:
        Car.objects.all().delete()
    create_cars(30 - Car.objects.count())
    scores, rated_sets = random.Random(concurrent_count), []
    clients = [create_member_client(f"Member {index}") for index in range(30)]
    for group in batched(clients, concurrent_count, strict=False):
        offers = [client.get("/me/").context["offered_cars"] for client in group]
        for client, cars in zip(group, offers, strict=True):
            rated_sets.append(set(cars))
            Rating.objects.bulk_create(
                Rating(person=client.person, car=car, score=scores.randint(0, 5)) for car in cars
            )
    rating_counts = Counter(car for cars in rated_sets for car in cars)
    assert (len(rating_counts), rating_counts.total()) == (30, 360)
    assert min(rating_counts.values()) >= 3
    assert min(len(first & second) for first, second in combinations(rated_sets, 2)) >= 3


def test_more_cars_offers_each_car_once_while_others_change_the_order(ann, create_ratings):
    create_cars(30)
    offered, skipped_ids = [], None
    while skipped_ids != "":
        context = ann.get("/me/", {"from": skipped_ids or ""}).context
        offered += context["offered_cars"]
        skipped_ids = context["next_skipped_ids"]
        Rating.objects.create(person=ann.person, car=context["offered_cars"][0], score=3)
        for name in "ABC":
            create_ratings(name, **{f"Car {index}": 1 for index in range(len(offered) // 2)})
    assert len(offered) == len(set(offered)) == 36


@pytest.mark.parametrize("skipped_ids", ["x", "9" * 40, "-1.٣", "1." * 1000])
def test_malformed_skipped_ids_are_ignored(ann, skipped_ids):
    assert ann.get("/me/", {"from": skipped_ids}).context["offered_cars"]


def test_rated_cars_are_paged_newest_first(ann):
    cars = create_cars(25)
    Rating.objects.bulk_create(Rating(person=ann.person, car=car, score=1) for car in cars)
    names = [name for page in (1, 2) for name in get_car_names(ann.get("/me/", {"page": page}))[1]]
    assert names == [car.name for car in reversed(cars)]


def test_search_finds_rated_and_unrated_cars(ann, create_ratings):
    create_ratings("Ann", **{"Citroën C3": 2, "Kia": 1})
    Car.objects.create(name="Citroën C5")
    assert get_car_names(ann.get("/me/?q=citroen")) == (["Citroën C5"], ["Citroën C3"])


def test_filter_applies_to_rated_and_unrated_cars(ann, create_ratings):
    create_ratings("Ann", BMW=1, Audi=2)
    estate = Tag.objects.create(name="Estate")
    for name, price in [("BMW", 10), ("Audi", 30), ("Volvo", 20), ("Ford", None)]:
        Car.objects.filter(name=name).update(price=price)
        estate.cars.add(Car.objects.get(name=name))
    assert get_car_names(ann.get("/me/?tag=estate&max_price=20")) == (["Volvo"], ["BMW"])
    assert "No car fits" in ann.get("/me/?tag=van").text


def test_car_page_shows_prediction_until_member_rates(ann, create_ratings):
    url = Car.objects.get(name="BMW").get_absolute_url()
    assert 'id="prediction"' in ann.get(url).text
    create_ratings("Ann", BMW=0)
    assert 'id="prediction"' not in ann.get(url).text
    assert 'value="0" aria-pressed="true"' in ann.get(url).text


def test_administrator_chooses_a_name_before_rating(admin_client):
    assert admin_client.get("/me/").url == "/me/name/"
    form = admin_client.post("/me/name/", {"name": "петр"}).context["form"]
    assert form.has_error("name", "name_taken")
    admin_client.post("/me/name/", {"name": "Olga"})
    assert "Olga, rate the cars" in get_page_text(admin_client.get("/me/"))
