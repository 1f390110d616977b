"""Precomputed co-occurrence sums of all pairs of cars, for many people and few cars.

With u = score − person_bias, the cell of cars i ≥ j holds Σ u[i] u[j], Σ u[i], Σ u[j] and the
count n, over the people who rated both. For any car baselines b, the sum of residual products is

    Σ (u[i] − b[i]) (u[j] − b[j]) = Σ u[i] u[j] − b[j] Σ u[i] − b[i] Σ u[j] + n b[i] b[j]

so a posterior reads no ratings. The cells are integers: an update equals a rebuild exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float32Array,
    IndexArray,
    Int64Array,
    RatingMatrix,
)
from ratings.engine.gaussian_process.cooccurrence import BLOCK_SIZE, ResidualMatrix, find_entries
from ratings.engine.jit.decorators import jit_kernel

CELL = np.dtype([("products", "i8"), ("row_sum", "i4"), ("column_sum", "i4"), ("count", "i4")])
# With fewer ratings, `cooccurrence` is fast enough.
MIN_RATING_COUNT = 100_000
# These keep the memory and the build time proportional to the number of ratings.
MAX_CELLS_PER_RATING, MAX_PAIRS_PER_RATING = 1 / 8, 50
# A rebuild is faster than an update for more than this fraction of the people.
MAX_CHANGED_FRACTION = 0.005


class GramMatrix(NamedTuple):
    # The lower triangle, row by row.
    cells: NDArray[Any]
    # The data that `cells` was computed from.
    residuals: ResidualMatrix
    person_ids: Int64Array

    def compute_pair_sums(
        self, matrix: ResidualMatrix, row_cars: IndexArray, column_cars: IndexArray
    ) -> Float32Array:
        """Return the same sums as `cooccurrence.compute_pair_sums`.

        `matrix` is `self.residuals`, possibly with other baselines and an excluded person.
        """
        car_count, excluded = len(matrix.column_starts), matrix.excluded_index
        entries = find_entries(matrix, np.arange(car_count, dtype=np.int32), excluded)
        is_rated = entries != MISSING_INDEX
        excluded_row = np.where(
            is_rated,
            matrix.scores[entries] - matrix.person_biases[excluded] - matrix.car_baselines,
            0,
        )
        sums = np.empty((2, len(row_cars), len(column_cars)), np.float32)
        rows, columns = row_cars % car_count, column_cars % car_count
        _read_cells(self.cells, matrix.car_baselines, excluded_row, is_rated, rows, columns, sums)
        return sums


def build_gram_matrix(
    matrix: RatingMatrix, residuals: ResidualMatrix, previous: GramMatrix | None
) -> GramMatrix | None:
    """Return the sums of `residuals`, or None if they would cost more than they save.

    `previous` must have the same cars. Only the rows that differ from it are read.
    """
    rating_count, person_ids = matrix.size, matrix.person_ids
    cell_count = len(residuals.column_starts) * (len(residuals.column_starts) + 1) // 2
    if rating_count < max(MIN_RATING_COUNT, cell_count / MAX_CELLS_PER_RATING):
        return None
    if matrix.row_counts @ matrix.row_counts / 2 > MAX_PAIRS_PER_RATING * rating_count:
        return None
    if previous and np.array_equal(previous.person_ids, person_ids[: len(previous.person_ids)]):
        changed_people = _find_changed_people(previous.residuals, residuals)
        if len(changed_people) <= MAX_CHANGED_FRACTION * len(person_ids):
            cells = previous.cells.view(np.uint8).copy().view(CELL)
            _add_people(previous.residuals, changed_people, 1, -1, cells)
            _add_people(residuals, changed_people, 1, 1, cells)
            return GramMatrix(cells, residuals, person_ids)
    cells = np.zeros(cell_count, CELL)
    _add_people(residuals, np.arange(0, len(person_ids), BLOCK_SIZE), BLOCK_SIZE, 1, cells)
    return GramMatrix(cells, residuals, person_ids)


def _find_changed_people(old: ResidualMatrix, new: ResidualMatrix) -> Int64Array:
    """Return the indices of the people whose scores or bias differ."""
    is_changed, old_count = np.ones(len(new.person_biases), bool), len(old.person_biases)
    is_changed[:old_count] = old.person_biases != new.person_biases[:old_count]
    is_moved = (old.column_starts != new.column_starts) | (old.column_ends != new.column_ends)
    _mark_differences(
        old, new, np.flatnonzero(is_moved | (old.scores is not new.scores)), is_changed
    )
    return np.flatnonzero(is_changed)


def _add_people(
    matrix: ResidualMatrix,
    block_starts: Int64Array,
    block_size: int,
    sign: int,
    cells: NDArray[Any],
) -> None:
    """Add `sign` times the `block_size` rows from each of the ascending `block_starts`."""
    rows = np.empty((block_size, len(matrix.column_starts), 2), np.int32)
    row_lengths, cursors = np.empty(block_size, np.uint32), matrix.column_starts.copy()
    _accumulate_blocks(matrix, block_starts, sign, rows, row_lengths, cursors, cells)


@jit_kernel
def _accumulate_blocks(
    matrix: ResidualMatrix,
    block_starts: Int64Array,
    sign: int,
    rows: NDArray[np.int32],
    row_lengths: NDArray[np.uint32],
    cursors: Int64Array,
    cells: NDArray[Any],
) -> None:
    """Transpose each block into `rows` of (car, u), pairing each entry with those before it."""
    for block_start in block_starts:
        row_lengths[:] = 0
        for car in range(len(cursors)):
            entry, end = cursors[car], matrix.column_ends[car]
            if entry < end and matrix.person_indices[entry] < block_start:
                entry += np.searchsorted(matrix.person_indices[entry:end], block_start)
            car_cells = cells[car * (car + 1) // 2 :]
            while entry < end and matrix.person_indices[entry] < block_start + len(rows):
                person = np.uint32(matrix.person_indices[entry])
                value = matrix.scores[entry] - matrix.person_biases[person]
                offset = np.uint32(person - block_start)
                row, length = rows[offset], row_lengths[offset]
                row[length, 0], row[length, 1], row_lengths[offset] = car, value, length + 1
                for index in range(row_lengths[offset]):
                    cell, other_value = car_cells[np.uint32(row[index, 0])], sign * row[index, 1]
                    cell.products += value * other_value
                    cell.row_sum += sign * value
                    cell.column_sum += other_value
                    cell.count += sign
                entry += 1
            cursors[car] = entry


@jit_kernel
def _mark_differences(
    old: ResidualMatrix, new: ResidualMatrix, cars: Int64Array, is_changed: NDArray[np.bool_]
) -> None:
    """Merge the two versions of each of `cars`, and mark the people whose entries differ."""
    sentinel = len(is_changed)
    for car in cars:
        left, right = old.column_starts[car], new.column_starts[car]
        while left < old.column_ends[car] or right < new.column_ends[car]:
            old_person = old.person_indices[left] if left < old.column_ends[car] else sentinel
            new_person = new.person_indices[right] if right < new.column_ends[car] else sentinel
            if old_person != new_person or old.scores[left] != new.scores[right]:
                is_changed[min(old_person, new_person)] = True
            left, right = left + (old_person <= new_person), right + (new_person <= old_person)


@jit_kernel
def _read_cells(
    cells: NDArray[Any],
    baselines: Float32Array,
    excluded_row: Float32Array,
    is_rated: NDArray[np.bool_],
    row_cars: IndexArray,
    column_cars: IndexArray,
    sums: Float32Array,
) -> None:
    for row in range(len(row_cars)):
        for column in range(len(column_cars)):
            i = np.uint64(max(row_cars[row], column_cars[column]))
            j = np.uint64(min(row_cars[row], column_cars[column]))
            cell = cells[(i * (i + np.uint64(1)) >> np.uint64(1)) + j]
            b_i, b_j = np.float64(baselines[i]), np.float64(baselines[j])
            products = (
                cell.products - b_j * cell.row_sum - b_i * (cell.column_sum - cell.count * b_j)
            )
            sums[0, row, column] = products - excluded_row[i] * excluded_row[j]
            sums[1, row, column] = cell.count - (is_rated[i] & is_rated[j])
