"""Cutting delimited text between records, into pieces of a bounded size."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from orebody.tables.formats.content import read_start
from orebody.tables.formats.delimited import Head, find_head, read_rows, regularised
from orebody.tables.formats.quoting import end_of_whole_records
from orebody.tables.formats.text_file import MOST_LINE_BYTES, as_utf8
from orebody.tables.layout.body import Extent, Grid, distinct_names
from orebody.tables.options import ReadOptions

_HEAD_BYTES = 1 << 20
_WIDE_ENCODINGS = ("utf-16", "utf-32")


class TextLines(NamedTuple):
    """Bytes `start` to `stop` of a file, which are whole records from line `first_line`."""

    path: Path
    head: Head
    start: int
    stop: int
    first_line: int
    extent: Extent

    def read(self, options: ReadOptions) -> Grid:
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.stop - self.start)
        dialect, layout = self.head.dialect, self.head.layout
        name = self.path.name
        counted_from = f"{name}, counting line {self.first_line:,} as line 1,"
        data, notes = as_utf8(data, counted_from, options.encoding)
        notes = [note.replace(counted_from, name) for note in notes]
        data = regularised(data, dialect.separator, dialect.widths)
        # A first record of the full width, so that a short or blank one cannot mislead Polars.
        data = dialect.separator.join("x" * len(layout.names)).encode() + b"\n" + data
        head = Head(dialect, layout._replace(start=0, body=1), 0, self.first_line)
        grid = read_rows(data, head, name, options, self.extent)
        return grid._replace(notes=(*notes, *grid.notes))


def start_of(path: Path) -> bytes:
    return read_start(path, _HEAD_BYTES)


def whole_lines(start: bytes) -> bytes:
    return start[: start.rfind(b"\n") + 1]


def text_size(path: Path) -> int:
    """The file's bytes, if it can be cut; otherwise 0."""
    return path.stat().st_size if is_plain_text(start_of(path), ReadOptions()) else 0


def cut_text(path: Path, options: ReadOptions, size: int) -> list[TextLines]:
    """The file's pieces, of about `size` bytes each; none if it must be read whole."""
    if path.stat().st_size > size and is_plain_text(start := start_of(path), options):
        return list(_cut_text(path, start, options, size))
    return []


def is_plain_text(start: bytes, options: ReadOptions) -> bool:
    """Whether the byte 10 ends the lines of a text."""
    is_wide = codecs.lookup(options.encoding or "utf-8").name.startswith(_WIDE_ENCODINGS)
    return b"\0" not in start[:4096] and b"\n" in start[:-1] and not is_wide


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
            records = next_records(file, offset, size, head.dialect.separator)
            stop = offset + len(records)
            if total - stop < size // 4:  # A footer stays with the rows above it.
                stop = total
            extent = Extent(line == head.first_line, stop == total)
            yield TextLines(path, head, offset, stop, line, extent)
            offset, line = stop, line + records.count(b"\n")


def next_records(file: BinaryIO, offset: int, size: int, separator: str) -> bytes:
    """About `size` bytes from `offset`, ending with a line break that is not inside quotes."""
    while True:
        file.seek(offset)
        block = file.read(size) + file.readline(MOST_LINE_BYTES + 1)
        if len(block) < size or size > MOST_LINE_BYTES:
            return block
        if end := end_of_whole_records(block, separator):
            return block[:end]
        size *= 2
