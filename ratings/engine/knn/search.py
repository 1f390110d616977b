"""Exact k-nearest-neighbour search over people, without a people × people array.

A list holds the people who share a car with the query and for whom the measure is defined. The
order is by score descending, overlap count descending, then person index ascending.

Short lists by `match` come from `blocked_search`; read that module first. `sparse_search` replaces
it for all pairs when few pairs share a car. Any other list is sorted from `brute_force`'s scores.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float64Array,
    IndexArray,
    Int64Array,
    QueryBatch,
    RatingMatrix,
)
from ratings.engine.knn import blocked_search, sparse_search
from ratings.engine.knn.brute_force import (
    compute_all_sums,
    compute_pair_sums,
    compute_scores,
    extract_overlap_and_ssd,
)
from ratings.engine.knn.top_k_buffer import SearchOptions, TopKBuffer, create_buffers
from ratings.engine.measures import Measure, PairSimilarity, compute_match
from ratings.utils.progress import ProgressCallback, ignore_progress

# For longer lists, sorting once is faster than keeping a buffer in order.
MAX_BUFFER_LENGTH = 100
# From this many ratings, a batch of queries is split between threads.
MIN_THREADED_RATING_COUNT = 2_000_000


class TopKResult(NamedTuple):
    """Arrays of shape (queries, limit), best first, padded with `MISSING_INDEX` and zeros."""

    neighbour_indices: IndexArray
    overlap_counts: NDArray[np.int32]
    # In squared hundredths.
    ssds: Int64Array
    # The measure, times `SearchOptions.sign`.
    scores: Float64Array


def find_top_k(
    matrix: RatingMatrix,
    queries: QueryBatch | None,
    measure: Measure,
    limit: int,
    progress: ProgressCallback = ignore_progress,
    options: SearchOptions | None = None,
) -> TopKResult:
    """Return the `limit` people most similar to each query.

    Args:
        queries: None searches for every person of `matrix`, by `match` only.
        progress: Called with the number of completed queries and their total.
        options: By default, the highest scores among all people, with the car count of `matrix`.
    """
    options = options or SearchOptions(len(matrix.car_ids))
    buffers = create_buffers(len(queries.person_indices if queries else matrix.person_ids), limit)
    if not (buffers.size and matrix.size):
        jobs = []
    elif queries is None:
        method = sparse_search if sparse_search.is_preferable(matrix) else blocked_search
        jobs = method.create_jobs(matrix.compact_storage(), buffers, options)
    else:
        uses_buffers = measure == Measure.MATCH and limit <= MAX_BUFFER_LENGTH
        search = blocked_search.search_queries if uses_buffers else partial(_sort_scores, measure)
        step = len(buffers)
        if matrix.size >= MIN_THREADED_RATING_COUNT:
            step = -(-step // (os.process_cpu_count() or 1))
        jobs = [
            partial(
                search, matrix, queries.slice_rows(start, step), buffers[start:][:step], options
            )
            for start in range(0, len(buffers), step)
        ]
    run_jobs(jobs, lambda done, total: progress(len(buffers) * done // total, len(buffers)))
    counts = buffers["overlap_count"]
    indices = np.where(counts, buffers["person_index"], MISSING_INDEX)
    return TopKResult(indices, counts, buffers["ssd"], buffers["score"])


def find_neighbours(
    matrix: RatingMatrix, queries: QueryBatch, measure: Measure, limit: int, sign: int = 1
) -> list[dict[int, PairSimilarity]]:
    """Return each query's list, keyed by person id. A `sign` of -1 puts the lowest first."""
    limit, options = min(limit, len(matrix.person_ids)), SearchOptions(len(matrix.car_ids), 1, sign)
    top_k = find_top_k(matrix, queries, measure, limit, options=options)
    return compare_with_people(matrix, queries, top_k.neighbour_indices)


def compare_with_people(
    matrix: RatingMatrix, queries: QueryBatch, person_indices: IndexArray
) -> list[dict[int, PairSimilarity]]:
    """Compare each query with its row of `person_indices`, skipping `MISSING_INDEX`."""
    rows, _ranks = entries = np.nonzero(person_indices != MISSING_INDEX)
    sums, indices = (
        compute_pair_sums(matrix, queries, person_indices)[entries],
        person_indices[entries],
    )
    moments = queries.moments[:, rows], matrix.person_moments[:, indices]
    matches = compute_match(*extract_overlap_and_ssd(sums), *moments, len(matrix.car_ids))
    lists: list[dict[int, PairSimilarity]] = [{} for _ in person_indices]
    columns = (array.tolist() for array in (rows, matrix.person_ids[indices], sums, matches))
    for row, person_id, pair_sums, match in zip(*columns, strict=True):
        lists[row][person_id] = PairSimilarity.from_sums(pair_sums, match)
    return lists


def compute_similarities(
    matrix: RatingMatrix, queries: QueryBatch, measure: Measure
) -> Float64Array:
    """Return `measure` as a (queries, people) array, with NaN where it is undefined."""
    scores = np.empty((len(queries.person_indices), len(matrix.person_ids)))
    for query, moments in enumerate(queries.moments.T):
        sums = compute_all_sums(matrix, queries, query)
        scores[query] = compute_scores(matrix, sums, moments, measure, len(matrix.car_ids))
    return scores


def compile_kernels() -> None:
    """Compile or load every kernel that a request can need, even if the site has no ratings."""
    ids, car_ids, scores = np.arange(2), np.zeros(2, np.int64), np.zeros(2, np.int16)
    matrix = RatingMatrix.from_coo(ids, car_ids, scores)
    find_top_k(matrix, None, Measure.MATCH, 1)
    for measure in Measure:
        find_neighbours(
            matrix, matrix.build_queries(ids, np.ones(2, np.int64), car_ids, scores), measure, 1
        )


def run_jobs(jobs: Sequence[Callable[[], None]], progress: ProgressCallback) -> None:
    """Run `jobs` on all cores. An exception, such as KeyboardInterrupt, cancels the rest."""
    pool = ThreadPoolExecutor(os.process_cpu_count())
    try:
        # A single job runs in the calling thread.
        waits = [pool.submit(job).result for job in jobs] if len(jobs) > 1 else jobs
        for completed_count, wait_for_job in enumerate(waits, 1):
            wait_for_job()
            progress(completed_count, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def _sort_scores(
    measure: Measure,
    matrix: RatingMatrix,
    queries: QueryBatch,
    buffers: TopKBuffer,
    options: SearchOptions,
) -> None:
    for query, top_k in enumerate(buffers):
        sums = compute_all_sums(matrix, queries, query)
        sums[queries.person_indices[query]] = 0
        scores = compute_scores(matrix, sums, queries.moments[:, query], measure, options.car_count)
        indices = np.flatnonzero(~np.isnan(scores) & (sums[:-1, 0] >= options.min_overlap))
        scores *= options.sign
        if len(indices) > len(top_k):
            cutoff = np.partition(scores[indices], -len(top_k))[-len(top_k)]
            indices = indices[scores[indices] >= cutoff]
        indices = indices[np.lexsort((-sums[indices, 0], -scores[indices]))][: len(top_k)]
        entries = top_k[: len(indices)]
        entries["person_index"], entries["score"] = indices, scores[indices]
        entries["overlap_count"], entries["ssd"] = extract_overlap_and_ssd(sums[indices])
