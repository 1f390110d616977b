"""The damped bias model: score ≈ mean + car_bias + person_bias, in hundredths of a point.

It is fitted in three alternating passes: cars, people, cars. Each bias is
Σ residual / (count + shrinkage), where shrinkage = noise variance / variance of that bias.

The first two passes round to integers, so their sums are exact and an incremental update equals
a full fit bit for bit. At ten million ratings an update takes 3 ms and a full fit 27 ms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCALED_MIDPOINT, SCORE_SCALE
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    IndexArray,
    Int64Array,
    RatingMatrix,
    ScoreArray,
    find_indices,
)
from ratings.engine.gaussian_process.linear_algebra import solve_conjugate_gradient
from ratings.engine.jit.decorators import jit_cached

# Each estimate is blended with a prior value, whose weight is a number of observations.
PRIOR_SHRINKAGE, PRIOR_SHRINKAGE_WEIGHT = 5, 10
PRIOR_NOISE_STD, PRIOR_NOISE_WEIGHT = SCORE_SCALE, 5
# The variance of a tag's effect, as a fraction of the variance of the car biases.
PRIOR_TAG_VARIANCE, PRIOR_TAG_WEIGHT = 0.2, 100
MIN_SHRINKAGE, MAX_SHRINKAGE = 1, 50
# One binary search in a column costs about as much as summing this many of its entries.
BINARY_SEARCH_COST = 100


class BiasModel(NamedTuple):
    matrix: RatingMatrix
    mean: float
    # The standard deviation of the residuals.
    noise_std: float
    car_shrinkage: float
    person_shrinkage: float
    # Shape (cars,): mean + car_bias after the first pass.
    initial_baselines: Int64Array
    # Shape (people, 2): Σ (score − initial baseline), and the number of ratings.
    person_sums: NDArray[np.int32]
    person_biases: ScoreArray
    # Shape (cars,): Σ person_bias over the car's raters.
    rater_bias_sums: Int64Array

    @property
    def car_residual_sums(self) -> Float64Array:
        """Shape (cars,): Σ (score − mean − person_bias) over the car's raters."""
        counts, sums, _square_sums = self.matrix.moments
        residual_sums: Float64Array = sums - self.rater_bias_sums - self.mean * counts
        return residual_sums


def fit_bias_model(matrix: RatingMatrix, previous: BiasModel | None = None) -> BiasModel:
    """Fit the model to `matrix`, reading only the columns that differ from those of `previous`."""
    if not (previous and previous.matrix.arena is matrix.arena):
        previous = _build_empty_model()
    counts, sums, square_sums = matrix.moments
    mean = sums.sum() / matrix.size if matrix.size else SCALED_MIDPOINT
    shrinkage = _estimate_shrinkage(counts, sums, square_sums.sum())
    baselines = np.rint((sums + shrinkage * mean) / (counts + shrinkage)).astype(np.int64)

    # Each column's index in the previous matrix; MISSING_INDEX if it is new or has changed.
    previous_indices = find_indices(previous.matrix.car_ids, matrix.car_ids)
    previous_starts = np.append(previous.matrix.column_starts, MISSING_INDEX)[previous_indices]
    previous_indices[previous_starts != matrix.column_starts] = MISSING_INDEX

    person_sums = _update_person_sums(matrix, baselines, previous, previous_indices)
    sum_of_squares = float((square_sums - 2 * baselines * sums + counts * baselines**2).sum())
    person_residuals, rating_counts = person_sums.T
    person_shrinkage = _estimate_shrinkage(rating_counts, person_residuals, sum_of_squares)
    person_biases = np.empty(len(person_sums), np.int16)
    explained, degrees_of_freedom = _fill_biases(person_sums, person_shrinkage, person_biases)
    rater_bias_sums = _update_rater_bias_sums(matrix, person_biases, previous, previous_indices)

    residuals, offsets = sums - rater_bias_sums - mean * counts, baselines - mean
    sum_of_squares += (offsets * (2 * residuals - counts * offsets)).sum() - explained
    car_shrinkage = _estimate_shrinkage(counts, residuals, sum_of_squares)
    car_biases = residuals / (counts + car_shrinkage)
    sum_of_squares -= (car_biases * (2 * residuals - counts * car_biases)).sum()
    degrees_of_freedom += (counts / (counts + car_shrinkage)).sum()
    variance = (max(sum_of_squares, 0) + PRIOR_NOISE_WEIGHT * PRIOR_NOISE_STD**2) / (
        max(matrix.size - degrees_of_freedom, 0) + PRIOR_NOISE_WEIGHT
    )
    return BiasModel(
        matrix=matrix,
        mean=float(mean),
        noise_std=float(variance**0.5),
        car_shrinkage=car_shrinkage,
        person_shrinkage=person_shrinkage,
        initial_baselines=baselines,
        person_sums=person_sums,
        person_biases=person_biases,
        rater_bias_sums=rater_bias_sums,
    )


