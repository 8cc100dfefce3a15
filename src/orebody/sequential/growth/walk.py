"""The depth-first walk over patterns that both growth kernels take.

A pattern is a list of steps. A step is `2 * item + OPENS` if the item opens a new element, and
`2 * item` if it joins the last one: SPAM's S-step and I-step. Children are visited in step order.

A kernel visits a node in three moves: it counts the steps that extend it, calls `branch` to choose
the children, and delivers each child's occurrences (as LCM does) to the room that `branch` set
aside in the arena. The arena is a stack, so it holds only the projections on the current path.
Kernels allocate nothing: they return when a buffer is too short, and resume when called again.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody._base.parallel.signals import advance, stopped

OPENS = 1

# Fields of a node.
PARENT, STEP, COUNT, LENGTH = 0, 1, 2, 3
START, STOP = 4, 5  # Its occurrences.
TOP = 6  # The arena is free from here.
CANDIDATE = 7  # Its node in the tree of candidates.
PREVIOUS = 8  # The step before.
WIDTH = 9  # Items in its last element.
STATES, STATES_END, ZONES = 10, 11, 12  # What a kernel hands down from parent to child.
NODE_FIELDS = 13

# Slots of `Walk.registers`.
N_PENDING, N_FOUND, N_FLUSHED, CLOCK, ARENA_NEEDED, PENDING_NEEDED = range(6)
N_REGISTERS = 6

# Deliveries for a step that was not chosen land below this, which saves a branch.
ARENA_FLOOR = 4
MOST_WORDS = 2**31 - 1
AHEAD = 12  # Occurrences lie far apart in large data, so each is prefetched this many turns early.
HEADROOM = 64  # Words past the top of the arena that a kernel may use without asking.

# A counter holds occurrences in its upper half and sequences in its lower half.
OCCURRENCE = 1 << 32


class Walk(NamedTuple):
    """One thread's buffers."""

    registers: Array
    node: Array  # The node being visited.
    pending: Array  # A stack of nodes.
    found: Array  # Rows of parent, step and count, since the last flush.
    arena: Array
    counters: Array  # By step, with one spare; zero between visits.
    stamps: Array  # By step: the clock when it was last seen, so that a sequence counts once.
    cursors: Array  # By step: where its next occurrence goes; zero if it was not chosen.
    columns: Array  # By item: where its bitmaps are, in a subtree that uses them.
    touched: Array  # The steps whose counter is not zero.
    chosen: Array  # Steps, or nodes of the candidates.


class CandidateTree(NamedTuple):
    """A tree of given patterns to count. Node i has `children[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    children: Array
    steps: Array
    counts: Array  # Filled in by the walk.


class Goal(NamedTuple):
    """What to find: the counts of the candidates or, if there are none, every frequent pattern."""

    min_count: int
    max_len: int
    closed: bool  # Whether to skip patterns from which no closed pattern can grow.
    candidates: CandidateTree


@inline
def take_next(walk: Walk, signal: Array) -> bool:
    """Copy the next pending node to `walk.node`, unless the kernel must return."""
    n_pending = walk.registers[N_PENDING]
    if not n_pending or walk.registers[N_FOUND] == len(walk.found) or stopped(signal):
        return False
    for field in range(NODE_FIELDS):
        walk.node[field] = walk.pending[n_pending - 1, field]
    return True


@inline
def pop_node(walk: Walk, signal: Array) -> None:
    """Take the node being visited off the stack."""
    walk.registers[N_PENDING] -= 1
    if walk.node[LENGTH] == 1:
        advance(signal, walk.node[COUNT])


@inline
def has_room(walk: Walk, arena_needed: int) -> bool:
    walk.registers[ARENA_NEEDED] = arena_needed
    return arena_needed <= len(walk.arena)


@inline
def count_step(walk: Walk, step: np.uint64, amount: int, n_touched: int) -> int:
    """Add to a step's counter, and return how many counters are not zero."""
    before = walk.counters[step]
    walk.counters[step], walk.touched[np.uint64(n_touched)] = before + amount, step
    return n_touched + ((before == 0) & (amount != 0))


@inline
def is_still_common(stamps: Array, key: int, clock: int, opening: int) -> bool:
    """One step of an intersection: whether `key` was met at every tick from `opening` to now."""
    if stamps[key] == clock or (clock != opening and stamps[key] != clock - 1):
        return False
    stamps[key] = clock
    return True


