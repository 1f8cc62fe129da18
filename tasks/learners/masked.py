"""SIMD passes over the values that a bit set picks. Values are padded to 64 for each word of the set."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deadzone.tasks.learners.simd import fold_lanes, in_every_lane

WORD = 64
HIGHEST = 2**31 - 1
VALUES, FLAGS = ir.VectorType(ir.IntType(32), WORD), ir.VectorType(ir.IntType(1), WORD)


def _summary(typing: Any, values: Any, bits: Any, words: Any) -> Any:
    """The least, the greatest and the sum of the members' int32 values. One that is not used costs nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def extreme(order: str) -> Any:
            return lambda one, other: builder.select(builder.icmp_signed(order, one, other), one, other)

        start, members = (context.make_array(kind)(context, builder, at) for kind, at in zip((values, bits), arguments))  # noqa: B905
        joins = extreme("<"), extreme(">"), builder.add
        totals = [cgutils.alloca_once_value(builder, VALUES([none] * WORD)) for none in (HIGHEST, -HIGHEST, 0)]
        with cgutils.for_range(builder, arguments[2]) as loop:
            inside = builder.bitcast(builder.load(builder.gep(members.data, [loop.index])), FLAGS)
            found = _load(builder, start, loop.index)
            for total, join in zip(totals, joins, strict=True):
                so_far = builder.load(total)
                builder.store(builder.select(inside, join(so_far, found), so_far), total)
        folded = [fold_lanes(builder, builder.load(total), join) for total, join in zip(totals, joins, strict=True)]
        return context.make_tuple(builder, signature.return_type, folded)

    return types.UniTuple(types.int32, 3)(values, bits, types.intp), generate


def _at_most(typing: Any, values: Any, word: Any, limit: Any) -> Any:
    """One word of the set of the values that do not pass `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limits = in_every_lane(builder, arguments[2], WORD)
        found = _load(builder, context.make_array(values)(context, builder, arguments[0]), arguments[1])
        compare = builder.fcmp_ordered if values.dtype in types.real_domain else builder.icmp_signed
        return builder.bitcast(compare("<=", found, limits), ir.IntType(WORD))

    return types.uint64(values, types.intp, values.dtype), generate


def _load(builder: Any, array: Any, word: Any) -> Any:
    lanes = ir.VectorType(array.data.type.pointee, WORD)
    address = builder.gep(builder.bitcast(array.data, lanes.as_pointer()), [word], source_etype=lanes)
    return builder.load(address, align=4, typ=lanes)


summary: Any = intrinsic(_summary)
at_most: Any = intrinsic(_at_most)
