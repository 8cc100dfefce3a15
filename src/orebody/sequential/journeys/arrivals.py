"""When each sequence first reaches each step of a funnel, in one pass over its events.

Of a step's matches so far, the latest leaves the most time for the next step, under `max_gap` and
`max_span` alike. So that one is all that is kept, and the one before it for events at its own time.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody.patterns.grouping import grouped, offsets_of
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.reach import allowances, is_within
from orebody.sequential.matches import Elements


class FunnelSteps(NamedTuple):
    """Step s is the sorted `items[starts[s]:starts[s + 1]]`."""

    starts: Array
    items: Array
    ending_starts: Array  # By item: the steps that it is the last item of, in `ending`.
    ending: Array

    @classmethod
    def of(cls, elements: Elements, n_items: int) -> "FunnelSteps":
        starts = offsets_of([*map(len, elements)])
        items = np.array([item for element in elements for item in element], np.int32)
        return cls(starts, items, *grouped(items[starts[1:] - 1], n_items))


def arrivals(events: Events, timing: Timing, steps: FunnelSteps) -> list[tuple[Array, Array]]:
    """For each step, the sequences that reach it, and their waits since the step before."""
    shape = len(steps.starts) - 1, events.n_sequences
    sequences, waits = np.empty(shape, np.int32), np.empty(shape, events.times.dtype)
    counts, latest = np.zeros(shape[0], np.int64), np.full((shape[0], 4), -1, np.int64)
    limits = allowances(events, timing.max_gap, timing.max_span)
    _scan(events[:3], steps, limits, latest, counts, sequences, waits)
    return [(sequences[step, :n], waits[step, :n]) for step, n in enumerate(counts)]


@inline
def _is_complete(lists: tuple[Array, ...], start: int, event: int, others: Array) -> bool:
    """Whether the sorted `others` come before `event` in its element."""
    _, items, times = lists
    missing, earlier = len(others), event - 1
    while missing and earlier >= start and times[earlier] == times[event]:
        missing -= items[earlier] == others[missing - 1]
        earlier -= 1
    return not missing


@lean_kernel
def _scan(
    lists: tuple[Array, ...],
    steps: FunnelSteps,
    limits: Array,
    latest: Array,
    counts: Array,
    sequences: Array,
    waits: Array,
) -> None:
    """A row of `latest` has the last and first events of a step's latest match, then the same of
    the match before. Events before the sequence's start stand for no match."""
    starts, items, times = lists
    for sequence in range(len(starts) - 1):
        start = starts[sequence]
        for event in range(start, starts[sequence + 1]):
            item, time = items[event], times[event]
            for step in steps.ending[steps.ending_starts[item] : steps.ending_starts[item + 1]]:
                before = first = event
                if step:
                    column = 2 * (times[latest[step - 1, 0]] == time)
                    before, first = latest[step - 1, column], latest[step - 1, column + 1]
                others = steps.items[steps.starts[step] : steps.starts[step + 1] - 1]
                if (
                    before >= start
                    and is_within(times[before], limits[0], time)
                    and is_within(times[first], limits[1], time)
                    and _is_complete(lists, start, event, others)
                ):
                    if latest[step, 0] < start:
                        slot = step, counts[step]
                        sequences[slot], waits[slot] = sequence, time - times[before]
                        counts[step] += 1
                    latest[step, 2], latest[step, 3] = latest[step, 0], latest[step, 1]
                    latest[step, 0], latest[step, 1] = event, first
