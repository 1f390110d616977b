"""Exact top-k search by `match`, comparing each query with a block of people at a time.

1. Accumulate. Each person in the block has one uint32 accumulator. For each of the query's cars,
   the accumulators of its raters gain `COUNT_INCREMENT` minus the squared difference: by scatter
   from a sparse column, or by SIMD along a dense one. Both sums can be unpacked exactly.
2. Filter. A vectorised float32 test flags the few people who pass a buffer's threshold.
3. Insert. Those are scored exactly and inserted, which tightens the threshold.

The all-pairs search sorts people by descending rating count. `match` is symmetric, so each pair of
blocks is compared once and updates the buffers of both. The block with fewer ratings per person
supplies the queries, because the cost of step 1 is proportional to the query's rating count.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.engine.data.matrix import (
    Float32Array,
    Float64Array,
    IndexArray,
    Int64Array,
    QueryBatch,
    RatingMatrix,
    ScoreArray,
)
from ratings.engine.jit.decorators import jit_inline, jit_kernel
from ratings.engine.jit.simd import count_trailing_zeros
from ratings.engine.jit.slices import get_column_range
from ratings.engine.knn.blocks import NO_DENSE_COLUMN, Block, partition_matrix, wrap_matrix
from ratings.engine.knn.dense_accumulation import COUNT_INCREMENT, STRIP_WIDTH, accumulate_strip
from ratings.engine.knn.top_k_buffer import (
    Profiles,
    SearchOptions,
    TopKBuffer,
    build_profiles,
    compute_score,
    compute_threshold,
    estimate_difference,
    get_moments,
    insert_candidate,
)

SSD_BITS = COUNT_INCREMENT.bit_length() - 1
MAX_SCALED_SCORE = MAX_SCORE * SCORE_SCALE
# The overlap count has the remaining 8 bits of an accumulator.
MAX_ACCUMULATED_COUNT = 255
# The number of people that are filtered before the query's threshold is read again.
FILTER_BATCH_SIZE = 256


class SearchState(NamedTuple):
    """Person `i` of `profiles` has the buffer `buffers[buffer_indices[i]]` and `thresholds[i]`."""

    profiles: Profiles
    buffers: TopKBuffer
    buffer_indices: IndexArray
    thresholds: Float32Array


class Workspace(NamedTuple):
    accumulators: NDArray[np.uint32]
    # The accumulators spill into these if the query's next car could overflow them.
    spilled_counts: NDArray[np.int32]
    spilled_ssds: Float64Array
    # Arguments of `accumulate_strip`. The last two are views of the same bytes.
    dense_offsets: Int64Array
    dense_scores: ScoreArray
    dense_score_pairs: NDArray[np.int32]
    # Two views of the same bytes, so that eight flags are tested at a time.
    flags: NDArray[np.bool_]
    flag_words: NDArray[np.uint64]


def search_queries(
    matrix: RatingMatrix, queries: QueryBatch, buffers: TopKBuffer, options: SearchOptions
) -> None:
    """Fill one of `buffers` for each query. The matrix is searched in place, as one block."""
    profiles = build_profiles(queries.person_indices, queries.moments)
    state = _create_state(profiles, buffers, np.arange(len(buffers), dtype=np.int32))
    _search_block(queries, state, matrix.get_derived(wrap_matrix), None, options)


def create_jobs(
    matrix: RatingMatrix, buffers: TopKBuffer, options: SearchOptions
) -> list[Callable[[], None]]:
    """Return jobs that fill every person's buffer. They may run in any order, on any threads."""
    queries, blocks = zip(*partition_matrix(matrix), strict=True)
    states = [
        _create_state(block.profiles, buffers, block.profiles.person_indices) for block in blocks
    ]
    locks = [threading.RLock() for _ in blocks]

    def compare_blocks(first: int, second: int) -> None:
        # Within one block both people of a pair are queries, so only the query's buffer is updated.
        block_state = states[first] if first != second else None
        with locks[first], locks[second]:
            _search_block(queries[second], states[second], blocks[first], block_state, options)

    # In this order, consecutive jobs need different locks, and each block is first compared with
    # the people who have the most ratings. They tend to match best, so thresholds tighten early.
    pairs = [(first, second) for second in range(len(blocks)) for first in range(second + 1)]
    return [partial(compare_blocks, *pair) for pair in sorted(pairs, key=sum)]


