from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.postgres import PostgresServer
from tests.support.sites import Site


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer(fsync=False) as server:
        yield server


@pytest.fixture
def create_site(request, tmp_path):
    """`create_site(database)` returns an unmigrated `Site` on "sqlite", "postgresql" or a URL."""
    site_numbers = count()

    def create_site(database="sqlite", **variables):
        if database == "postgresql":
            database = request.getfixturevalue("postgres_server").create_database()
        url = "" if database == "sqlite" else database
        return stack.enter_context(Site(tmp_path / f"site {next(site_numbers)}", url, **variables))

    with ExitStack() as stack:
        yield create_site
