"""Deciding a column's format from its cells, and reading cells in a given format."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.cells import (
    GAP_WORDS,
    GAPS_IN_TEXT,
    as_text,
    first_true,
    is_gap,
    is_gap_word,
    sample,
    sampled,
    without_blanks,
    without_nan,
    words_among,
)
from orebody.tables.types.column_format import ColumnFormat, Context, Conventions, Misfit, Typed
from orebody.tables.types.dates import (
    dates_among_numbers,
    evident_order,
    is_date,
    read_dates,
    read_serial_dates,
)
from orebody.tables.types.numbers import are_codes, decimal_marks, read_numbers

_FAMILY = {
    "integer": "number",
    "number": "number",
    "date": "date",
    "datetime": "date",
    "time": "time",
    "boolean": "boolean",
}
_NAMED = {"number": "a number", "date": "a date", "time": "a time", "boolean": "true or false"}
_DTYPES = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "boolean": pl.Boolean(),
}
_FEW = 12
_LONGEST_KNOWN = 200
_ONE_DIGIT = bytes.maketrans(b"12345678", b"9" * 8)  # Zeros stay, since 0000-00-00 is a gap.
_TRUE, _FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]
SAMPLED_NUMBERS = 500  # Cells of a column that are searched for a decimal mark.


def cell_kind(cell: str | None) -> str:
    """What one cell looks like: "gap", "number", "date", "boolean" or "text"."""
    if cell is None or is_gap_word(cell):
        return "gap"
    if decimal_marks(cell):
        return "number"
    if cell.strip().lower() in ("true", "false"):
        return "boolean"
    return "date" if is_date(" ".join(cell.split())) else "text"


_known_kind = functools.lru_cache(4096)(cell_kind)  # Columns have many outlines in common.


def _outlines(cells: Iterable[str | None]) -> list[str]:
    """The filled cells, made alike where they differ only in digits, so that few need judging."""
    text = "\0".join([cell.replace("\0", "_") for cell in cells if cell])
    return text.encode().translate(_ONE_DIGIT).decode().split("\0")


def count_kinds(cells: Iterable[str | None]) -> Counter[str]:
    """How many cells are of each kind, gaps aside."""
    outlines = _outlines(cells)
    are_short = max(map(len, outlines)) <= _LONGEST_KNOWN
    kinds = Counter(map(_known_kind if are_short else cell_kind, outlines))
    kinds.pop("gap", None)
    return kinds


def _kinds(cells: pl.Series, size: int) -> Counter[str]:
    """`count_kinds` for a sample: in a sparse column, for a sample of the cells that are filled."""
    return count_kinds(sampled(cells, size)) or count_kinds(
        sampled(cells.filter(~is_gap(cells)), size)
    )


def decide_format(cells: pl.Series, context: Context, stored: bool = False) -> Typed:
    """The narrowest format that every cell fits, with the values that deciding it yields.

    `stored` says that the table had types of its own. Its plain digits were then made text on
    purpose, and stay so; dates and spelt-out amounts are still read.
    """
    typed = _narrowest(cells, context, stored)
    could_be_days = not stored and typed.values.dtype.is_numeric()
    return dates_among_numbers(cells.name, typed) if could_be_days else typed


def _narrowest(cells: pl.Series, context: Context, stored: bool) -> Typed:
    if cells.dtype != pl.String:
        return _as_stored(cells)
    kinds = _kinds(cells, 24)
    kind = max(kinds, key=kinds.__getitem__, default="text")
    if kind == "text":
        return _as_words(cells, context, stored)
    typed = _read_as(kind, cells, context, None)
    if isinstance(typed, Misfit):
        return _as_words(cells, context, stored, _stray_notes(cells, kind, typed, context))
    if kind == "number" and are_codes(cells, typed.values):
        return _as_words(cells, context, stored)
    if stored and kind != "date" and _are_labels(cells, typed):
        note = (
            f"Column {cells.name!r} is stored as text, and was left so. To use its values, "
            f"convert it, or pass types={{{cells.name!r}: {typed.format.type!r}}} (--types)."
        )
        return _as_words(cells, context, stored, (note,))
    return typed


def _are_labels(cells: pl.Series, typed: Typed) -> bool:
    """Whether a table that could have stored these cells as values chose text for a reason."""
    if typed.format.type == "boolean":
        return True
    is_plain = not without_blanks(cells).drop_nulls().cast(pl.Float64, strict=False).has_nulls()
    return is_plain and (typed.format.type == "integer" or typed.values.n_unique() <= _FEW)


def _as_stored(values: pl.Series) -> Typed:
    dtype = values.dtype
    if dtype.is_integer():
        return Typed(values, ColumnFormat("integer"))
    if dtype.is_float():
        return Typed(without_nan(values), ColumnFormat("number"))
    if dtype.is_decimal():
        whole = values.cast(pl.Int64, strict=False)
        exact = not getattr(dtype, "scale", 0) and whole.null_count() == values.null_count()
        return _as_stored(whole if exact else values.cast(pl.Float64))
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Binary):
        return Typed(without_blanks(as_text(values)), ColumnFormat())
    kind = next((kind for kind, own in _DTYPES.items() if own.base_type() == dtype), "other")
    return Typed(values, ColumnFormat(kind))


def _as_words(
    cells: pl.Series, context: Context, stored: bool, notes: tuple[str, ...] = ()
) -> Typed:
    """Text. `NA` is a gap if the file's numbers use it so, unless it is among codes like `US`."""
    if cells.name in context.tidy:
        return Typed(cells, ColumnFormat(), notes)
    values = without_blanks(cells)
    found = [] if stored else sorted(words_among(values, GAPS_IN_TEXT))
    gap = next((word for word in found if word in context.conventions().gaps), None)
    if gap is None:
        return Typed(values, ColumnFormat(), notes)
    values_left = values.set(values == gap, None)
    if gap == "NA" and _are_abbreviations(values_left.drop_nulls().unique()):
        return Typed(values, ColumnFormat(), notes)
    note = f"In {cells.name!r}, {gap!r} was read as a gap, as it is among the file's numbers."
    return Typed(values_left, ColumnFormat(gap=gap), (*notes, note))


