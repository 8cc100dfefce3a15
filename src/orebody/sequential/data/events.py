"""Sequences and timing constraints as plain arrays and numbers, which is all that miners see."""

from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import lean_kernel
from orebody._base.errors import LimitError
from orebody.patterns.grouping import kept_entries

Ticks: TypeAlias = int | float

MOST_EVENTS, MOST_ITEMS = 1_000_000_000, 250_000_000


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
        return Events(*kept_entries(self.starts, self.items, self.times, mask), self.n_items)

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


@lean_kernel
def _count_items(starts: Array, items: Array, latest: Array, counts: Array) -> None:
    for sequence in range(len(starts) - 1):
        for event in range(starts[sequence], starts[sequence + 1]):
            item = items[event]
            counts[item] += latest[item] != sequence
            latest[item] = sequence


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
