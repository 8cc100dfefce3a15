"""Dates that look like numbers: `20240131`, and a spreadsheet's `45322`."""

import re
from dataclasses import replace

import polars as pl

from orebody.tables.cells import as_text, sampled
from orebody.tables.types.column_format import ColumnFormat, Context, Typed
from orebody.tables.types.dates import read_dates
from orebody.tables.types.missing import are_markers
from orebody.tables.types.numbers import is_named_as_code

_COMPACT = re.compile(r"(19\d\d|20\d\d|9999)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_SERIAL_OF_1970 = 25_569
_SERIAL_RANGE = (10_000, 80_000)  # From 1927 to 2119; smaller numbers could be years.
# From 1990 to 2050. Days counted from 1960 or 1970 stay below this, and Julian days above it.
_USUAL_SERIALS = (32_874, 55_000)
_WORD_START, _WORD_END = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
_DATE_NAME = re.compile(
    rf"{_WORD_START}(?i:(?<!to[ _-])(?<!to)(order|birth|start|end)?date(time)?|dt|datum){_WORD_END}"
)
_DATE_HINT = re.compile(
    rf"{_WORD_START}(?i:day|when|timestamp|dob|born|birthday|since|joined|created|updated|opened"
    rf"|closed|hired|signup|due){_WORD_END}"
)


def compact_dates(values: pl.Series) -> set[str]:
    """A sample of the numbers other than 0, if all are like `20240131` or `20240131093000`."""
    few = {f"{x:.15g}" for x in sampled(values, 24) if x} if (values > 1e7).any() else set()
    return few if all(map(_COMPACT.fullmatch, few)) else set()


def read_serial_dates(cells: pl.Series) -> Typed | None:
    """Days since 30 December 1899, as a spreadsheet saves dates that have lost their format."""
    days = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if not (days.is_between(*_SERIAL_RANGE).fill_null(False) | are_markers(cells)).all():
        return None
    seconds = ((days.fill_nan(None) - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    values = (seconds * 10**6).cast(pl.Datetime("us"))
    notes = (f"The numbers in {cells.name!r} were read as a spreadsheet's day numbers.",)
    if (seconds % 86_400 == 0).all():
        return Typed(values.dt.date(), ColumnFormat("date"), notes)
    return Typed(values, ColumnFormat("datetime"), notes)


def dates_among_numbers(name: str, typed: Typed) -> Typed:
    """A column of numbers, or the dates that its name and its values show it to be.

    Where they only suggest dates, the numbers stay, with a note.
    """
    is_named = bool(_DATE_NAME.search(name))
    is_hinted = is_named or bool(_DATE_HINT.search(name))
    few = compact_dates(typed.values)
    # One number in thirty is a date by chance, but ids that count up stay within a month.
    is_evident = len(few) > 5 and len({cell[:6] for cell in few}) > 1
    if few and (is_hinted or (is_evident and not is_named_as_code(name))):
        dates = read_dates(as_text(typed.values).replace("0", None), Context())
        if isinstance(dates, Typed):
            no_date = ("0", "0" * 8) if 0 in typed.values else None
            note = f"The numbers in {name!r} were read as yyyymmdd dates."
            return Typed(dates.values, replace(dates.format, missing=no_date), (note,))
    if typed.format.unit or not is_hinted or not typed.values.count():
        return typed
    if is_named and typed.values.is_between(*_USUAL_SERIALS).all():
        return read_serial_dates(as_text(typed.values)) or typed
    if not typed.values.is_between(*_SERIAL_RANGE).all():
        return typed
    note = (
        f"Column {name!r} was read as numbers. If they are a spreadsheet's day numbers, "
        f"types={{{name!r}: 'date'}} (--types) reads them as dates."
    )
    return typed._replace(notes=(*typed.notes, note))
