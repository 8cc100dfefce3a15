"""The vertical bitmaps of SPAM (Ayres et al., 2002), which take over from PrefixSpan's projections.

A *column* has a bit for each element of each sequence, so counting a step takes one `and` for 64
elements of eight sequences. SPAM keeps columns over the whole data. Here they are made from one
node's projection, once that is dense, and serve that node's subtree. As in SPAM, a node tries only
the steps that were frequent for its parent.

A column is a run of *blocks*, one for every eight sequences. Lane i of a block's vector j holds
elements 64j to 64j + 63 of its sequence i. Element 0 is the one where the projection begins.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline
from orebody._base.simd import VECTOR_BYTES, bits, load, popcount, reinterpret, splat, store
from orebody.sequential.growth.walk import (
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
    ZONES,
    Goal,
    Walk,
    count_step,
)

# A node in such a subtree has these set. `STATES` locates two columns of its parent: where its
# matches end, and the elements after the first of those. `START:STOP` lists its parent's steps.
COLUMN_WORDS, BLOCK_WORDS = STATES_END, ZONES

LANES = VECTOR_BYTES // 4  # Arena words in a vector.

# Columns pay while most of their lanes are in use. Few columns pay for longer.
_SPARSEST, _SPARSEST_COLUMNS = 12, 128
_MOST_VECTORS = 16  # In a block. Deep nodes pay for them all, however short their suffixes are.


@inline
def aligned(words: int) -> int:
    return (words + LANES - 1) & -LANES


@inline
def words_if_dense(walk: Walk, goal: Goal, n_touched: int, n_tokens: int) -> int:
    """The most room that columns for the node's children are worth; 0 if they would not pay."""
    n, count = 0, wide(walk.node[COUNT])
    for step in walk.touched[:n_touched]:
        n += walk.counters[step] & (OCCURRENCE - 1) >= goal.min_count
    dense = count * n <= goal.min_count * (_SPARSEST * n + _SPARSEST_COLUMNS)
    if not n or not dense or len(goal.candidates.offsets):
        return 0
    # A child may read about as many vectors as it would have read tokens.
    n_blocks = aligned(2 * count) // LANES
    vectors = min(goal.min_count * (n_tokens // count) // (n * n_blocks), _MOST_VECTORS)
    return (n + 2) * n_blocks * LANES * max(1, min(vectors, 1 + n_tokens // count // 8)) + n


@inline
def clear_columns(walk: Walk, n_children: int, n_elements: int, at: int, room: int) -> int:
    """Lay out the node's two columns and an empty one for each child's item, if there is room.

    Returns where they end, or 0.
    """
    node, last = walk.node, walk.registers[N_PENDING]
    block = LANES * ((n_elements + 63) >> 6)
    width = aligned(2 * node[COUNT]) // LANES * block
    end = at + (n_children + 2) * width
    if end + n_children > at + room:
        return 0
    node[COLUMN_WORDS], node[BLOCK_WORDS] = width, block
    for index in range(n_children):
        walk.columns[walk.pending[last - 1 - index, STEP] >> 1] = at + (index + 2) * width
    for word in range(at, end):
        walk.arena[np.uint64(word)] = 0
    for start in range(at + width, at + 2 * width, block):
        for offset in range(0, block, LANES):  # Every element but the first.
            store(walk.arena, start + offset, reinterpret(splat(-1 - (offset == 0)), np.int32))
    return end


@inline
def set_bit(walk: Walk, column: int, sequence: int, element: int) -> None:
    vector = column + (sequence >> 3) * walk.node[BLOCK_WORDS] + (element >> 6) * LANES
    walk.arena[np.uint64(vector + 2 * (sequence & 7) + (element >> 5 & 1))] |= 1 << (element & 31)


@inline
def hand_down(walk: Walk, n_children: int, states: int, steps: int) -> None:
    """Tell the new children where their parent's columns are, and list their steps at `steps`."""
    node, last = walk.node, walk.registers[N_PENDING]
    for index in range(n_children):
        child = walk.pending[last - 1 - index]
        walk.arena[steps + index] = child[STEP]
        child[COLUMN_WORDS], child[BLOCK_WORDS] = node[COLUMN_WORDS], node[BLOCK_WORDS]
        child[STATES], child[START] = states, steps
        child[STOP] = child[TOP] = steps + n_children


@inline
def _common(arena: Array, first: int, second: int) -> Any:
    """The bits that two vectors of the arena share."""
    return reinterpret(load(arena, first) & load(arena, second), np.int64)


@inline
def _after_first(ends: Any, begun: Any) -> tuple[Any, Any]:
    """The bits past the first of `ends`, and which lanes have met one, given those that had."""
    after = ~(ends ^ (ends - 1)) | begun
    return after, (after | ends) >> 63


@inline
def _ends(walk: Walk, step: int, offset: int) -> Any:
    """Part of the column of where the parent's pattern ends once `step` is added to it."""
    room = walk.node[STATES] + (step & OPENS) * walk.node[COLUMN_WORDS]
    column = walk.columns[step >> 1]
    return _common(walk.arena, room + offset, column + offset)


@inline
def is_redundant(walk: Walk) -> bool:
    """Whether taking a sibling's step first would lose none of the node's matches."""
    node, own = walk.node, wide(walk.node[STEP])
    for other in walk.arena[node[START] : node[STOP]]:
        before, beside = own & OPENS == OPENS, other < own and (other ^ own) & OPENS == 0
        block = wide(0)
        while (before or beside) and block < node[COLUMN_WORDS]:
            begun = splat(0)
            for offset in range(block, block + node[BLOCK_WORDS], LANES):
                ends, others = _ends(walk, own, offset), _ends(walk, wide(other), offset)
                after, begun = _after_first(others, begun)
                before &= bits(ends & ~after != 0) == 0
                beside &= bits(ends & ~others != 0) == 0
            block += node[BLOCK_WORDS]
        if before or beside:
            return True
    return False


@inline
def _count(walk: Walk, room: int, column: int) -> int:
    """How many sequences have a bit in both columns."""
    arena, block_words, count = walk.arena, wide(walk.node[BLOCK_WORDS]), 0
    block, width = wide(0), walk.node[COLUMN_WORDS]
    if block_words == LANES:  # The usual case, in a loop that the compiler can unroll.
        for block in range(0, width, LANES):
            count += popcount(bits(_common(arena, room + block, column + block) != 0))
        return count
    while block < width:
        both = _common(arena, room + block, column + block)
        for offset in range(block + LANES, block + block_words, LANES):
            both |= _common(arena, room + offset, column + offset)
        count += popcount(bits(both != 0))
        block += block_words
    return count


@inline
def count_steps(walk: Walk, at: int, joining: bool) -> int:
    """Write the node's two columns at `at`, and count the steps that may extend it."""
    node, arena, n = walk.node, walk.arena, wide(0)
    own, width, block_words = wide(node[STEP]), wide(node[COLUMN_WORDS]), wide(node[BLOCK_WORDS])
    room, column = node[STATES] + (own & OPENS) * width, wide(walk.columns[own >> 1])
    begun, block_end = splat(0), block_words
    for offset in range(0, width, LANES):
        if offset == block_end:
            begun, block_end = splat(0), block_end + block_words
        ends = _common(arena, room + offset, column + offset)
        after, begun = _after_first(ends, begun)
        store(arena, at + offset, reinterpret(ends, np.int32))
        store(arena, at + width + offset, reinterpret(after, np.int32))
    for step in arena[node[START] : node[STOP]]:
        column = wide(walk.columns[step >> 1])
        if step & OPENS:
            n = count_step(walk, np.uint64(step), _count(walk, at + width, column), n)
        if joining and step > own and (step ^ own) & OPENS == 0:
            n = count_step(walk, np.uint64(step & ~OPENS), _count(walk, at, column), n)
    return n
