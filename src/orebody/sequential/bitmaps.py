"""The vertical bitmaps of SPAM (Ayres et al., 2002), which take over from PrefixSpan's projections.

A *column* holds a 64-bit word for each sequence, with a bit for each element. Counting a step is
then one `and` and one comparison for eight sequences. SPAM keeps columns over the whole data. Here
they are made from one node's projection, once that is dense and its suffixes fit in a word, and
serve that node's subtree. As in SPAM, a node tries only the steps that were frequent for its
parent.

A node in such a subtree has `COLUMN_WORDS` set. `STATES` locates two columns of its parent: where
its matches end, and the elements after the first of those. `START` and `STOP` bound its parent's
steps.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline
from orebody._base.simd import VECTOR_BYTES, bits, load, popcount, reinterpret, store
from orebody.sequential.walk import (
    COUNT,
    N_PENDING,
    OCCURRENCE,
    OPENS,
    START,
    STATES,
    STATES_END,
    STEP,
    STOP,
    TOP,
    Goal,
    Walk,
    tally,
    wide,
)

COLUMN_WORDS = STATES_END
LANES = VECTOR_BYTES // 4
MOST_ELEMENTS = 64

# Columns pay while most of their words are in use. Few columns pay for longer.
_SPARSEST, _SPARSEST_COLUMNS = 12, 128


@inline
def aligned(words: int) -> int:
    return (words + LANES - 1) & -LANES


@inline
def words_if_dense(walk: Walk, goal: Goal, n_touched: int) -> int:
    """The room that columns for the node's children take, or 0 if they would not pay."""
    n = 0
    for step in walk.touched[:n_touched]:
        n += walk.tallies[step] & (OCCURRENCE - 1) >= goal.min_count
    dense = walk.node[COUNT] * n <= goal.min_count * (_SPARSEST * n + _SPARSEST_COLUMNS)
    if not n or not dense or len(goal.guide.offsets):
        return 0
    return (n + 2) * aligned(2 * walk.node[COUNT]) + n


@inline
def clear_columns(walk: Walk, n_children: int, at: int) -> int:
    """Lay out the node's own two columns and an empty one for each child's item; give their end."""
    width, last = aligned(2 * walk.node[COUNT]), walk.registers[N_PENDING]
    for index in range(n_children):
        walk.columns[walk.pending[last - 1 - index, STEP] >> 1] = at + (index + 2) * width
    end = at + (n_children + 2) * width
    for word in range(at, end):
        walk.arena[np.uint64(word)] = 0
    for word in range(at + width, at + 2 * width):
        walk.arena[np.uint64(word)] = -2 + (word & 1)  # Every element but the pattern's own.
    return end


@inline
def set_bit(arena: Array, column: int, sequence: int, element: int) -> None:
    arena[np.uint64(column + 2 * sequence + (element >> 5))] |= 1 << (element & 31)


@inline
def hand_down(walk: Walk, n_children: int, states: int, width: int, steps: int) -> None:
    """Tell the new children where their parent's columns are, and list their steps at `steps`."""
    last = walk.registers[N_PENDING]
    for index in range(n_children):
        child = walk.pending[last - 1 - index]
        walk.arena[steps + index] = child[STEP]
        child[STATES], child[COLUMN_WORDS] = states, width
        child[START], child[STOP], child[TOP] = steps, steps + n_children, steps + n_children


@inline
def _words(arena: Array, at: int) -> Any:
    return reinterpret(load(arena, at), np.int64)


@inline
def _after_first(ends: Any) -> Any:
    return ~(ends ^ (ends - 1))


@inline
def _ends(walk: Walk, step: int, offset: int) -> Any:
    """Part of the column of where the parent's pattern ends once `step` is added to it."""
    room = walk.node[STATES] + (step & OPENS) * walk.node[COLUMN_WORDS]
    return _words(walk.arena, room + offset) & _words(walk.arena, walk.columns[step >> 1] + offset)


@inline
def is_redundant(walk: Walk) -> bool:
    """Whether taking a sibling's step first would lose none of the node's matches."""
    own = wide(walk.node[STEP])
    for other in walk.arena[walk.node[START] : walk.node[STOP]]:
        before, beside = own & OPENS == OPENS, other < own and (other ^ own) & OPENS == 0
        offset = 0
        while (before or beside) and offset < walk.node[COLUMN_WORDS]:
            ends, others = _ends(walk, own, offset), _ends(walk, wide(other), offset)
            before &= bits(ends & ~_after_first(others) != 0) == 0
            beside &= bits(ends & ~others != 0) == 0
            offset += LANES
        if before or beside:
            return True
    return False


@inline
def _count(arena: Array, room: int, column: int, width: int) -> int:
    count = 0
    for offset in range(0, width, LANES):
        count += popcount(bits(_words(arena, room + offset) & _words(arena, column + offset) != 0))
    return count


@inline
def tally_steps(walk: Walk, at: int, joining: bool) -> int:
    """Write the node's two columns at `at`, and tally the steps that may extend it."""
    node, arena, n = walk.node, walk.arena, wide(0)
    own, width = wide(node[STEP]), wide(node[COLUMN_WORDS])
    for offset in range(0, width, LANES):
        ends = _ends(walk, own, wide(offset))
        store(arena, at + offset, reinterpret(ends, np.int32))
        store(arena, at + width + offset, reinterpret(_after_first(ends), np.int32))
    for step in arena[node[START] : node[STOP]]:
        column = wide(walk.columns[step >> 1])
        if step & OPENS:
            n = tally(walk, np.uint64(step), _count(arena, at + width, column, width), n)
        if joining and step > own and (step ^ own) & OPENS == 0:
            n = tally(walk, np.uint64(step & ~OPENS), _count(arena, at, column, width), n)
    return n
