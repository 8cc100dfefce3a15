"""From a table with one event a row, whole or in parts, to `Events`."""

import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.data.inputs import Table
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.shuffle import join_runs, read_runs
from orebody.patterns.rows import LongColumns
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.data.times import TimeScale, as_ticks, common_scale
from orebody.tables.source import Source

_Times = tuple[Array, TimeScale]


def read_event_log(
    table: Table, columns: LongColumns, exact_text: bool
) -> tuple[Partitions[Events], Vocabulary, TimeScale, list[str]]:
    runs = read_runs(table, columns, exact_text, _read_times)
    scale = common_scale([own for own in runs.parts.collect(_scale_and_largest) if own])
    lists = join_runs(runs.parts.map(_with_ticks, scale), runs.n_rows)
    return lists.map(sorted_events, len(runs.vocabulary)), runs.vocabulary, scale, runs.notes


def _read_times(part: Source, column: pl.Series, used: pl.Series) -> _Times:
    return as_ticks(used, lambda row: part.place(column.index_of(used[row]) or 0))


def _scale_and_largest(part: tuple[Lists, _Times]) -> tuple[TimeScale, float] | None:
    ticks, scale = part[1]
    return (scale, max(float(ticks.max()), -float(ticks.min()))) if len(ticks) else None


def _with_ticks(part: tuple[Lists, _Times], scale: TimeScale) -> Lists:
    runs, (ticks, own) = part
    if own != scale:
        ticks = ticks * int(scale.rate / own.rate) if scale.whole else ticks / float(own.rate)
    return runs._replace(times=ticks)
