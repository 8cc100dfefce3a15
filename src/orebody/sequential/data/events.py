"""Sequences and timing constraints as plain arrays and numbers, which is all that miners see."""

from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.errors import LimitError
from orebody.patterns.grouping import kept_entries, owners
from orebody.patterns.parts.lists import Lists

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
    ids: pl.DataFrame | None = None  # A row for each sequence, if they came from a table.
    groups: Array | None = None  # Each sequence's group, or -1, if a column splits them.

    @classmethod
    def of(cls, lists: Lists, n_items: int) -> "Events":
        """The events of lists that are in order already."""
        assert lists.times is not None
        return cls(lists.offsets, lists.codes, lists.times, n_items)

    @property
    def n_sequences(self) -> int:
        return len(self.starts) - 1

    @property
    def n_events(self) -> int:
        return len(self.items)

    def as_lists(self) -> Lists:
        return Lists(*self[:3])

    def rows(self) -> Array:
        return np.arange(self.n_sequences, dtype=np.int32)

    def owners(self) -> Array:
        """The sequence of each event."""
        return owners(self.starts)

    def element_starts(self) -> Array:
        """A mask of the events that open an element, with one more for the end of the last."""
        opens = np.ones(self.n_events + 1, np.bool_)
        np.not_equal(self.times[1:], self.times[:-1], out=opens[1:-1])
        opens[self.starts] = True
        return opens

    def item_counts(self) -> Array:
        """How many sequences contain each item."""
        counts, latest = np.zeros(self.n_items, np.int32), np.full(self.n_items, -1, np.int32)
        _count_items(self.starts, self.items, latest, counts)
        return counts

    def between(self, start: int, stop: int) -> "Events":
        """A run of whole sequences, numbered from 0 and without their ids."""
        starts, groups = self.starts[start : stop + 1], self.groups
        own = slice(starts[0], starts[-1])
        events = Events(starts - starts[0], self.items[own], self.times[own], self.n_items)
        return events if groups is None else events._replace(groups=groups[start:stop])

    def where(self, mask: Array) -> "Events":
        """The events that `mask` picks. Sequences keep their numbers, even if left empty."""
        return Events(*kept_entries(self.starts, self.items, self.times, mask), *self[3:])

    def needed_for(self, codes: Array, timing: "Timing") -> "Events":
        """The events that bear on patterns of some items, given as codes or as a mask of them."""
        if timing.adjacent:  # Any event can part two steps.
            return self
        wanted = np.zeros(self.n_items, np.bool_)
        wanted[codes] = True
        return self.where(wanted.take(self.items))

    def containing(self, codes: Array) -> "Events":
        """Only the events of sequences that contain every one of `codes`."""
        owners, held = self.owners(), np.zeros(self.n_sequences, np.int32)
        for code in codes:
            held[owners[self.items == code]] += 1  # An index that repeats adds once.
        return self.where((held == len(codes)).take(owners))


class Timing(NamedTuple):
    """The constraints, in the unit of `Events.times`. None is no limit."""

    min_gap: Ticks = 0
    max_gap: Ticks | None = None
    window: Ticks = 0
    max_span: Ticks | None = None
    adjacent: bool = False

    @property
    def free(self) -> bool:
        """Whether only the order of events matters."""
        return self == Timing()

    @property
    def contiguous(self) -> bool:
        """Whether a pattern can lose matches by losing a middle element."""
        return self.max_gap is not None or self.adjacent


def sorted_events(lists: Lists, n_items: int) -> Events:
    """`Events` from lists whose entries come in any order, and may repeat."""
    assert lists.times is not None
    if len(lists.codes) > MOST_EVENTS or n_items > MOST_ITEMS:
        raise LimitError(
            f"There are more than {MOST_EVENTS:,} events or {MOST_ITEMS:,} different items; "
            "split the sequences up."
        )
    starts, items = kernel_array(lists.offsets, np.int64), kernel_array(lists.codes, np.int32)
    events = Events(starts, items, kernel_array(lists.times), n_items, lists.ids)
    if _is_in_order(events).all():
        return events
    events = events._replace(items=items.copy(), times=np.array(lists.times))
    _sort_sequences(starts, events.times, events.items)
    return events.where(_is_in_order(events))


def _is_in_order(events: Events) -> Array:
    """Whether each event opens a sequence, or comes strictly after the one before it."""
    times, items = events.times, events.items
    mask = np.empty(len(items) + 1, np.bool_)
    mask[1:-1] = (times[1:] > times[:-1]) | ((times[1:] == times[:-1]) & (items[1:] > items[:-1]))
    mask[events.starts] = True
    return mask[:-1]


@kernel
def _count_items(starts: Array, items: Array, latest: Array, counts: Array) -> None:
    for sequence in range(len(starts) - 1):
        for event in range(starts[sequence], starts[sequence + 1]):
            item = items[event]
            counts[item] += latest[item] != sequence
            latest[item] = sequence


@kernel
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
