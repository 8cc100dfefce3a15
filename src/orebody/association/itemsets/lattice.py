"""A family of itemsets that holds every subset of its members, with lookup in constant time.

An itemset's hash is the exclusive-or of a random key for each item (Zobrist, 1970), so taking an
item out or putting it in is one operation, in any order. Keys are drawn again if two members
collide, and only members are ever looked up, so a lookup is exact.
"""

import itertools
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody.patterns.store import ROOT, PatternStore

ABSENT = -1
MOST_ITEMS = 32  # A longer itemset has more subsets than a store has nodes.

_MIXER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class NotALattice(ValueError):
    """An itemset is listed twice, or one of its subsets is not listed."""


class Lattice(NamedTuple):
    """The nodes of a store, and the hash table that finds them."""

    parents: Array
    items: Array
    keys: Array  # By item.
    hashes: Array  # By node.
    slots: Array


def build_lattice(store: PatternStore) -> Lattice:
    parents, items = (kernel_array(part, np.int32) for part in (store.parents, store.items))
    hashes = np.empty(len(items), np.uint64)
    for seed in range(3):
        keys = np.random.PCG64(seed).random_raw(int(items.max(initial=0)) + 1)
        slots = np.full(1 << (3 * len(items)).bit_length(), ABSENT, np.int32)
        lattice = Lattice(parents, items, keys, hashes, slots)
        if _fill(lattice):
            return lattice
    raise NotALattice


def canonical_store(store: PatternStore) -> PatternStore:
    """Every node of `store` by length, then in order of its items, with each path ascending.

    So the order that a miner worked in leaves no mark, and a node's children lie side by side.
    """
    store = store._replace(rows=None)
    lengths = store.row_lengths()
    if lengths.max(initial=0) >= MOST_ITEMS:
        raise NotALattice
    prefixes, last_items = np.empty((2, len(lengths)), np.int32)
    if not _split_off_last_item(build_lattice(store), prefixes, last_items):
        raise NotALattice
    order = np.argsort(lengths.astype(np.uint8), kind="stable")
    places = np.full(len(order) + 1, ROOT, np.int64)  # The spare entry is where ROOT indexes.
    for start, stop in itertools.pairwise(np.cumsum(np.bincount(lengths))):
        level = order[start:stop]
        level[:] = level[np.argsort(places[prefixes[level]] << 32 | last_items[level])]
        places[level] = np.arange(start, stop)
    parents = places[prefixes[order]].astype(np.int32)
    return PatternStore(parents, last_items[order], store.counts[order])


def child_starts(store: PatternStore) -> Array:
    """In a canonical store, node i's children run from entry i + 1 to entry i + 2; ROOT's too."""
    starts = np.zeros(len(store.parents) + 2, np.int32)
    np.cumsum(np.bincount(store.parents + 1, minlength=len(starts) - 1), out=starts[1:])
    return starts


def with_subsets(store: PatternStore, nodes: Array | slice) -> Array:
    """A mask of `nodes` and all their subsets, in a canonical store."""
    marked = np.zeros(len(store.parents), np.int32)
    marked[nodes] = 1
    if not _pass_to_subsets(build_lattice(store), marked, marked):
        raise NotALattice
    return marked > 0


def superset_counts(store: PatternStore) -> Array:
    """For each node, the highest count of an itemset with one item more; 0 if there is none."""
    highest = np.zeros(len(store.counts), np.int32)
    _pass_to_subsets(build_lattice(store), store.counts.astype(np.int32), highest)
    return highest


def without_items(lattice: Lattice, nodes: Array, items: Array) -> Array:
    """The node of each of `nodes` without the matching one of `items`; ROOT if nothing is left."""
    found = np.empty(len(nodes), np.int32)
    _find_each(lattice, lattice.hashes[nodes] ^ lattice.keys[items], found)
    return found


@inline
def _slot(lattice: Lattice, wanted: np.uint64) -> int:
    """Where the itemset with this hash is, or the free slot where it would go."""
    last = len(lattice.slots) - 1
    slot = int(np.int64(wanted * _MIXER >> _SHIFT)) & last
    while lattice.slots[slot] != ABSENT and lattice.hashes[lattice.slots[slot]] != wanted:
        slot = (slot + 1) & last
    return slot


@inline
def find_node(lattice: Lattice, wanted: np.uint64) -> int:
    """The node of the itemset with this hash, or `ABSENT`."""
    return lattice.slots[_slot(lattice, wanted)]


@kernel
def _find_each(lattice: Lattice, hashes: Array, found: Array) -> None:
    for row in range(len(hashes)):
        found[row] = find_node(lattice, hashes[row]) if hashes[row] else ROOT


@kernel
def _fill(lattice: Lattice) -> bool:
    for node in range(len(lattice.items)):
        own = lattice.keys[lattice.items[node]]
        if lattice.parents[node] != ROOT:
            own ^= lattice.hashes[lattice.parents[node]]
        slot = _slot(lattice, own)
        if lattice.slots[slot] != ABSENT:
            return False
        lattice.hashes[node], lattice.slots[slot] = own, node
    return True


@kernel
def _split_off_last_item(lattice: Lattice, prefixes: Array, last_items: Array) -> bool:
    for node in range(len(prefixes)):
        parent, item = lattice.parents[node], lattice.items[node]
        if parent != ROOT and last_items[parent] > item:
            item = last_items[parent]
            parent = find_node(lattice, lattice.hashes[node] ^ lattice.keys[item])
            if parent == ABSENT:
                return False
        prefixes[node], last_items[node] = parent, item
    return True


@kernel
def _pass_to_subsets(lattice: Lattice, values: Array, highest: Array) -> bool:
    """Raise `highest` to each node's value, for the itemsets that it holds with one item less."""
    for node in range(len(values) - 1, -1, -1):
        step = node if values[node] and lattice.parents[node] != ROOT else ROOT
        while step != ROOT:
            subset = find_node(lattice, lattice.hashes[node] ^ lattice.keys[lattice.items[step]])
            if subset == ABSENT:
                return False
            highest[subset] = max(highest[subset], values[node])
            step = lattice.parents[step]
    return True
