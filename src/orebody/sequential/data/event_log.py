"""From a table with one event a row, whole or in parts, to `Events`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.data.inputs import InputTable
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.shuffle import gather_runs, read_runs
from orebody.patterns.rows import CARRIED, LongColumns
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data import sessions
from orebody.sequential.data.events import Events, Ticks, sorted_events
from orebody.sequential.data.groups import Values, group_codes, take_groups
from orebody.sequential.data.joining import one_list_an_id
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


class EventLog(NamedTuple):
    """A table as sequences. Its `options` leave nothing to be chosen."""

    parts: Partitions[Events]
    vocabulary: Vocabulary
    scale: TimeScale
    notes: list[str]
    options: LogOptions
    groups: list[str]  # What `Events.groups` stand for.


class _TimesAndGroups(NamedTuple):
    """A part's times, and the values of the column that groups its sequences."""

    ticks: Array
    scale: TimeScale
    values: Values | None


_Runs: TypeAlias = tuple[Lists, _TimesAndGroups]


def read_event_log(table: InputTable, options: LogOptions, by: str | None = None) -> EventLog:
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

    groups, lists = list[str](), runs.parts.map(_with_ticks, plain)
    if by is not None:
        groups, tables = group_codes(by, runs.parts.collect(_value_counts), options.exact_text)
        lists = runs.parts.map_each(_with_groups, tables, len(groups), plain)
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
    sizes = len(runs.vocabulary), len(groups)
    shape = _Shaping(*sizes, bool(columns.ids), gap, period, scale, options.collapse_repeats)
    events = gather_runs(lists, runs.n_rows).map(_shaped, shape)
    return EventLog(events, runs.vocabulary, scale, notes, options, groups)


def _read_column(part: Source, times: pl.Series, rows: pl.DataFrame) -> _TimesAndGroups:
    used = rows[times.name]
    ticks, scale = as_ticks(used, lambda row: part.place(times.index_of(used[row]) or 0))
    return _TimesAndGroups(ticks, scale, Values.of(rows[CARRIED]) if CARRIED in rows else None)


def _extremes(part: _Runs) -> tuple[TimeScale, Ticks, Ticks] | None:
    ticks, scale, _ = part[1]
    return (scale, ticks.min().item(), ticks.max().item()) if len(ticks) else None


def _rescale(ticks: Any, own: TimeScale, scale: TimeScale) -> Any:
    if own == scale:
        return ticks
    return ticks * int(scale.rate / own.rate) if scale.whole else ticks / float(own.rate)


def _with_ticks(part: _Runs, scale: TimeScale) -> Lists:
    runs, column = part
    return runs._replace(times=_rescale(column.ticks, column.scale, scale))


def _value_counts(part: _Runs) -> pl.DataFrame:
    assert part[1].values is not None
    return part[1].values.counts()


def _with_groups(part: _Runs, group_of: Array, n_groups: int, scale: TimeScale) -> Lists:
    runs, values = _with_ticks(part, scale), part[1].values
    assert values is not None
    return runs._replace(codes=values.marked(runs.codes, group_of, n_groups))


class _Shaping(NamedTuple):
    n_items: int
    n_groups: int
    has_ids: bool
    session_gap: Ticks | None
    period: Ticks | None
    scale: TimeScale
    collapse_repeats: bool


def _shaped(runs: Lists, shape: _Shaping) -> Events:
    lists, n_codes = one_list_an_id(runs), shape.n_items * (shape.n_groups + 1)
    events = sorted_events(lists if shape.has_ids else lists.bare(), n_codes)
    if shape.session_gap is not None:
        events = sessions.cut_sessions(events, shape.session_gap)
    if shape.period is not None:
        events = sessions.cut_windows(events, shape.period, shape.scale)
    if shape.n_groups:
        events = take_groups(events, shape.n_groups)
    return sessions.without_repeats(events) if shape.collapse_repeats else events
