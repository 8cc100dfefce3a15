"""`Sequences` whose events stay in their parts, and the searches over them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import InParts
from orebody._base.parallel.threads import Job
from orebody.distributed.data.table import open_parts, row_blocks
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts import search
from orebody.patterns.parts.lists import Lists, PartitionedLists, with_one_vocabulary
from orebody.patterns.parts.medians import medians
from orebody.patterns.parts.shuffle import join_runs, read_runs
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.rows import LongColumns
from orebody.patterns.store import PatternStore, joined
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data import inputs
from orebody.sequential.data.events import Events, Timing, sorted_events
from orebody.sequential.data.sequences import Sequences
from orebody.sequential.data.times import TimeScale, as_ticks, common_scale
from orebody.sequential.growth.search import Query, count_store, find_frequent
from orebody.sequential.gsp import search as gsp
from orebody.sequential.matches import find_matches
from orebody.sequential.patterns import PatternLike, as_pattern, elements_of, steps_of
from orebody.tables.source import Source


class EventParts(InParts):
    """What the miners' drivers ask of `Events`, answered part by part."""

    def __init__(self, parts: Partitions[Lists], n_items: int) -> None:
        self.spread, self.n_items = PartitionedLists(parts), n_items
        self.n_sequences, self.n_events = self.spread.n_lists, self.spread.n_entries
        self._counts = sum_counts(parts, _item_counts, n_items).astype(np.int32)

    def item_counts(self) -> Array:
        return self._counts

    def holding(self, codes: Array) -> "EventParts":
        return EventParts(self.spread.parts.map(_holding, codes, self.n_items), self.n_items)


class SequenceParts(Sequences, InParts):
    def __init__(
        self,
        parts: Partitions[Lists],
        vocabulary: Vocabulary,
        scale: TimeScale,
        notes: Sequence[str] = (),
    ) -> None:
        """The events within each sequence may come in any order, and may repeat."""
        events = EventParts(parts.map(_sorted, len(vocabulary)).keep(), len(vocabulary))
        super().__init__(cast(Events, events), vocabulary, scale, None, notes)
        self._spread = events.spread

    def ids_at(self, rows: Array) -> list[Any]:
        return self._spread.ids_at(rows, by_id=True)

    def holders(self, pattern: PatternLike, timing: Timing) -> Array:
        if (steps := steps_of(as_pattern(pattern), self.vocabulary)) is None:
            return np.empty(0, np.int64)
        return self._spread.positions(_holders, elements_of(steps), timing, len(self.vocabulary))

    def n_holders(self, pattern: PatternLike, timing: Timing) -> int:
        if (steps := steps_of(as_pattern(pattern), self.vocabulary)) is None:
            return 0
        wanted = elements_of(steps), timing, len(self.vocabulary)
        return sum(self._spread.parts.collect(_n_holders, *wanted))

    def median_waits(self, elements: list[list[int]], timing: Timing) -> list[float] | None:
        return medians(self._spread.parts.map(_waits, elements, timing, len(self.vocabulary)))


def sequences_of_rows(data: Any, names: tuple[Any, ...], exact_text: bool) -> SequenceParts:
    """`Sequences.from_events` for a table in parts."""
    table = open_parts(data)
    runs = read_runs(table, LongColumns.of(table.outline, *names), exact_text, _read_times)
    time_type, scale = _common_time(runs.parts.collect(_extreme_times))
    parts = join_runs(runs.parts.map(_with_ticks, time_type, scale), runs.n_rows)
    return SequenceParts(parts, runs.vocabulary, scale, runs.notes)


class _Times(NamedTuple):
    values: pl.Series
    extremes: pl.Series
    scale: TimeScale


def _read_times(part: Source, column: pl.Series, used: pl.Series) -> _Times:
    ticks, scale = inputs.row_ticks(part, column, used)
    return _Times(
        used, used[[int(ticks.argmin()), int(ticks.argmax())]] if len(used) else used, scale
    )


def _extreme_times(part: tuple[Lists, _Times]) -> tuple[pl.Series, TimeScale]:
    return part[1][1:]


