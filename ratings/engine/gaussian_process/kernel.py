"""The Gaussian process kernel K: the covariance of one person's scores for cars i and j.

K is the sum of these terms, each multiplied by the hyperparameter of that name:

    person_bias          1
    car_bias             car_bias[i] car_bias[j] / s²
    popularity           p[i] p[j], where p is log(1 + m), centred over the person's cars
    residual_covariance  scale[i] scale[j] Σ e[i] e[j], over the people who rated both
    cooccurrence         scale[i] scale[j] times the number of people who rated both
    tags                 the cosine of the two tag vectors

s is the standard deviation of the residuals, e a residual divided by s, and m a car's number of
raters. scale = (m̄ + 30)^¼ / (m + 30)^¾ for a typical m̄. It lies between the cosine's 1 / √m,
which has low variance, and 1 / m, which is unbiased if ratings are missing at random.
The person's own ratings are excluded from every sum, count and car bias.
"""

from functools import cached_property

import numpy as np

from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float32Array,
    Float64Array,
    IndexArray,
    find_index,
)
from ratings.engine.gaussian_process import cooccurrence
from ratings.engine.gaussian_process.hyperparameters import KernelHyperparameters
from ratings.engine.gaussian_process.prior import GaussianProcessPrior

# Added to each car's number of raters, so that a few raters cannot make two cars covary.
COVARIANCE_SHRINKAGE = 30