def fit_tag_biases(
    bias: BiasModel, tags: RatingMatrix, rater_counts: Float64Array, residual_sums: Float64Array
) -> tuple[Float64Array, NDArray[np.bool_]]:
    """Fit a ridge regression of the car biases on unit-length tag vectors.

    The penalty is a method-of-moments estimate, so uninformative tags get effects near 0.
    `rater_counts`, `residual_sums` (hundredths) and both results have one entry for each column
    of `tags`. Return the fitted biases, and whether a rated car has one of the car's tags.
    """
    car_indices, tag_indices = (
        np.repeat(np.arange(len(rater_counts)), tags.counts),
        tags.person_indices,
    )
    features = tags.counts[car_indices] ** -0.5

    def sum_by_tag(values: Float64Array) -> Float64Array:
        return np.bincount(tag_indices, features * values[car_indices], len(tags.person_ids))

    def sum_by_car(values: Float64Array) -> Float64Array:
        return np.bincount(car_indices, features * values[tag_indices], len(rater_counts))

    weights = rater_counts / (rater_counts + bias.car_shrinkage)
    targets = sum_by_tag(residual_sums / (rater_counts + bias.car_shrinkage))
    tag_weights = sum_by_tag(weights * tags.counts**-0.5)
    excess = targets @ targets * bias.car_shrinkage / bias.noise_std**2 - tag_weights.sum()
    tag_variance = (excess + PRIOR_TAG_VARIANCE * PRIOR_TAG_WEIGHT) / (
        tag_weights @ tag_weights + PRIOR_TAG_WEIGHT
    )
    penalty = 1 / np.clip(tag_variance, 1e-6, 1)
    effects = solve_conjugate_gradient(
        lambda vector: sum_by_tag(weights * sum_by_car(vector)) + penalty * vector, targets
    )
    return sum_by_car(effects), sum_by_car(tag_weights) > 0


def _build_empty_model() -> BiasModel:
    empty = np.empty(0, np.int64)
    return BiasModel(
        matrix=RatingMatrix.from_coo(empty, empty, empty),
        mean=0,
        noise_std=0,
        car_shrinkage=0,
        person_shrinkage=0,
        initial_baselines=empty,
        person_sums=np.empty((0, 2), np.int32),
        person_biases=np.empty(0, np.int16),
        rater_bias_sums=empty,
    )


def _estimate_shrinkage(counts: NDArray[Any], sums: NDArray[Any], sum_of_squares: float) -> float:
    """Return within-group variance / between-group variance, by a one-way ANOVA.

    `counts` and `sums` have shape (groups,); `sum_of_squares` is over all observations.
    """
    group_count, size, squared_sizes, total, explained = _summarize_groups(counts, sums)
    degrees_of_freedom = min(group_count - 1, size - group_count)
    if degrees_of_freedom <= 0:
        return PRIOR_SHRINKAGE
    within = (sum_of_squares - explained) / (size - group_count)
    excess = explained - total**2 / size - (group_count - 1) * within
    between = excess / (size - squared_sizes / size)
    estimate = min(max(within / max(between, 1e-9), MIN_SHRINKAGE), MAX_SHRINKAGE)
    weight = degrees_of_freedom / (degrees_of_freedom + PRIOR_SHRINKAGE_WEIGHT)
    return float(estimate**weight * PRIOR_SHRINKAGE ** (1 - weight))


