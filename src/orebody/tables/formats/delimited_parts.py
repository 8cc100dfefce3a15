"""Cutting delimited text between records, into pieces of a bounded size."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orebody.tables.formats.content import is_packed, read_start
from orebody.tables.formats.delimited import Head, find_head, read_rows, regularised
from orebody.tables.formats.quoting import end_of_whole_records
from orebody.tables.formats.text_file import MOST_LINE_BYTES, as_utf8
from orebody.tables.layout.body import Extent, Grid, distinct_names
from orebody.tables.options import ReadOptions

_HEAD_BYTES = 1 << 20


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


def first_block(path: Path, encoding: str | None = None) -> bytes:
    """A text's first lines, if it can be cut at any byte 10; otherwise nothing."""
    is_wide = codecs.lookup(encoding or "utf-8").name.startswith(("utf-16", "utf-32"))
    start = b"" if is_wide or is_packed(path) else read_start(path, _HEAD_BYTES)
    is_plain = b"\0" not in start[:4096] and b"\n" in start[:-1]
    return start[: start.rfind(b"\n") + 1] if is_plain else b""


def text_size(path: Path) -> int:
    """The file's bytes, if it can be cut; otherwise 0."""
    return path.stat().st_size if first_block(path) else 0


def cut_text(path: Path, options: ReadOptions, size: int) -> Iterator[TextLines]:
    """The file's pieces, of about `size` bytes each; none if it must be read whole."""
    if (total := path.stat().st_size) <= size or not (start := first_block(path, options.encoding)):
        return
    _, head = find_head(as_utf8(start, path.name, options.encoding)[0], path.name, options)
    # A piece cannot tell whether an unnamed column is empty throughout, so every one is named.
    names = distinct_names(head.layout.names)[0]
    names = [own or made for own, made in zip(head.layout.names, names, strict=True)]
    head, line = head._replace(layout=head.layout._replace(names=names)), head.first_line
    for span, n_lines in record_spans(path, size, head.dialect.separator, line - 1):
        is_last = total - span.stop < size // 4  # A footer stays with the rows above it.
        extent = Extent(line == head.first_line, is_last)
        yield TextLines(path, head, span.start, total if is_last else span.stop, line, extent)
        if is_last:
            return
        line += n_lines


def record_spans(
    path: Path, size: int, separator: str, skipped: int = 0
) -> Iterator[tuple[range, int]]:
    """Runs of about `size` bytes of whole records, after `skipped` lines, and their lines."""
    with path.open("rb") as file:
        offset, block = sum(len(file.readline()) for _ in range(skipped)), b""
        while more := file.read(max(size, len(block))) + file.readline(MOST_LINE_BYTES + 1):
            block += more
            is_all = not file.peek(1) or len(block) > MOST_LINE_BYTES + size
            if end := len(block) if is_all else end_of_whole_records(block, separator):
                yield range(offset, offset := offset + end), block.count(b"\n", 0, end)
                block = b""
                file.seek(offset)
