"""The few rows of a part that decide how its columns are read.

A column's format depends on all its cells: one `1.5` among whole numbers, one `13/01` among dates
that could go either way. So each part sends an even sample and, wherever the sample would be read
otherwise than the part, the rows that make the difference. Deciding formats on all parts'
samples together then gives what the whole table would, with the same notes and errors.
"""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.tables.cells import GAPS_IN_TEXT, first_true, is_gap
from orebody.tables.types.column_format import ColumnFormat, Context
from orebody.tables.types.inference import decide_format

FIRST_ROWS = 8
_MOST_DECIDING_ROWS = 8


def schema_rows(cells: pl.DataFrame, context: Context, stored: bool, n_sampled: int) -> Array:
    """The positions, ascending, of a part's schema sample."""
    if cells.height <= n_sampled + FIRST_ROWS:
        return np.arange(cells.height)
    # Drawn at random, since even steps could fall in with a period of the rows.
    drawn = np.random.default_rng(cells.height).choice(cells.height, n_sampled, replace=False)
    sample = np.union1d(drawn, np.arange(FIRST_ROWS))
    rows = sample.tolist()
    for column in cells:
        if column.dtype == pl.String:
            rows += _deciding_rows(column, sample, context, stored) + _missing_markers(column)
        else:
            present = column.is_not_nan() if column.dtype.is_float() else column.is_not_null()
            rows.append(first_true(present) or 0)
    return np.unique(rows)


def _outcome(cells: pl.Series, context: Context, stored: bool) -> ColumnFormat | str:
    try:
        format = decide_format(cells, context, stored).format
    except InputError as error:
        return str(error)[:12]  # Enough to tell an ambiguity from a contradiction.
    if format.type == "text" and is_gap(cells.head(100)).all() and is_gap(cells).all():
        return "empty"
    return format


def _deciding_rows(cells: pl.Series, sample: Array, context: Context, stored: bool) -> list[int]:
    """Rows that, with the sample, are read as all the cells are. Each is found by halving."""

    def outcome(start: int, stop: int) -> ColumnFormat | str:
        known = cells.gather(np.append(sample, found).astype(np.int64))
        return _outcome(pl.concat([known, cells[start:stop]]), context, stored)

    found: list[int] = []
    whole = _outcome(cells, context, stored)
    while (so_far := outcome(0, 0)) != whole and len(found) < _MOST_DECIDING_ROWS:
        start, stop = 0, len(cells)
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (middle, stop) if outcome(start, middle) == so_far else (start, middle)
        if start in found:
            break
        found.append(start)
    return found


def _missing_markers(cells: pl.Series) -> list[int]:
    """The first row of each word such as `NA`, which one column can show to mean missing in all."""
    rows = cells.is_in(GAPS_IN_TEXT).arg_true()
    return rows.gather(cells.gather(rows).arg_unique()).to_list()
