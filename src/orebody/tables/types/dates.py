"""Dates, timestamps and times of day, with one order of day and month for a whole column.

The first cell not yet read gives a `strptime` pattern, which reads every cell spelt like it.
Each order of day and month is tried in turn, and the one that reads all cells is the column's.
"""

from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.cells import first_true, sample
from orebody.tables.options import DATE_ORDERS
from orebody.tables.types.column_format import ColumnFormat, Context, Misfit, Typed, keep_as_text
from orebody.tables.types.date_patterns import parse_dates, pattern_kind, pattern_of
from orebody.tables.types.missing import first_non_marker
from orebody.tables.types.times import read_durations, read_zoned, with_nanoseconds

_MOST_PATTERNS = 200


class _Reading(NamedTuple):
    """Cells read in one order. `patterns` maps each pattern used to its first row."""

    values: pl.Series
    patterns: dict[str, int]
    depends_on_order: bool


def _read_in_order(cells: pl.Series, order: str) -> _Reading | int:
    """The reading, or else the first row that cannot be read."""
    patterns, depends_on_order = dict[str, int](), False
    values = pl.Series(cells.name, dtype=pl.Datetime("us")).clear(len(cells))
    unread, rows = cells, pl.int_range(len(cells), dtype=pl.UInt32, eager=True)
    while (first := first_non_marker(unread)) is not None:
        if (cell := " ".join(unread[first].split())) != unread[first]:
            unread = unread.str.strip_chars().str.replace_all(r"\s+", " ")
        pattern = pattern_of(cell, order) if len(patterns) < _MOST_PATTERNS else None
        if pattern is None or (parsed := parse_dates(unread, pattern))[first] is None:
            return rows[first]
        values = values.scatter(rows, parsed) if patterns else parsed
        patterns.setdefault(pattern, rows[first])
        depends_on_order |= pattern_of(cell, "dmy") != pattern_of(cell, "mdy")
        rows, unread = rows.filter(parsed.is_null()), unread.filter(parsed.is_null())
    return _Reading(values, patterns, depends_on_order)


def _try_orders(cells: pl.Series, given: str | None) -> tuple[dict[str, _Reading], dict[str, int]]:
    """The orders that fit, with their readings; and the others, with their first unreadable row."""
    few, step = sample(cells), max(1, len(cells) // 200)
    fitting, failures = dict[str, _Reading](), dict[str, int]()
    for order in [given] if given else DATE_ORDERS:
        if order == "ymd" and not given and not few.str.contains(r"^\s*\d\d-\d\d-\d\d\b").any():
            continue
        reading = _read_in_order(few, order)
        if step > 1:  # A sample spares reading the whole column in a wrong order.
            reading = reading * step if isinstance(reading, int) else _read_in_order(cells, order)
        if isinstance(reading, int):
            failures[order] = reading
        else:
            fitting[order] = reading
            if not reading.depends_on_order:
                break
    return fitting, failures


def evident_orders(cells: pl.Series) -> list[str]:
    """The order of day and month, if the cells can be read in only one."""
    fitting = _try_orders(cells, None)[0]
    return [o for o, reading in fitting.items() if reading.depends_on_order and len(fitting) == 1]


def read_dates(
    cells: pl.Series, context: Context, saved: ColumnFormat | None = None
) -> Typed | Misfit:
    """Text as dates, times of day, durations or timestamps (in UTC if they have zones)."""
    typed = _read_patterns(cells, context, saved)
    if isinstance(typed, Misfit):
        zoned = read_zoned(cells, lambda local: _read_patterns(local, context, saved))
        typed = zoned or read_durations(cells) or typed
    if isinstance(typed, Typed) and typed.format.type == "datetime":
        return with_nanoseconds(cells, typed, saved)
    return typed


def _read_patterns(
    cells: pl.Series, context: Context, saved: ColumnFormat | None
) -> Typed | Misfit:
    fitting, failures = _try_orders(cells, context.options.dates)
    if not fitting:
        return _misfit(cells, failures, context)
    order = _chosen_order(cells, fitting, context, saved.dates if saved else None)
    reading = fitting[order or next(iter(fitting))]
    return _as_one_type(cells, reading, order if reading.depends_on_order else None, context)


def _chosen_order(
    cells: pl.Series, fitting: dict[str, _Reading], context: Context, saved: str | None
) -> str | None:
    """The one order that fits, or the saved one; None if the choice changes nothing."""
    first, *others = fitting.values()
    if not others:
        return next(iter(fitting))
    differing = [first_true(first.values != other.values) for other in others]
    if (row := next((row for row in differing if row is not None), None)) is None:
        return None
    if saved in fitting and context.conventions().dates <= {saved}:
        return saved
    ways = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
    raise InputError(
        f"Every date in column {cells.name!r}, such as {context.cell(cells, row)}, can be read "
        f"{' or '.join(ways[order] for order in fitting)}. Say which with "
        f"{' or '.join(f'dates={order!r}' for order in fitting)}."
    )


def _misfit(cells: pl.Series, failures: dict[str, int], context: Context) -> Misfit:
    """The cell that is no date in any order; cells that need opposite orders are an error."""

    def fits(row: int, order: str) -> bool:
        return isinstance(_read_in_order(cells.slice(row, 1), order), _Reading)

    for order, row in failures.items():
        if order != "ymd" and not fits(row, "dmy") and not fits(row, "mdy"):
            return Misfit(row, "is not a date")
    if given := context.options.dates:
        raise InputError(
            f"Column {cells.name!r} holds {context.cell(cells, failures[given])}, which is not a "
            f"date under dates={given!r}. Correct the cell or the option."
        )
    raise InputError(
        f"Column {cells.name!r} has the day first in {context.cell(cells, failures['mdy'])} and "
        f"the month first in {context.cell(cells, failures['dmy'])}. Write its dates one way, or "
        f"pass {keep_as_text(cells.name)}."
    )


def _as_one_type(
    cells: pl.Series, reading: _Reading, order: str | None, context: Context
) -> Typed | Misfit:
    kinds = {pattern_kind(pattern): row for pattern, row in reversed(reading.patterns.items())}
    note = f"In {cells.name!r}, two-digit years were taken to be from 1970 to 2069."
    values, notes = reading.values, (note,) * any("%y" in pattern for pattern in reading.patterns)
    if "time" in kinds:
        if len(kinds) > 1:
            return Misfit(kinds["time"], "has no date")
        return Typed(values.dt.time(), ColumnFormat("time"))
    if "zoned" in kinds:
        if local := [row for kind, row in kinds.items() if kind != "zoned"]:
            raise InputError(
                f"Column {cells.name!r} has a time zone in {context.cell(cells, kinds['zoned'])} "
                f"but none in {context.cell(cells, min(local))}, so they cannot be compared. "
                f"Give every time a zone, or none, or pass {keep_as_text(cells.name)}."
            )
        values = values.dt.replace_time_zone("UTC")
    if set(kinds) <= {"date"}:
        return Typed(values.cast(pl.Date), ColumnFormat("date", dates=order), notes)
    return Typed(values, ColumnFormat("datetime", dates=order), notes)