def _are_abbreviations(words: pl.Series) -> bool:
    return words.is_empty() or 2 * words.str.contains(r"^\s*[A-Z]{2,5}\s*$").sum() > len(words)


def _stray_notes(cells: pl.Series, kind: str, misfit: Misfit, context: Context) -> tuple[str, ...]:
    kinds = _kinds(cells, 200)
    is_code = re.fullmatch(r"[A-Z]+[0-9]+|[0-9]+[A-Z]+", cells[misfit.row].strip())
    if is_code or kinds[kind] < 0.75 * kinds.total():
        return ()
    return (
        f"Column {cells.name!r} was read as text because of {context.cell(cells, misfit.row)}, "
        f"which {misfit.why}. To use the column's values, correct that cell or leave it empty.",
    )


def _read_as(
    family: str, cells: pl.Series, context: Context, saved: ColumnFormat | None
) -> Typed | Misfit:
    if family == "boolean":
        return _read_booleans(cells, loosely=saved is not None)
    typed = (read_numbers if family == "number" else read_dates)(cells, context, saved)
    if isinstance(typed, Typed) and typed.format.decimal:
        return typed._replace(format=replace(typed.format, separator=context.separator))
    return typed


def _read_booleans(cells: pl.Series, loosely: bool) -> Typed | Misfit:
    words = cells.str.strip_chars().str.to_lowercase()
    true, false = (words.is_in(spelt if loosely else spelt[:1]) for spelt in (_TRUE, _FALSE))
    if (row := first_true(~(true | false | words.is_in(list(GAP_WORDS))))) is not None:
        return Misfit(row, "is not true or false")
    return Typed(true.set(~(true | false).fill_null(False), None), ColumnFormat("boolean"))


def apply_format(cells: pl.Series, format: ColumnFormat, context: Context) -> Typed:
    """The cells as values of `format`; a cell that does not fit is an error.

    The format's decimal mark and date order settle only what the cells and their file leave
    open. Nothing is rounded: `1.5` under "integer" stays 1.5, and a time under "date" is kept.
    """
    if format.type == "other":
        return _as_stored(cells) if cells.dtype != pl.String else Typed(cells, format)
    if format.type == "text":
        words = without_blanks(as_text(cells))
        return Typed(words.set(words == format.gap, None) if format.gap else words, format)

    family = _FAMILY[format.type]
    typed: Typed | Misfit = _as_stored(cells) if cells.dtype != pl.String else Misfit(0, "")
    if cells.dtype == pl.Boolean and family == "number":
        typed = _as_stored(cells.cast(pl.Int64))
    if isinstance(typed, Misfit) or _FAMILY.get(typed.format.type) != family:
        cells = as_text(cells)
        typed = _read_as(family, cells, context, format)
    if isinstance(typed, Misfit) and family == "date":
        typed = read_serial_dates(cells) or typed
    if isinstance(typed, Typed) and typed.values.null_count() == len(cells):
        return Typed(
            typed.values.clear(len(cells)).cast(pl.Null).cast(_DTYPES[format.type]), format
        )
    if isinstance(typed, Typed) and _FAMILY[typed.format.type] != family:
        typed = Misfit(first_true(typed.values.is_not_null()) or 0, f"is not {_NAMED[family]}")
    if isinstance(typed, Misfit):
        raise misfit_error(cells, typed, context)
    if format.type == "number" or (format.type, typed.format.type) == ("datetime", "date"):
        values = typed.values.cast(_DTYPES[format.type])
        return Typed(values, replace(typed.format, type=format.type), typed.notes)
    return typed


def convert(cells: pl.Series, kind: str, context: Context) -> Typed:
    """The cells as exactly the type that a user named."""
    values, format, notes = apply_format(cells, ColumnFormat(kind), context)
    if format.type != kind and kind in _DTYPES:
        converted = values.cast(_DTYPES[kind], strict=False)
        changed = first_true(converted.ne_missing(values)) if kind == "integer" else None
        if changed is not None:
            raise misfit_error(cells, Misfit(changed, "is not a 64-bit whole number"), context)
        values, format = converted, replace(format, type=kind)
    return Typed(values, format, notes)


def misfit_error(cells: pl.Series, misfit: Misfit, context: Context) -> InputError:
    """The error for a cell that is not of its column's type."""
    return InputError(
        f"Column {cells.name!r} holds {context.cell(cells, misfit.row)}, which {misfit.why}. "
        "Correct the cell or leave it empty."
    )


def find_conventions(columns: Iterable[pl.Series]) -> Conventions:
    """What the text columns of a table show beyond doubt about how it was written."""
    decimals, orders, gaps = set(), set(), set()
    for cells in (column for column in columns if column.dtype == pl.String):
        kinds = set(_kinds(cells, 24))
        if kinds == {"number"}:
            decimals |= set(map(decimal_marks, {*_outlines(sampled(cells, SAMPLED_NUMBERS))}))
        elif kinds == {"date"}:
            orders.add(evident_order(sample(cells, 2000)))
        if kinds in ({"number"}, {"date"}):
            gaps |= words_among(cells, GAPS_IN_TEXT)
    return Conventions(
        frozenset(decimals & {".", ","}), frozenset(filter(None, orders)), frozenset(gaps)
    )
