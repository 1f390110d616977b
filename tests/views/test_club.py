import re

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ratings.analytics import leaderboard, sampling
from ratings.models import Person
from tests.support.clubs import CAR_NAMES, create_club, get_coordinates
from tests.support.pages import get_page_text

pytestmark = pytest.mark.django_db

DOT_PATTERN = r'class="([^"]*)" transform="translate\((\S+) (\S+)\)"><title>([^<(]+?)[ ]?[(<]'


def parse_dots(response):
    """Return `{name: (classes, x, y)}` for the wide plot."""
    matches = re.findall(DOT_PATTERN, response.text.partition("wide-plot")[2])
    return {name: (set(classes.split()), float(x), float(y)) for classes, x, y, name in matches}


def find_names_with_class(response, css_class):
    return {name for name, (classes, *_) in parse_dots(response).items() if css_class in classes}


def get_records_text(client):
    return get_page_text(client.get("/club/")).partition("Records")[2].partition("What is new")[0]


@pytest.fixture
def large_site(empty_site, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 20)
    monkeypatch.setattr(leaderboard, "MAX_PERSON_COUNT", 50)
    create_club(100)


def test_plot_has_one_scale_for_both_axes(empty_site, client):
    create_club(30)
    positions = [position for _classes, *position in parse_dots(client.get("/club/")).values()]
    x_scale, y_scale = np.ptp(positions, axis=0) / np.ptp(list(get_coordinates().values()), axis=0)
    assert x_scale == pytest.approx(y_scale, rel=0.01)


@pytest.mark.parametrize("name_format", ["Person {}", "Александра Иванова {}"])
def test_club_of_40_has_every_label_even_with_identical_ratings(
    empty_site, client, create_ratings, name_format
):
    create_club(34, name_format=name_format)
    for index in range(34, 40):
        create_ratings(name_format.format(index), **dict.fromkeys(CAR_NAMES, 2.5))
    assert len(find_names_with_class(client.get("/club/"), "labelled")) == 40


@pytest.mark.parametrize("path", ["/club/", "/api/map"])
def test_map_request_writes_nothing(client, path):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_viewer_and_matches_are_highlighted(create_member_client, create_ratings, get_person):
    client = create_member_client("Ann")
    assert "to appear on it" in client.get("/club/").text
    ratings = get_person("Андрей").ratings.all()
    create_ratings("Ann", **{rating.car.name: rating.score for rating in ratings})
    response = client.get("/club/", HTTP_ACCEPT_LANGUAGE="ru")
    assert find_names_with_class(response, "viewer") == {"Ann"}
    assert find_names_with_class(response, "match") == {"Андрей", "Вячеслав", "Евгений"}
    assert f'<a href="{get_person("Петр").get_absolute_url()}"' in response.text
    assert not re.search(r'(viewBox|transform| d| [xy]2?)="[^"]*,', response.text)


def test_legend_flags_a_match_with_low_overlap(create_member_client, create_ratings):
    client = create_member_client("Ann")
    create_ratings("Ann", BMW=5)
    assert get_page_text(client.get("/club/")).count("only 1 car in common") == 3


def test_names_are_escaped_in_the_plot(client, create_ratings):
    create_ratings("<b>Eve", BMW=5)
    response = client.get("/club/")
    assert "<b>" not in response.text
    assert "&lt;b&gt;Eve" in parse_dots(response)


def test_search_highlights_people(empty_site, client, create_ratings):
    create_club(30)
    create_ratings("Newcomer")
    response = client.get("/club/?q=person 2")
    assert find_names_with_class(response, "found") == {"Person 2"}
    assert "Person 2" in find_names_with_class(response, "labelled")
    assert "There are more" in client.get("/club/?q=person").text
    assert "no ratings yet, so not on the map" in client.get("/club/?q=newc").text
    assert "Nothing found" in client.get("/club/?q=zzz").text


def test_people_without_overlap_are_named_below_the_map(client, create_ratings):
    for index in range(10):
        create_ratings(f"Loner {index}", **{f"Rare {index}": 3})
    response = client.get("/club/?q=Loner 9")
    assert len(parse_dots(response)) == 5
    assert re.search(r"cars: Loner 0 ?, .* Loner 7 and 2 more", get_page_text(response))
    assert "Loner 9 (rated none of the map’s cars)" in get_page_text(response)


