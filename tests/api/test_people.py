import json

import pytest

from ratings.models import Car, Person
from ratings.services import deletion
from tests.support.api import get_error

pytestmark = pytest.mark.django_db
COLLECTIONS = pytest.mark.parametrize("path", ["/api/people", "/api/cars"])


@pytest.mark.parametrize("by", ["match", "euclidean", "pearson"])
def test_similar_equals_command_json(client, run_command, get_person, by):
    Person.objects.filter(name="Сергей").update(external_id="s")
    response = client.get(f"/api/people/{get_person('Петр').pk}/similar", {"by": by, "limit": 4})
    output = run_command("similar", "Петр", "--by", by, "--limit", 4, "--json")
    assert {row["external_id"] for row in response.json()} == {None, "s"}
    assert json.dumps(response.json()) == json.dumps(json.loads(output))


def test_lists_are_searched_and_paginated(client):
    page = client.get("/api/people", {"q": "Е", "limit": 2, "offset": 1}).json()
    assert ([item["name"] for item in page["items"]], page["count"]) == (["Андрей", "Вячеслав"], 5)
    car = {"id": Car.objects.get(name="ВАЗ").pk, "name": "ВАЗ", "external_id": None}
    assert client.get("/api/cars?q=ваз").json() == {"items": [car], "count": 1}


def test_comparison_paginates_shared_cars(client, get_person):
    first, second = get_person("Вячеслав").pk, get_person("Андрей").pk
    body = client.get(f"/api/people/{first}/compare/{second}?offset=5").json()
    assert (body["euclidean"], body["second"]["name"], body["cars"]["count"]) == (0.8, "Андрей", 6)
    (car,) = body["cars"]["items"]
    assert (car["name"], car["first"], car["second"]) == ("Audi", 4.3, 4.8)


@COLLECTIONS
def test_create_by_name_is_idempotent(api, path):
    first, second = (api.send_json("post", path, name=name) for name in (" Škoda", "škoda"))
    assert (first.status_code, second.status_code) == (201, 200)
    assert first.json() == second.json() == api.get(path, {"q": "skoda"}).json()["items"][0]


@COLLECTIONS
def test_external_id_separates_namesakes_and_is_case_sensitive(api, path):
    responses = [
        api.send_json("post", path, name="John Smith", external_id=external_id)
        for external_id in ("aB3x", "Ab3X", " ?#% é", "aB3x")
    ]
    assert [(response.status_code, response.json()["name"]) for response in responses] == [
        (201, "John Smith"),
        (201, "John Smith (2)"),
        (201, "John Smith (3)"),
        (200, "John Smith"),
    ]
    assert api.get(f"{path}/ext:Ab3X").json()["name"] == "John Smith (2)"
    assert api.get(f"{path}/ext:%20%3F%23%25%20%C3%A9").json()["name"] == "John Smith (3)"
    assert api.get(f"{path}/ext:ab3x").status_code == 404


@COLLECTIONS
def test_suffix_keeps_name_within_length_limit(api, path):
    for external_id in "a", "b":
        name = api.send_json("post", path, name="x" * 200, external_id=external_id).json()["name"]
    assert name == "x" * 196 + " (2)"


@COLLECTIONS
def test_patch_sets_name_and_external_id_and_rejects_duplicates(api, path):
    api.send_json("post", path, name="Taken", external_id="taken")
    url = f"{path}/{api.send_json('post', path, external_id='old').json()['id']}"
    assert get_error(api.send_json("patch", url, name="TAKEN")) == (409, "name")
    assert get_error(api.send_json("patch", url, external_id="taken")) == (409, "external_id")
    assert api.send_json("patch", url).json()["name"] == "old"
    api.send_json("patch", url, name=" New  name", external_id="new")
    assert api.get(f"{path}/ext:new").json()["name"] == "New name"
    assert api.get(path, {"q": "new name"}).json()["count"] == 1
    assert api.send_json("patch", url, external_id=None).json()["external_id"] is None


@COLLECTIONS
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("nmae", "Ann"),
        ("name", " "),
        ("name", None),
        ("external_id", ""),
        ("external_id", "a/b"),
        ("external_id", "a\0"),
        ("external_id", "\ud800"),
        ("external_id", "x" * 201),
        ("external_id", 7),
    ],
)
def test_invalid_or_unknown_field_is_named(api, path, field, value):
    body = {"name": "Ann", field: value}
    assert get_error(api.send_json("post", path, **body)) == (422, field)
    assert get_error(api.send_json("patch", f"{path}/1", **body)) == (422, field)


def test_other_errors_name_their_field(api, rating_url):
    assert get_error(api.get("/api/people?limit=501")) == (422, "limit")
    assert get_error(api.get("/api/people/1/similar?by=x")) == (422, "by")
    assert get_error(api.get("/api/people/x/similar")) == (422, "person_id")
    assert get_error(api.get("/api/people/0/similar")) == (404, "person_id")
    assert get_error(api.get(f"/api/people/{10**25}")) == (404, "person_id")
    assert get_error(api.delete(f"{rating_url}00")) == (404, "car_id")
    assert get_error(api.put(rating_url, "{", "application/json")) == (400, "body")
    assert get_error(api.send_json("post", "/api/people")) == (422, "name")
    assert get_error(api.get(rating_url)) == (405, None)
    assert get_error(api.get("/api/nothing")) == (404, None)


@pytest.mark.parametrize(("path", "model"), [("/api/people", Person), ("/api/cars", Car)])
def test_deletion_too_large_to_undo_is_refused(api, monkeypatch, path, model):
    monkeypatch.setattr(deletion, "MAX_UNDOABLE_RATING_COUNT", 0)
    url = f"{path}/{model.objects.first().pk}"
    assert (api.delete(url).status_code, api.get(url).status_code) == (409, 200)


def test_person_with_account_cannot_be_deleted(api, create_member_client):
    person = create_member_client("Ann").person
    assert get_error(api.delete(f"/api/people/{person.pk}")) == (409, "person_id")
    assert Person.objects.filter(pk=person.pk).exists()


@pytest.mark.parametrize("path", ["/api/people/ext:ann", "/api/cars/ext:kia"])
def test_deletion_can_be_undone(api, run_command, path):
    api.send_json(
        "post", "/api/ratings", ratings=[{"person": "ext:ann", "car": "ext:kia", "score": 4}]
    )
    before = api.get("/api/people/ext:ann/ratings").json()
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)
    (entry,) = json.loads(run_command("history", "--json"))
    run_command("undo", entry["id"])
    assert api.get("/api/people/ext:ann/ratings").json() == before
