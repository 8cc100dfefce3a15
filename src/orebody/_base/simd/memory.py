"""Loading and storing. Arrays are in C order, and an index counts elements from their start."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from orebody._base.simd.vector import I32, Vector, broadcast, call_llvm, mask_bits


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: Any = 1
) -> Any:
    """The address of `count` elements from a flat index, checked under NUMBA_BOUNDSCHECK."""
    if array_type.layout != "C":
        raise TypeError(f"Vector and atomic access needs a C-ordered array, not {array_type}.")
    fields = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        count = index.type(count) if isinstance(count, int) else count
        outside = builder.or_(
            builder.icmp_signed("<", index, index.type(0)),
            builder.icmp_signed(">", builder.add(index, count), fields.nitems),
        )
        touched = builder.icmp_signed(">", count, index.type(0))
        with builder.if_then(builder.and_(outside, touched), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))
    return builder.gep(fields.data, [index])


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = signature.return_type
    kind = context.get_value_type(vector)
    pointer = element_pointer(context, builder, signature.args[0], args[0], args[1], vector.count)
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1, typ=kind)


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """The lanes of a vector, or of those loaded from an array, as a compile-time constant."""
    count = like.count if isinstance(like, Vector) else Vector(like.dtype).count
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `index`."""
    return Vector(array.dtype)(array, types.intp), _load


@intrinsic
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As many elements as `like` has lanes: for example, eight int32 beside eight float64."""
    return Vector(array.dtype, like.count)(array, types.intp, like), _load


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = element_pointer(context, builder, array, args[0], args[1], vector.count)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, Vector(array.dtype, vector.count)), emit


@intrinsic
def load_first(_: Any, array: Any, index: Any, n: Any) -> Any:
    """Up to `n` elements from `index`, then zeros. Nothing past them is read."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, full = context.get_value_type(vector), args[2].type(vector.count)
        count = builder.select(builder.icmp_signed("<", args[2], full), args[2], full)
        pointer = element_pointer(context, builder, array, args[0], args[1], count)
        positions = ir.Constant(ir.VectorType(I32, vector.count), list(range(vector.count)))
        limit = broadcast(builder, builder.trunc(count, I32), vector.count)
        mask = builder.icmp_signed("<", positions, limit)
        operands = [pointer, I32(1), mask, ir.Constant(kind, None)]
        return call_llvm(builder, "masked.load", kind, operands, kind, pointer.type)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store_where(_: Any, array: Any, index: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes that `mask` selects side by side from `index`; return how many."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = builder.ctpop(mask_bits(builder, args[3]))
        pointer = element_pointer(context, builder, array, args[0], args[1], count)
        operands = [args[2], pointer, args[3]]
        call_llvm(builder, "masked.compressstore", ir.VoidType(), operands, args[2].type)
        return count

    return types.int64(array, types.intp, Vector(array.dtype, mask.count), mask), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line at `index`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = element_pointer(context, builder, array, args[0], args[1], 0)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        operands = [address, I32(0), I32(3), I32(1)]
        call_llvm(builder, "prefetch", ir.VoidType(), operands, address.type)

    return types.void(array, types.intp), emit
