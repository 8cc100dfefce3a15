"""A 64-byte vector type for kernels. LLVM lowers it to AVX-512, AVX2 or NEON.

The width is the same on every CPU, so sums are taken in the same order everywhere. Vectors support
`+ - * /`, `& | ^ << >> ~` and comparisons, with another vector or a scalar on either side. A
comparison gives a vector of booleans. Arrays must be in C order, and indices count elements from
the start of the array, whatever its shape.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from orebody._base.compile.levels import has_feature

VECTOR_BYTES = 64

_I32 = ir.IntType(32)

# How many vectors fit in the CPU's registers at once; size register tiles by it.
REGISTERS = 32 if has_feature("avx512f") else 8


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = types.unliteral(dtype)
        self.count = count or 8 * VECTOR_BYTES // self.dtype.bitwidth
        super().__init__(f"Vector({self.dtype}, {self.count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _call(builder: Any, name: str, result: Any, args: Any, *overloads: Any) -> Any:
    """Call the LLVM intrinsic `name`, specialised for the IR types `overloads`."""
    for kind in overloads:
        vector = isinstance(kind, ir.VectorType)
        name += f".v{kind.count}{kind.element.intrinsic_name}" if vector else ".p0"
    prototype = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}")
    return builder.call(function, args)


def _shuffle(builder: Any, x: Any, y: Any, picks: Any) -> Any:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return _shuffle(builder, builder.insert_element(blank, scalar, _I32(0)), blank, [0] * count)


def _widened(context: Any, builder: Any, vector: Vector, kinds: Any, values: Any) -> list[Any]:
    """`values` as vectors: each scalar is cast to the lane type and repeated."""
    return [
        value
        if isinstance(kind, Vector)
        else _repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _common(*kinds: Any) -> Vector | None:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


# Memory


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
        positions = ir.Constant(ir.VectorType(_I32, vector.count), list(range(vector.count)))
        limit = _repeat(builder, builder.trunc(count, _I32), vector.count)
        mask = builder.icmp_signed("<", positions, limit)
        operands = [pointer, _I32(1), mask, ir.Constant(kind, None)]
        return _call(builder, "masked.load", kind, operands, kind, pointer.type)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store_where(_: Any, array: Any, index: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes that `mask` selects side by side from `index`; return how many."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = builder.ctpop(_mask_bits(builder, args[3]))
        pointer = element_pointer(context, builder, array, args[0], args[1], count)
        operands = [args[2], pointer, args[3]]
        _call(builder, "masked.compressstore", ir.VoidType(), operands, args[2].type)
        return count

    return types.int64(array, types.intp, Vector(array.dtype, mask.count), mask), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line at `index`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = element_pointer(context, builder, array, args[0], args[1], 0)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        operands = [address, _I32(0), _I32(3), _I32(1)]
        _call(builder, "prefetch", ir.VoidType(), operands, address.type)

    return types.void(array, types.intp), emit


# Making vectors


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""
    vector = Vector(scalar)
    return vector(vector.dtype), lambda _c, builder, _s, args: _repeat(
        builder, args[0], vector.count
    )


@intrinsic
def splat_like(_: Any, like: Any, scalar: Any) -> Any:
    """`scalar` in every lane, in the type of a vector or of an array's elements."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _widened(context, builder, vector, signature.args[1:], args[1:])[0]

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
        signed = getattr(vector.dtype, "signed", False)
        wider = result.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
        if _is_float(vector) and _is_float(result):
            name = "fpext" if wider else "fptrunc"
        elif _is_float(vector):
            name = "fptosi" if result.dtype.signed else "fptoui"
        elif _is_float(result):
            name = "sitofp" if signed else "uitofp"
        else:
            name = ("sext" if signed else "zext") if wider else "trunc"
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
            _shuffle(builder, args[0], args[1], half)
            for half in (picks[: x.count], picks[x.count :])
        ]
        return context.make_tuple(builder, result, halves)

    return result(x, x), emit


# Arithmetic


def _lanewise(function: Any, build: Callable[..., Any], *, compares: bool = False) -> None:
    """Teach kernels `function` on two operands, one of which may be a scalar."""

    def result_type(x: Any, y: Any) -> Vector | None:
        vector = _common(x, y)
        return Vector(types.boolean, vector.count) if vector and compares else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector: Any = _common(*signature.args)
        return build(builder, vector, *_widened(context, builder, vector, signature.args, args))

    type_callable(function)(lambda _: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(emit)


def _instruction(on_floats: str, on_signed: str, on_unsigned: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Vector, x: Any, y: Any) -> Any:
        on_integers = on_signed if getattr(vector.dtype, "signed", False) else on_unsigned
        return getattr(builder, on_floats if _is_float(vector) else on_integers)(x, y)

    return build


def _comparison(symbol: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Vector, x: Any, y: Any) -> Any:
        if _is_float(vector):
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(
                symbol, x, y
            )
        signed = getattr(vector.dtype, "signed", False)
        return (builder.icmp_signed if signed else builder.icmp_unsigned)(symbol, x, y)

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
    return (builder.fneg if _is_float(signature.return_type) else builder.neg)(args[0])


@lower_builtin(operator.invert, Vector)
def _invert(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.not_(args[0])


type_callable(operator.neg)(_same_vector)
type_callable(operator.invert)(_same_vector)


def _unary(name: str) -> Any:
    def typed(_: Any, x: Any) -> Any:
        return x(x), lambda _c, builder, _s, args: _call(
            builder, name, args[0].type, args, args[0].type
        )

    return intrinsic(typed)


absolute = _unary("fabs")
sqrt = _unary("sqrt")
floor = _unary("floor")
lane_popcounts = _unary("ctpop")


def _multiply_add(name: str) -> Any:
    def typed(_: Any, x: Any, y: Any, z: Any) -> Any:
        vector = _common(x, y, z)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if vector is None:
                scalar = f"{name}.{args[0].type.intrinsic_name}"
                return _call(builder, scalar, args[0].type, args)
            operands = _widened(context, builder, vector, signature.args, args)
            return _call(builder, name, operands[0].type, operands, operands[0].type)

        return (vector(x, y, z) if vector else x(x, x, x)), emit

    return intrinsic(typed)


# `x * y + z` on vectors or scalars. `exact_fma` rounds once even where the CPU must emulate that.
fma = _multiply_add("fmuladd")
exact_fma = _multiply_add("fma")


@intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """Lanes of `then` where `mask` holds, else of `otherwise`. One of the two may be a scalar."""
    if (vector := _common(then, otherwise)) is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = _widened(context, builder, vector, signature.args[1:], args[1:])
        return builder.select(args[0], *choices)

    return vector(mask, then, otherwise), emit


# From vectors to scalars


def _reduction(build: Callable[..., Any]) -> Any:
    """An intrinsic that folds a vector in halves, so its rounding is the same on every CPU."""

    def typed(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low = _shuffle(builder, value, value, range(half))
                high = _shuffle(builder, value, value, range(half, 2 * half))
                value = build(builder, vector, low, high)
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), emit

    return intrinsic(typed)


total = _reduction(_instruction(*_INSTRUCTIONS["add"]))
lowest = _reduction(_extreme("<"))
highest = _reduction(_extreme(">"))


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""
    return vector.dtype(vector, types.intp), lambda _c, builder, _s, args: builder.extract_element(
        *args
    )


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A vector of booleans as an integer, lane 0 lowest; zero when no lane holds."""
    return types.int64(mask), lambda _c, builder, _s, args: _mask_bits(builder, args[0])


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
