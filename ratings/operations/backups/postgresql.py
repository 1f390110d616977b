"""Copies all rows between the site's PostgreSQL database and a SQLite file.

It uses the drivers directly: through models, a million rows would take a minute.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import DEFAULT_DB_ALIAS, OperationalError, connection, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from ratings.db import locks
from ratings.models import Neighbours, triggers
from ratings.operations import migration_state
from ratings.operations.backups import sqlite
from ratings.services import privacy_log

# Each database maintains its own rows in these.
EXCLUDED_TABLES = {"django_migrations", "ratings_revision"}
FETCH_SIZE = 20_000
# Far below `deadlock_timeout` (1 s), so that no other transaction is aborted as a deadlock.
TABLE_LOCK_TIMEOUT = "100ms"
TOTAL_LOCK_TIMEOUT_SECONDS = 60
LOCK_NOT_AVAILABLE = "55P03"


def export_database(file: Path) -> None:
    """Write one snapshot of the site to the new SQLite database `file`."""
    with sqlite.open_database(file) as target, _open_snapshot():
        # The file gets the site's present schema, even if migrations are pending.
        applied, available = migration_state.load_migration_keys(connection)
        if applied - available:
            raise migration_state.build_newer_version_error()
        MigrationExecutor(target).migrate(list(dict(sorted(applied)).items()))
        with migration_state.run_in_schema_transaction(target), _suspend_indexes(target):
            for table, column_types in _get_column_types(target).items():
                target.connection.execute(f'DELETE FROM "{table}"')
                if table != Neighbours._meta.db_table:
                    _export_table(table, column_types, target)
            sqlite.advance_sequences(target, _read_sequences(_get_column_types(target)))
            privacy_log.copy_site_id(DEFAULT_DB_ALIAS, target.alias)


def overwrite_database(source: DatabaseWrapper, on_locked: Callable[[], None]) -> None:
    """Replace the site's rows with those of `source` in one transaction.

    `on_locked` runs under the write lock. It can read the old data, and modify `source`.
    """
    tables = _get_column_types(source)
    with transaction.atomic(), connection.cursor() as cursor, connection.wrap_database_errors:
        _lock_tables(list(tables))
        on_locked()
        for table, columns in tables.items():
            cursor.execute(f'DELETE FROM "{table}"')
            column_list = _quote_names(columns)
            with cursor.copy(f'COPY "{table}" ({column_list}) FROM STDIN') as copy:
                for row in source.connection.execute(f'SELECT {column_list} FROM "{table}"'):
                    copy.write_row(row)
        # A rollback does not revert `setval`, so a sequence must only move forward.
        for table, last_id in sqlite.read_sequences(source).items():
            if table in tables:
                cursor.execute(
                    "SELECT setval(name, GREATEST(%s, nextval(name)))"
                    " FROM pg_get_serial_sequence(%s, 'id') AS name",
                    [last_id, table],
                )
        privacy_log.copy_site_id(source.alias, DEFAULT_DB_ALIAS)
        triggers.renew_revisions(connection)
        # The deferred foreign key checks and the next requests need current planner statistics.
        cursor.execute(f"ANALYZE {_quote_names(tables)}")


def _lock_tables(tables: list[str]) -> None:
    """Lock `tables` against writers, whichever order those use.

    After a timeout it releases all locks and retries with the contended table first.
    """
    deadline = time.monotonic() + TOTAL_LOCK_TIMEOUT_SECONDS
    while True:
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL lock_timeout = '{TABLE_LOCK_TIMEOUT}'")
                for table in tables:
                    cursor.execute(f'LOCK TABLE "{table}" IN EXCLUSIVE MODE')
                cursor.execute("SET LOCAL lock_timeout TO DEFAULT")
                return
        except OperationalError as error:
            is_timeout = getattr(error.__cause__, "sqlstate", None) == LOCK_NOT_AVAILABLE
            if not is_timeout or time.monotonic() > deadline:
                raise
            tables = list(dict.fromkeys([table, *tables]))


@contextmanager
def _open_snapshot() -> Iterator[None]:
    """Open a repeatable-read transaction, on one host at a time."""
    # Inside `overwrite_database`, the table locks already prevent changes.
    is_outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if is_outermost:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            locks.acquire_advisory_lock("backup")
        yield


@contextmanager
def _suspend_indexes(database: DatabaseWrapper) -> Iterator[None]:
    """Drop indexes and triggers during the block, which makes inserts several times faster."""
    execute = database.connection.execute
    query = "SELECT type, name, sql FROM sqlite_master WHERE type != 'table' AND sql IS NOT NULL"
    definitions = execute(query).fetchall()
    for object_type, name, _sql in definitions:
        execute(f'DROP {object_type} "{name}"')
    yield
    for _object_type, _name, sql in definitions:
        execute(sql)


def _export_table(table: str, column_types: dict[str, str], target: DatabaseWrapper) -> None:
    # On SQLite, Django stores naive UTC times.
    expressions = ", ".join(
        f""""{name}" AT TIME ZONE 'UTC'""" if column_type == "datetime" else f'"{name}"'
        for name, column_type in column_types.items()
    )
    placeholders = ",".join("?" * len(column_types))
    insert = f'INSERT INTO "{table}" ({_quote_names(column_types)}) VALUES ({placeholders})'
    with connection.chunked_cursor() as cursor:
        cursor.execute(f'SELECT {expressions} FROM "{table}"')
        while rows := cursor.fetchmany(FETCH_SIZE):
            target.connection.executemany(insert, rows)


def _read_sequences(tables: Iterable[str]) -> dict[str, int]:
    last_ids = {}
    with connection.cursor() as cursor:
        for table in tables:
            for sequence in connection.introspection.get_sequences(cursor, table):
                cursor.execute(f'SELECT last_value FROM "{sequence["name"]}" WHERE is_called')
                if row := cursor.fetchone():
                    last_ids[table] = row[0]
    return last_ids


def _get_column_types(database: DatabaseWrapper) -> dict[str, dict[str, str]]:
    """Map each copied table to its columns' declared types."""
    query = "SELECT name, type FROM pragma_table_info(?)"
    return {
        table: dict(database.connection.execute(query, [table]))
        for table in database.introspection.table_names()
        if table not in EXCLUDED_TABLES
    }


def _quote_names(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
