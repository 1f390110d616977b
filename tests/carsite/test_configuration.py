import os
import stat
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from django.core.exceptions import ImproperlyConfigured

from carsite import configuration


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("text", "expected"), [("True", True), ("1", True), ("", False), ("no", False)]
)
def test_boolean_variable_is_parsed(monkeypatch, text, expected):
    monkeypatch.setenv("CARSITE_PUBLIC", text)
    assert configuration.get_boolean_variable("CARSITE_PUBLIC") is expected


def test_misspelled_boolean_variable_is_rejected(monkeypatch):
    monkeypatch.setenv("CARSITE_PUBLIC", "ture")
    with pytest.raises(ImproperlyConfigured, match="CARSITE_PUBLIC is 'ture'"):
        configuration.get_boolean_variable("CARSITE_PUBLIC")


@pytest.mark.parametrize(
    ("text", "origin"),
    [
        ("https://cars.example.org/", "https://cars.example.org"),
        ("HTTPS://Cars.Example.org:443", "https://cars.example.org"),
        ("https://cars.example.org:8443", "https://cars.example.org:8443"),
        ("http://[::1]:8000", "http://[::1]:8000"),
        ("https://пример.example", "https://xn--e1afmkfd.example"),
        ("https://example.рф:8443", "https://example.xn--p1ai:8443"),
    ],
)
def test_site_url_is_normalized_like_browser_origin(text, origin):
    assert configuration.parse_site_url(text).geturl() == origin


@pytest.mark.parametrize(
    "text",
    [
        "cars.example.org",
        "ftp://cars.example.org",
        "https://",
        "https://cars.example.org/club",
        "https://cars.example.org?a=1",
        "https://cars.example.org:99999",
        "https://me:secret@cars.example.org",
        "https://*.example.org",
        "https://.example.org",
        "https://[::1",
    ],
)
def test_invalid_site_url_is_rejected(text):
    with pytest.raises(ImproperlyConfigured, match="CARSITE_URL"):
        configuration.parse_site_url(text)


def test_data_directory_and_files_are_owner_only(tmp_path):
    directory = configuration.create_data_directory("", checkout=tmp_path)
    configuration.load_secret_key("", directory / "key")
    configuration.build_sqlite_settings(directory / "database")
    assert (directory, get_mode(directory)) == (tmp_path / "data", 0o700)
    modes = {path.name: get_mode(path) for path in directory.iterdir()}
    assert modes == {"key": 0o600, "database": 0o600}


def test_unusable_data_directory_error_names_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ImproperlyConfigured, match="CARSITE_DATA_DIR"):
        configuration.create_data_directory(str(tmp_path / "file"), checkout=None)


def test_concurrent_starts_generate_one_secret_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(configuration.load_secret_key, [""] * 8, [tmp_path / "key"] * 8))
    assert keys == {(tmp_path / "key").read_text().strip()}


def test_secret_key_from_environment_is_not_stored(tmp_path):
    assert configuration.load_secret_key("k" * 50, tmp_path / "key") == "k" * 50
    assert not list(tmp_path.iterdir())


def test_short_secret_key_is_rejected(tmp_path):
    with pytest.raises(ImproperlyConfigured, match="CARSITE_SECRET_KEY has 6 characters"):
        configuration.load_secret_key("secret", tmp_path / "key")


@pytest.mark.system
@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@localhost/cars",
        "postgres://me:hunter2@localhost",
        "postgres://me:hunter2@localhost:port/cars",
        "postgres://me:hunter2/x@localhost/cars",
        "postgres://me:12/hunter2@localhost/cars",
        "postgres://me:x@hunter2@localhost/cars",
        "postgres://me:%hunter2@localhost/cars",
        "postgres://me:hunter2@localhost/cars?unknown=1",
    ],
)
def test_invalid_database_url_error_omits_password(url):
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL") as error:
        configuration.build_postgresql_settings(url)
    assert "hunter2" not in str(error.value)
    assert error.value.__context__ is None


@pytest.mark.system
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://me:a%2Fb@db:5433/cars", {"PASSWORD": "a/b", "HOST": "db", "PORT": "5433"}),
        ("postgres://me@db/cars?password=007", {"PASSWORD": "007", "USER": "me"}),
        ("postgres://me:a+b#c@db/my%20cars", {"PASSWORD": "a+b#c", "NAME": "my cars"}),
        ("postgres://%2Frun%2Fpostgresql/cars", {"HOST": "/run/postgresql", "NAME": "cars"}),
        ("postgresql:///?host=/run/Pg&dbname=cars", {"HOST": "/run/Pg", "NAME": "cars"}),
        ("postgres://one:1,two:2/cars", {"HOST": "one,two", "PORT": "1,2"}),
        (
            "postgres://db/cars?sslmode=require&connect_timeout=9",
            {"OPTIONS": {"sslmode": "require", "connect_timeout": "9"}},
        ),
    ],
)
def test_database_url_is_parsed_by_libpq_rules(url, expected):
    database = configuration.build_postgresql_settings(url)
    assert {name: database[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=postgres://u:p$x${HOME}@h/db?a=1&b=2;c#d", "postgres://u:p$x${HOME}@h/db?a=1&b=2;c#d"),
        ("# A=no\n  A = a b  c  \nB\n", "a b  c"),
        ("""A='x "y" #z' """, 'x "y" #z'),
        ('A="one\nB=two"', "one\nB=two"),
        ("A=\n", ""),
    ],
)
def test_environment_file_replaces_variables_without_interpolation(tmp_path, text, expected):
    (tmp_path / "site.env").write_text(text)
    with patch.dict(os.environ, {"CARSITE_PUBLIC": "true", "HOME": "/home/me"}, clear=True):
        configuration.load_environment_file(str(tmp_path / "site.env"))
        assert dict(os.environ) == {"A": expected, "HOME": "/home/me"}


def test_missing_environment_file_is_rejected(tmp_path):
    with pytest.raises(ImproperlyConfigured, match="--env-file"):
        configuration.load_environment_file(str(tmp_path / "missing.env"))
