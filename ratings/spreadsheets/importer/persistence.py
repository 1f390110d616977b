"""Writes an `ImportPlan` to the database, inside the caller's transaction."""

from collections.abc import Sequence
from datetime import datetime
from itertools import batched, chain
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import Exists, OuterRef

from ratings.constants import SCORE_SCALE
from ratings.db.batching import split_query_batches
from ratings.engine.data.matrix import MISSING_INDEX
from ratings.models import Car, ClearedRating, NameAlias, Person, Rating
from ratings.models.base import KEY_BUILDERS
from ratings.services import aliases, privacy
from ratings.services.history import ChangeRecorder
from ratings.spreadsheets.importer.lookup import MISSING_ID, find_ids
from ratings.spreadsheets.importer.name_resolution import NameResolution
from ratings.spreadsheets.importer.plan import ChangeType, ImportPlan, compare_ratings
from ratings.utils import names
from ratings.utils.progress import ProgressCallback

BATCH_ROW_COUNT = 90_000

INSERT_NAMES = 'INSERT INTO ratings_{role} (created_at, name, "key", search, sort) {{rows}}'
# The WHERE clause repeats the plan's test: on PostgreSQL, members go on rating during an import.
UPSERT_RATINGS = """
    INSERT INTO ratings_rating (rated_at, person_id, car_id, score) {{rows}}
    ON CONFLICT (person_id, car_id) DO UPDATE SET
        score = excluded.score, rated_at = excluded.rated_at,
        set_on_site = false, set_by_member = false
    WHERE ratings_rating.score != excluded.score
        AND ({overwrite} OR NOT (ratings_rating.set_on_site OR ratings_rating.set_by_member))
"""


def store_plan(
    plan: ImportPlan, overwrite: bool, recorder: ChangeRecorder, progress: ProgressCallback
) -> None:
    ratings = plan.ratings
    with privacy.enforce_decisions():
        new_ids = [
            _create_records(resolution, plan.new_records[resolution.role], recorder.timestamp)
            for resolution in (plan.people, plan.cars)
        ]
    with recorder.track(NameAlias.objects.all()):
        _store_aliases(plan.people, plan.verified)
        _store_aliases(plan.cars, plan.verified)
    _update_people(plan, recorder)
    recorder.track_created(Person, new_ids[0])
    recorder.track_created(Car, new_ids[1])

    indices = np.flatnonzero(plan.change_types <= ChangeType.CHANGED)
    person_ids = np.array(plan.people.ids, np.int64)[ratings.person_indices[indices]]
    car_ids = np.array(plan.cars.ids, np.int64)[ratings.car_indices[indices]]
    scores, is_changed = ratings.scores[indices], plan.change_types[indices] == ChangeType.CHANGED
    recorder.track_rating_upserts(person_ids, car_ids, scores, is_changed)
    written_count, statement = 0, UPSERT_RATINGS.format(overwrite=overwrite)
    for start in range(0, len(indices), BATCH_ROW_COUNT):
        # In order of car, many consecutive rows share a page of the index by car.
        batch = start + car_ids[start : start + BATCH_ROW_COUNT].argsort(kind="stable")
        columns = [
            person_ids[batch].tolist(),
            car_ids[batch].tolist(),
            (scores[batch] / SCORE_SCALE).tolist(),
        ]
        written_count += _insert_rows(
            statement, recorder.timestamp, ["bigint", "bigint", "numeric"], columns
        )
        progress(start + len(batch), len(indices))
    # A car with an imported rating is no longer sample data.
    sample_ids = list(Car.objects.filter(is_sample=True).values_list("pk", flat=True))
    if rated_ids := np.array(sample_ids)[np.isin(sample_ids, car_ids)].tolist():
        with recorder.track(cars := Car.objects.filter(pk__in=rated_ids)):
            cars.update(is_sample=False)
    if len(indices) and written_count - _reconcile_cleared_ratings(recorder, overwrite) < len(
        indices
    ):
        # Members changed some ratings after the plan was made, so correct it for the report.
        current = compare_ratings(ratings, plan.people, plan.cars, overwrite=False)
        mask = current.change_types == ChangeType.PROTECTED
        plan.change_types[mask] = ChangeType.PROTECTED
        plan.old_scores[mask] = current.old_scores[mask]


