"""FP-growth (Han, Pei and Yin, 2000).

The baskets go into a prefix tree with their items by falling count, ties in alphabetical order.
The paths above an item's nodes make its conditional tree, which is mined in the same way; a tree
that is a single path gives all its combinations with no more counting. A step costs the total
length of those paths, and a tree takes 16 bytes a node. It suits many baskets that are much alike.

Unlike the paper, a tree is built item by item, not basket by basket. No child is then searched
for, and an item's nodes lie side by side, so they need no links. A path in the first tree is read
from a basket that follows it, which is quicker than climbing through so large a tree.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import prefetch
from orebody.association.itemsets.depth_first.projection import (
    Projection,
    gather,
    list_tallied,
    project_all,
)
from orebody.association.itemsets.depth_first.ranks import RankedBaskets
from orebody.association.itemsets.depth_first.search import Miner, doubled
from orebody.association.itemsets.depth_first.search_stack import (
    ARENA_FULL,
    DEPTH,
    END,
    FIRST,
    ITEM_BITS,
    NEXT,
    OWN,
    PAUSED,
    SIZE,
    TOP,
    Query,
    Stack,
    enter,
    log_family,
    next_step,
    worth_extending,
)

# Columns of a tree's nodes. A root's item is 0. CHILD is the child that was added last.
PARENT, ITEM, COUNT, CHILD = range(4)

# A frame's own columns: whether its tree is one path, and the last node not yet mined.
SINGLE_PATH, LAST_NODE = OWN, OWN + 1

_FIRST_ARENA = 1 << 15


class FPTree(NamedTuple):
    """The items above node i start at `entries[paths[i]]`, and end in 0."""

    nodes: Array
    last_nodes: Array  # The last node of each item.
    entries: Array
    paths: Array


class _Scratch(NamedTuple):
    nodes: Array  # The conditional trees of the open frames.
    paths: Array  # The items of one item's prefix paths, each path ending in 0.
    weights: Array  # Each path's count.
    tids: Array  # The paths that hold each item, item by item.
    tips: Array  # The node that each path has reached in the tree being built.


class FPGrowth(Miner):
    def __init__(self, items: RankedBaskets, query: Query) -> None:
        super().__init__(items, query)
        # Items are numbered in reverse alphabetical order, so that sorted entries break ties so.
        by_number = np.append(0, np.argsort(-items.codes[1:]) + 1)
        self.codes, self.numbers = items.codes[by_number], np.argsort(by_number)
        rows, most = project_all(items, self.numbers, whole=False), items.counts.sum() + 1
        nodes, last_nodes = np.zeros((most, 4), np.uint32), np.zeros(len(self.codes), np.int64)
        self.tree = FPTree(nodes, last_nodes, rows.entries, np.empty(most, np.uint32))
        self.n_nodes = _build_first_tree(self.tree, rows, self.numbers, np.zeros_like(rows.entries))

    def for_one_thread(self) -> Self:
        miner = super().for_one_thread()
        miner.scratch = _scratch(np.empty((_FIRST_ARENA, 4), np.uint32))
        return miner

    def advance(self, steps: int, signal: Array) -> int:
        return _search(self.tree, self.query, self.stack, self.scratch, steps, signal)

    def grow_arena(self) -> None:
        self.scratch: _Scratch = _scratch(doubled(self.scratch.nodes))

    def prefix_paths(self, count: int) -> Iterator[tuple[list[int], int]]:
        """The non-empty paths, with their counts, above the last step's item, which has `count`."""
        entries, weights = iter(self.scratch.paths), iter(self.scratch.weights)
        while count:
            path, weight = list(itertools.takewhile(bool, entries)), int(next(weights))
            count -= weight
            if path:
                yield path[::-1], weight


def _scratch(nodes: Array) -> _Scratch:
    return _Scratch(nodes, *np.empty((4, len(nodes)), np.uint32))


@kernel
def _build_first_tree(tree: FPTree, rows: Projection, numbers: Array, node_at: Array) -> int:
    """`node_at` takes the node of each entry. Return the number of nodes."""
    nodes, occurrences, n = tree.nodes, rows.occurrences, wide(1)
    for rank in range(len(numbers) - 1, 0, -1):
        first, last = n, rows.starts[rank + 1] - 1
        for index in range(rows.starts[rank], last + 1):
            prefetch(node_at, occurrences[min(index + 12, last)])
            above = occurrences[index]
            n = _add_child(nodes, node_at[above], numbers[rank], first, n)
            node = node_at[above - 1] = nodes[node_at[above], CHILD]
            nodes[node, COUNT], tree.paths[node] = nodes[node, COUNT] + 1, above
        tree.last_nodes[numbers[rank]] = n - 1
    return n


@inline
def _add_child(nodes: Array, parent: int, item: int, first: int, n: int) -> int:
    """Give `parent` a child, unless it has one of this item's nodes, which run from `first` to `n`.

    Return their new end.
    """
    if nodes[parent, CHILD] >= first:
        return n
    nodes[n, PARENT], nodes[n, ITEM], nodes[n, COUNT], nodes[n, CHILD] = parent, item, 0, 0
    nodes[parent, CHILD] = n
    return n + 1


