import re

import pytest

from ratings.models import ApiToken, Person, Rating
from tests.support.api import ApiClient, create_api_client, get_error

pytestmark = pytest.mark.django_db


def test_write_requires_read_write_token(client, admin_client, rating_url):
    callers = {client: 401, admin_client: 401, ApiClient("x"): 401, create_api_client(False): 403}
    for caller, status in callers.items():
        assert get_error(caller.delete(rating_url)) == (status, "Authorization")
        assert get_error(caller.post("/api/ratings")) == (status, "Authorization")
    assert Rating.objects.count() == 30


@pytest.mark.parametrize("path", ["/api/session/similar", "/api/session/recommendations"])
def test_session_requires_only_read_access(private_site, path):
    assert create_api_client(False).send_json("post", path, ratings=[]).status_code == 200
    assert ApiClient().send_json("post", path, ratings=[]).status_code == 401


def test_token_is_shown_once_stored_hashed_and_revocable(client, admin_client, private_site):
    page = admin_client.post("/admin/ratings/apitoken/add/", {"name": "Blog"}).text
    secret = re.search(r"\b[0-9a-f]{40}\b", page)[0]
    url = f"/admin/ratings/apitoken/{ApiToken.objects.get(can_write=False).pk}/"
    assert secret not in str(ApiToken.objects.values().get())
    assert secret not in admin_client.get(f"{url}change/").text
    assert client.get("/api/people").status_code == 401
    assert ApiClient(secret).get("/api/people").json()["count"] == 5
    admin_client.post(f"{url}delete/", {"post": "yes"})
    assert ApiClient(secret).get("/api/people").status_code == 401


def test_token_cannot_read_or_change_hidden_person(api, rating_url, get_person):
    Person.objects.filter(name="Андрей").update(hidden=True, external_id="a")
    for path in "/api/people/ext:a", f"/api/people/{get_person('Андрей').pk}":
        assert api.get(f"{path}/ratings").status_code == 404
        assert api.send_json("patch", path, name="Ann").status_code == 404
        assert api.delete(path).status_code == 404
    assert api.delete(rating_url).status_code == 404
    assert get_error(api.send_json("post", "/api/people", name="Андрей")) == (409, "name")
    assert get_error(api.send_json("post", "/api/people", external_id="a")) == (409, "external_id")
    batch = [{"person": "ext:a", "car": "ext:b", "score": 1}]
    assert get_error(api.send_json("post", "/api/ratings", ratings=batch)) == (404, "person")
    assert api.get("/api/together?people=ext:a&people=1").status_code == 404
    assert "Андрей" not in api.get("/api/map").text


def test_cors_is_enabled_only_on_public_site(client, settings):
    assert "Access-Control-Allow-Origin" not in client.get("/api/people")
    assert client.options("/api/session/similar").status_code == 405
    settings.SITE_URL = "http://testserver"
    assert client.get("/api/people")["Access-Control-Allow-Origin"] == "*"
    preflight = client.options("/api/session/similar")
    assert preflight.status_code == 204
    assert preflight["Access-Control-Allow-Headers"] == "Content-Type"
