"""Where each timing constraint ends for each event, so that searches compare only positions."""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.sequential.data.events import Events, Ticks, Timing

# Columns of `reach_table`. All but SEQUENCE are event numbers within the event's own sequence.
AFTER = 0  # The first event more than min_gap later.
GAP_END = 1  # The first event more than max_gap later.
SPAN_END = 2  # The first event more than max_span later.
WINDOW_END, WINDOW_START = 3, 5  # The events no further than the window on either side.
ELEMENT_END, ELEMENT_START = 4, 6  # The events at the same time.
SEQUENCE = 7  # The event's sequence.

_LATEST = int(np.iinfo(np.int64).max)
_NO_LIMIT = -1


def reach_table(events: Events, timing: Timing) -> Array:
    table = np.empty((events.n_events, 8), np.int32)
    # No element can be wider than the whole pattern.
    window = timing.window if timing.max_span is None else min(timing.window, timing.max_span)
    limits = allowances(events, timing.min_gap, timing.max_gap, timing.max_span, window, 0)
    _fill_table(events.starts, events.times, limits, table)
    return table


def is_open_after(events: Events, start: Ticks, allowance: Ticks | None, now: Ticks) -> bool:
    """Whether a time after `now` can be within `allowance` of `start`, in the events' ticks."""
    return allowance is None or _deadline(events, start, allowance) > now


def are_apart(events: Events, gap: Ticks) -> Array:
    """For each event but the first, whether it is more than `gap` after the one before."""
    return events.times[1:] > _deadline(events, events.times[:-1], gap)


def _deadline(events: Events, start: Any, length: Ticks) -> Any:
    """The latest time that `is_within` a length of each `start`."""
    (allowance,) = allowances(events, length)
    if events.times.dtype == np.int64:
        return np.minimum(start, _LATEST - allowance) + allowance
    return start + allowance + 2 * np.spacing(abs(start) + allowance) * (allowance > 0)


def allowances(events: Events, *lengths: Ticks | None) -> Array:
    """Lengths of time as kernels take them."""
    most = _LATEST if events.times.dtype == np.int64 else np.inf
    limited = [_NO_LIMIT if length is None else min(length, most) for length in lengths]
    return np.array(limited, events.times.dtype)


@inline
def is_within(start: Ticks, allowance: Ticks, time: Ticks) -> bool:
    """Whether `time` is at most `allowance` after `start`. Whole ticks never become floats."""
    if allowance <= 0:
        return allowance == _NO_LIMIT or time <= start
    if isinstance(time, float):
        # Such times carry rounding error, which must not cost a gap of exactly the limit.
        return time <= start + allowance + 2 * np.spacing(abs(start) + allowance)
    return time <= min(start, _LATEST - allowance) + allowance


@kernel
def _fill_table(starts: Array, times: Array, limits: Array, table: Array) -> None:
    for sequence in range(len(starts) - 1):
        start, stop = np.uint64(starts[sequence]), np.uint64(starts[sequence + 1])
        for column, allowance in enumerate(limits):
            end = stop if allowance == _NO_LIMIT else start
            for event in range(start, stop):
                time, end = times[event], max(end, event + np.uint64(1))
                while end < stop and is_within(time, allowance, times[end]):
                    end += np.uint64(1)
                table[event, column] = end
        window_start = element_start = start
        for event in range(start, stop):
            while table[window_start, WINDOW_END] <= event:
                window_start += np.uint64(1)
            if table[element_start, ELEMENT_END] <= event:
                element_start = np.uint64(event)
            table[event, WINDOW_START], table[event, ELEMENT_START] = window_start, element_start
            table[event, SEQUENCE] = sequence
