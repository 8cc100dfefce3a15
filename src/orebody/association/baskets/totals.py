"""The customers and the money behind given itemsets.

It is the walk of `counting`, which here also visits each basket that holds a node's itemset. The
baskets are in order of their customers, so a customer is counted where a run starts.
"""

import itertools
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd import trailing_zeros
from orebody.association.baskets import counting
from orebody.association.baskets.counting import BLOCK, NO_NODE, WORDS, BlockBits, LinkedTree
from orebody.distributed.runtime.lazy import LazyPartitions
from orebody.patterns.parts.lists import Lists, concatenated
from orebody.patterns.parts.workers import in_waves
from orebody.patterns.store import ROOT, PatternStore

# "repeats" sums, over customers, the square of how many of the itemset's baskets each has.
TOTALS = ("customers", "repeats", "revenue")

_N_SHARES = 4  # Fixed, so that the threads change no sum's order.


class _Sales(NamedTuple):
    """A block of baskets. `values` is empty where the data has none."""

    bounds: Array
    codes: Array
    values: Array
    owners: Array


class _Sums(NamedTuple):
    totals: Array  # A row of `TOTALS` for each node.
    runs: Array  # For each node, its latest customer and how many baskets that one has had.
    path_values: Array  # Row d: each basket's money on the first d items of the path.


def by_customer(parts: Partitions[Lists]) -> Partitions[Lists]:
    """The baskets, with each customer's side by side in one part."""
    if isinstance(parts, LazyPartitions):
        parts = parts.regroup(_deal, len(parts), len(parts)).map(concatenated)
    return parts.map(_sort_by_owner).keep()


def itemset_totals(parts: Partitions[Lists], store: PatternStore, n_jobs: int | None) -> Array:
    """A row of `TOTALS` for each node of `store`, from parts that are `by_customer`."""
    waves = in_waves(parts, _part_totals, store, n_jobs)
    return np.round(sum(itertools.chain.from_iterable(waves)), 8)


def _owners(part: Lists) -> Array:
    """A basket with no customer is its own."""
    assert part.firsts is not None
    own = -1 - part.firsts
    return own if part.owners is None else np.where(part.owners, part.owners, own)


def _deal(part: Lists, n_groups: int) -> list[Lists]:
    return part._replace(ids=None).dealt(_owners(part) % n_groups, n_groups)


def _sort_by_owner(part: Lists) -> Lists:
    owners = _owners(part)
    return part._replace(ids=None, owners=owners).picked(owners.argsort(kind="stable"))


def _part_totals(part: Lists, store: PatternStore, n_jobs: int | None) -> Array:
    n_nodes, owners = len(store.items), np.asarray(part.owners)
    if not n_nodes or not part.size:
        return np.zeros((n_nodes, len(TOTALS)))
    tree = counting.linked_tree(store)
    values = np.empty(0) if part.values is None else kernel_array(part.values)
    offsets = kernel_array(part.offsets, np.int64)
    items, codes = kernel_array(store.items, np.int32), kernel_array(part.codes, np.int32)

    def add_up(span: tuple[int, int]) -> Array:
        block, totals = counting.block_bits(tree), np.zeros((n_nodes, len(TOTALS)))
        sums = _Sums(totals, np.zeros((n_nodes, 2), np.int64), np.zeros((tree.depth + 1, BLOCK)))
        for start in range(*span, BLOCK):
            stop = min(start + BLOCK, span[1])
            sales = _Sales(offsets[start : stop + 1], codes, values, owners[start:stop])
            _add_block(tree, items, sales, block, sums, job.signal)
        return totals

    cuts = owners.searchsorted(owners[np.arange(_N_SHARES) * part.size // _N_SHARES]).tolist()
    with Job("Adding up sales", n_jobs) as job:
        return np.add.reduce(job.map(add_up, itertools.pairwise([*cuts, part.size])))


@inline
def _value_of(sales: _Sales, basket: int, item: int) -> float:
    position, remaining = sales.bounds[basket], sales.bounds[basket + 1] - sales.bounds[basket]
    while remaining > 1:
        half = remaining >> 1
        position += half if sales.codes[position + half] <= item else 0
        remaining -= half
    return sales.values[position]


@inline
def _add_basket(sales: _Sales, sums: _Sums, node: int, item: int, depth: int, basket: int) -> None:
    is_new = sums.runs[node, 0] != sales.owners[basket]
    run = 0 if is_new else sums.runs[node, 1]
    sums.runs[node, 0], sums.runs[node, 1] = sales.owners[basket], run + 1
    sums.totals[node, 0] += is_new
    sums.totals[node, 1] += 2 * run + 1
    if len(sales.values):
        money = sums.path_values[depth, basket] + _value_of(sales, basket, item)
        sums.path_values[depth + 1, basket] = money
        sums.totals[node, 2] += money


@kernel
def _add_block(
    tree: LinkedTree, items: Array, sales: _Sales, block: BlockBits, sums: _Sums, signal: Array
) -> None:
    counting.set_item_bits(tree, sales.bounds, sales.codes, block)
    depth, node = 0, tree.first_child[ROOT]
    while node != NO_NODE and not stopped(signal):
        count = counting.extend_path(block, depth, tree.item_rows[node])
        for word in range(WORDS if count else 0):
            bits = block.path_bits[(depth + 1) * WORDS + word]
            while bits:
                _add_basket(sales, sums, node, items[node], depth, 64 * word + trailing_zeros(bits))
                bits &= bits - np.uint64(1)
        depth, node = counting.next_node(tree, block, depth, node, count)
