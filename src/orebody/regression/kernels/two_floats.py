"""Arithmetic in twice the usual precision, for kernels, on scalars or vectors.

A number is the unevaluated sum of a pair of floats, and sums of products keep their rounding
errors, as in Ogita, Rump and Oishi, "Accurate sum and dot product" (2005).
"""

from typing import Any

from orebody._base.compile.jit import inline
from orebody._base.simd import exact_fma, fma


@inline
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """`a + b` as rounded, and exactly what the rounding lost."""
    rounded = a + b
    from_b = rounded - a
    return rounded, (a - (rounded - from_b)) + (b - from_b)


@inline
def add_product(pair: Any, single: Any, high: Any, low: Any) -> Any:
    """`pair + single * (high + low)`."""
    rounded = pair[0] + single * high
    from_product = rounded - pair[0]
    # One fused step finds what the product lost, both to its own rounding and to the sum's.
    lost = fma(single, low, exact_fma(single, high, -from_product))
    return rounded, pair[1] + ((pair[0] - (rounded - from_product)) + lost)
