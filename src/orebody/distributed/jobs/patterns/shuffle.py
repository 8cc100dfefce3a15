"""From a table in parts with a row for each item, to parts that each hold whole lists.

Each part is read once into runs of rows with one id. Its item spellings and the kind of its ids and
times are settled with the others', and then a hash of the id sends each run to its new part.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.distributed.data.part import Part
from orebody.distributed.data.table import open_parts
from orebody.distributed.jobs.patterns.lists import Lists, by_part, concatenated, hands
from orebody.distributed.runtime.lazy import LazyPartitions, paired
from orebody.patterns.grouping import grouped
from orebody.patterns.rows import (
    LongColumns,
    Tallies,
    coded_items,
    numbered_ids,
    run_starts,
    tally_notes,
)
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.inputs import row_ticks
from orebody.sequential.data.times import TimeScale, as_ticks, common_scale
from orebody.tables.types.column_format import ColumnFormat

_BYTES_A_ROW = 120  # At the peak of gathering a new part.


class Shuffled(NamedTuple):
    """Lists whose entries are in no order yet."""

    parts: LazyPartitions[Lists]
    columns: LongColumns
    vocabulary: Vocabulary
    scale: TimeScale
    notes: list[str]


class IdHash:
    """Deals ids into groups, the same way on every worker."""

    def __init__(self, n_groups: int) -> None:
        self.n_groups, self._probe = n_groups, self._probed()

    @staticmethod
    def _probed() -> list[int]:
        return pl.DataFrame({"number": [1, 2], "text": ["a", "b" * 40]}).hash_rows().to_list()

    def groups(self, ids: pl.DataFrame) -> Array:
        if self._probed() != self._probe:
            raise InputError("The workers hash ids differently; give them all the client's Polars.")
        return (ids.hash_rows().to_numpy() % self.n_groups).astype(np.int64)


class _Summary(NamedTuple):
    spellings: pl.Series
    repeats: Array
    tallies: Tallies
    no_ids: pl.DataFrame
    extreme_times: pl.Series | None
    scale: TimeScale


class _Read(NamedTuple):
    """One part's runs, coded by the summary's spellings."""

    runs: Lists
    times: pl.Series | None
    summary: _Summary


class _Terms(NamedTuple):
    """What every part agrees to."""

    id_types: pl.Schema
    time_type: pl.DataType | None
    scale: TimeScale


def shuffled(data: Any, names: tuple[Any, ...], exact_text: bool) -> Shuffled:
    """`names` are those that `LongColumns.of` takes."""
    table = open_parts(data)
    columns = LongColumns.of(table.outline, *names)
    time_format = None if columns.time is None else table.outline.time_format(columns.time)
    columns.read(table.outline, time_format)  # For its errors and notes.
    read = table.parts.map(_read, columns, time_format).keep()
    summaries = read.collect(_summary)

    spellings = pl.concat(_alike([summary.spellings.to_frame() for summary in summaries]))
    repeats = np.concatenate([summary.repeats for summary in summaries])
    items = spellings.to_series().alias(columns.item)
    vocabulary, codes, merged = coded_items(items, exact_text, repeats)
    terms = _terms(summaries)
    tables = by_part(codes, [len(summary.repeats) for summary in summaries])

    n_groups = hands().tasks_for(_BYTES_A_ROW * int(repeats.sum()))
    groups = read.map_each(paired, tables).regroup(_split, n_groups, terms, IdHash(n_groups))
    notes = [*table.notes, *tally_notes(*(summary.tallies for summary in summaries)), *merged]
    return Shuffled(groups.map(_gathered), columns, vocabulary, terms.scale, notes)


def _alike(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Labels stay integers only if they are so in every part. As text, they read as typed."""
    texts = {column.name for frame in frames for column in frame if not column.dtype.is_integer()}
    return [frame.cast(dict.fromkeys(texts, pl.String)) for frame in frames]


def _terms(summaries: list[_Summary]) -> _Terms:
    id_types = _alike([summary.no_ids for summary in summaries])[0].schema
    extremes = [s.extreme_times.to_frame() for s in summaries if s.extreme_times is not None]
    if not extremes:
        return _Terms(id_types, None, TimeScale())
    try:
        filled = [frame for frame in extremes if frame.height] or extremes[:1]
        times = pl.concat(filled, how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError:
        kinds = " and ".join(sorted({str(frame.dtypes[0]) for frame in filled}))
        raise InputError(f"The parts hold times that cannot be compared: {kinds}.") from None
    scale = as_ticks(times, str)[1]
    if times.dtype.is_float() and len(times):
        scales = [summary.scale for summary in summaries if len(summary.repeats)]
        scale = common_scale(scales, float(np.abs(times.to_numpy()).max()))
    return _Terms(id_types, times.dtype, scale)


def _read(part: Part, columns: LongColumns, time_format: ColumnFormat | None) -> _Read:
    frame = columns.read(part, time_format)
    rows, tallies = columns.usable(frame)
    own, codes = Vocabulary.of_column(rows[columns.item])
    starts = run_starts(ids := rows[list(columns.ids)])
    runs = Lists(np.append(starts, rows.height), codes, None, ids[starts], starts + part.first_row)
    times, extremes, scale = None, None, TimeScale()
    if columns.time is not None:
        times = rows[columns.time]
        ticks, scale = row_ticks(part, frame[columns.time], times)
        extremes = times[[int(ticks.argmin()), int(ticks.argmax())]] if len(times) else times
    repeats = np.bincount(codes, minlength=len(own))
    return _Read(runs, times, _Summary(own.labels, repeats, tallies, ids.clear(), extremes, scale))


def _summary(read: _Read) -> _Summary:
    return read.summary


def _split(part: tuple[_Read, Array], terms: _Terms, hashing: IdHash) -> list[Lists]:
    (runs, times, _), table = part
    assert runs.ids is not None
    ids = runs.ids.cast(terms.id_types)
    runs = runs._replace(codes=table.take(runs.codes), ids=ids)
    if times is not None:
        runs = runs._replace(times=_ticks(times, terms))
    return runs.dealt(hashing.groups(ids), hashing.n_groups)


def _ticks(times: pl.Series, terms: _Terms) -> Array:
    if times.is_empty() or terms.time_type is None:
        return np.empty(0, np.int64 if terms.scale.whole else np.float64)
    if not terms.scale.whole:
        return times.cast(pl.Float64).to_numpy()
    ticks, own = as_ticks(times.cast(terms.time_type), str)
    return ticks if own == terms.scale else ticks * int(terms.scale.rate / own.rate)


def _gathered(pieces: list[Lists]) -> Lists:
    """Join the runs of each id."""
    runs = concatenated(pieces)
    assert runs.ids is not None and runs.firsts is not None
    numbers, ids = numbered_ids(runs.ids)
    if ids.height == runs.size:
        return runs
    leaders, order = grouped(numbers, ids.height)
    lists = runs.bare().picked(order)
    firsts = runs.firsts[order[leaders[:-1]]]
    return lists._replace(offsets=lists.offsets[leaders], ids=ids, firsts=firsts)
