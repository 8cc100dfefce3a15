"""FP-growth (Han, Pei and Yin, 2000).

The baskets go into a prefix tree with their items by falling count, ties in alphabetical order.
The paths above an item's nodes make its conditional tree, which is mined in the same way; a tree
that is a single path gives all its combinations with no more counting. A step costs the total
length of those paths, and a tree takes 16 bytes a node. It suits many baskets that are much alike.

Unlike the paper, a tree is built item by item, not basket by basket. No child is then searched
for, and an item's nodes lie side by side, so they need no links. A path in the first tree is read
from a basket that follows it, which is quicker than climbing through so large a tree.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody.association.itemsets.depth_first.projection import gather, project_all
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
from orebody.association.itemsets.depth_first.tid_lists import TidLists

# Columns of a tree's nodes. A root's item is 0. CHILD is the child that was added last.
PARENT, ITEM, COUNT, CHILD = range(4)

# A frame's own columns: whether its tree is one path, and the last node not yet mined.
SINGLE_PATH, LAST_NODE = OWN, OWN + 1

_FIRST_ARENA = 1 << 15


class FPTree(NamedTuple):
    nodes: Array
    last_nodes: Array  # The last node of each item.
    sources: Array  # For each node, the place in `TidLists.tids` of a basket that reaches it.


class Paths(NamedTuple):
    """The items above node i of the first tree start at `entries[starts[i]]`, and end in 0."""

    entries: Array
    starts: Array


class _Scratch(NamedTuple):
    nodes: Array  # The conditional trees of the open frames.
    paths: Array  # The items of one item's prefix paths, each path ending in 0.
    weights: Array  # Each path's count.
    tids: Array  # The paths that hold each item, item by item.
    tips: Array  # The node that each path has reached in the tree being built.


class FPGrowth(Miner):
    def __init__(self, items: TidLists, query: Query) -> None:
        super().__init__(items, query)
        # Items are numbered in reverse alphabetical order, so that sorted entries break ties so.
        by_number = np.append(0, np.argsort(-items.codes[1:]) + 1)
        self.codes, self.numbers = items.codes[by_number], np.argsort(by_number)
        nodes = np.empty((len(items.tids), 4), np.uint32)
        self.tree = FPTree(
            nodes, np.zeros(len(self.codes), np.int64), np.zeros(len(nodes), np.uint32)
        )
        nodes[0], n = 0, len(items.sizes)
        paths = np.ones(n, np.uint32), np.zeros(n, np.uint32)
        _build_first_tree(self.tree, self.numbers, items.starts, items.tids, *paths)
        self.n_nodes = int(self.tree.last_nodes.max()) + 1
        self._items = items

    @functools.cached_property
    def paths(self) -> Paths:
        rows = project_all(self._items, self.numbers, whole=False)
        return Paths(rows.entries, rows.occurrences.take(self.tree.sources[: self.n_nodes]))

    def for_one_thread(self) -> Self:
        miner = super().for_one_thread()
        miner.paths = self.paths
        miner.scratch = _scratch(np.empty((_FIRST_ARENA, 4), np.uint32))
        return miner

    def advance(self, steps: int, signal: Array) -> int:
        return _search((self.tree, self.paths), self.query, self.stack, self.scratch, steps, signal)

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


@lean_kernel
def _build_first_tree(
    tree: FPTree, numbers: Array, starts: Array, tids: Array, weights: Array, tips: Array
) -> None:
    n = wide(1)
    for rank in range(len(numbers) - 1, 0, -1):
        span = (starts[rank], starts[rank + 1])
        n = _add_item(tree.nodes, n, numbers[rank], (tids, weights, tips), span)
        tree.last_nodes[numbers[rank]] = n - 1
        for index in range(span[0], span[1]):
            tree.sources[tips[tids[index]]] = index


@inline
def _add_item(
    nodes: Array, n: int, item: int, paths: tuple[Array, Array, Array], span: tuple[int, int]
) -> int:
    """Extend the paths `tids[span]` by `item`, with new nodes from `n`; return the next free."""
    tids, weights, tips = paths
    first = n
    for index in range(span[0], span[1]):
        path = tids[index]
        parent = tips[path]
        if nodes[parent, CHILD] < first:
            nodes[n, PARENT], nodes[n, ITEM], nodes[n, COUNT], nodes[n, CHILD] = parent, item, 0, 0
            nodes[parent, CHILD] = n
            n += 1
        tips[path] = nodes[parent, CHILD]
        nodes[tips[path], COUNT] += weights[path]
    return n


@lean_kernel
def _search(
    first_tree: tuple[FPTree, Paths],
    query: Query,
    stack: Stack,
    scratch: _Scratch,
    steps: int,
    signal: Array,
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
                n_entries = _copy_paths(first_tree[0], first_tree[1], stack, scratch)
            else:
                n_entries = _climb_paths(stack, scratch)
            if n_entries < 0:
                return ARENA_FULL
            end = _list_frequent(stack, scratch, n_entries, query.min_count, first)
        enter(stack, first, end, True)
        log_family(stack, query, count)
        if worth_extending(stack, query):
            _build_conditional_tree(stack, scratch, n_entries)
    return PAUSED


@inline
def _copy_paths(tree: FPTree, paths: Paths, stack: Stack, scratch: _Scratch) -> int:
    """Copy the prefix paths of the next first item; return their size, or -1 if no room."""
    item = stack.lists[stack.frames[0, NEXT]] & ITEM_BITS
    nodes, first, end = tree.nodes, tree.last_nodes[item], tree.last_nodes[item] + 1
    while nodes[first - 1, ITEM] == item:
        first -= 1
    n = gather(paths.entries, paths.starts, (first, end), scratch.paths, wide(0))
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
def _list_frequent(
    stack: Stack, scratch: _Scratch, n_entries: int, min_count: int, end: int
) -> int:
    """List the items that are frequent among the paths; `place` gets how many paths hold each."""
    tally, found, n, path = stack.tally, stack.found, 0, 0
    for position in range(n_entries):
        item = scratch.paths[position]
        is_new = tally[item] == 0
        found[n] = item
        n += is_new
        tally[item] += scratch.weights[path]
        stack.place[item] = 1 if is_new else stack.place[item] + 1
        path += item == 0
    for index in range(n):
        item = found[index]
        stack.lists[end] = wide(tally[item]) << 32 | item
        end += (tally[item] >= min_count) & (item != 0)
        tally[item] = 0
    return end


@inline
def _build_conditional_tree(stack: Stack, scratch: _Scratch, n_entries: int) -> None:
    frames, lists, depth = stack.frames, stack.lists, stack.state[DEPTH]
    first, end, root = frames[depth, FIRST], frames[depth, END], frames[depth, TOP]
    cursors, nodes, filled = stack.tally, scratch.nodes, 1  # Slot 0 takes the other items.
    for index in range(end - 1, first - 1, -1):
        cursors[lists[index] & ITEM_BITS] = filled
        filled += stack.place[lists[index] & ITEM_BITS]
    path = 0
    for position in range(n_entries):
        item = scratch.paths[position]
        scratch.tids[cursors[item]], scratch.tips[path] = path, root
        cursors[item] += cursors[item] != 0
        path += item == 0
    nodes[root, ITEM] = nodes[root, CHILD] = 0
    n, start, is_chain = root + 1, wide(1), True
    for index in range(end - 1, first - 1, -1):
        item = lists[index] & ITEM_BITS
        span = (start, wide(cursors[item]))
        n = _add_item(nodes, n, item, (scratch.tids, scratch.weights, scratch.tips), span)
        is_chain &= (n == root + 1 + end - index) & (nodes[n - 1, PARENT] == n - 2)
        start, cursors[item] = span[1], 0
    frames[depth, SINGLE_PATH], frames[depth, LAST_NODE], frames[depth, TOP] = is_chain, n - 1, n
