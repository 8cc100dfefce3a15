"""Rows rounded to bytes, which rule out most far leaves at a quarter of the cost of measuring.

Clipping and rounding down can lengthen a distance by less than one step in each column, so a
sketch gives a safe lower bound. Sketches need the CPU's byte dot product (AVX-512 VNNI); without
it there are none, and every result is the same.

A leaf's sketch is `(words + 2, 64)` int32: four columns to a word, then two sums for each row.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline
from orebody._base.compile.levels import has_feature

_HAS_BYTE_DOT = has_feature("avx512vnni")

_USEFUL_WIDTHS = range(20, 16_000)  # Narrower rows are as quick to measure; wider sums overflow.
_LARGEST = 127
_TO_UNSIGNED = np.int32(-0x7F7F7F80)  # The top bit of each byte.


def byte_scale(offsets: Array) -> float:
    """The factor that fits nearly all of a sample's coordinates in a byte; 0 for no sketches."""
    if not _HAS_BYTE_DOT or offsets.shape[1] not in _USEFUL_WIDTHS or not offsets.any():
        return 0.0
    sizes = np.sort(np.abs(offsets[offsets != 0]))
    return _LARGEST / float(sizes[len(sizes) * 998 // 1000])


def sketch(coordinates: Array, scale: float) -> Array:
    """The sketches of a tree's leaves."""
    n_leaves, width, leaf = coordinates.shape
    if not scale:
        return np.empty((0, 0, leaf), np.int32)
    words = (width + 7) // 8 * 2
    steps = np.zeros((n_leaves, 4 * words, leaf), np.int8)
    scaled = coordinates * scale
    steps[:, :width] = np.floor(scaled, out=scaled).clip(-_LARGEST, _LARGEST, out=scaled)
    sketches = aligned_empty((n_leaves, words + 2, leaf), np.int32)
    for byte in range(4):
        sketches.view(np.int8)[:, :words, byte::4] = steps[:, byte::4]
    squares = sketches[:, -1] = np.einsum("ijk,ijk->ik", steps, steps, dtype=np.int32)
    # The other side of a product is made unsigned by adding 128, which this makes up for.
    sketches[:, -2] = squares + 256 * steps.sum(axis=1, dtype=np.int32)
    return sketches


@intrinsic
def _byte_dot(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each lane the four products of its bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        as_bytes = ir.VectorType(ir.IntType(8), simd.VECTOR_BYTES)
        args = [args[0], *(builder.bitcast(arg, as_bytes) for arg in args[1:])]
        kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
        name = "llvm.x86.avx512.vpdpbusd.512"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return sums(sums, sums, sums), emit


@inline
def _word_added(sums: Any, mine: Array, slot: int, theirs: Array, leaf: int, word: int) -> Any:
    value = mine[np.uint64(slot >> 6), np.uint64(word), np.uint64(slot & 63)]
    own = simd.splat(np.int32(value ^ _TO_UNSIGNED))  # LLVM 22 hangs if the vector is flipped.
    at = (leaf * theirs.shape[1] + word) * 64
    return (
        _byte_dot(sums[0], own, simd.load(theirs, at)),
        _byte_dot(sums[1], own, simd.load(theirs, at + 16)),
        _byte_dot(sums[2], own, simd.load(theirs, at + 32)),
        _byte_dot(sums[3], own, simd.load(theirs, at + 48)),
    )


def _all_beyond(mine: Array, slot: int, theirs: Array, leaf: int, steps: float) -> bool:
    words, zero = theirs.shape[1] - 2, simd.splat(np.int32(0))
    even = odd = zero, zero, zero, zero
    for word in range(0, words, 2):
        even = _word_added(even, mine, slot, theirs, leaf, word)
        odd = _word_added(odd, mine, slot, theirs, leaf, word + 1)
    least = simd.splat(np.int32(2**31 - 1))
    for run in range(4):
        sums = simd.load(theirs, (leaf * (words + 2) + words) * 64 + 16 * run)
        least = simd.minimum(least, sums - (even[run] + odd[run]) * 2)
    reach = min(steps + math.sqrt(4.0 * words), 2.0**15)
    return reach < 2.0**15 and not simd.bits(
        least <= int(reach * reach) + 1 - mine[slot >> 6, words + 1, slot & 63]
    )


def _never(mine: Array, slot: int, theirs: Array, leaf: int, steps: float) -> bool:
    return False


# Whether every row of a leaf is surely more than `steps` bytes from a slot of another tree.
all_beyond = inline(_all_beyond if _HAS_BYTE_DOT else _never)
