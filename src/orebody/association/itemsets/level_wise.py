"""Frequent itemsets by counting candidates, one length at a time, in every part.

The search never joins two items of one column, so it also serves merged intervals, which overlap
(Srikant and Agrawal, 1996). Each level costs one pass of `count_itemsets` over the candidates.
"""

from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody.association.baskets.counting import count_itemsets
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts.lists import PartitionedLists
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.store import ROOT, PatternStore

_CANDIDATES_AT_ONCE = 1 << 20


def count_by_levels(
    baskets: PartitionedLists,
    items: Array,
    columns: Array,
    min_count: int,
    max_len: int,
    limit: int,
    n_jobs: int | None = None,
) -> PatternStore:
    """The frequent itemsets of the frequent `items` that have at most one from each column."""
    items, counts = items.astype(np.int32), baskets.entries(len(columns))
    if len(items) > limit:
        raise TooManyResults
    store = PatternStore(np.full(len(items), ROOT, np.int32), items, counts[items])
    first, length = 0, 1
    while first < len(store.items) and length < max_len:
        grown, total = [], len(store.items)
        for candidates in _joined_siblings(store, first, columns):
            tree = _appended(store, [candidates])
            counts = sum_counts(baskets.parts, count_itemsets, tree, n_jobs)[len(store.items) :]
            kept = counts >= min_count
            grown.append(
                PatternStore(candidates.parents[kept], candidates.items[kept], counts[kept])
            )
            if (total := total + int(kept.sum())) > limit:
                raise TooManyResults
        first, length = len(store.items), length + 1
        store = _appended(store, grown)
    return store._replace(counts=store.counts.astype(np.int32))


def _appended(store: PatternStore, more: list[PatternStore]) -> PatternStore:
    return PatternStore(*(np.concatenate([p[i] for p in (store, *more)]) for i in range(3)))


def _joined_siblings(store: PatternStore, first: int, columns: Array) -> Iterator[PatternStore]:
    """Each node from `first` on with the item of each later sibling, in batches."""
    nodes = np.arange(first, len(store.items), dtype=np.int32)
    later = np.searchsorted(store.parents, store.parents[first:], side="right") - nodes - 1
    batches = np.cumsum(later) // _CANDIDATES_AT_ONCE
    for batch in np.split(np.arange(len(nodes)), np.flatnonzero(np.diff(batches)) + 1):
        sizes = later[batch]
        parents = np.repeat(nodes[batch], sizes)
        steps = np.arange(len(parents)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        items = store.items[parents + 1 + steps]
        apart = columns[items] != columns[store.items[parents]]
        yield PatternStore(parents[apart], items[apart], np.zeros(apart.sum(), np.int32))
