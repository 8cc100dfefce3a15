"""The `strptime` pattern that one date or time is spelt in, and reading cells by a pattern."""

import re

import polars as pl

from orebody.tables.types.times import ELAPSED, NAMED_ZONE

_START_OF_1000 = -30_610_224_000 * 10**6  # In microseconds since 1970.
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
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?")
_YEAR_LAST = re.compile(r"\d\d?([-/]|\. ?)\d\d?\1(\d{4}|\d\d)")
_NAMED = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_DAY}(?P<a>\.? |[-/.]?)(?P<month>{_MONTH})(?P<b>[.,]? |[-/.]?)(?P<year>\d{{4}}|\d\d)",
        rf"(?P<month>{_MONTH})(?P<a>\.? |[-/]){_DAY}(?P<b>,? |[-/,])(?P<year>\d{{4}}|\d\d)",
    )
]


def is_date(cell: str) -> bool:
    """Whether one cell is spelt like a date, a timestamp, a time of day or an elapsed time."""
    cell = re.sub(NAMED_ZONE, "", cell.strip())
    return not cell.isdecimal() and bool(pattern_of(cell, "dmy") or re.match(_LIKE_ELAPSED, cell))


def pattern_of(cell: str, order: str) -> str | None:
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


def pattern_kind(pattern: str) -> str:
    if "%d" not in pattern:
        return "time"
    if "%M" not in pattern:
        return "date"
    return "zoned" if pattern.lower().endswith(("z", "utc", "gmt")) else "datetime"


def parse_dates(cells: pl.Series, pattern: str) -> pl.Series:
    """Timestamps without a zone (in UTC if the cells had one); null where `pattern` fails."""
    if "%.f" in pattern and cells.str.contains(",", literal=True).any():
        cells = cells.str.replace(r"(:\d\d),(\d)", "${1}.${2}")
    if pattern_kind(pattern) == "time":
        cells, pattern = "2000-01-01 " + cells, f"%Y-%m-%d {pattern}"
    ticks = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).cast(pl.Int64)
    values = ticks.cast(pl.Datetime("us"))
    if "%Y" in pattern and (ticks < _START_OF_1000).any():  # %Y also takes two digits.
        values = values.set(~cells.str.contains(r"\d{4}").fill_null(True), None)
        values = values.set((values.dt.year() < 1).fill_null(False), None)
    return values
