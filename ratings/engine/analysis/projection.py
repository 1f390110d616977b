"""People as points on a plane, by principal component analysis (PCA) of their ratings.

For complete ratings this equals classical multidimensional scaling of the article's distance, √d.
Missing ratings are first imputed by probabilistic PCA:

    score[person, car] = mean[car] + z[person] · factors[car] + noise

It is fitted by expectation-maximisation, with z ~ N(0, I) and a ridge penalty on the factors.
All scores and coordinates here are in points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import Float64Array, IdArray, find_indices

MAX_PROJECTED_CAR_COUNT = 200
FACTOR_COUNT = 3
ITERATION_COUNT = 15
# Each car's mean and factors are damped as if by this many more ratings.
CAR_SHRINKAGE = 3
# The share of the variance around the car means that is taken to be noise.
NOISE_SHARE = 0.5
MAX_SWAP_VARIANCE_RATIO = 1.5
# A smaller sum of squares is rounding error: one rating that differs by 0.01 gives 1e-4.
MIN_SUM_OF_SQUARES = 1e-9


class PcaProjection(NamedTuple):
    """Each array has a row for each of `car_ids`, which ascends."""

    car_ids: IdArray
    # The imputation model. `factors` is (cars, factors), in units of the noise's deviation.
    means: Float64Array
    factors: Float64Array
    # The mean of the imputed scores, which maps to the origin.
    centre: Float64Array
    # (cars, 2): the loadings. An axis along which nobody differs is all zeros.
    axes: Float64Array


def fit_projection(ratings: RatingTriples) -> tuple[PcaProjection, float]:
    """Return the projection, and the share of the variance of the observed scores that it explains.

    It covers the most rated cars of the largest group of people who are connected by shared cars.
    Distances to anyone outside that group would rest on no data.
    """
    car_ids, counts = np.unique(ratings.cars, return_counts=True)
    car_ids = np.sort(car_ids[np.argsort(-counts, stable=True)[:MAX_PROJECTED_CAR_COUNT]])
    _person_ids, scores, is_rated = _build_table(ratings, car_ids)
    rows = _find_largest_component(is_rated)
    columns = is_rated[rows].any(axis=0)
    scores, is_rated = scores[rows][:, columns], is_rated[rows][:, columns]

    means, factors = _fit_factors(scores, is_rated)
    imputed = _impute_scores(scores, is_rated, means, factors)
    centre = imputed.mean(axis=0)
    offsets = imputed - centre
    axes, _norms = _compute_principal_axes(offsets, 2)
    # Imputed scores are smoother than observed ones, so they would inflate the share.
    residual = np.square(offsets - offsets @ axes @ axes.T)[is_rated].sum()
    total = max(np.square(offsets)[is_rated].sum(), MIN_SUM_OF_SQUARES)
    projection = PcaProjection(car_ids[columns], means, factors, centre, axes)
    return projection, max(0.0, float(1 - residual / total))


def project_people(
    projection: PcaProjection, ratings: RatingTriples
) -> tuple[IdArray, Float64Array]:
    """Return the ids and (people, 2) coordinates of the raters of the projection's cars."""
    person_ids, scores, is_rated = _build_table(ratings, projection.car_ids)
    imputed = _impute_scores(scores, is_rated, projection.means, projection.factors)
    return person_ids, (imputed - projection.centre) @ projection.axes


def align_projection(
    projection: PcaProjection, reference: PcaProjection, ratings: RatingTriples
) -> PcaProjection:
    """Reflect or swap the axes, so that people's coordinates correlate with those in `reference`.

    An eigenvector's sign is arbitrary, and any fixed convention flips for some small change.
    """
    (ids, points), (reference_ids, reference_points) = (
        project_people(candidate, ratings) for candidate in (projection, reference)
    )
    common_ids, rows, reference_rows = np.intersect1d(ids, reference_ids, return_indices=True)
    if not len(common_ids):
        return projection
    correlations = _standardize_columns(points[rows]).T @ _standardize_columns(
        reference_points[reference_rows]
    )
    # The axes are swapped only if they are clearly the same two, and of similar variance.
    should_swap = abs(correlations[::-1]).trace() > max(abs(correlations).trace(), 1)
    should_swap &= points[:, 0].var() < MAX_SWAP_VARIANCE_RATIO * points[:, 1].var()
    transform = np.eye(2)[:: -1 if should_swap else 1] * np.where(correlations < 0, -1, 1)
    return projection._replace(axes=projection.axes @ transform)


