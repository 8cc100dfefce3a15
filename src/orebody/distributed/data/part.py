"""One part of a table: an ordinary `Source` that reads its columns as the whole table does."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.files import Piece
from orebody.tables.formats.frames import from_frame
from orebody.tables.layout.body import Grid, Origin
from orebody.tables.options import ReadOptions
from orebody.tables.source import SavedFormat, Source
from orebody.tables.types.column_format import ColumnFormat, Conventions, Typed
from orebody.tables.types.missing import sentinels_for
from orebody.tables.where import rows_where


class TableFormat(NamedTuple):
    """What all the parts share. A column that cannot be read has the reason for a format."""

    name: str
    options: ReadOptions
    schema: dict[str, pl.DataType]
    formats: dict[str, ColumnFormat | str]
    conventions: Conventions
    origin: Origin
    separator: str | None

    def source(self, cells: pl.DataFrame, place: Callable[[int], str]) -> "TablePart":
        """Any of the table's rows, to be read as its parts are."""
        return TablePart(Grid(cells, self.origin, (), place, self.separator), (0, 0), self)


class RowsWhere(NamedTuple):
    """The rows of another table's part that meet a condition."""

    piece: Any
    number: int
    table: TableFormat

    def read(self) -> Grid:
        return rows_where(
            TablePart(self.piece, (self.number, 0), self.table), self.table.options.where or ""
        )


def read_piece(piece: Any, number: int, options: ReadOptions) -> Grid:
    """The cells of a file's piece or of a Dask partition, whose `place` names which."""
    if isinstance(piece, Grid):
        return piece
    if isinstance(piece, RowsWhere):
        return piece.read()
    if isinstance(piece, Piece):
        grid, label = piece.read(options), piece.path.name
    else:
        grid, label = from_frame(piece), f"partition {number}"
    return grid._replace(place=lambda row: f"{grid.place(row)} of {label}")


class TablePart(Source):
    """The rows of a table from `first_row` on, which are its part `number`."""

    def __init__(self, piece: Any, position: tuple[int, int], table: TableFormat) -> None:
        self.number, self.first_row = position
        grid = read_piece(piece, self.number, table.options)
        if grid.cells.is_empty():
            cells = pl.DataFrame(schema=table.schema)
        else:
            cells = pl.DataFrame([grid.cells[n].cast(dtype) for n, dtype in table.schema.items()])
        super().__init__(grid._replace(cells=cells), table.name, table.options)
        self._table = table
        self._context = replace(self._context, conventions=Conventions, finds_sentinels=False)

    def _read(self, name: str, format: SavedFormat | None = None) -> Typed:
        name = self.resolve(name)
        own = self._table.formats[name]
        if isinstance(format, Mapping):
            format = ColumnFormat.from_json(format)
        if format is None:
            if isinstance(own, str):
                raise InputError(own)
            format = own
        elif not isinstance(own, str):
            found = sentinels_for(format, own.missing or ())
            # What the table shows beyond doubt comes before what a model remembers.
            if format.decimal is None or own.decimal in self._table.conventions.decimals:
                format = replace(format, decimal=own.decimal, separator=own.separator)
            format = replace(format, dates=own.dates or format.dates)
            if found and format.missing != () and "text" not in (own.type, format.type):
                format = replace(format, missing=(*(format.missing or ()), *found))
        if format.decimal and format.separator != self._context.separator and format == own:
            format = replace(format, separator=self._context.separator)
        typed = super()._read(name, format)
        if self._types.get(name) == "date":
            return typed._replace(values=typed.values.cast(pl.Date))
        return typed

    def with_columns(self, new: pl.DataFrame, typed: bool = False) -> pl.DataFrame:
        """Text stays text, since every part must have the same types."""
        return super().with_columns(new, typed=False)
