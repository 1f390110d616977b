"""The state of a database's schema, and the lock and transaction under which it changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from ratings.db.locks import acquire_advisory_lock
from ratings.exceptions import UserError
from ratings.utils.filesystem import lock_file

# An app label and a migration name.
type MigrationKey = tuple[str, str]


def describe_database(database: Database) -> str:
    """Return the database's path or address, without its password."""
    config = database.settings_dict
    if database.vendor == "sqlite":
        return str(config["NAME"])
    return f"PostgreSQL {config['HOST'] or 'localhost'}:{config['PORT'] or 5432}/{config['NAME']}"


def get_postgresql_marker() -> Path:
    """While this file exists, the SQLite database in the data directory is out of use."""
    return Path(settings.DATA_DIR, "on_postgresql")


def mark_active_database(database: Database) -> None:
    if database.vendor == "sqlite":
        get_postgresql_marker().unlink(missing_ok=True)
    else:
        get_postgresql_marker().touch(0o600)


def load_migration_keys(database: Database) -> tuple[set[MigrationKey], set[MigrationKey]]:
    """Return the migrations applied to `database`, and those that this version has."""
    loader = MigrationLoader(database)
    return set(loader.applied_migrations), set(loader.disk_migrations)


def is_initialized(database: Database) -> bool:
    return {"django_migrations", "ratings_rating"} <= set(database.introspection.table_names())


def has_pending_migrations(database: Database) -> bool:
    """Raises `UserError` if `database` has a migration that this version lacks."""
    with lock_schema(database):
        applied, available = load_migration_keys(database)
    if applied - available:
        raise build_newer_version_error()
    return applied != available


def build_newer_version_error() -> UserError:
    message = _("This data comes from a newer version of carsite. Upgrade, and try again.")
    return UserError(message, code="newer_version")


@contextmanager
def lock_schema(database: Database) -> Iterator[None]:
    """Exclude other schema changes. The lock is released even if the process is killed."""
    if database.vendor == "sqlite":
        # Not SQLite's own lock: two first connections fail at once when both enable WAL.
        with lock_file(Path(database.settings_dict["NAME"]).parent):
            yield
    else:
        with transaction.atomic(database.alias):
            acquire_advisory_lock("carsite", database)
            yield


@contextmanager
def run_in_schema_transaction(database: Database) -> Iterator[None]:
    """Open one transaction on `database`, with constraint checks disabled.

    Schema changes and their `django_migrations` rows then commit together.
    """
    with database.constraint_checks_disabled(), transaction.atomic(database.alias):
        yield
