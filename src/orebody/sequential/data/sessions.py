"""Shaping histories: cutting them into sessions or windows of time, and collapsing repeats."""

from fractions import Fraction

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.patterns.grouping import ranges
from orebody.patterns.parts.lists import Lists
from orebody.sequential.data.events import Events, Ticks
from orebody.sequential.data.reach import are_apart
from orebody.sequential.data.times import TimeScale
from orebody.tables.layout.body import unused_name

# A chosen window holds about as many events as a visit to a shop's site. With many more, nearly
# every window holds every pattern.
_EVENTS_A_WINDOW = 10
_ROUND_DURATIONS = (
    *(f"{n}{unit}" for unit in ("us", "ms") for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)),
    *(f"{n}{unit}" for unit in "sm" for n in (1, 2, 5, 10, 15, 30)),
    *("1h", "2h", "3h", "6h", "12h", "1d", "2d", "1w", "4w", "13w", "52w"),
)
_ROUND_NUMBERS = tuple(n * Fraction(10) ** power for power in range(-9, 19) for n in (1, 2, 5))


def cut_sessions(events: Events, gap: Ticks) -> Events:
    """Start a new sequence after each pause longer than `gap`. Each id gains a number from 1."""
    starts, owners = _cut(events, are_apart(events, gap))
    numbers = np.arange(1, len(owners) + 1) - owners.searchsorted(owners)
    return _with_sequences(events, starts, owners, pl.Series("session", numbers))


def cut_windows(events: Events, period: Ticks, scale: TimeScale) -> Events:
    """A sequence for each window of `period` that has events. Each id gains the window's start."""
    windows = events.times // period
    starts, owners = _cut(events, windows[1:] != windows[:-1])
    return _with_sequences(events, starts, owners, scale.moments(windows[starts] * period))


def _cut(events: Events, is_break: Array) -> tuple[Array, Array]:
    """Where each new sequence starts, and which sequence it is cut from."""
    opens = np.append(True, is_break)[: events.n_events]
    opens[events.starts[:-1]] = True
    starts = np.flatnonzero(opens)
    return starts, events.starts.searchsorted(starts, side="right") - 1


def _with_sequences(events: Events, starts: Array, owners: Array, new_ids: pl.Series) -> Events:
    old = [] if events.ids is None else events.ids[owners].get_columns()
    name = unused_name(new_ids.name, {column.name.casefold() for column in old})
    ids = pl.DataFrame([*old, new_ids.alias(name)])
    return events._replace(starts=np.append(starts, events.n_events), ids=ids)


def by_window(log: Lists, period: Ticks) -> Lists:
    """A log's events with their window as their id, so that whole windows go to one part."""
    assert log.times is not None
    rows = np.arange(len(log.times) + 1)
    return Lists(rows, log.codes, log.times, pl.DataFrame({"window": log.times // period}))


def choose_period(parts: Partitions[Lists], scale: TimeScale, span: Ticks, n: int) -> str | float:
    """The shortest round length whose windows, if not empty, hold `_EVENTS_A_WINDOW` on average."""
    lengths: list[str | float] = (
        [*_ROUND_DURATIONS] if scale.dated else [*map(_plain, _ROUND_NUMBERS)]
    )
    ticks = {length: scale.ticks("period", length) or 0 for length in lengths}
    lengths = [length for length in lengths if ticks[length]]
    # Evenly spread events need the longest windows, and bursts allow shorter ones.
    even = (own for own in lengths if ticks[own] * n >= _EVENTS_A_WINDOW * span)
    at = lengths.index(next(even, lengths[-1]))
    while at:
        windows = np.unique(np.concatenate(parts.collect(_windows, ticks[lengths[at - 1]])))
        if not 0 < _EVENTS_A_WINDOW * len(windows) <= n:
            break
        at -= 1
    return lengths[at]


def _plain(number: Fraction) -> float:
    return int(number) if number >= 1 else float(number)


def _windows(log: Lists, period: Ticks) -> Array:
    return pl.Series(np.asarray(log.times) // period).unique().to_numpy()


def without_repeats(events: Events) -> Events:
    """The events without each element that has the same items as the one before it."""
    bounds = np.flatnonzero(events.element_starts())
    starts, sizes = bounds[:-1], np.diff(bounds)
    may_repeat = np.diff(sizes, prepend=0) == 0
    may_repeat[starts.searchsorted(events.starts[events.starts < events.n_events])] = False
    alike = np.flatnonzero(may_repeat)
    own, elements = ranges(starts[alike], sizes[alike]), alike.repeat(sizes[alike])
    may_repeat[elements[events.items[own] != events.items[own - sizes[elements]]]] = False
    return events.where(~may_repeat.repeat(sizes))
