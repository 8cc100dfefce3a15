"""Sequences and timing constraints as plain arrays and numbers, which is all that miners see."""

from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.errors import LimitError
from orebody._base.jit import lean_kernel

Ticks: TypeAlias = int | float

MOST_EVENTS, MOST_ITEMS = 1_000_000_000, 250_000_000

# Columns of `reach_table`. All but OWNER are event numbers within the event's own sequence.
OWNER = 0  # The sequence.
AFTER = 1  # The first event more than min_gap later.
GAP_END = 2  # The first event more than max_gap later.
SPAN_END = 3  # The first event more than max_span later.
WINDOW_START, WINDOW_END = 4, 5  # The events no further than the window on either side.
ELEMENT_START, ELEMENT_END = 6, 7  # The events at the same time.

_LATEST = int(np.iinfo(np.int64).max)


class Events(NamedTuple):
    """Sequence i is the events `starts[i]:starts[i + 1]`, sorted by time, then item, none twice.

    `starts` is int64, and `items` holds int32 codes below `n_items`. `times` is int64, or float64
    where no unit makes the times whole. Events at one time form an element.
    """

    starts: Array
    items: Array
    times: Array
    n_items: int

    @property
    def n_sequences(self) -> int:
        return len(self.starts) - 1

    @property
    def n_events(self) -> int:
        return len(self.items)

    def owners(self) -> Array:
        """The sequence of each event."""
        return np.repeat(np.arange(self.n_sequences, dtype=np.int32), np.diff(self.starts))

    def item_counts(self) -> Array:
        """How many sequences hold each item."""
        counts, latest = np.zeros(self.n_items, np.int32), np.full(self.n_items, -1, np.int32)
        _count_items(self.starts, self.items, latest, counts)
        return counts

    def where(self, mask: Array) -> "Events":
        """The events that `mask` picks. Sequences keep their numbers, even if left empty."""
        if mask.all():
            return self
        kept = np.flatnonzero(mask)
        before = np.zeros(len(mask) + 1, np.int64)
        np.cumsum(mask, out=before[1:])
        starts = before.take(self.starts)
        return Events(starts, self.items.take(kept), self.times.take(kept), self.n_items)

    def of_items(self, codes: Array) -> "Events":
        """Only the events of some items, given as codes or as a mask over codes."""
        wanted = np.zeros(self.n_items, np.bool_)
        wanted[codes] = True
        return self.where(wanted.take(self.items))

    def holding(self, codes: Array) -> "Events":
        """Only the events of sequences that hold every one of `codes`."""
        owners, held = self.owners(), np.zeros(self.n_sequences, np.int32)
        for code in codes:
            held[owners[self.items == code]] += 1  # An index that repeats adds once.
        return self.where((held == len(codes)).take(owners))


class Timing(NamedTuple):
    """The four constraints, in the unit of `Events.times`. None is no limit."""

    min_gap: Ticks = 0
    max_gap: Ticks | None = None
    window: Ticks = 0
    max_span: Ticks | None = None

    @property
    def free(self) -> bool:
        """Whether only the order of events matters."""
        return self == Timing()


def sorted_events(starts: Array, items: Array, times: Array, n_items: int) -> Events:
    """`Events` from arrays that are grouped by sequence, but in any order within one."""
    if len(items) > MOST_EVENTS or n_items > MOST_ITEMS:
        raise LimitError(
            f"There are more than {MOST_EVENTS:,} events or {MOST_ITEMS:,} different items; "
            "split the sequences up."
        )
    starts, items = kernel_array(starts, np.int64), kernel_array(items, np.int32)
    events = Events(starts, items, kernel_array(times), n_items)
    if _advancing(events).all():
        return events
    items, times = items.copy(), np.array(times)
    _sort_sequences(starts, times, items)
    events = Events(starts, items, times, n_items)
    return events.where(_advancing(events))


def _advancing(events: Events) -> Array:
    """Whether each event opens a sequence, or comes strictly after the one before it."""
    times, items = events.times, events.items
    mask = np.empty(len(items) + 1, np.bool_)
    mask[1:-1] = (times[1:] > times[:-1]) | ((times[1:] == times[:-1]) & (items[1:] > items[:-1]))
    mask[events.starts] = True
    return mask[:-1]


