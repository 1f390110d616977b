"""Sorted top-k buffers, and the float32 filter that rejects most candidates before insertion.

The filter compares the estimated mean squared difference D of `measures.compute_match` with a
threshold. It has no division and vectorises; only candidates that pass it are scored exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.engine import measures
from ratings.engine.data.matrix import Float32Array, IndexArray, Int64Array
from ratings.engine.jit.decorators import jit_approximate, jit_inline, jit_kernel
from ratings.engine.measures import PRIOR_COUNT, PRIOR_SQUARE_SUM, PRIOR_SUM, SQUARED_SCORE_SCALE

ENTRY_DTYPE = np.dtype(
    [("score", "f8"), ("ssd", "i8"), ("overlap_count", "i4"), ("person_index", "i4")]
)
# Entries of `ENTRY_DTYPE`, best first along the last axis. Unused entries have an overlap of 0.
type TopKBuffer = NDArray[Any]

MAX_IMPUTED_COUNT = np.float32(measures.MAX_IMPUTED_COUNT)
# Relative. It exceeds the rounding error of float32, so the filter has no false negatives.
THRESHOLD_TOLERANCE = 1e-5

_compute_match = jit_inline(measures.compute_match)


class SearchOptions(NamedTuple):
    car_count: int
    min_overlap: int = 1
    # 1 finds the highest matches and -1 the lowest. A buffer's scores are matches times this.
    sign: int = 1


class Profiles(NamedTuple):
    """The per-person inputs of `match`, as parallel arrays."""

    person_indices: IndexArray
    # (3, people): the fields of `ScoreMoments`.
    moments: Int64Array
    # In hundredths and squared hundredths, so that g = (mean_a - mean_b)² + spread_a + spread_b.
    means: Float32Array
    spreads: Float32Array


def create_buffers(count: int, limit: int) -> TopKBuffer:
    return np.zeros((count, limit), ENTRY_DTYPE)


def build_profiles(person_indices: IndexArray, moments: Int64Array) -> Profiles:
    profiles = Profiles(person_indices, moments, *np.empty((2, len(person_indices)), np.float32))
    _fill_profiles(profiles)
    return profiles


@jit_kernel
def _fill_profiles(profiles: Profiles) -> None:
    for index in range(len(profiles.means)):
        weight = 1 / (profiles.moments[0, index] + PRIOR_COUNT)
        mean = (profiles.moments[1, index] + PRIOR_SUM) * weight
        variance = (profiles.moments[2, index] + PRIOR_SQUARE_SUM) * weight - mean * mean
        profiles.means[index], profiles.spreads[index] = mean, (variance + SQUARED_SCORE_SCALE) / 2


@jit_inline
def get_moments(moments: Int64Array, index: Any) -> tuple[int, int, int]:
    return moments[0, index], moments[1, index], moments[2, index]


@jit_inline
def compute_score(
    overlap_count: int, ssd: int, first: Any, second: Any, options: SearchOptions
) -> Any:
    return options.sign * _compute_match(overlap_count, ssd, first, second, options.car_count)


@jit_approximate
def estimate_difference(
    overlap_count: Any, ssd: Any, mean_difference: Any, spread_sum: Any, options: SearchOptions
) -> tuple[np.float32, np.float32]:
    """Return the numerator of D times `options.sign`, and its denominator. All are float32."""
    imputed_count = min(np.float32(options.car_count) - overlap_count, MAX_IMPUTED_COUNT)
    total = ssd + imputed_count * (mean_difference * mean_difference + spread_sum)
    return np.float32(options.sign) * total, overlap_count + imputed_count


@jit_inline
def compute_threshold(top_k: TopKBuffer, options: SearchOptions) -> np.float32:
    """Return an upper bound on D times `options.sign` for any candidate that can enter `top_k`."""
    last = top_k[len(top_k) - 1]
    if not last.overlap_count:
        return np.float32(np.inf)
    difference = 2 * SQUARED_SCORE_SCALE * (options.sign / last.score - 1)
    return np.float32(difference * (options.sign + THRESHOLD_TOLERANCE))


@jit_inline
def insert_candidate(
    top_k: TopKBuffer, score: float, person_index: int, overlap_count: int, ssd: int, max_size: int
) -> None:
    """Insert a candidate into `top_k` if it outranks the last entry.

    The order is by score descending, overlap count descending, then person index ascending, so the
    result is independent of the insertion order. Entries from index `max_size` on must be unused.
    """
    rank = min(len(top_k), max_size)
    while rank and _outranks_entry(score, overlap_count, person_index, top_k[np.uint32(rank - 1)]):
        if rank < len(top_k):
            top_k[np.uint32(rank)] = top_k[np.uint32(rank - 1)]
        rank -= 1
    if rank < len(top_k):
        entry = top_k[np.uint32(rank)]
        entry.score, entry.person_index = score, person_index
        entry.overlap_count, entry.ssd = overlap_count, ssd


@jit_inline
def _outranks_entry(score: float, overlap_count: int, person_index: int, entry: Any) -> Any:
    if score != entry.score:
        return (score > entry.score) | (entry.overlap_count == 0)
    return (overlap_count > entry.overlap_count) | (
        (overlap_count == entry.overlap_count) & (person_index < entry.person_index)
    )
