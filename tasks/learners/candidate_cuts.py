"""The best of 16 cuts of one feature, all tried at once in SIMD."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deadzone.tasks.learners.simd import fold_lanes, in_every_lane

CANDIDATES = 16
FLOAT, INTEGER = ir.FloatType(), ir.IntType(32)
FLOATS, INTEGERS = ir.VectorType(FLOAT, CANDIDATES), ir.VectorType(INTEGER, CANDIDATES)


def _best_cut(typing: Any, column: Any, rows: Any, positives: Any, negatives: Any, is_category: Any) -> Any:
    """The fall in Gini impurity, and the value at which to cut; a fall under 0 if no candidate parts the rows.

    `positives` and `negatives` are (start, stop) in `rows`. The candidates are the values of the first eight of each.
    Rows go left if they are at most the candidate, or for a category if they equal it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(column)(context, builder, arguments[0]).data
        members = context.make_array(rows)(context, builder, arguments[1]).data
        spans = [cgutils.unpack_tuple(builder, span) for span in arguments[2:4]]

        def value_at(position: Any) -> Any:
            row = builder.zext(builder.load(builder.gep(members, [position])), position.type)
            return builder.load(builder.gep(values, [row]))

        def spread(number: Any) -> Any:
            return in_every_lane(builder, number, CANDIDATES)

        candidates = FLOATS(None)
        for lane in range(CANDIDATES):
            start, stop = spans[lane % 2]
            position = builder.add(start, start.type(lane // 2))
            position = builder.select(builder.icmp_signed("<", position, stop), position, start)
            candidates = builder.insert_element(candidates, value_at(position), INTEGER(lane))

        counts = [cgutils.alloca_once_value(builder, INTEGERS([0] * CANDIDATES)) for _ in spans]
        with builder.if_else(arguments[4]) as branches:
            for branch, test in zip(branches, ("==", "<="), strict=True):
                with branch:
                    for (start, stop), count in zip(spans, counts, strict=True):
                        with cgutils.for_range(builder, stop, start) as loop:
                            left = builder.fcmp_ordered(test, spread(value_at(loop.index)), candidates)
                            builder.store(builder.add(builder.load(count), builder.zext(left, INTEGERS)), count)

        high, low = (builder.sitofp(builder.load(count), FLOATS) for count in counts)
        highs, lows = (spread(builder.sitofp(builder.sub(stop, start), FLOAT)) for start, stop in spans)
        imbalance, size = builder.fsub(builder.fmul(high, lows), builder.fmul(low, highs)), builder.fadd(high, low)
        rest = builder.fsub(builder.fadd(highs, lows), size)
        gains = builder.fdiv(builder.fmul(imbalance, imbalance), builder.fmul(size, rest))
        # Gains order as their bits do. With the lane in the last bits, one maximum finds the best and its place.
        merits = builder.and_(builder.bitcast(gains, INTEGERS), INTEGERS([-CANDIDATES] * CANDIDATES))
        merits = builder.or_(merits, INTEGERS(list(range(CANDIDATES))))
        parts = builder.fcmp_ordered(">", rest, FLOATS([0.0] * CANDIDATES))
        merits = builder.select(parts, merits, INTEGERS([-1] * CANDIDATES))
        best = fold_lanes(
            builder, merits, lambda one, other: builder.select(builder.icmp_signed(">", one, other), one, other)
        )
        cut = builder.extract_element(candidates, builder.and_(best, INTEGER(CANDIDATES - 1)))
        return context.make_tuple(builder, signature.return_type, [builder.ashr(best, INTEGER(4)), cut])

    span = types.UniTuple(types.intp, 2)
    return types.Tuple([types.int32, types.float32])(column, rows, span, span, types.boolean), generate


best_cut: Any = intrinsic(_best_cut)
