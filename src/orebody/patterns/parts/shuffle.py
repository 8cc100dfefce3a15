"""From a table with a row for each item, to parts that each hold whole baskets or sequences.

Each part is read once into runs of rows with one id. Its item spellings and the type of its ids are
settled with the others', and then a hash of the id sends each run to its new part.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import listed
from orebody.distributed.data.inputs import InputTable
from orebody.distributed.runtime.lazy import LazyPartitions
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists, by_part, concatenated
from orebody.patterns.parts.workers import available_workers
from orebody.patterns.rows import (
    CARRIED,
    HEAD_ROWS,
    VALUE,
    LongColumns,
    Tallies,
    coded_items,
    numbered_ids,
    run_starts,
    tally_notes,
)
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

# Given a part, its whole time column and its usable rows.
TimeReader: TypeAlias = Callable[[Source, pl.Series, pl.DataFrame], Any]

_BYTES_A_ROW = 120  # At the peak of gathering a new part.


class Runs(NamedTuple):
    """Each part's runs of rows with one id, beside what the `TimeReader` gave for it."""

    parts: Partitions[tuple[Lists, Any]]
    columns: LongColumns
    vocabulary: Vocabulary
    notes: list[str]
    n_rows: int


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
    spellings: pl.DataFrame
    repeats: Array
    tallies: Tallies
    no_ids: pl.DataFrame


_Read: TypeAlias = tuple[Lists, Any, _Summary]


def read_runs(
    table: InputTable, columns: LongColumns, exact_text: bool, read_times: TimeReader | None = None
) -> Runs:
    """The table's usable rows, with one vocabulary and one type of id."""
    time_format = None if columns.time is None else table.outline.time_format(columns.time)
    head = table.outline
    if isinstance(table.parts, LazyPartitions):
        columns.read(table.outline, time_format)  # For its errors and notes.
        head = table.take(np.arange(min(table.height, HEAD_ROWS)))
    columns, lasts = columns.laid_out_as(head), [dict[str, pl.Series]()] * len(table.parts)
    if columns.filled_down and len(table.parts) > 1:
        lasts = table.parts.collect(_last_filled, columns, time_format)
    places = list(enumerate(itertools.accumulate([{}, *lasts[:-1]], operator.or_)))
    read = table.parts.map_each(_read, places, columns, time_format, read_times).keep()
    spellings, repeats, tallies, no_ids = zip(*read.collect(operator.itemgetter(2)), strict=True)
    items, n_rows = pl.concat(with_one_type(spellings)).to_series(), np.concatenate(repeats)
    vocabulary, codes, merged = coded_items(items.alias(columns.item), exact_text, n_rows)
    tables = by_part(codes, list(map(len, repeats)))
    parts = read.map_each(_recode, tables, with_one_type(no_ids)[0].schema)
    notes = [*table.notes, *columns.layout_notes(), *tally_notes(*tallies), *merged]
    return Runs(parts, columns, vocabulary, notes, int(n_rows.sum()))


def join_runs(parts: Partitions[Lists], n_rows: int) -> Partitions[Lists]:
    """Parts in which each id has one list, whose entries are in no order yet."""
    return gather_runs(parts, n_rows).map(_join)


def gather_runs(parts: Partitions[Lists], n_rows: int) -> Partitions[Lists]:
    """Parts that each hold all the runs of their ids."""
    if not isinstance(parts, LazyPartitions):
        return parts
    n_groups = available_workers().tasks_for(_BYTES_A_ROW * n_rows)
    return parts.regroup(_split, n_groups, IdHash(n_groups)).map(concatenated)


def with_one_type(frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Labels stay integers only if they are so in every part. As text, they read as typed."""
    texts = {column.name for frame in frames for column in frame if not column.dtype.is_integer()}
    return [frame.cast(dict.fromkeys(texts, pl.String)) for frame in frames]


def _read(
    part: Source,
    place: tuple[int, dict[str, pl.Series]],
    columns: LongColumns,
    time_format: ColumnFormat | None,
    read_times: TimeReader | None,
) -> _Read:
    number, above = place
    frame = columns.read(part, time_format, above)
    rows, tallies = columns.usable(frame)
    own, codes = Vocabulary.of_column(rows[columns.item])
    ids = (
        rows[list(columns.ids)]
        if columns.ids
        else pl.zeros(rows.height, pl.Int8, eager=True).to_frame()
    )
    starts = run_starts(ids)
    runs = Lists(np.append(starts, rows.height), codes, None, ids[starts], starts + (number << 32))
    if columns.value:
        runs = runs._replace(values=rows[VALUE].fill_null(0).to_numpy())
    if columns.carried is not None and columns.time is None:  # The baskets' customers.
        runs = runs._replace(owners=_sole_owners(_hashes(rows[CARRIED]), starts, ids[starts]))
    times = read_times and read_times(part, frame[str(columns.time)], rows)
    repeats = np.bincount(codes, minlength=len(own))
    return runs, times, _Summary(own.labels.to_frame(), repeats, tallies, ids.clear())


def _hashes(ids: pl.Series) -> Array:
    """A positive number for each id, and 0 where it is missing."""
    hashes = (ids.str.strip_chars().hash().to_numpy() >> np.uint64(2)).astype(np.int64)
    return np.where(ids.is_null().to_numpy(), 0, hashes + 1)


def _sole_owners(hashes: Array, starts: Array, ids: pl.DataFrame) -> Array:
    """The customer of each basket, whose rows run from one of `starts`. Blank rows agree."""
    owners = np.maximum.reduceat(hashes, starts)
    others = (hashes > 0) & (hashes != owners.repeat(np.diff(starts, append=len(hashes))))
    if others.any():
        shared = ids.row(int(starts.searchsorted(others.argmax(), "right")) - 1)
        raise InputError(
            f"The transaction {listed(map(repr, shared))} has more than one customer. If ids recur "
            "among customers, name both columns as the transaction; otherwise correct its rows."
        )
    return owners


def _last_filled(part: Source, columns: LongColumns, time_format: ColumnFormat | None) -> Any:
    return columns.last_filled(part, time_format)


def _recode(read: _Read, code_of: Array, id_types: pl.Schema) -> tuple[Lists, Any]:
    runs, times, _ = read
    assert runs.ids is not None
    return runs.recoded(code_of)._replace(ids=runs.ids.cast(id_types)), times


def _split(runs: Lists, hashing: IdHash) -> list[Lists]:
    assert runs.ids is not None
    return runs.dealt(hashing.groups(runs.ids), hashing.n_groups)


def _join(runs: Lists) -> Lists:
    assert runs.ids is not None and runs.firsts is not None
    numbers, ids = numbered_ids(runs.ids)
    if ids.height == runs.size:
        return runs
    leaders, order = grouped(numbers, ids.height)
    lists = runs._replace(ids=None).picked(order)
    firsts = runs.firsts[order[leaders[:-1]]]
    owners = None if lists.owners is None else _sole_owners(lists.owners, leaders[:-1], ids)
    return lists._replace(offsets=lists.offsets[leaders], ids=ids, firsts=firsts, owners=owners)
