"""Exact all-pairs top-k search by `match`, for matrices in which most pairs share no car.

This is a row-by-row sparse product with a sparse accumulator (Gustavson). For each query:

1. Accumulate the overlap count and squared differences of everyone who rated one of its cars.
2. Estimate D for all those candidates, as integer keys, and bound the k-th smallest key.
3. Score the candidates within that bound exactly, and insert them into the query's buffer.

Queries are grouped by their most rated car, whose raters are loaded once for the whole group.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.engine.data.matrix import (
    Float32Array,
    Float64Array,
    IndexArray,
    QueryBatch,
    RatingMatrix,
)
from ratings.engine.jit.decorators import jit_inline, jit_kernel
from ratings.engine.jit.slices import get_column_range, get_row_range
from ratings.engine.knn.blocks import Block, transpose_matrix, wrap_matrix
from ratings.engine.knn.top_k_buffer import (
    THRESHOLD_TOLERANCE,
    Profiles,
    SearchOptions,
    TopKBuffer,
    build_profiles,
    compute_score,
    estimate_difference,
    get_moments,
    insert_candidate,
)

# Accumulating one shared rating here costs about as much as this many pairs in `blocked_search`.
RELATIVE_COST = 16
# With fewer people `blocked_search` takes milliseconds, which is not worth compiling this for.
MIN_PERSON_COUNT = 10_000
JOB_COUNT = 16
# A key is the signed D in squared hundredths times this. The largest D gives less than 2³⁰.
KEY_SCALE = np.float32(1024)
INELIGIBLE_KEY = np.int32(1 << 30)
# `_bound_kth_key` is tight if this is about three times the list length.
GROUP_COUNT = 64
SORT_BATCH_SIZE = 32


class SearchInput(NamedTuple):
    rows: QueryBatch
    columns: Block
    # For each entry of `columns`, so that a column reads them sequentially: the profile of the
    # entry's person, and whether its car is that person's most rated one.
    entry_profiles: Profiles
    is_main_car: NDArray[np.bool_]


class Workspace(NamedTuple):
    # (people,): a person's slot, which indexes the next seven arrays: the query's candidates.
    slots: IndexArray
    entries: IndexArray
    person_indices: IndexArray
    overlap_counts: IndexArray
    keys: IndexArray
    means: Float32Array
    spreads: Float32Array
    ssds: Float64Array
    selected_slots: IndexArray
    # (GROUP_COUNT,)
    group_minima: IndexArray
    # (SORT_BATCH_SIZE,)
    batch_keys: IndexArray
    sorted_slots: IndexArray


def is_preferable(matrix: RatingMatrix) -> bool:
    """Return whether this search is likely to be faster than `blocked_search`."""
    person_count, product_count = (
        len(matrix.person_ids),
        np.square(matrix.counts, dtype=float).sum(),
    )
    return person_count >= MIN_PERSON_COUNT and bool(
        product_count * RELATIVE_COST < person_count**2
    )


def create_jobs(
    matrix: RatingMatrix, buffers: TopKBuffer, options: SearchOptions
) -> list[Callable[[], None]]:
    """Return jobs that fill every person's buffer. They may run in any order, on any threads."""
    columns, indices = wrap_matrix(matrix), matrix.person_indices
    car_ranks = matrix.counts.argsort().argsort().repeat(matrix.counts)
    max_ranks = np.zeros(len(matrix.person_ids), np.int64)
    np.maximum.at(max_ranks, indices, car_ranks)
    data = SearchInput(
        transpose_matrix(matrix, columns.profiles.person_indices),
        columns,
        build_profiles(indices, matrix.person_moments.take(indices, axis=1)),
        car_ranks == max_ranks[indices],
    )

    def search_cars(first_car: int) -> None:
        capacity = len(matrix.person_ids) + GROUP_COUNT
        types = [np.int32] * 4 + [np.float32, np.float32, np.float64, np.int32]
        workspace = Workspace(
            np.zeros(capacity, np.int32),
            *(np.empty(capacity, dtype) for dtype in types),
            *(np.empty(size, np.int32) for size in (GROUP_COUNT, SORT_BATCH_SIZE, SORT_BATCH_SIZE)),
        )
        _search_columns(first_car, data, buffers, options, workspace)

    return [partial(search_cars, first_car) for first_car in range(JOB_COUNT)]


