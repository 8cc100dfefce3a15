"""Keeping some lanes of a vector, without a branch on any CPU.

`simd.store_where` is one instruction with AVX-512, but elsewhere a branch for each lane, which is
slow when lanes are kept at random. This looks up a shuffle for each half of the vector instead.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from orebody._base.simd import element_pointer

_I32 = ir.IntType(32)


def _shuffles(count: int) -> Any:
    """For each set of `count` lanes, a byte for each lane: those in the set come first."""
    orders = [
        sorted(range(count), key=lambda lane: not chosen >> lane & 1) for chosen in range(2**count)
    ]
    return ir.ArrayType(ir.VectorType(ir.IntType(8), count), len(orders))(orders)


@intrinsic
def store_lanes(_: Any, array: Any, index: Any, vector: Any, word: Any) -> Any:
    """Write the lanes whose bits are set in `word` side by side from `index`; return how many.

    The rest of a vector's length from `index` may be overwritten too.
    """
    half = vector.count // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, index, values, word = args
        table = context.insert_unique_const(builder.module, f".shuffles{half}", _shuffles(half))
        start = element_pointer(context, builder, array, args[0], index, vector.count)
        kind, kept = ir.VectorType(values.type.element, half), word.type(0)
        for first in (0, half):
            chosen = builder.and_(builder.lshr(word, word.type(first)), word.type(2**half - 1))
            order = builder.load(cgutils.gep_inbounds(builder, table, 0, chosen), align=1)
            order = builder.zext(order, ir.VectorType(_I32, half))
            lanes = ir.VectorType(_I32, half)(list(range(first, first + half)))
            part, moved = builder.shuffle_vector(values, values, lanes), kind(ir.Undefined)
            for lane in map(_I32, range(half)):  # LLVM knows this idiom as one shuffle.
                value = builder.extract_element(part, builder.extract_element(order, lane))
                moved = builder.insert_element(moved, value, lane)
            to = builder.bitcast(builder.gep(start, [kept]), kind.as_pointer())
            builder.store(moved, to, align=1)
            kept = builder.add(kept, builder.ctpop(chosen))
        return kept

    return types.int64(array, types.intp, vector, types.int64), emit
