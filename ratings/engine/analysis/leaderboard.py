"""The people and pairs with extreme statistics, among those who have enough ratings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import SCORE_SCALE
from ratings.engine.data.matrix import Float64Array, IdArray, Int64Array, RatingMatrix
from ratings.engine.knn.blocks import transpose_matrix
from ratings.engine.knn.search import TopKResult, find_top_k
from ratings.engine.knn.top_k_buffer import SearchOptions
from ratings.engine.measures import Measure, PairSimilarity

# A person needs half the median rating count, within these bounds.
REQUIRED_RATING_COUNT_BOUNDS = 3, 20
# A pair needs as many shared cars as a person needs ratings, but at most this many.
MAX_REQUIRED_OVERLAP = 5
MAX_HOLDER_COUNT = 3
# The number of best matches found for each person, and so the number of closest pairs.
MAX_PAIR_COUNT = 10
# Tied pairs beyond those lists are counted for this many people at a time.
TIE_BATCH_SIZE = 100


class Extremum(NamedTuple):
    value: float
    # The first `MAX_HOLDER_COUNT` holders, each as one person id or a pair of them.
    holders: list[list[int]]
    holder_count: int


class LeaderboardResult(NamedTuple):
    required_rating_count: int
    required_overlap: int
    # By category. One is None if nobody qualifies, or if everyone ties.
    extrema: dict[str, Extremum | None]
    # By pair of person ids, best first.
    closest_pairs: dict[tuple[int, int], PairSimilarity]


def compute_leaderboard(matrix: RatingMatrix, car_count: int) -> LeaderboardResult:
    """`car_count` is that of the whole site, even if `matrix` holds a sample of its people."""
    matrix, counts = matrix.compact_storage(), matrix.row_counts
    median_count = np.median(counts[counts > 0]) if matrix.size else 0
    required_count = int(np.clip(np.ceil(median_count / 2), *REQUIRED_RATING_COUNT_BOUNDS))
    options = SearchOptions(car_count, min(required_count, MAX_REQUIRED_OVERLAP))

    closest, closest_pairs = _find_extreme_pairs(matrix, options)
    opposed, _pairs = _find_extreme_pairs(matrix, options._replace(sign=-1))
    if closest and closest == opposed:
        # All pairs tie, as when there is only one.
        closest, opposed = (closest, None) if closest.value >= 0.5 else (None, opposed)

    means = matrix.person_moments[1] / (SCORE_SCALE * counts.clip(min=1))
    deviations, compared_counts = _compute_mean_deviations(matrix)
    extrema = {
        "closest": closest,
        "opposed": opposed,
        "generous": _find_minimum(matrix.person_ids, -means, counts >= required_count),
        "strict": _find_minimum(matrix.person_ids, means, counts >= required_count),
        "typical": _find_minimum(matrix.person_ids, deviations, compared_counts >= required_count),
    }
    return LeaderboardResult(required_count, options.min_overlap, extrema, closest_pairs)


def _find_minimum(
    person_ids: IdArray, values: Float64Array, is_eligible: NDArray[np.bool_]
) -> Extremum | None:
    minimum = values.min(where=is_eligible, initial=np.inf)
    holder_ids = person_ids[is_eligible & (values == minimum)]
    if len(holder_ids) == is_eligible.sum():
        return None
    holders = holder_ids[:MAX_HOLDER_COUNT, None].tolist()
    return Extremum(abs(float(minimum)), holders, len(holder_ids))


def _compute_mean_deviations(matrix: RatingMatrix) -> tuple[Float64Array, Int64Array]:
    """Return each person's mean absolute deviation from the leave-one-out car means, in points.

    Also return the number of cars that it covers: those that someone else rated too.
    """
    counts, sums, _square_sums = matrix.moments.repeat(matrix.counts, axis=1)
    deviations = abs(matrix.scores - (sums - matrix.scores) / (counts - 1).clip(min=1))
    indices, length = matrix.person_indices[counts > 1], len(matrix.person_ids)
    compared_counts = np.bincount(indices, minlength=length)
    means = np.bincount(indices, deviations[counts > 1], length) / compared_counts.clip(min=1)
    # Rounding error must not break a tie.
    return (means / SCORE_SCALE).round(9), compared_counts


def _find_extreme_pairs(
    matrix: RatingMatrix, options: SearchOptions
) -> tuple[Extremum | None, dict[tuple[int, int], PairSimilarity]]:
    """Return the extreme match, and the first `MAX_PAIR_COUNT` pairs in that direction."""
    top_k = find_top_k(matrix, None, Measure.MATCH, MAX_PAIR_COUNT, options=options)
    rows, ranks = np.nonzero(top_k.neighbour_indices > np.arange(len(matrix.person_ids))[:, None])
    if not len(rows):
        return None, {}
    indices, scores = top_k.neighbour_indices[rows, ranks], top_k.scores[rows, ranks]
    counts, ssds = top_k.overlap_counts[rows, ranks], top_k.ssds[rows, ranks]
    id_pairs = matrix.person_ids[np.column_stack([rows, indices])]
    order = np.lexsort((-counts, -scores))[:MAX_PAIR_COUNT]
    columns = (array[order].tolist() for array in (id_pairs, counts, ssds, abs(scores)))
    pairs = {
        (first, second): PairSimilarity(count, ssd, match)
        for (first, second), count, ssd, match in zip(*columns, strict=True)
    }
    best_score = float(scores.max())
    holder_count = _count_tied_pairs(matrix, top_k, best_score, options)
    holders = [list(pair) for pair in pairs][: min(holder_count, MAX_HOLDER_COUNT)]
    return Extremum(abs(best_score), holders, holder_count), pairs


def _count_tied_pairs(
    matrix: RatingMatrix, top_k: TopKResult, score: float, options: SearchOptions
) -> int:
    """People whose whole list ties at `score` are searched again with no limit."""
    is_tied, person_count = top_k.scores == score, len(matrix.person_ids)
    is_truncated = is_tied[:, -1]
    tie_count = is_tied[~is_truncated].sum()
    rows = transpose_matrix(matrix, np.argsort(~is_truncated).astype(np.int32))
    for start in range(0, truncated_count := is_truncated.sum(), TIE_BATCH_SIZE):
        queries = rows.slice_rows(start, min(TIE_BATCH_SIZE, truncated_count - start))
        full_lists = find_top_k(matrix, queries, Measure.MATCH, person_count, options=options)
        tie_count += (full_lists.scores == score).sum()
    return int(tie_count) // 2
