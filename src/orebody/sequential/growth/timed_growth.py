"""Pattern growth under any mix of min_gap, max_gap, window and max_span.

The constraints are those of Srikant and Agrawal (1996), with the span of Tan, Steinbach and Kumar.
Growth follows Pei, Han and Wang (2007), except that no occurrence is ever matched twice:

- A *state* is a shortest run of events that holds the pattern's last element, in some match.
- Each state opens a *zone*, the events where a next element may lie: from a floor to a ceiling,
  with a limit that the span sets on all that follows.

Taking the later of two matches, element by element, gives another match. So the latest zone that
starts before an element also reaches furthest, and is the only one worth trying. A visit therefore
scans each event once, however many matches overlap, and is linear in the length of a sequence.

Under `adjacent`, an element's interval must start at its zone's floor. So a state opens a zone at
each time where its interval may end: one, unless a window lets the interval stretch.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.simd import prefetch
from orebody.patterns.grouping import grouped
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.reach import (
    AFTER,
    ELEMENT_END,
    ELEMENT_START,
    GAP_END,
    SEQUENCE,
    SPAN_END,
    WINDOW_END,
    WINDOW_START,
    reach_table,
)
from orebody.sequential.growth.walk import (
    AHEAD,
    CLOCK,
    LENGTH,
    N_PENDING,
    OCCURRENCE,
    OPENS,
    START,
    STATES,
    STATES_END,
    STEP,
    STOP,
    TOP,
    WIDTH,
    ZONES,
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

# Records in the arena. A stretch is a run of events to scan for steps of one kind; its tag
# is twice its sequence, plus OPENS if those steps open an element.
_FIRST, _LAST, _ZONE, _STATE_WORDS = 0, 1, 2, 3
_FLOOR, _CEILING, _LIMIT, _ZONE_WORDS = 0, 1, 2, 3
_FROM, _TO, _TAG, _STRETCH_WORDS = 0, 1, 3, 4
_WORDS_A_STATE = _STATE_WORDS + 2 * _ZONE_WORDS + 2 * _STRETCH_WORDS


class Timeline(NamedTuple):
    """Events with their `reach_table`. Item i occurs at `occurrences[starts[i]:stops[i]]`."""

    starts: Array
    stops: Array
    occurrences: Array
    items: Array
    reach: Array
    sequence_starts: Array
    windowed: bool
    gapped: bool
    spanned: bool
    adjacent: bool


def lay_out(events: Events, timing: Timing) -> Timeline:
    offsets, occurrences = grouped(events.items, events.n_items)
    flags = timing.window > 0, timing.contiguous, timing.max_span is not None, timing.adjacent
    table = reach_table(events, timing)
    return Timeline(
        offsets[:-1], offsets[1:], occurrences, events.items, table, events.starts, *flags
    )


@kernel
def grow(line: Timeline, goal: Goal, walk: Walk, signal: Array) -> None:
    """Visit the pending nodes and all that grow from them."""
    node = walk.node
    while take_next(walk, signal):
        start = stop = zones = n_touched = wide(0)
        if can_grow(walk, goal):
            if not _find_states(line, walk):
                return
            always = _always_within(line, walk) if goal.closed else 0
            if always < 0 or (goal.closed and _always_preceded(line, walk)):
                pop_node(walk, signal)
                continue
            zones = wide(node[TOP])
            n_zones = _most_zones(line, walk)
            start = zones + _ZONE_WORDS * n_zones
            if line.adjacent and not has_room(walk, start + 2 * _STRETCH_WORDS * n_zones):
                return
            stop = _find_stretches(line, walk, start, always == 0)
            node[TOP] = stop
            n_touched = _count_steps(line, walk, start, stop)
        n_children = branch(walk, goal, n_touched, _STATE_WORDS, signal)
        if n_children < 0:
            return
        if n_children:
            _deliver(line, walk, start, stop)
            end_delivery(walk, n_children)
            _hand_down_zones(walk, n_children, zones)


@inline
def _hand_down_zones(walk: Walk, n_children: int, zones: int) -> None:
    """Children that open an element lie in the new zones; the others stay in the old ones."""
    for row in range(walk.registers[N_PENDING] - n_children, walk.registers[N_PENDING]):
        if walk.pending[row, STEP] & OPENS:
            walk.pending[row, ZONES] = zones


@inline
def _write(arena: Array, at: int, first: int, second: int, third: int) -> int:
    arena[np.uint64(at)], arena[np.uint64(at + 1)], arena[np.uint64(at + 2)] = first, second, third
    return at + 3


@inline
def _prefetch_reach(line: Timeline, arena: Array, state: int, stop: int) -> None:
    event = arena[np.uint64(min(state + AHEAD * _STATE_WORDS, stop - _STATE_WORDS))]
    prefetch(line.reach, event * line.reach.shape[1])


@inline
def _stretch_events(line: Timeline, arena: Array, stretch: int, stop: int) -> range:
    upcoming = min(stretch + AHEAD * _STRETCH_WORDS, stop - _STRETCH_WORDS)
    prefetch(line.items, arena[np.uint64(upcoming + _FROM)])
    return range(wide(arena[np.uint64(stretch + _FROM)]), arena[np.uint64(stretch + _TO)])


@inline
def _find_states(line: Timeline, walk: Walk) -> bool:
    """Point the node at its states. False if the arena is too short for the visit."""
    node = walk.node
    merging = line.windowed and not node[STEP] & OPENS
    most = node[STOP] - node[START] + (node[STATES_END] - node[STATES]) * merging
    if node[LENGTH] > 1:
        most //= _STATE_WORDS
    if not has_room(walk, node[TOP] + _WORDS_A_STATE * most):
        return False
    if node[LENGTH] == 1:
        _first_states(line, walk)
    elif merging:
        _widened_states(line, walk)
    else:
        node[STATES], node[STATES_END] = node[START], node[STOP]
    return True


@inline
def _first_states(line: Timeline, walk: Walk) -> None:
    """A first item may lie anywhere: its zones are whole sequences."""
    node, arena = walk.node, walk.arena
    node[ZONES] = free = wide(node[TOP])
    node[STATES] = state = free + _ZONE_WORDS * (node[STOP] - node[START])
    end, occurrences = wide(0), line.occurrences[node[START] : node[STOP]]
    for index, event in enumerate(occurrences):
        upcoming = occurrences[min(index + AHEAD, len(occurrences) - 1)]
        prefetch(line.reach, upcoming * line.reach.shape[1])
        if event >= end:
            owner = line.reach[event, SEQUENCE]
            end = line.sequence_starts[owner + 1]
            free = _write(arena, free, line.sequence_starts[owner], end, end)
        state = _write(arena, state, wide(event), wide(event), free - _ZONE_WORDS)
    node[STATES_END] = node[TOP] = state


@inline
def _earliest_zone_above(walk: Walk, zone: int, field: int, event: int) -> int:
    """Gallop back from `zone`, whose `field` is past `event`, to the first zone where it is."""
    stride, rising = _ZONE_WORDS, True
    while stride >= _ZONE_WORDS:
        above = zone - stride >= walk.node[ZONES] and walk.arena[zone - stride + field] > event
        if above:
            zone -= stride
        rising &= above
        stride = stride * 2 if rising else stride // 2
    return zone


@inline
def _widened_states(line: Timeline, walk: Walk) -> None:
    """Merge the parent's states with the occurrences of an item that joins their element."""
    node, arena = walk.node, walk.arena
    state, occurrence, free = wide(node[STATES]), wide(node[START]), wide(node[TOP])
    state_first = item_at = previous = wide(-1)
    while state < node[STATES_END] or occurrence < node[STOP]:
        if occurrence == node[STOP] or (
            state < node[STATES_END] and arena[state + _LAST] < arena[occurrence]
        ):
            state_first, last = wide(arena[state + _FIRST]), wide(arena[state + _LAST])
            state += _STATE_WORDS
        else:
            _prefetch_reach(line, arena, occurrence, node[STOP])
            item_at = last = wide(arena[occurrence])
            occurrence += _STATE_WORDS
        first = min(state_first, item_at)
        if first == previous or last >= line.reach[first, WINDOW_END]:
            continue
        previous, zone = first, wide(arena[state - _STATE_WORDS + _ZONE])
        if arena[zone + _FLOOR] > first:
            zone = _earliest_zone_above(walk, zone, _FLOOR, first) - _ZONE_WORDS
        if zone >= node[ZONES] and last < arena[zone + _CEILING]:
            free = _write(arena, free, first, last, zone)
    node[STATES], node[STATES_END], node[TOP] = node[TOP], free, free


