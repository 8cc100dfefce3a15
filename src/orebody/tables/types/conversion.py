"""Reading cells in a given format: one that was decided, saved or named."""

from dataclasses import replace

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.tables.cells import as_text, first_true, off_calendar, without_blanks, without_nan
from orebody.tables.notes import Note
from orebody.tables.options import TYPES
from orebody.tables.types import missing
from orebody.tables.types.column_format import ANY_NUMBERS, ColumnFormat, Context, Misfit, Typed
from orebody.tables.types.date_numbers import read_serial_dates
from orebody.tables.types.dates import read_dates
from orebody.tables.types.numbers import is_named_as_code, read_numbers
from orebody.tables.types.suffixes import read_suffixed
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
BOOLEAN_WORDS = {
    "true": ["true", "t", "yes", "y", "1", "1.0"],
    "false": ["false", "f", "no", "n", "0", "0.0"],
}


def as_stored(values: pl.Series) -> Typed:
    """A column that came with a type other than text."""
    dtype = values.dtype
    if dtype.is_integer():
        return Typed(values, ColumnFormat("integer"))
    if dtype.is_float():
        return Typed(without_nan(values), ColumnFormat("number"))
    if dtype.is_decimal():
        whole = values.cast(pl.Int64, strict=False)
        exact = not getattr(dtype, "scale", 0) and whole.null_count() == values.null_count()
        return as_stored(whole if exact else values.cast(pl.Float64))
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Binary):
        return Typed(without_blanks(as_text(values)), ColumnFormat())
    kind = next((kind for kind, own in _DTYPES.items() if own.base_type() == dtype), "other")
    return Typed(values, ColumnFormat(kind))


def read_as(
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
    return values.drop_nulls().n_unique() > min(missing.MOST_LABELS, max(3, values.count() // 2))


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
    return with_missing(present, _as_format(present, format, context), known, context, format)


def _as_format(cells: pl.Series, format: ColumnFormat, context: Context) -> Typed:
    if format.type == "text":
        text = without_blanks(as_text(cells))
        return Typed(missing.without_values(text, format.missing or ()), format)
    if format.type == "other":
        is_clock = cells.dtype in (pl.String, pl.Time)
        return (read_durations(as_text(cells)) if is_clock else None) or as_stored(cells)
    if format.type == "time" and cells.dtype == pl.Duration:
        times = cells.dt.total_nanoseconds().cast(pl.Time, strict=False)
        cells = times if times.null_count() == cells.null_count() else cells

    family = _FAMILY[format.type]
    cells = cells.cast(pl.Int64) if cells.dtype == pl.Boolean and family == "number" else cells
    typed: Typed | Misfit | None = None if cells.dtype == pl.String else as_stored(cells)
    if not isinstance(typed, Typed) or _FAMILY.get(typed.format.type) != family:
        typed = read_as(family, cells := as_text(cells), context, format)
    if isinstance(typed, Misfit) and family == "date":
        typed = read_serial_dates(cells) or typed
    if isinstance(typed, Misfit):
        raise _misfit_error(cells, typed, context)
    if not typed.values.count():
        return Typed(pl.Series(dtype=_DTYPES[format.type]).clear(len(cells)), format)
    if _FAMILY.get(typed.format.type) != family:
        first = typed.values.is_not_null().arg_true()[0]
        raise _misfit_error(cells, Misfit(first, f"is not {_NAMED[family]}"), context)
    if format.type == "number" or (format.type, typed.format.type) == ("datetime", "date"):
        values = typed.values.cast(_DTYPES[format.type])
        return Typed(values, replace(typed.format, type=format.type), typed.notes)
    return typed


def apply_type(cells: pl.Series, kind: str, context: Context) -> Typed:
    """The cells as exactly the type that a user named."""
    values, format, notes = apply_format(cells, ColumnFormat(kind), context)
    if format.type != kind and kind in _DTYPES:
        converted = values.cast(_DTYPES[kind], strict=False)
        changed = first_true(converted.ne_missing(values)) if kind == "integer" else None
        if changed is not None:
            raise _misfit_error(cells, Misfit(changed, "is not a 64-bit whole number"), context)
        values, format = converted, replace(format, type=kind)
    return Typed(values, format, notes)


def _misfit_error(cells: pl.Series, misfit: Misfit, context: Context) -> InputError:
    return InputError(
        f"Column {cells.name!r} holds {context.cell(cells, misfit.row)}, which {misfit.why}. "
        "If it stands for no value, name it with missing= (--missing)."
    )


def markers_read(cells: pl.Series, typed: Typed) -> list[str]:
    """The spellings, other than blanks, of the cells that gave no value."""
    if cells.dtype != pl.String or typed.values.null_count() == cells.null_count():
        return []
    spellings = cells.filter(typed.values.is_null()).unique().drop_nulls().str.strip_chars()
    return sorted(set(spellings) - {""})


def with_missing(
    cells: pl.Series,
    typed: Typed,
    known: tuple[str, ...] | None,
    context: Context,
    given: ColumnFormat = ANY_NUMBERS,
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
    found = missing.sentinels_for(given, missing.find_sentinels(values)) if is_searched else []
    own = tuple(dict.fromkeys([*(known or ()), *(format.missing or ()), *found]))
    kept = values if is_text else missing.without_values(values, own)
    if kept.null_count() > values.null_count():
        found = [x for x in own if missing.without_values(values, [x]) is not values]
    if is_searched and given is ANY_NUMBERS and missing.has_lone_minus_one(kept):
        notes += (f"In {cells.name!r}, -1 was kept. missing= (--missing) names it as no value.",)
    markers = markers_read(cells, typed)
    if unusual := [x for x in [*markers, *found] if is_text or x not in missing.TEXT_MARKERS]:
        spelt = listed(repr(x) for x in unusual if x in own or missing.is_marker(x)) or "a word"
        note = Note(f"In {cells.name!r}, {spelt} was read as missing. {missing.WAY_OUT}")
        notes += (note.quoting(unusual) if spelt == "a word" else note,)
    return Typed(kept, replace(format, missing=own or None), notes)
