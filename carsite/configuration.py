"""Parsers for the environment variables. An invalid value stops start-up with a hint."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import SplitResult, urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port

from ratings.constants import MIN_SECRET_KEY_LENGTH

DEFAULT_PORTS = {"http": 80, "https": 443}
# libpq keywords that Django takes as settings. It passes the others on from OPTIONS.
DATABASE_SETTING_NAMES = {
    "dbname": "NAME",
    "user": "USER",
    "password": "PASSWORD",
    "host": "HOST",
    "port": "PORT",
}


def load_environment_file(path: str) -> None:
    """Replace the caller's carsite variables with those in `path`, without interpolation."""
    from dotenv import dotenv_values  # Most commands never need it.

    try:
        with Path(path).open(encoding="utf-8") as file:
            variables = dotenv_values(stream=file, interpolate=False)
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(
            f"Cannot read --env-file {path!r} ({error}). "
            "Give a readable UTF-8 file of NAME=VALUE lines."
        ) from error
    for name in list(os.environ):
        if name.startswith("CARSITE_") or name == "DATABASE_URL":
            del os.environ[name]
    os.environ.update({name: value for name, value in variables.items() if value is not None})


def get_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def get_boolean_variable(name: str) -> bool:
    value = get_variable(name)
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    if value.lower() in ("", "0", "false", "no", "off"):
        return False
    raise ImproperlyConfigured(f"{name} is {value!r}. Set it to true or false.")


def parse_site_url(value: str) -> SplitResult | None:
    """Normalise `CARSITE_URL` as a browser normalises an origin. Return None if it is empty."""
    if not value:
        return None
    with suppress(ValueError):
        url = urlsplit(value.rstrip("/"))
        host = (url.hostname or "").encode("idna").decode()
        host, _ = split_domain_port(f"[{host}]" if ":" in host else host)
        has_extra_parts = any((url.username, url.path, url.query, url.fragment))
        if host and url.scheme in DEFAULT_PORTS and not has_extra_parts:
            port = "" if url.port in (None, DEFAULT_PORTS[url.scheme]) else f":{url.port}"
            return url._replace(netloc=host + port)
    raise ImproperlyConfigured(
        f"CARSITE_URL is {value!r}. Set it to the address that members open, "
        "with a scheme and no path, such as https://cars.example.org."
    )


def create_data_directory(value: str, checkout: Path | None) -> Path:
    """Resolve `CARSITE_DATA_DIR` or its default, and create it with mode 0700 if it is missing."""
    with _report_directory_errors(value or "~"):
        path = Path(
            value or (checkout / "data" if checkout else platformdirs.user_data_dir("carsite"))
        )
        path = path.expanduser().resolve()
    with _report_directory_errors(path):
        is_new = not path.exists()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if is_new and os.geteuid() == 0 and (parent := path.parent.stat()).st_uid != 0:
            # For example, `sudo make run` in another user's checkout.
            os.chown(path, parent.st_uid, parent.st_gid, follow_symlinks=False)
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError("Permission denied")
    return path


def load_secret_key(value: str, path: Path) -> str:
    """Return `value`, or if it is empty the key in `path`, which is generated on first use."""
    with _report_directory_errors(path.parent):
        if not value and not path.exists():
            # Creating a hard link is atomic and exclusive, so concurrent processes get one key.
            with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
                print(secrets.token_urlsafe(50), file=file, flush=True)
                path.hardlink_to(file.name)
        key = value or path.read_text().strip()
    if len(key) < MIN_SECRET_KEY_LENGTH:
        raise ImproperlyConfigured(
            f"{'CARSITE_SECRET_KEY' if value else path} has {len(key)} characters; the minimum "
            f"is {MIN_SECRET_KEY_LENGTH}. Generate a key with: "
            "python3 -c 'import secrets; print(secrets.token_urlsafe(50))'"
        )
    return key


def build_sqlite_settings(path: Path) -> dict[str, Any]:
    # SQLite would create it with mode 0644. The -wal and -shm files inherit this file's mode.
    with _report_directory_errors(path.parent), suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "OPTIONS": {
            # Writers wait at BEGIN. Upgrading a read transaction would fail without waiting.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
                "PRAGMA cache_size=-32000; PRAGMA journal_size_limit=67108864"
            ),
        },
    }


def build_postgresql_settings(url: str) -> dict[str, Any]:
    """Parse `DATABASE_URL` with libpq. No message repeats `url`, which can contain a password."""
    options: dict[str, Any] = {}
    if url.startswith(("postgres://", "postgresql://")):
        try:
            import psycopg.conninfo
        except ImportError:
            raise ImproperlyConfigured(
                "DATABASE_URL needs the postgres extra. In the checkout run: "
                "pip install '.[postgres]'"
            ) from None
        with suppress(psycopg.Error, UnicodeError):
            options = psycopg.conninfo.conninfo_to_dict(url)
    database = {name: options.pop(key, "") for key, name in DATABASE_SETTING_NAMES.items()}
    # An unescaped "/" or "@" moves part of the password to a field that error messages show.
    has_invalid_port = database["PORT"].strip("0123456789,")
    is_misparsed = has_invalid_port or "@" in database["NAME"] + database["HOST"]
    if is_misparsed or not (database["NAME"] or options.get("service")):
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME, with /, @ and % "
            "in the password written as %2F, %40 and %25. Leave it unset to use SQLite."
        )
    return {
        **database,
        "ENGINE": "django.db.backends.postgresql",
        "OPTIONS": {"connect_timeout": 5, **options},
        "CONN_HEALTH_CHECKS": True,
    }


@contextmanager
def _report_directory_errors(directory: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ImproperlyConfigured(
            f"Cannot store data in {directory} ({error}). "
            "Set CARSITE_DATA_DIR to a directory that this user can write to."
        ) from error