@inline
def _interval(line: Timeline, walk: Walk, state: int) -> tuple[int, int, int]:
    """Under `adjacent`: where a state's interval starts, and the range where it may end.

    The range stops where the next state's starts, since that one reaches further.
    """
    node, arena, reach = walk.node, walk.arena, line.reach
    zone, is_first = arena[state + _ZONE], node[LENGTH] == node[WIDTH]
    start = wide(arena[state + _FIRST] if is_first else arena[zone + _FLOOR])
    low, high = reach[arena[state + _LAST], ELEMENT_END], arena[zone + _CEILING]
    if state + _STATE_WORDS < node[STATES_END]:
        high = min(high, arena[state + _STATE_WORDS + _LAST])
    return start, wide(low), wide(min(high, reach[start, WINDOW_END], len(reach) - 1) + 1)


@inline
def _most_zones(line: Timeline, walk: Walk) -> int:
    """A bound on the zones that the node's states open, and at least one for each state."""
    node = walk.node
    n = wide(node[STATES_END] - node[STATES]) // _STATE_WORDS
    for state in range(node[STATES], node[STATES_END] * line.adjacent, _STATE_WORDS):
        _, low, high = _interval(line, walk, state)
        n += max(high - low - 1, 0)
    return n


@inline
def _find_stretches(line: Timeline, walk: Walk, stretch: int, may_open: bool) -> int:
    """Write the states' zones at the top of the arena, and from `stretch` on, what to scan."""
    node, arena, reach = walk.node, walk.arena, line.reach
    free, open_stretch = wide(node[TOP]), wide(0)
    scanned = old_ceiling = old_limit = wide(0)
    for state in range(node[STATES], node[STATES_END], _STATE_WORDS):
        _prefetch_reach(line, arena, state, node[STATES_END])
        first, last = wide(arena[state + _FIRST]), wide(arena[state + _LAST])
        zone, tag = wide(arena[state + _ZONE]), 2 * reach[first, SEQUENCE]
        low, high = last + 1, wide(min(reach[first, WINDOW_END], arena[zone + _CEILING]))
        if line.windowed:
            earliest = _earliest_zone_above(walk, zone, _CEILING, last)
            low = max(scanned, reach[last, WINDOW_START], arena[earliest + _FLOOR])
        if low < high:
            arena[stretch + _TAG], scanned = tag, high
            stretch = _write(arena, stretch, low, high, zone) + 1

        limit = wide(min(arena[zone + _LIMIT], reach[first, SPAN_END]))
        start, low = first, wide(reach[last, AFTER])
        high = low + 1
        if line.adjacent:
            start, low, high = _interval(line, walk, state)
        for floor in range(low, high * may_open):
            ceiling = min(reach[start, GAP_END], limit)
            if line.adjacent:
                ceiling = min(ceiling, reach[floor, WINDOW_END])
                is_new = reach[floor - 1, AFTER] == floor
            else:
                is_new = ceiling != old_ceiling or limit != old_limit
            if is_new and floor < ceiling:
                arena[open_stretch + _TO] = min(arena[open_stretch + _TO], floor)
                arena[stretch + _TAG], open_stretch = tag + OPENS, stretch
                stretch = _write(arena, stretch, floor, ceiling, free) + 1
                free = _write(arena, free, floor, ceiling, limit)
                old_ceiling, old_limit = ceiling, limit
    return stretch


