"""PrefixSpan (Pei et al., 2001), for sequences in which only the order of events matters.

A visit takes time in proportion to the suffixes that follow the pattern, and memory is one
projection for each node on the current path. Unlike the paper's pseudo-projection, each node copies
its suffixes without the items that are no longer frequent, so deep nodes scan a few words in cache.

For closed patterns it applies the BackScan test of BIDE (Wang and Han, 2004) to the last gap only,
which is nearly free and removes the subtrees that make a search explode. `condense` does the rest.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd import prefetch
from orebody.sequential.events import Events
from orebody.sequential.walk import (
    AHEAD,
    CLOCK,
    LENGTH,
    N_PENDING,
    OCCURRENCE,
    OPENS,
    PREVIOUS,
    START,
    STEP,
    STOP,
    TOP,
    Goal,
    Walk,
    branch,
    can_grow,
    retire,
    seal,
    survives,
    take_next,
)

# A token is a step shifted left, with _FINAL set on an item's last occurrence in its sequence.
_FINAL, _OPENS = 1, OPENS << 1
_BORDER = -1  # Stands on both sides of a sequence, and opens an element like any other token.


class Stream(NamedTuple):
    """Sequences as tokens. Item i occurs at `occurrences[starts[i]:stops[i]]`.

    An occurrence is a token's position if it is the first in its sequence. A later one matters only
    if more items follow it in its element, and is listed as `~position`.
    """

    starts: Array
    stops: Array
    occurrences: Array
    tokens: Array


def lay_out(events: Events) -> Stream:
    sizes = np.bincount(events.items, minlength=events.n_items)
    starts = np.cumsum(sizes) - sizes
    tokens = np.empty(len(events.items) + events.n_sequences + 1, np.int32)
    stream = Stream(starts, starts.copy(), np.empty(len(events.items), np.int32), tokens)
    opens = np.ones(len(events.items) + 1, np.bool_)
    np.not_equal(events.times[1:], events.times[:-1], out=opens[1:-1])
    opens[events.starts] = True
    _write_stream(events.starts, events.items, opens, np.zeros_like(starts), stream)
    return stream


@lean_kernel
def _write_stream(starts: Array, items: Array, opens: Array, latest: Array, out: Stream) -> None:
    out.tokens[0] = _BORDER
    for sequence in range(len(starts) - 1):
        for event in range(starts[sequence], starts[sequence + 1]):
            item, position = items[event], event + sequence + 1
            first = latest[item] <= starts[sequence] + sequence
            if not first:
                out.tokens[latest[item]] &= ~_FINAL
            if first or not opens[event + 1]:
                out.occurrences[out.stops[item]] = position if first else ~position
                out.stops[item] += 1
            out.tokens[position] = item << 2 | opens[event] * _OPENS | _FINAL
            latest[item] = position
        out.tokens[starts[sequence + 1] + sequence + 1] = _BORDER


@lean_kernel
def grow(stream: Stream, goal: Goal, walk: Walk, signal: Array) -> None:
    """Visit the pending nodes and all that grow from them."""
    while take_next(walk, signal):
        at_root = walk.node[LENGTH] == 1
        tokens = stream.tokens if at_root else walk.arena
        listed = stream.occurrences if at_root else walk.arena
        occurrences = listed[walk.node[START] : walk.node[STOP]]
        if goal.closed and (
            _always_accompanied(tokens, occurrences, walk)
            or _always_preceded(tokens, occurrences, walk)
        ):
            retire(walk, signal)
            continue
        n_touched = _tally(tokens, occurrences, walk) if can_grow(walk, goal) else 0
        n_children = branch(walk, goal, n_touched, 1, signal)
        if n_children < 0:
            return
        if n_children:
            seal(walk, n_children, _project(tokens, occurrences, walk, n_children))


@inline
def _fetch_ahead(tokens: Array, occurrences: Array, index: int) -> None:
    upcoming = occurrences[np.uint64(min(index + AHEAD, len(occurrences) - 1))]
    position = max(upcoming, ~upcoming)
    prefetch(tokens, position)
    prefetch(tokens, position + 12)


@inline
def _tally(tokens: Array, occurrences: Array, walk: Walk) -> int:
    tallies, touched, stamps = walk.tallies, walk.touched, walk.stamps
    clock, n = walk.registers[CLOCK], 0
    for index, occurrence in enumerate(occurrences):
        _fetch_ahead(tokens, occurrences, index)
        clock += occurrence >= 0
        position = max(occurrence, ~occurrence) + 1
        token = tokens[np.uint64(position)]
        while not token & _OPENS:
            step = np.uint64(token >> 1)
            touched[np.uint64(n)] = step
            n += tallies[step] == 0
            tallies[step] += OCCURRENCE + (stamps[step] != clock)
            stamps[step] = clock
            position += 1
            token = tokens[np.uint64(position)]
        if occurrence < 0:
            continue
        while token != _BORDER:
            step = np.uint64(token >> 1 | OPENS)
            tally = tallies[step]
            touched[np.uint64(n)] = step
            n += tally == 0
            tallies[step] = tally + OCCURRENCE + (token & _FINAL)
            position += 1
            token = tokens[np.uint64(position)]
    walk.registers[CLOCK] = clock
    return n


@inline
def _offer(walk: Walk, step: int, cursor: int, position: int, clock: int, followed: bool) -> bool:
    """List an occurrence of `step`, and say whether it was chosen. No branch to mispredict."""
    slot, chosen = np.uint64(step), cursor != 0
    first = (walk.stamps[slot] != clock) & chosen
    walk.arena[np.uint64(cursor)] = position if first else ~position
    walk.cursors[slot] = cursor + (first | (chosen & followed))
    walk.stamps[slot] = clock
    return chosen


@inline
def _project(tokens: Array, occurrences: Array, walk: Walk, n_children: int) -> int:
    """Copy the suffixes' chosen items to the top of the arena, listing where each one lands."""
    arena, cursors = walk.arena, walk.cursors
    clock, top = walk.registers[CLOCK], np.int64(walk.node[TOP])
    any_joins = False
    for row in range(walk.registers[N_PENDING] - n_children, walk.registers[N_PENDING]):
        any_joins |= not walk.pending[row, STEP] & OPENS
    for index in range(len(occurrences)):
        _fetch_ahead(tokens, occurrences, index)
        if occurrences[index] < 0:
            continue
        arena[np.uint64(top)] = _BORDER
        top, clock = top + 1, clock + 1
        position, upcoming = occurrences[index] + 1, index + 1
        token = tokens[np.uint64(position)]
        while not token & _OPENS:  # The rest of the first occurrence's element.
            following = tokens[np.uint64(position + 1)]
            step = token >> 1
            arena[np.uint64(top)] = token
            top += _offer(walk, step, cursors[step], top, clock, not following & _OPENS)
            position, token = position + 1, following
        opens, joining = 0, False  # An element that loses its first item is opened by the next.
        while token != _BORDER:
            following = tokens[np.uint64(position + 1)]
            followed, step = not following & _OPENS, token >> 1 | OPENS
            opens |= token & _OPENS
            arena[np.uint64(top)] = token | opens
            kept = _offer(walk, step, cursors[np.uint64(step)], top, clock, followed)
            if any_joins:
                if joining:
                    kept |= _offer(walk, step - OPENS, cursors[step - OPENS], top, clock, followed)
                if upcoming < len(occurrences) and occurrences[upcoming] == ~position:
                    upcoming, joining = upcoming + 1, True
                joining &= followed
            top += kept
            opens *= not kept
            position, token = position + 1, following
    arena[top] = _BORDER
    walk.registers[CLOCK] = clock
    return top + 1