def _update_person_sums(
    matrix: RatingMatrix, baselines: Int64Array, previous: BiasModel, previous_indices: IndexArray
) -> NDArray[np.int32]:
    sums = np.zeros((len(matrix.person_ids), 2), np.int32)
    sums[: len(previous.person_sums)] = previous.person_sums
    previous_baselines = np.append(previous.initial_baselines, 0)[previous_indices]
    is_unchanged = (previous_indices != MISSING_INDEX) & (previous_baselines == baselines)
    removed = np.delete(np.arange(len(previous.initial_baselines)), previous_indices[is_unchanged])
    for sign, source, source_baselines, cars in (
        (-1, previous.matrix, previous.initial_baselines, removed),
        (1, matrix, baselines, np.flatnonzero(~is_unchanged)),
    ):
        starts, ends = source.column_starts[cars], source.column_ends[cars]
        _add_columns(
            starts, ends, source.person_indices, source.scores, source_baselines[cars], sign, sums
        )
    return sums


def _update_rater_bias_sums(
    matrix: RatingMatrix, biases: ScoreArray, previous: BiasModel, previous_indices: IndexArray
) -> Int64Array:
    changed = np.flatnonzero(biases[: len(previous.person_biases)] != previous.person_biases)
    deltas = biases[changed] - previous.person_biases[changed]
    needs_scan = (previous_indices == MISSING_INDEX) | (
        matrix.counts < BINARY_SEARCH_COST * len(changed)
    )
    sums: Int64Array = np.append(previous.rater_bias_sums, 0)[previous_indices]
    starts, ends = matrix.column_starts, matrix.column_ends
    _sum_rater_biases(
        starts, ends, matrix.person_indices, biases, needs_scan, changed, deltas, sums
    )
    return sums


@jit_cached
def _summarize_groups(
    counts: NDArray[Any], sums: NDArray[Any]
) -> tuple[int, float, float, float, float]:
    """Return Σ 1, Σ count, Σ count², Σ sum and Σ sum² / count over the non-empty groups."""
    group_count, size, squared_sizes, total, explained = 0, 0.0, 0.0, 0.0, 0.0
    for group in range(len(counts)):
        count = float(counts[group])
        if count:
            group_count += 1
            size += count
            squared_sizes += count * count
            total += sums[group]
            explained += float(sums[group]) ** 2 / count
    return group_count, size, squared_sizes, total, explained


@jit_cached
def _fill_biases(
    person_sums: NDArray[np.int32], shrinkage: float, biases: ScoreArray
) -> tuple[int, float]:
    """Fill `biases`; return the sum of squares that they explain, and their degrees of freedom."""
    explained, degrees_of_freedom = 0, 0.0
    for person in range(len(person_sums)):
        total, count = person_sums[person, 0], person_sums[person, 1]
        weight = 1 / (count + shrinkage)
        bias = biases[person] = np.int64(np.rint(total * weight))
        explained += bias * (2 * total - count * bias)
        degrees_of_freedom += count * weight
    return explained, degrees_of_freedom


@jit_cached
def _add_columns(
    starts: Int64Array,
    ends: Int64Array,
    indices: IndexArray,
    scores: ScoreArray,
    baselines: Int64Array,
    sign: int,
    person_sums: NDArray[np.int32],
) -> None:
    for car in range(len(starts)):
        for entry in range(np.uint64(starts[car]), np.uint64(ends[car])):
            person = np.uint32(indices[entry])
            person_sums[person, 0] += sign * (scores[entry] - baselines[car])
            person_sums[person, 1] += sign


@jit_cached
def _sum_rater_biases(
    starts: Int64Array,
    ends: Int64Array,
    indices: IndexArray,
    biases: ScoreArray,
    needs_scan: NDArray[np.bool_],
    changed_people: Int64Array,
    deltas: ScoreArray,
    sums: Int64Array,
) -> None:
    """Recompute `sums` where `needs_scan`; elsewhere add the `deltas` of `changed_people`."""
    for car in range(len(starts)):
        column = indices[starts[car] : ends[car]]
        if needs_scan[car]:
            total = 0
            for entry in range(len(column)):
                total += biases[np.uint32(column[entry])]
            sums[car] = total
        else:
            for index in range(len(changed_people)):
                offset = np.searchsorted(column, changed_people[index])
                if offset < len(column) and column[offset] == changed_people[index]:
                    sums[car] += deltas[index]
