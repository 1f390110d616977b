"""Records the rows that an operation changes, in the operation's own transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils import timezone
from numpy.typing import NDArray

from ratings.models import ChangeSet
from ratings.services.history import rating_upserts, rows
from ratings.services.history.erasure import erase_expired_change_sets
from ratings.services.history.rows import Key, Row, RowChange
from ratings.services.history.storage import store_change_set

_active_recorder: ContextVar[ChangeRecorder | None] = ContextVar("recorder", default=None)


class ChangeRecorder:
    """After `record_changes` exits, `change_set` is its entry, or None if nothing changed."""

    def __init__(self) -> None:
        self.timestamp = timezone.now()
        self.change_set: ChangeSet | None = None
        self.upserts = np.zeros(0, rating_upserts.UPSERT_DTYPE)
        self._images = defaultdict[type[Model], dict[Key, tuple[Row | None, Row | None]]](dict)

    @contextmanager
    def track(self, *querysets: QuerySet[Any]) -> Iterator[None]:
        """Read and lock `querysets` before the block, read them after it, and record the changes.

        A row that stops matching its queryset is read again by id, unless it is of `PAIR_MODELS`.
        """
        images = [rows.load_rows(q.select_for_update(of=["self"], no_key=True)) for q in querysets]
        yield
        for queryset, before in zip(querysets, images, strict=True):
            model, after = queryset.model, rows.load_rows(queryset)
            if model not in rows.PAIR_MODELS:
                after |= rows.load_rows_by_key(model.objects.all(), before.keys() - after.keys())
            self._add_images(model, before, after)

    def track_created(self, model: type[Model], ids: Iterable[int]) -> None:
        keys = [(int(pk),) for pk in ids]
        self._add_images(model, {}, rows.load_rows_by_key(model._default_manager.all(), keys))

    def track_rating_upserts(
        self,
        person_ids: NDArray[Any],
        car_ids: NDArray[Any],
        scores: NDArray[Any],
        is_overwrite: NDArray[np.bool_],
    ) -> None:
        """Call once, before writing these ratings with `rated_at` set to `self.timestamp`.

        `scores` are in hundredths. `is_overwrite` marks those that replace a stored rating.
        """
        self.upserts = rating_upserts.build_upserts(person_ids, car_ids, scores, is_overwrite)

    def build_changes(self) -> rows.RowChanges:
        return {
            model: [
                _build_change(model, key, before, after)
                for key, (before, after) in images.items()
                if before != after
            ]
            for model, images in self._images.items()
        }

    def _add_images(
        self, model: type[Model], before: dict[Key, Row], after: dict[Key, Row]
    ) -> None:
        images = self._images[model]
        for key in before | after:
            if before.get(key) != after.get(key):
                original = images[key][0] if key in images else before.get(key)
                images[key] = original, after.get(key)


@contextmanager
def record_changes(operation: str, **details: Any) -> Iterator[ChangeRecorder]:
    """Open a transaction, and store what the recorder tracks in it as one `ChangeSet`.

    `details` are for the summary. A nested call joins the outer change set.
    """
    if recorder := _active_recorder.get():
        yield recorder
        return
    recorder = ChangeRecorder()
    with transaction.atomic(), _active_recorder.set(recorder):
        erase_expired_change_sets()
        yield recorder
        details["rated_at"] = recorder.timestamp.isoformat()
        change_set = ChangeSet(operation=operation, details=details)
        recorder.change_set = store_change_set(
            change_set, recorder.build_changes(), recorder.upserts
        )


def _build_change(model: type[Model], key: Key, before: Row | None, after: Row | None) -> RowChange:
    if before and after and model in rows.PARENT_MODELS:
        columns = [column for column in before if before[column] != after[column]]
        return RowChange(key, {c: before[c] for c in columns}, {c: after[c] for c in columns})
    return RowChange(key, before, rows.compute_checksum(after))
