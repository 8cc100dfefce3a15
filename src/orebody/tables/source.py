"""Any table, opened once, whose columns are typed only when a job asks for them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import listed, suggestion
from orebody._base.threads import Job
from orebody.tables.cells import as_text, without_blanks
from orebody.tables.column_format import ColumnFormat, Context, Typed
from orebody.tables.delimited import read_delimited
from orebody.tables.formats import apply_format, decide_format
from orebody.tables.options import ReadOptions
from orebody.tables.text_file import read_text

SavedFormat = ColumnFormat | Mapping[str, Any]


class Source:
    """A table's cells. `notes` grows as columns are typed, so read it after using them."""

    def __init__(self, cells: pl.DataFrame, name: str, options: ReadOptions) -> None:
        self._cells, self.name, self._context = cells, name, Context(options)
        self.names, self.height = cells.columns, cells.height
        self.notes: list[str] = []

    def resolve(self, name: str) -> str:
        """The column that `name` means, in any letter case where that is unambiguous."""
        if name in self.names:
            return name
        alike = [own for own in self.names if own.casefold() == str(name).casefold()]
        if len(alike) == 1:
            return alike[0]
        raise InputError(
            f"There is no column {name!r}.{suggestion(str(name), self.names)} "
            f"The columns are {listed(self.names, 20)}."
        )

    def place(self, row: int) -> str:
        """Where a user finds a row, for messages: `line 7`, `row 5`."""
        return self._context.place(row)

    def _typed(self, name: str, format: SavedFormat | None = None) -> Typed:
        cells = self._cells[self.resolve(name)]
        if isinstance(format, Mapping):
            format = ColumnFormat.from_json(format)
        if format is not None:
            return apply_format(cells, format, self._context)
        return decide_format(cells.cast(pl.String), self._context)

    def column(self, name: str, format: SavedFormat | None = None) -> pl.Series:
        """A column's values, with null for gaps; `format` reads it as another table's was read."""
        return self._typed(name, format).values

    def columns(
        self,
        names: Iterable[str] | None = None,
        formats: Mapping[str, SavedFormat] | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """Several columns (by default all), typed in parallel."""
        wanted, formats = self.names if names is None else list(names), formats or {}
        with Job("Reading columns", n_jobs) as job:
            return pl.DataFrame(job.map(lambda name: self.column(name, formats.get(name)), wanted))

    def format(self, name: str) -> ColumnFormat:
        """How `column(name)` was read."""
        return self._typed(name).format

    def text(self, name: str) -> pl.Series:
        """A column's cells as they were typed, with null for blanks: for ids and items."""
        return without_blanks(as_text(self._cells[self.resolve(name)]))

    def as_numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers; the error names the first cell that is not one."""
        return self.column(name, ColumnFormat("number"))

    def as_times(self, name: str) -> pl.Series:
        """A column that must hold numbers, dates or timestamps, even if it is stored as text."""
        return self.column(name)

    def original(self) -> pl.DataFrame:
        """Every cell as it was typed or stored."""
        return self._cells

    def with_columns(self, new: pl.DataFrame) -> pl.DataFrame:
        """The original cells, then `new`, whose columns get a suffix where their name is taken."""
        return self._cells.hstack(new.rename(lambda n: n + "_2" if n in self.names else n))


def open_table(table: object, options: ReadOptions | None = None) -> Source:
    """Open a path, a pandas or Polars frame or an Arrow table; a Source is returned as it is."""
    if isinstance(table, Source):
        return table
    options = options or ReadOptions()
    if isinstance(table, str | os.PathLike):
        cells = read_delimited(read_text(table, options.encoding), options)
        return Source(cells, Path(table).name, options)
    return Source(pl.DataFrame(table), "", options)
