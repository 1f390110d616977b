"""Undoes a change set. Only rows that are unchanged since the operation are reverted."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Model, QuerySet
from django.utils.translation import gettext as _

from ratings.db.batching import split_query_batches
from ratings.exceptions import UserError
from ratings.models import Car, CarListEntry, ChangeSet, Link, Person, Rating
from ratings.models.history import RETENTION_PERIOD
from ratings.services import cars, grants, privacy
from ratings.services.history import rating_upserts, rows
from ratings.services.history.report import Action, SkipReason, UndoReport
from ratings.services.history.rows import Key, Row, RowChange
from ratings.utils import names

FOREIGN_KEYS: dict[str, type[Model]] = {"user_id": User, "person_id": Person, "car_id": Car}
MERGED_MODELS: dict[str, type[Model]] = {
    ChangeSet.Operation.MERGE_PEOPLE: Person,
    ChangeSet.Operation.MERGE_CARS: Car,
}


def get_change_set(change_set_id: int, *, for_update: bool = False) -> ChangeSet:
    change_sets = ChangeSet.objects.exclude_expired().filter(pk=change_set_id)
    if change_set := (change_sets.select_for_update() if for_update else change_sets).first():
        return change_set
    message = _(
        "The history has no entry %(id)d. An entry is removed when it is undone or erased, "
        "or after %(days)d days."
    )
    values = {"id": change_set_id, "days": RETENTION_PERIOD.days}
    raise UserError(message % values, code="change_set_not_found")


@transaction.atomic
def undo_change_set(change_set_id: int) -> UndoReport:
    plan = UndoPlan(get_change_set(change_set_id, for_update=True), for_update=True)
    plan.apply()
    return plan.report


class UndoPlan:
    """The writes that undo `change_set`. Building a plan only reads.

    To `apply` it, build it with `for_update` in the same transaction. Raises `UserError` if a
    row cannot be restored, since a partial restore would lose the rest of it permanently.
    """

    def __init__(self, change_set: ChangeSet, *, for_update: bool = False) -> None:
        self.change_set, self.report = change_set, UndoReport()
        self._for_update = for_update
        self._deletes = defaultdict[type[Model], list[int]](list)
        self._updates = defaultdict[type[Model], dict[int, Row]](dict)
        self._inserts = defaultdict[type[Model], list[Row]](list)
        self._changes = rows.decompress_changes(change_set.row_changes)
        self._check_merge_target()
        self._plan_upserts()
        for model in rows.PARENT_MODELS:
            self._plan_parent_rows(model)
            self._check_unique_values(model)
        for model in self._changes.keys() - rows.PARENT_MODELS:
            self._plan_child_rows(model)

    def apply(self) -> None:
        with privacy.enforce_decisions(since=self.change_set.created_at):
            rating_upserts.revert_upserts(self._upserts, self._upserted_ids)
            for model, ids in self._deletes.items():
                for batch in split_query_batches(ids):
                    model._default_manager.filter(pk__in=batch).delete()
            # Before the inserts: a merge target first releases the account and the external id.
            for model, updates in self._updates.items():
                for pk, row in updates.items():
                    model._default_manager.filter(pk=pk).update(**rows.decode_row(model, row))
            for model, inserts in self._inserts.items():
                instances = (model(**rows.decode_row(model, row)) for row in inserts)
                is_child = model not in rows.PARENT_MODELS
                model._default_manager.bulk_create(instances, 5000, ignore_conflicts=is_child)
            car_rows = self._updates[Car] | {row["id"]: row for row in self._inserts[Car]}
            cars.set_tags({pk: row["tags"] for pk, row in car_rows.items() if "tags" in row})
            # A link that was made for a member would let its holder claim the former owner.
            former_owners = [pk for pk, row in self._updates[Person].items() if "user_id" in row]
            Link.objects.filter(person__in=former_owners).delete()
        accounts = (User(**rows.decode_row(User, row)) for row in self._inserts[User])
        grants.reinstate_accounts(accounts, since=self.change_set.created_at)
        if self.change_set.operation == ChangeSet.Operation.MERGE_PEOPLE:
            duplicates = Person.objects.filter(pk__in=[row["id"] for row in self._inserts[Person]])
            privacy.record_merge_undo(self.change_set.details["target_id"], duplicates)
        ChangeSet.objects.filter(pk=self.change_set.pk).delete()

    def _get_queryset(self, model: type[Model]) -> QuerySet[Any]:
        queryset = model._default_manager.all()
        return queryset.select_for_update() if self._for_update else queryset

    def _load_current_rows(self, model: type[Model]) -> dict[Key, Row]:
        keys = [change.key for change in self._changes.get(model, ())]
        return rows.load_rows_by_key(self._get_queryset(model), keys)

    def _find_existing_ids(self, model: type[Model], ids: set[int]) -> set[int]:
        """Return those of `ids` that exist now or that this plan restores."""
        stored = self._get_queryset(model).order_by().values_list("pk", flat=True)
        existing = {pk for batch in split_query_batches(ids) for pk in stored.filter(pk__in=batch)}
        return existing | {row["id"] for row in self._inserts.get(model, ())}

    def _check_merge_target(self) -> None:
        model, details = MERGED_MODELS.get(self.change_set.operation), self.change_set.details
        if model and not self._find_existing_ids(model, {details["target_id"]}):
            message = _("“%(name)s” has since been deleted or merged. Undo that first.")
            raise UserError(message % {"name": details["target_name"]}, code="merge_target_missing")

    def _plan_upserts(self) -> None:
        upserts = rating_upserts.decompress_upserts(self.change_set.rating_upserts)
        rating_ids = rating_upserts.find_unchanged_ratings(
            self._get_queryset(Rating), upserts, self.change_set.details["rated_at"]
        )
        self._upserts, self._upserted_ids = upserts[rating_ids > 0], rating_ids[rating_ids > 0]
        overwrite_count = int(self._upserts["is_overwrite"].sum())
        self.report.add_writes(Rating, Action.REVERT, overwrite_count)
        self.report.add_writes(Rating, Action.REMOVE, len(self._upserts) - overwrite_count)
        skipped = upserts[rating_ids == 0]
        person_ids = self._find_existing_ids(Person, set(skipped["person_id"].tolist()))
        car_ids = self._find_existing_ids(Car, set(skipped["car_id"].tolist()))
        for person_id, car_id in skipped[["person_id", "car_id"]].tolist():
            has_parents = person_id in person_ids and car_id in car_ids
            reason = SkipReason.CHANGED if has_parents else SkipReason.PARENT_MISSING
            self.report.add_skipped(Rating, (person_id, car_id), reason)

    def _plan_parent_rows(self, model: type[Model]) -> None:
        current_rows, changes = self._load_current_rows(model), self._changes.get(model, [])
        used_ids = self._find_used_ids(model, [c.key[0] for c in changes if c.before is None])
        # Updates first: they may release an account that a deleted person needs.
        for key, before, after in sorted(changes, key=lambda change: change.after is None):
            current = current_rows.get(key)
            if before and after is None:
                if before.get("user_id") and not self._is_account_free(before["user_id"]):
                    before["user_id"] = None
                self._inserts[model].append(before)
            elif current is None:
                continue
            elif before:
                self._plan_update(model, RowChange(key, before, after), current)
            elif current.get("user_id"):
                self.report.add_skipped(model, key, SkipReason.CLAIMED)
            elif key[0] in used_ids:
                self.report.add_skipped(model, key, SkipReason.IN_USE)
            elif rows.compute_checksum(current) != after:
                self.report.add_skipped(model, key, SkipReason.CHANGED)
            else:
                self._deletes[model].append(key[0])
        self.report.add_writes(model, Action.REMOVE, len(self._deletes[model]))
        self.report.add_writes(model, Action.RESTORE, len(self._inserts[model]))

    def _is_account_free(self, user_id: int) -> bool:
        """True if the account exists, and no person has it once the plan's updates are made."""
        owner_id = Person.objects.filter(user=user_id).values_list("pk", flat=True).first()
        is_released = owner_id is None or "user_id" in self._updates[Person].get(owner_id, {})
        return is_released and user_id in self._find_existing_ids(User, {user_id})

    def _plan_update(self, model: type[Model], change: RowChange, current: Row) -> None:
        """Revert each column that still holds the value that the operation wrote."""
        before = change.before or {}
        values = {c: before[c] for c in before if current[c] == change.after[c]}
        if any(current[column] != before[column] for column in before.keys() - values):
            self.report.add_skipped(model, change.key, SkipReason.CHANGED)
        if (current | values).get("user_id"):
            values.pop("is_sample", None)  # A member is never sample data.
        if values:
            self._updates[model][change.key[0]] = values
        if values.keys() - {"is_sample", "is_self_registered", "created_at"}:
            self.report.add_writes(model, Action.REVERT, 1)

    def _find_used_ids(self, model: type[Model], ids: list[int]) -> set[int]:
        """Return those of `ids` that have list entries, or ratings that the undo leaves."""
        if not ids:
            return set()
        column, counts = f"{model._meta.model_name}_id", Counter[int]()
        for child in Rating, CarListEntry:
            for batch in split_query_batches(ids):
                children = child.objects.filter(**{f"{column}__in": batch}).order_by()
                counts.update(dict(children.values_list(column).annotate(count=Count("*"))))
        removed_ids, removed_counts = np.unique(self._upserts[column], return_counts=True)
        counts -= Counter(dict(zip(removed_ids.tolist(), removed_counts.tolist(), strict=True)))
        return set(counts)

    def _check_unique_values(self, model: type[Model]) -> None:
        restored = [*self._inserts[model], *self._updates[model].values()]
        for column in ["username"] if model is User else ["name", "external_id"]:
            values = [row[column] for row in restored if row.get(column) is not None]
            lookup = "key" if column == "name" else column
            released_ids = {pk for pk, row in self._updates[model].items() if column in row}
            released_ids.update(self._deletes[model])
            for batch in split_query_batches(
                map(names.normalize_name, values) if lookup == "key" else values
            ):
                holders = model._default_manager.filter(**{f"{lookup}__in": batch})
                for pk, value in holders.values_list("pk", column):
                    if pk not in released_ids:
                        message = _(
                            "“%(value)s” cannot be restored, because another record now has that "
                            "name or id. Change that record, then undo again."
                        )
                        raise UserError(message % {"value": value}, code="value_taken")

    def _plan_child_rows(self, model: type[Model]) -> None:
        current_rows, inserts = self._load_current_rows(model), []
        # A record that the operation created is deleted or kept together with its rows.
        created = {
            (column, change.key[0])
            for column, parent in FOREIGN_KEYS.items()
            for change in self._changes.get(parent, ())
            if change.before is None
        }
        for key, before, after in self._changes[model]:
            current = current_rows.get(key)
            if rows.compute_checksum(current) != after:
                self.report.add_skipped(model, key, SkipReason.CHANGED)
                continue
            if current and not (created & _get_parents(current)):
                self._deletes[model].append(current[model._meta.pk.attname])
            if before:
                inserts.append(before)
        existing = {
            (column, pk)
            for column, parent in FOREIGN_KEYS.items()
            for pk in self._find_existing_ids(parent, {r[column] for r in inserts if r.get(column)})
        }
        for row in inserts:
            if _get_parents(row) <= existing:
                self._inserts[model].append(row)
            else:
                key = tuple(row[column] for column in rows.get_key_columns(model))
                self.report.add_skipped(model, key, SkipReason.PARENT_MISSING)
        if model in rows.PAIR_MODELS:
            self._plan_pair_ids(model)

    def _plan_pair_ids(self, model: type[Model]) -> None:
        """Restore each row under its former id, unless a retained row now has that id."""
        deleted_ids, inserted_ids = (
            set(self._deletes[model]),
            {r["id"] for r in self._inserts[model]},
        )
        stored = model._default_manager.values_list("pk", flat=True)
        batches = split_query_batches(inserted_ids - deleted_ids)
        taken_ids = {pk for batch in batches for pk in stored.filter(pk__in=batch)}
        for row in self._inserts[model]:
            if row["id"] in taken_ids:
                row["id"] = None
        self.report.add_writes(model, Action.REVERT, len(inserted_ids & deleted_ids))
        self.report.add_writes(model, Action.REMOVE, len(deleted_ids - inserted_ids))
        self.report.add_writes(model, Action.RESTORE, len(inserted_ids - deleted_ids))


def _get_parents(row: Row) -> set[tuple[str, int]]:
    return {(column, row[column]) for column in FOREIGN_KEYS if row.get(column)}