@inline
def _choose_frequent(walk: Walk, min_count: int, n_touched: int) -> int:
    chosen, n = walk.chosen, 0
    for index in range(n_touched):
        step = walk.touched[index]
        chosen[n] = step
        n += walk.counters[np.uint64(step)] & (OCCURRENCE - 1) >= min_count
    stride = 1
    while 9 * stride < n:
        stride = 3 * stride + 1
    while stride:  # Shell sort, since most lists are tiny. The stack reverses the order.
        for index in range(stride, n):
            step, slot = chosen[index], index
            while slot >= stride and chosen[slot - stride] < step:
                chosen[slot] = chosen[slot - stride]
                slot -= stride
            chosen[slot] = step
        stride //= 3
    return n


@inline
def _choose_candidates(walk: Walk, candidates: CandidateTree) -> int:
    """Record the counts of the node's children, and choose those that occur if any goes deeper."""
    node, n, deeper = walk.node[CANDIDATE], 0, False
    for index in range(candidates.offsets[node], candidates.offsets[node + 1]):
        child = candidates.children[index]
        candidates.counts[child] = walk.counters[candidates.steps[child]] & (OCCURRENCE - 1)
        if candidates.counts[child]:
            walk.chosen[n] = child
            n += 1
            deeper |= candidates.offsets[child] < candidates.offsets[child + 1]
    return n * deeper


@inline
def can_grow(walk: Walk, goal: Goal) -> bool:
    offsets, node = goal.candidates.offsets, walk.node[CANDIDATE]
    if len(offsets):
        return offsets[node] < offsets[node + 1]
    return walk.node[LENGTH] < goal.max_len


@inline
def branch(walk: Walk, goal: Goal, n_touched: int, words: int, signal: Array) -> int:
    """Record the node and stack its children, with `words` of the arena for each occurrence.

    Returns how many children await delivery, or -1 if a buffer is short and nothing was done.
    """
    node, registers, counting = walk.node, walk.registers, len(goal.candidates.offsets) > 0
    if counting:
        n = _choose_candidates(walk, goal.candidates)
    else:
        n = _choose_frequent(walk, goal.min_count, n_touched)
    deliver = node[LENGTH] + 1 < goal.max_len
    needed = node[TOP] + HEADROOM
    for index in range(n * deliver):
        step = goal.candidates.steps[walk.chosen[index]] if counting else walk.chosen[index]
        needed += words * ((walk.counters[step] >> 32) + 1)
    registers[PENDING_NEEDED] = registers[N_PENDING] + n
    fits = has_room(walk, needed) and registers[PENDING_NEEDED] <= len(walk.pending)
    if fits:
        pop_node(walk, signal)
        _record(walk)
        for index in range(n):
            choice = walk.chosen[index]
            _stack(
                walk, goal.candidates.steps[choice] if counting else choice, choice, words * deliver
            )
    for index in range(n_touched):
        walk.counters[np.uint64(walk.touched[index])] = 0
    return n * deliver if fits else -1


@inline
def _record(walk: Walk) -> None:
    row = walk.registers[N_FOUND]
    for field in range(COUNT + 1):
        walk.found[row, field] = walk.node[field]
    walk.registers[N_FOUND] = row + 1


@inline
def _stack(walk: Walk, step: int, choice: int, words: int) -> None:
    node, registers, counter = walk.node, walk.registers, walk.counters[step]
    if words and not walk.cursors[step]:  # Two candidates may be equal.
        walk.cursors[step] = node[TOP]
        node[TOP] += words * ((counter >> 32) + 1)
    child = walk.pending[registers[N_PENDING]]
    registers[N_PENDING] += 1
    for field in range(STATES, NODE_FIELDS):
        child[field] = node[field]
    child[PARENT] = registers[N_FLUSHED] + registers[N_FOUND] - 1
    child[STEP], child[PREVIOUS], child[CANDIDATE] = step, node[STEP], choice
    child[COUNT], child[LENGTH] = counter & (OCCURRENCE - 1), node[LENGTH] + 1
    child[WIDTH] = 1 if step & OPENS else node[WIDTH] + 1
    child[START] = child[STOP] = walk.cursors[step]
    child[TOP] = node[TOP]


@inline
def end_delivery(walk: Walk, n_children: int) -> None:
    """Record where each child's occurrences end, and clear the cursors."""
    last = walk.registers[N_PENDING]
    for row in range(last - n_children, last):
        walk.pending[row, STOP] = walk.cursors[walk.pending[row, STEP]]
        walk.pending[row, TOP] = walk.node[TOP]
    for row in range(last - n_children, last):
        walk.cursors[walk.pending[row, STEP]] = 0
