"""From a table with one event a row, whole or in parts, to `Events`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.data.inputs import Table
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.shuffle import gather_runs, read_runs
from orebody.patterns.rows import CARRIED, LongColumns
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data import sessions
from orebody.sequential.data.events import Events, Ticks, sorted_events
from orebody.sequential.data.groups import group_codes
from orebody.sequential.data.times import Gap, TimeScale, as_ticks, common_scale, detect_epoch
from orebody.tables.source import Source


class LogOptions(NamedTuple):
    """The keywords of `Sequences.from_events`."""

    sequence: str | Sequence[str] | None
    time: str
    item: str
    quantity: str | None
    exact_text: bool
    item_separator: str | None
    session_gap: Gap | None
    period: Gap | None
    collapse_repeats: bool


class Log(NamedTuple):
    """A table as sequences. Its `options` leave nothing to be chosen."""

    parts: Partitions[Events]
    vocabulary: Vocabulary
    scale: TimeScale
    notes: list[str]
    options: LogOptions
    groups: list[str]  # What `Events.groups` stand for.


class _Column(NamedTuple):
    """A part's times, and the values of the column that groups its sequences."""

    ticks: Array
    scale: TimeScale
    values: pl.Series | None


def read_event_log(table: Table, options: LogOptions, by: str | None = None) -> Log:
    """With `by`, each sequence is in the group of its first value in that column."""
    if options.session_gap is not None and options.period is not None:
        raise InputError("Give session_gap or period, not both.")
    named = options.sequence, options.item, options.quantity, options.time, options.item_separator
    columns = LongColumns.of(table.outline, *named)._replace(carried=by)
    runs = read_runs(table, columns, options.exact_text, _read_column)
    extremes = [own for own in runs.parts.collect(_extremes) if own]
    plain = common_scale([(scale, max(-first, last)) for scale, first, last in extremes])
    ends = [_rescale(tick, scale, plain) for scale, *ticks in extremes for tick in ticks] or [0]
    scale, notes = detect_epoch(plain, min(ends), max(ends)), runs.notes
    if scale.epoch_unit:
        notes.append(f"The numbers in {columns.time!r} were read as {scale.epoch_unit} since 1970.")
    if not extremes:  # With no times to go by, a length may have a unit or not.
        scale = TimeScale(Fraction(10**9), dated=True, epoch_unit="seconds")

    n_items = len(runs.vocabulary)
    parts, groups = runs.parts, list[str]()
    if by is not None:
        groups, code_of = group_codes(pl.concat(parts.collect(_value_counts)), options.exact_text)
        parts = parts.map(_with_group_events, code_of, n_items)
    lists = parts.map(_with_ticks, plain)
    options = options._replace(item_separator=runs.columns.item_separator)
    if not columns.ids and options.session_gap is None and options.period is None and extremes:
        chosen = sessions.choose_period(lists, scale, max(ends) - min(ends), runs.n_rows)
        options = options._replace(period=chosen)
        notes.append(
            f"No sequence column was given, so the log was cut into windows of {chosen}; "
            f"period={chosen!r} sets that length, and session_gap cuts at pauses instead."
        )
    gap = scale.ticks("session_gap", options.session_gap)
    period = scale.ticks("period", options.period)
    if period == 0:
        raise InputError(f"period={options.period!r} is shorter than the unit of the times.")
    if period and not columns.ids:
        lists = lists.map(sessions.by_window, period)
    shape = _Shape(
        n_items, by is not None, bool(columns.ids), gap, period, scale, options.collapse_repeats
    )
    events = gather_runs(lists, runs.n_rows).map(_shaped, shape)
    return Log(events, runs.vocabulary, scale, notes, options, groups)


def _read_column(part: Source, times: pl.Series, rows: pl.DataFrame) -> _Column:
    used = rows[times.name]
    ticks, scale = as_ticks(used, lambda row: part.place(times.index_of(used[row]) or 0))
    return _Column(ticks, scale, rows.get_column(CARRIED, default=None))


