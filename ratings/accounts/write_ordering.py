"""Last-write-wins ordering of a member's writes, for each field of a rating or list entry."""

import time

from django.db import connection

from ratings.models import LastWriteTimestamp, Person

# A later timestamp comes from a wrong clock, and would block the member's other devices.
MAX_CLOCK_LEAD_MS = 2000


def get_timestamp_ms() -> int:
    return time.time_ns() // 1_000_000


def record_write_if_newer(person: Person, resource: str, timestamp_ms: int | None) -> bool:
    """Store `timestamp_ms` as the last write to `resource`, if it is newer than the stored one.

    Return whether it was. `None`, for a form sent without JavaScript, means the server's time and
    is always stored. Call inside the write's transaction: the row stays locked until it ends.
    """
    now_ms, table = get_timestamp_ms(), LastWriteTimestamp._meta.db_table
    is_trusted = timestamp_ms is not None and timestamp_ms <= now_ms + MAX_CLOCK_LEAD_MS
    # The ORM's upsert takes no condition.
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} (person_id, resource, timestamp_ms) VALUES (%s, %s, %s) "
            "ON CONFLICT (person_id, resource) DO UPDATE SET timestamp_ms = excluded.timestamp_ms "
            f"WHERE %s OR {table}.timestamp_ms < excluded.timestamp_ms",
            [person.pk, resource, timestamp_ms if is_trusted else now_ms, timestamp_ms is None],
        )
        return bool(cursor.rowcount)