def _create_state(
    profiles: Profiles, buffers: TopKBuffer, buffer_indices: IndexArray, threshold: float = np.inf
) -> SearchState:
    thresholds = np.full(len(buffer_indices), threshold, np.float32)
    return SearchState(profiles, buffers, buffer_indices, thresholds)


def _search_block(
    queries: QueryBatch,
    query_state: SearchState,
    block: Block,
    block_state: SearchState | None,
    options: SearchOptions,
) -> None:
    """Without `block_state`, only the queries' buffers are updated."""
    person_indices, padded_count = block.profiles.person_indices, block.dense_columns.shape[1]
    dense_scores = np.zeros(MAX_ACCUMULATED_COUNT + 1, np.int16)
    flags = np.zeros(FILTER_BATCH_SIZE, np.bool_)
    workspace = Workspace(
        np.empty(padded_count, np.uint32),
        np.empty(padded_count, np.int32),
        np.empty(padded_count, np.float64),
        np.empty(len(dense_scores), np.int64),
        dense_scores,
        dense_scores.view(np.int32),
        flags,
        flags.view(np.uint64),
    )
    if block_state is None:
        block_state = _create_state(block.profiles, query_state.buffers, person_indices, -np.inf)
    _compare_queries(queries, query_state, block, block_state, options, workspace)


# In the kernels, unsigned indices avoid Numba's check for negative ones. Casts stop it from
# widening values to 64 bits, which would halve the number of SIMD lanes.


