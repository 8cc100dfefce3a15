"""From Python lists, or a Dask bag of them, to `Events`."""

import contextlib
import datetime
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral, Number
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, shortened
from orebody.distributed.data.table import delayed_blocks
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.patterns.grouping import places
from orebody.patterns.parts.lists import Lists, with_one_vocabulary
from orebody.patterns.python_lists import list_offsets
from orebody.patterns.vocabulary import Vocabulary, as_items, flattened
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.data.times import TimeScale, as_ticks, detect_epoch
from orebody.tables.source import open_table

_GROUPS = (list, tuple, set, frozenset, np.ndarray, range)


def read_lists(
    sequences: Iterable[Any], times: Iterable[Any] | None
) -> tuple[Events, Vocabulary, TimeScale]:
    if hasattr(sequences, "columns") or isinstance(sequences, str | os.PathLike):
        raise InputError(
            "Expected a list of sequences. For a table use Sequences.from_events, "
            "and for an SPMF file Sequences.read."
        )
    sequences = list(sequences) if isinstance(sequences, Iterator) else sequences
    starts = list_offsets(sequences) if isinstance(sequences, list | tuple) else None
    if starts is None:  # Only lists and tuples can be read with no copy.
        starts, elements = flattened(sequences, "sequence")
        if not {set, frozenset}.isdisjoint(map(type, sequences)):
            raise InputError("A sequence is given as a set, which has no order; use a list.")
        sequences = [elements]
    if times is None:
        ticks, scale = places(starts) + 1, TimeScale()
    else:
        ticks, scale = _listed_times(times, starts)
    vocabulary, codes, offsets = _coded_elements(sequences)
    if offsets is not None:
        starts, ticks = offsets.take(starts), np.repeat(ticks, np.diff(offsets))
    return sorted_events(Lists(starts, codes, ticks), len(vocabulary)), vocabulary, scale


def _coded_elements(runs: Iterable[Any]) -> tuple[Vocabulary, Array, Array | None]:
    """The codes in runs of elements, and where each element's start (None if all are bare)."""
    if not isinstance(next(itertools.chain.from_iterable(runs), None), _GROUPS):
        with contextlib.suppress(InputError):  # A later element is a group after all.
            return *Vocabulary.of_lists(runs)[:2], None
    if list_offsets(elements := flattened(runs)[1]) is None:
        elements = [element if isinstance(element, _GROUPS) else [element] for element in elements]
    return Vocabulary.of_lists(elements)


def _listed_times(times: Iterable[Any], starts: Array) -> tuple[Array, TimeScale]:
    # Turning a NumPy array of nanosecond timestamps into a list would leave bare integers.
    rows = [
        list(row) if isinstance(row, np.ndarray) and row.ndim else row for row in as_items(times)
    ]
    offsets, values = flattened(rows, "list of times for sequence")
    if len(offsets) != len(starts):
        raise InputError(
            f"times has {counted(len(offsets) - 1, 'list')} for "
            f"{counted(len(starts) - 1, 'sequence')}; give one list for each."
        )
    if len(wrong := np.flatnonzero(offsets != starts)):
        row = wrong[0] - 1
        raise InputError(
            f"Sequence {row} has {counted(starts[row + 1] - starts[row], 'element')} but "
            f"{counted(offsets[row + 1] - offsets[row], 'time')}; give one time for each."
        )

    def place(index: int) -> str:
        row = int(np.searchsorted(starts, index, side="right")) - 1
        return f"element {index - starts[row]} of sequence {row}"

    ticks, scale = as_ticks(_time_column(values, place), place)
    return ticks, detect_epoch(scale, ticks.min().item(), ticks.max().item()) if values else scale


def _time_column(values: list[Any], place: Callable[[int], str]) -> pl.Series:
    """Python values as a column, refusing the mixtures that Polars would quietly convert."""
    kinds = set(map(type, values))
    family_of = {kind: _family(kind) for kind in kinds}
    dated = datetime.date in family_of.values()
    naive = [getattr(value, "tzinfo", None) is None for value in values] if dated else [True]
    if len(set(family_of.values())) > 1 or len(set(naive)) > 1:
        sorts = [(family_of[type(v)], getattr(v, "tzinfo", None) is None) for v in values]
        other = next(index for index, sort in enumerate(sorts) if sort != sorts[0])
        raise InputError(
            f"The time at {place(other)} is {shortened(repr(values[other]), 60)}, which cannot be "
            f"compared with the first, {shortened(repr(values[0]), 60)}; give times of one kind."
        )
    try:
        if kinds <= {np.datetime64, np.timedelta64} and kinds:
            column = _from_numpy(np.array(values))
        elif kinds and all(issubclass(kind, Integral) and kind is not bool for kind in kinds):
            column = pl.Series(np.array(values, np.int64))
        else:
            column = pl.Series("times", values, strict=False)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The times must be numbers, dates or timestamps ({error}).") from error
    if column.dtype == pl.String:
        column = open_table(column.to_frame()).as_times("times")
    if column.has_nulls():
        row = column.is_null().arg_true()[0]
        raise InputError(f"The time at {place(row)} is {values[row]!r}; correct or remove it.")
    return column


def _family(kind: type) -> type:
    """Types of one family can be compared with each other."""
    if issubclass(kind, Number) and not issubclass(kind, bool | np.timedelta64):
        return Number
    return next(
        (base for base in (datetime.date, datetime.timedelta, str) if issubclass(kind, base)), kind
    )


def _from_numpy(times: Array) -> pl.Series:
    unit, _ = np.datetime_data(times.dtype)
    return pl.Series(times if unit in ("us", "ns") else times.astype(f"{times.dtype.kind}8[ms]"))


def read_bag(bag: Any, times: Any) -> tuple[Partitions[Events], Vocabulary]:
    if times is not None:
        raise InputError(
            "Sequences in a Dask bag take no times. Pass a Dask frame of events to from_events."
        )
    parts = lazy_parts(delayed_blocks(bag), Job("Reading sequences")).map(_read_block)
    lists, vocabulary = with_one_vocabulary(parts)
    return lists.map(sorted_events, len(vocabulary)), vocabulary


def _read_block(sequences: Any) -> tuple[Lists, Vocabulary]:
    events, vocabulary, _ = read_lists(list(sequences), None)
    return events.as_lists(), vocabulary
