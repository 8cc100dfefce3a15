"""Vector steps for tiles whose rows are gathered from anywhere and laid across the lanes."""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

from orebody._base.simd import REGISTERS, Vector, _call, _repeat, _shuffle, element_pointer

SQUARE = 16  # The side of the squares that `transpose` turns.
WIDE = 64 if REGISTERS >= 32 else 16  # Lanes of float32, such that four sums stay in registers.

_I16, _I32 = ir.IntType(16), ir.IntType(32)


def _pair_instruction() -> tuple[str, int] | None:
    """The CPU's instruction for `pair_products`, and the lanes that it takes."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512bw" in features:
        return "x86.avx512.pmaddw.d.512", 16
    return ("x86.avx2.pmadd.wd", 8) if "+avx2" in features else None


_PAIRS = _pair_instruction()


@intrinsic
def wide(_: Any, scalar: Any) -> Any:
    """`scalar` in `WIDE` lanes. LLVM spreads such a vector over several registers."""
    vector = Vector(scalar, WIDE)
    return vector(vector.dtype), lambda _c, builder, _s, args: _repeat(builder, args[0], WIDE)


@intrinsic
def load_up_to(_: Any, array: Any, index: Any, n: Any, like: Any) -> Any:
    """As many elements as `like` has lanes, with zeros past the first `n`, which are not read."""
    vector = Vector(array.dtype, like.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, full = context.get_value_type(vector), args[2].type(vector.count)
        short = builder.icmp_signed("<", args[2], full)
        count = builder.select(short, args[2], full)
        pointer = element_pointer(context, builder, array, args[0], args[1], count)
        with builder.if_else(short) as (if_short, if_whole):
            with if_short:
                positions = ir.Constant(ir.VectorType(_I32, kind.count), list(range(kind.count)))
                limit = _repeat(builder, builder.trunc(count, _I32), kind.count)
                mask = builder.icmp_signed("<", positions, limit)
                operands = [pointer, _I32(1), mask, ir.Constant(kind, None)]
                some = _call(builder, "masked.load", kind, operands, kind, pointer.type)
                short_block = builder.block
            with if_whole:
                whole = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1, typ=kind)
                whole_block = builder.block
        loaded = builder.phi(kind)
        loaded.add_incoming(some, short_block)
        loaded.add_incoming(whole, whole_block)
        return loaded

    return vector(array, types.intp, types.intp, like), emit


@intrinsic
def transpose(_: Any, source: Any, start: Any, stride: Any, target: Any, at: Any) -> Any:
    """Turn a float32 square whose rows are `stride` apart into rows that are `WIDE` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = context.get_value_type(Vector(source.dtype, SQUARE))

        def address(array_type: Any, array: Any, first: Any, step: Any, row: int) -> Any:
            index = builder.add(first, builder.mul(step, step.type(row)))
            pointer = element_pointer(context, builder, array_type, array, index, SQUARE)
            return builder.bitcast(pointer, kind.as_pointer())

        rows = [
            builder.load(address(source, *args[:3], row), align=1, typ=kind)
            for row in range(SQUARE)
        ]
        half = SQUARE // 2
        picks = [lane + side for lane in range(half) for side in (0, SQUARE)]
        for _round in range(4):  # Four perfect shuffles swap the four bits of row and column.
            rows = [
                _shuffle(builder, rows[row], rows[row + half], [pick + offset for pick in picks])
                for row in range(half)
                for offset in (0, half)
            ]
        for row, vector in enumerate(rows):
            builder.store(vector, address(target, *args[3:], args[4].type(WIDE), row), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp), emit


def _native_pair_products(builder: Any, x: Any, y: Any, name: str, lanes: int) -> Any:
    pieces = []
    for start in range(0, x.type.count, 2 * lanes):
        operands = [_shuffle(builder, v, v, range(start, start + 2 * lanes)) for v in (x, y)]
        pieces.append(_call(builder, name, ir.VectorType(_I32, lanes), operands))
    while len(pieces) > 1:
        picks = range(2 * pieces[0].type.count)
        pieces = [_shuffle(builder, *pieces[i : i + 2], picks) for i in range(0, len(pieces), 2)]
    return pieces[0]


@intrinsic
def pair_products(_: Any, x: Any, y: Any) -> Any:
    """Each lane read as two int16: the sum of their products with those of the scalar `y`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves, result = ir.VectorType(_I16, 2 * x.count), ir.VectorType(_I32, x.count)
        left = builder.bitcast(args[0], halves)
        right = builder.bitcast(_repeat(builder, args[1], x.count), halves)
        if _PAIRS:
            return _native_pair_products(builder, left, right, *_PAIRS)
        products = []
        for side in (0, 1):
            picks = range(side, halves.count, 2)
            operands = [builder.sext(_shuffle(builder, v, v, picks), result) for v in (left, right)]
            products.append(builder.mul(*operands))
        return builder.add(*products)

    return Vector(types.int32, x.count)(x, x.dtype), emit
