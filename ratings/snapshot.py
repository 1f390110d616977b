"""The database as arrays, kept current. This is the only module that reads revisions.

Each process keeps a snapshot. `get_snapshot` sums the revisions in one query and, if the sum has
changed, reloads only what changed: a single rating if it is identifiable, otherwise that car's
column. Values derived from the ratings are cached on the snapshot and discarded with it.

The snapshot also decides who is counted. Hidden people never are. The sample people are counted
until one car has `SAMPLE_EXCLUSION_RATER_COUNT` ratings from other people who are not hidden.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from django.db import connection
from django.db.models import Q, QuerySet, StringAgg, TextField, Value
from django.db.models.functions import Cast

from ratings import engine
from ratings.constants import SCORE_SCALE
from ratings.db.batching import split_query_batches
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    IdArray,
    Int64Array,
    RatingMatrix,
    ScoreArray,
    find_indices,
)
from ratings.models import FittedWeights, Person, Revision

if TYPE_CHECKING:
    from ratings.engine.gaussian_process.prior import GaussianProcessPrior
    from ratings.models.core import PersonQuerySet

SAMPLE_EXCLUSION_RATER_COUNT = 3
# An id and a score are fetched as one integer, with the score in this many low bits.
SCORE_BITS = 9
# Fetched ratings take several times the memory of stored ones, so they are stored in batches.
RELOAD_BATCH_SIZE = 1_500_000
# If more cars than this have changed, their whole columns are reloaded.
MAX_PATCHED_CAR_COUNT = 30
MAX_CACHE_SIZE = 1000
SCALED_SCORE_SQL = f"CAST(ROUND(score * {SCORE_SCALE}) AS BIGINT)"

_EMPTY: Int64Array = np.empty(0, np.int64)
_EMPTY_MATRIX = RatingMatrix.from_coo(_EMPTY, _EMPTY, _EMPTY)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The ratings as of `revisions`, or slightly later."""

    topics: Int64Array = field(default_factory=_EMPTY.copy)
    revisions: Int64Array = field(default_factory=_EMPTY.copy)
    hidden_ids: frozenset[int] = frozenset()
    sample_ids: frozenset[int] = frozenset()
    # The ratings of the people who are neither hidden nor sample.
    member_matrix: RatingMatrix = _EMPTY_MATRIX
    # `member_matrix` with the sample people's ratings, while those are counted.
    sample_matrix: RatingMatrix | None = None
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def matrix(self) -> RatingMatrix:
        """The ratings of everyone who is counted."""
        return self.sample_matrix or self.member_matrix

    @property
    def excluded_sample_ids(self) -> frozenset[int]:
        return frozenset() if self.sample_matrix else self.sample_ids

    @property
    def excluded_ids(self) -> frozenset[int]:
        return self.hidden_ids | self.excluded_sample_ids

    @property
    def revision(self) -> int:
        """One number for the ratings and who is counted: all that neighbour lists depend on."""
        return int(self.revisions[self.topics != Revision.MODEL_INPUTS].sum())

    def is_counted(self, person_id: int) -> bool:
        return person_id not in self.hidden_ids and person_id not in self.excluded_sample_ids

    def get_revisions(self, topics: Sequence[int] | Int64Array) -> Int64Array:
        """A topic that has never changed has revision 0."""
        indices = find_indices(self.topics, np.asarray(topics))
        revisions: Int64Array = np.append(self.revisions, 0)[indices]
        return revisions

    def memoize[T, *Ts](self, function: Callable[[Snapshot, *Ts], T], *arguments: *Ts) -> T:
        """Return `function(self, *arguments)`, cached for the lifetime of this snapshot.

        Callers share the result, so they must not modify it. It must hold no model instances,
        because a name can change without a new revision.
        """
        key = function, arguments
        with suppress(KeyError):
            return cast(T, self._cache[key])
        if len(self._cache) >= MAX_CACHE_SIZE:
            self._cache.clear()
        result = self._cache[key] = function(self, *arguments)
        return result


_lock = threading.Lock()
_snapshot = Snapshot()
# With the revision of its tags and hyperparameters.
_cached_prior: tuple[GaussianProcessPrior, int] | None = None


def get_snapshot() -> Snapshot:
    """Return the current snapshot. While nothing changes, this costs one small query."""
    global _snapshot
    [(revision_sum,)] = _fetch_rows("SELECT COALESCE(SUM(token), 0) FROM ratings_revision")
    with _lock:
        if int(revision_sum) != _snapshot.revisions.sum():
            _snapshot = _refresh_snapshot(_snapshot)
        if _snapshot.member_matrix.arena.is_exhausted:
            # Filled by leave-one-out copies, each of which would now copy the whole matrix.
            _snapshot = replace(_snapshot, member_matrix=_snapshot.member_matrix.reserve_capacity())
        return _snapshot


