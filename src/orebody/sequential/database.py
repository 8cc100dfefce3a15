"""The sequence database: events in parts that each hold whole sequences. Memory is one part."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.store import PatternStore
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.growth.search import SequenceQuery, count_store, find_frequent


class Database:
    """Answers each question part by part. Only `mine` differs for data that is too large."""

    def __init__(self, parts: Partitions[Events]) -> None:
        self.parts = parts
        sequences, events, longest = zip(*parts.collect(_sizes), strict=True)
        self.n_sequences, self.n_events, self.longest = sum(sequences), sum(events), max(longest)
        self.firsts: list[int] = np.cumsum([0, *sequences[:-1]]).tolist()  # Of each part.

    @functools.cached_property
    def item_counts(self) -> Array:
        """How many sequences contain each item."""
        return sum_counts(self.parts, Events.item_counts)

    def map(self, function: Callable[..., Events], *args: Any) -> Self:
        """The database whose parts are `function(part, *args)`."""
        return type(self)(self.parts.map(function, *args).keep())

    def containing(self, codes: Array) -> Self:
        """The database with every sequence emptied that lacks one of `codes`."""
        return self.map(Events.containing, codes) if len(codes) else self

    def mine(self, timing: Timing, query: SequenceQuery, n_jobs: int | None) -> PatternStore:
        """The tree of frequent patterns. Those of one length are in dictionary order."""
        (tree,) = self.parts.collect(find_frequent, timing, query, None, n_jobs)
        return tree

    def count(self, timing: Timing, store: PatternStore, n_jobs: int | None) -> PatternStore:
        """`store` with every node counted."""
        counts = sum_counts(self.parts, count_store, timing, store._replace(rows=None), n_jobs)
        return store._replace(counts=counts.astype(np.int32))

    def ids(self, find: Callable[..., Array], *args: Any) -> list[Any]:
        """The sorted ids of the sequences that `find(part, *args)` picks in each part."""
        found = self.parts.map_each(_ids, self.firsts, find, *args).gather()
        if not isinstance(found[0], pl.DataFrame):
            return np.concatenate(found).tolist()
        ids = pl.concat(found).sort(pl.all())
        return ids.rows() if ids.width > 1 else ids.to_series().to_list()


def _sizes(events: Events) -> tuple[int, int, int]:
    return events.n_sequences, events.n_events, int(np.diff(events.starts).max(initial=0))


def _ids(events: Events, first: int, find: Callable[..., Array], *args: Any) -> Any:
    rows = find(events, *args)
    return rows + first if events.ids is None else events.ids[rows]
