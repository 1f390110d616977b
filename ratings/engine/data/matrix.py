"""Sparse rating matrices. People and cars are indices into sorted ids; scores are hundredths."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Int64Array = NDArray[np.int64]
type IdArray = NDArray[np.int64]
type IndexArray = NDArray[np.int32]
type ScoreArray = NDArray[np.int16]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]

MISSING_INDEX = -1
# Spare capacity of an arena relative to its contents, so that most updates copy only one column.
SPARE_CAPACITY_RATIO = 0.25


class QueryBatch(NamedTuple):
    """The ratings of the people to search for, in CSR form. They need not be in the matrix."""

    # (queries,): each query's index in the matrix, or `MISSING_INDEX`.
    person_indices: IndexArray
    # (queries + 1,): offsets into `car_indices`, which ascends within a query, and `scores`.
    indptr: Int64Array
    car_indices: IndexArray
    scores: ScoreArray
    # (3, queries): the fields of `ScoreMoments`, including cars that are not in the matrix.
    moments: Int64Array

    def slice_rows(self, start: int, count: int) -> QueryBatch:
        """Return up to `count` queries from `start` on. They share the entries of this batch."""
        return self._replace(
            person_indices=self.person_indices[start : start + count],
            indptr=self.indptr[start : start + count + 1],
            moments=self.moments[:, start : start + count].copy(),
        )


class Arena:
    """Append-only storage for columns, shared by a matrix and its updated copies."""

    def __init__(self, capacity: int) -> None:
        self.person_indices, self.scores = (
            np.empty(capacity, np.int32),
            np.empty(capacity, np.int16),
        )
        self.size, self.is_exhausted, self._lock = 0, False, threading.Lock()

    def append(self, indices: NDArray[Any], scores: NDArray[Any]) -> int | None:
        """Return the offset of the appended entries, or None if they exceed the capacity."""
        with self._lock:
            start, end = self.size, self.size + len(indices)
            if end > len(self.person_indices):
                self.is_exhausted = True
                return None
            self.person_indices[start:end], self.scores[start:end], self.size = indices, scores, end
            return start


@dataclass(frozen=True, eq=False)
class RatingMatrix:
    """An immutable people × cars matrix in compressed sparse column (CSC) form.

    Car `c` has `scores[column_starts[c]:column_ends[c]]` from the people in the same slice of
    `person_indices`, which ascends. Every car has a rating; a person may have none. Updates are
    copy-on-write for each column, so the columns need not be contiguous in the arena.
    """

    person_ids: IdArray
    car_ids: IdArray
    column_starts: Int64Array
    # (3, cars) and (3, people): the count, sum and sum of squares of their scores.
    moments: Int64Array
    person_moments: Int64Array
    arena: Arena
    _cache: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_coo(
        cls, person_ids: NDArray[Any], car_ids: NDArray[Any], scores: NDArray[Any]
    ) -> Self:
        """Build from parallel arrays in which no (person, car) pair is repeated."""
        unique_person_ids, indices = np.unique(person_ids, return_inverse=True)
        unique_car_ids, counts = np.unique(car_ids, return_counts=True)
        order = np.lexsort((indices, car_ids))
        arena = Arena(len(order))
        arena.append(indices[order], scores[order])
        return cls(
            unique_person_ids.astype(np.int64),
            unique_car_ids.astype(np.int64),
            compute_indptr(counts)[:-1],
            _sum_moments_by_segment(counts, arena.scores),
            _sum_moments_by_index(arena.person_indices, arena.scores, len(unique_person_ids)),
            arena,
        )

    @property
    def person_indices(self) -> IndexArray:
        return self.arena.person_indices

    @property
    def scores(self) -> ScoreArray:
        return self.arena.scores

    @property
    def counts(self) -> Int64Array:
        counts: Int64Array = self.moments[0]
        return counts

    @property
    def row_counts(self) -> Int64Array:
        row_counts: Int64Array = self.person_moments[0]
        return row_counts

    @cached_property
    def rater_ids(self) -> IdArray:
        """The ids of the people who have at least one rating."""
        return self.person_ids[self.row_counts > 0]

    @cached_property
    def column_ends(self) -> Int64Array:
        return self.column_starts + self.counts

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def get_column(self, car_index: int) -> tuple[IndexArray, ScoreArray]:
        """Return the person indices and scores of a car; both are empty for `MISSING_INDEX`."""
        column = slice(0)
        if car_index != MISSING_INDEX:
            column = slice(self.column_starts[car_index], self.column_ends[car_index])
        return self.person_indices[column], self.scores[column]

    def replace_columns(
        self, stale_car_ids: Iterable[int], columns: dict[int, tuple[IdArray, ScoreArray]]
    ) -> RatingMatrix:
        """Drop `stale_car_ids` from a copy, and add `columns`: (person ids, scores) by car id."""
        person_ids = np.concatenate([self.person_ids[:0], *(ids for ids, _ in columns.values())])
        matrix, stale_car_ids = self._add_people(person_ids), list(stale_car_ids)
        new_columns = {
            car_id: (find_indices(matrix.person_ids, ids), scores)
            for car_id, (ids, scores) in columns.items()
        }
        stale_indices = np.flatnonzero(np.isin(matrix.car_ids, stale_car_ids)).tolist()
        moments = matrix.person_moments.copy()
        for sign, changed in (-1, map(matrix.get_column, stale_indices)), (1, new_columns.values()):
            indices, scores = _concatenate_columns(changed)
            moments += sign * _sum_moments_by_index(indices, scores, len(matrix.person_ids))
        return matrix._splice_columns(stale_car_ids, new_columns, moments)

    def replace_rating(self, person_id: int, car_id: int, score: int | None) -> RatingMatrix:
        """Return a copy with one rating set, or cleared if `score` is None."""
        added = np.array([] if score is None else [score], np.int64)
        matrix = self._add_people(np.full(len(added), person_id))
        person_index = find_index(matrix.person_ids, person_id)
        indices, scores = matrix.get_column(find_index(matrix.car_ids, car_id))
        start, end = indices.searchsorted(np.array([person_index, person_index + 1], np.int32))
        moments = matrix.person_moments.copy()
        for sign, changed in (-1, scores[start:end]), (1, added):
            for value in changed.tolist():
                moments[:, person_index] += sign * value ** np.arange(3)
        added_indices = np.full(len(added), person_index, np.int32)
        indices = np.concatenate([indices[:start], added_indices, indices[end:]])
        scores = np.concatenate([scores[:start], added, scores[end:]])
        columns = {car_id: (indices, scores)} if len(indices) else {}
        return matrix._splice_columns([car_id], columns, moments)

    def compact_storage(self, spare_capacity: int = 0) -> RatingMatrix:
        """Return the same matrix with contiguous columns in car order."""
        indptr, starts, ends = compute_indptr(self.counts), self.column_starts, self.column_ends
        if (
            not spare_capacity
            and indptr[-1] == len(self.person_indices)
            and (indptr[:-1] == starts).all()
        ):
            return self
        arena = Arena(self.size + spare_capacity)
        breaks = np.flatnonzero(starts[1:] != ends[:-1])
        run_starts = np.append(starts[:1], starts[breaks + 1])
        for start, end in zip(run_starts, np.append(ends[breaks], ends[-1:]), strict=True):
            arena.append(self.person_indices[start:end], self.scores[start:end])
        return replace(self, column_starts=indptr[:-1], arena=arena)

    def reserve_capacity(self, entry_count: int = 1) -> RatingMatrix:
        """Return a copy in a new arena that fits `entry_count` more ratings, and later updates."""
        spare_capacity = int((self.size + entry_count) * SPARE_CAPACITY_RATIO)
        return self.compact_storage(entry_count + spare_capacity)

    def get_derived[T](self, function: Callable[[RatingMatrix], T]) -> T:
        """Return `function(self)`, cached for the lifetime of this matrix."""
        if function not in self._cache:
            self._cache[function] = function(self)
        result: T = self._cache[function]
        return result

    def build_queries(
        self, person_ids: IdArray, counts: Int64Array, car_ids: IdArray, scores: ScoreArray
    ) -> QueryBatch:
        """Person `i` has the next `counts[i]` of `car_ids` and `scores`."""
        car_indices = find_indices(self.car_ids, car_ids)
        is_known = car_indices != MISSING_INDEX
        return QueryBatch(
            find_indices(self.person_ids, person_ids),
            compute_indptr(is_known)[compute_indptr(counts)],
            car_indices[is_known],
            scores[is_known],
            _sum_moments_by_index(np.arange(len(counts)).repeat(counts), scores, len(counts)),
        )

    def _add_people(self, person_ids: IdArray) -> RatingMatrix:
        new_ids = np.sort(person_ids[find_indices(self.person_ids, person_ids) == MISSING_INDEX])
        if not len(new_ids):
            return self
        # Ten times faster than `np.unique`, which hashes.
        new_ids = new_ids[np.append(True, np.diff(new_ids) != 0)]
        insert_indices = self.person_ids.searchsorted(new_ids)
        all_ids = np.insert(self.person_ids, insert_indices, new_ids)
        matrix = self
        if insert_indices[0] < len(self.person_ids):
            # The indices of people with higher ids shift, so every column is rewritten.
            matrix = self.reserve_capacity()
            indices = matrix.person_indices[: matrix.size]
            indices[:] = find_indices(all_ids, self.person_ids)[indices]
        moments = np.insert(self.person_moments, insert_indices, 0, axis=1)
        return replace(matrix, person_ids=all_ids, person_moments=moments)

    def _splice_columns(
        self, stale_car_ids: list[int], columns: dict[int, Any], person_moments: Int64Array
    ) -> RatingMatrix:
        remaining = np.flatnonzero(~np.isin(self.car_ids, stale_car_ids))
        matrix = replace(self._take_columns(remaining), person_moments=person_moments)
        counts = np.array([len(indices) for indices, _ in columns.values()], np.int64)
        indices, scores = _concatenate_columns(columns.values())
        while (start := matrix.arena.append(indices, scores)) is None:
            matrix = matrix.reserve_capacity(len(indices))
        matrix = replace(
            matrix,
            car_ids=np.append(matrix.car_ids, np.fromiter(columns, np.int64)),
            column_starts=np.append(matrix.column_starts, start + compute_indptr(counts)[:-1]),
            moments=np.hstack([matrix.moments, _sum_moments_by_segment(counts, scores)]),
        )
        return matrix._take_columns(matrix.car_ids.argsort(stable=True))

    def _take_columns(self, car_indices: Int64Array) -> RatingMatrix:
        return replace(
            self,
            car_ids=self.car_ids[car_indices],
            column_starts=self.column_starts[car_indices],
            moments=self.moments.take(car_indices, axis=1),
        )


def compute_indptr(counts: NDArray[Any]) -> Int64Array:
    """Return the offsets of consecutive segments of lengths `counts`, followed by their total."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


