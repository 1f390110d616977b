import re

import pytest
from django.db import OperationalError, connection
from django.test import Client

from tests.support.pages import get_page_text

pytestmark = pytest.mark.django_db


def simulate_database_outage():
    def raise_error(*_query):
        raise OperationalError("unable to open database file")

    return connection.execute_wrapper(raise_error)


def assert_has_navigation(response, status):
    assert response.status_code == status
    assert 'href="/cars/"' in response.text
    assert 'action="/language/"' in response.text
    assert response.text.count("<h1") == 1


def test_404_page_has_member_navigation(create_member_client):
    response = create_member_client("Ann").get("/nowhere/")
    assert_has_navigation(response, 404)
    assert "My ratings" in response.text


def test_csrf_failure_page_has_navigation():
    assert_has_navigation(Client(enforce_csrf_checks=True).post("/language/"), 403)


def test_405_page_explains_get_and_post(create_member_client):
    client = create_member_client("Ann")
    get_response, post_response = client.get("/sign-out/"), client.post("/club/")
    assert "only receives a form" in get_page_text(get_response)
    assert "Nothing was changed" in get_page_text(post_response)
    assert_has_navigation(get_response, 405)
    assert post_response["Allow"] == "GET, HEAD"
    assert int(post_response["Content-Length"]) == len(post_response.content)


@pytest.mark.parametrize(("path", "status"), [("/club/", 503), ("/nowhere/", 404)])
def test_navigation_and_language_switch_work_without_database(
    create_member_client, private_site, path, status
):
    client = Client(enforce_csrf_checks=True)
    client.force_login(create_member_client("Ann").person.user)
    with simulate_database_outage():
        response = client.get(path)
        assert_has_navigation(response, status)
        token = re.search('csrfmiddlewaretoken" value="(.*?)"', response.text)[1]
        form = {"csrfmiddlewaretoken": token, "language": "ru", "next": path}
        switched = client.post("/language/", form, follow=True)
    assert switched.status_code == status
    assert '<html lang="ru">' in switched.text
