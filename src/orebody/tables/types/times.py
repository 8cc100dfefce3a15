"""What `strptime` does not read: elapsed times, named time zones and nanoseconds."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from orebody.tables.cells import first_true, sampled
from orebody.tables.types.column_format import ColumnFormat, Misfit, Typed
from orebody.tables.types.missing import are_markers

ELAPSED = r"^\s*(-)?(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*$"
NAMED_ZONE = r"[ \[]((?:UTC|GMT)(?:[+-]\d)?|[A-Z]{1,4}T|MSK|[A-Z][A-Za-z]+/[A-Za-z_/+0-9-]+)\]?\s*$"
# Hours ahead of UTC, by region. IST is left out, since it names three zones.
_OFFSETS = {f"{name}{hours:+}": hours for name in ("UTC", "GMT") for hours in range(-9, 10)}
_OFFSETS |= {"UTC": 0, "GMT": 0, "BST": 1, "WET": 0, "WEST": 1}
_OFFSETS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
_OFFSETS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_OFFSETS |= {"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_BEYOND_MICROSECONDS = r":\d\d[.,]\d{6}(\d{1,3})"


def read_durations(cells: pl.Series) -> Typed | None:
    """`130:05`, `130:05:09` and `5 days 10:05:09`, if every cell is spelt so."""
    sign, *fields = cells.str.extract_groups(ELAPSED).struct.unnest()
    if (fields[1].is_null() & ~are_markers(cells)).any():
        return None
    days, hours, minutes, seconds = (field.cast(pl.Float64) for field in fields)
    total = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds.fill_null(0)
    ticks = (total.zip_with(sign.is_null(), -total) * 1e6).round().cast(pl.Int64)
    notes = (f"In {cells.name!r}, times were read as elapsed hours and minutes.",)
    return Typed(ticks.cast(pl.Duration("us")).alias(cells.name), ColumnFormat("other"), notes)


def read_zoned(
    cells: pl.Series, read: Callable[[pl.Series], Typed | Misfit]
) -> Typed | Misfit | None:
    """Timestamps that end in `US/Eastern` or `CEST`, in UTC. `read` reads them without that."""
    zones = cells.str.extract(NAMED_ZONE)
    if not (names := zones.drop_nulls().unique().sort().to_list()):
        return None
    typed = read(cells.str.replace(NAMED_ZONE, ""))
    if isinstance(typed, Misfit) or typed.values.dtype != pl.Datetime:
        return None
    local, notes = typed.values, typed.notes
    if getattr(local.dtype, "time_zone", None):  # Each name only repeats an offset.
        return typed
    if (row := first_true(zones.is_null() & local.is_not_null())) is not None:
        return Misfit(row, "lacks the time zone that the others name")
    if len(names) == 1 and "/" not in names[0] and names[0] not in _OFFSETS.keys() - {"CST"}:
        note = f"In {cells.name!r}, the zone is not known for sure; the times were kept as shown."
        return typed._replace(notes=(*notes, note))
    hours = zones.replace_strict(_OFFSETS, default=None, return_dtype=pl.Int64)
    values = (local - (hours * 3600 * 10**6).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
    for name in (name for name in names if "/" in name):
        try:
            there = local.dt.replace_time_zone(name, ambiguous="earliest", non_existent="null")
        except pl.exceptions.PolarsError:
            continue
        values = there.dt.convert_time_zone("UTC").zip_with(zones.eq_missing(name), values)
    if (row := first_true(values.is_null() & local.is_not_null())) is not None:
        return Misfit(row, "is not a time in a known time zone")
    return typed._replace(values=values)


def with_nanoseconds(cells: pl.Series, typed: Typed, saved: ColumnFormat | None) -> Typed:
    """Timestamps that were read to the microsecond, with any further digits of their cells."""
    is_saved = saved is not None and saved.unit == "ns"
    few = filter(None, sampled(cells, 24))
    if not (is_saved or any(re.search(_BEYOND_MICROSECONDS, cell) for cell in few)):
        return typed
    extra = cells.str.extract(_BEYOND_MICROSECONDS).str.pad_end(3, "0").cast(pl.Int64).fill_null(0)
    if not (is_saved or extra.sum()) or not typed.values.dt.year().is_between(1678, 2261).all():
        return typed  # 64 bits of nanoseconds reach no further.
    dtype = pl.Datetime("ns", getattr(typed.values.dtype, "time_zone", None))
    values = (typed.values.dt.epoch("ns") + extra).cast(dtype)
    return Typed(values, replace(typed.format, unit="ns"), typed.notes)
