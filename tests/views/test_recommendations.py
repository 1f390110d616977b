"""The Why page, Choose together, and the list of recommendations."""

import re

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings.models import Car, CarListEntry, Person
from ratings.recommendations import refit_hyperparameters
from ratings.services.cars import set_attributes
from tests.support.pages import get_page_text
from tests.support.rating_tables import create_two_clusters, store_table


@pytest.fixture
def racer(empty_site, create_ratings):
    return create_two_clusters(create_ratings)


def get_car(name):
    return Car.objects.get(name=name)


def build_why_url(person, car_name):
    return f"/people/{person.pk}/cars/{get_car(car_name).pk}/"


def build_group_url(*people):
    return "/together/?" + "&".join(f"people={person.pk}" for person in people)


def list_car_names(response, variable="recommendations"):
    return [result.car.name for result in response.context[variable]]


def test_why_shows_rating_and_weighted_mean_on_fresh_site(client, get_person):
    response = client.get(build_why_url(get_person("Вячеслав"), "Audi"))
    summary, _, details = get_page_text(response).partition("Check it by hand")
    assert "Real rating 4.3" in summary
    assert "<table" not in response.text.partition("<details")[0]
    # Without Audi, d is 0 for Андрей, 2.25 for Евгений, 17.25 for Сергей and 95 for Петр.
    assert "Андрей sample 1.0000 × 4.8 4.8000 Евгений sample 0.3077 × 3.5 1.0770" in details
    assert "6.0386 / 1.3729 = 4.40" in details


def test_empty_list_on_fresh_site_links_to_checkable_prediction(client, get_person):
    html = client.get(get_person("Вячеслав").get_absolute_url()).text
    url = re.search(r'nothing left to recommend.*?href="(.*?)"', html, re.DOTALL)[1]
    assert re.search(r"Predicted ≈ \d\.\d Real rating 5", get_page_text(client.get(url)))


def test_why_gives_direction_of_disagreement(client, empty_site, create_ratings):
    scores = {"Alfa": 4, "Fiat": 3, "Saab": 3.5}
    for name, score in {"Fan": 5, "Critic": 1.5, "Peer": 3.5}.items():
        create_ratings(name, **scores, Kia=score)
    text = get_page_text(client.get(build_why_url(create_ratings("Me", **scores), "Kia")))
    for expected in "Fan liked it more", "Critic liked it less", "Peer agrees", "are divided":
        assert expected in text


def test_why_explains_low_rating_that_raises_prediction(client, empty_site):
    table = np.random.default_rng(0).normal([[4, 1, 4, 1], [1, 4, 1, 4]] * 30, 0.7).clip(0, 5)
    table[0] = np.nan, 1, 5, 1
    (person, *_others), _cars = store_table(table)
    refit_hyperparameters()
    text = get_page_text(client.get(build_why_url(person, "C0")))
    assert re.search(r"C1 \* 1 \S+ \+", text)
    assert "* Given the other ratings, this car and C0 appeal to different people." in text
    assert "C2 5" in text


def test_why_without_data_says_so(client, racer, create_ratings):
    create_ratings("Me", Zastava=5)
    assert "nothing to predict from" in get_page_text(client.get(build_why_url(racer, "Zastava")))
    url = build_why_url(create_ratings("Newcomer"), "Alfa")
    assert "no other ratings" in get_page_text(client.get(url))


def test_hidden_person_is_on_no_page(client, racer, get_person):
    Person.objects.filter(name="Racer 0").update(hidden=True)
    assert client.get(build_why_url(get_person("Racer 0"), "Alfa")).status_code == 404
    assert client.get(build_group_url(racer, get_person("Racer 0"))).status_code == 404
    for url in build_why_url(racer, "Porsche"), build_group_url(racer), racer.get_absolute_url():
        assert "Racer 0" not in client.get(url).text


@pytest.mark.parametrize(("value", "status"), [("", 200), ("x", 404), ("9" * 30, 404), ("²", 404)])
def test_malformed_group_is_not_a_server_error(client, db, value, status):
    assert client.get("/together/", {"people": value}).status_code == status


def test_group_page_offers_everyone_else(client, racer, get_person):
    response = client.get(build_group_url(racer, get_person("Racer 0")))
    assert len(response.context["candidates"]) == response.context["page"].paginator.count == 11


def test_oversized_group_page_states_the_limit(client, create_ratings):
    response = client.get(build_group_url(*(create_ratings(f"P{index}") for index in range(31))))
    assert response.context["error"].code == "group_size"
    assert "2 to 30" in get_page_text(response)


def test_group_is_filtered_and_its_search_keeps_the_filter(client, racer, get_person):
    set_attributes(get_car("Porsche"), price=9, year=2020)
    url = build_group_url(racer, get_person("Racer 0")) + "&max_price=10&min_year=2020"
    response = client.get(url)
    assert list_car_names(response, "choices") == ["Porsche"]
    assert re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', get_search_form(response)) == [
        tuple(parameter.split("=")) for parameter in url.partition("?")[2].split("&")
    ]


def get_search_form(response):
    return response.text.partition('id="add"')[2].partition("</form>")[0]


def test_group_page_has_list_buttons_only_for_its_members(racer, get_person, create_member_client):
    client = create_member_client("Ann")
    assert get_page_text(client.get(build_group_url(client.person, racer))).count("Not for me") == 6
    assert "Not for me" not in client.get(build_group_url(racer, get_person("Racer 0"))).text


def test_cited_names_in_reason_are_escaped(client, racer):
    Person.objects.filter(name="Racer 0").update(name="<i>%(cars)s")
    Car.objects.filter(name="Alfa").update(name="<u>")
    sentence = re.search(
        r'(?s)class="because">(.*?)</p>', client.get(racer.get_absolute_url()).text
    )[1]
    assert ">&lt;i&gt;%(cars)s</a>" in sentence
    assert ">&lt;u&gt;</a>" in sentence


def test_own_name_in_reason_is_escaped(client, create_ratings):
    person = create_ratings("<s>", BMW=1, Volvo=1, Ford=0)
    assert "&lt;s&gt; rates low" in client.get(build_why_url(person, "Toyota")).text


def test_dismissal_affects_only_members_own_view(
    client, racer, create_member_client, create_ratings
):
    ann = create_member_client("Ann")
    url = create_ratings("Ann", Alfa=5, Vito=1).get_absolute_url()
    first, *rest = list_car_names(ann.get(url))
    CarListEntry.objects.create(person=ann.person, car=get_car(first), kind="dismissed")
    assert list_car_names(ann.get(url)) == list_car_names(ann.get("/me/")) == rest
    assert list_car_names(client.get(url)) == [first, *rest]
    response = ann.get(build_group_url(ann.person, racer))
    assert first not in list_car_names(response, "choices")
    assert "1 dismissed car is left out" in get_page_text(response)


@pytest.mark.parametrize("car_name", ["Porsche", "Alfa", None])
def test_query_count_does_not_grow_with_site(client, racer, create_ratings, get_person, car_name):
    url = (
        build_why_url(racer, car_name)
        if car_name
        else build_group_url(racer, get_person("Racer 0"))
    )

    def count_queries():
        client.get(url)
        with CaptureQueriesContext(connection) as queries:
            client.get(url)
        return len(queries)

    expected = count_queries()
    for index in range(15):
        create_ratings(f"New {index}", Alfa=5, Porsche=4, **{f"Special {index}": 4})
        create_ratings("Me", **{f"Special {index}": 3})
    assert count_queries() <= expected