def _build_table(
    ratings: RatingTriples, car_ids: IdArray
) -> tuple[IdArray, Float64Array, NDArray[np.bool_]]:
    """Return the ids of the raters of `car_ids`, their (people, cars) scores, and its mask."""
    ratings = ratings.select_rows(np.isin(ratings.cars, car_ids))
    person_ids, rows = np.unique(ratings.people, return_inverse=True)
    scores = np.full((len(person_ids), len(car_ids)), np.nan)
    scores[rows, find_indices(car_ids, ratings.cars)] = ratings.scores / SCORE_SCALE
    return person_ids, np.nan_to_num(scores), ~np.isnan(scores)


def _find_largest_component(is_rated: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return a mask of people, by label propagation over the bipartite graph of people and cars."""
    labels = np.arange(len(is_rated))
    while True:
        car_labels = (is_rated * labels[:, None]).max(axis=0)
        previous, labels = labels, (is_rated * car_labels).max(axis=1)
        if (labels == previous).all():
            is_member: NDArray[np.bool_] = labels == np.bincount(labels).argmax()
            return is_member


def _fit_factors(
    scores: Float64Array, is_rated: NDArray[np.bool_]
) -> tuple[Float64Array, Float64Array]:
    mean, weights = scores[is_rated].mean(), is_rated.astype(float)
    counts = weights.sum(axis=0)
    means = mean + ((scores - mean) * weights).sum(axis=0) / (counts + CAR_SHRINKAGE)
    residuals = (scores - means) * weights
    noise_variance = NOISE_SHARE * np.square(residuals).sum() / counts.sum()
    residuals /= np.sqrt(max(noise_variance, MIN_SUM_OF_SQUARES))
    axes, norms = _compute_principal_axes(residuals, FACTOR_COUNT)
    factors = axes * norms / np.sqrt(counts.mean())
    for _ in range(ITERATION_COUNT):
        latents, covariances = _solve_ridge(weights, residuals, factors, 1)
        factors, _ = _solve_ridge(weights.T, residuals.T, latents, CAR_SHRINKAGE, covariances)
    return means, factors


def _solve_ridge(
    weights: Float64Array,
    targets: Float64Array,
    features: Float64Array,
    penalty: float,
    feature_covariances: Float64Array | float = 0,
) -> tuple[Float64Array, Float64Array]:
    """Regress each row of `targets` on `features`, over the columns where `weights` is 1.

    Return the posterior means (rows, factors) and covariances (rows, factors, factors).
    """
    products = features[:, :, None] * features[:, None] + feature_covariances
    covariances = np.linalg.inv(np.tensordot(weights, products, 1) + penalty * np.eye(FACTOR_COUNT))
    return np.matvec(covariances, targets @ features), covariances


def _impute_scores(
    scores: Float64Array, is_rated: NDArray[np.bool_], means: Float64Array, factors: Float64Array
) -> Float64Array:
    latents, _ = _solve_ridge(is_rated.astype(float), (scores - means) * is_rated, factors, 1)
    return np.where(is_rated, scores, means + latents @ factors.T)


def _compute_principal_axes(table: Float64Array, count: int) -> tuple[Float64Array, Float64Array]:
    """Return the first `count` right singular vectors and values, padded with zeros."""
    squares, vectors = np.linalg.eigh(table.T @ table)
    indices = np.flatnonzero(squares > MIN_SUM_OF_SQUARES)[::-1][:count]
    axes, norms = np.zeros((len(squares), count)), np.zeros(count)
    axes[:, : len(indices)], norms[: len(indices)] = vectors[:, indices], np.sqrt(squares[indices])
    # By convention, each axis points towards its largest loadings.
    return axes * np.where((axes**3).sum(axis=0) < 0, -1, 1), norms


def _standardize_columns(points: Float64Array) -> Float64Array:
    offsets: Float64Array = points - points.mean(axis=0)
    offsets /= np.sqrt(np.square(offsets).sum(axis=0) + MIN_SUM_OF_SQUARES)
    return offsets
