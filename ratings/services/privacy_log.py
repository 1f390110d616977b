"""Storage of the privacy log: a table, and a copy in a file that survives database damage.

Each line of the file is a JSON array: the site id, then the fields of one `Decision`.
"""

import hmac
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet
from django.utils import timezone

from ratings.models import PrivacyDecision

FILE_NAME = "privacy_log"


class Key(NamedTuple):
    subject: str
    identifier: str
    owner_id: int = 0


class Decision(NamedTuple):
    action: str
    decided_at: datetime


type Log = dict[Key, Decision]


def get_site_id(using: str = DEFAULT_DB_ALIAS) -> str:
    """Return the time at which `ratings.0001_initial` was applied. Backups preserve it."""
    return str(_get_initial_migration(using).get().applied.isoformat())


def copy_site_id(source_alias: str, target_alias: str) -> None:
    _get_initial_migration(target_alias).update(applied=get_site_id(source_alias))


def compute_digest(text: str, secret: str) -> str:
    return hmac.digest(secret.encode(), text.encode(), "sha256").hex()


def append_decisions(keys: Iterable[Key], action: str) -> None:
    """Store `action` for each of `keys`, and append it to the file when the transaction commits."""
    if log := dict.fromkeys(keys, Decision(action, timezone.now())):
        save_to_table(log)
        transaction.on_commit(lambda: append_to_file(log, get_site_id()), robust=True)


def save_to_table(log: Log, using: str = DEFAULT_DB_ALIAS) -> None:
    PrivacyDecision.objects.using(using).bulk_create(
        # A fixed order prevents deadlocks between transactions.
        (PrivacyDecision(**key._asdict(), **log[key]._asdict()) for key in sorted(log)),
        batch_size=5000,
        update_conflicts=True,
        unique_fields=Key._fields,
        update_fields=Decision._fields,
    )


def load_from_table(rows: QuerySet[PrivacyDecision]) -> Log:
    return {
        Key(row.subject, row.identifier, row.owner_id): Decision(row.action, row.decided_at)
        for row in rows.values_list(*Key._fields, *Decision._fields, named=True)
    }


def append_to_file(log: Log, site_id: str) -> None:
    # Each line starts with its separator, so a line truncated by a crash damages no later one.
    lines = (f"\n{json.dumps([site_id, *key, *log[key]], default=str)}" for key in log)
    with open((settings.DATA_DIR / FILE_NAME), "ab", opener=partial(os.open, mode=0o600)) as file:
        file.write("".join(lines).encode())
        file.flush()
        os.fsync(file.fileno())


def _get_initial_migration(using: str) -> QuerySet[Any]:
    migrations = MigrationRecorder(connections[using]).migration_qs
    return migrations.filter(app="ratings", name="0001_initial")


def read_file(site_id: str) -> Iterator[tuple[Key, Decision]]:
    with suppress(FileNotFoundError), (settings.DATA_DIR / FILE_NAME).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                line_site_id, *key, action, decided_at = json.loads(line)
                if line_site_id == site_id:
                    yield Key(*key), Decision(action, datetime.fromisoformat(decided_at))
