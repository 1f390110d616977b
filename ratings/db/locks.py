"""PostgreSQL advisory locks."""

import zlib

from django.db import connection as default_connection
from django.db.backends.base.base import BaseDatabaseWrapper


def acquire_advisory_lock(name: str, connection: BaseDatabaseWrapper | None = None) -> None:
    """Wait for the lock `name`, and hold it until the current transaction ends.

    On SQLite this does nothing, because every transaction already holds the write lock.
    """
    database = connection or default_connection
    if database.vendor == "postgresql":
        with database.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(name.encode())])
