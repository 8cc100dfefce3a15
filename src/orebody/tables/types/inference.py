"""Deciding a column's format from its cells, and reading cells in a given format."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.tables.cells import (
    as_text,
    first_true,
    off_calendar,
    sample,
    sampled,
    without_blanks,
    without_nan,
)
from orebody.tables.notes import Note
from orebody.tables.options import TYPES
from orebody.tables.types import missing
from orebody.tables.types.column_format import ColumnFormat, Context, Conventions, Misfit, Typed
from orebody.tables.types.dates import (
    are_compact_dates,
    dates_among_numbers,
    evident_order,
    is_date,
    read_dates,
    read_serial_dates,
)
from orebody.tables.types.numbers import (
    are_choice_lists,
    are_codes,
    are_rounded,
    decimal_marks,
    is_named_as_code,
    read_numbers,
    zero_padded,
)
from orebody.tables.types.suffixes import AFFIXED, read_suffixed
from orebody.tables.types.times import read_durations

_FAMILY = {kind: kind for kind in TYPES[1:]} | {"integer": "number", "datetime": "date"}
_NAMED = {"number": "a number", "date": "a date", "time": "a time", "boolean": "true or false"}
_DTYPES = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "boolean": pl.Boolean(),
}
_FEW = 12  # Up to this many different numbers may be labels, as months and grades are.
_LONGEST_KNOWN = 200
_ONE_DIGIT = bytes.maketrans(b"12345678", b"9" * 8)  # Zeros stay, since 0000-00-00 is missing.
BOOLEAN_WORDS = {
    "true": ["true", "t", "yes", "y", "1", "1.0"],
    "false": ["false", "f", "no", "n", "0", "0.0"],
}


def cell_kind(cell: str | None) -> str:
    """What one cell looks like: "missing", "number", "date", "boolean" or "text"."""
    if cell is None or missing.is_marker(cell):
        return "missing"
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
    """How many cells are of each kind, missing ones aside."""
    outlines = _outlines(cells)
    are_short = max(map(len, outlines)) <= _LONGEST_KNOWN
    kinds = Counter(map(_known_kind if are_short else cell_kind, outlines))
    kinds.pop("missing", None)
    return kinds


def _kinds(cells: pl.Series, size: int) -> Counter[str]:
    """`count_kinds` for a sample: in a sparse column, for a sample of the cells that are filled."""
    return count_kinds(sampled(cells, size)) or count_kinds(
        sampled(cells.filter(~missing.are_markers(cells)), size)
    )


def decide_format(cells: pl.Series, context: Context, stored: bool = False) -> Typed:
    """The narrowest format that every cell fits, with the values that deciding it yields.

    `stored` says that the table had types of its own. Its plain digits were then made text on
    purpose, and stay so; dates and spelt-out amounts are still read.
    """
    named = context.options.missing
    present = missing.without_values(cells, named or ())
    typed = _narrowest(present, context, stored)
    if named == () and cells.dtype == pl.String and _markers_read(cells, typed):
        typed = Typed(without_blanks(cells), ColumnFormat())
    if not stored and typed.values.dtype.is_numeric():
        typed = dates_among_numbers(cells.name, typed)
    return _with_missing(present, typed, named, context)


def _narrowest(cells: pl.Series, context: Context, stored: bool) -> Typed:
    if cells.dtype != pl.String:
        return _as_stored(cells)
    kinds = _kinds(cells, 24)
    kinds["number"] += (n_suffixed := _count_suffixed(cells) if kinds["text"] else 0)
    kinds["text"] -= n_suffixed
    kind = max(+kinds, key=kinds.__getitem__, default="text")
    if kind == "text" and kinds["number"] > 3:  # The words may all be one marker.
        kind = "number"
    if kind == "text":
        return _as_words(cells, context, stored)
    typed = _read_as(kind, cells, context, None)
    if isinstance(typed, Misfit):
        return _as_words(cells, context, stored, _stray_notes(cells, kind, typed, context))
    if kind == "number" and (notes := _why_not_numbers(cells, typed, context)) is not None:
        return _as_words(cells, context, stored, notes)
    if stored and kind != "date" and _are_labels(cells, typed):
        note = (
            f"Column {cells.name!r} is stored as text, and was left so. To use its values, "
            f"convert it, or pass types={{{cells.name!r}: {typed.format.type!r}}} (--types)."
        )
        return _as_words(cells, context, stored, (note,))
    return typed


def _count_suffixed(cells: pl.Series) -> int:
    """How many of the sampled cells that count as text are a number with a suffix or a mark."""
    few = (cell for cell in sampled(cells, 24) if cell and re.match(AFFIXED, cell))
    return count_kinds(few)["text"]


def _why_not_numbers(cells: pl.Series, typed: Typed, context: Context) -> tuple[str, ...] | None:
    """None if cells that can be read as numbers are numbers; otherwise any note on why not."""
    way_out = f"types={{{cells.name!r}: 'number'}} (--types) reads it as numbers."
    is_in_doubt = typed.format.decimal == "," and not context.options.decimal
    if is_in_doubt and are_choice_lists(cells, context.separator):
        return (f"Column {cells.name!r} was read as lists of choices, such as 1,3; {way_out}",)
    # Among decimals, a padded value too rare for a sample to show is a number.
    padded = zero_padded(sample(cells, 2000) if typed.values.dtype.is_float() else cells)
    is_dated = len(padded) and are_compact_dates([str(x) for x in sampled(typed.values, 24) if x])
    if len(padded) and not is_dated and are_codes(padded := zero_padded(cells), typed.values):
        is_plain = 2 * len(padded) > typed.values.count() or is_named_as_code(cells.name)
        note = Note(f"Column {cells.name!r} was read as codes because of a leading zero; {way_out}")
        return () if is_plain else (note.quoting([padded[0]]),)
    return () if are_rounded(cells, typed.values) else None


def _markers_read(cells: pl.Series, typed: Typed) -> list[str]:
    """The spellings, other than blanks, of the cells that gave no value."""
    if cells.dtype != pl.String or typed.values.null_count() == cells.null_count():
        return []
    spellings = cells.filter(typed.values.is_null()).unique().drop_nulls().str.strip_chars()
    return sorted(set(spellings) - {""})


def _with_missing(
    cells: pl.Series, typed: Typed, known: tuple[str, ...] | None, context: Context
) -> Typed:
    """The values without those `known` to be missing and without sentinels, with a note."""
    values, format, notes = typed
    if (far := off_calendar(values)) is not None:
        values = values.set(far, None)
        notes += (f"Dates of {cells.name!r} outside the years 1 to 9999 were read as missing.",)
    if known == ():
        return Typed(values, replace(format, missing=()), notes)
    is_text = format.type == "text"
    is_searched = context.finds_sentinels and not is_named_as_code(cells.name)
    found = missing.find_sentinels(values) if is_searched else []
    own = tuple(dict.fromkeys([*(known or ()), *(format.missing or ()), *found]))
    kept = values if is_text else missing.without_values(values, own)
    if kept.null_count() > values.null_count():
        found = [x for x in own if missing.without_values(values, [x]) is not values]
    markers = _markers_read(cells, typed)
    if unusual := [x for x in [*markers, *found] if is_text or x not in missing.TEXT_MARKERS]:
        spelt = listed(repr(x) for x in unusual if x in own or missing.is_marker(x)) or "a word"
        note = Note(f"In {cells.name!r}, {spelt} was read as missing. {missing.WAY_OUT}")
        notes += (note.quoting(unusual) if spelt == "a word" else note,)
    return Typed(kept, replace(format, missing=own or None), notes)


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
    """Text. `NULL` is missing; a word like `NA` only if the file's numbers use it so."""
    values = without_blanks(cells)
    is_left_alone = stored or context.options.missing == ()
    markers = [
        word
        for word in ([] if is_left_alone else missing.markers_in_text(values))
        if word in missing.NULLS or word in context.conventions().markers
    ]
    format = ColumnFormat(missing=tuple(markers) or None)
    return Typed(missing.without_values(values, markers), format, notes)


