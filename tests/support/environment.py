"""A pytest plugin that is loaded before the settings, to isolate the tests from a real site."""

import os
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pytest

for name in [name for name in os.environ if name.startswith("CARSITE_")]:
    del os.environ[name]

_data_directory = TemporaryDirectory(prefix="carsite-tests-")
os.environ["CARSITE_DATA_DIR"] = _data_directory.name

# The same server, but only the database that the tests create. libpq uses the last `dbname`.
if _url := os.environ.get("DATABASE_URL"):
    _separator = "&" if urlsplit(_url).query else "?"
    os.environ["DATABASE_URL"] = f"{_url.rstrip('?')}{_separator}dbname=test_carsite_{os.getpid()}"


def pytest_addoption(parser):
    parser.addoption(
        "--database-only", action="store_true", help="deselect tests that use no Django database"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("database") == "postgresql":
            item.add_marker("system")
    if config.getoption("database_only"):
        config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
        items[:] = filter(uses_database, items)


def uses_database(item):
    has_fixture = {"db", "transactional_db", "live_server"}.intersection(item.fixturenames)
    return bool(has_fixture or item.get_closest_marker("django_db"))
