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
from orebody.tables.cells import first_true
from orebody.tables.types.column_format import ColumnFormat, Context
from orebody.tables.types.inference import decide_format
from orebody.tables.types.missing import TEXT_MARKERS, could_be_sentinel, first_non_marker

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
        rows += _extremes(column, context, stored)
        if column.dtype == pl.String:
            rows += _deciding_rows(column, sample, context, stored) + _missing_markers(column)
        else:
            present = column.is_not_nan() if column.dtype.is_float() else column.is_not_null()
            rows.append(first_true(present) or 0)
    return np.unique(rows)


def _extremes(cells: pl.Series, context: Context, stored: bool) -> list[int]:
    """Two rows of each end of a column's range and of the next, which show any sentinel."""
    try:
        values = decide_format(cells, context, stored).values
    except InputError:
        return []
    rows: list[int] = []
    for _ in range(3 if values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime) else 0):
        ticks = values.to_physical()
        ends = [ticks == end for end in (ticks.min(), ticks.max()) if end is not None]
        rows += [row for at_end in ends for row in at_end.arg_true().head(2)]
        if not ends or not any(map(could_be_sentinel, (values.min(), values.max()))):
            break
        values = values.set((ends[0] | ends[1]).fill_null(False), None)
    return rows


def _outcome(cells: pl.Series, context: Context, stored: bool) -> ColumnFormat | str:
    try:
        format = decide_format(cells, context, stored).format
    except InputError as error:
        return str(error)[:12]  # Enough to tell an ambiguity from a contradiction.
    if format.type == "text" and first_non_marker(cells) is None:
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
    rows = cells.is_in(TEXT_MARKERS).arg_true()
    return rows.gather(cells.gather(rows).arg_unique()).to_list()
