"""Thresholds that admit a pattern exactly on the line.

A ratio of counts is rounded to a float once, as its threshold was, so equal ones compare equal.
"""

import math
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError


def exact_ratio(name: str, value: Any, high: float = 1.0, *, above: bool = False) -> float:
    """The argument `name`, a number from 0 (or, with `above`, over 0) to `high`."""
    if isinstance(value, Decimal | np.float32 | np.float16):
        value = float(str(value))  # As it was typed.
    return real_number(name, value, 0, high, above=above)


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
    share = exact_ratio("min_support", min_support, above=True)
    count = max(1, math.floor(share * n))
    return count + (n > 0 and count / n < share)
