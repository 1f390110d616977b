"""Entry offsets of one row or column of a compressed sparse matrix.

They are unsigned, which avoids Numba's check for negative indices.
"""

from typing import Any

import numpy as np

from ratings.engine.data.matrix import Int64Array
from ratings.engine.jit.decorators import jit_inline


@jit_inline
def get_row_range(indptr: Int64Array, row: Any) -> range:
    return range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))


@jit_inline
def get_column_range(matrix: Any, column: Any) -> range:
    return range(np.uint64(matrix.column_starts[column]), np.uint64(matrix.column_ends[column]))
