"""Checks on plain arguments, made before the costly work starts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

from orebody._base.errors import InputError
from orebody._base.text import listed, suggestion

Choice = TypeVar("Choice", bound=str)


def one_of(name: str, value: object, choices: Collection[Choice]) -> Choice:
    """The choice that `value` spells."""
    for choice in choices:
        if isinstance(value, str) and value == choice:
            return choice
    options = listed(map(repr, choices), most=20, joiner="or")
    raise InputError(f"{name}={value!r} is not one of {options}.{suggestion(str(value), choices)}")


def flag(name: str, value: object) -> bool:
    """`value`, if it is True or False: the text "False" must not count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name}={value!r} must be True or False.")
    return bool(value)


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name}={value!r} must be a whole number of at least {least}.")
    return int(value)


def real_number(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> float:
    """`value` as a finite float from `low` (or, with `above`, greater than it) to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        try:
            real = float(value)
        except OverflowError:
            real = math.inf
        if math.isfinite(real) and (real > low if above else real >= low) and real <= high:
            return real
    bounds = f"{'above' if above else 'of at least'} {low:g}"
    if high < math.inf:
        bounds += f" and at most {high:g}"
    raise InputError(f"{name}={value!r} must be a number {bounds}.")
