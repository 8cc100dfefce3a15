"""The three exact ways to mine lists in parts. Workers run the ordinary miners in each.

Only the entries of frequent items take part, and the first way that suits is taken:

1. If they fit one worker, every worker gets them all, and grows the patterns of its own share of
   first items (as in PFP: Li et al., 2008). Nothing is searched twice.
2. Otherwise the lists are dealt at random into k batches that do fit, so the order of the files
   does not matter. A frequent pattern has a k-th of the count in some batch, so the batches'
   patterns are gathered and then counted everywhere (Savasere, Omiecinski and Navathe, 1995).
3. Where a k-th of the count is so low that the batches would yield mostly chance patterns,
   candidates are counted one length at a time (Agrawal and Shafer, 1996).
"""

import heapq
from abc import ABC, abstractmethod

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.runtime.lazy import LazyPartitions, paired
from orebody.patterns.grouping import grouped
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts.lists import Lists, concatenated
from orebody.patterns.parts.workers import available_workers, in_waves, sum_counts
from orebody.patterns.store import (
    ROOT,
    PatternStore,
    at_least,
    concatenate_stores,
    merged_paths,
    path_totals,
)

_LEAST_BATCH_COUNT = 4
_LEAST_CANDIDATES = 100_000
_BYTES_A_CANDIDATE = 100


class PartMiner(ABC):
    """One request, as a worker sees it. `frequent` lists the codes that matter, in search order."""

    bytes_an_entry: int  # What a search needs, with its own copies and indexes.
    can_share = True
    growth = 1.0  # The work below a first item goes as its count to this power.

    def __init__(self, frequent: Array, counts: Array, min_count: int, limit: int) -> None:
        self.frequent, self.n_items = frequent, len(counts)
        self.counts = np.zeros(len(counts), np.int64)
        self.counts[frequent] = counts[frequent]
        self.min_count, self.limit = min_count, limit

    @abstractmethod
    def grow(self, lists: Lists, first_items: Array | None, n_jobs: int | None) -> PatternStore:
        """The answer for all the data, or the share of it that starts with `first_items`."""

    @abstractmethod
    def candidates(self, lists: Lists, min_count: int, limit: int) -> PatternStore:
        """Every pattern with `min_count` in one batch, as far as the answer could need it."""

    @abstractmethod
    def count(self, lists: Lists, tree: PatternStore) -> Array:
        """The count of each node of a union of `candidates`."""

    def paths(self, store: PatternStore) -> tuple[Array, Array]:
        """The rows laid end to end, spelt alike whichever batch found them."""
        return store.paths()

    def first_items(self, store: PatternStore) -> Array:
        """The code that each node's pattern starts with."""
        return path_totals(store, np.where(store.parents == ROOT, store.items, 0))


def n_batches(entries: Array, miner: PartMiner, n_jobs: int | None) -> int:
    """One, if the frequent items' `entries` fit one search; else enough for every worker."""
    workers = available_workers(n_jobs)
    needed = miner.bytes_an_entry * int(entries[miner.frequent].sum())
    if needed <= workers.room * (1 if workers.on_cluster else workers.number):
        return 1
    return workers.tasks_for(needed)


def by_first_items(parts: Partitions[Lists], miner: PartMiner, n_jobs: int | None) -> PatternStore:
    """`miner.grow` for all the lists, in the order of one machine's search."""
    workers = available_workers(n_jobs)
    if not (workers.on_cluster and isinstance(parts, LazyPartitions)):
        return miner.grow(concatenated(parts.collect(_wanted, miner)), None, n_jobs)
    n_shares = min(workers.number if miner.can_share else 1, len(miner.frequent))
    copies = parts.regroup(_copies, n_shares, miner, n_shares)
    stores = copies.map_each(_grown, _shares(miner, n_shares), miner).gather()
    if n_shares == 1:
        return stores[0]
    if sum(store.n_rows for store in stores) > miner.limit:
        raise TooManyResults
    return _in_search_order(concatenate_stores(stores), miner)


def by_batches(parts: Partitions[Lists], miner: PartMiner, count: int) -> PatternStore | None:
    """The tree of all frequent patterns, shortest first and then in dictionary order.

    None if the `count` batches would give too many candidates.
    """
    least = -(-miner.min_count // count)
    if least < _LEAST_BATCH_COUNT:
        return None
    limit = max(
        _LEAST_CANDIDATES, min(4 * miner.limit, available_workers().room // _BYTES_A_CANDIDATE)
    )
    assert isinstance(parts, LazyPartitions)
    numbered = parts.map_each(paired, range(len(parts)))
    batches = numbered.regroup(_dealt, count, miner, count)
    tree = concatenate_stores([])
    try:
        for stores in in_waves(batches, _candidates, miner, least, limit):
            paths = concatenated([Lists(*miner.paths(store)) for store in (tree, *stores)])
            tree = merged_paths(paths.offsets, paths.codes)._replace(rows=None)
            if tree.n_rows > 4 * limit:
                return None
    except TooManyResults:
        return None
    counts = sum_counts(batches, _counted, miner, tree).astype(np.int32)
    return at_least(tree._replace(counts=counts), miner.min_count)


def _wanted(part: Lists, miner: PartMiner) -> Lists:
    wanted = np.zeros(miner.n_items, np.bool_)
    wanted[miner.frequent] = True
    return part.of_items(wanted)


def _shares(miner: PartMiner, count: int) -> list[Array]:
    """The first items, dealt from the commonest down to whichever share has least so far."""
    items = miner.frequent[np.argsort(-miner.counts[miner.frequent], kind="stable")]
    loads, owners = [(0.0, share) for share in range(count)], []
    for weight in (miner.counts[items] ** miner.growth).tolist():
        load, share = loads[0]
        heapq.heapreplace(loads, (load + weight, share))
        owners.append(share)
    offsets, order = grouped(np.array(owners), count)
    return np.split(items[order], offsets[1:-1])


def _copies(part: Lists, miner: PartMiner, n_copies: int) -> list[Lists]:
    return [_wanted(part, miner)] * n_copies


def _grown(pieces: list[Lists], first_items: Array, miner: PartMiner) -> PatternStore:
    return miner.grow(concatenated(pieces), first_items, 1)


def _in_search_order(store: PatternStore, miner: PartMiner) -> PatternStore:
    places = np.zeros(miner.n_items, np.int32)
    places[miner.frequent] = np.arange(len(miner.frequent))
    _, order = grouped(places.take(miner.first_items(store)), len(miner.frequent))
    numbers = np.full(len(order) + 1, ROOT, np.int32)
    numbers[order] = np.arange(len(order), dtype=np.int32)
    parents, items, counts = (column.take(order) for column in store[:3])
    rows = None if store.rows is None else np.sort(numbers.take(store.rows))
    return PatternStore(numbers.take(parents), items, counts, rows)


def _dealt(numbered: tuple[Lists, int], miner: PartMiner, count: int) -> list[Lists]:
    """Seeded by the part's number, so that a lost part is dealt again as it was."""
    kept = _wanted(numbered[0], miner)
    return kept.dealt(np.random.default_rng(numbered[1]).integers(count, size=kept.size), count)


def _candidates(pieces: list[Lists], miner: PartMiner, min_count: int, limit: int) -> PatternStore:
    return miner.candidates(concatenated(pieces), min_count, limit)


def _counted(pieces: list[Lists], miner: PartMiner, tree: PatternStore) -> Array:
    return miner.count(concatenated(pieces), tree)
