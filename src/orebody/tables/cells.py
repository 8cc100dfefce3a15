"""Small operations on a column of cells that reading, matching and writing share."""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError

_MICROSECONDS_A_DAY, _NANOSECONDS_AN_HOUR = 86_400e6, 3_600e9
_TICKS_A_DAY = {"day": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # Of the years 1 and 9999, counted from 1970.
_LARGEST = 1e140
NO_ROWS = pl.Series(dtype=pl.get_index_type())

# What stands for "no value" among numbers and dates, in lower case.
GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "none", "nil", "missing", "<na>"}
    | {"-", "--", "–", "—", ".", "?", "\\n", "(null)", "(blank)", "0000-00-00"}
    | {"0000-00-00 00:00:00", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
    | {"#null!"}
)
# Gap words that programs write into every column alike, text columns included.
GAPS_IN_TEXT = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N", "?"]

# A spreadsheet runs a cell that starts like this, unless it is just a signed number.
FORMULA_START = r"\s*[=+\-@]"
_SIGNED_NUMBER = r"^\s*[+-]\p{Sc}?[.,]?[0-9][0-9.,'\s]*(?:[eE][+-]?[0-9]+)?[%\p{Sc}]?\s*$"


def off_calendar(values: pl.Series) -> pl.Series | None:
    """Flags for stored dates outside the years 1 to 9999, or None if there are none.

    Databases write "infinity" so. Python cannot hold such a date, and Polars panics on the largest.
    """
    if values.dtype not in (pl.Date, pl.Datetime):
        return None
    per_day = _TICKS_A_DAY[getattr(values.dtype, "time_unit", "day")]
    ticks, first, stop = values.to_physical(), FIRST_DAY * per_day, (LAST_DAY + 1) * per_day
    if all(first <= end < stop for end in (ticks.min(), ticks.max()) if isinstance(end, int)):
        return None
    return ~ticks.is_between(first, stop - 1).fill_null(True)


def as_text(values: pl.Series) -> pl.Series:
    """Values as they would be typed: 17850.0 is `17850`, since one gap makes pandas use floats."""
    dtype = values.dtype
    if dtype.is_nested() or dtype == pl.Object:
        raise InputError(
            f"Column {values.name!r} holds {dtype.base_type()} values, where single values are "
            "needed. Give each its own row or column."
        )
    if dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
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


def as_floats(values: pl.Series) -> Array:
    """Numbers as they are, dates and durations in days, times in hours; a gap is NaN."""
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
            f"{1 / _LARGEST:g} and {_LARGEST:g}. Rescale the column, or empty the cells in which "
            "such a value marks a gap."
        )


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell is missing, or is text that is empty or all spaces."""
    if cells.dtype != pl.String:
        return cells.is_null()
    return cells.str.contains(r"^\s*$").fill_null(True)


def _has_spaces_alone(cells: pl.Series) -> bool:
    """Whether any text is empty or all spaces. Sorting rules out most, far faster than patterns."""
    beyond = cells.filter(cells > "\x84")  # The spaces of Unicode are before ¡ or after U+167F.
    suspects = [cells.filter(cells < "!")]
    if len(beyond):
        suspects.append(beyond.filter((beyond < "¡") | (beyond > "\u167f")))
    return any(is_blank(some).any() for some in suspects if len(some))


def blank_rows(cells: pl.Series) -> pl.Series:
    """The rows where `is_blank` holds."""
    values = without_blanks(cells) if cells.dtype == pl.String else cells
    return values.is_null().arg_true() if values.has_nulls() else NO_ROWS


def is_gap(cells: pl.Series) -> pl.Series:
    """Whether each cell of text is blank or one of `GAP_WORDS`."""
    return cells.str.strip_chars().str.to_lowercase().is_in(list(GAP_WORDS)).fill_null(True)


def without_blanks(cells: pl.Series) -> pl.Series:
    """Text with null for each cell that is empty or all spaces."""
    return cells.set(is_blank(cells), None) if _has_spaces_alone(cells) else cells


def sample(cells: pl.Series, size: int = 200) -> pl.Series:
    """About `size` cells at even steps, so that a sorted column shows its whole range."""
    return cells.gather_every(max(1, len(cells) // size))


def true_rows(flags: pl.Series) -> pl.Series:
    """The rows whose flag is set."""
    return flags.arg_true() if flags.any() else NO_ROWS


def first_true(flags: pl.Series) -> int | None:
    """The first row whose flag is set."""
    return flags.fill_null(False).arg_max() if flags.any() else None


def guarded(cells: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula.

    Text that already looks guarded gets one more, so that `unguarded` restores every cell.
    """
    rows = cells.str.contains(f"^'*{FORMULA_START}").arg_true()
    rows = rows.filter(~cells.gather(rows).str.contains(_SIGNED_NUMBER))
    return cells.clone().scatter(rows, "'" + cells.gather(rows)) if len(rows) else cells


def unguarded(cells: pl.Expr) -> pl.Expr:
    """Text as it was before `guarded`."""
    return cells.str.replace(f"^'('*{FORMULA_START})", "${1}")
