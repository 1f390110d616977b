"""All six sums for pairs of people, from which every measure follows, with no pruning."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratings.engine import measures
from ratings.engine.data.matrix import (
    Float64Array,
    IndexArray,
    Int64Array,
    QueryBatch,
    RatingMatrix,
)
from ratings.engine.jit.decorators import jit_inline, jit_kernel
from ratings.engine.jit.slices import get_column_range, get_row_range
from ratings.engine.knn.blocks import Block, wrap_matrix
from ratings.engine.knn.top_k_buffer import get_moments
from ratings.engine.measures import Measure

# The last axis holds the arguments of `measures.compute_pearson`, with the query as x.
type PairSums = NDArray[np.int64]
SUM_COUNT = 6
# For more people than this, scanning a column is faster than a binary search for each.
MAX_BINARY_SEARCH_COUNT = 200

_compute_match = jit_inline(measures.compute_match)
_compute_euclidean = jit_inline(measures.compute_euclidean)
_compute_pearson = jit_inline(measures.compute_pearson)


def compute_pair_sums(
    matrix: RatingMatrix, queries: QueryBatch, person_indices: IndexArray
) -> PairSums:
    """Return the sums for each query and each person in its row of `person_indices`.

    The result has the shape (queries, people per query, 6), with zeros for `MISSING_INDEX`.
    """
    sums = np.zeros((*person_indices.shape, SUM_COUNT), np.int64)
    if person_indices.shape[1] <= MAX_BINARY_SEARCH_COUNT:
        person_indices = np.array(person_indices, np.int32, order="C")
        _search_columns(queries, matrix.get_derived(wrap_matrix), person_indices, sums)
    else:
        for query, row in enumerate(person_indices):
            sums[query] = compute_all_sums(matrix, queries, query)[row]
    return sums


def compute_all_sums(matrix: RatingMatrix, queries: QueryBatch, query: int) -> PairSums:
    """Return a row for each person, and a last row of zeros for `MISSING_INDEX`."""
    sums = np.zeros((len(matrix.person_ids) + 1, SUM_COUNT), np.int64)
    _scan_columns(queries, query, matrix.get_derived(wrap_matrix), sums)
    return sums


def compute_scores(
    matrix: RatingMatrix, sums: PairSums, moments: Int64Array, measure: Measure, car_count: int
) -> Float64Array:
    """Return `measure` for each person, or NaN if they share no car or it is undefined.

    `sums` comes from `compute_all_sums`, and `moments` is that query's column of moments.
    """
    scores = np.empty(len(matrix.person_ids))
    flags = measure == Measure.PEARSON, measure == Measure.EUCLIDEAN
    _fill_scores(sums, moments.copy(), matrix.person_moments, car_count, *flags, scores)
    return scores


def extract_overlap_and_ssd(sums: PairSums) -> tuple[Int64Array, Int64Array]:
    overlap_counts, _sum_x, _sum_y, sum_xx, sum_yy, sum_xy = np.moveaxis(sums, -1, 0)
    return overlap_counts, sum_xx + sum_yy - 2 * sum_xy


@jit_kernel
def _scan_columns(queries: QueryBatch, query: int, block: Block, sums: PairSums) -> None:
    for query_entry in get_row_range(queries.indptr, query):
        score = queries.scores[query_entry]
        for entry in get_column_range(block, queries.car_indices[query_entry]):
            _add_scores(sums[np.uint32(block.person_indices[entry])], score, block.scores[entry])


@jit_kernel
def _search_columns(
    queries: QueryBatch, block: Block, person_indices: IndexArray, sums: PairSums
) -> None:
    for query in range(len(person_indices)):
        for query_entry in get_row_range(queries.indptr, query):
            car = queries.car_indices[query_entry]
            start, end = block.column_starts[car], block.column_ends[car]
            for rank, person in enumerate(person_indices[query]):
                entry = start + np.searchsorted(block.person_indices[start:end], person)
                if entry < end and block.person_indices[entry] == person:
                    _add_scores(sums[query, rank], queries.scores[query_entry], block.scores[entry])


@jit_inline
def _add_scores(sums: PairSums, x: Any, y: Any) -> None:
    sums[0] += 1
    sums[1] += x
    sums[2] += y
    sums[3] += x * x
    sums[4] += y * y
    sums[5] += x * y


@jit_kernel
def _fill_scores(
    sums: PairSums,
    query_moments: Int64Array,
    person_moments: Int64Array,
    car_count: int,
    is_pearson: bool,
    is_euclidean: bool,
    scores: Float64Array,
) -> None:
    for person in range(len(scores)):
        count, sum_x, sum_y, sum_xx, sum_yy, sum_xy = sums[person]
        ssd = sum_xx + sum_yy - 2 * sum_xy
        if not count:
            scores[person] = np.nan
        elif is_pearson:
            scores[person] = _compute_pearson(count, sum_x, sum_y, sum_xx, sum_yy, sum_xy)
        elif is_euclidean:
            scores[person] = _compute_euclidean(count, ssd)
        else:
            moments = get_moments(person_moments, person)
            scores[person] = _compute_match(count, ssd, query_moments, moments, car_count)
