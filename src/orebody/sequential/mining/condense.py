"""Closed and maximal patterns, picked from a tree of frequent ones.

A pattern subsumes the sub-patterns that have one item fewer: always for maximal patterns, and if
their counts are equal for closed ones. Finding them takes about `length ** 2` look-ups a pattern.
The search may have skipped patterns that cannot be closed, so where a sub-pattern is missing, more
items are deleted until one is found. With `contiguous`, a middle element may shrink but not vanish.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.patterns.grouping import grouped
from orebody.patterns.store import ROOT, PatternStore, row_blocks
from orebody.sequential.growth.walk import OPENS

_MISSING = -2
_MOST_MEMO_BITS = 22


class _PrefixTree(NamedTuple):
    """The children of node i are `children[offsets[i + 1]:offsets[i + 2]]`, sorted by step."""

    parents: Array
    steps: Array
    counts: Array  # All equal, for maximal patterns.
    offsets: Array
    children: Array
    child_steps: Array
    redundant: Array  # Subsumed by its only child, which subsumes its sub-patterns too.
    contiguous: bool


def is_condensed(store: PatternStore, kind: str, contiguous: bool, n_jobs: int | None) -> Array:
    """Which nodes are of `kind`. The store holds every closed pattern, in dictionary order."""
    parents, steps = kernel_array(store.parents), kernel_array(store.items)
    counts = kernel_array(store.counts) if kind == "closed" else np.zeros_like(parents)
    offsets, children = grouped(parents + 1, len(parents) + 1)
    subsumed = np.diff(offsets[1:]) == 1
    subsumed[subsumed] = counts[subsumed] == counts[children[offsets[1:-1][subsumed]]]
    tree = _PrefixTree(
        parents, steps, counts, offsets, children, steps[children], subsumed.copy(), contiguous
    )
    longest = int(store.row_lengths().max(initial=0))
    memo_size = 1 << min((4 * longest * longest).bit_length(), _MOST_MEMO_BITS)

    def mark(block: slice) -> None:
        path, stack = np.empty(longest, np.int32), np.empty((longest + 2, 3), np.int64)
        nodes = np.arange(*block.indices(len(parents)))
        _mark_subsumed(tree, nodes, path, stack, np.full((memo_size, 2), -1), subsumed, job.signal)

    with Job(f"Picking {kind} patterns", n_jobs) as job:
        job.map(mark, row_blocks(len(parents)))
    return ~subsumed


@inline
def _child(tree: _PrefixTree, node: int, step: int, skipped: int) -> int:
    """The child for `step`, after `skipped` elements were opened by items that were dropped."""
    opened = skipped + (step & OPENS)
    if tree.contiguous and opened > 1 and node != ROOT:
        return _MISSING
    wanted = step | (opened > 0)
    low, size = tree.offsets[node + 1], tree.offsets[node + 2] - tree.offsets[node + 1]
    if not size:
        return _MISSING
    while size > 1:
        half = size >> 1
        low += half * (tree.child_steps[np.uint64(low + half)] <= wanted)
        size -= half
    return wide(tree.children[low]) if tree.child_steps[low] == wanted else _MISSING


@inline
def _is_new(memo: Array, pattern: int, key: int) -> bool:
    """Repeated items lead to one place by many routes. Forgetting one costs only time."""
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(memo) - 1)
    known = memo[slot, 0] == pattern and memo[slot, 1] == key
    memo[slot, 0], memo[slot, 1] = pattern, key
    return not known


@kernel
def _mark_subsumed(
    tree: _PrefixTree,
    nodes: Array,
    path: Array,
    stack: Array,
    memo: Array,
    subsumed: Array,
    signal: Array,
) -> None:
    end = len(path)
    for pattern in nodes:
        if tree.redundant[pattern]:
            continue
        node, start = pattern, end
        while node != ROOT:
            start -= 1
            path[start], node = tree.steps[node], wide(tree.parents[node])
        # Each entry is a node that matches the path up to a position, whose item is dropped next.
        stack[0, 0], stack[0, 1], stack[0, 2], height = ROOT, start, 0, 1
        while height and not stopped(signal):
            height -= 1
            node, position, skipped = stack[height, 0], stack[height, 1], stack[height, 2]
            if position + 1 < end:
                child = _child(tree, node, path[position], skipped)
                stack[height, 0], stack[height, 1], stack[height, 2] = child, position + 1, 0
                height += child != _MISSING
            skipped = min(2, skipped + (path[position] & OPENS))
            shorter = node
            for later in range(position + 1, end):
                shorter = _child(tree, shorter, path[later], skipped * (later == position + 1))
                if shorter == _MISSING:
                    break
            if shorter >= 0 and not tree.redundant[shorter]:
                if tree.counts[shorter] == tree.counts[pattern]:
                    subsumed[shorter] = True
            elif position + 1 < end and _is_new(
                memo, pattern, (node * end + position) * 3 + skipped
            ):
                stack[height, 0], stack[height, 1], stack[height, 2] = node, position + 1, skipped
                height += 1
