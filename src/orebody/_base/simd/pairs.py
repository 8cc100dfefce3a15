"""Products of 16-bit integers, two to a lane: twice the rate of float32, at half the memory."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


@intrinsic
def pair_dot(_: Any, sums: Any, x: Any, y: Any) -> Any:
    """Add to each int32 lane the products of its low halves and of its high halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # LLVM knows this idiom, and emits one instruction for it where the CPU has one.
        count, int32 = 2 * sums.count, ir.IntType(32)
        halves = (builder.bitcast(arg, ir.VectorType(ir.IntType(16), count)) for arg in args[1:])
        products = builder.mul(*(builder.sext(h, ir.VectorType(int32, count)) for h in halves))
        low, high = (
            builder.shuffle_vector(products, products, args[0].type(list(range(side, count, 2))))
            for side in (0, 1)
        )
        return builder.add(args[0], builder.add(low, high))

    return sums(sums, sums, sums), emit
