"""Telling a column of numbers that a few words turned into text from one that really is text."""

import polars as pl

_NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$"
_MOST_STRAYS = 0.2  # As a share of the different values.


def stray_word(values: pl.Series) -> str | None:
    """Of a column's different values, the first in sorted order that is no number, if few are."""
    words = values.filter(~values.str.contains(_NUMBER))
    return str(words.min()) if 0 < len(words) <= _MOST_STRAYS * len(values) else None
