"""Cutting files into pieces of a bounded size, and reading one piece as a grid of cells.

Plain delimited text is cut between records, and Parquet between rows. Any other file that
`read_table` takes is one piece.
"""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.formats.delimited import Head, find_head, regularised, split_cells
from orebody.tables.formats.detect import is_delimited, read_file
from orebody.tables.formats.quoting import QUOTED, are_regular, end_of_match
from orebody.tables.formats.stored import from_frame, parquet_errors
from orebody.tables.formats.text_file import MOST_LINE_BYTES, as_utf8
from orebody.tables.layout.body import Grid, distinct_names, trimmed
from orebody.tables.options import ReadOptions

_HEAD_BYTES = 1 << 20
_VALUE_BYTES = 8
_WIDE_ENCODINGS = ("utf-16", "utf-32")


class WholeFile(NamedTuple):
    path: Path

    def read(self, options: ReadOptions) -> Grid:
        return read_file(self.path, options)


class ParquetRows(NamedTuple):
    path: Path
    start: int
    stop: int

    def read(self, options: ReadOptions) -> Grid:
        with parquet_errors(self.path.name):
            table = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            grid = from_frame(table.slice(self.start, self.stop - self.start))
        return grid._replace(origin="parquet", place=lambda row: f"row {self.start + row}")


class TextLines(NamedTuple):
    """Bytes `start` to `stop` of a file, which are whole records from line `first_line`."""

    path: Path
    head: Head
    start: int
    stop: int
    first_line: int
    is_last: bool

    def read(self, options: ReadOptions) -> Grid:
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.stop - self.start)
        dialect, layout = self.head.dialect, self.head.layout
        name = self.path.name
        counted_from = f"{name}, counting line {self.first_line:,} as line 1,"
        data, notes = as_utf8(data, counted_from, options.encoding)
        notes = [note.replace(counted_from, name) for note in notes]
        data = regularised(data, dialect.separator)
        # A first record of the full width, so that a short or blank one cannot mislead Polars.
        data = dialect.separator.join("x" * len(layout.names)).encode() + b"\n" + data
        counted_from = f"{name}, counting line {self.first_line - 1:,} as line 1,"
        cells = split_cells(data, 0, len(layout.names), dialect, counted_from).slice(1)
        grid = trimmed(cells, layout, "delimited", self.first_line, has_end=self.is_last)
        return grid._replace(separator=dialect.separator, notes=(*notes, *grid.notes))


Piece = WholeFile | ParquetRows | TextLines


def start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def whole_lines(start: bytes) -> bytes:
    return start[: start.rfind(b"\n") + 1]


def _row_groups(path: Path) -> list[tuple[int, int]]:
    """The rows and unpacked bytes of each of a Parquet file's row groups."""
    from pyarrow import parquet

    with parquet_errors(path.name):
        stored = parquet.read_metadata(path)
    groups = map(stored.row_group, range(stored.num_row_groups))
    least = _VALUE_BYTES * stored.num_columns
    return [(g.num_rows, max(g.total_byte_size, least * g.num_rows)) for g in groups if g.num_rows]


def unpacked_size(path: Path) -> int:
    """The bytes of a file's table, if the file can be cut; otherwise 0."""
    start = start_of(path)
    if start.startswith(b"PAR1\x15"):
        return sum(n_bytes for _, n_bytes in _row_groups(path))
    return path.stat().st_size if is_plain_text(start, path, ReadOptions()) else 0


def cut(path: Path, options: ReadOptions, size: int) -> list[Piece]:
    """The file's pieces, of about `size` bytes each when unpacked."""
    start = start_of(path)
    if start.startswith(b"PAR1\x15") and options.sheet is None:
        edges = _row_edges(_row_groups(path), size)
        return [ParquetRows(path, *rows) for rows in itertools.pairwise(edges)]
    if path.stat().st_size > size and is_plain_text(start, path, options):
        return list(_cut_text(path, start, options, size)) or [WholeFile(path)]
    return [WholeFile(path)]


def _row_edges(groups: list[tuple[int, int]], size: int) -> list[int]:
    """Join small row groups, and cut large ones."""
    edges, end, pending = [0], 0, 0
    for n_rows, n_bytes in groups:
        if pending and pending + n_bytes > size:
            edges.append(end)
            pending = 0
        count = min(n_rows, n_bytes // size + 1) if n_bytes > 1.5 * size else 1
        edges += [end + n_rows * i // count for i in range(1, count)]
        end, pending = end + n_rows, pending + n_bytes
    return [*edges, end]


def is_plain_text(start: bytes, path: Path, options: ReadOptions) -> bool:
    """Whether the file is delimited text in which the byte 10 ends a line."""
    is_wide = codecs.lookup(options.encoding or "utf-8").name.startswith(_WIDE_ENCODINGS)
    is_text = b"\0" not in start[:4096] and b"\n" in start[:-1] and not is_wide
    return is_text and options.sheet is None and is_delimited(start, path)


def _cut_text(path: Path, start: bytes, options: ReadOptions, size: int) -> Iterator[TextLines]:
    text, _ = as_utf8(whole_lines(start), path.name, options.encoding)
    _, head = find_head(text, path.name, options)
    # A piece cannot tell whether an unnamed column is empty throughout, so every one is named.
    names = distinct_names(head.layout.names)[0]
    names = [own or made for own, made in zip(head.layout.names, names, strict=True)]
    head = head._replace(layout=head.layout._replace(names=names))
    line, total = head.first_line, path.stat().st_size
    with path.open("rb") as file:
        offset = sum(len(file.readline()) for _ in range(line - 1))
        while offset < total:
            records = next_records(file, offset, size, head.dialect.separator.encode())
            stop = offset + len(records)
            if total - stop < min(size // 4, 4096):  # A footer stays with the rows above it.
                stop = total
            yield TextLines(path, head, offset, stop, line, stop == total)
            offset, line = stop, line + records.count(b"\n")


def next_records(file: BinaryIO, offset: int, size: int, separator: bytes) -> bytes:
    """About `size` bytes from `offset`, ending with a line break that is not inside quotes."""
    s = re.escape(separator)
    # Stops at a record with a quote that opens a field and is still open at the end of the block.
    field = rb'(?> *+%b *+\r?(?=[%b\n])|(?! *+"[^"]*+(?:""[^"]*+)*+\Z)[^\n%b]*+)' % (QUOTED, s, s)
    closed = re.compile(rb"(?:%b(?:%b%b)*+\n)*+" % (field, s, field))
    while True:
        file.seek(offset)
        block = file.read(size) + file.readline(MOST_LINE_BYTES + 1)
        is_all = len(block) < size or size > MOST_LINE_BYTES
        if is_all or b'"' not in block or are_regular(block, separator):
            return block
        if end := end_of_match(closed, block, 0):
            return block[:end]
        size *= 2
