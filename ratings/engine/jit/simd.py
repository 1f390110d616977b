"""Explicit SIMD for kernels, as LLVM IR that is independent of the target processor.

Numba keeps no array in registers and does not vectorise very short loops. With a float32 vector
type, the sums in `cooccurrence` take half the time or less.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model


class _FloatVector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"float32x{width}")
        self.width = width


def _get_llvm_type(vector_type: _FloatVector) -> Any:
    return ir.VectorType(ir.FloatType(), vector_type.width)


register_model(_FloatVector)(
    lambda manager, vector_type: models.PrimitiveModel(
        manager, vector_type, _get_llvm_type(vector_type)
    )
)


def shuffle_lanes(builder: Any, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
    """Generate code that selects `lanes` from the concatenation of two vectors."""
    lanes = list(lanes)
    mask = ir.VectorType(ir.IntType(32), len(lanes))(lanes)
    return builder.shuffle_vector(first, second or first, mask)


def broadcast_scalar(builder: Any, scalar: Any, width: int) -> Any:
    """Generate code that repeats `scalar` in `width` lanes."""
    zeros = ir.VectorType(scalar.type, width)(None)
    return shuffle_lanes(
        builder, [0] * width, builder.insert_element(zeros, scalar, ir.IntType(32)(0))
    )


def _get_row_pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, vector_type: _FloatVector
) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    rows = builder.bitcast(data, _get_llvm_type(vector_type).as_pointer())
    return builder.gep(rows, [arguments[1]])


def build_loader(width: int) -> Any:
    """Return `load(table, row)` for a contiguous float32 table with `width` columns."""
    vector_type = _FloatVector(width)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_row_pointer(context, builder, signature, arguments, vector_type)
        return builder.load(pointer, align=4)

    return intrinsic(lambda _context, table, row: (vector_type(table, types.int64), generate_code))


def _type_store(_context: Any, table: Any, row: Any, vector: Any) -> Any:
    """`table[row] = vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_row_pointer(context, builder, signature, arguments, vector)
        builder.store(arguments[2], pointer, align=4)

    return types.void(table, types.int64, vector), generate_code


def _type_add_product(_context: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`, where `factor` is a vector or a scalar."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, values, factors = arguments
        if factor != vector:
            factors = broadcast_scalar(builder, factors, vector.width)
        return builder.fadd(totals, builder.fmul(values, factors))

    return vector(vector, vector, vector if factor == vector else types.float32), generate_code


def _type_count_nonzero(_context: Any, total: Any, vector: Any) -> Any:
    """`total + (vector != 0)`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, values = arguments
        is_nonzero = builder.fcmp_ordered("!=", values, values.type(None))
        return builder.fadd(totals, builder.uitofp(is_nonzero, values.type))

    return vector(vector, vector), generate_code


store = intrinsic(_type_store)
add_product = intrinsic(_type_add_product)
count_nonzero = intrinsic(_type_count_nonzero)
count_trailing_zeros = intrinsic(
    lambda _context, word: (
        types.int64(types.uint64),
        lambda context, builder, signature, words: builder.cttz(*words, ir.IntType(1)(0)),
    )
)
