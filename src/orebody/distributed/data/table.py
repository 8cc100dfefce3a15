"""A table in parts, whose column formats and category spellings are decided once for all."""

import atexit
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array, Seed, generator
from orebody._base.errors import InputError
from orebody._base.files import PathLike, expanded, file_name, input_files
from orebody._base.parallel.scale_out import InParts, is_dask
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody.columns.categories import Categories, match_text
from orebody.distributed.data.part import RowsWhere, TableFormat, TablePart, read_piece
from orebody.distributed.data.schema_sample import schema_rows
from orebody.distributed.data.summaries import with_summaries_marked
from orebody.distributed.runtime.lazy import LazyPartitions, at_rows, lazy_parts, part_bytes
from orebody.tables.cells import as_text
from orebody.tables.files import Piece, cut, join_grids
from orebody.tables.formats.database import is_database, read_batches
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat, Context, Conventions
from orebody.tables.types.kinds import find_conventions
from orebody.tables.where import options_after_where, rows_where, where_note

_SCHEMA_ROWS = 10_000
_LEAST_SCHEMA_ROWS = 24  # Of a part.
_MOST_NOTES = 10


class _PartSample(NamedTuple):
    """A part's size and its schema sample, whose `place` is not set."""

    label: str
    height: int
    grid: Grid
    rows: Array


class PartitionedTable(InParts):
    """An `InputTable` of files or Dask partitions. Opening it reads each part once.

    Attributes
    ----------
    parts
        For each, a `Source` with the table's formats, its `number` and its `first_row`.
    outline
        A small `Source` of rows from every part, with the table's names, formats and types.
        A column that is empty here is empty throughout.
    height, starts
        The number of rows; and each part's first row, followed by that number.
    files
        The files that are read; none for a Dask frame.
    """

    def __init__(self, pieces: Sequence[Any], name: str, options: ReadOptions, job: Job) -> None:
        self.name, self.options = name, options
        self.files = list(dict.fromkeys(p.path for p in pieces if isinstance(p, Piece)))
        raw, numbers = lazy_parts(pieces, job), range(len(pieces))
        n_sampled = max(_LEAST_SCHEMA_ROWS, _SCHEMA_ROWS // len(pieces))
        samples = raw.map_each(_sample_part, numbers, options, n_sampled).gather()
        self.starts = np.cumsum([0, *(sample.height for sample in samples)])
        self.height = int(self.starts[-1])

        grid = _join_samples(samples)
        rows = np.concatenate([s.rows + at for s, at in zip(samples, self.starts, strict=False)])
        self._places: dict[int, str] = {}
        unplaced = Source(grid, name, options)
        formats = {column: _format_or_reason(unplaced, column) for column in unplaced.names}
        conventions = find_conventions(grid.cells)
        schema = dict(grid.cells.schema)
        self.format = TableFormat(
            name, options, schema, formats, conventions, grid.origin, grid.separator
        )
        positions = list(zip(numbers, self.starts.tolist(), strict=False))
        self.parts: LazyPartitions[TablePart] = raw.map_each(TablePart, positions, self.format)

        # Naming a row reads its part again, so only the notes and errors that are shown do it.
        self.outline = Source(grid._replace(place=lambda i: self.place(rows[i])), name, options)
        self.outline.files = tuple(self.files)
        self.names, self.stored = self.outline.names, self.outline.stored
        self.resolve, self.find = self.outline.resolve, self.outline.find
        self.resolve_all = self.outline.resolve_all

    @property
    def notes(self) -> list[str]:
        return self.outline.notes

    def require(self, names: Iterable[str]) -> None:
        self.outline.columns(names, n_jobs=1)

    def places(self, rows: Array) -> list[str]:
        if new := sorted(set(map(int, rows)) - self._places.keys()):
            found = at_rows(self.parts, self.starts, np.array(new), _places)
            self._places.update(zip(new, itertools.chain.from_iterable(found), strict=True))
        return [self._places[int(row)] for row in rows]

    def place(self, row: int) -> str:
        return self.places(np.array([row]))[0]

    def take(self, rows: Array) -> Source:
        """The table's `rows`, which must ascend, as a `Source` with the table's formats."""
        cells = at_rows(self.parts, self.starts, rows, _cells) or [self.outline.original().clear()]
        return self.format.source(pl.concat(cells), lambda i: self.place(rows[i]))

    def outline_part(self) -> Source:
        """The `outline`, read as the parts are."""
        return self.format.source(self.outline.original(), self.outline.place)

    def sample_rows(self, size: int, random_state: Seed = 0) -> Array:
        """Up to `size` rows for `take`, drawn evenly, whatever the parts' boundaries are."""
        size = min(size, self.height)
        return np.sort(generator(random_state).choice(self.height, size, replace=False))

    def categories(
        self, names: Sequence[str], exact_text: bool = False, most: int | None = None
    ) -> dict[str, Categories | None]:
        """Each column's labels and their counts, as `match_text` would give for the whole table.

        `codes` are left empty: a part gets its own from `match_labels`. A column with more than
        `most` different spellings has None.
        """
        if not names:
            return {}
        found: dict[str, Categories | None] = {}
        counted_parts = self.parts.collect(_spellings, names, most)
        for name, counts in zip(names, zip(*counted_parts, strict=True), strict=True):
            found[name] = None
            if all(count is not None for count in counts):
                total = pl.concat(counts).group_by("spelling").agg(pl.sum("rows")).sort("spelling")
                if most is None or len(total) <= most:
                    spellings, rows = total["spelling"].alias(name), total["rows"].to_numpy()
                    matched = match_text(spellings, exact_text, rows)
                    found[name] = matched._replace(codes=matched.codes[:0])
        return found

    def __repr__(self) -> str:
        size = f"{counted(self.height, 'row')} in {counted(len(self.parts), 'part')}"
        return f"<PartitionedTable {self.name}: {size}>"


def open_parts(
    table: Any, options: ReadOptions | None = None, n_jobs: int | None = None
) -> PartitionedTable:
    """Open a glob, a file or a Dask frame or array; a `PartitionedTable` is returned as it is."""
    if isinstance(table, PartitionedTable):
        return table
    options, job = options or ReadOptions(), Job("Reading parts", n_jobs)
    if is_dask(table):
        if table.ndim != 2:
            raise InputError("A Dask table needs rows and columns.")
        return PartitionedTable(delayed_blocks(table), "", options, job)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"A table in parts is a glob or a Dask frame, not {type(table).__name__}.")
    if is_database(table):
        return spool_batches(read_batches(table, options), table, options, job)
    cuts = lazy_parts(matching_files(table), job).collect(cut, options, part_bytes())
    pieces = [piece for own in cuts for piece in with_summaries_marked(own, options, job)]
    every = PartitionedTable(pieces, Path(table).name, options, job)
    if not options.where:
        return every
    rows_where(every.outline_part(), options.where)  # A faulty condition fails before long work.
    chosen = [RowsWhere(piece, number, every.format) for number, piece in enumerate(pieces)]
    shown = Conventions() if every.stored else every.format.conventions
    kept = PartitionedTable(chosen, every.name, options_after_where(options, shown), job)
    kept.outline.add_note(where_note(kept.height, every.height, options.where))
    kept.files, kept.outline.files = every.files, every.outline.files
    return kept


