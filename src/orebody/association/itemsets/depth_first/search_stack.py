"""The state of a depth-first search for itemsets, and the steps that such searches share.

All of it lives in arrays, so a kernel can return after any step and later carry on. That is how
buffers grow, limits are checked and `explain=True` watches the run.

The search does not write itemsets. It logs changes to its path, in which a *perfect extension*,
an item that every basket of the itemset holds, is marked optional. One entry with p optional items
stands for 2^p itemsets, so their number is known long before `families.expand` lists them.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline

ALL, CLOSED, MAXIMAL = range(3)

# Why a kernel returned.
FINISHED, PAUSED, LISTS_FULL, ARENA_FULL = range(4)

# Slots of `Stack.state`. LOGGED is how much of the path the log already holds.
DEPTH, N_RECORDS, LOGGED, RESULTS, NODES = range(5)

# Columns of `Stack.frames`. A frame is one itemset, `path[:LENGTH]`, of which SIZE items are not
# optional. `lists[FIRST:END]` are its frequent extensions, and NEXT is the one to try next.
# `lists[START:FIRST]` are frequent too, but belong to earlier branches. TOP is where free room
# starts in the miner's arena. Columns from OWN on are the miner's.
START, FIRST, NEXT, END, LENGTH, SIZE, TOP, OWN = range(8)

# An entry of `Stack.lists` is `count << 32 | item`, so that entries sort by count.
ITEM_BITS = 2**32 - 1

PADDING = 16  # A vector's lanes: whole vectors are read and written.

_RECORDS_A_PAUSE = 1 << 15
_COUNTLESS = 2.0**40


class Query(NamedTuple):
    min_count: int
    kind: int
    min_len: int
    max_len: int


class Stack(NamedTuple):
    state: Array
    frames: Array
    lists: Array
    path: Array  # Optional items are negated.
    records: Array  # Rows of (position in the path, item, count); count 0 only extends the path.
    tally: Array  # A counter for each item, zero between steps.
    place: Array  # Where each item's data lies in the miner's arena.


def new_stack(n_items: int, longest: int) -> Stack:
    """Room to search items 1 to `n_items` in baskets of at most `longest` items."""
    return Stack(
        np.zeros(NODES + 1, np.int64),
        np.zeros((longest + 2, OWN + 2), np.int64),
        np.empty(4 * n_items + 512, np.int64),
        np.zeros(longest + 1, np.int32),
        np.empty((_RECORDS_A_PAUSE + longest, 3), np.int32),
        np.zeros(n_items + 2 + PADDING, np.uint32),
        np.zeros(n_items + 2, np.uint32),
    )


@inline
def next_step(stack: Stack) -> int:
    """Leave finished frames. Return why the kernel must return, or -1 if it can take a step."""
    frames, depth = stack.frames, stack.state[DEPTH]
    while frames[depth, NEXT] == frames[depth, END]:
        if depth == 0:
            return FINISHED
        depth -= 1
    stack.state[DEPTH] = depth
    if stack.state[N_RECORDS] >= _RECORDS_A_PAUSE:
        return PAUSED
    return LISTS_FULL if frames[depth, END] + len(stack.tally) > len(stack.lists) else -1


@inline
def enter(stack: Stack, first: int, end: int, optional: bool) -> None:
    """Open the frame of the next extension, whose own frequent extensions are `lists[first:end]`.

    The perfect ones move to the path, and the others are sorted, rarest first.
    """
    frames, lists, depth = stack.frames, stack.lists, stack.state[DEPTH]
    entry, length = lists[frames[depth, NEXT]], frames[depth, LENGTH]
    frames[depth, NEXT] += 1
    stack.state[LOGGED] = min(stack.state[LOGGED], length)
    stack.path[length] = entry & ITEM_BITS
    length += 1
    _sort(lists, first, end)
    while end > first and lists[end - 1] >> 32 == entry >> 32:
        end -= 1
        stack.path[length] = (lists[end] & ITEM_BITS) * (-1 if optional else 1)
        length += 1
    child = stack.state[DEPTH] = depth + 1
    frames[child, START], frames[child, TOP] = frames[depth, END], frames[depth, TOP]
    frames[child, FIRST], frames[child, NEXT], frames[child, END] = first, first, end
    frames[child, LENGTH] = length
    frames[child, SIZE] = frames[depth, SIZE] + 1 if optional else length


@inline
def worth_extending(stack: Stack, query: Query) -> bool:
    """Whether the top frame can lead to an itemset of a wanted length; if not, close it."""
    frames, depth = stack.frames, stack.state[DEPTH]
    n = frames[depth, END] - frames[depth, FIRST]
    if n and frames[depth, SIZE] < query.max_len and frames[depth, LENGTH] + n >= query.min_len:
        return True
    frames[depth, NEXT] = frames[depth, END]
    return False


@inline
def log_family(stack: Stack, query: Query, count: int) -> None:
    """Log the top frame's itemset, with and without each of its optional items."""
    state, records = stack.state, stack.records
    length, size = stack.frames[state[DEPTH], LENGTH], stack.frames[state[DEPTH], SIZE]
    if length < query.min_len or size > query.max_len:
        return
    results, nodes = _family_size(length - size, query.min_len - size, query.max_len - size)
    n = state[N_RECORDS]
    for position in range(state[LOGGED], length):
        records[n, 0], records[n, 1], records[n, 2] = position, stack.path[position], 0
        nodes += stack.path[position] > 0
        n += 1
    records[n - 1, 2] = count
    state[N_RECORDS], state[LOGGED] = n, length
    state[RESULTS] += results
    state[NODES] += nodes


@inline
def _family_size(n: int, least: int, most: int) -> tuple[int, int]:
    """The ways to pick `least` to `most` of `n` items, and the store nodes that list them."""
    results, nodes, ways = 1.0 if least <= 0 else 0.0, 0.0, 1.0
    for picked in range(1, min(n, most) + 1):
        # A pick of fewer than `least` is a node only if enough items follow it to get there.
        ways = ways * (n - max(least, picked) + (picked if picked <= least else 1)) / picked
        if ways > _COUNTLESS:
            return int(_COUNTLESS), int(_COUNTLESS)
        nodes += ways
        results += ways if picked >= least else 0.0
    return int(results), int(nodes)


@inline
def _sort(values: Array, first: int, end: int) -> None:
    """Shell's sort, which on the usual short list is an insertion sort."""
    gap = 1
    while gap < (end - first) >> 3:
        gap = 3 * gap + 1
    while gap:
        for position in range(first + gap, end):
            value, hole = values[position], position
            while hole - gap >= first and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
        gap //= 3
