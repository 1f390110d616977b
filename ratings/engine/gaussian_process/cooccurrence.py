"""Sums over the people who rated both of two cars, computed without a cars × cars array.

With E the people × cars residuals and R the 0/1 matrix of who rated what, these are entries of
EᵀE and RᵀR, or their products with a vector. Tags use the same code, with a row for each tag.
Every loop adds in index order, so all workers get identical floats.
"""

from typing import Any, NamedTuple

import numpy as np

from ratings.constants import SCALED_MIDPOINT
from ratings.engine.data.matrix import (
    MISSING_INDEX,
    Float32Array,
    Float64Array,
    IndexArray,
    Int64Array,
    ScoreArray,
)
from ratings.engine.jit import simd
from ratings.engine.jit.decorators import jit_cached, jit_inline, jit_kernel
from ratings.engine.jit.slices import get_column_range

# A dense block of BLOCK_SIZE people × LANE_COUNT cars fits in the L2 cache.
BLOCK_SIZE, LANE_COUNT = 2048, 16
# In that block 0 means "not rated". Adding this changes only a residual of exactly 0.
ZERO_RESIDUAL = np.float32(1e-12)
# By score: (centred score, 1, 1, 1). Centring keeps the float32 sums small.
SCORE_FACTORS = np.array(
    [[score - SCALED_MIDPOINT, 1, 1, 1] for score in range(2 * SCALED_MIDPOINT + 1)], np.float32
)

_load_lanes, _load_four = simd.build_loader(LANE_COUNT), simd.build_loader(4)


class ResidualMatrix(NamedTuple):
    """A CSC matrix of residuals, score − car baseline − person bias, in hundredths of a point."""

    column_starts: Int64Array
    column_ends: Int64Array
    person_indices: IndexArray
    scores: ScoreArray
    car_baselines: Float32Array
    person_biases: ScoreArray
    # The row that is left out of every sum.
    excluded_index: int = MISSING_INDEX