@jit_kernel
def _compare_queries(
    queries: QueryBatch,
    query_state: SearchState,
    block: Block,
    block_state: SearchState,
    options: SearchOptions,
    workspace: Workspace,
) -> None:
    for query in range(len(queries.person_indices)):
        row_end = queries.indptr[query + 1]
        end = _accumulate_ratings(queries, queries.indptr[query], row_end, block, workspace)
        has_spilled = False
        while end < row_end:
            _spill_accumulators(workspace, has_spilled)
            end, has_spilled = _accumulate_ratings(queries, end, row_end, block, workspace), True
        for start in range(0, len(block_state.thresholds), FILTER_BATCH_SIZE):
            _flag_candidates(
                query_state, query, block_state, start, has_spilled, options, workspace
            )
            for word_index in range(len(workspace.flag_words)):
                word = workspace.flag_words[word_index]
                while word:
                    person = np.uint32(start + 8 * word_index + count_trailing_zeros(word) // 8)
                    word &= word - np.uint64(1)
                    count, ssd = _unpack_accumulator(workspace.accumulators[person])
                    if has_spilled:
                        count += workspace.spilled_counts[person]
                        ssd += np.int64(workspace.spilled_ssds[person])
                    if block.profiles.person_indices[person] != queries.person_indices[query]:
                        _insert_pair(query_state, query, block_state, person, count, ssd, options)


@jit_inline
def _accumulate_ratings(
    queries: QueryBatch, start: int, row_end: int, block: Block, workspace: Workspace
) -> int:
    """Set the accumulators from as many entries from `start` on as fit. Return the next entry."""
    accumulators, offsets = workspace.accumulators, workspace.dense_offsets
    end, dense_count, max_ssd = start, 0, 0
    row_end = min(row_end, start + MAX_ACCUMULATED_COUNT)
    while end < row_end and max_ssd + MAX_SCALED_SCORE**2 < COUNT_INCREMENT:
        score, column = queries.scores[end], block.dense_column_indices[queries.car_indices[end]]
        offsets[dense_count], workspace.dense_scores[dense_count] = (
            column * len(accumulators),
            score,
        )
        dense_count += column != NO_DENSE_COLUMN
        max_ssd += max(score, MAX_SCALED_SCORE - score) ** 2
        end += 1
    offsets[dense_count], pair_count = NO_DENSE_COLUMN, (dense_count + 1) // 2
    pairs = workspace.dense_score_pairs
    for strip_start in range(0, len(accumulators), STRIP_WIDTH):
        accumulate_strip(accumulators, block.dense_columns, offsets, pairs, pair_count, strip_start)
    for query_entry in range(start, end):
        car, score = np.uint32(queries.car_indices[query_entry]), queries.scores[query_entry]
        if block.dense_column_indices[car] == NO_DENSE_COLUMN:
            for entry in get_column_range(block, car):
                person, difference = (
                    np.uint32(block.person_indices[entry]),
                    score - block.scores[entry],
                )
                accumulators[person] += COUNT_INCREMENT - difference * difference
    return end


@jit_inline
def _unpack_accumulator(accumulator: Any) -> tuple[Any, Any]:
    """Return the overlap count and the sum of squared differences."""
    ssd = np.uint32(COUNT_INCREMENT - accumulator) & (COUNT_INCREMENT - 1)
    return np.int32(np.uint32(accumulator + ssd) >> SSD_BITS), np.int32(ssd)


@jit_inline
def _spill_accumulators(workspace: Workspace, has_spilled: bool) -> None:
    counts, ssds = workspace.spilled_counts, workspace.spilled_ssds
    for person in range(len(counts)):
        count, ssd = _unpack_accumulator(workspace.accumulators[person])
        counts[person] = count + (counts[person] if has_spilled else 0)
        ssds[person] = ssd + (ssds[person] if has_spilled else 0)


@jit_inline
def _flag_candidates(
    query_state: SearchState,
    query: int,
    block_state: SearchState,
    start: int,
    has_spilled: bool,
    options: SearchOptions,
    workspace: Workspace,
) -> None:
    """Flag the people from `start` on who may enter the query's buffer, or the query theirs."""
    mean, spread = query_state.profiles.means[query], query_state.profiles.spreads[query]
    threshold, profiles = query_state.thresholds[query], block_state.profiles
    batch_size = min(FILTER_BATCH_SIZE, len(profiles.means) - start)
    for index in range(batch_size):
        person = np.uint64(start + index)
        integer_count, integer_ssd = _unpack_accumulator(workspace.accumulators[person])
        count, ssd = np.float32(integer_count), np.float32(integer_ssd)
        if has_spilled:
            count += np.float32(workspace.spilled_counts[person])
            ssd += np.float32(workspace.spilled_ssds[person])
        numerator, denominator = estimate_difference(
            count, ssd, mean - profiles.means[person], spread + profiles.spreads[person], options
        )
        workspace.flags[index] = (count >= np.float32(options.min_overlap)) & (
            numerator <= max(threshold, block_state.thresholds[person]) * denominator
        )
    for index in range(batch_size, FILTER_BATCH_SIZE):
        workspace.flags[index] = False


@jit_inline
def _insert_pair(
    query_state: SearchState,
    query: int,
    block_state: SearchState,
    person: Any,
    overlap_count: int,
    ssd: int,
    options: SearchOptions,
) -> None:
    first, second = query_state.profiles, block_state.profiles
    numerator, denominator = estimate_difference(
        np.float32(overlap_count),
        np.float32(ssd),
        first.means[query] - second.means[person],
        first.spreads[query] + second.spreads[person],
        options,
    )
    score = compute_score(
        overlap_count,
        ssd,
        get_moments(first.moments, query),
        get_moments(second.moments, person),
        options,
    )
    if numerator <= query_state.thresholds[query] * denominator:
        candidate = score, second.person_indices[person], overlap_count, ssd
        _update_state(query_state, query, candidate, options)
    if numerator <= block_state.thresholds[person] * denominator:
        candidate = score, first.person_indices[query], overlap_count, ssd
        _update_state(block_state, person, candidate, options)


@jit_inline
def _update_state(state: SearchState, index: Any, candidate: Any, options: SearchOptions) -> None:
    score, person_index, overlap_count, ssd = candidate
    top_k = state.buffers[state.buffer_indices[index]]
    insert_candidate(top_k, score, person_index, overlap_count, ssd, len(top_k))
    state.thresholds[index] = compute_threshold(top_k, options)
