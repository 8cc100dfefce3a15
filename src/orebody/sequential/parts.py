"""Mining sequences that do not fit in memory."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import InParts
from orebody.distributed.runtime.lazy import LazyPartitions
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts import search
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.store import PatternStore, concatenate_stores
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.database import Database
from orebody.sequential.growth.search import SequenceQuery, count_store, find_frequent
from orebody.sequential.gsp import search as gsp


class PartedDatabase(Database, InParts):
    def mine(self, timing: Timing, query: SequenceQuery, n_jobs: int | None) -> PatternStore:
        lists = self.parts.map(Events.as_lists)
        miner = _SequenceMiner(self.item_counts, timing, query)
        if not len(miner.frequent):
            return concatenate_stores([])
        entries = PartitionedLists(lists).entries(miner.n_items)
        if (n_batches := search.n_batches(entries, miner, n_jobs)) == 1:
            try:
                return search.by_first_items(lists, miner, n_jobs)
            except TooManyResults as error:
                raise (error if error.args else query.overflow()) from None
        tree = search.by_batches(lists, miner, n_batches)
        if tree is None:
            passes = gsp.passes(self, timing, query, n_jobs)
            return gsp.as_store([done.frequent() for done in passes])
        if tree.n_rows > query.limit and not query.closed:
            raise query.overflow()
        return tree


def database_of(parts: Partitions[Events]) -> Database:
    return PartedDatabase(parts.keep()) if isinstance(parts, LazyPartitions) else Database(parts)


class _SequenceMiner(search.PartMiner):
    growth = 1.5

    def __init__(self, counts: Array, timing: Timing, query: SequenceQuery) -> None:
        # Under `adjacent`, rare items still come between steps.
        frequent = np.flatnonzero(counts >= (1 if timing.adjacent else min(query.min_count, 2**62)))
        super().__init__(frequent, counts, query.min_count, query.limit)
        self.timing, self.query = timing, query
        self.bytes_an_entry = 64 if timing.free else 128

    def grow(self, lists: Lists, first_items: Array | None, n_jobs: int | None) -> PatternStore:
        return find_frequent(
            Events.of(lists, self.n_items), self.timing, self.query, first_items, n_jobs
        )

    def candidates(self, lists: Lists, min_count: int, limit: int) -> PatternStore:
        query = self.query._replace(min_count=min_count, closed=False, limit=limit)
        return find_frequent(Events.of(lists, self.n_items), self.timing, query)

    def count(self, lists: Lists, tree: PatternStore) -> Array:
        return count_store(
            Events.of(lists, self.n_items), self.timing, tree, complete=not self.query.anchored
        )

    def first_items(self, store: PatternStore) -> Array:
        return super().first_items(store) >> 1
