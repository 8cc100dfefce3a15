"""Any table, opened once, whose columns are typed only when a job asks for them."""

import functools
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from orebody._base.errors import InputError, LimitError
from orebody._base.files import as_source, file_name, input_files
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.parallel.threads import Job
from orebody._base.text import listed, suggestion
from orebody.tables.cells import as_text, sampled, without_blanks
from orebody.tables.files import read_file
from orebody.tables.formats.database import is_database
from orebody.tables.formats.frames import from_frame
from orebody.tables.layout.body import Grid, unreserved, unused_name
from orebody.tables.notes import Note
from orebody.tables.options import ReadOptions, WriteOptions
from orebody.tables.types.column_format import (
    ANY_NUMBERS,
    ColumnFormat,
    Context,
    Conventions,
    Typed,
)
from orebody.tables.types.conversion import apply_format, apply_type
from orebody.tables.types.inference import decide_format
from orebody.tables.types.kinds import count_kinds, find_conventions
from orebody.tables.types.missing import WAY_OUT, without_markers, without_values
from orebody.tables.where import options_after_where, rows_where, where_note

SavedFormat = ColumnFormat | Mapping[str, Any]

_ROUNDED_ID = re.compile(r"[1-9][.,][0-9]{1,5}E\+1[1-9]")
_CLOCK = re.compile(r"\s*\d\d?:\d\d")
_CELL_COST = 30  # Nanoseconds to type one cell.
_first_process = functools.cache(os.getpid)  # To open a table; a forked child inherits it.


