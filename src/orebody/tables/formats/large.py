"""Large delimited text, whose plain numbers and dates are read without first being made text.

Kernels read each column whose cells are all spelt in one plain way. What such a column *means* is
still for `formats` to say, from a sample of its cells: the kernels' values are used only if
it reads the sample as they did. A table with anything irregular goes to the general reader.
"""

import contextlib
import functools
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody.tables.formats import scan, text_file
from orebody.tables.formats.delimited import HEAD_BYTES, SEPARATORS, Head, find_head, require_room
from orebody.tables.formats.records import Irregular, Records
from orebody.tables.layout.body import Grid, column_names, could_lose_rows, placer, renamed
from orebody.tables.options import ReadOptions
from orebody.tables.types.column_format import Conventions, Typed
from orebody.tables.types.inference import SAMPLED_NUMBERS, find_conventions

_ENDING = re.compile(rb"[\r\n]*\x1a?\Z")
_READING_TEXT = threading.Lock()  # Columns are typed on several threads, and each may ask.
_FIRST_TRY = 20  # Cells of the sample; nearly always they are enough.
_PLAIN_KINDS = (scan.INTEGER, scan.POINT, scan.COMMA, scan.DAY, scan.MOMENT)


@dataclass
class Scanned:
    """What stands in for the text of the columns that were read as values.

    Attributes
    ----------
    cells
        The table: values where the kernels could read them, and elsewhere text.
    sample, step
        The text of every `step`th row.
    gaps
        The words that stand for gaps among the values.
    verbatim
        The columns of integers whose cells are each blank or spelt just as the value prints.
    tidy
        As in `Context`.
    _text
        The text of the whole table or, until that is needed, a way to read what `cells` lacks.
    """

    cells: pl.DataFrame
    sample: pl.DataFrame
    step: int
    gaps: frozenset[str]
    verbatim: frozenset[str]
    tidy: frozenset[str]
    _text: pl.DataFrame | Callable[[], list[pl.Series]]

    def text(self) -> pl.DataFrame:
        """Every cell as it was typed. The file's bytes are let go once this has been asked for."""
        with _READING_TEXT:
            if not isinstance(self._text, pl.DataFrame):
                self._text = self.cells.with_columns(self._text())
            return self._text

    def typed(self, name: str, read: Callable[[pl.Series], Typed]) -> Typed:
        """What `read` gives for the text of a column that was read as values."""
        values, sample = self.cells[name], self.sample[name]
        for some in (sample.head(_FIRST_TRY), sample):
            with contextlib.suppress(InputError):  # Its message must count the rows of the whole.
                typed = read(some)
                if _agree(typed, values, range(0, len(some) * self.step, self.step)):
                    return typed._replace(values=values.cast(typed.values.dtype))
        return read(self.text()[name])

    def conventions(self) -> Conventions:
        """`find_conventions` of the text."""
        found = find_conventions(
            column if column.dtype == pl.String else self.sample[column.name]
            for column in self.cells
        )
        return replace(found, gaps=found.gaps | self.gaps)


def _agree(typed: Typed, values: pl.Series, rows: range) -> bool:
    """Whether the rules read these rows as the kernels did, and had enough to go on."""
    dtypes = (values.dtype, typed.values.dtype)
    if typed.notes or not typed.values.count():
        return False
    if dtypes[0] != dtypes[1] and dtypes != (pl.Int64, pl.Float64):
        return False
    shows_mark = typed.format.decimal is not None or values.dtype != pl.Float64
    return shows_mark and typed.values.to_list() == [values[row] for row in rows]


def read_large(data: bytes | Array, name: str, options: ReadOptions) -> Grid | None:
    """The table in these UTF-8 bytes, or None if it needs the general reader."""
    text = np.frombuffer(data, np.uint8)
    ending = _ENDING.findall(text[-64:].tobytes())[0]
    if b"\r\r" in ending:
        return None
    try:
        records = Records.of(text[: len(text) - len(ending)])
        head = _head(records, name, options)
        return _grid(records._replace(starts=records.starts[head.layout.body :]), head, name)
    except Irregular:
        return None