def _create_records(
    resolution: NameResolution, indices: list[int], timestamp: datetime
) -> list[int]:
    """Insert the records at `indices`, set them in `resolution.ids`, and return the new ids."""
    new_names = [resolution.names[index] for index in indices]
    for batch in batched(new_names, BATCH_ROW_COUNT, strict=False):
        keys = [list(map(KEY_BUILDERS[field], batch)) for field in ("key", "search", "sort")]
        _insert_rows(
            INSERT_NAMES.format(role=resolution.role), timestamp, ["text"] * 4, [list(batch), *keys]
        )
    new_ids: list[int] = find_ids(resolution.role, new_names).tolist()
    for index, pk in zip(indices, new_ids, strict=True):
        resolution.ids[index] = pk
    return new_ids


def _store_aliases(resolution: NameResolution, verified: Sequence[Any]) -> None:
    """Store the user's answers about names, so that each is asked only once."""
    role, raw_names = resolution.role, resolution.raw_names
    overridden = [
        result.alias for result_role, result in verified if result.alias and result_role == role
    ]
    aliases.delete_aliases([*overridden, *resolution.obsolete_aliases])
    for alias in resolution.confirmed_aliases:
        NameAlias.objects.filter(pk=alias.pk).update(is_confirmed=True)
    NameAlias.objects.bulk_create(
        NameAlias(
            kind=role,
            reason=reason,
            name=raw_names.texts[index],
            key=names.normalize_name(raw_names.texts[index]),
            occurrence=raw_names.occurrences[index],
            is_confirmed=reason == NameAlias.Reason.SEPARATED,
            **{f"{role}_id": pk},
        )
        for index, reason in resolution.new_alias_reasons.items()
        if (record_index := resolution.record_indices[index]) != MISSING_INDEX
        and (pk := resolution.ids[record_index]) != MISSING_ID
    )


def _update_people(plan: ImportPlan, recorder: ChangeRecorder) -> None:
    for batch in split_query_batches(
        result.id for role, result in plan.verified if role == "person"
    ):
        with recorder.track(people := Person.objects.filter(pk__in=batch)):
            people.update(is_sample=False, is_self_registered=False)
    # Not tracked: undoing an import must not make anyone visible.
    for batch in split_query_batches(plan.people.ids[index] for index in plan.hidden_people):
        privacy.set_hidden(Person.objects.filter(pk__in=batch, hidden=False), hidden=True)


def _reconcile_cleared_ratings(recorder: ChangeRecorder, overwrite: bool) -> int:
    """Where a written rating has a cleared mark, delete one. Return the deleted ratings' number."""
    pair = {"person": OuterRef("person"), "car": OuterRef("car")}
    written = Rating.objects.filter(rated_at=recorder.timestamp)
    cleared = ClearedRating.objects.all()
    if overwrite:
        with recorder.track(cleared):
            cleared.filter(Exists(written.filter(**pair))).delete()
    elif connection.vendor != "sqlite":
        # The rating was cleared after the plan was made.
        candidates = written.filter(person__in=cleared.values("person"), set_on_site=False)
        late_ids = list(
            candidates.filter(Exists(cleared.filter(**pair))).values_list("pk", flat=True)
        )
        return Rating.objects.filter(pk__in=late_ids).delete()[0]
    return 0


def _insert_rows(
    statement: str, timestamp: datetime, types: Sequence[str], columns: list[list[Any]]
) -> int:
    """Run `statement`, whose `{rows}` selects `timestamp` and `columns`, and return the row count.

    The ORM would hold the write lock several times as long.
    """
    value = connection.ops.adapt_datetimefield_value(timestamp)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            arrays = ", ".join(f"%s::{name}[]" for name in types)
            cursor.execute(
                statement.format(rows=f"SELECT %s::timestamptz, * FROM unnest({arrays})"),
                [value, *columns],
            )
            return int(cursor.rowcount)
        row_count, placeholders = 0, f"({', '.join(['%s'] * len(columns))})"
        for batch in split_query_batches(zip(*columns, strict=True), len(columns)):
            # Without a WHERE clause, SQLite would parse ON CONFLICT as part of a join.
            rows = f"SELECT %s, * FROM (VALUES {', '.join([placeholders] * len(batch))}) WHERE true"
            cursor.execute(statement.format(rows=rows), [value, *chain.from_iterable(batch)])
            row_count += cursor.rowcount
        return row_count
