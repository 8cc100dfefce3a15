"""PrefixSpan (Pei et al., 2001), for sequences in which only the order of events matters.

A visit takes time in proportion to the suffixes that follow the pattern, and memory is one
projection for each node on the current path. Unlike the paper's pseudo-projection, each node copies
its suffixes without the items that are no longer frequent, so deep nodes scan a few words in cache.
Vector copies lay the suffixes end to end first, which leaves loops with no branch to mispredict.
Where a projection is dense, its subtree is mined with `bitmaps` instead.

For closed patterns it applies the BackScan test of BIDE (Wang and Han, 2004) to the last gap only,
which is nearly free and removes the subtrees that make a search explode. `condense` does the rest.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.simd import bits, load, prefetch, store, trailing_zeros
from orebody.sequential.data.events import Events
from orebody.sequential.growth import bitmaps
from orebody.sequential.growth.bitmaps import COLUMN_WORDS, LANES
from orebody.sequential.growth.walk import (
    AHEAD,
    CLOCK,
    LENGTH,
    MOST_WORDS,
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
    count_step,
    end_delivery,
    has_room,
    is_still_common,
    pop_node,
    take_next,
)

# A token is a step above two flags. _FINAL marks an item's last occurrence in its sequence.
_STEP_SHIFT, _FINAL = 2, 1
_OPENS = OPENS << _STEP_SHIFT
_BORDER = -_OPENS  # Stands on both sides of a sequence. It opens an element, and has no flag.
# Only in gathered suffixes: the item may join the last element, and the item may do nothing else.
_JOINS, _ONLY_JOINS = 2, -(2**31)


class TokenStream(NamedTuple):
    """Sequences as tokens. Item i occurs at `occurrences[starts[i]:stops[i]]`.

    An occurrence is a token's position if it is the first in its sequence. A later one matters only
    if more items follow it in its element, and is listed as `~position`.
    """

    starts: Array
    stops: Array
    occurrences: Array
    tokens: Array
    joining: bool  # Whether any element has two items.


def lay_out(events: Events) -> TokenStream:
    sizes = np.bincount(events.items, minlength=events.n_items)
    starts = np.cumsum(sizes) - sizes
    tokens = np.empty(len(events.items) + events.n_sequences + 1 + LANES, np.int32)
    opens = events.element_starts()
    stream = TokenStream(
        starts, starts.copy(), np.empty_like(events.items), tokens, not opens.all()
    )
    _write_stream(events.starts, events.items, opens, np.zeros_like(starts), stream)
    return stream


@kernel
def _write_stream(
    starts: Array, items: Array, opens: Array, latest: Array, out: TokenStream
) -> None:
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
            out.tokens[position] = (2 * item + opens[event]) << _STEP_SHIFT | _FINAL
            latest[item] = position
        out.tokens[starts[sequence + 1] + sequence + 1] = _BORDER


@kernel
def grow(stream: TokenStream, goal: Goal, walk: Walk, signal: Array) -> None:
    """Visit the pending nodes and all that grow from them."""
    node = walk.node
    while take_next(walk, signal):
        if goal.closed and _is_redundant(stream, walk):
            pop_node(walk, signal)
            continue
        start = stop = bitmaps.aligned(wide(node[TOP]))
        width, n_touched, reserved = wide(node[COLUMN_WORDS]), wide(0), wide(0)
        if can_grow(walk, goal):
            if width:
                stop, reserved = start + 2 * width, 2 * (node[STOP] - node[START])
                if has_room(walk, stop):
                    n_touched = bitmaps.count_steps(walk, start, stream.joining)
            else:
                stop, n_touched = _gather(stream, walk, start)
                if has_room(walk, stop + LANES):
                    n_touched = _count_openings(walk, start, stop, n_touched)
                    reserved = bitmaps.words_if_dense(walk, goal, n_touched, stop - start)
        # If the arena was too short, `branch` finds that too, and asks for more.
        columns = bitmaps.aligned(stop)
        node[TOP] = min(columns + reserved, MOST_WORDS)
        n_children = branch(walk, goal, n_touched, wide(width == 0), signal)
        if n_children < 0:
            return
        if n_children and width:
            bitmaps.hand_down(walk, n_children, start, stop)
        elif n_children:
            stop, steps = _shrink(walk, start, stop), wide(0)
            if reserved:
                longest = _most_elements(walk.arena[start:stop])
                steps = bitmaps.clear_columns(walk, n_children, longest, columns, reserved)
            if not steps:
                _deliver(walk, start, stop)
            end_delivery(walk, n_children)
            if steps:
                _fill_columns(walk, start, stop, columns)
                bitmaps.hand_down(walk, n_children, columns, steps)


@inline
def _element_of(token: int, previous: int) -> int:
    """The number of a token's element within its suffix, given that of the token before."""
    return (previous + (token >> _STEP_SHIFT & OPENS)) * (token != _BORDER)


@inline
def _most_elements(suffixes: Array) -> int:
    element = most = wide(0)
    for token in suffixes:
        element = _element_of(token, element)
        most = max(most, element)
    return most + 1


@inline
def _fill_columns(walk: Walk, start: int, stop: int, own_column: int) -> None:
    sequence = element = wide(0)
    for token in walk.arena[start + 1 : stop]:
        sequence, element = sequence + (token == _BORDER), _element_of(token, element)
        if token != _BORDER:
            item = np.uint64((token & ~_ONLY_JOINS) >> _STEP_SHIFT + 1)
            bitmaps.set_bit(walk, wide(walk.columns[item]), sequence, element)
        if token & _JOINS:
            bitmaps.set_bit(walk, own_column, sequence, element)