def test_large_site_shows_a_sample_with_the_viewer(
    large_site, create_member_client, create_ratings, client
):
    sampled_names = get_coordinates().keys()
    name = Person.objects.exclude(name__in=sampled_names).first().name
    assert find_names_with_class(client.get("/club/", {"q": name}), "found") == {name}

    member_client = create_member_client("Ann")
    create_ratings("Ann", Kia=5, Fiat=5, Saab=4)
    response = member_client.get("/club/")
    assert find_names_with_class(response, "viewer") == {"Ann"}
    assert len(sampled_names - parse_dots(response).keys()) <= 1
    assert "a fixed sample of 20 out of 101 people" in get_page_text(response)
    assert "pairs are among a fixed sample of 20" in get_page_text(response)


def test_records_cover_everyone_if_only_the_map_is_sampled(
    large_site, monkeypatch, client, create_ratings
):
    monkeypatch.setattr(leaderboard, "MAX_PERSON_COUNT", 200)
    name = Person.objects.exclude(name__in=get_coordinates()).first().name
    create_ratings(name, **dict.fromkeys(CAR_NAMES, 0))
    assert f"Sternest 0.00 the lowest average {name} Most" in get_records_text(client)
    assert "sample" not in get_records_text(client)


def test_pair_record_links_to_the_comparison(client, get_person):
    assert "Closest pair 98% the highest match Вячеслав and Андрей" in get_records_text(client)
    url = f"/people/{get_person('Вячеслав').pk}/compare/{get_person('Андрей').pk}/"
    assert f'href="{url}"' in client.get("/club/").text
    first, second, likeness = leaderboard.find_closest_pairs(1)[0]
    assert (first.name, second.name, likeness.euclidean) == ("Вячеслав", "Андрей", 0.8)


def test_page_omits_the_excluded_sample_and_records_need_enough_ratings(client, create_ratings):
    create_ratings("Ann", Kia=5, Fiat=4, Saab=3, BMW=4)
    create_ratings("Bob", Kia=5, Fiat=4, Saab=2, BMW=4)
    create_ratings("Cy", Kia=4, Fiat=0, Saab=1, BMW=4)
    create_ratings("Di", Kia=4, Fiat=0, Saab=1, BMW=4)
    create_ratings("Once", Tatra=5)
    create_ratings("Twice", Tatra=5, Lada=0)
    create_ratings("Never", Lada=0)
    text = get_records_text(client)
    assert "Closest pair 70% the highest match Ann and Bob" in text
    assert "Most opposed 29% the lowest match Ann and Cy Ann and Di Tied" in text
    assert "Most generous 4.00 the highest average Ann Sternest" in text
    assert "Sternest 2.25 the lowest average Cy Di Tied" in text
    assert "Best loved car 4.50 the highest average Kia" in text
    assert "Most divisive car ±2.00 the widest spread of ratings Fiat" in text
    assert "Петр" not in client.get("/club/?q=пет").text


def test_tied_holders_beyond_three_are_counted(empty_site, client, create_ratings):
    for index in range(5):
        create_ratings(f"Twin {index}", Kia=5, Fiat=4, Saab=3)
    assert "Tied, with 7 more" in get_records_text(client)


def test_recent_cars_and_members_are_listed(client, create_ratings):
    assert "What is new" not in client.get("/club/").text
    create_ratings("Ann", Kia=1)
    create_ratings("Bob", Fiat=1)
    text = get_page_text(client.get("/club/")).partition("What is new")[2]
    assert re.match(r" Latest cars Fiat [^K]+ Kia .+ Latest members Bob .+ Ann", text)


def test_hidden_member_affects_nothing(
    empty_site, create_member_client, create_ratings, client, admin_client
):
    create_club(8)
    member_client = create_member_client("Zed")
    expected = get_coordinates(), get_records_text(client)
    create_ratings("Zed", **dict.fromkeys(CAR_NAMES, 5))
    assert "Zed" in get_coordinates()
    Person.objects.filter(name="Zed").update(hidden=True)
    assert (get_coordinates(member_client.person.pk), get_records_text(client)) == expected
    for reader in (client, admin_client, member_client):
        assert "Zed" not in reader.get("/club/?q=ze").text.partition("<main")[2]
    assert "You are hidden" in member_client.get("/club/").text


@pytest.mark.parametrize("scores", [[], [3], [3, 3], [0, 5]])
def test_page_renders_for_the_smallest_clubs(empty_site, client, create_ratings, scores):
    for index, score in enumerate(scores):
        create_ratings(f"Person {index}", Kia=score)
    text = get_page_text(client.get("/club/"))
    assert ("The map appears once" in text) == (len(set(scores)) < 2)
    assert "No records yet" in text
    assert len(get_coordinates()) == len(scores)