def _stray_notes(cells: pl.Series, kind: str, misfit: Misfit, context: Context) -> tuple[str, ...]:
    kinds = _kinds(cells, 200)
    if sum((cell or "").startswith("'") for cell in sampled(cells, 200)) > kinds[kind]:
        way_out = f"types={{{cells.name!r}: {kind!r}}} (--types) drops them"
        return (f"Column {cells.name!r} was read as text because of its apostrophes; {way_out}.",)
    if kinds[kind] < 0.75 * kinds.total() or is_named_as_code(cells.name):
        return ()
    note = Note(
        f"Column {cells.name!r} was read as text because of the cell in "
        f"{context.place(misfit.row)}, which {misfit.why}. To use the column's values, name such "
        "cells with missing= (--missing)."
    )
    return (note.quoting([cells[misfit.row]]),)


def _read_as(
    family: str, cells: pl.Series, context: Context, saved: ColumnFormat | None
) -> Typed | Misfit:
    """Cells as values of one family. Measurements may have suffixes, and a marker of their own."""
    if family == "boolean":
        return _read_booleans(cells, loosely=saved is not None)
    read = read_numbers if family == "number" else read_dates
    typed = read(cells, context, saved)
    if isinstance(typed, Misfit) and not (family == "number" and is_named_as_code(cells.name)):
        markers, may_be_saved = missing.own_markers(cells)
        rest = missing.without_values(cells, markers)
        again = read(rest, context, saved) if markers else None
        if not isinstance(again, Typed):
            again = read_suffixed(rest, context, saved) if family == "number" else None
        if again and ((saved and not markers) or _are_measurements(again.values)):
            kept = tuple(markers) if markers and may_be_saved else None
            typed = again._replace(format=replace(again.format, missing=kept))
    if isinstance(typed, Typed) and typed.format.decimal:
        return typed._replace(format=replace(typed.format, separator=context.separator))
    return typed