def _head(records: Records, name: str, options: ReadOptions) -> Head:
    """The dialect and layout, from as many records as `find_head` would look at."""
    starts = records.starts
    n_read = int(np.searchsorted(starts, HEAD_BYTES)) + int(options.header or 0) + 8
    if (n_bytes := starts[min(n_read, records.height)]) > text_file.MOST_LINE_BYTES:
        raise Irregular
    first = records.text[:n_bytes].tobytes()
    try:
        regular, head = find_head(first, name, options)
    except (InputError, LimitError):
        raise Irregular from None
    if regular != first or head.dialect.padded or head.dialect.separator not in SEPARATORS:
        raise Irregular
    return head


def _grid(records: Records, head: Head, name: str) -> Grid:
    separator, width, height = head.dialect.separator, len(head.layout.names), records.height
    if width < 2 or not 0 < width * height <= len(records.text):
        raise Irregular
    require_room(len(records.text), width, lambda: height, name)
    step = max(1, height // SAMPLED_NUMBERS)
    rows = np.arange(0, height, step)
    outline = records.taken(np.union1d(rows, height - 1))
    sample = pl.DataFrame(_texts(outline, separator, np.ones(width, np.bool_)))

    kinds = _plain_kinds(outline._replace(starts=outline.starts[: len(rows) + 1]), separator, width)
    read = records.read(separator, kinds)
    misfits = (read.findings & scan.MISFIT) > 0
    columns = {str(c): read.series(c) for c in np.flatnonzero(~misfits).tolist()}
    columns |= {text.name: text for text in _texts(records, separator, misfits)}
    cells = pl.DataFrame([columns[str(c)] for c in range(width)])

    names, notes = column_names(cells, head.layout)
    cells, sample = renamed(cells, names), renamed(sample, names)
    if could_lose_rows(cells, sample, head.layout):
        raise Irregular
    parsed = (kinds != scan.TEXT) & ~misfits
    found = np.bitwise_or.reduce(read.findings[parsed], initial=0)
    gaps = frozenset(gap for bit, gap in enumerate(scan.GAPS) if gap and found >> bit & 1)
    read_text = functools.partial(_named_texts, records, separator, parsed, names)
    is_tidy = (kinds == scan.TEXT) & (read.findings & (scan.MAYBE_GAP | scan.APOSTROPHE) == 0)
    is_verbatim = (kinds == scan.INTEGER) & (read.findings & (scan.GAP_WORD | scan.MISFIT) == 0)
    verbatim, tidy = (
        frozenset(new for old, new in names.items() if flags[int(old)])
        for flags in (is_verbatim, is_tidy)
    )
    scanned = Scanned(cells, sample.head(len(rows)), step, gaps, verbatim, tidy, read_text)
    place = placer(cells, None, "delimited", head.first_line)
    return Grid(cells, "delimited", (*head.layout.notes, *notes), place, separator, scanned)


def _plain_kinds(sample: Records, separator: str, width: int) -> Array:
    """For each column, the first plain spelling that a sample's cells all have, or else text."""
    kinds = np.full(width, scan.TEXT)
    for kind in _PLAIN_KINDS:
        if (undecided := kinds == scan.TEXT).any():
            found = sample.read(separator, np.where(undecided, kind, scan.SKIPPED)).findings
            kinds[undecided & (found & (scan.VALUE | scan.MISFIT) == scan.VALUE)] = kind
    return kinds


def _texts(records: Records, separator: str, wanted: Array) -> list[pl.Series]:
    """The text of the columns whose flag is set."""
    if not wanted.any():
        return []
    read = records.read(separator, np.where(wanted, scan.TEXT, scan.SKIPPED))
    return [read.series(column) for column in np.flatnonzero(wanted).tolist()]


def _named_texts(
    records: Records, separator: str, wanted: Array, names: dict[str, str]
) -> list[pl.Series]:
    return [text.alias(names[text.name]) for text in _texts(records, separator, wanted)]
