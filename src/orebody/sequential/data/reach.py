"""Where each timing constraint ends for each event, so that searches compare only positions."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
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
    return allowance is None or _deadline(start, allowances(events, allowance)[0]) > now


def are_apart(events: Events, gap: Ticks) -> Array:
    """For each event but the first, whether it is more than `gap` after the one before."""
    (allowance,), before, times = allowances(events, gap), events.times[:-1], events.times[1:]
    if times.dtype == np.int64:
        return times > np.minimum(before, _LATEST - allowance) + allowance
    return times > before + allowance + 2 * np.spacing(abs(before) + allowance)


def allowances(events: Events, *lengths: Ticks | None) -> Array:
    """Lengths of time as kernels take them."""
    most = _LATEST if events.times.dtype == np.int64 else np.inf
    limited = [_NO_LIMIT if length is None else min(length, most) for length in lengths]
    return np.array(limited, events.times.dtype)


@lean_kernel
def _deadline(time: Ticks, allowance: Ticks) -> Ticks:
    """The latest time that is within `allowance` of `time`."""
    if isinstance(time, float):
        # Such times carry rounding error, which must not cost a gap of exactly the limit.
        return time + allowance + 2 * np.spacing(abs(time) + allowance) if allowance else time
    return min(time, _LATEST - allowance) + allowance


@inline
def is_within(start: Ticks, allowance: Ticks, time: Ticks) -> bool:
    return allowance == _NO_LIMIT or time <= _deadline(start, allowance)


@lean_kernel
def _fill_table(starts: Array, times: Array, limits: Array, table: Array) -> None:
    for sequence in range(len(starts) - 1):
        start, stop = np.uint64(starts[sequence]), np.uint64(starts[sequence + 1])
        for column, allowance in enumerate(limits):
            end = stop if allowance == _NO_LIMIT else start
            for event in range(start, stop):
                latest = _deadline(times[event], max(allowance, 0))
                end = max(end, event + np.uint64(1))
                while end < stop and times[end] <= latest:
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
