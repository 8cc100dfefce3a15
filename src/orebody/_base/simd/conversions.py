"""From scalars to vectors and back, and from one kind of vector to another."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from orebody._base.simd.vector import Vector, as_vectors, broadcast, mask_bits, shuffle


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""
    vector = Vector(scalar)
    return vector(vector.dtype), lambda _c, builder, _s, args: broadcast(
        builder, args[0], vector.count
    )


@intrinsic
def splat_like(_: Any, like: Any, scalar: Any) -> Any:
    """`scalar` in every lane, in the type of a vector or of an array's elements."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vectors(context, builder, vector, signature.args[1:], args[1:])[0]

    return vector(like, scalar), emit


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, ... in the type of the vector `like`."""
    return like(like), lambda _c, _b, _s, args: ir.Constant(args[0].type, list(range(like.count)))


@intrinsic
def convert(_: Any, vector: Any, like: Any) -> Any:
    """Each lane cast to the element type of `like` (a vector, an array or `np.int32`, say)."""
    result = Vector(like.dtype, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if result == vector:
            return args[0]
        wider = result.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
        if vector.is_float and result.is_float:
            name = "fpext" if wider else "fptrunc"
        elif vector.is_float:
            name = "fptosi" if result.is_signed else "fptoui"
        elif result.is_float:
            name = "sitofp" if vector.is_signed else "uitofp"
        else:
            name = ("sext" if vector.is_signed else "zext") if wider else "trunc"
        return getattr(builder, name)(args[0], context.get_value_type(result))

    return result(vector, like), emit


@intrinsic
def reinterpret(_: Any, vector: Any, like: Any) -> Any:
    """The same bits as lanes of the element type of `like`."""
    result = Vector(like.dtype, vector.count * vector.dtype.bitwidth // like.dtype.bitwidth)
    return result(vector, like), lambda context, builder, _s, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@intrinsic
def interleave(_: Any, x: Any, y: Any) -> Any:
    """`x0 y0 x1 y1 ...` as two vectors. Repeating it transposes a square of vectors."""
    result = types.UniTuple(x, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = [lane + side for lane in range(x.count) for side in (0, x.count)]
        halves = [
            shuffle(builder, args[0], args[1], half)
            for half in (picks[: x.count], picks[x.count :])
        ]
        return context.make_tuple(builder, result, halves)

    return result(x, x), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""
    return vector.dtype(vector, types.intp), lambda _c, builder, _s, args: builder.extract_element(
        *args
    )


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A vector of booleans as an integer, lane 0 lowest; zero when no lane holds."""
    return types.int64(mask), lambda _c, builder, _s, args: mask_bits(builder, args[0])
