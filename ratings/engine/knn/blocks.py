"""The matrix rearranged for the kernels: transposed to CSR, and partitioned into row blocks."""

from typing import NamedTuple

import numpy as np

from ratings.engine.data.matrix import (
    IndexArray,
    Int64Array,
    QueryBatch,
    RatingMatrix,
    ScoreArray,
    compute_indptr,
)
from ratings.engine.jit.decorators import jit_kernel
from ratings.engine.jit.slices import get_column_range, get_row_range
from ratings.engine.knn.dense_accumulation import STRIP_WIDTH
from ratings.engine.knn.top_k_buffer import Profiles, build_profiles

# A block of this size stays in the L2 cache.
MAX_BLOCK_RATING_COUNT = 64_000
# Within a block each pair is compared twice, so a large block wastes time.
MAX_BLOCK_PERSON_COUNT = 4096
# Enough blocks to balance the load between threads.
MIN_BLOCK_COUNT = 16
# A block's person count is a multiple of this, so that vector loops have no remainder.
BLOCK_ALIGNMENT = 256
# A car rated by this fraction of a block gets a dense column. Dense columns therefore take memory
# in proportion to the rating count, whatever the car count.
MIN_DENSE_COLUMN_DENSITY = 1 / 16
NO_DENSE_COLUMN = 0
# The value of a missing rating in a dense column; far outside the score range.
UNRATED = 10_000


class Block(NamedTuple):
    """Some people's ratings in CSC form, with `person_indices` relative to `profiles`.

    A frequently rated car is also in `dense_columns[dense_column_indices[car]]`. Every other car
    maps to `NO_DENSE_COLUMN`, which is `UNRATED` throughout.
    """

    profiles: Profiles
    column_starts: Int64Array
    column_ends: Int64Array
    person_indices: IndexArray
    scores: ScoreArray
    dense_column_indices: IndexArray
    dense_columns: ScoreArray


def wrap_matrix(matrix: RatingMatrix) -> Block:
    """Return the whole matrix as one block without dense columns, sharing its storage."""
    person_count = len(matrix.person_ids)
    return Block(
        build_profiles(np.arange(person_count, dtype=np.int32), matrix.person_moments),
        matrix.column_starts,
        matrix.column_ends,
        matrix.person_indices,
        matrix.scores,
        np.full(len(matrix.car_ids), NO_DENSE_COLUMN, np.int32),
        _create_dense_columns(1, person_count),
    )


def transpose_matrix(matrix: RatingMatrix, order: IndexArray) -> QueryBatch:
    """Return the rows of a compact `matrix` as queries. `order` is a permutation of its people."""
    indptr, cursors = compute_indptr(matrix.row_counts[order]), np.empty(len(order), np.int64)
    cursors[order] = indptr[:-1]
    entries = _transpose_entries(
        compute_indptr(matrix.counts), matrix.person_indices, matrix.scores, cursors
    )
    return QueryBatch(order, indptr, *entries, matrix.person_moments.take(order, axis=1))


def partition_matrix(matrix: RatingMatrix) -> list[tuple[QueryBatch, Block]]:
    """Split the people, by descending rating count, into blocks of similar rating count."""
    order = np.argsort(-matrix.row_counts, stable=True).astype(np.int32)
    rows, car_count = transpose_matrix(matrix, order), len(matrix.car_ids)
    # A block has an offset for every car, so it must have at least as many ratings as cars.
    block_size = max(car_count, min(MAX_BLOCK_RATING_COUNT, len(matrix.scores) // MIN_BLOCK_COUNT))
    blocks, start = [], 0
    while start < len(order):
        person_count = int(np.searchsorted(rows.indptr, rows.indptr[start] + block_size)) - start
        person_count = (person_count // BLOCK_ALIGNMENT + 1) * BLOCK_ALIGNMENT
        person_count = min(person_count, MAX_BLOCK_PERSON_COUNT)
        queries = rows.slice_rows(start, person_count)
        blocks.append((queries, _build_block(queries, car_count)))
        start += person_count
    return blocks


def _build_block(rows: QueryBatch, car_count: int) -> Block:
    counts = np.bincount(rows.car_indices[rows.indptr[0] : rows.indptr[-1]], minlength=car_count)
    indptr, person_count = compute_indptr(counts), len(rows.person_indices)
    is_dense = counts >= MIN_DENSE_COLUMN_DENSITY * person_count
    block = Block(
        build_profiles(rows.person_indices, rows.moments),
        indptr[:-1],
        indptr[1:],
        *_transpose_entries(rows.indptr, rows.car_indices, rows.scores, indptr[:-1].copy()),
        np.where(is_dense, np.cumsum(is_dense), NO_DENSE_COLUMN).astype(np.int32),
        _create_dense_columns(1 + int(is_dense.sum()), person_count),
    )
    _fill_dense_columns(block)
    return block


def _create_dense_columns(column_count: int, person_count: int) -> ScoreArray:
    padded_count = -(-person_count // STRIP_WIDTH) * STRIP_WIDTH
    return np.full((column_count, padded_count), UNRATED, np.int16)


def _transpose_entries(
    indptr: Int64Array, indices: IndexArray, data: ScoreArray, cursors: Int64Array
) -> tuple[IndexArray, ScoreArray]:
    """Convert CSC to CSR or the reverse. `cursors` holds the output's offsets, and is modified."""
    entry_count = indptr[-1] - indptr[0]
    output = np.empty(entry_count, np.int32), np.empty(entry_count, np.int16)
    _scatter_entries(indptr, indices, data, cursors, *output)
    return output


@jit_kernel
def _scatter_entries(
    indptr: Int64Array,
    indices: IndexArray,
    data: ScoreArray,
    cursors: Int64Array,
    output_indices: IndexArray,
    output_data: ScoreArray,
) -> None:
    for row in range(len(indptr) - 1):
        for entry in get_row_range(indptr, row):
            column = np.uint32(indices[entry])
            offset = np.uint64(cursors[column])
            output_indices[offset], output_data[offset] = row, data[entry]
            cursors[column] += 1


@jit_kernel
def _fill_dense_columns(block: Block) -> None:
    for car in range(len(block.dense_column_indices)):
        if block.dense_column_indices[car] != NO_DENSE_COLUMN:
            column = block.dense_columns[block.dense_column_indices[car]]
            for entry in get_column_range(block, car):
                column[np.uint32(block.person_indices[entry])] = block.scores[entry]