@inline
def _count_steps(line: Timeline, walk: Walk, start: int, stop: int) -> int:
    arena, stamps, n = walk.arena, walk.stamps, wide(0)
    clock, after_last = walk.registers[CLOCK] + 1, walk.node[STEP] + 1
    for stretch in range(start, stop, _STRETCH_WORDS):
        tag = arena[np.uint64(stretch + _TAG)]
        opens, stamp = tag & OPENS, clock + (tag >> 1)
        lowest = 0 if opens else after_last  # An element takes its items in order.
        for event in _stretch_events(line, arena, stretch, stop):
            item = line.items[np.uint64(event)]
            step, allowed = np.uint64(2 * item + opens), 2 * item >= lowest
            n = count_step(walk, step, (OCCURRENCE + (stamps[step] != stamp)) * allowed, n)
            stamps[step] = stamp
    walk.registers[CLOCK] = clock + len(line.sequence_starts)
    return n


@inline
def _deliver(line: Timeline, walk: Walk, start: int, stop: int) -> None:
    arena, cursors = walk.arena, walk.cursors
    for stretch in range(start, stop, _STRETCH_WORDS):
        opens, zone = arena[stretch + _TAG] & OPENS, wide(arena[stretch + _ZONE])
        for event in _stretch_events(line, arena, stretch, stop):
            item = line.items[np.uint64(event)]
            step = np.uint64(2 * item + opens)
            cursor = wide(cursors[step])
            _write(arena, cursor, event, event, zone)
            cursors[step] = cursor + _STATE_WORDS * (cursor != 0)