def spool_batches(
    batches: Iterable[Grid], source: PathLike, options: ReadOptions, job: Job
) -> PartitionedTable:
    """A query's rows, held in temporary files, since jobs read them several times."""
    folder, pieces = Path(tempfile.mkdtemp(prefix="orebody-")), list[Piece]()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # Results read their parts late.
    options = replace(options, query=None, where=None)
    for number, batch in enumerate(batches):
        batch.cells.write_parquet(file := folder / f"batch {number}.parquet")
        pieces += cut(file, options, part_bytes())
    table = PartitionedTable(pieces, file_name(source), options, job)
    table.outline.files = input_files(source)
    return table


def delayed_blocks(collection: Any) -> list[Any]:
    """A `Delayed` for each partition of a Dask frame, or each run of an array's whole rows."""
    if not hasattr(collection, "chunks"):
        return list(collection.to_delayed())
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed().ravel())


def matching_files(pattern: str | os.PathLike[str]) -> list[Path]:
    """The files that a path or a glob names, in order of name. Those of no bytes hold no rows."""
    files = [path.absolute() for path in expanded(pattern)]
    if not (files := [file for file in files if file.is_file() and file.stat().st_size]):
        raise InputError(f"No file with any content matches {pattern}.")
    return files


def _sample_part(piece: Any, number: int, options: ReadOptions, n_sampled: int) -> _PartSample:
    grid = read_piece(piece, number, options)
    stored = grid.origin not in ("delimited", "workbook")
    rows = schema_rows(grid.cells, Context(options, grid.separator), stored, n_sampled)
    piece = piece.piece if isinstance(piece, RowsWhere) else piece
    label = piece.path.name if isinstance(piece, Piece) else f"partition {number}"
    sample = Grid(grid.cells[rows], grid.origin, grid.notes, separator=grid.separator)
    return _PartSample(label, grid.cells.height, sample, rows)


def _join_samples(samples: list[_PartSample]) -> Grid:
    """All the samples, once the parts have proved to be of one table."""
    filled = [sample for sample in samples if sample.height] or samples[:1]
    grid = join_grids([(sample.label, sample.grid) for sample in filled])
    cells = grid.cells
    if grid.origin == "delimited":
        unnamed = [c for i, c in enumerate(cells, 1) if c.name == f"column_{i}"]
        cells = cells.drop(c.name for c in unnamed if c.null_count() == len(c))
    return grid._replace(cells=cells, notes=_notes(samples))


def _notes(samples: list[_PartSample]) -> tuple[str, ...]:
    where: dict[str, list[str]] = {}
    for sample in samples:
        for note in sample.grid.notes:
            where.setdefault(note, []).append(sample.label)
    notes = [
        f"In {label[0] if len(label) == 1 else f'each of {len(label):,} parts'}: {note}"
        for note, label in where.items()
    ]
    return tuple(leading_notes(notes))


def leading_notes(notes: list[str]) -> list[str]:
    """The first few of the parts' notes, and how many more there are."""
    if (more := len(notes) - _MOST_NOTES) <= 0:
        return notes
    return [*notes[:_MOST_NOTES], f"Other parts gave {counted(more, 'more such note')}."]


def _format_or_reason(source: Source, name: str) -> ColumnFormat | str:
    try:
        return source.format(name)
    except InputError as error:
        return str(error)


def _places(part: TablePart, rows: Array) -> list[str]:
    return [part.place(int(row)) for row in rows]


def _cells(part: TablePart, rows: Array) -> pl.DataFrame:
    return part.original()[rows]


def _spellings(
    part: TablePart, names: Sequence[str], most: int | None
) -> list[pl.DataFrame | None]:
    texts = (as_text(part.column(name)).drop_nulls().alias("spelling") for name in names)
    counts = (text.value_counts(name="rows").cast({"rows": pl.Int64}) for text in texts)
    return [count if most is None or len(count) <= most else None for count in counts]
