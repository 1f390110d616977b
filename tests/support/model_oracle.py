"""The model as docs/recommendations.md states it, with dense arrays and no optimisation.

A table is people × cars, in points, with NaN for no rating.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class ExpectedPosterior(NamedTuple):
    """Each array has a row for every car."""

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray
    baselines: np.ndarray
    # Of the rated cars, from their baselines.
    deviations: np.ndarray


def compute_biases(table, initial_shrinkage, person_shrinkage):
    """Return the people's biases and the cars' residual sums, in points."""
    mean, is_rated = np.nanmean(table), np.isfinite(table)
    sums = np.nansum(table, 0) + initial_shrinkage * mean
    baselines = (sums / (is_rated.sum(0) + initial_shrinkage)).round(2)
    biases = (np.nansum(table - baselines, 1) / (is_rated.sum(1) + person_shrinkage)).round(2)
    return biases, np.nansum(table - mean - biases[:, None], 0)


def compute_posterior(table, person, prior, tags=None, tag_biases=0, has_correction=True):
    """Predict for row `person`. Of `prior`, only the fitted bias model and weights are used."""
    weights, bias = prior.hyperparameters, prior.bias
    person_biases = np.zeros(len(table))
    person_biases[prior.matrix.person_ids] = bias.person_biases / 100
    mean, s, shrinkage = bias.mean / 100, bias.noise_std / 100, bias.car_shrinkage
    centred = np.delete(table - mean - person_biases[:, None], person, 0)
    is_rated, query = np.isfinite(centred), np.isfinite(table[person])
    m, n = is_rated.sum(0), query.sum()
    car_biases = (np.nansum(centred, 0) + shrinkage * tag_biases) / (m + shrinkage)
    e = np.nan_to_num(centred - car_biases) / s
    scale = (prior.typical_rater_count + 30) ** 0.25 / (m + 30) ** 0.75
    popularity = np.log1p(m) - (np.log1p(m[query]).mean() if n else 0)
    residual_covariance = (e * scale).T @ (e * scale)
    k = (
        weights.person_bias
        + weights.car_bias * np.outer(car_biases, car_biases) / s**2
        + weights.popularity * np.outer(popularity, popularity)
        + weights.residual_covariance * residual_covariance
        + weights.cooccurrence * (is_rated * scale).T @ (is_rated * scale)
    )
    if tags is not None:
        unit_vectors = tags / np.sqrt(tags.sum(0).clip(1))
        k += weights.tags * unit_vectors.T @ unit_vectors
    overlaps = is_rated[:, query].sum(1)
    ratio = (overlaps @ overlaps + 1) / (overlaps.sum() + 1) / m.clip(1)
    correction = residual_covariance.diagonal() * (1 - np.sqrt(ratio)).clip(0) ** 2
    noise = weights.noise - has_correction * weights.diagonal_correction * correction
    bias_variance = 1 / (m + shrinkage)

    baselines = (mean + car_biases).clip(0, 5)
    y = (table[person] - baselines)[query]
    inverse = np.linalg.inv((k + np.diag(noise + bias_variance))[query][:, query])
    beta = k[:, query] @ inverse
    predicted = (baselines + beta @ y).clip(0, 5)
    variance = (k.diagonal() - (beta * k[:, query]).sum(1) + noise).clip(0.1) + bias_variance
    margin = 1.2816 * np.sqrt(variance * (y @ inverse @ y + 5 * s**2) / (n + 5))
    low, high = (predicted - margin).clip(0, 5), (predicted + margin).clip(0, 5)
    return ExpectedPosterior(predicted, low, high, beta, k[:, query], baselines, y)


def find_good_matches(table, person):
    """Return the rows whose match with row `person` is over 50%, best first, in exact fractions."""
    rows = [
        {car: Fraction(str(score)) for car, score in enumerate(row) if np.isfinite(score)}
        for row in table.tolist()
    ]

    def compute_moments(row):
        scores = [*row.values(), Fraction(2), Fraction(4)]
        mean = sum(scores) / len(scores)
        return mean, sum((score - mean) ** 2 for score in scores) / len(scores)

    query, keys = rows[person], []
    for other, row in enumerate(rows):
        if other != person and (shared := query.keys() & row.keys()):
            (mean_a, variance_a), (mean_b, variance_b) = map(compute_moments, (query, row))
            g = (mean_a - mean_b) ** 2 + (variance_a + variance_b) / 2 + 1
            m = min(10, int(np.isfinite(table).any(0).sum()) - len(shared))
            d = sum((query[car] - row[car]) ** 2 for car in shared)
            keys.append(((d + m * g) / (len(shared) + m), -len(shared), other))
    return [other for difference, _count, other in sorted(keys) if difference < 2]
