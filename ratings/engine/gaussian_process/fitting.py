"""Maximum a posteriori estimation of the kernel's hyperparameters, on a sample of people.

The objective is the marginal likelihood, with a unit normal prior on each log hyperparameter
around its default. It is maximised by Newton steps with the average information matrix in place
of the Hessian (Gilmour, Thompson and Cullis, 1995).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratings.constants import MIN_RATING_COUNT_TO_FIT
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float32Array,
    Float64Array,
    RatingMatrix,
)
from ratings.engine.gaussian_process.cooccurrence import find_entries
from ratings.engine.gaussian_process.hyperparameters import (
    DEFAULT_HYPERPARAMETERS,
    KernelHyperparameters,
)
from ratings.engine.gaussian_process.kernel import CovarianceKernel
from ratings.engine.gaussian_process.prior import NO_TAGS, GaussianProcessPrior

MAX_PERSON_COUNT, MAX_RATINGS_PER_PERSON = 200, 400
# The limit on Σ (number of ratings)² over the sampled people.
MAX_PAIR_COUNT = 3_000_000
MAX_ITERATIONS, MIN_STEP, MIN_IMPROVEMENT = 20, 0.01, 0.1


class PersonSample(NamedTuple):
    """One person's n ratings, in units of the residuals' standard deviation."""

    deviations: Float64Array
    # Shape (hyperparameters, n, n): the derivative of the covariance by each hyperparameter.
    terms: Float32Array
    bias_variance: Float64Array

    def compute_covariance(self, weights: Float64Array) -> Float64Array:
        return np.tensordot(weights, self.terms, 1) + np.diag(self.bias_variance)  # type: ignore[no-any-return]


def fit_prior(matrix: RatingMatrix, tags: RatingMatrix = NO_TAGS) -> GaussianProcessPrior:
    """Return the prior of `matrix` and `tags`, with hyperparameters fitted to them."""
    prior = GaussianProcessPrior.build(matrix, tags)
    return replace(prior, hyperparameters=fit_hyperparameters(prior))


def fit_hyperparameters(prior: GaussianProcessPrior) -> KernelHyperparameters:
    if prior.matrix.size < MIN_RATING_COUNT_TO_FIT:
        return DEFAULT_HYPERPARAMETERS
    samples, prior_mean = _sample_people(prior), np.log(DEFAULT_HYPERPARAMETERS)

    def compute_objective(log_weights: Float64Array) -> float:
        likelihood = sum(_compute_log_likelihood(sample, np.exp(log_weights)) for sample in samples)
        return float(likelihood - np.square(log_weights - prior_mean).sum() / 2)

    log_weights, objective = prior_mean, compute_objective(prior_mean)
    for _ in range(MAX_ITERATIONS):
        gradient, information = prior_mean - log_weights, np.eye(len(prior_mean))
        for sample in samples:
            sample_gradient, sample_information = _compute_derivatives(sample, np.exp(log_weights))
            gradient, information = gradient + sample_gradient, information + sample_information
        step = np.linalg.solve(information, gradient)
        step /= max(abs(step).max(), 1)
        while (value := compute_objective(log_weights + step)) < objective:
            if abs(step).max() <= MIN_STEP:
                break
            step /= 2
        if value < objective + MIN_IMPROVEMENT:
            break
        log_weights, objective = log_weights + step, value
    return KernelHyperparameters._make(np.exp(log_weights).round(5).tolist())


def _compute_log_likelihood(sample: PersonSample, weights: Float64Array) -> float:
    try:
        cholesky = np.linalg.cholesky(sample.compute_covariance(weights))
    except np.linalg.LinAlgError:
        return -np.inf
    whitened = np.linalg.solve(cholesky, sample.deviations)
    return float(-whitened @ whitened / 2 - np.log(cholesky.diagonal()).sum())


def _compute_derivatives(
    sample: PersonSample, weights: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the gradient and the average information of the log likelihood in log `weights`."""
    terms = sample.terms * weights[:, None, None]
    inverse = np.linalg.inv(sample.compute_covariance(weights))
    alpha = inverse @ sample.deviations
    products = terms @ alpha
    gradient = products @ alpha - terms.reshape(len(weights), -1) @ inverse.ravel()
    return gradient / 2, products @ inverse @ products.T / 2


def _sample_people(prior: GaussianProcessPrior) -> list[PersonSample]:
    rng, counts = np.random.default_rng(0), prior.matrix.row_counts
    indices = rng.permutation(np.flatnonzero(counts))[:MAX_PERSON_COUNT]
    pair_counts = counts[indices].clip(max=MAX_RATINGS_PER_PERSON) ** 2
    all_cars = np.arange(len(prior.car_ids), dtype=np.int32)
    zeros = KernelHyperparameters._make([0] * len(DEFAULT_HYPERPARAMETERS))
    samples = []
    for index in np.sort(indices[pair_counts.cumsum() <= MAX_PAIR_COUNT]).tolist():
        entries = find_entries(prior.residuals, all_cars, index)
        cars = np.sort(rng.permutation(all_cars[entries != MISSING_INDEX])[:MAX_RATINGS_PER_PERSON])
        scores = prior.residuals.scores[entries[cars]]
        kernel = CovarianceKernel(prior, prior.matrix.person_ids[index], cars)
        diagonals = {
            "noise": np.ones(len(cars)),
            "diagonal_correction": -kernel.compute_rated_correction(),
        }
        terms = [
            np.diag(diagonals[name])
            if name in diagonals
            else kernel.compute_covariance(cars, cars, zeros._replace(**{name: 1}))
            for name in zeros._fields
        ]
        deviations = (scores - kernel.residuals.car_baselines[cars]) / prior.bias.noise_std
        variance = kernel.compute_bias_variance(cars)
        samples.append(PersonSample(deviations, np.array(terms, np.float32), variance))
    return samples