def compute_pair_sums(
    matrix: ResidualMatrix, row_cars: IndexArray, column_cars: IndexArray
) -> Float32Array:
    """Return EᵀE and RᵀR for these car indices; shape (2, `row_cars`, `column_cars`)."""
    is_symmetric, strip_count = row_cars is column_cars, -(-len(column_cars) // LANE_COUNT)
    sums = np.zeros((strip_count, len(row_cars), 2, LANE_COUNT), np.float32)
    block = np.zeros((BLOCK_SIZE, LANE_COUNT), np.float32)
    for strip, strip_sums in enumerate(sums):
        first_row = strip * LANE_COUNT * is_symmetric
        cars, lane_cars = row_cars[first_row:], column_cars[strip * LANE_COUNT :][:LANE_COUNT]
        cursors, lane_cursors = matrix.column_starts[cars], matrix.column_starts[lane_cars]
        output = strip_sums[first_row:].reshape(-1, LANE_COUNT)
        _accumulate_strip(matrix, cars, lane_cars, cursors, lane_cursors, block, output)
    padded = sums.transpose(2, 1, 0, 3).reshape(2, len(row_cars), strip_count * LANE_COUNT)
    result = padded[:, :, : len(column_cars)]
    if is_symmetric and strip_count > 1:
        return np.where(np.tri(len(row_cars), dtype=bool), result, result.transpose(0, 2, 1))
    return result


def multiply_pair_sums(
    matrix: ResidualMatrix, row_cars: IndexArray, column_cars: IndexArray, vector: Float64Array
) -> Float64Array:
    """Return `compute_pair_sums(matrix, row_cars, column_cars) @ vector`; shape (2, `row_cars`).

    It takes one pass over each set of columns: Eᵀ(E v) and Rᵀ(R v).
    """
    offsets = matrix.car_baselines - SCALED_MIDPOINT
    weights = np.column_stack([vector, vector, vector, vector * offsets[column_cars]])
    person_sums = np.zeros((len(matrix.person_biases), 4), np.float32)
    car_sums = np.zeros((len(row_cars), 4), np.float32)
    _scatter_columns(matrix, column_cars, weights.astype(np.float32), SCORE_FACTORS, person_sums)
    _gather_columns(matrix, row_cars, SCORE_FACTORS, person_sums, car_sums)
    score_sums, bias_sums, count_products, weight_sums = car_sums.T.astype(float)
    return np.array([score_sums - bias_sums - weight_sums * offsets[row_cars], count_products])


@jit_inline
def _get_residual(matrix: ResidualMatrix, car: Any, entry: Any, person: Any) -> np.float32:
    return np.float32(
        np.float32(matrix.scores[entry] - matrix.person_biases[person]) - matrix.car_baselines[car]
    )


@jit_kernel
def _accumulate_strip(
    matrix: ResidualMatrix,
    cars: IndexArray,
    lane_cars: IndexArray,
    cursors: Int64Array,
    lane_cursors: Int64Array,
    block: Float32Array,
    sums: Float32Array,
) -> None:
    """For each block of people, expand `lane_cars` into `block`, and multiply `cars` by it."""
    for block_start in range(0, len(matrix.person_biases), BLOCK_SIZE):
        block_end, is_empty = block_start + BLOCK_SIZE, True
        for lane in range(len(lane_cars)):
            car, entry = lane_cars[lane], np.uint64(lane_cursors[lane])
            while entry < matrix.column_ends[car] and matrix.person_indices[entry] < block_end:
                person = np.uint32(matrix.person_indices[entry])
                if person != matrix.excluded_index:
                    block[np.uint32(person - block_start), lane] = (
                        _get_residual(matrix, car, entry, person) + ZERO_RESIDUAL
                    )
                entry, is_empty = entry + np.uint64(1), False
            lane_cursors[lane] = entry
        for index in range(len(cars)):
            car, entry = cars[index], np.uint64(cursors[index])
            products, counts = _load_lanes(sums, 2 * index), _load_lanes(sums, 2 * index + 1)
            while entry < matrix.column_ends[car] and matrix.person_indices[entry] < block_end:
                person = np.uint32(matrix.person_indices[entry])
                row = _load_lanes(block, person - block_start)
                residual = _get_residual(matrix, car, entry, person)
                products = simd.add_product(products, row, residual)
                counts = simd.count_nonzero(counts, row)
                entry += np.uint64(1)
            cursors[index] = entry
            simd.store(sums, 2 * index, products)
            simd.store(sums, 2 * index + 1, counts)
        if not is_empty:
            block[:] = 0


@jit_kernel
def _scatter_columns(
    matrix: ResidualMatrix,
    cars: IndexArray,
    weights: Float32Array,
    factors: Float32Array,
    person_sums: Float32Array,
) -> None:
    """Fill each row of `person_sums` with (E v, person_bias × E v, R v, E v)."""
    for index in range(len(cars)):
        weight = _load_four(weights, index)
        for entry in get_column_range(matrix, cars[index]):
            person, factor = matrix.person_indices[entry], _load_four(factors, matrix.scores[entry])
            total = simd.add_product(_load_four(person_sums, person), weight, factor)
            simd.store(person_sums, person, total)
    if matrix.excluded_index >= 0:
        person_sums[matrix.excluded_index] = 0
    # Applying the biases here saves a lookup for each entry, in both passes.
    for row in range(len(person_sums)):
        bias = np.float32(matrix.person_biases[row])
        product = person_sums[row, 0] - person_sums[row, 3] - bias * person_sums[row, 1]
        person_sums[row, 0] = person_sums[row, 3] = product
        person_sums[row, 1] = product * bias


@jit_kernel
def _gather_columns(
    matrix: ResidualMatrix,
    cars: IndexArray,
    factors: Float32Array,
    person_sums: Float32Array,
    car_sums: Float32Array,
) -> None:
    for index in range(len(cars)):
        total = _load_four(car_sums, index)
        for entry in get_column_range(matrix, cars[index]):
            factor = _load_four(factors, matrix.scores[entry])
            total = simd.add_product(
                total, _load_four(person_sums, matrix.person_indices[entry]), factor
            )
        simd.store(car_sums, index, total)


@jit_cached
def sum_squared_residuals(matrix: ResidualMatrix, cars: IndexArray) -> Float64Array:
    """Return the diagonal of EᵀE at the indices `cars`."""
    sums = np.empty(len(cars))
    for index in range(len(cars)):
        count = total = square_sum = 0
        for entry in get_column_range(matrix, cars[index]):
            person = matrix.person_indices[entry]
            if person != matrix.excluded_index:
                value = matrix.scores[entry] - matrix.person_biases[np.uint32(person)]
                count, total, square_sum = count + 1, total + value, square_sum + value * value
        baseline = np.float64(matrix.car_baselines[cars[index]])
        sums[index] = square_sum - baseline * (2 * total - count * baseline)
    return sums


@jit_cached
def find_entries(matrix: ResidualMatrix, cars: IndexArray, person_index: int) -> Int64Array:
    """Return the index in `matrix.scores` of the person's score for each of `cars`, or -1."""
    entries = np.empty(len(cars), np.int64)
    for index in range(len(cars)):
        start, end = matrix.column_starts[cars[index]], matrix.column_ends[cars[index]]
        entry = start + np.searchsorted(matrix.person_indices[start:end], person_index)
        is_present = entry < end and matrix.person_indices[entry] == person_index
        entries[index] = entry if is_present else MISSING_INDEX
    return entries
