"""Small operations on a column of cells that reading, matching and writing share."""

import math
import re
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError

_MICROSECONDS_A_DAY, _NANOSECONDS_AN_HOUR = 86_400e6, 3_600e9
_TICKS_A_DAY = {"day": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # Of the years 1 and 9999, counted from 1970.
_LARGEST = 1e140
FEW_CELLS = 100  # A call to Polars costs as much as searching these in Python.
# Unicode's white space, as Polars takes it. Python would also strip four control characters.
SPACES = "".join(filter(str.isspace, map(chr, [*range(28), *range(32, 0x3001)])))

# A spreadsheet runs a cell that starts like this, unless it is just a signed number.
FORMULA_START = r"\s*[=+\-@]"
_NEEDS_GUARD = f"^'*{FORMULA_START}"
_SIGNED_NUMBER = r"^\s*[+-]\p{Sc}?[.,]?[0-9][0-9.,'\s]*(?:[eE][+-]?[0-9]+)?[%\p{Sc}]?\s*$"


def off_calendar(values: pl.Series) -> pl.Series | None:
    """Flags for stored dates outside the years 1 to 9999, or None if there are none.

    Databases write "infinity" so. Python cannot hold such a date, and Polars panics on the largest.
    """
    if values.dtype not in (pl.Date, pl.Datetime):
        return None
    per_day = _TICKS_A_DAY[getattr(values.dtype, "time_unit", "day")]
    ticks = values.cast(pl.Int32 if per_day == 1 else pl.Int64)
    first, stop = FIRST_DAY * per_day, (LAST_DAY + 1) * per_day
    if all(first <= end < stop for end in (ticks.min(), ticks.max()) if isinstance(end, int)):
        return None
    return ~ticks.is_between(first, stop - 1).fill_null(True)


def as_text(values: pl.Series) -> pl.Series:
    """Values as they would be typed: 17850.0 is `17850`, since a null makes pandas use floats."""
    dtype = values.dtype
    if dtype.is_nested() or dtype == pl.Object:
        raise InputError(
            f"Column {values.name!r} holds {dtype.base_type()} values, where single values are "
            "needed. Give each its own row or column."
        )
    if dtype.is_float():
        return without_nan(values).cast(pl.String).str.strip_suffix(".0")
    if (far := off_calendar(values)) is not None:
        return as_text(values.set(far, None)).zip_with(~far, values.to_physical().cast(pl.String))
    if dtype == pl.Datetime:
        zone = "%:z" if getattr(dtype, "time_zone", None) else ""
        return values.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.PolarsError:
            return values.bin.encode("hex")
    return values.cast(pl.String)


def as_series(values: Any) -> pl.Series:
    """An Arrow array's memory. Handed the array itself, Polars would import pyarrow.compute."""
    return pl.Series(SimpleNamespace(__arrow_c_array__=values.__arrow_c_array__))


def as_floats(values: pl.Series) -> Array:
    """Numbers as they are, dates and durations in days, times in hours; NaN where missing."""
    if values.dtype == pl.Time:
        return as_floats(values.to_physical()) / _NANOSECONDS_AN_HOUR
    if values.dtype == pl.Duration:
        return as_floats(values.dt.total_microseconds()) / _MICROSECONDS_A_DAY
    if values.dtype.is_temporal():
        return as_floats(values.dt.epoch("us")) / _MICROSECONDS_A_DAY
    return values.cast(pl.Float64).to_numpy()


def require_workable_size(floats: Array, name: str) -> None:
    """Refuse a column whose squares, and its ratios to other columns, a float cannot hold."""
    largest = max(np.fmax.reduce(floats, initial=0), -np.fmin.reduce(floats, initial=0))
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise InputError(
            f"The largest value of {name!r} has size {largest:.3g}, and must lie between "
            f"{1 / _LARGEST:g} and {_LARGEST:g}. Rescale the column or, if such a value "
            "stands for a missing one, name it with missing= (--missing)."
        )


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell is missing, or is text that is empty or all spaces."""
    if cells.dtype != pl.String:
        return cells.is_null()
    return cells.str.contains(r"^\s*$").fill_null(True)


def blank_rows(cells: pl.DataFrame) -> Array:
    """The positions of the rows whose cells are all blank."""
    first, *others = sorted(cells.get_columns(), key=pl.Series.null_count)
    rows = without_blanks(first).is_null().arg_true()
    for column in others:
        rows = rows.filter(is_blank(column.gather(rows))) if len(rows) else rows
    return rows.to_numpy()


def any_match(cells: pl.Series, pattern: str) -> bool:
    """Whether any cell has the pattern."""
    if any(map(re.compile(pattern).search, filter(None, cells.head(FEW_CELLS).to_list()))):
        return True
    return len(cells) > FEW_CELLS and cells.str.contains(pattern).any()


def without_nan(values: pl.Series) -> pl.Series:
    """Floats with null for NaN. Their sum tells whether there is any, without a copy."""
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def without_nulls(values: pl.Series) -> pl.Series:
    """The values that are neither null nor NaN."""
    values = without_nan(values) if values.dtype.is_float() else values
    return values.drop_nulls() if values.has_nulls() else values


def without_blanks(cells: pl.Series) -> pl.Series:
    """Text with null for each cell that is empty or all spaces."""
    # Comparing is several times faster than a pattern, and leaves few cells to search.
    has_blanks = is_blank(cells.filter((cells < "!") | (cells > "\x84"))).any()
    return cells.set(is_blank(cells), None) if has_blanks else cells


def sample(cells: pl.Series, size: int = 200) -> pl.Series:
    """About `size` cells at even steps, so that a sorted column shows its whole range."""
    step = len(cells) // size
    return cells[np.arange(0, len(cells), step)] if step > 1 else cells


def sampled(cells: pl.Series, size: int) -> list[str | None]:
    """`sample` as a list. A few cells are quicker to fetch one by one."""
    rows = range(0, len(cells), max(1, len(cells) // size))
    return [cells[row] for row in rows] if size < 50 < len(cells) else sample(cells, size).to_list()


def first_true(flags: pl.Series) -> int | None:
    """The first row whose flag is set."""
    return flags.arg_true()[0] if flags.any() else None


def guarded(cells: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula.

    Text that already looks guarded gets one more, and text that ends in one gets two, so that
    `unguarded` restores every cell.
    """
    rows = cells.str.contains(_NEEDS_GUARD).arg_true()
    rows = rows.filter(~cells.gather(rows).str.contains(_SIGNED_NUMBER))
    safe = "'" + cells.gather(rows).str.replace("(?s)^.*'$", "'${0}")
    return cells.clone().scatter(rows, safe) if len(rows) else cells


def unguarded(cells: pl.Expr) -> pl.Expr:
    """Text as it was before `guarded`. An apostrophe that another one closes is the user's."""
    start = f"'*{FORMULA_START}"
    return cells.str.replace(f"(?s)^'({start}(?:.*[^'])?)$|^''({start}.*')$", "${1}${2}")