def _extremes(part: tuple[Lists, _Column]) -> tuple[TimeScale, Ticks, Ticks] | None:
    ticks, scale, _ = part[1]
    return (scale, ticks.min().item(), ticks.max().item()) if len(ticks) else None


def _rescale(ticks: Any, own: TimeScale, scale: TimeScale) -> Any:
    if own == scale:
        return ticks
    return ticks * int(scale.rate / own.rate) if scale.whole else ticks / float(own.rate)


def _with_ticks(part: tuple[Lists, _Column], scale: TimeScale) -> Lists:
    runs, column = part
    return runs._replace(times=_rescale(column.ticks, column.scale, scale))


def _value_counts(part: tuple[Lists, _Column]) -> pl.DataFrame:
    return pl.Series(part[1].values).drop_nulls().value_counts()


def _with_group_events(
    part: tuple[Lists, _Column], code_of: dict[str, int], n_items: int
) -> tuple[Lists, _Column]:
    """Give each row a second event that names its group, so that groups follow every move.

    A row with no value repeats its own event, which sorting then drops.
    """
    runs, column = part
    groups = (
        pl.Series(column.values)
        .replace_strict(code_of, default=-1, return_dtype=pl.Int32)
        .to_numpy()
    )
    codes = np.column_stack([runs.codes, np.where(groups < 0, runs.codes, groups + n_items)])
    doubled = runs._replace(offsets=2 * runs.offsets, codes=codes.ravel())
    return doubled, _Column(column.ticks.repeat(2), column.scale, None)


class _Shape(NamedTuple):
    n_items: int
    has_groups: bool
    has_ids: bool
    session_gap: Ticks | None
    period: Ticks | None
    scale: TimeScale
    collapse_repeats: bool


def _join_runs(runs: Lists) -> Lists:
    """One list for each id. It moves single events, since most logs are sorted by time."""
    assert runs.ids is not None and runs.times is not None
    numbers, *others = map(_ranks, runs.ids)
    for ranks in others:
        numbers = _ranks(pl.Series(numbers * (np.int64(ranks.max(initial=0)) + 1) + ranks))
    n_ids = int(numbers.max(initial=-1)) + 1
    if n_ids >= runs.size:
        return runs
    a_run = np.empty(n_ids, np.int32)
    a_run[numbers] = np.arange(runs.size, dtype=np.int32)
    starts, order = grouped(numbers.repeat(np.diff(runs.offsets)), n_ids)
    return Lists(starts, runs.codes.take(order), runs.times.take(order), runs.ids[a_run])


def _ranks(ids: pl.Series) -> Array:
    """Each id's place among the distinct ones. Unlike a vocabulary, it makes no Python object."""
    if ids.dtype.is_integer():
        return Vocabulary.of_integers(ids.to_numpy().astype(np.int64, copy=False))[1]
    coded = ids.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = coded.to_physical().to_numpy()
    a_row = np.zeros(int(codes.max(initial=0)) + bool(len(codes)), np.int64)
    a_row[codes] = np.arange(len(codes))
    return (ids.gather(a_row).rank("dense").to_numpy().astype(np.int32) - 1).take(codes)


def _shaped(runs: Lists, shape: _Shape) -> Events:
    lists = _join_runs(runs)
    events = sorted_events(lists if shape.has_ids else lists.bare(), shape.n_items)
    if shape.session_gap is not None:
        events = sessions.cut_sessions(events, shape.session_gap)
    if shape.period is not None:
        events = sessions.cut_windows(events, shape.period, shape.scale)
    if shape.has_groups:
        is_group = events.items >= shape.n_items
        named = events.where(is_group)
        firsts = np.append(named.items - shape.n_items, -1)[named.starts[:-1]]
        groups = np.where(np.diff(named.starts) > 0, firsts, -1)
        events = events.where(~is_group)._replace(groups=groups)
    return sessions.without_repeats(events) if shape.collapse_repeats else events