def get_matrix() -> RatingMatrix:
    return get_snapshot().matrix


def get_prior() -> GaussianProcessPrior:
    """Return the prior of the current snapshot, updated incrementally from the previous one."""
    global _cached_prior
    get_snapshot()
    with _lock:
        prior, cached_revision = _cached_prior or (None, None)
        matrix, (revision,) = _snapshot.matrix, _snapshot.get_revisions([Revision.MODEL_INPUTS])
        build_prior = engine.prior.GaussianProcessPrior.build
        if not prior or revision != cached_revision:
            stored = FittedWeights.objects.values_list("weights", flat=True).first() or {}
            hyperparameters = engine.hyperparameters.KernelHyperparameters(**stored)
            prior = build_prior(matrix, _fetch_tag_matrix(), hyperparameters, prior)
        elif prior.matrix is not matrix:
            prior = build_prior(matrix, prior.tags, prior.hyperparameters, prior)
        _cached_prior = prior, revision
        return prior


def build_counted_filter(person_field: str = "") -> Q:
    """Return the condition that a person is counted. `person_field` names a foreign key to them."""
    prefix, sample_ids = person_field and f"{person_field}__", get_snapshot().excluded_sample_ids
    # By id, because the index of people by name does not cover `is_sample`.
    # The comparison is redundant, but spares most rows the slower membership test.
    is_newer = Q((f"{prefix}pk__gt", max(sample_ids, default=0)))
    return Q((f"{prefix}hidden", False)) & (is_newer | ~Q((f"{prefix}pk__in", sample_ids)))


def get_counted_people(query: str = "") -> PersonQuerySet:
    """SQLite tests conditions in order, so the search for `query`, which is selective, is first."""
    return Person.objects.search_by_name(query).filter(build_counted_filter())


def count_counted_people() -> int:
    """Return `get_counted_people().count()`, without testing each row."""
    return max(Person.objects.count() - len(get_snapshot().excluded_ids), 0)


def fetch_ids(queryset: QuerySet[Any]) -> IdArray:
    ids = StringAgg(Cast("pk", TextField()), Value(" "))
    return _parse_integers(queryset.order_by().aggregate(ids=ids)["ids"])


def fetch_ratings(person_ids: Sequence[int]) -> tuple[Int64Array, IdArray, ScoreArray]:
    """Return each person's rating count, then the car ids and scores in order of person and car.

    They come from the database, so the people need not be counted.
    """
    rows = dict(_fetch_packed_ratings("person_id", "car_id", person_ids))
    packed = [rows.get(person_id, _EMPTY) for person_id in person_ids]
    counts = np.fromiter(map(len, packed), np.int64)
    return counts, *_unpack_ratings(np.concatenate([_EMPTY, *packed]))


def fetch_rating_triples(person_ids: Sequence[int]) -> RatingTriples:
    counts, car_ids, scores = fetch_ratings(person_ids)
    return RatingTriples(np.array(person_ids, np.int64).repeat(counts), car_ids, scores)


def _refresh_snapshot(old: Snapshot) -> Snapshot:
    # Revisions are read first, so a write that commits after them triggers another refresh.
    row_topics, tokens = _fetch_columns("ratings_revision", "topic", "token")
    topics, topic_indices = np.unique(row_topics, return_inverse=True)
    revisions = np.zeros(len(topics), np.int64)
    np.add.at(revisions, topic_indices, tokens)
    changed_topics = set(topics[old.get_revisions(topics) != revisions].tolist())
    changed_topics.update(old.topics[find_indices(topics, old.topics) == MISSING_INDEX].tolist())

    new, matrix = replace(old, topics=topics, revisions=revisions), old.member_matrix
    omitted_ids = old.hidden_ids | old.sample_ids
    for person_id, car_id, score in _fetch_single_changes(old, new, changed_topics):
        changed_topics.remove(car_id)
        if person_id not in omitted_ids:
            matrix = matrix.replace_rating(person_id, car_id, score)
    if Revision.PERSON_FLAGS in changed_topics:
        hidden_ids, sample_ids = (
            frozenset(fetch_ids(Person.objects.filter((flag, True))).tolist())
            for flag in ("hidden", "is_sample")
        )
        new = replace(new, hidden_ids=hidden_ids, sample_ids=sample_ids - hidden_ids)
        previous_ids, omitted_ids = omitted_ids, hidden_ids | sample_ids
        changed_topics.update(
            fetch_rating_triples(sorted(omitted_ids ^ previous_ids)).cars.tolist()
        )
    if car_ids := sorted(changed_topics - {Revision.PERSON_FLAGS, Revision.MODEL_INPUTS}):
        matrix = _reload_columns(matrix, car_ids, np.array(sorted(omitted_ids), np.int64))
    return replace(new, member_matrix=matrix, sample_matrix=_add_sample(matrix, new.sample_ids))


