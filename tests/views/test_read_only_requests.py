"""No GET request takes SQLite's write lock, so none can wait for it."""

import re
from uuid import uuid4

import pytest
from django.db import connection
from django.test import Client
from django.urls import URLResolver, get_resolver

from ratings.accounts import links

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has one lock.")

PARAMETER_PATTERN = re.compile(r"<(?:(\w+):)?(\w+)>")


def list_routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from list_routes(pattern.url_patterns, route)
        elif "(?P" not in route:
            yield route


def build_path(route, tokens):
    """Fill the route's parameters with 1, 2, ..., which are ids of the sample data."""
    ids = iter("123")

    def build_value(match):
        converter, name = match.groups()
        if name == "token":
            return tokens[route.split("/")[1]]
        return str(uuid4()) if converter == "uuid" else next(ids)

    return PARAMETER_PATTERN.sub(build_value, route)


@pytest.mark.parametrize("role", ["anonymous", "organiser"])
def test_no_get_request_writes_or_opens_transaction(role, create_member_client, create_ratings):
    client = create_member_client("Ann")
    user = client.person.user
    user.is_staff = user.is_superuser = True
    user.save()
    create_ratings("Ann", Audi=5, BMW=1, Ford=3, Volvo=4)
    (personal_path,) = links.create_personal_paths([create_ratings("Bob", Audi=1, BMW=2, Ford=5)])
    client = client if role == "organiser" else Client()
    writes, current_path = [], "the invitation"

    def record_write(execute, sql, *arguments):
        # Inside the test's transaction, `atomic` issues SAVEPOINT instead of BEGIN IMMEDIATE.
        if not sql.lstrip("( \n").startswith(("SELECT", "WITH")):
            writes.append((current_path, sql[:80]))
        return execute(sql, *arguments)

    with connection.execute_wrapper(record_write):
        paths = (personal_path, links.get_invitation_path())
        tokens = dict(path.strip("/").split("/") for path in paths)
        statuses = {}
        for route in list_routes(get_resolver().url_patterns):
            current_path = build_path(route, tokens)
            response = client.get(current_path)
            response.getvalue()
            statuses[current_path] = response.status_code
    assert not writes
    assert statuses["/club/"] == statuses["/people/1/compare/2/"] == 200
    assert (statuses["/admin/ratings/car/1/change/"] == 200) == (role == "organiser")
    assert not {path for path, status in statuses.items() if status >= 500}
