"""From a path to cells: a file or a folder read whole, or files cut into pieces."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from orebody._base.errors import InputError
from orebody._base.files import PathLike, expanded, file_name, located
from orebody._base.parallel.threads import Job
from orebody._base.text import listed
from orebody.tables.formats.content import check_size, is_packed, read_bytes
from orebody.tables.formats.database import is_database, join_batches, read_batches
from orebody.tables.formats.registry import RowRange, format_of, parse
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

_FOLDER_KEY = re.compile(r"([^=]+)=(.*)")
_NULL_KEYS = ("", "__HIVE_DEFAULT_PARTITION__")


class Piece(NamedTuple):
    """One of a table's files, or some `rows` of it."""

    path: Path
    rows: RowRange | None = None

    def read(self, options: ReadOptions) -> Grid:
        grid = self.rows.read(options) if self.rows else read_file(self.path, options)
        return _with_folder_keys(grid, self.path)


def read_file(path: PathLike, options: ReadOptions) -> Grid:
    """The cells of a file, of standard input, of a folder of Parquet files or of a query."""
    if is_database(path):
        return join_batches(read_batches(path, options), file_name(path))
    refuse_query(path, options)
    if located(path).is_dir():
        return _read_folder(path, options)
    with Job(f"Reading {file_name(path)}"):
        return parse(read_bytes(path), file_name(path), options)


def refuse_query(path: PathLike, options: ReadOptions) -> None:
    if options.query and located(path).exists():
        raise InputError(
            f"{file_name(path)} is not a database, so it takes no query= (--query). "
            "where= (--where) picks the rows of any table."
        )


def cut(path: Path, options: ReadOptions, size: int) -> list[Piece]:
    """The file's pieces, of about `size` bytes each when unpacked."""
    refuse_query(path, options)
    cutter = None if is_packed(path) or options.sheet is not None else format_of(path).cut
    ranges = cutter(path, options, size) if cutter else ()
    return [Piece(path, rows) for rows in ranges] or [Piece(path)]


def unpacked_size(path: Path) -> int:
    """The bytes of a file's table, if the file can be cut; otherwise 0."""
    measure = None if is_packed(path) else format_of(path).size
    return measure(path) if measure else 0


def _read_folder(folder: PathLike, options: ReadOptions) -> Grid:
    files = [file for file in expanded(folder) if file.stat().st_size]
    if not files:
        raise InputError(
            f"{folder} is a folder with no Parquet files. Name a file in it, or several files "
            f"with a glob: '{Path(folder, '*.csv')}'."
        )
    check_size(sum(file.stat().st_size for file in files), file_name(folder))
    return join_grids([(str(file), Piece(file).read(options)) for file in files])


def join_grids(parts: Sequence[tuple[str, Grid]]) -> Grid:
    """The rows of all these named parts, once they have proved to be of one table."""
    first, grid = parts[0]
    names = grid.cells.columns
    for name, other in parts:
        if odd := set(names).symmetric_difference(other.cells.columns):
            raise InputError(
                f"{first} and {name} have different columns: only one of them has "
                f"{listed(map(repr, sorted(odd)))}. Name only the parts of one table."
            )
        if other.origin != grid.origin:
            raise InputError(f"{first} and {name} are different kinds of file.")
    frames = [part.cells.select(names) for _, part in parts]
    if unlike := [name for name in names if len({frame[name].dtype for frame in frames}) > 1]:
        enums = pl.selectors.by_name(unlike) & pl.selectors.enum()  # They share no order.
        frames = [frame.with_columns(enums.cast(pl.Categorical)) for frame in frames]
    try:
        cells = pl.concat(frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The parts store a column as different types: {reason}.") from None
    return grid._replace(cells=cells)


def _with_folder_keys(grid: Grid, path: Path) -> Grid:
    """A column for each `key=value` folder right above the file, as Hive and Spark write them."""
    folders = itertools.takewhile(bool, map(_FOLDER_KEY.fullmatch, reversed(path.parent.parts)))
    keys = {unquote(found[1]): unquote(found[2]) for found in reversed([*folders]) if found}
    columns = []
    for key, text in keys.items():
        value: str | int | None = None if text in _NULL_KEYS else text
        if grid.origin != "delimited" and re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
            value = int(text)
        if key not in grid.cells.columns:
            dtype = pl.String if grid.origin == "delimited" else None
            columns.append(pl.Series(key, [value], dtype).new_from_index(0, grid.cells.height))
    return grid._replace(cells=grid.cells.hstack(columns))
