"""User-based collaborative filtering: one person against the raters of a car."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ratings.constants import SCORE_SCALE
from ratings.engine import measures
from ratings.engine.data.matrix import (
    Float64Array,
    IndexArray,
    Int64Array,
    ScoreArray,
    find_indices,
)
from ratings.engine.gaussian_process.cooccurrence import ResidualMatrix
from ratings.engine.gaussian_process.posterior import GaussianProcessPosterior
from ratings.engine.jit.decorators import jit_kernel
from ratings.engine.jit.slices import get_column_range
from ratings.engine.knn import top_k_buffer
from ratings.engine.knn.blocks import wrap_matrix
from ratings.engine.knn.top_k_buffer import Profiles, SearchOptions, TopKBuffer, get_moments
from ratings.engine.ranking.recommendation import NeighbourScore, classify_agreement

NEIGHBOUR_COUNT = 5
# An accumulator holds the overlap count above these bits, and the SSD in them.
SSD_BITS = 40
COUNT_INCREMENT = 1 << SSD_BITS
SSD_MASK = COUNT_INCREMENT - 1
# A neighbour's match must exceed MIN_MATCH, so the mean squared difference is under 2 points².
MIN_MATCH = 0.5
MAX_DIFFERENCE = np.float32(2 * SCORE_SCALE**2 * (1 + top_k_buffer.THRESHOLD_TOLERANCE))


class WeightedRaters(NamedTuple):
    """Parallel arrays over the raters of a car."""

    person_indices: IndexArray
    # In hundredths.
    scores: ScoreArray
    # The Euclidean score, 1 / (1 + d), over the other cars; 0 if none is shared.
    weights: Float64Array

    def compute_mean(self) -> float | None:
        """Return Σ weight × score / Σ weight in points, or None if every weight is 0."""
        if not self.weights.any():
            return None
        return float(self.weights @ self.scores / self.weights.sum() / SCORE_SCALE)


class Neighbourhood:
    """Everyone's overlap count and sum of squared differences (SSD) with one person."""

    def __init__(self, posterior: GaussianProcessPosterior) -> None:
        self._posterior, self._prior = posterior, posterior.prior
        self._matrix = posterior.kernel.residuals
        self._accumulators = np.zeros(len(self._matrix.person_biases), np.int64)
        _accumulate_ssd(self._matrix, posterior.rated_cars, posterior.scores, self._accumulators)

    def find_closest_raters(
        self, car_ids: Int64Array, predictions: Float64Array
    ) -> list[list[NeighbourScore[int]]]:
        """Return the best matches above `MIN_MATCH` who rated each of `car_ids`.

        Their scores are classified against the parallel `predictions`, in points. Ties go to the
        higher overlap count, then to the lower id.
        """
        ratings, matrix = self._prior.matrix, self._matrix
        cars = find_indices(self._prior.car_ids, car_ids)
        buffers = top_k_buffer.create_buffers(len(cars), NEIGHBOUR_COUNT)
        moments = np.array(measures.ScoreMoments.from_scores(self._posterior.scores))[:, None]
        query = top_k_buffer.build_profiles(np.zeros(1, np.int32), moments)
        profiles, options = (
            ratings.get_derived(wrap_matrix).profiles,
            SearchOptions(len(ratings.car_ids)),
        )
        _select_raters(matrix, cars, self._accumulators, query, profiles, options, buffers)
        rows = zip(
            matrix.column_starts[cars].tolist(), predictions.tolist(), buffers.tolist(), strict=True
        )
        return [
            [
                NeighbourScore(
                    item=ratings.person_ids.item(matrix.person_indices.item(start + offset)),
                    score=Decimal(score := matrix.scores.item(start + offset)) / SCORE_SCALE,
                    agreement=classify_agreement(score / SCORE_SCALE, predicted),
                    match=match,
                    overlap_count=overlap_count,
                )
                for match, _ssd, overlap_count, offset in top_k
                if overlap_count
            ]
            for start, predicted, top_k in rows
        ]

    def weight_raters(self, car_ids: Int64Array) -> Iterator[WeightedRaters]:
        """Yield the raters of each of `car_ids`, weighted without the person's own rating of it."""
        matrix, posterior = self._matrix, self._posterior
        for car_id, car in zip(car_ids, find_indices(self._prior.car_ids, car_ids), strict=True):
            column = slice(matrix.column_starts[car], matrix.column_ends[car])
            indices, scores = matrix.person_indices[column], matrix.scores[column]
            accumulators = self._accumulators[indices]
            for score in posterior.scores[posterior.car_ids == car_id]:
                accumulators -= COUNT_INCREMENT + np.square(scores - score, dtype=np.int64)
            weights = measures.compute_euclidean(accumulators >> SSD_BITS, accumulators & SSD_MASK)
            yield WeightedRaters(indices, scores, weights)


@jit_kernel
def _accumulate_ssd(
    matrix: ResidualMatrix, cars: IndexArray, scores: ScoreArray, accumulators: Int64Array
) -> None:
    for index in range(len(cars)):
        score = scores[index]
        for entry in get_column_range(matrix, cars[index]):
            difference = score - matrix.scores[entry]
            accumulators[np.uint32(matrix.person_indices[entry])] += COUNT_INCREMENT + difference**2
    if matrix.excluded_index >= 0:
        accumulators[matrix.excluded_index] = 0


@jit_kernel
def _select_raters(
    matrix: ResidualMatrix,
    cars: IndexArray,
    accumulators: Int64Array,
    query: Profiles,
    profiles: Profiles,
    options: SearchOptions,
    buffers: TopKBuffer,
) -> None:
    """Fill a buffer for each of `cars`. It holds column offsets, which ascend as person ids do."""
    for row in range(len(cars)):
        top_k, start, threshold = buffers[row], matrix.column_starts[cars[row]], MAX_DIFFERENCE
        for entry in get_column_range(matrix, cars[row]):
            person = np.uint32(matrix.person_indices[entry])
            count, ssd = accumulators[person] >> SSD_BITS, accumulators[person] & SSD_MASK
            total, weight = top_k_buffer.estimate_difference(
                np.float32(count),
                np.float32(ssd),
                query.means[0] - profiles.means[person],
                query.spreads[0] + profiles.spreads[person],
                options,
            )
            if total <= threshold * weight and count:
                moments = get_moments(query.moments, 0), get_moments(profiles.moments, person)
                match = top_k_buffer.compute_score(count, ssd, *moments, options)
                if match > MIN_MATCH:
                    offset = np.int64(entry) - start
                    top_k_buffer.insert_candidate(top_k, match, offset, count, ssd, len(top_k))
                    threshold = min(threshold, top_k_buffer.compute_threshold(top_k, options))