class Source:
    """A table's cells, from which a job takes the columns that it needs.

    `name` is the file's name, or "" for a frame. `stored` says that the table came with types.
    """

    files: tuple[Path, ...] = ()

    def __init__(self, grid: Grid, name: str = "", options: ReadOptions | None = None) -> None:
        options = options or ReadOptions()
        self.name, self.origin = name, grid.origin
        self.stored = grid.origin not in ("delimited", "workbook")
        self.names: list[str] = grid.cells.columns
        self.height: int = grid.cells.height
        self.grid, self._notes = grid, list(grid.notes)
        self._cells = {column.name: column for column in grid.cells}
        conventions = functools.cache(functools.partial(find_conventions, grid.cells))
        self._context = Context(options, grid.separator, grid.place, conventions, bool(name))
        self._typed: dict[tuple[str, ColumnFormat | None, bool], Typed] = {}
        self._types = {self.resolve(c): str(kind) for c, kind in (options.types or {}).items()}

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed, in the table and in the columns typed so far."""
        position = {name: index for index, name in enumerate(self.names)}
        used = sorted(self._typed, key=lambda key: position[key[0]])
        of_columns = (note for key in used for note in self._typed[key].notes)
        return list(dict.fromkeys([*self._notes, *of_columns]))

    def add_note(self, note: str) -> None:
        self._notes.append(note)

    @property
    def write_options(self) -> WriteOptions:
        """How to write a result of this table: never over its files, and with its marks."""
        separator, decimal = self.grid.separator, self._context.options.decimal
        if not decimal and separator not in (None, ","):
            decimal = max(self._context.conventions().decimals, default=None)
        return WriteOptions(self.files, separator, decimal)

    def where(self, condition: str) -> "Source":
        """The rows that meet an SQL condition, as a table."""
        grid, options = rows_where(self, condition), self._context.options
        notes = (*self.notes, where_note(grid.cells.height, self.height, condition))
        shown = Conventions() if self.stored else self._context.conventions()
        return Source(grid._replace(notes=notes), self.name, options_after_where(options, shown))

    def find(self, name: str) -> str | None:
        """The column that `name` means, in any letter case where that is unambiguous, or None."""
        alike = self._alike(name)
        return alike[0] if len(alike) == 1 else None

    def resolve(self, name: str) -> str:
        """As `find`, but a miss is an error that suggests a column."""
        if (found := self.find(name)) is not None:
            return found
        if alike := self._alike(name):
            raise InputError(
                f"{name!r} could be column {listed(map(repr, alike), joiner='or')}. "
                "Spell it exactly."
            )
        raise InputError(
            f"{self.name or 'The table'} has no column {name!r}.{suggestion(str(name), self.names)}"
            f" Its columns are {listed(map(repr, self.names), 20) or 'none'}."
        )

    def _alike(self, name: str) -> list[str]:
        if (name := unreserved(str(name))) in self._cells:
            return [name]
        return [own for own in self.names if _folded(own) == _folded(name)]

    def resolve_all(self, names: str | Iterable[str] | None) -> list[str]:
        """The columns that an argument names, each once."""
        if names is None:
            return []
        several = isinstance(names, Iterable) and not isinstance(names, str)
        return list(dict.fromkeys(map(self.resolve, names if several else [str(names)])))

    def place(self, row: int) -> str:
        """Where a user finds a row, for messages: `line 7` of a file, `row 5` of a frame."""
        return self.grid.place(row)

    def _read(self, name: str, format: SavedFormat | None = None) -> Typed:
        name = self.resolve(name)
        if isinstance(format, Mapping):
            format = ColumnFormat.from_json(format)
        key = name, format, format is ANY_NUMBERS  # An equal format reads -1 differently.
        if key not in self._typed:
            cells = self._cells[name]
            if format is not None:
                typed = apply_format(cells, format, self._context)
            elif name in self._types:
                typed = apply_type(cells, self._types[name], self._context)
            else:
                typed = decide_format(cells, self._context, self.stored)
            self._typed[key] = typed._replace(values=typed.values.alias(name))
        return self._typed[key]

    def cells(self, name: str) -> pl.Series:
        """One column of `original`."""
        return self._cells[self.resolve(name)]

    def column(self, name: str, format: SavedFormat | None = None) -> pl.Series:
        """A column's values, null where missing; `format` reads it as another table's was read."""
        return self._read(name, format).values

    def columns(
        self,
        names: Iterable[str] | None = None,
        formats: Mapping[str, SavedFormat] | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """Several columns (by default all), typed in parallel."""
        wanted, formats = self.names if names is None else list(names), formats or {}
        n_texts = sum(self._cells[self.resolve(name)].dtype == pl.String for name in wanted)
        cost = _CELL_COST * n_texts * self.height if self.height > 10_000 else 0
        with Job("Reading columns", n_jobs) as job:
            typed = job.map(lambda name: self.column(name, formats.get(name)), wanted, cost)
        return pl.DataFrame(list({column.name: column for column in typed}.values()))

    def typed(self) -> pl.DataFrame:
        """Every column's values. Stored types are kept, unless an option has text read."""
        if not self.stored:
            return self.columns()
        options, columns = self._context.options, []
        has_no_dates = self.origin in ("json", "sqlite")
        reads_text = has_no_dates or options.dates or options.decimal
        for name, cells in self._cells.items():
            is_read = name in self._types or cells.dtype.is_temporal()
            if is_read or (reads_text and cells.dtype == pl.String):
                cells = self.column(name)
            elif cells.dtype.is_numeric():
                cells = without_values(cells, self.format(name).missing or ())
            columns.append(without_values(cells, options.missing or ()))
        return pl.DataFrame(columns)

    def format(self, name: str) -> ColumnFormat:
        """How `column(name)` was read."""
        return self._read(name).format

    def text(self, name: str) -> pl.Series:
        """Ids or items as they were typed, with null for blanks and for a file's `NULL` or `?`."""
        cells = without_blanks(as_text(self.cells(name)))
        wide = cells.filter(cells > "\uff0f").unique()
        if len(digits := wide.filter(wide.str.contains(r"^\d+$"))):
            cells = cells.replace(digits, digits.str.normalize("NFKC"))
        few = (cell for cell in sampled(cells, 200) if cell and "E+" in cell)
        if rounded := next(filter(_ROUNDED_ID.fullmatch, few), None):
            note = Note(
                f"Column {cells.name!r} holds long codes as a spreadsheet rounds them. "
                "If so, different codes now look alike: export the column again as text."
            )
            self._notes.append(note.quoting([rounded]))
        return self.without_markers(cells)

    def without_markers(self, cells: pl.Series) -> pl.Series:
        """Ids or items from a file, with null and a note for `NULL` and the like."""
        kept = without_markers(cells, self._context.options.missing) if self.name else cells
        if kept is not cells:
            spelt = listed(map(repr, cells.filter(kept.is_null()).drop_nulls().unique().sort()))
            self._notes.append(f"In {cells.name!r}, {spelt} was read as missing. {WAY_OUT}")
        return kept

    def as_numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, as Float64; an error names the first other cell."""
        return self.column(name, ANY_NUMBERS)

    def as_amounts(self, name: str) -> pl.Series:
        """`as_numbers` for quantities and money, where -1 is a return and never a missing code."""
        return self.column(name, ColumnFormat("number"))

    def as_times(self, name: str) -> pl.Series:
        """A column that must hold numbers, dates or times, even if it is stored as text."""
        return self.column(name, self.time_format(name))

    def time_format(self, name: str) -> ColumnFormat | None:
        """The format in which `as_times` asks for a column; None takes it as it is."""
        name = self.resolve(name)
        cells = self._cells[name]
        if name in self._types or cells.dtype.is_numeric() or cells.dtype.is_temporal():
            return None
        few = sampled(without_blanks(as_text(cells)).drop_nulls(), 24)
        kinds = count_kinds(few)
        if kinds["number"] > kinds["date"]:
            is_dated = not self.stored and self.column(name).dtype.is_temporal()
            return self.format(name) if is_dated else ColumnFormat("integer")
        if any(re.match(r"\s*(\d+ days?|\d{3}:|[3-9]\d:|2[4-9]:)", cell or "") for cell in few):
            return ColumnFormat("other")
        is_clock = any(map(_CLOCK.match, filter(None, few)))
        return ColumnFormat("time" if is_clock else "date")

    def original(self) -> pl.DataFrame:
        """Every cell as it was typed or stored."""
        return self.grid.cells.clone()

    def with_columns(self, new: pl.DataFrame, typed: bool = False) -> pl.DataFrame:
        """The original cells, then `new`, whose columns get a suffix where their name is taken.

        `typed` is for formats that have types: a column of text becomes numbers or dates if
        those print as its cells were typed.
        """
        taken, added = {name.casefold() for name in self.names}, []
        for column in new:
            added.append(column.alias(unused_name(column.name, taken)))
            taken.add(added[-1].name.casefold())
        cells: Iterable[pl.Series] = self.original()
        if not self.stored:
            cells = map(self._losslessly_typed if typed else as_text, cells)
        return pl.DataFrame([*cells, *added])

    def _losslessly_typed(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String or self._types.get(cells.name) == "text":
            return cells
        try:
            values = decide_format(cells, self._context).values
        except InputError:
            return cells
        printed = cells.str.strip_suffix(".0") if values.dtype.is_float() else cells
        return values if as_text(values).equals(printed) else cells


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def open_table(table: object, options: ReadOptions | None = None) -> Source:
    """Open a path, a pandas or Polars frame or an Arrow table; a Source is returned as it is."""
    if isinstance(table, Source):
        return table
    refuse_parts(table, "This job")
    if _first_process() != os.getpid():
        raise LimitError(
            "This process was forked from one that had used tables, and Polars would hang in it. "
            'Use threads, or start processes with multiprocessing.get_context("spawn").'
        )
    options = options or ReadOptions()
    path = as_source(table) if isinstance(table, str | os.PathLike) else None
    grid = read_file(path, options) if path else from_frame(table)
    source = Source(grid, file_name(path) if path else "", options)
    if options.where and not (path and is_database(path)):  # A database applies it itself.
        source = source.where(options.where)
    source.files = input_files(path) if path else ()
    return source
