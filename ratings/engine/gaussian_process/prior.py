"""The Gaussian process prior: the part of the model that is the same for every person."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    Int64Array,
    RatingMatrix,
    ScoreArray,
    find_indices,
)
from ratings.engine.gaussian_process.bias import BiasModel, fit_bias_model, fit_tag_biases
from ratings.engine.gaussian_process.cooccurrence import ResidualMatrix
from ratings.engine.gaussian_process.gram_matrix import GramMatrix, build_gram_matrix
from ratings.engine.gaussian_process.hyperparameters import (
    DEFAULT_HYPERPARAMETERS,
    KernelHyperparameters,
)

NO_TAGS = RatingMatrix.from_coo(*np.empty((3, 0), np.int64))


@dataclass(frozen=True, eq=False)
class GaussianProcessPrior:
    """The mean function and the kernel's inputs, over the cars that have a rating or a tag.

    Each per-car array has one more entry than `car_ids`, for a car without data, so that
    `MISSING_INDEX` (-1) is a valid index.
    """

    bias: BiasModel
    # Tags × cars, with tag ids as its `person_ids`.
    tags: RatingMatrix
    hyperparameters: KernelHyperparameters
    car_ids: Int64Array
    residuals: ResidualMatrix
    tag_columns: ResidualMatrix
    gram: GramMatrix | None
    # Whether the car, or another with one of its tags, has a rating.
    is_predictable: NDArray[np.bool_]

    @classmethod
    def build(
        cls,
        matrix: RatingMatrix,
        tags: RatingMatrix = NO_TAGS,
        hyperparameters: KernelHyperparameters = DEFAULT_HYPERPARAMETERS,
        previous: GaussianProcessPrior | None = None,
    ) -> Self:
        """Build the prior. `previous` saves time and does not affect the result.

        A car's baseline is mean + (Σ residual + shrinkage × tag bias) / (count + shrinkage).
        """
        bias = fit_bias_model(matrix, previous.bias if previous else None)
        car_ids = np.union1d(matrix.car_ids, tags.car_ids) if tags.size else matrix.car_ids
        rating_indices, tag_indices = (
            np.append(find_indices(source.car_ids, car_ids), MISSING_INDEX)
            for source in (matrix, tags)
        )
        counts = _take_or_zero(matrix.counts, rating_indices)
        sums = _take_or_zero(bias.car_residual_sums, rating_indices)

        tag_biases, has_rated_tag = np.zeros(len(counts)), np.zeros(len(counts), bool)
        if tags.size:
            is_tagged = tag_indices != MISSING_INDEX
            tag_biases[is_tagged], has_rated_tag[is_tagged] = fit_tag_biases(
                bias, tags, counts[is_tagged], sums[is_tagged]
            )
        shrinkage = bias.car_shrinkage
        baselines = bias.mean + (sums + shrinkage * tag_biases) / (counts + shrinkage)
        residuals = _select_columns(matrix, rating_indices, baselines, bias.person_biases)
        zero_biases = np.zeros(len(tags.person_ids), np.int16)
        gram = previous.gram if previous and np.array_equal(previous.car_ids, car_ids) else None
        return cls(
            bias=bias,
            tags=tags,
            hyperparameters=hyperparameters,
            car_ids=car_ids,
            residuals=residuals,
            tag_columns=_select_columns(tags, tag_indices, 0 * baselines, zero_biases),
            gram=build_gram_matrix(matrix, residuals, gram),
            is_predictable=(counts > 0) | has_rated_tag,
        )

    @property
    def matrix(self) -> RatingMatrix:
        return self.bias.matrix

    @cached_property
    def typical_rater_count(self) -> float:
        """The geometric mean, over the ratings, of the rated car's number of raters."""
        counts = self.matrix.counts
        return float(np.exp(counts @ np.log(counts) / (self.matrix.size or 1)))

    @cached_property
    def tag_scales(self) -> Float64Array:
        """For each car, 1 / √(number of tags), or 0 without tags."""
        counts = self.tag_columns.column_ends - self.tag_columns.column_starts
        scales: Float64Array = (counts > 0) / np.sqrt(counts.clip(1))
        return scales


def _select_columns(
    matrix: RatingMatrix, indices: Int64Array, baselines: Float64Array, biases: ScoreArray
) -> ResidualMatrix:
    return ResidualMatrix(
        column_starts=_take_or_zero(matrix.column_starts, indices),
        column_ends=_take_or_zero(matrix.column_ends, indices),
        person_indices=matrix.person_indices,
        scores=matrix.scores,
        car_baselines=baselines.astype(np.float32),
        person_biases=biases,
    )


def _take_or_zero(values: NDArray[Any], indices: Int64Array) -> NDArray[Any]:
    """Return `values[indices]`, with 0 for `MISSING_INDEX`."""
    return np.append(values, 0)[indices]