@jit_kernel
def _search_columns(
    first_car: int,
    data: SearchInput,
    buffers: TopKBuffer,
    options: SearchOptions,
    workspace: Workspace,
) -> None:
    """Search for the people whose most rated car is `first_car` plus a multiple of `JOB_COUNT`."""
    for car in range(first_car, len(data.columns.column_starts), JOB_COUNT):
        column_start = data.columns.column_starts[car]
        scores = data.columns.scores[column_start : data.columns.column_ends[car]]
        for slot in range(len(scores)):
            _add_candidate(slot, np.uint64(column_start + slot), data, workspace)
        for query_slot in range(len(scores)):
            query, query_score = np.uint32(workspace.person_indices[query_slot]), scores[query_slot]
            if not data.is_main_car[column_start + query_slot]:
                continue
            for slot in range(len(scores)):
                difference = np.int16(query_score - scores[slot])
                workspace.overlap_counts[slot] = 1
                workspace.ssds[slot] = np.int32(difference * difference)
            candidate_count = _accumulate_other_cars(query, car, len(scores), data, workspace)
            workspace.overlap_counts[query_slot] = 0
            _compute_keys(query_slot, candidate_count, options, workspace)
            max_key = _bound_kth_key(candidate_count, buffers.shape[1], workspace)
            selected_count = 0
            for slot in range(candidate_count):
                workspace.selected_slots[np.uint32(selected_count)] = slot
                selected_count += workspace.keys[slot] <= max_key
            moments = data.entry_profiles.moments
            query_moments = get_moments(moments, np.uint64(column_start + query_slot))
            for start in range(0, selected_count, SORT_BATCH_SIZE):
                batch_size = min(SORT_BATCH_SIZE, selected_count - start)
                _sort_slots(workspace.selected_slots[start : start + batch_size], workspace)
                for rank in range(batch_size):
                    index = np.uint32(workspace.sorted_slots[rank])
                    person, count = workspace.person_indices[index], workspace.overlap_counts[index]
                    ssd = int(workspace.ssds[index])
                    person_moments = get_moments(moments, np.uint32(workspace.entries[index]))
                    score = compute_score(count, ssd, query_moments, person_moments, options)
                    insert_candidate(buffers[query], score, person, count, ssd, start + rank)


@jit_inline
def _add_candidate(slot: Any, entry: Any, data: SearchInput, workspace: Workspace) -> None:
    person = np.uint32(data.columns.person_indices[entry])
    workspace.slots[person], workspace.person_indices[slot] = slot, person
    workspace.entries[slot], workspace.means[slot] = entry, data.entry_profiles.means[entry]
    workspace.spreads[slot] = data.entry_profiles.spreads[entry]


@jit_inline
def _accumulate_other_cars(
    query: Any, main_car: int, candidate_count: int, data: SearchInput, workspace: Workspace
) -> int:
    """Add to the `candidate_count` raters of `main_car`, and return the new count."""
    rows, columns = data.rows, data.columns
    for query_entry in get_row_range(rows.indptr, query):
        car, query_score = np.uint32(rows.car_indices[query_entry]), rows.scores[query_entry]
        if car == main_car:
            continue
        for entry in get_column_range(columns, car):
            person = np.uint32(columns.person_indices[entry])
            square = (query_score - columns.scores[entry]) ** 2
            # A slot left by an earlier query fails this test, so `slots` is never cleared.
            slot = np.uint32(workspace.slots[person])
            if (slot < candidate_count) & (workspace.person_indices[slot] == person):
                workspace.overlap_counts[slot] += 1
                workspace.ssds[slot] += square
            else:
                slot, candidate_count = np.uint32(candidate_count), candidate_count + 1
                workspace.overlap_counts[slot], workspace.ssds[slot] = 1, square
                _add_candidate(slot, entry, data, workspace)
    return candidate_count


@jit_inline
def _compute_keys(
    query_slot: int, candidate_count: int, options: SearchOptions, workspace: Workspace
) -> None:
    mean, spread = workspace.means[query_slot], workspace.spreads[query_slot]
    for slot in range(candidate_count):
        count = np.float32(workspace.overlap_counts[slot])
        numerator, denominator = estimate_difference(
            count,
            np.float32(workspace.ssds[slot]),
            mean - workspace.means[slot],
            spread + workspace.spreads[slot],
            options,
        )
        key = np.int32(KEY_SCALE * numerator / denominator)
        workspace.keys[slot] = key if count >= np.float32(options.min_overlap) else INELIGIBLE_KEY


@jit_inline
def _bound_kth_key(candidate_count: int, limit: int, workspace: Workspace) -> Any:
    """Return an upper bound on the keys of the best `limit` eligible candidates.

    The k-th smallest of the minima of disjoint groups is at least the k-th smallest key.
    """
    keys, minima = workspace.keys, workspace.group_minima
    for group in range(len(minima)):
        minima[group] = keys[np.uint64(candidate_count + group)] = INELIGIBLE_KEY
    for start in range(0, candidate_count, GROUP_COUNT):
        for group in range(len(minima)):
            minima[group] = min(minima[group], keys[np.uint64(start + group)])
    low, high = -int(INELIGIBLE_KEY), int(INELIGIBLE_KEY)
    for group in range(len(minima) if candidate_count > limit else 0):
        key = minima[group]
        if (low < key) & (key < high):
            is_bound = _count_smaller_keys(minima, np.int32(key + 1)) >= limit
            low, high = (low, key) if is_bound else (key, high)
    # The margin covers the rounding of float32, and the truncation of two keys.
    return np.int32(min(high + abs(high) * THRESHOLD_TOLERANCE + 2, float(INELIGIBLE_KEY - 1)))


@jit_inline
def _count_smaller_keys(keys: IndexArray, key: Any) -> Any:
    count = np.int32(0)
    for index in range(len(keys)):
        count = np.int32(count + (keys[index] < key))
    return count


@jit_inline
def _sort_slots(slots: IndexArray, workspace: Workspace) -> None:
    """Fill `sorted_slots` by a branch-free rank sort, so that nearly every insertion appends."""
    keys = workspace.batch_keys
    keys[:] = INELIGIBLE_KEY
    for index in range(len(slots)):
        # The index in the low bits makes the keys distinct.
        keys[index] = workspace.keys[np.uint32(slots[index])] & -SORT_BATCH_SIZE | index
    for index in range(len(slots)):
        workspace.sorted_slots[np.uint32(_count_smaller_keys(keys, keys[index]))] = slots[index]
