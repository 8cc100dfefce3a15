"""Where one pattern occurs: the sequences that contain it, and the times of its elements.

This joins the occurrence lists of the pattern's items, as SPADE does (Zaki, 2001), in time
`m log m` for their m events. The states and zones are those of `timed_growth`.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.grouping import ranges
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.reach import (
    AFTER,
    ELEMENT_END,
    GAP_END,
    SEQUENCE,
    SPAN_END,
    WINDOW_END,
    reach_table,
)

Elements: TypeAlias = Sequence[Sequence[int]]  # A pattern, as the item codes of each element.


class States(NamedTuple):
    """For each place where a match ends, in order, the last element of the latest such match.

    The element's items lie from event `first` to event `last`. `previous` is the row of the element
    before, among the prefix's states.
    """

    first: Array
    last: Array
    previous: Array
    limit: Array  # The first event that the span rules out.
    floor: Array  # Where the element's interval starts.
    ceiling: Array  # The first event that the interval cannot reach.


class Zones(NamedTuple):
    """Where a next element may lie: from event `floor` up to `ceiling`. Both rise."""

    floor: Array
    ceiling: Array
    state: Array  # The row of the state that opens each.


class Matcher:
    """Matches patterns in `events`, one element after another."""

    def __init__(self, events: Events, timing: Timing) -> None:
        self.events, self.timing, self.reach = events, timing, reach_table(events, timing)
        self._occurrences = functools.cache(lambda item: np.flatnonzero(events.items == item))

    @classmethod
    def of_pattern(cls, events: Events, timing: Timing, elements: Elements) -> "Matcher":
        return cls(events.needed_for(np.concatenate(elements), timing), timing)

    def trail(self, elements: Elements) -> Iterator[States]:
        """The states of the first element, of the first two, and so on."""
        yield (states := self.start(elements[0]))
        for element in elements[1:]:
            yield (states := self.advance(states, self.zones(states), element))

    def start(self, element: Sequence[int]) -> States:
        return self.start_at(*self._runs(element))

    def start_at(self, first: Array, last: Array) -> States:
        limit = self.reach[first, SPAN_END]
        return States(first, last, first, limit, first, limit)

    def advance(self, states: States, zones: Zones, element: Sequence[int]) -> States:
        first, last = self._runs(element)
        zone = np.searchsorted(zones.floor, first, side="right") - 1
        fits = np.flatnonzero(last < np.append(zones.ceiling, 0)[zone])  # Zone -1 admits nothing.
        first, last, zone = first[fits], last[fits], zone[fits]
        previous, floor = zones.state[zone], zones.floor[zone] if self.timing.adjacent else first
        return States(first, last, previous, states.limit[previous], floor, zones.ceiling[zone])

    def zones(self, states: States) -> Zones:
        reach = self.reach
        ceiling = np.minimum(reach[states.floor, GAP_END], states.limit)
        if not self.timing.adjacent:
            return Zones(reach[states.last, AFTER], ceiling, np.arange(len(ceiling)))
        low = reach[states.last, ELEMENT_END]
        high = np.minimum(reach[states.floor, WINDOW_END], states.ceiling)
        high = np.minimum(high, np.append(states.last[1:], len(reach) - 1))
        sizes = np.maximum(high + 1 - low, 0)
        state, floor = np.arange(len(low)).repeat(sizes), ranges(low, sizes)
        apart = reach[floor - 1, AFTER] == floor
        state, floor = state[apart], floor[apart]
        return Zones(floor, np.minimum(ceiling[state], reach[floor, WINDOW_END]), state)

    def first_matches(self, states: States) -> tuple[Array, Array]:
        """The sequences with a match, and the row of the first state in each."""
        sequences = self.reach[states.last, SEQUENCE]
        rows = np.flatnonzero(np.diff(sequences, prepend=np.int32(-1)))
        return sequences[rows], rows

    def _runs(self, element: Sequence[int]) -> tuple[Array, Array]:
        """The first and last events of each shortest run that holds `element` within the window."""
        occurrences = list(map(self._occurrences, element))
        if len(element) == 1:
            return occurrences[0], occurrences[0]
        first = last = np.sort(np.concatenate(occurrences))
        for events in occurrences:
            latest = np.append(-1, events)[np.searchsorted(events, last, side="right")]
            first = np.minimum(first, latest)
        shortest = np.diff(first, prepend=-1) > 0
        first, last = first[shortest], last[shortest]
        fits = last < self.reach[first, WINDOW_END]
        return first[fits], last[fits]


def supporting_rows(events: Events, timing: Timing, elements: Elements) -> Array:
    """The sequences that contain a pattern."""
    matcher = Matcher.of_pattern(events, timing, elements)
    *_, states = matcher.trail(elements)
    return matcher.first_matches(states)[0]


def support_count(events: Events, timing: Timing, elements: Elements) -> int:
    return len(supporting_rows(events, timing, elements))


def step_waits(events: Events, timing: Timing, elements: Elements) -> list[Array]:
    """For each element but the first, the sorted waits before it in sequences' first matches."""
    matcher = Matcher.of_pattern(events, timing, elements)
    trail, times, waits = list(matcher.trail(elements)), matcher.events.times, []
    _, rows = matcher.first_matches(trail[-1])
    for states, before in itertools.pairwise(reversed(trail)):
        later, rows = states.first[rows], states.previous[rows]
        waits.append(np.sort(times[later] - times[before.last[rows]]))
    return waits[::-1]
