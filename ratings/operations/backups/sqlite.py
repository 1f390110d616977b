"""Operations on whole SQLite files."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connection, connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.utils.translation import gettext as _

from ratings.exceptions import UserError


def get_database_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def is_database_file_empty() -> bool:
    """A missing database is recreated as an empty file. Connecting would apply a stale WAL."""
    return connection.vendor == "sqlite" and not get_database_file().stat().st_size


@contextmanager
def open_database(file: Path, **extra_settings: Any) -> Iterator[DatabaseWrapper]:
    """Open `file` as a Django database with a unique alias."""
    alias = f"file-{secrets.token_hex(8)}"
    overrides = {"ENGINE": "django.db.backends.sqlite3", "NAME": file, "OPTIONS": {}}
    database = DatabaseWrapper(connection.settings_dict | overrides | extra_settings, alias)
    connections[alias] = database
    try:
        database.ensure_connection()
        with database.wrap_database_errors:
            yield database
    finally:
        database.close()
        del connections[alias]


def copy_database(source: Path, target: Path) -> None:
    """Copy one snapshot of `source`. It blocks no writer, and the copy holds no deleted rows."""
    with open_database(source) as database:
        database.connection.execute("VACUUM INTO ?", [str(target)])


def read_sequences(database: Any) -> dict[str, int]:
    """Return the last id that each table has allocated."""
    with database.cursor() as cursor:
        return dict(cursor.execute("SELECT name, seq FROM sqlite_sequence").fetchall())


def advance_sequences(database: DatabaseWrapper, last_ids: Mapping[str, int]) -> None:
    """Make each table allocate only ids above its value in `last_ids`."""
    highest_ids = dict(sorted([*read_sequences(database).items(), *last_ids.items()]))
    with database.cursor() as cursor:
        cursor.execute("DELETE FROM sqlite_sequence")
        cursor.executemany("INSERT INTO sqlite_sequence VALUES (%s, %s)", list(highest_ids.items()))


def overwrite_database(source: DatabaseWrapper, on_locked: Callable[[], None]) -> None:
    """Replace the site's database with `source` in one transaction.

    `on_locked` runs under the write lock. It can read the old data, and modify `source`.
    """
    pending_callbacks = [on_locked]

    def handle_progress(status: int, remaining_pages: int, total_pages: int) -> None:
        if status == sqlite3.SQLITE_BUSY:
            message = _("The database is busy with other work. Try again when that is done.")
            raise UserError(message, code="database_busy")
        if pending_callbacks:
            pending_callbacks.pop()()

    # SQLite forbids using the target connection during a backup, so it is not the default one.
    with open_database(get_database_file(), OPTIONS=connection.settings_dict["OPTIONS"]) as target:
        source.connection.backup(target.connection, pages=1, progress=handle_progress)
