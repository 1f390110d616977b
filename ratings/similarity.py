"""Exact, current neighbour lists and comparisons for `Person` instances.

The formulas, including the article's, are in `engine.measures`. `snapshot` loads the ratings into
arrays, and `engine.search` finds the best scores among them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings import engine, snapshot
from ratings.constants import SCORE_SCALE
from ratings.db.pagination import load_objects
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    IdArray,
    IndexArray,
    Int64Array,
    RatingMatrix,
    find_indices,
)
from ratings.engine.measures import (
    SQUARED_SCORE_SCALE,
    MatchTerms,
    Measure,
    PairSimilarity,
    ScoreMoments,
    compute_match,
)
from ratings.models import Car, Neighbours, Person
from ratings.snapshot import Snapshot
from ratings.utils.progress import ProgressCallback, ignore_progress

# The length of a stored list, and the default length of any other.
DEFAULT_NEIGHBOUR_COUNT = 20
# One neighbour in a stored list. A change here needs a migration that deletes the stored lists.
ENTRY_DTYPE = np.dtype([("person", "<i8"), ("shared", "<i4"), ("ssd", "<i8"), ("match", "<f8")])
LIST_BATCH_SIZE = 5000
# With fewer ratings, computing a list is faster than querying for the stored one.
MIN_RATING_COUNT_FOR_STORED_LISTS = 100_000

type SimilarityById = dict[int, PairSimilarity]


@dataclass(frozen=True)
class Neighbour:
    person: Person
    likeness: PairSimilarity


class SharedCar(NamedTuple):
    car: Car
    first: Decimal
    second: Decimal

    @property
    def gap(self) -> Decimal:
        return abs(self.first - self.second)

    @property
    def square(self) -> Decimal:
        return self.gap**2


@dataclass(frozen=True)
class Comparison:
    """Two people's similarity. A slice gives their shared cars, smallest difference first."""

    likeness: PairSimilarity
    terms: MatchTerms
    # (shared cars, 3): a car's id and the two scores in hundredths.
    rows: Int64Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: slice) -> list[SharedCar]:
        cars = load_objects(Car.objects.all(), self.rows[indices, 0])
        return [
            SharedCar(cars[car_id], Decimal(first) / SCORE_SCALE, Decimal(second) / SCORE_SCALE)
            for car_id, first, second in self.rows[indices].tolist()
            if car_id in cars
        ]


def most_similar(
    person: Person, by: Measure = Measure.MATCH, limit: int = DEFAULT_NEIGHBOUR_COUNT
) -> list[Neighbour]:
    """Return the best `limit` neighbours. Ties go to more shared cars, then to the lower id."""
    return find_neighbour_lists([person], by, limit)[0]


def find_neighbour_lists(
    people: Sequence[Person], by: Measure, limit: int
) -> list[list[Neighbour]]:
    """Return `most_similar` for each of `people`, in as many queries as for one."""
    state = snapshot.get_snapshot()
    arguments = tuple(person.pk for person in people), Measure(by), max(limit, 1)
    if limit > DEFAULT_NEIGHBOUR_COUNT:  # Long lists would take too much memory in the cache.
        return _attach_people(_search_neighbours(state, *arguments))
    return _attach_people(state.memoize(_search_neighbours, *arguments))


def find_similar_to_ratings(
    scores: Mapping[int, int], by: Measure = Measure.MATCH, limit: int = DEFAULT_NEIGHBOUR_COUNT
) -> list[Neighbour]:
    """Return `most_similar` for a hidden person with these `scores`: hundredths by car id."""
    matrix, car_ids = snapshot.get_matrix(), np.array(sorted(scores), np.int64)
    values = np.array([scores[car_id] for car_id in car_ids.tolist()], np.int16)
    query = matrix.build_queries(
        np.array([MISSING_INDEX]), np.array([len(scores)]), car_ids, values
    )
    return _attach_people(engine.search.find_neighbours(matrix, query, Measure(by), limit))[0]


def find_opposite(person: Person) -> Neighbour | None:
    """Return the neighbour with the lowest match, or None if `person` has fewer than two."""
    matrix = snapshot.get_matrix()
    query = matrix.build_queries(np.array([person.pk]), *snapshot.fetch_ratings([person.pk]))
    (lowest,) = _attach_people(engine.search.find_neighbours(matrix, query, Measure.MATCH, 2, -1))
    return lowest[0] if len(lowest) > 1 else None


def compare(first: Person, second: Person) -> Comparison:
    """Compare any two people, counted or not."""
    counts, car_ids, scores = snapshot.fetch_ratings([first.pk, second.pk])
    first_cars, second_cars = np.split(car_ids, counts[:1])
    first_scores, second_scores = np.split(scores.astype(np.int64), counts[:1])
    shared_ids, *indices = np.intersect1d(first_cars, second_cars, True, return_indices=True)
    x, y, overlap_count = first_scores[indices[0]], second_scores[indices[1]], len(shared_ids)

    ssd = int((x - y) @ (x - y))
    moments = ScoreMoments.from_scores(first_scores), ScoreMoments.from_scores(second_scores)
    car_count = max(len(snapshot.get_matrix().car_ids), overlap_count, 1)
    sums = np.array([overlap_count, x.sum(), y.sum(), x @ x, y @ y, x @ y]).tolist()
    return Comparison(
        PairSimilarity.from_sums(
            sums, float(compute_match(overlap_count, ssd, *moments, car_count))
        ),
        MatchTerms(overlap_count, Decimal(ssd) / SQUARED_SCORE_SCALE, *moments, car_count),
        np.column_stack([shared_ids, x, y])[np.lexsort((-(x + y), abs(x - y)))],
    )


