"""The values that a user gives to impute missing ones with, coded as their column is."""

import math
from collections.abc import Sequence

import polars as pl

from orebody._base.errors import InputError
from orebody.columns.categories import match_labels
from orebody.tables.cells import as_floats
from orebody.tables.source import open_table


def fill_number(name: str, value: object, is_time: bool = False) -> float:
    """A fill value for a column of numbers, dates or times, as `as_floats` would give it."""
    cell = open_table(pl.DataFrame({name: [str(value)]}))
    number = float(as_floats((cell.as_times if is_time else cell.as_numbers)(name))[0])
    if not math.isfinite(number):
        raise InputError(f"{value!r} cannot fill the missing values of {name!r}; give a value.")
    return number


def fill_level(value: object, labels: Sequence[str], exact: bool) -> tuple[int, list[str]]:
    """A fill value's code, and the labels, which it joins at the end if it is new."""
    code = int(match_labels(pl.Series([str(value)]), labels, exact)[0])
    return (code, list(labels)) if code >= 0 else (len(labels), [*labels, str(value)])
