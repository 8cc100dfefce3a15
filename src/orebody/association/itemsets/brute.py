"""Brute force: count every itemset in the lattice, and apply the definitions to the counts.

An itemset is a bit mask, and its count is the number of baskets whose mask covers it. Summing over
supersets one item at a time (Yates, 1937) takes m 2^m additions for m items, and 4 x 2^m bytes.
"""

from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody.patterns.store import ROOT, PatternStore

MOST_ITEMS = 24


def lattice_counts(offsets: Array, codes: Array, n_items: int) -> Array:
    """The count of every itemset, indexed by its mask: item i is bit i."""
    if n_items > MOST_ITEMS:
        raise LimitError(
            f"Brute force counts all 2^m itemsets of m items, and its limit is {MOST_ITEMS} items; "
            f"the data has {n_items:,}. Use algorithm='auto'."
        )
    running = np.append(0, np.cumsum(1 << codes.astype(np.int64)))
    counts = np.bincount(np.diff(running[offsets]), minlength=1 << n_items).astype(np.int32)
    for without, with_item in _halves(counts):
        without += with_item
    return counts


def _halves(values: Array) -> Iterator[tuple[Array, Array]]:
    """For each item, views of the itemsets without it and of the same itemsets with it."""
    for item in range(len(values).bit_length() - 1):
        pairs = values.reshape(-1, 2, 1 << item)
        yield pairs[:, 0], pairs[:, 1]


def wanted_masks(counts: Array, min_count: int, kind: str) -> Array:
    """The non-empty itemsets that are frequent and, if `kind` asks, closed or maximal."""
    wanted = counts >= min_count
    if kind != "all":
        for (own, larger), (kept, _) in zip(_halves(counts), _halves(wanted), strict=True):
            kept &= larger < (own if kind == "closed" else min_count)
    return np.flatnonzero(wanted[1:]) + 1


def store_of_masks(masks: Array, counts: Array) -> PatternStore:
    """The itemsets `masks`, which rise. A node's parent is the node without its highest item."""
    is_node = np.zeros(len(counts), np.bool_)
    is_node[masks] = True
    for item in reversed(range(len(counts).bit_length() - 1)):
        is_node[: 1 << item] |= is_node[1 << item : 2 << item]
    nodes = np.flatnonzero(is_node[1:]) + 1
    items = np.frexp(nodes)[1] - 1
    prefixes = nodes - (1 << items.astype(np.int64))
    parents = np.where(prefixes == 0, ROOT, np.searchsorted(nodes, prefixes))
    rows = None if len(nodes) == len(masks) else np.searchsorted(nodes, masks).astype(np.int32)
    return PatternStore(parents.astype(np.int32), items.astype(np.int32), counts[nodes], rows)