def _add_sample(member_matrix: RatingMatrix, sample_ids: frozenset[int]) -> RatingMatrix | None:
    """Return the matrix with the sample people's ratings, or None if those are not counted."""
    if not sample_ids or member_matrix.counts.max(initial=0) >= SAMPLE_EXCLUSION_RATER_COUNT:
        return None
    parts: Any = RatingTriples.from_matrix(member_matrix), fetch_rating_triples(sorted(sample_ids))
    return RatingMatrix.from_coo(*map(np.concatenate, zip(*parts, strict=True)))


def _fetch_single_changes(
    old: Snapshot, new: Snapshot, topics: set[int]
) -> list[tuple[int, int, int | None]]:
    """Return (person id, car id, score or None) for each car in which only one rating changed."""
    if not 0 < len(topics) <= MAX_PATCHED_CAR_COUNT:
        return []
    rows = _fetch_rows(
        f"SELECT rater, topic, {SCALED_SCORE_SQL}, COALESCE(previous, 0), token"
        " FROM ratings_revision LEFT JOIN ratings_rating ON car_id = topic AND person_id = rater"
        f" WHERE rater IS NOT NULL AND topic IN ({_format_ids(topics)})"
    )
    return [
        (person_id, car_id, score)
        for person_id, car_id, score, previous, token in rows
        if previous == old.get_revisions([car_id])[0] and token == new.get_revisions([car_id])[0]
    ]


def _reload_columns(matrix: RatingMatrix, car_ids: list[int], omitted_ids: IdArray) -> RatingMatrix:
    stale_ids, columns, pending_count = set(car_ids), {}, 0
    for car_id, packed in _fetch_packed_ratings("car_id", "person_id", car_ids):
        if len(omitted_ids):
            packed = packed[find_indices(omitted_ids, packed >> SCORE_BITS) == MISSING_INDEX]
        if len(packed):
            columns[car_id] = _unpack_ratings(packed)
            pending_count += len(packed)
        if pending_count >= RELOAD_BATCH_SIZE:
            matrix = matrix.replace_columns(columns, columns)
            stale_ids, columns, pending_count = stale_ids - columns.keys(), {}, 0
    return matrix.replace_columns(stale_ids, columns)


def _fetch_tag_matrix() -> RatingMatrix:
    """Return a matrix in which tags take the place of people, and every score is 0."""
    tag_ids, car_ids = _fetch_columns("ratings_car_tags", "tag_id", "car_id")
    return RatingMatrix.from_coo(tag_ids, car_ids, np.zeros_like(tag_ids))


def _fetch_packed_ratings(
    group_column: str, packed_column: str, group_ids: Sequence[int]
) -> Iterator[tuple[int, Int64Array]]:
    """Yield each of `group_ids` that has ratings, with those ratings packed and sorted."""
    packed = _build_aggregate_sql(f"{packed_column} * {1 << SCORE_BITS} + {SCALED_SCORE_SQL}")
    for batch in split_query_batches(group_ids):
        for group_id, text in _fetch_rows(
            f"SELECT {group_column}, {packed} FROM ratings_rating"
            f" WHERE {group_column} IN ({_format_ids(batch)}) GROUP BY {group_column}"
        ):
            yield group_id, np.sort(_parse_integers(text))


def _unpack_ratings(packed: Int64Array) -> tuple[IdArray, ScoreArray]:
    return packed >> SCORE_BITS, (packed & (1 << SCORE_BITS) - 1).astype(np.int16)


def _fetch_columns(table: str, *columns: str) -> list[Int64Array]:
    (row,) = _fetch_rows(f"SELECT {', '.join(map(_build_aggregate_sql, columns))} FROM {table}")
    return list(map(_parse_integers, row))


def _fetch_rows(sql: str) -> list[tuple[Any, ...]]:
    """These queries run on every page, and the ORM takes ten times as long to build them."""
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def _format_ids(ids: Iterable[int]) -> str:
    return ", ".join(f"{pk:d}" for pk in ids)


def _build_aggregate_sql(expression: str) -> str:
    """One text of all the values is ten times faster to fetch than a row for each."""
    function = "GROUP_CONCAT" if connection.vendor == "sqlite" else "STRING_AGG"
    return f"{function}(CAST({expression} AS TEXT), ' ')"


def _parse_integers(text: str | None) -> Int64Array:
    return np.fromstring(text or "", np.int64, sep=" ")