def grouped(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """Offsets for each key from 0 to `n_keys`, and the int32 rows of each key, in order."""
    offsets, rows = np.zeros(n_keys + 2, np.int64), np.empty(len(keys), np.int32)
    _counting_sort(kernel_array(keys, np.int32), offsets, rows)
    return offsets[:-1], rows


def deadlines(times: Array, allowance: Ticks) -> Array:
    """The latest times that are within `allowance` of `times`."""
    if times.dtype == np.int64:
        allowance = min(allowance, _LATEST)
        return np.minimum(times, _LATEST - allowance) + allowance
    if not allowance:
        return times
    # Such times carry rounding error, which must not cost a gap of exactly the limit.
    return times + allowance + 2 * np.spacing(np.abs(times) + allowance)


def reach_table(events: Events, timing: Timing) -> Array:
    """For each event, where each constraint ends. Searches then compare positions, not times."""
    table = np.empty((len(events.items), 8), np.int32)
    # No element can be wider than the whole pattern.
    window = timing.window if timing.max_span is None else min(timing.window, timing.max_span)
    allowances = (timing.min_gap, timing.max_gap, timing.max_span, window, 0)
    owners = events.owners()
    ends: dict[Ticks | None, Array] = {None: events.starts[1:].astype(np.int32).take(owners)}
    for allowance in {allowance for allowance in allowances if allowance is not None}:
        ends[allowance] = np.empty_like(owners)
        _find_ends(ends[None], events.times, deadlines(events.times, allowance), ends[allowance])
    _fill_table((owners, *(ends[allowance] for allowance in allowances)), table)
    return table


@lean_kernel
def _count_items(starts: Array, items: Array, latest: Array, counts: Array) -> None:
    for sequence in range(len(starts) - 1):
        for event in range(starts[sequence], starts[sequence + 1]):
            item = items[event]
            counts[item] += latest[item] != sequence
            latest[item] = sequence


@lean_kernel
def _counting_sort(keys: Array, offsets: Array, rows: Array) -> None:
    for key in keys:
        offsets[key + 2] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in range(len(keys)):
        slot = offsets[keys[row] + 1]
        rows[slot], offsets[keys[row] + 1] = row, slot + 1


@lean_kernel
def _sort_sequences(starts: Array, times: Array, items: Array) -> None:
    """Shell sort: most sequences are short or nearly in order, and it needs no spare memory."""
    for sequence in range(len(starts) - 1):
        start, stop = starts[sequence], starts[sequence + 1]
        stride = 1
        while 9 * stride < stop - start:
            stride = 3 * stride + 1
        while stride:
            for event in range(start + stride, stop):
                time, item, slot = times[event], items[event], event
                while slot - stride >= start:
                    other_time, other = times[slot - stride], items[slot - stride]
                    if other_time < time or (other_time == time and other <= item):
                        break
                    times[slot], items[slot] = other_time, other
                    slot -= stride
                times[slot], items[slot] = time, item
            stride //= 3


@lean_kernel
def _find_ends(stops: Array, times: Array, latest: Array, ends: Array) -> None:
    end = 0
    for event in range(len(times)):
        end = max(end, event + 1)
        while end < stops[event] and times[end] <= latest[event]:
            end += 1
        ends[event] = end


@lean_kernel
def _fill_table(columns: tuple[Array, ...], table: Array) -> None:
    owners, after, gap_end, span_end, window_end, element_end = columns
    window_start = element_start = 0
    for event in range(len(table)):
        while window_end[window_start] <= event:
            window_start += 1
        if element_end[element_start] <= event:
            element_start = event
        row = table[event]
        row[OWNER], row[AFTER] = owners[event], after[event]
        row[GAP_END], row[SPAN_END] = gap_end[event], span_end[event]
        row[WINDOW_START], row[WINDOW_END] = window_start, window_end[event]
        row[ELEMENT_START], row[ELEMENT_END] = element_start, element_end[event]
