"""The hash tree in which Apriori keeps its candidates (Agrawal and Srikant, 1994).

A node at depth d branches on the hash of a candidate's d-th item, and a basket is compared only
with the candidates in the leaves that its own items lead to.

Unlike the paper, counting sends 512 baskets down together, one bit each. A branch keeps the bits
of the baskets that hold an item with its hash, so no basket meets a leaf twice.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd import bits, lane_popcounts, load, store, total
from orebody._base.threads import Job

# Columns of `Buckets.nodes`, which are in preorder. A node covers candidates FIRST to END, and
# AFTER is the first node that is not below it.
DEPTH, BRANCH, FIRST, END, AFTER = range(5)

_WORDS = 8
BATCH = 64 * _WORDS

Path = tuple[int, ...]


class Weighted(NamedTuple):
    """Basket b holds `items[offsets[b]:offsets[b + 1]]`, and stands for `weights[b]` baskets.

    Baskets of equal weight should be adjacent, since only they can share a batch.
    """

    offsets: Array
    items: Array
    weights: Array


class Buckets(NamedTuple):
    """A hash tree in arrays, over items numbered from 0."""

    nodes: Array
    candidates: Array  # One a row, leaf by leaf.
    order: Array  # Each candidate's row in the matrix that was given.
    branch_of: Array  # Each item's hash.
    exact: bool  # Whether each item has a branch of its own.


def build(candidates: Array, branch_of: Array, leaf_size: int) -> Buckets:
    """The tree of `candidates`, which are distinct rising rows in lexicographic order."""
    n, k = candidates.shape
    exact = bool(np.array_equal(branch_of, np.arange(len(branch_of))))
    order, hashes = np.arange(n), candidates
    if not exact:
        order = np.lexsort(branch_of[candidates].T[::-1])
        candidates = candidates[order]
        hashes = branch_of[candidates]
    nodes = np.empty((1 + n + k * (n // (leaf_size + 1)), 5), np.int32)
    nodes[0] = 0, 0, 0, n, 1
    if n > leaf_size:
        _split(hashes, leaf_size, nodes, np.zeros(k + 1, np.int64))
    return Buckets(nodes[: nodes[0, AFTER]], candidates, order, branch_of, exact)


@lean_kernel
def _split(hashes: Array, leaf_size: int, nodes: Array, unfinished: Array) -> None:
    n, depth, first = 1, 0, 0
    while depth >= 0:
        parent = unfinished[depth]
        if first == nodes[parent, END]:
            nodes[parent, AFTER] = n
            depth -= 1
            continue
        end = first + 1
        while end < nodes[parent, END] and hashes[end, depth] == hashes[first, depth]:
            end += 1
        nodes[n, DEPTH], nodes[n, BRANCH] = depth + 1, hashes[first, depth]
        nodes[n, FIRST], nodes[n, END], nodes[n, AFTER] = first, end, n + 1
        if end - first > leaf_size and depth + 1 < hashes.shape[1]:
            depth += 1
            unfinished[depth] = n
        else:
            first = end
        n += 1


class _Masks(NamedTuple):
    """Bits for the baskets of one batch."""

    holding: Array  # For each item, the baskets that hold it.
    entering: Array  # For each branch, the baskets with an item that hashes to it.
    reaching: Array  # For each depth, the baskets that reach the current node.
    matched: Array  # For each item, the baskets in which it was part of a candidate.


def count(tree: Buckets, baskets: Weighted, job: Job) -> tuple[Array, Array]:
    """Each candidate's count, and for each item of each basket whether it was part of a match."""
    useful, n_items = np.empty(len(baskets.items), np.bool_), len(tree.branch_of)
    rows = (n_items, tree.branch_of.max(initial=0) + 1, tree.candidates.shape[1] + 1, n_items)

    def count_batches(batches: Array) -> Array:
        masks = _Masks(*(aligned_empty(_WORDS * n, np.uint64) for n in rows))
        for mask in masks:
            mask.fill(0)
        masks.reaching[:_WORDS] = ~np.uint64(0)
        counts = np.zeros(len(tree.candidates), np.int32)
        _count(tree, baskets, batches, masks, (counts, useful), job.signal)
        return counts

    runs = np.flatnonzero(np.diff(baskets.weights, prepend=0, append=0))
    spans = [
        (at, min(at + BATCH, end))
        for start, end in pairwise(runs)
        for at in range(start, end, BATCH)
    ]
    shares = [np.array(spans[turn :: job.threads]) for turn in range(min(job.threads, len(spans)))]
    counts = np.zeros(len(tree.candidates), np.int32)
    cost = 5 * len(useful) + 5 * len(spans) * len(counts)
    counts[tree.order] = sum(job.map(count_batches, shares, cost))
    return counts, useful


@lean_kernel
def _count(
    tree: Buckets,
    baskets: Weighted,
    batches: Array,
    masks: _Masks,
    results: tuple[Array, Array],
    signal: Array,
) -> None:
    (offsets, items, weights), (counts, useful) = baskets, results
    for batch in range(len(batches)):
        if stopped(signal):
            return
        start, end = batches[batch, 0], batches[batch, 1]
        for basket in range(start, end):
            word, bit = (basket - start) >> 6, np.uint64(1) << np.uint64((basket - start) & 63)
            for position in range(offsets[basket], offsets[basket + 1]):
                masks.holding[items[position] * _WORDS + word] |= bit
                masks.entering[tree.branch_of[items[position]] * _WORDS + word] |= bit
        _walk(tree, masks, counts, weights[start])
        for basket in range(start, end):
            word, bit = (basket - start) >> 6, np.uint64(1) << np.uint64((basket - start) & 63)
            for position in range(offsets[basket], offsets[basket + 1]):
                at = items[position] * _WORDS + word
                useful[position] = masks.matched[at] & bit != 0
                masks.matched[at] &= ~bit
                masks.holding[at] = 0
                masks.entering[tree.branch_of[items[position]] * _WORDS + word] = 0


@inline
def _walk(tree: Buckets, masks: _Masks, counts: Array, weight: int) -> None:
    nodes, candidates, node = tree.nodes, tree.candidates, 0
    while node < len(nodes):
        depth, here = nodes[node, DEPTH], load(masks.reaching, 0)
        if depth:
            here = load(masks.reaching, (depth - 1) * _WORDS)
            here &= load(masks.entering, nodes[node, BRANCH] * _WORDS)
            if not bits(here != 0):
                node = nodes[node, AFTER]
                continue
            store(masks.reaching, depth * _WORDS, here)
        if nodes[node, AFTER] == node + 1:
            for row in range(nodes[node, FIRST], nodes[node, END]):
                holders = here
                for column in range(depth if tree.exact else 0, candidates.shape[1]):
                    holders &= load(masks.holding, candidates[row, column] * _WORDS)
                if bits(holders != 0):
                    counts[row] += weight * np.int64(total(lane_popcounts(holders)))
                    for column in range(candidates.shape[1]):
                        at = candidates[row, column] * _WORDS
                        store(masks.matched, at, load(masks.matched, at) | holders)
        node += 1


def leaves(tree: Buckets) -> Iterator[tuple[Path, list[list[int]]]]:
    """Each leaf's path of hashes and its candidates."""
    path: list[int] = []
    for node, row in enumerate(tree.nodes):
        depth, branch, first, end, after = row.tolist()
        if depth:
            path[depth - 1 :] = [branch]
        if after == node + 1:
            yield tuple(path), sorted(tree.candidates[first:end].tolist())