@kernel
def _search(
    tree: FPTree, query: Query, stack: Stack, scratch: _Scratch, steps: int, signal: Array
) -> int:
    frames, lists = stack.frames, stack.lists
    for _ in range(steps):
        status = next_step(stack)
        if status >= 0:
            return status
        if stopped(signal):
            break
        depth = stack.state[DEPTH]
        count, n_entries = lists[frames[depth, NEXT]] >> 32, 0
        first = end = frames[depth, END]
        if frames[depth, SINGLE_PATH]:  # Whatever lies above an item is in all its baskets.
            for index in range(frames[depth, NEXT] + 1, first):
                lists[end] = count << 32 | lists[index] & ITEM_BITS
                end += 1
        elif frames[depth, SIZE] + 1 < query.max_len:
            if depth == 0:
                n_entries = _copy_paths(tree, stack, scratch)
            else:
                n_entries = _climb_paths(stack, scratch)
            if n_entries < 0:
                return ARENA_FULL
            entries, path = scratch.paths[:n_entries], np.uint64(0)
            for item in entries:
                stack.tally[item] += scratch.weights[path]
                path += np.uint64(item == 0)
            end = list_tallied(stack, entries, 0, query.min_count, first)
        enter(stack, first, end, True)
        log_family(stack, query, count)
        if worth_extending(stack, query):
            _build_conditional_tree(stack, scratch, n_entries)
    return PAUSED


@inline
def _copy_paths(tree: FPTree, stack: Stack, scratch: _Scratch) -> int:
    """Copy the prefix paths of the next first item; return their size, or -1 if no room."""
    item = stack.lists[stack.frames[0, NEXT]] & ITEM_BITS
    nodes, first, end = tree.nodes, tree.last_nodes[item], tree.last_nodes[item] + 1
    while nodes[first - 1, ITEM] == item:
        first -= 1
    n = gather(tree.entries, tree.paths, (first, end), scratch.paths, wide(0))
    if n < 0:
        return n
    n_paths = at_root = 0
    for node in range(first, end):
        if nodes[node, PARENT]:
            scratch.weights[n_paths] = nodes[node, COUNT]
            n_paths += 1
        else:
            at_root = nodes[node, COUNT]
    scratch.paths[n], scratch.weights[n_paths] = 0, at_root  # `gather` leaves out the empty path.
    return n + 1


@inline
def _climb_paths(stack: Stack, scratch: _Scratch) -> int:
    """The same for the next item of a conditional tree."""
    frames, depth = stack.frames, stack.state[DEPTH]
    item = stack.lists[frames[depth, NEXT]] & ITEM_BITS
    nodes, node = scratch.nodes, frames[depth, LAST_NODE]
    room = len(scratch.nodes) - frames[depth, TOP] - len(stack.path)
    n = n_paths = 0
    while nodes[node, ITEM] == item:
        if n >= room:
            return -1
        scratch.weights[n_paths] = nodes[node, COUNT]
        above = nodes[node, PARENT]
        while nodes[above, ITEM]:
            scratch.paths[n] = nodes[above, ITEM]
            above, n = nodes[above, PARENT], n + 1
        scratch.paths[n] = 0
        n, n_paths, node = n + 1, n_paths + 1, node - 1
    frames[depth, LAST_NODE] = node
    return n


@inline
def _build_conditional_tree(stack: Stack, scratch: _Scratch, n_entries: int) -> None:
    frames, lists, depth = stack.frames, stack.lists, stack.state[DEPTH]
    first, end, root = frames[depth, FIRST], frames[depth, END], frames[depth, TOP]
    cursors, nodes, filled = stack.tally, scratch.nodes, 1  # Slot 0 takes the other items.
    for index in range(first, end):
        stack.place[lists[index] & ITEM_BITS] = 0
    for item in scratch.paths[:n_entries]:
        stack.place[item] += 1  # The paths that hold it.
    for index in range(end - 1, first - 1, -1):
        cursors[lists[index] & ITEM_BITS] = filled
        filled += stack.place[lists[index] & ITEM_BITS]
    path = np.uint64(0)
    for item in scratch.paths[:n_entries]:
        scratch.tids[cursors[item]], scratch.tips[path] = path, root
        cursors[item] += cursors[item] != 0
        path += np.uint64(item == 0)
    nodes[root, ITEM] = nodes[root, CHILD] = 0
    n, start, is_chain = root + 1, wide(1), True
    for index in range(end - 1, first - 1, -1):
        added, first_node = lists[index] & ITEM_BITS, n
        for at in range(start, wide(cursors[added])):
            tid = scratch.tids[at]
            n = _add_child(nodes, scratch.tips[tid], added, first_node, n)
            tip = scratch.tips[tid] = nodes[scratch.tips[tid], CHILD]
            nodes[tip, COUNT] += scratch.weights[tid]
        is_chain &= (n == root + 1 + end - index) & (nodes[n - 1, PARENT] == n - 2)
        start, cursors[added] = wide(cursors[added]), 0
    frames[depth, SINGLE_PATH], frames[depth, LAST_NODE], frames[depth, TOP] = is_chain, n - 1, n
