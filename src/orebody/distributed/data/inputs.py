"""Deciding, once, whether a table is worked on in memory or in parts.

A job calls `open_input`, and is written once against `InputTable`. Memory is the one-part case.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
import polars as pl

from orebody._base.arrays import Array, Seed
from orebody._base.files import (
    PathLike,
    expanded,
    file_name,
    input_files,
    is_glob,
    is_standard_input,
)
from orebody._base.parallel.partitions import LocalPartitions, Partitions
from orebody._base.parallel.scale_out import InParts, is_dask, most_whole_bytes
from orebody._base.parallel.threads import Job
from orebody.columns.categories import Categories, match_text
from orebody.distributed.data.rows import score_rows
from orebody.distributed.data.table import open_parts, spool_batches
from orebody.tables.cells import as_text
from orebody.tables.files import unpacked_size
from orebody.tables.formats.database import is_database, join_batches, read_batches
from orebody.tables.notes import warn_of
from orebody.tables.options import ReadOptions
from orebody.tables.source import Source, open_table

_MOST_PACKING = 100  # How many times larger than its file a table is thought able to be.


class InputTable(Protocol):
    """Rows in one part or many, whose columns are read in the same way throughout."""

    name: str
    height: int
    starts: Array  # Each part's first row, and then `height`.
    outline: Source  # Rows from every part, with the table's names and types; in memory, all.

    @property
    def parts(self) -> Partitions[Any]:
        """A `Source` for each part."""

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed, in the table and in the columns read so far."""

    def require(self, names: Iterable[str]) -> None:
        """Raise the error of any column that cannot be read, and take note of the others."""

    def places(self, rows: Array) -> list[str]:
        """Where a user finds each row: `line 7 of march.csv`."""

    def sample_rows(self, size: int, random_state: Seed = 0) -> Array:
        """The ascending rows of an even sample of `size`; in memory, every row."""

    def take(self, rows: Array) -> Source:
        """The rows that `sample_rows` gave."""

    def categories(
        self, names: Sequence[str], exact_text: bool = False, most: int | None = None
    ) -> dict[str, Categories | None]:
        """Each column's labels and counts, or None if it has more than `most`."""


class WholeTable:
    """An `InputTable` in memory. Its one part runs on the caller's thread, free to start others."""

    def __init__(self, source: Source, n_jobs: int | None = None) -> None:
        self.name, self.height, self.outline = source.name, source.height, source
        self.starts = np.array([0, source.height])
        self.parts = LocalPartitions([source], Job("Reading", n_jobs), cost=0)

    @property
    def notes(self) -> list[str]:
        return self.outline.notes

    def require(self, names: Iterable[str]) -> None:
        self.outline.columns(names, n_jobs=self.parts.job.threads)

    def places(self, rows: Array) -> list[str]:
        return [self.outline.place(int(row)) for row in rows]

    def sample_rows(self, size: int, random_state: Seed = 0) -> Array:
        return np.arange(self.height)

    def take(self, rows: Array) -> Source:
        assert len(rows) == self.height
        return self.outline

    def categories(
        self, names: Sequence[str], exact_text: bool = False, most: int | None = None
    ) -> dict[str, Categories | None]:
        found = {name: match_text(as_text(self.outline.column(name)), exact_text) for name in names}
        return {n: c if most is None or len(c.labels) <= most else None for n, c in found.items()}


def in_parts(data: object) -> bool:
    """Whether `data` is a Dask collection, a glob, or a file or memory map too large to hold."""
    if type(data) is np.ndarray:
        return False
    if isinstance(data, np.memmap):
        return data.nbytes > most_whole_bytes()
    if isinstance(data, InParts) or is_dask(data) or is_glob(data):
        return True
    if not isinstance(data, str | os.PathLike) or is_standard_input(data):
        return False
    files, most = [file for file in expanded(data) if file.is_file()], most_whole_bytes()
    may_be_large = _MOST_PACKING * sum(file.stat().st_size for file in files) > most
    return may_be_large and sum(map(unpacked_size, files)) > most


def open_input(
    data: Any, options: ReadOptions | None = None, n_jobs: int | None = None
) -> InputTable:
    """Any table: in parts for a glob, a Dask frame or a file too large to hold, or else whole."""
    if isinstance(data, WholeTable):
        return data
    if in_parts(data):
        return open_parts(data, options, n_jobs)
    if isinstance(data, str | os.PathLike) and is_database(data):
        return _open_query(data, options or ReadOptions(), n_jobs)
    return WholeTable(open_table(data, options), n_jobs)


def _open_query(source: PathLike, options: ReadOptions, n_jobs: int | None) -> InputTable:
    """Only the rows themselves show whether a query's result can be held."""
    batches, held = read_batches(source, options), []
    for batch in batches:
        held.append(batch)
        if sum(some.cells.estimated_size() for some in held) > most_whole_bytes():
            return spool_batches(
                chain(held, batches), source, options, Job("Reading parts", n_jobs)
            )
    table = Source(join_batches(held, file_name(source)), file_name(source), options)
    table.files = input_files(source)
    return WholeTable(table, n_jobs)


def map_rows(data: Any, answer: Callable[[Source], pl.DataFrame], n_jobs: int | None = None) -> Any:
    """`answer(part)`, which has a row for each row, over any table.

    The result is a frame for a table in memory, a Dask frame for a Dask frame, and otherwise
    `PartitionedRows`. On a cluster `answer` is pickled, so it should hold no fitted rows.
    """
    if in_parts(data):
        return score_rows(data, answer, n_jobs)
    source = open_input(data).outline
    answers = answer(source)
    warn_of(source.notes if isinstance(data, str | os.PathLike) else ())
    return answers
