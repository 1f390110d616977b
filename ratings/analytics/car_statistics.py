"""Statistics of each car's ratings, over the people who are counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from django.db.models import F, QuerySet
from numpy.typing import NDArray

from ratings import snapshot
from ratings.constants import MAX_SCORE, SCALED_MIDPOINT, SCORE_SCALE
from ratings.db.pagination import OrderedObjects
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    IdArray,
    ScoreArray,
    find_index,
    find_indices,
)
from ratings.models import Car, Person, Rating
from ratings.models.core import CarQuerySet
from ratings.snapshot import Snapshot

# To be ranked, a car needs a tenth of the ratings of the most rated one, within these bounds.
REQUIRED_RATING_COUNT_BOUNDS = 3, 20
HISTOGRAM_BIN_WIDTH = SCORE_SCALE // 2
MIN_BAR_HEIGHT = 3
EXTREME_RATER_COUNT = 6
MAX_LEADER_COUNT = 500
# With more raters than this, ordering ties by name would slow the page.
MAX_NAME_SORTED_RATER_COUNT = 2000

# Indexed by a score in hundredths.
_DECIMAL_SCORES = np.array([Decimal(n) / SCORE_SCALE for n in range(MAX_SCORE * SCORE_SCALE + 1)])


class CarOrder(StrEnum):
    RATING = "rating"
    COUNT = "count"
    DIVISIVE = "divisive"
    NAME = "name"


class HistogramBar(NamedTuple):
    score: Decimal
    rating_count: int
    # In percent of the tallest bar.
    height: int


@dataclass(frozen=True)
class CarSummary:
    car: Car
    count: int = 0
    mean: float | None = None
    # The standard deviation, in points.
    spread: float | None = None
    histogram: Sequence[HistogramBar] = ()
    # Whether it has enough ratings to be ranked by its mean or its spread.
    is_ranked: bool = False


class ExtremeRaters(NamedTuple):
    # Each has the attribute `score`.
    people: list[Person]
    # How many more people gave the same score as the last of them.
    tie_count: int


class CarStatistics:
    """The current statistics of every rated car, as arrays over the matrix's cars."""

    def __init__(self) -> None:
        self._state = snapshot.get_snapshot()
        self._matrix = self._state.matrix
        counts, sums, square_sums = self._matrix.moments
        # One division of integers each, so that equal values tie exactly.
        self._values: dict[CarOrder, Float64Array] = {
            CarOrder.COUNT: counts,
            CarOrder.RATING: sums / (SCORE_SCALE * counts),
            CarOrder.DIVISIVE: (counts * square_sums - sums**2) / (SCORE_SCALE * counts) ** 2,
        }
        self.required_rating_count = int(
            np.clip(counts.max(initial=0) // 10, *REQUIRED_RATING_COUNT_BOUNDS)
        )

    def rank_cars(self, order: CarOrder, cars: CarQuerySet) -> OrderedObjects[Car]:
        """Sort `cars` by `order`, then by rating count, stably. Unranked cars come last."""
        ids = np.fromiter(cars.values_list("pk", flat=True), np.int64)
        if order != CarOrder.NAME:
            indices = find_indices(self._matrix.car_ids, ids)
            counts = np.append(self._matrix.counts, 0)[indices]
            values = np.append(self._values[order], 0)[indices]
            ids = ids[np.lexsort((-counts, -values, counts < self.required_rating_count))]
        return OrderedObjects(Car.objects.all(), ids)

    def find_leaders(self, order: CarOrder) -> list[CarSummary]:
        """Return the ranked cars that tie for the highest value, unless that is 0."""
        values = self._values[order] * (self._matrix.counts >= self.required_rating_count)
        ids = self._matrix.car_ids[(values > 0) & (values == values.max(initial=0))]
        cars = Car.objects.only("name").filter(pk__in=ids[:MAX_LEADER_COUNT].tolist())
        return self.summarize_cars(list(cars))

    def summarize_cars(self, cars: Sequence[Car]) -> list[CarSummary]:
        indices = find_indices(self._matrix.car_ids, np.array([car.pk for car in cars], np.int64))
        return list(map(self._summarize_car, cars, indices.tolist(), strict=True))

    def get_raters(self, car: Car) -> OrderedObjects[Person]:
        """Return the raters of `car`, highest score first. Each has the attribute `score`."""
        indices, scores = self._matrix.get_column(find_index(self._matrix.car_ids, car.pk))
        ids = self._matrix.person_ids[indices]
        if len(ids) <= MAX_NAME_SORTED_RATER_COUNT:
            ids_by_name = Person.objects.filter(ratings__car=car).values_list("pk", flat=True)
            order = find_indices(ids, np.fromiter(ids_by_name, np.int64))
            ids, scores = (array[order[order != MISSING_INDEX]] for array in (ids, scores))
        return _sort_raters(ids, scores, -scores)

    def _summarize_car(self, car: Car, index: int) -> CarSummary:
        if index == MISSING_INDEX:
            return CarSummary(car)
        count = int(self._matrix.counts[index])
        return CarSummary(
            car,
            count,
            mean=float(self._values[CarOrder.RATING][index]),
            spread=float(self._values[CarOrder.DIVISIVE][index] ** 0.5),
            histogram=self._state.memoize(_build_histogram, index),
            is_ranked=count >= self.required_rating_count,
        )


def find_extreme_raters(raters: OrderedObjects[Person]) -> tuple[ExtremeRaters, ExtremeRaters]:
    """Split the result of `get_raters` into the highest above the midpoint, and the lowest."""
    scores = raters.annotations["scaled_score"]

    def select_extreme(is_included: NDArray[np.bool_], sign: int) -> ExtremeRaters:
        group = _sort_raters(
            raters.ids[is_included], scores[is_included], sign * scores[is_included]
        )
        listed, rest = np.split(group.annotations["scaled_score"], [EXTREME_RATER_COUNT])
        return ExtremeRaters(group[:EXTREME_RATER_COUNT], int(np.isin(rest, listed[-1:]).sum()))

    return select_extreme(scores > SCALED_MIDPOINT, -1), select_extreme(
        scores <= SCALED_MIDPOINT, 1
    )


def get_ratings_with_notes(car: Car) -> QuerySet[Rating]:
    """Return the counted ratings of `car` that have a note, latest first."""
    ratings = car.ratings.filter(snapshot.build_counted_filter("person"), note__gt="")
    return ratings.select_related("person").order_by(F("rated_at").desc(nulls_last=True), "-pk")


def _sort_raters(ids: IdArray, scores: ScoreArray, keys: ScoreArray) -> OrderedObjects[Person]:
    order = np.argsort(keys, stable=True)
    annotations = {"scaled_score": scores[order], "score": _DECIMAL_SCORES[scores[order]]}
    return OrderedObjects(Person.objects.exclude_hidden().select_labels(), ids[order], annotations)


def _build_histogram(state: Snapshot, car_index: int) -> list[HistogramBar]:
    """Count a car's ratings by the nearest half point."""
    _indices, scores = state.matrix.get_column(car_index)
    bin_scores = _DECIMAL_SCORES[::HISTOGRAM_BIN_WIDTH]
    bins = (scores + HISTOGRAM_BIN_WIDTH // 2) // HISTOGRAM_BIN_WIDTH
    counts = np.bincount(bins, minlength=len(bin_scores)).tolist()
    return [
        HistogramBar(score, count, count and max(round(100 * count / max(counts)), MIN_BAR_HEIGHT))
        for score, count in zip(bin_scores, counts, strict=True)
    ]