@inline
def _is_redundant(stream: TokenStream, walk: Walk) -> bool:
    """Whether no closed pattern can grow from the node."""
    if walk.node[COLUMN_WORDS]:
        return bitmaps.is_redundant(walk)
    at_root = walk.node[LENGTH] == 1
    tokens, listed = (stream.tokens, stream.occurrences) if at_root else (walk.arena, walk.arena)
    occurrences = listed[walk.node[START] : walk.node[STOP]]
    return _always_accompanied(tokens, occurrences, walk) or _always_preceded(
        tokens, occurrences, walk
    )


@inline
def _gather(stream: TokenStream, walk: Walk, top: int) -> tuple[int, int]:
    """Lay the suffixes end to end from `top` on, and count the items that may join.

    Returns where they end, or would if the arena were long enough, and how many steps were met.
    """
    arena, clock, n = walk.arena, walk.registers[CLOCK], wide(0)
    at_root = walk.node[LENGTH] == 1
    tokens, listed = (stream.tokens, stream.occurrences) if at_root else (arena, arena)
    shift, end = wide(0), len(arena) - LANES
    arena[top] = _BORDER
    top += 1
    occurrences = listed[walk.node[START] : walk.node[STOP]]
    for index, occurrence in enumerate(occurrences):
        upcoming = occurrences[np.uint64(min(index + AHEAD, len(occurrences) - 1))]
        prefetch(tokens, max(upcoming, ~upcoming))
        prefetch(tokens, max(upcoming, ~upcoming) + LANES)
        position = wide(max(occurrence, ~occurrence) + 1)
        if occurrence >= 0:
            clock, shift = clock + 1, top - position
            top = _copy_suffix(tokens, position, arena, top)
        while not tokens[np.uint64(position)] & _OPENS and top <= end:
            arena[position + shift] |= _JOINS | _ONLY_JOINS * (occurrence >= 0)
            step = np.uint64(tokens[position] >> _STEP_SHIFT)
            n = count_step(walk, step, OCCURRENCE + (walk.stamps[step] != clock), n)
            walk.stamps[step] = clock
            position += 1
    walk.registers[CLOCK] = clock
    return top, n


@inline
def _copy_suffix(tokens: Array, position: int, arena: Array, top: int) -> int:
    """Copy up to and including the next border. What passes the arena's end is only measured."""
    while True:
        block = load(tokens, position)
        store(arena, min(top, len(arena) - LANES), block)
        borders = bits(block == _BORDER)
        if borders:
            return top + trailing_zeros(borders) + 1
        position, top = position + LANES, top + LANES


@inline
def _opening(walk: Walk, token: int) -> np.uint64:
    """The step by which a token opens an element; the spare step for one that cannot."""
    return min(np.uint64(token >> _STEP_SHIFT | OPENS), np.uint64(len(walk.counters) - 1))


@inline
def _count_openings(walk: Walk, start: int, stop: int, n: int) -> int:
    walk.counters[-1] = 1  # So the spare step is never listed as met.
    for token in walk.arena[start:stop]:
        n = count_step(walk, _opening(walk, token), OCCURRENCE + (token & _FINAL), n)
    return n


@inline
def _shrink(walk: Walk, start: int, stop: int) -> int:
    """Drop the gathered items that no child took, and return where the rest end."""
    arena, cursors, top = walk.arena, walk.cursors, start
    opens = wide(0)  # An element that loses its first item is opened by the next.
    for token in arena[start:stop]:
        kept = (cursors[_opening(walk, token)] != 0) | (token == _BORDER)
        if token & _JOINS:
            kept |= cursors[np.uint64((token & ~_ONLY_JOINS) >> _STEP_SHIFT)] != 0
        arena[np.uint64(top)] = token | opens
        opens = (opens | token & _OPENS) & (kept - 1)
        top += kept
    return top


@inline
def _offer(walk: Walk, step: np.uint64, position: int, clock: int, followed: bool) -> None:
    """List an occurrence of `step` if it was chosen and the occurrence matters."""
    cursor, first = walk.cursors[step], walk.stamps[step] != clock
    walk.arena[np.uint64(cursor)] = position ^ (first - 1)
    walk.cursors[step] = cursor + ((cursor != 0) & (first | followed))
    walk.stamps[step] = clock


@inline
def _deliver(walk: Walk, start: int, stop: int) -> None:
    arena, clock = walk.arena, walk.registers[CLOCK]
    for position in range(start, stop - 1):
        token = wide(arena[np.uint64(position)])
        followed = arena[np.uint64(position + 1)] & _OPENS == 0
        clock += token == _BORDER
        _offer(walk, _opening(walk, token), position, clock, followed)
        if token & _JOINS:
            arena[position] = token = token & ~(_JOINS | _ONLY_JOINS)
            _offer(walk, np.uint64(token >> _STEP_SHIFT & ~OPENS), position, clock, followed)
    walk.registers[CLOCK] = clock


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
        position, alive = wide(max(occurrence, ~occurrence)), False
        for other in range(_element_start(tokens, position), position):
            item = tokens[other] >> _STEP_SHIFT + 1
            if item >= lowest:
                alive |= is_still_common(walk.stamps, item, walk.registers[CLOCK], opening)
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
        start = stop = _element_start(tokens, wide(occurrence))
        while tokens[start - 1] != _BORDER:
            start -= 1
        opened, alive = 0, False
        for other in range(start, stop):
            opened |= tokens[other] >> _STEP_SHIFT & OPENS
            step = tokens[other] >> _STEP_SHIFT | opened
            alive |= is_still_common(walk.stamps, step, walk.registers[CLOCK], opening)
        if not alive:
            break
    return alive