def find_indices(sorted_ids: IdArray, query_ids: IdArray) -> IndexArray:
    """Return the index of each of `query_ids` in the ascending `sorted_ids`, or `MISSING_INDEX`."""
    if not len(sorted_ids):
        return np.full(len(query_ids), MISSING_INDEX, np.int32)
    indices = np.searchsorted(sorted_ids, query_ids)
    is_present = sorted_ids.take(indices, mode="clip") == query_ids
    return np.where(is_present, indices, MISSING_INDEX).astype(np.int32)


def find_index(sorted_ids: IdArray, query_id: int) -> int:
    return int(find_indices(sorted_ids, np.array([query_id]))[0])


def _concatenate_columns(columns: Iterable[tuple[Any, Any]]) -> tuple[IndexArray, ScoreArray]:
    empty_column = np.empty(0, np.int32), np.empty(0, np.int16)
    indices, scores = map(np.concatenate, zip(empty_column, *columns, strict=True))
    return indices, scores


def _sum_moments_by_segment(counts: Int64Array, scores: NDArray[Any]) -> Int64Array:
    starts, wide_scores = compute_indptr(counts)[:-1], scores.astype(np.int64)
    return np.array([counts, *(np.add.reduceat(wide_scores**power, starts) for power in (1, 2))])


def _sum_moments_by_index(indices: NDArray[Any], scores: NDArray[Any], length: int) -> Int64Array:
    weights = None, scores, np.square(scores, dtype=float)
    return np.array([np.bincount(indices, weight, length) for weight in weights], np.int64)
