"""Exponentials of float64 vectors, to within a few units in the last place."""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.compile.jit import inline

_LOG_2_HIGH = float(np.float32(math.log(2)))  # Short, so that its multiples are exact.
_LOG_2_LOW = -1.904654299957768e-09
_TAYLOR_TERMS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LEAST = -600.0  # Products of smaller results would be subnormal, which is slow.


@inline
def exp(x: Any) -> Any:
    """e to the power of each lane, which must be at most 700; 0 below -600."""
    kept = simd.maximum(x, _LEAST)
    twos = simd.floor(simd.fma(kept, 1 / math.log(2), 0.5))
    rest = simd.fma(twos, -_LOG_2_LOW, simd.fma(twos, -_LOG_2_HIGH, kept))
    series = simd.splat(0.0)
    for term in _TAYLOR_TERMS:
        series = simd.fma(series, rest, term)
    power = simd.reinterpret((simd.convert(twos, np.int64) + 1023) << 52, np.float64)
    return simd.where(x >= _LEAST, series * power, 0.0)
