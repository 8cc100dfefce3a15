"""Natural logarithms of float64 vectors, to within a few units in the last place."""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.compile.jit import inline

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_ATANH_TERMS = tuple(2 / odd for odd in range(21, 0, -2))


@inline
def log(x: Any) -> Any:
    """The logarithm of each lane, which must be a positive, normal number."""
    bits = simd.reinterpret(x, np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    near_one = simd.reinterpret(bits - (exponent << 52), np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    series = simd.splat(0.0)
    for term in _ATANH_TERMS:
        series = simd.fma(series, ratio * ratio, term)
    return simd.fma(simd.convert(exponent, np.float64), _LOG_2, series * ratio)


@inline
def log1p(x: Any) -> Any:
    """The logarithm of one more than each lane, with the digits of a small `x` kept."""
    rounded = x + 1.0
    return log(rounded) + (x - (rounded - 1.0)) / rounded
