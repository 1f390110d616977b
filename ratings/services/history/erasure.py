"""Erases change sets, and removes people from those that remain."""

from collections.abc import Iterable

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from ratings.models import ChangeSet, Person
from ratings.services.erasure import truncate_write_ahead_log
from ratings.services.history import rating_upserts, rows
from ratings.services.history.storage import store_change_set


def erase_change_set(change_set: ChangeSet) -> None:
    """Make the operation permanent, and purge the people that it deleted from the history."""
    _erase_change_sets(ChangeSet.objects.filter(pk=change_set.pk))


def erase_expired_change_sets() -> int:
    expired = ChangeSet.objects.exclude(pk__in=ChangeSet.objects.exclude_expired())
    return _erase_change_sets(expired) if expired.exists() else 0


@transaction.atomic
def purge_people(person_ids: Iterable[int]) -> None:
    """Remove these people, and everyone who was merged into them, from every change set."""
    purged_ids = set(person_ids)
    # Newest first: a merge adds the ids that older change sets use for the same person.
    for pk, mentioned_ids in ChangeSet.objects.select_for_update().values_list("pk", "person_ids"):
        if purged_ids.isdisjoint(np.frombuffer(mentioned_ids, "<i8").tolist()):
            continue
        change_set = ChangeSet.objects.get(pk=pk)
        changes = rows.decompress_changes(change_set.row_changes)
        is_merge = change_set.operation == ChangeSet.Operation.MERGE_PEOPLE
        if is_merge and change_set.details["target_id"] in purged_ids:
            purged_ids.update(row["id"] for row in rows.get_deleted_rows(changes, Person))
            change_set.delete()
            continue
        remaining = {
            model: [c for c in model_changes if rows.get_person_id(model, c) not in purged_ids]
            for model, model_changes in changes.items()
        }
        upserts = rating_upserts.decompress_upserts(change_set.rating_upserts)
        is_purged = np.isin(upserts["person_id"], list(purged_ids))
        store_change_set(change_set, remaining, upserts[~is_purged])


@transaction.atomic
def _erase_change_sets(change_sets: QuerySet[ChangeSet]) -> int:
    person_ids = [
        row["id"]
        for data in change_sets.values_list("row_changes", flat=True).iterator(chunk_size=1)
        for row in rows.get_deleted_rows(rows.decompress_changes(data), Person)
    ]
    erased_count, _counts = change_sets.delete()
    if person_ids:
        purge_people(person_ids)
        truncate_write_ahead_log()
    return erased_count