def recompute(progress: ProgressCallback = ignore_progress) -> int:
    """Store everyone's list, and return their number. They are served until a rating changes."""
    state = snapshot.get_snapshot()
    # The search runs here, before the transaction, so that no writer waits for it.
    batches = iter_neighbour_batches(state.matrix, progress)
    lists = (
        (person_id, entries[:length].tobytes())
        for ids, lengths, rows in batches
        for person_id, length, entries in zip(ids.tolist(), lengths.tolist(), rows, strict=True)
    )
    return Neighbours.objects.replace_all(lists, state.revision)


def iter_neighbour_batches(
    matrix: RatingMatrix, progress: ProgressCallback = ignore_progress
) -> Iterator[tuple[IdArray, Int64Array, NDArray[Any]]]:
    """Search at once, then yield person ids, list lengths and padded rows of `ENTRY_DTYPE`."""
    top_k = engine.search.find_top_k(matrix, None, Measure.MATCH, DEFAULT_NEIGHBOUR_COUNT, progress)

    def build_batch(rows: Int64Array) -> tuple[IdArray, Int64Array, NDArray[Any]]:
        indices = top_k.neighbour_indices[rows]
        entries = np.empty(indices.shape, ENTRY_DTYPE)
        entries["person"], entries["match"] = matrix.person_ids[indices], top_k.scores[rows]
        entries["shared"], entries["ssd"] = top_k.overlap_counts[rows], top_k.ssds[rows]
        return matrix.person_ids[rows], (indices != MISSING_INDEX).sum(axis=1), entries

    raters = np.flatnonzero(matrix.row_counts)
    return map(build_batch, np.array_split(raters, len(raters) // LIST_BATCH_SIZE + 1))


def load_stored_neighbours(stored: Neighbours) -> list[Neighbour]:
    """Return a stored list, current or not, without anyone who is no longer counted."""
    similarities = {
        person_id: PairSimilarity(overlap_count, ssd, match)
        for person_id, overlap_count, ssd, match in np.frombuffer(
            stored.entries, ENTRY_DTYPE
        ).tolist()
        if snapshot.get_snapshot().is_counted(person_id)
    }
    return _attach_people([similarities])[0]


def is_current(stored: Neighbours) -> bool:
    return stored.basis == snapshot.get_snapshot().revision


def explain_empty_neighbours(person: Person, by: Measure = Measure.MATCH) -> str:
    if not person.ratings.exists():
        return _("No ratings yet, so there is nothing to compare.")
    if by == Measure.PEARSON and most_similar(person, limit=1):
        return _(
            "Pearson is not defined for anyone here: it needs three cars in common, "
            "and scores that vary on both sides."
        )
    return _("Nobody else has rated any of the same cars yet.")


def _search_neighbours(
    state: Snapshot, person_ids: tuple[int, ...], by: Measure, limit: int
) -> list[SimilarityById]:
    matrix = state.matrix
    queries = matrix.build_queries(
        np.array(person_ids, np.int64), *snapshot.fetch_ratings(person_ids)
    )
    if (
        by == Measure.MATCH
        and (indices := _load_stored_indices(state, person_ids, limit)) is not None
    ):
        return engine.search.compare_with_people(matrix, queries, indices)
    return engine.search.find_neighbours(matrix, queries, by, limit)


def _load_stored_indices(
    state: Snapshot, person_ids: Sequence[int], limit: int
) -> IndexArray | None:
    """Return the neighbours' matrix indices, or None unless each person has a current list."""
    if limit > DEFAULT_NEIGHBOUR_COUNT or state.matrix.size < MIN_RATING_COUNT_FOR_STORED_LISTS:
        return None
    lists = load_objects(
        Neighbours.objects.filter(basis=state.revision).only("entries"), person_ids
    )
    if len(lists) < len(person_ids):
        return None
    indices = np.full((len(lists), limit), MISSING_INDEX, np.int32)
    for row, stored in zip(indices, lists.values(), strict=True):
        neighbour_ids = np.frombuffer(stored.entries, ENTRY_DTYPE)["person"][:limit]
        row[: len(neighbour_ids)] = find_indices(state.matrix.person_ids, neighbour_ids)
    return indices


def _attach_people(lists: list[SimilarityById]) -> list[list[Neighbour]]:
    """Skip anyone who was hidden or deleted after the ratings were read."""
    people = load_objects(Person.objects.exclude_hidden().select_labels(), set().union(*lists))
    return [
        [Neighbour(people[pk], likeness) for pk, likeness in similarities.items() if pk in people]
        for similarities in lists
    ]
