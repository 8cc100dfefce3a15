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
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd import bits, lane_popcounts, load, splat, store, total

# Columns of `TreeArrays.nodes`, which are in preorder. A node covers candidates FIRST to END, and
# AFTER is the first node that is not below it.
DEPTH, BRANCH, FIRST, END, AFTER = range(5)

_WORDS = 8
BATCH = 64 * _WORDS
_MATCHES_AT_ONCE = 64

Path = tuple[int, ...]


class WeightedBaskets(NamedTuple):
    """Basket b holds `items[offsets[b]:offsets[b + 1]]`, and stands for `weights[b]` baskets.

    Baskets of equal weight should be adjacent, since only they can share a batch.
    """

    offsets: Array
    items: Array
    weights: Array


class TreeArrays(NamedTuple):
    """A hash tree in arrays, over items numbered from 0."""

    nodes: Array
    candidates: Array  # One a row, leaf by leaf.
    order: Array  # Each candidate's row in the matrix that was given.
    branch_of: Array  # Each item's hash.
    exact: bool  # Whether each item has a branch of its own.


def build_hash_tree(
    candidates: Array, branch_of: Array, leaf_size: int, most_depth: int
) -> TreeArrays:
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
        _split(hashes, leaf_size, nodes, np.zeros(most_depth, np.int64))
    return TreeArrays(nodes[: nodes[0, AFTER]], candidates, order, branch_of, exact)


@kernel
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
        if end - first > leaf_size and depth + 1 < len(unfinished):
            depth += 1
            unfinished[depth] = n
        else:
            first = end
        n += 1


class _Masks(NamedTuple):
    """Bits for the baskets of one batch."""

    holding: Array  # For each item, the baskets that hold it.
    entering: Array  # For each branch, the baskets with an item that hashes to it.
    matched: Array  # For each item, the baskets in which it was part of a candidate.
    reaching: Array  # The baskets that reach each of the `pending` nodes.
    matching: Array  # The baskets that hold each of the `matches`, candidates not yet counted.
    pending: Array
    matches: Array


def count_candidates(tree: TreeArrays, baskets: WeightedBaskets, job: Job) -> tuple[Array, Array]:
    """Each candidate's count, and for each item of each basket whether it was part of a match."""
    useful, n_items = np.empty(len(baskets.items), np.bool_), len(tree.branch_of)
    n_branches = tree.branch_of.max(initial=0) + 1
    most_pending = min(len(tree.nodes), tree.candidates.shape[1] * n_branches) + 1

    def count_batches(batches: Array) -> Array:
        holding, matched = _no_baskets(n_items), _no_baskets(n_items)
        masks = _Masks(
            holding,
            holding if tree.exact else _no_baskets(n_branches),
            matched,
            aligned_empty(_WORDS * most_pending, np.uint64),
            aligned_empty(_WORDS * _MATCHES_AT_ONCE, np.uint64),
            np.empty(most_pending, np.uint32),
            np.empty(_MATCHES_AT_ONCE, np.uint32),
        )
        counts = np.zeros(len(tree.candidates), np.int32)
        _count(tree, baskets, batches, masks, (counts, useful), job.signal)
        return counts

    changes = (baskets.weights[1:] != baskets.weights[:-1]).nonzero()[0] + 1
    runs = [0, *changes.tolist(), len(baskets.weights)]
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


def _no_baskets(n_masks: int) -> Array:
    masks = aligned_empty(_WORDS * n_masks, np.uint64)
    masks.fill(0)
    return masks


@kernel
def _count(
    tree: TreeArrays,
    baskets: WeightedBaskets,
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
        _descend(tree, masks, counts, weights[start])
        for basket in range(start, end):
            word, bit = (basket - start) >> 6, np.uint64(1) << np.uint64((basket - start) & 63)
            for position in range(offsets[basket], offsets[basket + 1]):
                at = items[position] * _WORDS + word
                useful[position] = masks.matched[at] & bit != 0
                masks.matched[at] &= ~bit
                masks.holding[at] = 0
                masks.entering[tree.branch_of[items[position]] * _WORDS + word] = 0


@inline
def _descend(tree: TreeArrays, masks: _Masks, counts: Array, weight: int) -> None:
    """Which nodes and candidates a batch reaches is unpredictable, so none is branched on."""
    nodes, candidates, n_pending, n_matches = tree.nodes, tree.candidates, 1, wide(0)
    masks.pending[0] = 0
    store(masks.reaching, 0, ~splat(np.uint64(0)))
    while n_pending:
        n_pending -= 1
        node, here = masks.pending[n_pending], load(masks.reaching, n_pending * _WORDS)
        child, after = np.uint32(node + 1), np.uint32(nodes[node, AFTER])
        if child == after:
            first_unknown = np.uint64(nodes[node, DEPTH] if tree.exact else 0)
            for row in range(np.uint32(nodes[node, FIRST]), np.uint32(nodes[node, END])):
                holders = here
                for column in range(first_unknown, np.uint64(candidates.shape[1])):
                    holders &= load(masks.holding, candidates[row, column] * _WORDS)
                store(masks.matching, n_matches * _WORDS, holders)
                masks.matches[np.uint64(n_matches)] = row
                n_matches += bits(holders != 0) != 0
                if n_matches == _MATCHES_AT_ONCE:
                    _count_matches(candidates, masks, n_matches, counts, weight)
                    n_matches = 0
        while child < after:
            entering = here & load(masks.entering, nodes[child, BRANCH] * _WORDS)
            store(masks.reaching, n_pending * _WORDS, entering)
            masks.pending[np.uint64(n_pending)] = child
            n_pending += bits(entering != 0) != 0
            child = np.uint32(nodes[child, AFTER])
    _count_matches(candidates, masks, n_matches, counts, weight)


@inline
def _count_matches(candidates: Array, masks: _Masks, n: int, counts: Array, weight: int) -> None:
    for match in range(n):
        row, holders = masks.matches[match], load(masks.matching, match * _WORDS)
        counts[row] += weight * np.int64(total(lane_popcounts(holders)))
        for column in range(candidates.shape[1]):
            at = candidates[row, column] * _WORDS
            store(masks.matched, at, load(masks.matched, at) | holders)


def leaves(tree: TreeArrays) -> Iterator[tuple[Path, list[list[int]]]]:
    """Each leaf's path of hashes and its candidates."""
    path: list[int] = []
    for node, row in enumerate(tree.nodes):
        depth, branch, first, end, after = row.tolist()
        if depth:
            path[depth - 1 :] = [branch]
        if after == node + 1:
            yield tuple(path), sorted(tree.candidates[first:end].tolist())
