"""Stores a change set, with the names and counts from which its summary is rendered."""

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.models import Car, ChangeSet, Person, Rating, Tag
from ratings.services.history import rating_upserts, rows

MAX_SUMMARY_NAMES = 5

Operation = ChangeSet.Operation
SUMMARIES = {
    Operation.IMPORT_RATINGS: gettext_lazy(
        "Imported ratings from “%(source)s”: %(added_ratings)d new, %(changed_ratings)d changed."
    ),
    Operation.IMPORT_CARS: gettext_lazy(
        "Imported cars from “%(source)s”: %(added_cars)d new, %(changed_cars)d changed."
    ),
    Operation.MERGE_PEOPLE: gettext_lazy("Merged people: %(names)s → %(target_name)s."),
    Operation.MERGE_CARS: gettext_lazy("Merged cars: %(names)s → %(target_name)s."),
    Operation.DELETE_PEOPLE: gettext_lazy(
        "Deleted people: %(names)s. Ratings: %(deleted_ratings)d."
    ),
    Operation.DELETE_CARS: gettext_lazy("Deleted cars: %(names)s. Ratings: %(deleted_ratings)d."),
    Operation.DELETE_RATINGS: gettext_lazy("Deleted ratings: %(deleted_ratings)d."),
    Operation.DELETE_TAGS: gettext_lazy("Deleted tags: %(names)s. Cars: %(changed_cars)d."),
    Operation.REMOVE_SAMPLE: gettext_lazy("Removed the sample. Ratings: %(deleted_ratings)d."),
}


def store_change_set(
    change_set: ChangeSet, changes: rows.RowChanges, upserts: rating_upserts.Upserts
) -> ChangeSet | None:
    """Save `change_set` with this content. An empty one is not kept, and None is returned."""
    if not (any(changes.values()) or len(upserts)):
        ChangeSet.objects.filter(pk=change_set.pk).delete()
        return None
    deleted = [row for model in (Person, Car, Tag) for row in rows.get_deleted_rows(changes, model)]
    overwrite_count = int(upserts["is_overwrite"].sum())
    added_car_count = sum(change.before is None for change in changes.get(Car, ()))
    change_set.details |= {
        "names": [row["name"] for row in deleted[:MAX_SUMMARY_NAMES]],
        "name_count": len(deleted),
        "added_ratings": len(upserts) - overwrite_count,
        "changed_ratings": overwrite_count,
        "deleted_ratings": len(rows.get_deleted_rows(changes, Rating)),
        "added_cars": added_car_count,
        "changed_cars": len(changes.get(Car, ())) - added_car_count,
    }
    change_set.row_changes = rows.compress_changes(changes)
    change_set.rating_upserts = rating_upserts.compress_upserts(upserts)
    person_ids = {rows.get_person_id(model, c) for model in changes for c in changes[model]}
    person_ids.update(np.unique(upserts["person_id"]).tolist())
    if change_set.operation == Operation.MERGE_PEOPLE:
        person_ids.add(change_set.details["target_id"])
    change_set.person_ids = np.fromiter(filter(None, person_ids), "<i8").tobytes()
    change_set.save()
    return change_set


def format_summary(change_set: ChangeSet) -> str:
    details = change_set.details
    names = join_examples(details["names"], details["name_count"])
    return str(SUMMARIES[Operation(change_set.operation)] % (details | {"names": names}))


def join_examples(examples: list[str], total_count: int) -> str:
    values = {"examples": ", ".join(examples), "count": total_count - len(examples)}
    return (_("%(examples)s and %(count)d more") if values["count"] else "%(examples)s") % values
