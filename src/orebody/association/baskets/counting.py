"""Counting given itemsets in baskets.

Baskets are taken 4,096 at a time, as one row of bits for each item. A walk down the store's tree
intersects each node's row with its parent's, and skips a subtree once no basket is left. That is at
most eight vector operations for each node and block, in 512 bytes an item for each thread.
"""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.patterns.parts.lists import Lists
from orebody.patterns.store import ROOT, PatternStore

WORDS = 64
BLOCK = 64 * WORDS
_LANES = simd.VECTOR_BYTES // 8
NO_NODE = -1


class LinkedTree(NamedTuple):
    """The links have a last entry, which ROOT indexes."""

    first_child: Array
    next_sibling: Array
    item_rows: Array  # By node, the row of bits for its item.
    row_of_item: Array
    depth: int


class BlockBits(NamedTuple):
    item_bits: Array
    path_bits: Array  # Row d: the baskets that hold the first d items of the path.
    path: Array


def rows_holding(baskets: Lists, codes: Array | list[int], n_items: int) -> Array:
    """The positions of the baskets that hold every one of these item codes."""
    wanted = np.zeros(n_items, np.bool_)
    wanted[codes] = True
    hits = np.searchsorted(baskets.offsets, np.flatnonzero(wanted[baskets.codes]), side="right") - 1
    return np.flatnonzero(np.bincount(hits, minlength=baskets.size) == wanted.sum())


def count_itemsets(baskets: Lists, store: PatternStore, n_jobs: int | None = None) -> Array:
    """For each node of `store`, how many baskets hold all its items, as int64.

    Codes that the store lacks are ignored. Counts of separate sets of baskets add up.
    """
    n_nodes, n_baskets = len(store.parents), baskets.size
    if not n_nodes or not n_baskets:
        return np.zeros(n_nodes, np.int64)
    tree = linked_tree(store)
    offsets, codes = kernel_array(baskets.offsets, np.int64), kernel_array(baskets.codes, np.int32)

    def count(blocks: Array) -> Array:
        block, counts = block_bits(tree), np.zeros(n_nodes, np.int64)
        for start in blocks:
            bounds = offsets[start : start + BLOCK + 1]
            _count_block(tree, bounds, codes, block, counts, job.signal)
        return counts

    starts = np.arange(0, n_baskets, BLOCK)
    with Job("Counting itemsets", n_jobs, total=n_baskets) as job:
        shares = np.array_split(starts, min(job.threads, len(starts)))
        return np.add.reduce(job.map(count, shares, 10 * n_nodes * len(starts) + 2 * len(codes)))


def linked_tree(store: PatternStore) -> LinkedTree:
    used = np.bincount(store.items) > 0
    row_of_item = np.where(used, np.cumsum(used) - 1, NO_NODE).astype(np.int32)
    first_child, next_sibling = np.full((2, len(store.items) + 1), NO_NODE, np.int32)
    depth = int(store._replace(rows=None).row_lengths().max())
    tree = LinkedTree(first_child, next_sibling, row_of_item[store.items], row_of_item, depth)
    _link_children(kernel_array(store.parents, np.int32), tree)
    return tree


def block_bits(tree: LinkedTree) -> BlockBits:
    item_bits = aligned_empty((tree.row_of_item.max() + 1) * WORDS, np.uint64)
    path_bits = aligned_empty((tree.depth + 1) * WORDS, np.uint64)
    path_bits.fill(~np.uint64(0))
    return BlockBits(item_bits, path_bits, np.empty(tree.depth, np.int32))


@kernel
def _link_children(parents: Array, tree: LinkedTree) -> None:
    for node in range(len(parents) - 1, -1, -1):
        tree.next_sibling[node] = tree.first_child[parents[node]]
        tree.first_child[parents[node]] = node


@inline
def set_item_bits(tree: LinkedTree, bounds: Array, codes: Array, block: BlockBits) -> None:
    row_of_item, item_bits = tree.row_of_item, block.item_bits
    for word in range(len(item_bits)):
        item_bits[word] = 0
    for basket in range(len(bounds) - 1):
        bit = np.uint64(1) << np.uint64(basket & 63)
        for position in range(bounds[basket], bounds[basket + 1]):
            code = codes[position]
            if 0 <= code < len(row_of_item) and row_of_item[code] != NO_NODE:
                item_bits[row_of_item[code] * WORDS + (basket >> 6)] |= bit


@inline
def extend_path(block: BlockBits, depth: int, item_row: int) -> int:
    ones = simd.splat(np.uint64(0))
    for word in range(0, WORDS, _LANES):
        bits = simd.load(block.path_bits, depth * WORDS + word)
        bits &= simd.load(block.item_bits, item_row * WORDS + word)
        simd.store(block.path_bits, (depth + 1) * WORDS + word, bits)
        ones += simd.lane_popcounts(bits)
    return int(np.int64(simd.total(ones)))


@inline
def next_node(
    tree: LinkedTree, block: BlockBits, depth: int, node: int, count: int
) -> tuple[int, int]:
    """The next depth and node of the walk, which goes below `node` only if it has a `count`."""
    if count and tree.first_child[node] != NO_NODE:
        block.path[depth] = node
        return depth + 1, tree.first_child[node]
    while depth and tree.next_sibling[node] == NO_NODE:
        depth -= 1
        node = block.path[depth]
    return depth, tree.next_sibling[node]


@kernel
def _count_block(
    tree: LinkedTree, bounds: Array, codes: Array, block: BlockBits, counts: Array, signal: Array
) -> None:
    if stopped(signal):
        return
    set_item_bits(tree, bounds, codes, block)
    depth, node = 0, tree.first_child[ROOT]
    while node != NO_NODE:
        count = extend_path(block, depth, tree.item_rows[node])
        counts[node] += count
        depth, node = next_node(tree, block, depth, node, count)
    advance(signal, len(bounds) - 1)
