"""Tuples of four vectors: enough sums in flight to hide the latency of each addition."""

from typing import Any

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline


@inline
def load_four(array: Array, at: int, step: int) -> Any:
    a, b = simd.load(array, at), simd.load(array, at + step)
    return a, b, simd.load(array, at + 2 * step), simd.load(array, at + 3 * step)


@inline
def store_four(array: Array, at: int, step: int, four: Any) -> None:
    simd.store(array, at, four[0])
    simd.store(array, at + step, four[1])
    simd.store(array, at + 2 * step, four[2])
    simd.store(array, at + 3 * step, four[3])
