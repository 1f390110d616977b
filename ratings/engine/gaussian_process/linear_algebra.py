"""Linear algebra for symmetric positive definite matrices."""

from collections.abc import Callable

import numpy as np

from ratings.engine.data.matrix import Float64Array

RELATIVE_TOLERANCE = 0.005
MAX_ITERATIONS = 100


def solve_conjugate_gradient(
    multiply: Callable[[Float64Array], Float64Array], target: Float64Array
) -> Float64Array:
    """Solve A x = `target` by conjugate gradients, where `multiply(v)` returns A v."""
    solution, residual, direction = np.zeros_like(target), target, target
    squared_norm = residual @ residual
    tolerance = squared_norm * RELATIVE_TOLERANCE**2
    for _ in range(MAX_ITERATIONS):
        if squared_norm <= tolerance:
            break
        product = multiply(direction)
        step = squared_norm / (direction @ product)
        solution, residual = solution + step * direction, residual - step * product
        squared_norm, previous_norm = residual @ residual, squared_norm
        direction = residual + squared_norm / previous_norm * direction
    return solution


def is_positive_definite(matrix: Float64Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
