"""Dates, timestamps and times of day, with one order of day and month for a whole column.

The first cell not yet read gives a `strptime` pattern, which reads every cell spelt like it.
Each order of day and month is tried in turn, and the one that reads all cells is the column's.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.cells import as_text, first_true, sample, sampled
from orebody.tables.types.column_format import ColumnFormat, Context, Misfit, Typed, keep_as_text
from orebody.tables.types.missing import are_markers, first_non_marker
from orebody.tables.types.numbers import is_named_as_code
from orebody.tables.types.times import (
    ELAPSED,
    NAMED_ZONE,
    read_durations,
    read_zoned,
    with_nanoseconds,
)

_MOST_PATTERNS = 200
_START_OF_1000 = -30_610_224_000 * 10**6  # In microseconds since 1970.
_SERIAL_OF_1970 = 25_569
_SERIAL_RANGE = (10_000, 80_000)  # From 1927 to 2119; smaller numbers could be years.
# From 1990 to 2050. Days counted from 1960 or 1970 stay below this, and Julian days above it.
_USUAL_SERIALS = (32_874, 55_000)
_WORD_START, _WORD_END = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
_DATE_NAME = re.compile(
    rf"{_WORD_START}(?i:(?<!to[ _-])(?<!to)(order|birth|start|end)?date(time)?|datum){_WORD_END}"
)
_DATE_HINT = re.compile(
    rf"{_WORD_START}(?i:day|when|timestamp|dob|born|birthday|since|joined|created|updated|opened"
    rf"|closed|hired|signup|due){_WORD_END}"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{name}|{name[:3]}" for name in _MONTHS.split()) + "|sept"
_DAY = r"\d\d?(?P<ordinal>st|nd|rd|th)?"
_CLOCK = (
    r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d{1,9})?)?(?P<half>\s?[ap]m)?"
    r"(?:(?P<utc> ?(?:z|utc|gmt))?(?P<offset> ?[+-]\d\d(?::?\d\d)?)?)"
)
_TIME = re.compile(_CLOCK, re.I)
_STAMP = re.compile(
    rf"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.{{6,24}}?)"
    rf"(?:(?P<joint> ?t|,? +| at |_)(?P<clock>{_CLOCK}))?",
    re.I,
)
_LIKE_ELAPSED = ELAPSED.replace("[0-5]", "[0-9]")
_COMPACT = re.compile(r"(19\d\d|20\d\d|9999)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?")
_YEAR_LAST = re.compile(r"\d\d?([-/]|\. ?)\d\d?\1(\d{4}|\d\d)")
_NAMED = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_DAY}(?P<a>\.? |[-/.]?)(?P<month>{_MONTH})(?P<b>[.,]? |[-/.]?)(?P<year>\d{{4}}|\d\d)",
        rf"(?P<month>{_MONTH})(?P<a>\.? |[-/]){_DAY}(?P<b>,? |[-/,])(?P<year>\d{{4}}|\d\d)",
    )
]


class _Reading(NamedTuple):
    """Cells read in one order. `patterns` maps each pattern used to its first row."""

    values: pl.Series
    patterns: dict[str, int]


def is_date(cell: str) -> bool:
    """Whether one cell is spelt like a date, a timestamp, a time of day or an elapsed time."""
    cell = re.sub(NAMED_ZONE, "", cell.strip())
    return not cell.isdecimal() and bool(_pattern(cell, "dmy") or re.match(_LIKE_ELAPSED, cell))


def are_compact_dates(cells: list[str]) -> bool:
    """Whether there are cells, and all are spelt like `20240131` or `20240131093000`."""
    return bool(cells) and all(_COMPACT.fullmatch(cell.strip()) for cell in cells)


def _pattern(cell: str, order: str) -> str | None:
    """The `strptime` pattern of a cell, taking `order` where its spelling leaves that open."""
    if len(cell) > 80 or not cell.isascii():
        return None
    if time := _TIME.fullmatch(cell):
        return None if time["utc"] or time["offset"] else _clock_pattern(time)
    if not (stamp := _STAMP.fullmatch(cell)) or not (date := _date_pattern(stamp["date"], order)):
        return None
    clock = stamp["joint"] + _clock_pattern(stamp) if stamp["clock"] else ""
    return (stamp["weekday"] or "") + date + clock


def _date_pattern(date: str, order: str) -> str | None:
    if found := _YEAR_FIRST.fullmatch(date):
        return found[1].join(["%Y", "%m", "%d"])
    if found := _YEAR_LAST.fullmatch(date):
        short = len(found[2]) == 2
        if (short and found[1] == "." and len(date) < 8) or (order == "ymd" and not short):
            return None  # 1.2.10 is a version.
        fields = {"d": "%d", "m": "%m", "y": "%y" if short else "%Y"}
        return found[1].join(fields[letter] for letter in order)
    for day_first, spelling in zip((True, False), _NAMED, strict=True):
        if found := spelling.fullmatch(date):
            day = "%d" + (found["ordinal"] or "")
            month = {3: "%b"}.get(len(found["month"]), "%B")
            month = "%b" + found["month"][3] if found["month"].lower() == "sept" else month
            first, second = (day, month) if day_first else (month, day)
            year = "%Y" if len(found["year"]) == 4 else "%y"
            return first + found["a"] + second + found["b"] + year
    return {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}.get(len(date)) if date.isdecimal() else None


def _clock_pattern(clock: re.Match[str]) -> str:
    pattern = "%I:%M" if clock["half"] else "%H:%M"
    pattern += ":%S" * bool(clock["seconds"]) + "%.f" * bool(clock["fraction"])
    if clock["half"]:
        pattern += clock["half"][:-2] + "%p"
    pattern += clock["utc"] or ""
    if clock["offset"]:
        pattern += " " * clock["offset"].startswith(" ") + "%#z"
    return pattern


def _kind(pattern: str) -> str:
    if "%d" not in pattern:
        return "time"
    if "%M" not in pattern:
        return "date"
    return "zoned" if pattern.lower().endswith(("z", "utc", "gmt")) else "datetime"


def _parse(cells: pl.Series, pattern: str) -> pl.Series:
    """Timestamps without a zone (in UTC if the cells had one); null where `pattern` fails."""
    if "%.f" in pattern and cells.str.contains(",", literal=True).any():
        cells = cells.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    if _kind(pattern) == "time":
        cells, pattern = "2000-01-01 " + cells, f"%Y-%m-%d {pattern}"
    ticks = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).cast(pl.Int64)
    values = ticks.cast(pl.Datetime("us"))
    if "%Y" in pattern and (ticks < _START_OF_1000).any():  # %Y also takes two digits.
        values = values.set(~cells.str.contains(r"\d{4}").fill_null(True), None)
        values = values.set((values.dt.year() < 1).fill_null(False), None)
    return values


def _read_in_order(cells: pl.Series, order: str) -> _Reading | int:
    """The reading, or else the first row that cannot be read."""
    patterns: dict[str, int] = {}
    first = cells[0] if len(cells) else None
    if first and first[0] != " " and (pattern := _pattern(first.strip(), order)):
        values = _parse(cells, pattern)  # Most columns have one spelling, and no markers.
        if values[0] is None and first == first.strip():
            return 0
        patterns[pattern] = 0
        if values.null_count() == cells.null_count():
            return _Reading(values, patterns)
    else:
        values = cells.clear(len(cells)).cast(pl.Null).cast(pl.Datetime("us"))
    is_unread = values.is_null()
    if first_non_marker(rest := cells.filter(is_unread)) is None:
        return _Reading(values, patterns)
    present = ~are_markers(rest)
    rows, rest = is_unread.arg_true().filter(present), rest.filter(present).str.strip_chars()
    rest = rest.str.replace_all("[\u00a0\u202f]", " ")
    while len(rest):
        pattern = _pattern(rest[0].strip(), order)
        if pattern is None or len(patterns) == _MOST_PATTERNS:
            return int(rows[0])
        if (parsed := _parse(rest, pattern))[0] is None:
            return int(rows[0])
        values = parsed if len(parsed) == len(cells) else values.scatter(rows, parsed)
        patterns.setdefault(pattern, rows[0])
        is_unread = parsed.is_null()
        rows, rest = rows.filter(is_unread), rest.filter(is_unread)
    return _Reading(values, patterns)


def _readings(cells: pl.Series, given: str | None) -> dict[str, _Reading | int]:
    """Each order that could apply, with its reading or its first unreadable row."""
    few, step = sample(cells), max(1, len(cells) // 200)
    readings: dict[str, _Reading | int] = {}
    for order in [given] if given else ["dmy", "mdy", "ymd"]:
        if order == "ymd" and not given and not few.str.contains(r"^\s*\d\d-\d\d-\d\d\b").any():
            continue
        reading = _read_in_order(few, order)
        if step > 1:  # A sample spares reading the whole column in a wrong order.
            reading = reading * step if isinstance(reading, int) else _read_in_order(cells, order)
        readings[order] = reading
        if isinstance(reading, _Reading) and not _depends_on_order(cells, reading):
            break
    return readings


def _depends_on_order(cells: pl.Series, reading: _Reading) -> bool:
    firsts = (" ".join(cells[row].split()) for row in reading.patterns.values())
    return any(_pattern(cell, "dmy") != _pattern(cell, "mdy") for cell in firsts)


def evident_order(cells: pl.Series) -> str | None:
    """The order of day and month, if the cells can be read in only one."""
    fitting = {o: r for o, r in _readings(cells, None).items() if isinstance(r, _Reading)}
    if len(fitting) == 1 and _depends_on_order(cells, *fitting.values()):
        return next(iter(fitting))
    return None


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
    readings = _readings(cells, context.options.dates)
    fitting = {order: got for order, got in readings.items() if isinstance(got, _Reading)}
    if not fitting:
        return _misfit(cells, {o: r for o, r in readings.items() if isinstance(r, int)}, context)
    order = _chosen_order(cells, fitting, context, saved.dates if saved else None)
    reading = fitting[order or next(iter(fitting))]
    typed = _as_one_type(cells, reading, context)
    if isinstance(typed, Misfit) or not _depends_on_order(cells, reading):
        return typed
    return typed._replace(format=replace(typed.format, dates=order))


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
    few = [f"{value:.15g}" for value in sampled(typed.values, 24) if value]
    # One number in thirty is a date by chance, but ids that count up stay within a month.
    is_evident = len({*few}) > 5 and len({cell[:6] for cell in few}) > 1
    if are_compact_dates(few) and (is_hinted or (is_evident and not is_named_as_code(name))):
        dates = read_dates(as_text(typed.values).replace("0", None), Context())
        if isinstance(dates, Typed):
            no_date = ("0", "0" * 8) if 0 in typed.values else None
            note = f"The numbers in {name!r} were read as yyyymmdd dates."
            return Typed(dates.values, replace(dates.format, missing=no_date), (note,))
    if typed.format.unit or not is_hinted:
        return typed

    def lie_in(bounds: tuple[int, int]) -> bool:
        return bool(typed.values.count()) and typed.values.is_between(*bounds).all()

    if is_named and lie_in(_USUAL_SERIALS):
        return read_serial_dates(as_text(typed.values)) or typed
    note = (
        f"Column {name!r} was read as numbers. If they are a spreadsheet's day numbers, "
        f"types={{{name!r}: 'date'}} (--types) reads them as dates."
    )
    return typed._replace(notes=(*typed.notes, note)) if lie_in(_SERIAL_RANGE) else typed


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


def _as_one_type(cells: pl.Series, reading: _Reading, context: Context) -> Typed | Misfit:
    kinds = {_kind(pattern): row for pattern, row in reversed(reading.patterns.items())}
    values, notes = reading.values, []
    if any("%y" in pattern for pattern in reading.patterns):
        notes.append(f"In {cells.name!r}, two-digit years were taken to be from 1970 to 2069.")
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
        return Typed(values.cast(pl.Date), ColumnFormat("date"), tuple(notes))
    return Typed(values, ColumnFormat("datetime"), tuple(notes))
