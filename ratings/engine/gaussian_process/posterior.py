"""Gaussian process regression over the cars, for one person.

With y the person's scores minus the car baselines, K the kernel and σ² the noise variance,

    β        = (K[rated, rated] + σ² I)⁻¹ K[rated, car]
    mean     = baseline[car] + β · y
    variance = K[car, car] − β · K[rated, car] + σ²

Each term of β · y is the contribution of one rating. See Rasmussen and Williams, Gaussian
Processes for Machine Learning, chapter 2.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.engine.data.matrix import (
    Float64Array,
    IndexArray,
    Int64Array,
    ScoreArray,
    find_indices,
)
from ratings.engine.gaussian_process.kernel import CovarianceKernel
from ratings.engine.gaussian_process.linear_algebra import (
    is_positive_definite,
    solve_conjugate_gradient,
)
from ratings.engine.gaussian_process.prior import GaussianProcessPrior

Z_SCORE_80 = 1.2816
# The weight, in ratings, of the site's noise variance in the estimate of a person's.
VARIANCE_SHRINKAGE = 5
MIN_VARIANCE = 0.1
# With more ratings, K[rated, rated] is not built. The mean then comes from conjugate gradients,
# and β from the LOCAL_CAR_COUNT rated cars that covary most with the predicted car.
MAX_DENSE_RATING_COUNT, LOCAL_CAR_COUNT = 1000, 64
# The diagonal correction is multiplied by the decay until K is positive definite by this margin.
CORRECTION_MARGIN, CORRECTION_DECAY = 1.05, 0.7


class PredictiveDistribution(NamedTuple):
    """In points. `low` and `high` bound the central 80% interval. Each has shape (cars,)."""

    predicted: Float64Array
    low: Float64Array
    high: Float64Array
    # β and K[cars, rated], both of shape (cars, rated cars).
    beta: Float64Array
    covariance: Float64Array


class GaussianProcessPosterior:
    def __init__(
        self, prior: GaussianProcessPrior, person_id: int, car_ids: Int64Array, scores: ScoreArray
    ) -> None:
        """Condition `prior` on `scores` (hundredths) for the ascending `car_ids`.

        `person_id` need not be in the prior's matrix. If it is, its row there is ignored.
        """
        self.prior, self.person_id, self.car_ids, self.scores = prior, person_id, car_ids, scores
        self.rated_cars = find_indices(prior.car_ids, car_ids)
        self.kernel = CovarianceKernel(prior, person_id, self.rated_cars)
        # y, in points.
        self.deviations = scores / SCORE_SCALE - self.get_baselines(self.rated_cars)
        self.person_bias = float(
            self.deviations.sum() / (len(scores) + prior.bias.person_shrinkage)
        )
        self._noise = prior.hyperparameters.noise + self.kernel.compute_bias_variance(
            self.rated_cars
        )

    def exclude_rating(self, car_id: int) -> GaussianProcessPosterior:
        """Return the posterior, and its prior, as if the person had not rated `car_id`."""
        prior, mask = self.prior, self.car_ids != car_id
        if mask.all():
            return self
        matrix = prior.matrix.replace_rating(self.person_id, car_id, None)
        prior = GaussianProcessPrior.build(matrix, prior.tags, prior.hyperparameters, prior)
        return GaussianProcessPosterior(
            prior, self.person_id, self.car_ids[mask], self.scores[mask]
        )

    def get_baselines(self, cars: IndexArray) -> Float64Array:
        """Return mean + car_bias in points, without this person's ratings."""
        return clip_to_scale(self.kernel.residuals.car_baselines[cars].astype(float) / SCORE_SCALE)

    def predict(self, cars: IndexArray) -> Float64Array:
        """Return the mean in points for the indices `cars`, in one pass over their ratings."""
        return clip_to_scale(
            self.get_baselines(cars) + self.kernel.multiply_vector(cars, self._alpha)
        )

    def predict_distribution(self, cars: IndexArray) -> PredictiveDistribution:
        """Return the mean, the interval and β for the indices `cars`."""
        kernel, (_matrix, correction_weight) = self.kernel, self._training_covariance
        cross_covariance, beta = self._compute_beta(cars)
        predicted = clip_to_scale(
            self.get_baselines(cars) + (cross_covariance * self._alpha).sum(axis=1)
        )
        variance = kernel.compute_diagonal(cars, correction_weight)
        variance += self.prior.hyperparameters.noise - (cross_covariance * beta).sum(axis=1)
        variance = variance.clip(MIN_VARIANCE) + kernel.compute_bias_variance(cars)
        # K is in units of the person's noise variance, estimated from yᵀ (K + σ² I)⁻¹ y.
        site_variance = (self.prior.bias.noise_std / SCORE_SCALE) ** 2
        person_variance = (self.deviations @ self._alpha + VARIANCE_SHRINKAGE * site_variance) / (
            len(self.scores) + VARIANCE_SHRINKAGE
        )
        margin = Z_SCORE_80 * np.sqrt(variance * person_variance)
        low, high = clip_to_scale(predicted - margin), clip_to_scale(predicted + margin)
        return PredictiveDistribution(predicted, low, high, beta, cross_covariance)

    @cached_property
    def _alpha(self) -> Float64Array:
        """α = (K[rated, rated] + σ² I)⁻¹ y, so that β · y = K[car, rated] · α."""
        matrix, _correction_weight = self._training_covariance
        if matrix is not None:
            return np.linalg.solve(matrix, self.deviations)
        kernel, rated = self.kernel, self.rated_cars
        return solve_conjugate_gradient(
            lambda vector: kernel.multiply_vector(rated, vector) + self._noise * vector,
            self.deviations,
        )

    @cached_property
    def _training_covariance(self) -> tuple[Float64Array | None, float]:
        """K[rated, rated] + σ² I, and the weight of the diagonal correction applied to it."""
        rated, hyperparameters = self.rated_cars, self.prior.hyperparameters
        if len(rated) > MAX_DENSE_RATING_COUNT:
            return None, 0
        matrix = self.kernel.compute_covariance(rated, rated, hyperparameters)
        diagonal, correction = (
            matrix.diagonal() + self._noise,
            self.kernel.compute_rated_correction(),
        )
        weight = hyperparameters.diagonal_correction
        while not (self._noise > weight * correction).all():
            np.fill_diagonal(matrix, diagonal - CORRECTION_MARGIN * weight * correction)
            if is_positive_definite(matrix):
                break
            weight *= CORRECTION_DECAY
        np.fill_diagonal(matrix, diagonal - weight * correction)
        return matrix, weight

    def _compute_beta(self, cars: IndexArray) -> tuple[Float64Array, Float64Array]:
        """Return K[`cars`, rated] and β, both of shape (`cars`, rated cars)."""
        kernel, weights = self.kernel, self.prior.hyperparameters
        matrix, _correction_weight = self._training_covariance
        # The cost grows with the number of columns, so the usually shorter list goes there.
        cross_covariance = kernel.compute_covariance(self.rated_cars, cars, weights).T
        if matrix is not None:
            return cross_covariance, np.linalg.solve(matrix, cross_covariance.T).T
        beta = np.zeros_like(cross_covariance)
        for row, covariances in zip(beta, cross_covariance, strict=True):
            local = np.argsort(-abs(covariances), kind="stable")[:LOCAL_CAR_COUNT]
            local_cars = self.rated_cars[local]
            matrix = kernel.compute_covariance(local_cars, local_cars, weights)
            row[local] = np.linalg.solve(matrix + np.diag(self._noise[local]), covariances[local])
        return cross_covariance, beta


def clip_to_scale(points: Float64Array) -> Float64Array:
    return points.clip(0, MAX_SCORE)
