"""Which cars a member is asked to rate, and how many more ratings their matches need."""

from typing import NamedTuple

import numpy as np

from ratings.engine.data.matrix import Int64Array, RatingMatrix, find_indices
from ratings.models import Car

ANCHOR_COUNT = 4
MIN_RATING_COUNT_PER_CAR = 3
# `match` gives the cars that two people do not share the weight of up to ten shared ones.
TARGET_RATING_COUNT = 10
GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2


class RatingProgress(NamedTuple):
    rating_count: int
    target_count: int

    @property
    def missing_count(self) -> int:
        return max(self.target_count - self.rating_count, 0)


def get_rating_progress(rating_count: int) -> RatingProgress:
    """The target is `TARGET_RATING_COUNT`, or every car if the site has fewer."""
    if rating_count >= TARGET_RATING_COUNT:
        return RatingProgress(rating_count, TARGET_RATING_COUNT)
    return RatingProgress(rating_count, Car.objects.order_by()[:TARGET_RATING_COUNT].count())


def order_cars_to_rate(matrix: RatingMatrix, car_ids: Int64Array, account_id: int) -> Int64Array:
    """Return `car_ids` in an order that gives both overlap between members and coverage of cars.

    The `ANCHOR_COUNT` most rated cars come first. Everyone is offered them, so they stay the most
    rated. Two lists then alternate:

    - cars with fewer than `MIN_RATING_COUNT_PER_CAR` ratings, by id, rotated by the fractional
      part of `account_id` times the golden ratio. That low-discrepancy sequence spreads members
      evenly over the list, even if they all load the page before anyone has rated;
    - the other cars, by rating count times variance, descending.
    """
    car_ids = np.sort(car_ids)
    # The appended column of zeros is at MISSING_INDEX, for cars without ratings.
    moments = np.append(matrix.moments, np.zeros((3, 1), np.int64), axis=1)
    counts, sums, square_sums = moments[:, find_indices(matrix.car_ids, car_ids)]
    anchors, remaining = np.split(np.argsort(-counts, kind="stable"), [ANCHOR_COUNT])
    is_covered = counts[remaining] >= MIN_RATING_COUNT_PER_CAR

    uncovered, covered = np.sort(remaining[~is_covered]), remaining[is_covered]
    uncovered = np.roll(uncovered, -int(account_id * GOLDEN_RATIO_CONJUGATE % 1 * len(uncovered)))
    squared_deviations = square_sums[covered] - sums[covered] ** 2 / counts[covered]
    covered = covered[np.argsort(-squared_deviations, kind="stable")]

    ranks = np.concatenate([np.arange(len(uncovered)), np.arange(len(covered))])
    alternating = np.concatenate([uncovered, covered])[np.argsort(ranks, kind="stable")]
    return np.take(car_ids, np.concatenate([anchors, alternating]))
