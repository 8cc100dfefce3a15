"""Transposing a square of eight vectors, each of eight lanes, in the registers."""

from typing import Any

from orebody._base.compile.jit import inline
from orebody._base.simd import interleave


@inline
def _riffled(v: Any) -> Any:
    front = interleave(v[0], v[4]) + interleave(v[1], v[5])
    return front + interleave(v[2], v[6]) + interleave(v[3], v[7])


@inline
def transposed_square(square: Any) -> Any:
    """A tuple of the square's columns, from a tuple of its rows."""
    return _riffled(_riffled(_riffled(square)))
