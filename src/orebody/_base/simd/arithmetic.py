"""Arithmetic lane by lane, reductions over the lanes, and counts of a word's bits."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from orebody._base.simd.vector import (
    I32,
    Vector,
    as_vectors,
    call_llvm,
    common_vector,
    shuffle,
)


def _lanewise(function: Any, build: Callable[..., Any], *, compares: bool = False) -> None:
    """Teach kernels `function` on two operands, one of which may be a scalar."""

    def result_type(x: Any, y: Any) -> Vector | None:
        vector = common_vector(x, y)
        return Vector(types.boolean, vector.count) if vector and compares else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector: Any = common_vector(*signature.args)
        return build(builder, vector, *as_vectors(context, builder, vector, signature.args, args))

    type_callable(function)(lambda _: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(emit)


def _instruction(on_floats: str, on_signed: str, on_unsigned: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Vector, x: Any, y: Any) -> Any:
        on_integers = on_signed if vector.is_signed else on_unsigned
        return getattr(builder, on_floats if vector.is_float else on_integers)(x, y)

    return build


def _comparison(symbol: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Vector, x: Any, y: Any) -> Any:
        if vector.is_float:
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.is_signed else builder.icmp_unsigned
        return compare(symbol, x, y)

    return build


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, vector, x, y: builder.select(
        _comparison(symbol)(builder, vector, x, y), x, y
    )


def minimum(x: Any, y: Any) -> Any:
    """The lesser of each pair of lanes; `y` where either is NaN."""
    raise TypeError("Vectors exist only inside kernels.")


def maximum(x: Any, y: Any) -> Any:
    """The greater of each pair of lanes; `y` where either is NaN."""
    raise TypeError("Vectors exist only inside kernels.")


_INSTRUCTIONS = {  # On floats, signed and unsigned integers.
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

for _name, _variants in _INSTRUCTIONS.items():
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _lanewise(getattr(operator, _form), _instruction(*_variants))
for _name, _symbol in _COMPARISONS.items():
    _lanewise(getattr(operator, _name), _comparison(_symbol), compares=True)
_lanewise(minimum, _extreme("<"))
_lanewise(maximum, _extreme(">"))


def _same_vector(_: Any) -> Callable[[Any], Any]:
    return lambda x: x if isinstance(x, Vector) else None


@lower_builtin(operator.neg, Vector)
def _negate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return (builder.fneg if signature.return_type.is_float else builder.neg)(args[0])


@lower_builtin(operator.invert, Vector)
def _invert(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.not_(args[0])


type_callable(operator.neg)(_same_vector)
type_callable(operator.invert)(_same_vector)


def _unary(name: str) -> Any:
    def typed(_: Any, x: Any) -> Any:
        return x(x), lambda _c, builder, _s, args: call_llvm(
            builder, name, args[0].type, args, args[0].type
        )

    return intrinsic(typed)


absolute = _unary("fabs")
sqrt = _unary("sqrt")
floor = _unary("floor")
lane_popcounts = _unary("ctpop")


def _multiply_add(name: str) -> Any:
    def typed(_: Any, x: Any, y: Any, z: Any) -> Any:
        vector = common_vector(x, y, z)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if vector is None:
                scalar = f"{name}.{args[0].type.intrinsic_name}"
                return call_llvm(builder, scalar, args[0].type, args)
            operands = as_vectors(context, builder, vector, signature.args, args)
            return call_llvm(builder, name, operands[0].type, operands, operands[0].type)

        return (vector(x, y, z) if vector else x(x, x, x)), emit

    return intrinsic(typed)


# `x * y + z` on vectors or scalars. `exact_fma` rounds once even where the CPU must emulate that.
fma = _multiply_add("fmuladd")
exact_fma = _multiply_add("fma")


@intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """Lanes of `then` where `mask` holds, else of `otherwise`. One of the two may be a scalar."""
    if (vector := common_vector(then, otherwise)) is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = as_vectors(context, builder, vector, signature.args[1:], args[1:])
        return builder.select(args[0], *choices)

    return vector(mask, then, otherwise), emit


def _reduction(build: Callable[..., Any]) -> Any:
    """An intrinsic that folds a vector in halves, so its rounding is the same on every CPU."""

    def typed(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low = shuffle(builder, value, value, range(half))
                high = shuffle(builder, value, value, range(half, 2 * half))
                value = build(builder, vector, low, high)
            return builder.extract_element(value, I32(0))

        return vector.dtype(vector), emit

    return intrinsic(typed)


total = _reduction(_instruction(*_INSTRUCTIONS["add"]))
lowest = _reduction(_extreme("<"))
highest = _reduction(_extreme(">"))


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The set bits of a 64-bit integer."""
    return types.int64(types.uint64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer; 64 for zero."""
    return types.int64(types.uint64), lambda _c, builder, _s, args: builder.cttz(
        args[0], cgutils.false_bit
    )


@intrinsic
def leading_zeros(_: Any, word: Any) -> Any:
    """The zeros above the highest set bit of a 64-bit integer; 64 for zero."""
    return types.int64(types.uint64), lambda _c, builder, _s, args: builder.ctlz(
        args[0], cgutils.false_bit
    )
