"""Erases what still refers to a deleted person: admin log entries, stored lists and the WAL."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.db.models import Model, QuerySet

from ratings import similarity
from ratings.db.batching import split_query_batches
from ratings.models import ClearedRating, Link, NameAlias, Neighbours, Person, Rating

# The admin log labels each of these with a person's name, or with "name: car".
MODELS_LABELLED_BY_NAME = [Person, User, Rating, ClearedRating, Link, Neighbours, NameAlias]
CHECKPOINT_TIMEOUT_MS = 1000


@contextmanager
def erase_traces(people: QuerySet[Person]) -> Iterator[None]:
    """Wrap the deletion of `people`, inside its transaction."""
    names_by_id = dict(people.values_list("pk", "name"))
    former_names = NameAlias.objects.filter(person__in=people).values_list("name", flat=True)
    deleted_names = {*names_by_id.values(), *former_names}
    yield
    remaining_names = set(Person.objects.order_by().values_list("name", flat=True))
    for model in MODELS_LABELLED_BY_NAME:
        _delete_log_entries(model, deleted_names - remaining_names, remaining_names)
    _remove_from_neighbour_lists(names_by_id.keys())
    truncate_write_ahead_log()


def truncate_write_ahead_log() -> None:
    """On commit, empty SQLite's WAL, which holds earlier versions of the deleted rows."""
    if connection.vendor == "sqlite":
        transaction.on_commit(_run_checkpoint, robust=True)


def _delete_log_entries(
    model: type[Model], deleted_names: set[str], remaining_names: set[str]
) -> None:
    """Delete the entries that have a deleted name, or have no object and no remaining name.

    The second rule covers labels that were written before a rename or a merge.
    """
    entries = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(model))
    for batch in split_query_batches(entries.only("object_id", "object_repr")):
        objects = model._default_manager.filter(pk__in={row.object_id for row in batch})
        existing_ids = set(map(str, objects.values_list("pk", flat=True)))
        entry_ids = []
        for row in batch:
            names = {row.object_repr, row.object_repr.partition(": ")[0]}
            is_orphaned = row.object_id not in existing_ids and not names & remaining_names
            if names & deleted_names or is_orphaned:
                entry_ids.append(row.pk)
        entries.filter(pk__in=entry_ids).delete()


def _remove_from_neighbour_lists(person_ids: Collection[int]) -> None:
    deleted_ids = set(person_ids)
    for owner_id, data in list(Neighbours.objects.values_list("pk", "entries")):
        entries = np.frombuffer(data, similarity.ENTRY_DTYPE)
        if not deleted_ids.isdisjoint(neighbour_ids := entries["person"].tolist()):
            remaining = entries[[pk not in deleted_ids for pk in neighbour_ids]]
            Neighbours.objects.filter(pk=owner_id).update(entries=remaining.tobytes())


def _run_checkpoint() -> None:
    """The timeout is short, because waiting for a long read would block writers."""
    with connection.cursor() as cursor:
        (original_timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {CHECKPOINT_TIMEOUT_MS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {original_timeout}")
