"""Columns whose cells are vectors, such as the embeddings of texts."""

import re

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.tables.cells import without_blanks, without_nulls

_LEAST_WIDTH = 3  # A pair is more likely a point or a range.
_PROBED_CELLS = 100
_LEAST_WHOLE_WIDTH = 32  # Shorter lists of whole numbers are more likely ids than quantised.
_WRITTEN = re.compile(r"\s*\[(?=[^.]*\.)[-+\deE.,\s]+\]\s*")  # As JSON and NumPy write them.


def _as_lists(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        if (cells := without_blanks(cells)).str.contains(",", literal=True).any():
            return cells.str.json_decode(pl.List(pl.Float64))
        cells = cells.str.extract_all(r"[^\s\[\]]+")
    return cells.cast(pl.List(pl.Float64))


def vector_width(cells: pl.Series) -> int:
    """The length of the column's vectors, or 0 if its first cells are not vectors."""
    first, least = without_nulls(cells.head(_PROBED_CELLS)), _LEAST_WIDTH
    if isinstance(dtype := cells.dtype, pl.List | pl.Array):
        first = without_nulls(cells).head(_PROBED_CELLS if dtype.inner.is_numeric() else 0)
        least = _LEAST_WHOLE_WIDTH if dtype.inner.is_integer() else least
    elif dtype != pl.String or not _WRITTEN.fullmatch(next(filter(None, first), "")):
        return 0
    try:
        widths = set(_as_lists(first).list.len()) - {None, 0}
    except pl.exceptions.PolarsError:
        return 0
    return int(widths.pop()) if len(widths) == 1 and min(widths) >= least else 0


def unit_vectors(cells: pl.Series, width: int) -> Array:
    """A row of length 1 for each cell; NaN where it is empty, zero or not finite."""
    try:
        lists = _as_lists(cells)
        lists = pl.select(pl.when(lists.list.len() > 0).then(lists)).to_series()
        rows = lists.list.to_array(width).to_numpy()
    except pl.exceptions.PolarsError:
        raise InputError(f"Every cell of {cells.name!r} must hold {width} numbers.") from None
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.asarray(rows / np.where(lengths < np.inf, lengths, np.nan))