def _common_time(parts: list[tuple[pl.Series, TimeScale]]) -> tuple[pl.DataType, TimeScale]:
    extremes, scales = zip(*([part for part in parts if len(part[0])] or parts[:1]), strict=True)
    try:
        times = pl.concat([own.to_frame() for own in extremes], how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError:
        kinds = " and ".join(sorted({str(own.dtype) for own in extremes}))
        raise InputError(f"The parts hold times that cannot be compared: {kinds}.") from None
    if times.dtype.is_float() and len(times):
        return times.dtype, common_scale(scales, float(np.abs(times.to_numpy()).max()))
    return times.dtype, as_ticks(times, str)[1]


def _with_ticks(part: tuple[Lists, _Times], time_type: pl.DataType, scale: TimeScale) -> Lists:
    runs, times = part[0], part[1].values
    if times.is_empty() or not scale.whole:
        return runs._replace(times=times.cast(pl.Int64 if scale.whole else pl.Float64).to_numpy())
    ticks, own = as_ticks(times.cast(time_type), str)
    return runs._replace(times=ticks if own == scale else ticks * int(scale.rate / own.rate))


def sequences_of_lists(bag: Any, times: Any) -> SequenceParts:
    """`Sequences.from_lists` for a Dask bag, or a Dask series of lists."""
    if times is not None:
        raise InputError(
            "Sequences in a Dask bag take no times. Pass a Dask frame of events to from_events."
        )
    parts = lazy_parts(row_blocks(bag), Job("Reading sequences")).map(_of_lists)
    return SequenceParts(*with_one_vocabulary(parts), TimeScale())


def _of_lists(sequences: Any) -> tuple[Lists, Vocabulary]:
    events, vocabulary, _ = inputs.from_lists(list(sequences), None)
    return Lists(*events[:3]), vocabulary


def _as_events(part: Lists, n_items: int) -> Events:
    assert part.times is not None
    return Events(part.offsets, part.codes, part.times, n_items)


def _sorted(part: Lists, n_items: int) -> Lists:
    return Lists(*sorted_events(*_as_events(part, n_items))[:3], part.ids, part.firsts)


def _item_counts(part: Lists, n_items: int) -> Array:
    return _as_events(part, n_items).item_counts()


def _holding(part: Lists, codes: Array, n_items: int) -> Lists:
    return Lists(*_as_events(part, n_items).holding(codes)[:3])


def _holders(part: Lists, elements: list[list[int]], timing: Timing, n_items: int) -> Array:
    return find_matches(_as_events(part, n_items), timing, elements).earliest().owners


def _n_holders(part: Lists, *wanted: Any) -> int:
    return len(_holders(part, *wanted))


def _waits(part: Lists, elements: list[list[int]], timing: Timing, n_items: int) -> Array:
    return find_matches(_as_events(part, n_items), timing, elements).earliest().waits()


def _counts(
    part: Lists, n_items: int, timing: Timing, store: PatternStore, complete: bool
) -> Array:
    return count_store(_as_events(part, n_items), timing, store, 1, complete=complete).counts


def count_events(
    events: EventParts, timing: Timing, store: PatternStore, complete: bool
) -> PatternStore:
    """`count_store` for events in parts."""
    nodes = store._replace(rows=None)
    counts = sum_counts(events.spread.parts, _counts, events.n_items, timing, nodes, complete)
    return store._replace(counts=counts.astype(np.int32))


class _Miner(search.Miner):
    growth = 1.5

    def __init__(self, counts: Array, timing: Timing, query: Query) -> None:
        frequent = np.flatnonzero(counts.astype(np.int64) >= min(query.min_count, 2**62))
        super().__init__(frequent, counts, query.min_count, query.limit)
        self.timing, self.query = timing, query
        self.bytes_an_entry = 64 if timing.free else 128

    def grow(self, lists: Lists, first_items: Array | None, n_jobs: int | None) -> PatternStore:
        events = _as_events(lists, self.n_items)
        return find_frequent(events, self.timing, self.query, first_items, n_jobs)

    def candidates(self, lists: Lists, min_count: int, limit: int) -> PatternStore:
        query = Query(min_count, self.query.max_len, limit=limit)
        return find_frequent(_as_events(lists, self.n_items), self.timing, query, n_jobs=1)

    def count(self, lists: Lists, tree: PatternStore) -> Array:
        return _counts(lists, self.n_items, self.timing, tree, complete=True)

    def first_items(self, store: PatternStore) -> Array:
        return super().first_items(store) >> 1


def mine_events(
    events: EventParts, timing: Timing, query: Query, n_jobs: int | None
) -> PatternStore:
    """`find_frequent` for events in parts. Patterns of one length are in dictionary order."""
    parts, miner = events.spread.parts, _Miner(events.item_counts(), timing, query)
    if not len(miner.frequent):
        return joined([])
    entries = events.spread.entries(events.n_items)
    if (n_batches := search.n_batches(entries, miner, n_jobs)) == 1:
        try:
            return search.by_first_items(parts, miner, n_jobs)
        except TooManyResults as error:
            raise (error if error.args else query.overflow()) from None
    tree = search.by_batches(parts, miner, n_batches)
    if tree is None:
        passes = gsp.passes(cast(Events, events), timing, query._replace(closed=False), n_jobs)
        return gsp.as_store([done.frequent() for done in passes])
    if tree.n_rows > query.limit and not query.closed:
        raise query.overflow()
    return tree
