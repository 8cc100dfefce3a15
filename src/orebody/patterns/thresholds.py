"""Thresholds as exact ratios of integers, so that a pattern on the line is always admitted."""

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import numpy as np

from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError


def simplest_fraction(value: Any) -> Fraction:
    """The fraction with the least denominator that rounds to the finite float `value`.

    So `0.07` is 7/100 and `5 / 6` is 5/6. Integers, fractions and decimals are already exact.
    """
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        return Fraction(value)
    value = value if isinstance(value, np.float32 | np.float16) else np.float64(value)
    if value.is_integer():
        return Fraction(int(value))
    # The halfway points to its neighbours, over one denominator that is a power of two.
    around = (np.nextafter(value, type(value)(side)) for side in (-np.inf, value, np.inf))
    ratios = [float(near).as_integer_ratio() for near in around]
    scale = max(denominator for _, denominator in ratios)
    below, exact, above = (numerator * scale // denominator for numerator, denominator in ratios)
    return _simplest_between((below + exact, 2 * scale), (exact + above, 2 * scale))


def _simplest_between(low: tuple[int, int], high: tuple[int, int]) -> Fraction:
    """Follow the continued fraction that both ends share, up to the first term that differs."""
    (a, b), (c, d), terms = low, high, []
    while (top := -(-a // b)) * d > c:
        terms.append(whole := a // b)
        a, b, c, d = d, c - whole * d, b, a - whole * b
    bottom = 1
    for whole in reversed(terms):
        top, bottom = whole * top + bottom, top
    return Fraction(top, bottom)


def exact_ratio(name: str, value: Any, high: float = 1.0, *, above: bool = False) -> Fraction:
    """The argument `name`, a number from 0 (or, with `above`, over 0) to `high`, as a fraction."""
    real_number(name, float(value) if isinstance(value, Decimal) else value, 0, high, above=above)
    return simplest_fraction(value)


def required_count(n: int, min_support: Any, min_count: Any) -> int | None:
    """How many of `n` baskets or sequences a pattern needs; None if neither threshold is given."""
    if min_support is not None and min_count is not None:
        raise InputError("Give min_support or min_count, not both.")
    if min_count is not None:
        return whole_number("min_count", min_count)
    if min_support is None:
        return None
    if isinstance(min_support, Real) and 1 < float(min_support) < math.inf:
        raise InputError(
            f"min_support={min_support} is above 1; pass a fraction such as 0.05, "
            f"or min_count={math.ceil(min_support)}."
        )
    return max(1, math.ceil(exact_ratio("min_support", min_support, above=True) * n))
