"""When each sequence first reaches each step of a funnel, in one pass over its events.

Of a step's matches so far, the latest leaves the most time for the next step, under `max_gap` and
`max_span` alike. So that one is all that is kept, and the one before it for events at its own time.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody.patterns.grouping import offsets_of
from orebody.sequential.data.events import Events, Ticks, Timing
from orebody.sequential.data.reach import allowances, is_within
from orebody.sequential.matches import Elements


class FunnelSteps(NamedTuple):
    """Step s, counted from 1, is the sorted `items[starts[s - 1]:starts[s]]`."""

    starts: Array
    items: Array
    ending: Array  # By item: the steps that it is the last item of, padded with 0.

    @classmethod
    def of(cls, elements: Elements, n_items: int) -> "FunnelSteps":
        starts = offsets_of([*map(len, elements)])
        items = np.array([item for element in elements for item in element], np.int32)
        lasts = items[starts[1:] - 1].tolist()
        ending = np.zeros((n_items, max(map(lasts.count, lasts), default=0)), np.uint32)
        for step, item in enumerate(lasts):
            ending[item, lasts[:step].count(item)] = step + 1
        return cls(starts, items, ending)


def arrivals(events: Events, timing: Timing, steps: FunnelSteps) -> list[tuple[Array, Array]]:
    """For each step, the sequences that reach it, and their waits since the step before."""
    shape = len(steps.starts), events.n_sequences + 1
    sequences, waits = np.empty(shape, np.int32), np.empty(shape, events.times.dtype)
    counts, latest = np.zeros(shape[0], np.uint64), np.full((shape[0], 4), -1, np.int64)
    limits = tuple(allowances(events, timing.max_gap, timing.max_span))
    if len(steps.items):
        _scan(events[:3], steps, limits, latest, (counts, sequences, waits))
    return [(sequences[step, :n], waits[step, :n]) for step, n in enumerate(counts)][1:]


@inline
def _holds(element: Array, steps: FunnelSteps, step: int) -> bool:
    """Whether the sorted items of an element include those of `step`."""
    found, stop = steps.starts[step - 1], steps.starts[step]
    for item in element:
        found += found < stop and item == steps.items[found]
    return found == stop


@kernel
def _scan(
    lists: tuple[Array, ...],
    steps: FunnelSteps,
    limits: tuple[Ticks, ...],
    latest: Array,
    out: tuple[Array, ...],
) -> None:
    """A row of `latest` has the last and first events of a step's latest match, and then those of
    the match before. What is no match is written to row 0, since a branch would be mispredicted."""
    (starts, items, times), (counts, sequences, waits) = lists, out
    has_sets, opening = len(steps.items) >= len(steps.starts), steps.items[0]
    for sequence in range(len(starts) - 1):
        start, stop = starts[sequence], starts[sequence + 1]
        while start < stop and items[np.uint64(start)] != opening:
            start += 1
        element = start
        for event in range(start, stop):
            item, time = np.uint64(items[np.uint64(event)]), times[np.uint64(event)]
            element = element if time == times[np.uint64(element)] else event
            for column in range(steps.ending.shape[1]):
                step = steps.ending[item, column]
                previous = np.uint64(max(step - 1, 0))
                older = np.uint64(2 * (latest[previous, 0] >= element))
                before = event if step < 2 else latest[previous, older]
                first = event if step < 2 else latest[previous, older + np.uint64(1)]
                since, is_match = times[np.uint64(max(before, 0))], before >= start
                is_match &= is_within(since, limits[0], time)
                is_match &= is_within(times[np.uint64(max(first, 0))], limits[1], time)
                if has_sets and step:
                    is_match &= _holds(items[element : event + 1], steps, wide(step))
                row = np.uint64(step * is_match)
                sequences[row, counts[row]], waits[row, counts[row]] = sequence, time - since
                counts[row] += np.uint64(latest[row, 0] < start)
                latest[row, 2], latest[row, 3] = latest[row, 0], latest[row, 1]
                latest[row, 0], latest[row, 1] = event, first
            if latest[-1, 0] >= start:
                break
