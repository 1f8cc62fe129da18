"""An exponential and dot products in SIMD, with the order of their sums spelt out.

A compiler that is free to reorder a sum does it one way in a fresh kernel and another way in a cached one,
and two workers would then differ in the last digit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deadzone.tasks.compiled import lean

LANES = 16


def padded(values: np.ndarray) -> np.ndarray:
    """A C-ordered copy whose last axis is filled up with zeros to a multiple of `LANES`."""
    filled = np.zeros((*values.shape[:-1], -(-values.shape[-1] // LANES) * LANES))
    filled[..., : values.shape[-1]] = values
    return filled


@lean
def decay(x: float) -> float:
    """exp(−x) for x ≥ 0, as the 64th power of a Taylor sum. Unlike `exp`, this compiles to SIMD."""
    t = min(x, 40.0) * (-1 / 64)
    value = 1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800 + t * (1 / 39916800 + t / 479001600))))
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t * value))))))
    value *= value
    value *= value
    value *= value
    value *= value
    value *= value
    return value * value if x < 40 else 0.0


def _four_dots(typing: Any, vector: Any, columns: Any) -> Any:
    """The products of a padded vector with a tuple of four others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.DoubleType(), LANES)
        arrays = [
            context.make_array(vector)(context, builder, array)
            for array in (arguments[0], *cgutils.unpack_tuple(builder, arguments[1]))
        ]
        sums = [cgutils.alloca_once_value(builder, lanes([0.0] * LANES)) for _ in range(4)]
        with cgutils.for_range(builder, builder.udiv(arrays[0].nitems, cgutils.intp_t(LANES))) as loop:
            starts = [builder.bitcast(array.data, lanes.as_pointer()) for array in arrays]
            shared, *others = [builder.load(builder.gep(start, [loop.index]), align=8) for start in starts]
            for total, other in zip(sums, others, strict=True):
                product = builder.fmul(shared, other, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        return context.make_tuple(
            builder, signature.return_type, [fold_lanes(builder, builder.load(each), builder.fadd) for each in sums]
        )

    return types.UniTuple(types.float64, 4)(vector, columns), generate


def _subtract_four(typing: Any, vector: Any, others: Any, factors: Any) -> Any:
    """From a padded vector, in place, take a tuple of four others times a tuple of four numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(ir.DoubleType(), LANES)
        arrays = [
            context.make_array(vector)(context, builder, array)
            for array in (arguments[0], *cgutils.unpack_tuple(builder, arguments[1]))
        ]
        spread = [in_every_lane(builder, each, LANES) for each in cgutils.unpack_tuple(builder, arguments[2])]
        with cgutils.for_range(builder, builder.udiv(arrays[0].nitems, cgutils.intp_t(LANES))) as loop:
            target, *sources = [
                builder.gep(builder.bitcast(each.data, lanes.as_pointer()), [loop.index]) for each in arrays
            ]
            rest = builder.load(target, align=8)
            for source, factor in zip(sources, spread, strict=True):
                product = builder.fmul(builder.load(source, align=8), factor, flags=["contract"])
                rest = builder.fsub(rest, product, flags=["contract"])
            builder.store(rest, target, align=8)

    return types.void(vector, others, factors), generate


def in_every_lane(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)([0] * count))


def fold_lanes(builder: Any, lanes: Any, join: Any) -> Any:
    """Join the two halves of a vector until one number is left."""
    while (half := lanes.type.count // 2) >= 1:
        picks = ir.VectorType(ir.IntType(32), half)
        low, high = (builder.shuffle_vector(lanes, lanes, picks(list(range(at, at + half)))) for at in (0, half))
        lanes = join(low, high)
    return builder.extract_element(lanes, ir.IntType(32)(0))


four_dots: Any = intrinsic(_four_dots)
subtract_four: Any = intrinsic(_subtract_four)