@inline
def _always_within(line: Timeline, walk: Walk) -> int:
    """How many further items lie within every state; -1 if one of them sorts before the last.

    Adding such an item loses no match. So nothing closed grows from this node if the item can no
    longer be added, and nothing closed opens a new element before adding it.
    """
    node, arena, reach = walk.node, walk.arena, line.reach
    opening, earlier, later = walk.registers[CLOCK] + 1, 0, 0
    for state in range(node[STATES], node[STATES_END], _STATE_WORDS):
        walk.registers[CLOCK] += 1
        earlier, later = -node[WIDTH], 0
        start = reach[arena[state + _FIRST], ELEMENT_START]
        for item in line.items[start : reach[arena[state + _LAST], ELEMENT_END]]:
            if is_still_common(walk.stamps, item, walk.registers[CLOCK], opening):
                later += item > node[STEP] >> 1
                earlier += item <= node[STEP] >> 1
        if not earlier + later:
            break
    return -1 if earlier else later


@inline
def _always_preceded(line: Timeline, walk: Walk) -> bool:
    """Whether one item could be an element just before a newly opened one, in every match."""
    node, arena = walk.node, walk.arena
    moves_start = line.spanned and node[LENGTH] == 1
    if line.windowed or line.gapped or moves_start or not node[STEP] & OPENS:
        return False
    opening, alive, zone = walk.registers[CLOCK] + 1, False, -1
    for state in range(node[STATES], node[STATES_END], _STATE_WORDS):
        if arena[state + _ZONE] == zone:  # It has all the room of the state before, and more.
            continue
        walk.registers[CLOCK] += 1
        zone, alive = arena[state + _ZONE], False
        event = arena[zone + _FLOOR]
        while line.reach[event, AFTER] <= arena[state + _FIRST]:
            alive |= is_still_common(walk.stamps, line.items[event], walk.registers[CLOCK], opening)
            event += 1
        if not alive:
            break
    return alive
