"""The records of a large delimited text, and their columns as Polars series."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.threads import Job
from orebody.tables.arrow import as_series
from orebody.tables.cells import unguarded
from orebody.tables.formats import scan, text_file
from orebody.tables.formats.plain_cells import MARGIN

_PART_BYTES = 1 << 20
_ARROW_TYPES = {
    scan.TEXT: pa.string_view(),
    scan.INTEGER: pa.int64(),
    scan.POINT: pa.float64(),
    scan.COMMA: pa.float64(),
    scan.DAY: pa.date32(),
    scan.MOMENT: pa.timestamp("us"),
}


class Irregular(Exception):
    """The text has something that only the general reader deals with."""


class Columns(NamedTuple):
    """What `scan.read_records` wrote for a whole table."""

    height: int
    kinds: Array
    places: Array
    cells: Array
    present: Array
    heaps: list[pa.Buffer]
    findings: Array

    def series(self, column: int) -> pl.Series:
        """A column that was not skipped, named by its number. Its memory is shared, not copied."""
        kind, found = self.kinds[column], self.findings[column]
        cells = self.cells[self.places[column] : self.places[column + 1]]
        buffers = [
            pa.py_buffer(self.present[column]) if found & scan.GAP else None,
            pa.py_buffer(cells.astype(np.int32) if kind == scan.DAY else cells),
            *(self.heaps if kind == scan.TEXT else ()),
        ]
        series = as_series(pa.Array.from_buffers(_ARROW_TYPES[kind], self.height, buffers))
        if found & scan.APOSTROPHE:
            series = pl.select(unguarded(pl.lit(series))).to_series()
        return series.alias(str(column))


class Records(NamedTuple):
    """Record i is `text[starts[i] : starts[i + 1]]`. The last lacks the line break counted in."""

    text: Array
    starts: Array

    @classmethod
    def of(cls, text: Array) -> Self:
        """The records of a text that has no line break at its end."""
        with Job("Finding records") as job:
            edges = range(0, len(text), _PART_BYTES)
            parts = job.map(lambda start: _starts(text, start, 0), edges, len(text) / 8)
        found, inside = [np.zeros(1, np.int64)], 0
        for start, (starts, flips) in zip(edges, parts, strict=True):
            # Each part was read as if it began outside quotes.
            found.append(_starts(text, start, inside)[0] if inside else starts)
            inside ^= flips
        if inside:
            raise Irregular
        return cls(text, np.concatenate([*found, [len(text) + 1]]))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def taken(self, rows: Array) -> "Records":
        """Some of the records, ascending, in a text of their own."""
        starts, stops = self.starts[rows], self.starts[rows + 1]
        view = self.text.data
        text = b"".join([view[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)])
        return Records(np.frombuffer(text, np.uint8), np.append(0, np.cumsum(stops - starts)))

    def read(self, separator: str, how: Sequence[int] | Array) -> Columns:
        """Every column, read in the way that `how` gives for it."""
        height, kinds = self.height, np.array(how, np.int64)
        words = np.where(kinds == scan.TEXT, 2, kinds != scan.SKIPPED)  # Of 64 bits, for a cell.
        n_blocks = -(-height // scan.BLOCK)
        places = np.append(0, np.cumsum(n_blocks * scan.BLOCK * words))
        cells = np.empty(places[-1], np.int64)
        present = np.empty((len(kinds), n_blocks), np.int64)
        n_bytes = int(self.starts[-1] - self.starts[0])
        step = scan.BLOCK * (1 + _PART_BYTES * height // (n_bytes * scan.BLOCK))
        edges = list(pairwise([*range(0, height, step), height]))

        def read_part(number: int) -> tuple[pa.Buffer, Array]:
            first, last = edges[number]
            start, stop = self.starts[first], self.starts[last]
            if stop - start > text_file.MOST_LINE_BYTES:
                raise Irregular
            text, records = _padded(self.text, start, stop), self.starts[first : last + 1] - start
            scratch = np.zeros(scan.BLOCK * (len(kinds) + 4), np.int64)
            heap, findings = np.empty(len(text), np.uint8), np.zeros(len(kinds), np.int64)
            outputs = (scratch, cells, present, heap, number, findings)
            used = scan.read_records(text, records, ord(separator), kinds, places, first, *outputs)
            if used == scan.IRREGULAR:
                raise Irregular
            return pa.py_buffer(heap[:used].copy()), findings

        with Job("Reading cells") as job:
            heaps, findings = zip(*job.map(read_part, range(len(edges)), n_bytes), strict=True)
        found = np.bitwise_or.reduce(findings)
        return Columns(height, kinds, places, cells, present, list(heaps), found)


def _starts(text: Array, start: int, inside: int) -> tuple[Array, int]:
    """Where records start within one part of a text, and whether that ends inside quotes."""
    n_bytes = min(_PART_BYTES, len(text) - start)
    starts = np.empty(n_bytes + MARGIN, np.int64)
    count, inside = scan.find_records(
        _padded(text, start, start + n_bytes), n_bytes, inside, starts
    )
    starts = starts[: np.searchsorted(starts[:count], n_bytes, "right")]
    return starts + start, inside


def _padded(text: Array, start: int, stop: int) -> Array:
    """`text[start:stop]` and the margin that kernels read; line breaks follow the text's end."""
    part = text[start : stop + MARGIN]
    if lacking := stop + MARGIN - start - len(part):
        part = np.append(part, np.full(lacking, ord("\n"), np.uint8))
    return kernel_array(part)


def is_utf8(text: Array) -> bool:
    """Whether these bytes are UTF-8, checked in parts on all cores."""

    def is_valid(start: int) -> bool:
        # A part takes in the rest of its last character, and leaves out the rest of another's.
        edges = [_character_start(text, edge) for edge in (start, start + _PART_BYTES)]
        buffers = [None, pa.py_buffer(np.array(edges, np.int64)), pa.py_buffer(text)]
        try:
            pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    with Job("Checking the text") as job:
        return all(job.map(is_valid, range(0, len(text), _PART_BYTES), len(text) / 5))


def _character_start(text: Array, at: int) -> int:
    ahead = text[at : at + 3].tobytes() if at else b""
    return min(at, len(text)) + len(ahead) - len(ahead.lstrip(bytes(range(0x80, 0xC0))))