class CovarianceKernel:
    """K for one person. Every array of cars, `rated_cars` included, indexes `prior.car_ids`."""

    def __init__(self, prior: GaussianProcessPrior, person_id: int, rated_cars: IndexArray) -> None:
        self.prior, self.rated_cars = prior, rated_cars
        matrix = prior.residuals
        person_index = find_index(prior.matrix.person_ids, person_id)
        self.rater_counts: Float64Array = (matrix.column_ends - matrix.column_starts).astype(float)
        baselines = matrix.car_baselines.copy()
        if person_index != MISSING_INDEX:
            entries = cooccurrence.find_entries(matrix, rated_cars, person_index)
            cars, entries = rated_cars[entries != MISSING_INDEX], entries[entries != MISSING_INDEX]
            self.rater_counts[cars] -= 1
            residuals = (
                matrix.scores[entries] - matrix.person_biases[person_index] - baselines[cars]
            )
            baselines[cars] -= residuals / (self.rater_counts[cars] + prior.bias.car_shrinkage)
        self.residuals = matrix._replace(car_baselines=baselines, excluded_index=person_index)
        numerator = (prior.typical_rater_count + COVARIANCE_SHRINKAGE) ** 0.25
        self._scales = numerator / (self.rater_counts + COVARIANCE_SHRINKAGE) ** 0.75
        self._mean_popularity = np.log1p(self.rater_counts[rated_cars]).sum() / (
            len(rated_cars) or 1
        )

    def compute_features(self, cars: IndexArray) -> Float64Array:
        """Return the factors of the three linear terms; shape (`cars`, 3)."""
        bias, features = self.prior.bias, np.ones((len(cars), 3))
        features[:, 1] = (self.residuals.car_baselines[cars] - bias.mean) / bias.noise_std
        features[:, 2] = np.log1p(self.rater_counts[cars]) - self._mean_popularity
        return features

    def compute_linear_terms(
        self, rows: IndexArray, columns: IndexArray, weights: KernelHyperparameters
    ) -> Float64Array:
        """Return the part of K[`rows`, `columns`] that needs no shared rater or tag."""
        features = self.compute_features(rows) * weights.feature_weights
        return features @ self.compute_features(columns).T

    def compute_bias_variance(self, cars: IndexArray) -> Float64Array:
        """Return the variance of each car's estimated bias: 1 / (m + shrinkage)."""
        return np.reciprocal(self.rater_counts[cars] + self.prior.bias.car_shrinkage)

    def compute_covariance(
        self, rows: IndexArray, columns: IndexArray, weights: KernelHyperparameters
    ) -> Float64Array:
        """Return K[`rows`, `columns`] for the hyperparameters `weights`."""
        is_cached = rows is columns is self.rated_cars
        sums = self._rated_sums if is_cached else self._compute_pair_sums(rows, columns)
        covariance: Float64Array = self._combine_sums(sums, weights) * np.outer(
            self._scales[rows], self._scales[columns]
        )
        covariance += self.compute_linear_terms(rows, columns, weights)
        if weights.tags and len(self.prior.tags.car_ids):
            _, shared_tags = cooccurrence.compute_pair_sums(self.prior.tag_columns, rows, columns)
            scales = self.prior.tag_scales
            covariance += shared_tags * np.outer(weights.tags * scales[rows], scales[columns])
        return covariance

    def multiply_vector(self, rows: IndexArray, vector: Float64Array) -> Float64Array:
        """Return K[`rows`, rated_cars] @ `vector` without building K."""
        prior, weights, rated = self.prior, self.prior.hyperparameters, self.rated_cars
        scaled = vector * self._scales[rated]
        if prior.gram:
            sums = (self._all_to_rated_sums @ scaled.astype(np.float32))[:, rows].astype(float)
        else:
            sums = cooccurrence.multiply_pair_sums(self.residuals, rows, rated, scaled)
        product: Float64Array = self._combine_sums(sums, weights) * self._scales[rows]
        feature_sums = vector @ self.compute_features(rated) * weights.feature_weights
        product += self.compute_features(rows) @ feature_sums
        if len(prior.tags.car_ids):
            scaled = vector * prior.tag_scales[rated]
            _, tag_sums = cooccurrence.multiply_pair_sums(prior.tag_columns, rows, rated, scaled)
            product += weights.tags * prior.tag_scales[rows] * tag_sums
        return product

    def compute_diagonal(self, cars: IndexArray, correction_weight: float) -> Float64Array:
        """Return K[car, car] − `correction_weight` × the diagonal correction, for `cars`."""
        weights = self.prior.hyperparameters
        squares = cooccurrence.sum_squared_residuals(self.residuals, cars)
        sums = np.array([squares, self.rater_counts[cars]])
        diagonal: Float64Array = (
            self.compute_features(cars) ** 2 @ weights.feature_weights
            + self._combine_sums(sums, weights) * self._scales[cars] ** 2
            + weights.tags * (self.prior.tag_scales[cars] > 0)
        )
        if correction_weight:
            diagonal -= correction_weight * self._compute_correction(cars, squares)
        return diagonal

    def compute_rated_correction(self) -> Float64Array:
        """Return the diagonal correction of each of `rated_cars`."""
        products, _counts = self._rated_sums
        return self._compute_correction(self.rated_cars, products.diagonal())

    def _compute_correction(
        self, cars: IndexArray, squares: Float32Array | Float64Array
    ) -> Float64Array:
        """Return residual_covariance[car, car] (1 − √(k / m))², given Σ residual² as `squares`.

        In sparse data the diagonal is too large, because it sums over all of a car's raters and
        the other entries over few. The factor is the Marchenko–Pastur lower bound on the
        eigenvalues, with k the mean number of the person's cars that a rater shares.
        """
        ratio = self._mean_overlap / np.maximum(self.rater_counts[cars], 1)
        factor = (1 - np.sqrt(ratio)).clip(0) * self._scales[cars] / self.prior.bias.noise_std
        correction: Float64Array = squares * factor**2
        return correction

    @cached_property
    def _mean_overlap(self) -> float:
        _products, counts = self._rated_sums
        return float((counts.sum(dtype=float) + 1) / (counts.trace(dtype=float) + 1))

    @cached_property
    def _rated_sums(self) -> Float32Array:
        return self._compute_pair_sums(self.rated_cars, self.rated_cars)

    @cached_property
    def _all_to_rated_sums(self) -> Float32Array:
        all_cars = np.arange(len(self.rater_counts), dtype=np.int32)
        return self._compute_pair_sums(all_cars, self.rated_cars)

    def _compute_pair_sums(self, rows: IndexArray, columns: IndexArray) -> Float32Array:
        return (self.prior.gram or cooccurrence).compute_pair_sums(self.residuals, rows, columns)

    def _combine_sums(
        self, sums: Float32Array | Float64Array, weights: KernelHyperparameters
    ) -> Float64Array:
        products, counts = sums
        residual_weight = weights.residual_covariance / self.prior.bias.noise_std**2
        return residual_weight * products + weights.cooccurrence * counts  # type: ignore[no-any-return]
