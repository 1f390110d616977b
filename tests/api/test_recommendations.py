import json
import random

import pytest

from ratings.models import Car, Person
from ratings.services.cars import set_attributes
from tests.support.api import get_error

SCORES = {"BMW": 5, "Volvo": 4.5, "ВАЗ": 2, "Ford": 4}


@pytest.fixture
def ann(create_ratings):
    return create_ratings("Ann", **SCORES)


def get_names(response):
    return [row["name"] for row in response.json()]


def test_recommendations_equal_command_json(api, ann, run_command):
    set_attributes(Car.objects.get(name="Audi"), tags=["estate"], price=100, year=2020)
    for query, options, count in [
        ("", [], 2),
        (
            "tag=estate|van&max_price=100&min_year=2020",
            ["--tag=estate|van", "--max-price=100", "--min-year=2020"],
            1,
        ),
    ]:
        body = api.get(f"/api/people/{ann.pk}/recommendations?{query}").json()
        assert len(body) == count
        assert body == json.loads(run_command("recommend", "Ann", *options, "--json"))
    prediction = api.get(f"/api/people/{ann.pk}/cars/{body[0]['id']}").json()
    assert prediction == body[0] | {"rating": None}
    assert sum(prediction["parts"].values()) == pytest.approx(prediction["predicted"])


def test_group_recommendations_equal_command_json(api, ann, get_person, run_command):
    Person.objects.filter(pk=ann.pk).update(external_id="ann")
    body = api.get(f"/api/together?people=ext:ann&people={get_person('Петр').pk}").json()
    assert body == json.loads(run_command("recommend", "Ann", "--with", "Петр", "--json"))
    assert [person["external_id"] for person in body[0]["people"]] == ["ann", None]
    assert get_error(api.get(f"/api/together?people={ann.pk}")) == (422, "people")
    assert get_error(api.get(f"/api/together?people={ann.pk}&people=ext:ann")) == (422, "people")


def test_unavailable_car_keeps_ratings_and_is_not_recommended(api, ann):
    car = Car.objects.get(name="Audi")
    urls = [f"/api/people/{ann.pk}/recommendations", f"/api/together?people={ann.pk}&people=1"]
    for available in False, True:
        api.send_json("patch", f"/api/cars/{car.pk}", available=available)
        responses = [
            *map(api.get, urls),
            api.send_json("post", "/api/session/recommendations", ratings=[]),
        ]
        assert ["Audi" in get_names(response) for response in responses] == [available] * 3
        assert car.ratings.count() == 5


@pytest.mark.parametrize("endpoint", ["similar", "similar?by=pearson&limit=2", "recommendations"])
def test_session_equals_hidden_member_and_stores_nothing(
    api, admin_client, create_ratings, endpoint
):
    generator = random.Random(2)
    for index in range(12):
        create_ratings(
            f"P{index}",
            **{f"C{car}": generator.randrange(6) for car in generator.sample(range(9), 5)},
        )
    member = create_ratings("Ann", C0=5, C1=1.25, C2=3, Unique=0)
    Person.objects.filter(pk=member.pk).update(hidden=True)
    ratings = [
        {"car": rating.car_id, "score": float(rating.score)} for rating in member.ratings.all()
    ]
    expected = admin_client.get(f"/api/people/{member.pk}/{endpoint}").json()
    assert expected
    assert api.send_json("post", f"/api/session/{endpoint}", ratings=ratings).json() == expected
    assert Person.objects.count() == 18


def test_session_rejects_unknown_car_and_too_many_ratings(api):
    url = "/api/session/recommendations"
    rating = {"car": "ext:kia", "score": 3}
    assert get_error(api.send_json("post", url, ratings=[rating])) == (404, "car")
    assert get_error(api.send_json("post", url, ratings=[rating] * 1001)) == (422, "ratings")
    assert Car.objects.count() == 6


def test_similar_cars_are_ordered_by_similarity(api):
    for name in "Audi", "Volvo":
        set_attributes(Car.objects.get(name=name), tags=["estate"])
    body = api.get(f"/api/cars/{Car.objects.get(name='Audi').pk}/similar").json()
    similarities = [car["similarity"] for car in body]
    assert similarities == sorted(similarities, reverse=True)
    assert "Volvo" in [car["name"] for car in body]
