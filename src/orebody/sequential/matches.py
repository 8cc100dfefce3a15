"""Where one pattern occurs: the sequences that contain it, and the times of its elements.

This joins the occurrence lists of the pattern's items, as SPADE does (Zaki, 2001), in time
`m log m` for their m events. The states and zones are those of `timed_growth`.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.reach import (
    AFTER,
    GAP_END,
    SEQUENCE,
    SPAN_END,
    WINDOW_END,
    reach_table,
)


class Matches(NamedTuple):
    """For each place where a match ends, in order, the match that starts latest.

    Match i is in sequence `sequences[i]`. Its element j lasts from `starts[j, i]` to `ends[j, i]`.
    """

    sequences: Array
    starts: Array
    ends: Array

    def first(self) -> Array:
        """The numbers of the first match that each sequence completes."""
        return np.flatnonzero(np.diff(self.sequences, prepend=np.int32(-1)) > 0)


def supporting_rows(events: Events, timing: Timing, elements: list[list[int]]) -> Array:
    """The sequences that contain a pattern."""
    matches = find_matches(events, timing, elements)
    return matches.sequences[matches.first()]


def support_count(events: Events, timing: Timing, elements: list[list[int]]) -> int:
    return len(find_matches(events, timing, elements).first())


def step_waits(events: Events, timing: Timing, elements: list[list[int]]) -> Array:
    """A row for each element but the first: the wait before it, in each sequence's first match."""
    matches = find_matches(events, timing, elements)
    first = matches.first()
    return matches.starts[1:].take(first, 1) - matches.ends[:-1].take(first, 1)


def find_matches(events: Events, timing: Timing, elements: list[list[int]]) -> Matches:
    """The matches of a pattern, given as the item codes of each element."""
    events = events.of_items(np.concatenate(elements))
    reach = reach_table(events, timing)
    first, last = _states(events.items, reach, elements[0])
    limit = reach[first, SPAN_END]
    trail = [(first, last, first)]
    for element in elements[1:]:
        floor = reach[last, AFTER]
        ceiling = np.append(np.minimum(reach[first, GAP_END], limit), 0)  # Zone -1 admits nothing.
        first, last = _states(events.items, reach, element)
        zone = np.searchsorted(floor, first, side="right") - 1
        fits = np.flatnonzero(last < ceiling[zone])
        first, last, zone = first[fits], last[fits], zone[fits]
        limit = limit[zone]
        trail.append((first, last, zone))

    starts, ends = np.empty((2, len(elements), len(last)), events.times.dtype)
    chosen = np.arange(len(last))
    for index, (firsts, lasts, zones) in reversed(list(enumerate(trail))):
        starts[index], ends[index] = events.times[firsts[chosen]], events.times[lasts[chosen]]
        chosen = zones[chosen]
    return Matches(reach[last, SEQUENCE], starts, ends)


def _states(items: Array, reach: Array, element: list[int]) -> tuple[Array, Array]:
    """The first and last events of each shortest run that holds `element` within the window."""
    occurrences = [np.flatnonzero(items == item) for item in element]
    if len(element) == 1:
        return occurrences[0], occurrences[0]
    first = last = np.sort(np.concatenate(occurrences))
    for events in occurrences:
        latest = np.append(-1, events)[np.searchsorted(events, last, side="right")]
        first = np.minimum(first, latest)
    shortest = np.diff(first, prepend=-1) > 0
    first, last = first[shortest], last[shortest]
    fits = last < reach[first, WINDOW_END]
    return first[fits], last[fits]
