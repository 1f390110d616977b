"""The three similarity measures between two people.

Each is a function of exact integer sums, with scores in hundredths of a point. `overlap_count` is
the number of cars that both people rated, and `ssd` the sum of squared differences over those cars,
in squared hundredths. The kernels compile these same functions, so every path gives the same float.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE

# One squared point, in squared hundredths.
SQUARED_SCORE_SCALE = SCORE_SCALE**2
# The count, sum and sum of squares of the pseudo-ratings 2 and 4, which everyone's moments include.
PRIOR_COUNT, PRIOR_SUM, PRIOR_SQUARE_SUM = 2, (2 + 4) * SCORE_SCALE, (4 + 16) * SQUARED_SCORE_SCALE
MAX_IMPUTED_COUNT = 10
# With fewer shared cars, Pearson is undefined and pages flag the match.
MIN_RELIABLE_OVERLAP = 3


class Measure(StrEnum):
    MATCH = "match"
    EUCLIDEAN = "euclidean"
    PEARSON = "pearson"


class ScoreMoments(NamedTuple):
    """The raw moments of all of one person's scores, in hundredths."""

    rating_count: int
    score_sum: int
    square_sum: int

    @classmethod
    def from_scores(cls, scores: NDArray[Any]) -> Self:
        wide_scores = scores.astype(np.int64)
        return cls(len(scores), int(wide_scores.sum()), int(wide_scores @ wide_scores))


def compute_euclidean(overlap_count: Any, ssd: Any) -> Any:
    """Return the article's score, 1 / (1 + d) with d in squared points, or 0 without overlap.

    The arguments are scalars or arrays. There is no square root.
    """
    return (overlap_count > 0) * SQUARED_SCORE_SCALE / (SQUARED_SCORE_SCALE + ssd)


def compute_match(overlap_count: Any, ssd: Any, first: Any, second: Any, car_count: int) -> Any:
    """Return 1 / (1 + D / 2), where D estimates the mean squared difference over all cars.

    D is the observed mean squared difference, shrunk towards the value g that the two people's
    smoothed means and variances predict for a car that they do not share. In points:

        g = (mean_a - mean_b)² + (variance_a + variance_b) / 2 + 1
        m = min(10, car_count - n), and at least 0
        D = (d + m g) / (n + m)

    Args:
        overlap_count: n, a scalar or an array.
        ssd: d in squared hundredths, of the same shape.
        first, second: The fields of `ScoreMoments`, each a scalar or of the same shape.
        car_count: The number of cars rated by anyone who is counted. If it is 0, n must not be.

    The fraction is cleared of denominators and divided once. Its terms are exact in float64 up to
    about 100 ratings per person, so equal fractions give equal floats and ties are exact.
    """
    count_a, count_b = first[0] + float(PRIOR_COUNT), second[0] + float(PRIOR_COUNT)
    sum_a, sum_b = first[1] + float(PRIOR_SUM), second[1] + float(PRIOR_SUM)
    scatter_a = count_a * (first[2] + PRIOR_SQUARE_SUM) - sum_a * sum_a
    scatter_b = count_b * (second[2] + PRIOR_SQUARE_SUM) - sum_b * sum_b
    mean_difference = sum_a * count_b - sum_b * count_a
    denominator = 2 * (count_a * count_b) * (count_a * count_b)
    expected_numerator = (
        2 * mean_difference * mean_difference
        + (scatter_a * (count_b * count_b) + scatter_b * (count_a * count_a))
        + SQUARED_SCORE_SCALE * denominator
    )
    imputed_count = np.minimum(np.maximum(car_count - overlap_count, 0), MAX_IMPUTED_COUNT)
    weight = 2 * SQUARED_SCORE_SCALE * (overlap_count + imputed_count) * denominator
    return weight / (weight + (ssd * denominator + imputed_count * expected_numerator))


def compute_pearson(
    overlap_count: int, sum_x: int, sum_y: int, sum_xx: int, sum_yy: int, sum_xy: int
) -> float:
    """Return the Pearson correlation of two people's scores x and y over their shared cars.

    It is NaN below `MIN_RELIABLE_OVERLAP` cars, or if either person's scores are all equal.
    """
    scatter_x = float(overlap_count * sum_xx - sum_x * sum_x)
    scatter_y = float(overlap_count * sum_yy - sum_y * sum_y)
    if overlap_count < MIN_RELIABLE_OVERLAP or scatter_x == 0 or scatter_y == 0:
        return math.nan
    scatter_xy = float(overlap_count * sum_xy - sum_x * sum_y)
    return math.copysign(math.sqrt(scatter_xy * scatter_xy / (scatter_x * scatter_y)), scatter_xy)


@dataclass(frozen=True)
class PairSimilarity:
    """Every measure for one pair of people. `shared` is the overlap count."""

    shared: int
    ssd: int
    match: float
    pearson: float | None = None

    @classmethod
    def from_sums(cls, sums: list[int], match: float) -> Self:
        """`sums` holds the arguments of `compute_pearson`."""
        overlap_count, _sum_x, _sum_y, sum_xx, sum_yy, sum_xy = sums
        pearson, ssd = compute_pearson(*sums), sum_xx - 2 * sum_xy + sum_yy
        return cls(overlap_count, ssd, match, None if math.isnan(pearson) else pearson)

    @property
    def euclidean(self) -> float:
        return float(compute_euclidean(self.shared, self.ssd))

    @property
    def gap(self) -> float:
        """The root mean square difference over the shared cars, in points."""
        return math.sqrt(self.ssd / SQUARED_SCORE_SCALE / max(self.shared, 1))


class MatchTerms(NamedTuple):
    """The inputs of `compute_match`, for display. `ssd` is in squared points."""

    overlap_count: int
    ssd: Decimal
    first: ScoreMoments
    second: ScoreMoments
    car_count: int

    @property
    def imputed_count(self) -> int:
        return min(MAX_IMPUTED_COUNT, self.car_count - self.overlap_count)
