"""Properties that every page of the site has."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from ratings import similarity
from ratings.accounts import links
from ratings.models import Car, Club, Person, Rating
from tests.support.pages import create_raters, get_comparison_path, get_page_text

pytestmark = pytest.mark.django_db


def list_page_paths(person, other, car):
    return [
        "/",
        "/people/",
        "/club/",
        "/club/?q=a",
        f"/people/{person.pk}/",
        f"/people/{person.pk}/ratings/",
        f"/people/{other.pk}/?by=pearson",
        f"/people/{person.pk}/compare/",
        get_comparison_path(person, other),
        f"/people/{person.pk}/cars/{car.pk}/",
        f"/together/?people={person.pk}&people={other.pk}",
        "/cars/",
        car.get_absolute_url(),
        "/cars/add/",
        "/me/",
        "/me/result/",
        "/me/account/",
        "/how-it-works/",
    ]


def test_names_are_escaped_and_each_page_has_one_heading(create_member_client, create_ratings):
    name = '<img src=x onerror="a">&amp;'
    client = create_member_client(name)
    other = create_ratings(f"{name}2", **{name: 4, f"{name}2": 5, "BMW": 1})
    create_ratings(name, **{name: 5, "BMW": 0})
    paths = list_page_paths(client.person, other, Car.objects.get(name=name))
    for path in [*paths, f"/?q={name}x", *links.create_personal_paths([other])]:
        html = client.get(path).text
        assert "<img src=x" not in html, path
        assert html.count("<h1") == 1, path


def test_renames_appear_on_next_request(create_member_client, create_ratings):
    client = create_member_client("Ann")
    other = create_ratings("Old person", **{"Old car": 5, "Old van": 5, "BMW": 1, "Audi": 2})
    create_ratings("Ann", **{"Old car": 5, "BMW": 1, "Audi": 2})
    paths = list_page_paths(client.person, other, Car.objects.get(name="Old van"))
    assert sum("Old " in client.get(path).text for path in paths) > 10
    Person.objects.filter(pk=other.pk).update(name="New person")
    for noun in ("car", "van"):
        Car.objects.filter(name=f"Old {noun}").update(name=f"New {noun}")
    assert [path for path in paths if "Old " in client.get(path).text] == []


@pytest.mark.parametrize("overlap_count", [1, 2, 3])
def test_low_overlap_is_stated_beside_every_match(
    empty_site, create_member_client, create_ratings, overlap_count
):
    client = create_member_client("Ann")
    scores = {f"Car {index}": index for index in range(overlap_count)}
    ann, bob = create_ratings("Ann", **scores), create_ratings("Bob", **scores)
    car_path = Car.objects.first().get_absolute_url()
    pair_path = get_comparison_path(ann, bob)
    for path in ("/", "/people/", "/me/", ann.get_absolute_url(), car_path, pair_path):
        has_warning = f"only {overlap_count} car" in get_page_text(client.get(path))
        assert has_warning == (overlap_count < 3), path


def test_club_name_is_in_title_except_for_strangers(create_member_client, client, private_site):
    Club.objects.create(pk=1, name="Saab & Friends")
    member = create_member_client("Ann")
    for path in list_page_paths(member.person, member.person, Car.objects.first()):
        assert "· Saab &amp; Friends</title>" in member.get(path, follow=True).text
    for path in ("/sign-in/", "/how-it-works/", "/nowhere/"):
        assert "Saab" not in client.get(path).text


def test_sample_is_labelled_and_staff_get_removal_link(
    client, admin_client, create_ratings, get_person
):
    ann = create_ratings("Ann", BMW=5, Audi=4)
    link = f'href="{reverse("admin:remove-sample")}"'
    paths = ["/", "/club/", ann.get_absolute_url(), f"/people/{ann.pk}/compare/"]
    for path in [*paths, get_comparison_path(ann, get_person("Петр"))]:
        response = client.get(path)
        assert re.search(r"Петр \(?sample", get_page_text(response) + response.text), path
        assert link not in response.text
        assert link in admin_client.get(path).text
    assert link not in admin_client.get(get_comparison_path(ann, create_ratings("Bob", BMW=1))).text


def test_search_form_keeps_order_and_filter(client):
    html = client.get("/cars/?by=name&tag=a&tag=b&page=2&q=zzz").text
    form = html.partition('role="search"')[2].partition("</form>")[0]
    fields = re.findall(r'hidden" name="(\w+)" value="(\w+)"', form)
    assert fields == [("by", "name"), ("tag", "a"), ("tag", "b")]


def test_empty_site_has_empty_states(empty_site, client):
    assert "Nobody is here yet" in client.get("/").text
    assert "There are no cars yet" in client.get("/cars/").text


@pytest.mark.parametrize(
    "query",
    ["page=0", "page=x", f"page={10**30}", "by=x", "q=%00", "q=" + "a+" * 2000, "from=²"],
    ids=lambda query: query[:10],
)
def test_invalid_query_string_returns_page(create_member_client, get_person, query):
    client = create_member_client("Ann")
    for path in list_page_paths(get_person("Петр"), get_person("Андрей"), Car.objects.first()):
        assert client.get(f"{path.partition('?')[0]}?{query}").status_code == 200


@pytest.mark.parametrize("path", ["/people/0/", f"/people/{10**30}/", "/cars/0/", "/nowhere/"])
def test_unknown_path_returns_not_found(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize("is_recomputed", [False, True])
def test_query_count_is_independent_of_site_size(
    create_member_client, admin_client, create_ratings, is_recomputed
):
    client = create_member_client("Ann")
    ann = create_ratings("Ann", BMW=5, Audi=1, Volvo=4, Ford=3)
    other, *_ = create_raters(8, Car.objects.all())
    paths = list_page_paths(ann, other, Car.objects.get(name="Toyota"))
    paths += [f"/api/people/{ann.pk}/{part}" for part in ("similar", "ratings")]
    paths += ["/api/people", f"/api/people/{ann.pk}/compare/{other.pk}"]
    admin_paths = [f"/admin/ratings/{name}/" for name in ("person", "car", "rating", "neighbours")]
    admin_paths.append(f"/admin/ratings/person/{other.pk}/change/")
    clients = dict.fromkeys(paths, client) | dict.fromkeys(admin_paths, admin_client)

    def count_queries():
        if is_recomputed:
            similarity.recompute()
        for path, client in clients.items():
            client.get(path)
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path).status_code == 200
            yield path, len(queries)

    baseline_counts = dict(count_queries())
    cars = Car.objects.bulk_create(Car(name=f"Car {index}") for index in range(60))
    create_raters(80, Car.objects.all())
    for person in (ann, other):
        Rating.objects.bulk_create(
            [Rating(person=person, car=car, score=car.pk % 5) for car in cars[:50]],
            ignore_conflicts=True,
        )
    for path, query_count in count_queries():
        # A list that was empty now takes one query for its names and one for their tags.
        assert query_count <= min(baseline_counts[path] + 2, 30), path
