"""From a table with one event a row, whole or in parts, to `Events`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.data.inputs import Table
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.shuffle import gather_runs, read_runs
from orebody.patterns.rows import LongColumns
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.data.times import TimeScale, as_ticks, common_scale
from orebody.tables.source import Source


class _Times(NamedTuple):
    values: pl.Series
    extremes: pl.Series
    scale: TimeScale


def read_event_log(
    table: Table, columns: LongColumns, exact_text: bool
) -> tuple[Partitions[Events], Vocabulary, TimeScale, list[str]]:
    runs = read_runs(table, columns, exact_text, _read_times)
    time_type, scale = _common_time(runs.parts.collect(_extreme_times))
    lists = gather_runs(runs.parts.map(_with_ticks, time_type, scale), runs.n_rows)
    return lists.map(_join_runs, len(runs.vocabulary)), runs.vocabulary, scale, runs.notes


def _join_runs(runs: Lists, n_items: int) -> Events:
    """One sequence for each id. It moves single events, since most logs are sorted by time."""
    assert runs.ids is not None and runs.times is not None
    numbers, n_ids = np.zeros(runs.size, np.int32), 1
    for column in runs.ids:
        distinct, codes = Vocabulary.of_column(column)
        if n_ids > 1:
            distinct, codes = Vocabulary.of_integers(numbers * np.int64(len(distinct)) + codes)
        numbers, n_ids = codes, len(distinct)
    if n_ids < runs.size:
        a_run = np.empty(n_ids, np.int32)
        a_run[numbers] = np.arange(runs.size, dtype=np.int32)
        starts, order = grouped(numbers.repeat(np.diff(runs.offsets)), n_ids)
        runs = Lists(starts, runs.codes.take(order), runs.times.take(order), runs.ids[a_run])
    return sorted_events(runs, n_items)


def _read_times(part: Source, column: pl.Series, used: pl.Series) -> _Times:
    ticks, scale = as_ticks(used, lambda row: part.place(column.index_of(used[row]) or 0))
    extremes = used[[int(ticks.argmin()), int(ticks.argmax())]] if len(used) else used
    return _Times(used, extremes, scale)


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
