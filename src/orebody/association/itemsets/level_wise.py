"""Frequent itemsets by counting candidates, one length at a time, in every part.

The search can keep two items apart, so it also serves levels and merged intervals, which overlap
(Srikant and Agrawal, 1995 and 1996). Each length costs one pass of `count_itemsets`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody.association.baskets.counting import count_itemsets
from orebody.association.itemsets.algorithms import Request
from orebody.association.itemsets.lattice import superset_counts
from orebody.patterns.grouping import ranges
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts.lists import PartitionedLists
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.store import ROOT, PatternStore

_CANDIDATES_AT_ONCE = 1 << 20


def count_by_levels(
    baskets: PartitionedLists,
    counts: Array,
    request: Request,
    limit: int,
    overlap: Callable[[Array, Array], Array] = np.equal,
) -> PatternStore:
    """The frequent itemsets of the items whose `counts` are not zeroed, no two of which overlap."""
    items = np.flatnonzero(counts >= request.min_count).astype(np.int32)
    if len(items) > limit:
        raise TooManyResults
    store = PatternStore(np.full(len(items), ROOT, np.int32), items, counts[items])
    first, length = 0, 1
    while first < len(store.items) and length < request.longest:
        grown, total = [], len(store.items)
        for candidates in _candidate_batches(store, first):
            tree = _appended(store, [candidates])
            found = sum_counts(baskets.parts, count_itemsets, tree, request.n_jobs)
            parents, items, counts = *candidates[:2], found[len(store.items) :]
            kept = np.flatnonzero(counts >= request.min_count)
            kept = kept[~overlap(store.items[parents[kept]], items[kept])]
            grown.append(PatternStore(parents[kept], items[kept], counts[kept]))
            if (total := total + len(kept)) > limit:
                raise TooManyResults
        first, length = len(store.items), length + 1
        store = _appended(store, grown)
    return store._replace(counts=store.counts.astype(np.int32))


def _appended(store: PatternStore, more: list[PatternStore]) -> PatternStore:
    return PatternStore(*(np.concatenate([p[i] for p in (store, *more)]) for i in range(3)))


def _candidate_batches(store: PatternStore, first: int) -> Iterator[PatternStore]:
    """Each node from `first` on with the item of each later sibling, in batches."""
    nodes = np.arange(first, len(store.items), dtype=np.int32)
    later = np.searchsorted(store.parents, store.parents[first:], side="right") - nodes - 1
    batches = np.cumsum(later) // _CANDIDATES_AT_ONCE
    for batch in np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(batches)) + 1):
        sizes = later[batch]
        parents = np.repeat(nodes[batch], sizes)
        items = store.items[ranges(nodes[batch] + 1, sizes)]
        yield PatternStore(parents, items, np.zeros(len(items), np.int32))


def wanted_rows(tree: PatternStore, request: Request) -> PatternStore:
    """The rows that were asked for, from a tree of all frequent itemsets."""
    lengths = tree.row_lengths()
    wanted = (request.min_len <= lengths) & (lengths <= request.max_len)
    wanted &= tree.row_hits(request.has) == len(request.has)
    if request.kind != "all":
        wanted &= superset_counts(tree) < (tree.counts if request.kind == "closed" else 1)
        wanted &= tree.row_hits(request.without) == 0
    return tree if wanted.all() else tree.select(wanted)