@inline
def _element_start(tokens: Array, position: int) -> int:
    while not tokens[position] & _OPENS and tokens[position - 1] != _BORDER:
        position -= 1
    return position


@inline
def _always_accompanied(tokens: Array, occurrences: Array, walk: Walk) -> bool:
    """Whether one item could go just before the last, in its element, at every occurrence."""
    lowest = 0 if walk.node[STEP] & OPENS else (walk.node[PREVIOUS] >> 1) + 1
    opening, alive = walk.registers[CLOCK] + 1, False
    for occurrence in occurrences:
        walk.registers[CLOCK] += 1
        position, alive = np.int64(max(occurrence, ~occurrence)), False
        for other in range(_element_start(tokens, position), position):
            item = tokens[other] >> 2
            if item >= lowest:
                alive |= survives(walk.stamps, item, walk.registers[CLOCK], opening)
        if not alive:
            break
    return alive


@inline
def _always_preceded(tokens: Array, occurrences: Array, walk: Walk) -> bool:
    """Whether one step could go just before a newly opened element, in every sequence."""
    opening, alive = walk.registers[CLOCK] + 1, False
    if not walk.node[STEP] & OPENS:
        return False
    for occurrence in occurrences:
        if occurrence < 0:
            continue
        walk.registers[CLOCK] += 1
        start = stop = _element_start(tokens, np.int64(occurrence))
        while tokens[start - 1] != _BORDER:
            start -= 1
        opened, alive = 0, False
        for other in range(start, stop):
            opened |= tokens[other] >> 1 & OPENS
            step = tokens[other] >> 1 | opened
            alive |= survives(walk.stamps, step, walk.registers[CLOCK], opening)
        if not alive:
            break
    return alive