def _are_measurements(values: pl.Series) -> bool:
    """Whether values vary too much to be labels beside a word, as in `2, 4, more`."""
    return values.drop_nulls().n_unique() > min(_FEW, max(3, values.count() // 2))


def _read_booleans(cells: pl.Series, loosely: bool) -> Typed | Misfit:
    words = cells.str.strip_chars().str.to_lowercase()
    true, false = (words.is_in(spelt if loosely else spelt[:1]) for spelt in BOOLEAN_WORDS.values())
    if (row := first_true(~(true | false | missing.are_markers(words)))) is not None:
        return Misfit(row, "is not true or false")
    return Typed(true.set(~(true | false).fill_null(False), None), ColumnFormat("boolean"))


def apply_format(cells: pl.Series, format: ColumnFormat, context: Context) -> Typed:
    """The cells as values of `format`; a cell that does not fit is an error.

    The format's decimal mark and date order settle only what the cells and their file leave
    open. Nothing is rounded: `1.5` under "integer" stays 1.5, and a time under "date" is kept.
    """
    named = context.options.missing
    known = (*(named or ()), *(format.missing or ())) or (format.missing if named is None else ())
    present = missing.without_values(cells, known or ())
    return _with_missing(present, _as_format(present, format, context), known, context)


def _as_format(cells: pl.Series, format: ColumnFormat, context: Context) -> Typed:
    if format.type == "text":
        return Typed(
            missing.without_values(without_blanks(as_text(cells)), format.missing or ()), format
        )
    if format.type == "other":
        is_clock = cells.dtype in (pl.String, pl.Time)
        return (read_durations(as_text(cells)) if is_clock else None) or _as_stored(cells)
    if format.type == "time" and cells.dtype == pl.Duration:
        times = cells.dt.total_nanoseconds().cast(pl.Time, strict=False)
        cells = times if times.null_count() == cells.null_count() else cells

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
    if isinstance(typed, Typed) and _FAMILY.get(typed.format.type) != family:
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
        "If it stands for no value, name it with missing= (--missing)."
    )


def find_conventions(columns: Iterable[pl.Series]) -> Conventions:
    """What the text columns of a table show beyond doubt about how it was written."""
    decimals, orders, markers = set(), set(), set()
    for cells in (column for column in columns if column.dtype == pl.String):
        kinds = set(_kinds(cells, 24))
        if kinds == {"number"} and not are_choice_lists(cells):
            decimals |= set(map(decimal_marks, {*_outlines(sampled(cells, 500))}))
        elif kinds == {"date"}:
            orders.add(evident_order(sample(cells, 2000)))
        if kinds in ({"number"}, {"date"}):
            markers.update(missing.markers_in_text(cells))
    return Conventions(
        frozenset(decimals & {".", ","}), frozenset(filter(None, orders)), frozenset(markers)
    )
