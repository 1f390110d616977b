"""Top-N selection, for one person and for a group.

The candidate pool is the quarter of the candidates with the highest prediction. Within it, a
P3-style random walk favours the cars that the person is likely to consider. With m a car's
number of raters and n a person's number of ratings:

    w[person] = (Σ 1 / √m over the cars shared with the query)³ / n²
    z[car]    = Σ w over the car's raters / (m + 10)^¼

The list holds the highest prediction + s log(z / max z + 0.02), where s is the standard deviation
of the residuals, and is sorted by prediction.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    IndexArray,
    Int64Array,
    RatingMatrix,
    find_indices,
)
from ratings.engine.gaussian_process.cooccurrence import ResidualMatrix
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.gaussian_process.prior import GaussianProcessPrior
from ratings.engine.jit.decorators import jit_cached
from ratings.engine.jit.slices import get_column_range
from ratings.engine.ranking.explanation import explain_predictions
from ratings.engine.ranking.recommendation import DEFAULT_TOP_N, ExplainedPrediction

POOL_FRACTION = 0.25
WALK_FLOOR, WALK_SHRINKAGE = 0.02, 10


def recommend_top_n(
    posterior: GaussianProcessPosterior, limit: int, allowed_ids: Int64Array | None = None
) -> list[ExplainedPrediction[int, int]]:
    """Return up to `limit` explained predictions. A list under ten is a prefix of the top ten."""
    car_ids = select_top_n(posterior, max(limit, DEFAULT_TOP_N), allowed_ids)
    predictions = explain_predictions(posterior, car_ids)
    predictions.sort(key=lambda prediction: (-prediction.predicted, prediction.car))
    return predictions[:limit]


def select_top_n(
    posterior: GaussianProcessPosterior,
    limit: int,
    allowed_ids: Int64Array | None = None,
    pool_fraction: float = POOL_FRACTION,
) -> Int64Array:
    """Return the ids of up to `limit` unrated cars of `allowed_ids`, by descending prediction."""
    prior = posterior.prior
    cars = find_candidates(prior, allowed_ids)
    cars = cars[find_indices(posterior.car_ids, prior.car_ids[cars]) == MISSING_INDEX]
    predicted = posterior.predict(cars)
    pool = np.argsort(-predicted, kind="stable")[: max(int(len(cars) * pool_fraction), limit)]
    if len(pool) > limit:
        walk_scores = _compute_walk_scores(posterior, cars[pool])
        bonus = np.log(walk_scores / (walk_scores.max() or 1) + WALK_FLOOR)
        ranking_scores = predicted[pool] + prior.bias.noise_std / SCORE_SCALE * bonus
        pool = pool[np.sort(np.argsort(-ranking_scores, kind="stable")[:limit])]
    car_ids: Int64Array = prior.car_ids[cars[pool]]
    return car_ids


def find_candidates(prior: GaussianProcessPrior, allowed_ids: Int64Array | None) -> IndexArray:
    """Return the indices of the predictable cars of `allowed_ids`; None allows every car."""
    mask = prior.is_predictable[: len(prior.car_ids)]
    if allowed_ids is not None:
        mask = mask & np.isin(prior.car_ids, allowed_ids)
    return np.flatnonzero(mask).astype(np.int32)


def select_least_misery(
    posteriors: Iterable[GaussianProcessPosterior], limit: int, allowed_ids: Int64Array | None
) -> tuple[Int64Array, Float64Array, NDArray[np.bool_]]:
    """Return the ids of the `limit` cars with the highest minimum score; ties go by the sum.

    Also return the scores in points, and whether each is a rating rather than a prediction, both
    of shape (cars, people). The `posteriors` must share one prior.
    """
    columns = []
    for posterior in posteriors:
        cars = find_candidates(posterior.prior, allowed_ids)
        car_ids = posterior.prior.car_ids[cars]
        indices = find_indices(posterior.car_ids, car_ids)
        column, mask = (
            np.append(posterior.scores, 0)[indices] / SCORE_SCALE,
            indices != MISSING_INDEX,
        )
        column[~mask] = posterior.predict(cars[~mask])
        columns.append((column, mask))
    scores, is_rated = map(np.column_stack, zip(*columns, strict=True))
    order = np.lexsort((-scores.sum(axis=1), -scores.min(axis=1)))[:limit]
    return car_ids[order], scores[order], is_rated[order]


def compile_kernels() -> None:
    """Rank 100 dummy cars, because a list with few candidates does not run every kernel."""
    car_ids, scores = np.arange(100), np.zeros(100, np.int16)
    prior = GaussianProcessPrior.build(RatingMatrix.from_coo(car_ids, car_ids, scores))
    recommend_top_n(GaussianProcessPosterior(prior, 0, car_ids[:1], scores[:1]), DEFAULT_TOP_N)


def _compute_walk_scores(posterior: GaussianProcessPosterior, cars: IndexArray) -> Float64Array:
    kernel, rating_counts = posterior.kernel, posterior.prior.matrix.row_counts
    rater_counts = kernel.rater_counts
    sums = _walk_graph(kernel.residuals, kernel.rated_cars, cars, rater_counts, rating_counts)
    # If the walk ends at none of the cars, every rater gets the same weight.
    sums = sums if sums.any() else rater_counts[cars]
    return sums / (rater_counts[cars] + WALK_SHRINKAGE) ** 0.25


@jit_cached
def _walk_graph(
    matrix: ResidualMatrix,
    sources: IndexArray,
    targets: IndexArray,
    rater_counts: Float64Array,
    rating_counts: Int64Array,
) -> Float64Array:
    """Walk from the cars `sources` to people, and return Σ w for each of the cars `targets`."""
    weights, sums = np.zeros(len(rating_counts), np.float32), np.empty(len(targets))
    for car in sources:
        step = np.float32(max(rater_counts[car], 1) ** -0.5)
        for entry in get_column_range(matrix, car):
            weights[np.uint32(matrix.person_indices[entry])] += step
    for person in range(len(weights)):
        mean = weights[person] / np.float32(max(rating_counts[person], 1))
        weights[person] *= mean * mean * (person != matrix.excluded_index)
    for index in range(len(targets)):
        total = np.float32(0)
        for entry in get_column_range(matrix, targets[index]):
            total += weights[np.uint32(matrix.person_indices[entry])]
        sums[index] = total
    return sums
