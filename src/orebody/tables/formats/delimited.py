"""Delimited text to cells: its first lines give the dialect and layout, then all is split."""

import codecs
import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.memory import require_memory
from orebody._base.text import counted, shortened
from orebody.tables.cells import FORMULA_START, unguarded
from orebody.tables.formats.quoting import QUOTED, end_of_match, with_regular_quotes
from orebody.tables.formats.text_file import as_utf8, unfenced
from orebody.tables.layout.body import Grid, trimmed
from orebody.tables.layout.header import HEAD_ROWS, MOST_COLUMNS, Layout, find_layout
from orebody.tables.options import ReadOptions

SEPARATORS = "\t;|,"  # In a tie the comma loses, since it also occurs in numbers and prose.
HEAD_BYTES = 200_000
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;]*\r?\n', re.I)
# The quote comes before the look behind it, so that the search skips from quote to quote.
_QUOTED_FIELD = re.compile(rb'"(?<![^\n\t;|, ]")' + QUOTED[1:])
_RECORD = re.compile(rb'(?:[^"\n]++|"[^"]*+"?)*+')
_GUARD = re.compile(f"'{FORMULA_START}".encode())
_CELL_BYTES = 16


class Dialect(NamedTuple):
    """How fields are set apart. `padded` says that a space follows every separator."""

    separator: str
    padded: bool = False


class Head(NamedTuple):
    """What a text's first lines show. `start` is the offset of the table's first row."""

    dialect: Dialect
    layout: Layout
    start: int
    first_line: int  # Of the data, counted from 1.


def find_head(data: bytes, name: str, options: ReadOptions) -> tuple[bytes, Head]:
    """The text, made regular, and how its table is laid out."""
    data, declared = without_separator_line(data)
    data = b"\n" + data if declared else data  # So that lines keep their numbers.
    dialect = find_dialect(data, options.separator or declared)
    data = regularised(data, dialect.separator)
    rows, starts = _first_rows(data, dialect.separator, options, name)
    layout = find_layout(rows, options.header, name)
    if any(name.startswith("'") for name in layout.names):
        names = pl.select(unguarded(pl.lit(pl.Series(layout.names)))).to_series()
        layout = layout._replace(names=names.to_list())
    first_line = 1 + data.count(b"\n", 0, starts[layout.body])
    return data, Head(dialect, layout, starts[layout.start], first_line)


def read_delimited(data: bytes, name: str, options: ReadOptions) -> Grid:
    """Every cell of the table in `data` as text, under its column's name."""
    data, decoding_notes = as_utf8(data, name, options.encoding)
    data = unfenced(data, first_line=b"\n")  # So that lines keep their numbers.
    data, (dialect, layout, start, first_line) = find_head(data, name, options)
    cells = split_cells(data, start, len(layout.names), dialect, name)
    grid = trimmed(cells.slice(layout.body - layout.start), layout, "delimited", first_line)
    last = grid.cells.to_series(-1) if grid.cells.width else pl.Series()
    notes = grid.notes + _short_line_notes(data, start, last, cells.width, dialect.separator)
    return grid._replace(separator=dialect.separator, notes=(*decoding_notes, *notes))


def without_separator_line(data: bytes) -> tuple[bytes, str | None]:
    """The text after Excel's `sep=;` line, and that separator, if there is such a line."""
    found = _SEPARATOR_LINE.match(data)
    return (data[found.end() :], found[1].decode()) if found else (data, None)


def first_lines(data: bytes) -> list[str]:
    """The first lines that are not blank, with each quoted field reduced to a letter."""
    end = data.find(b"\n", HEAD_BYTES)
    end = data.find(b"\n", end + 1) if end >= 0 else end
    head = _QUOTED_FIELD.sub(b"q", data[: end if end >= 0 else None]).decode().lstrip("\r\n")
    return [line.rstrip("\r") for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]


def find_dialect(data: bytes, separator: str | None = None) -> Dialect:
    """The separator that cuts the most lines into the same number of fields."""
    lines = first_lines(data)
    separator = separator or _likeliest_separator(lines)
    split = [line for line in map(str.rstrip, lines) if separator in line[:-1]]
    padded = len(split) > 1 and not any(
        re.search(f"{re.escape(separator)}[^ ]", line) for line in split
    )
    return Dialect(separator, padded and separator != " ")


def _likeliest_separator(lines: list[str]) -> str:
    def agreeing(separator: str) -> int:
        counts = Counter([line.count(separator) for line in lines])
        without = counts.pop(0, 0)
        is_rare = 2 * without > len(lines) and not all(separator in line for line in lines[-2:])
        return 0 if is_rare else max(counts.values(), default=0)

    best, body = max(SEPARATORS, key=agreeing), lines[1:]
    if best == "," and "," not in lines[0] and not lines[0].strip()[-1].isdigit():
        is_one_column = all(re.fullmatch(r"-?[\d.]+(,\d+)?|[^\d,]*", x.strip()) for x in body)
        return ";" if is_one_column else ","  # Of numbers with decimal commas.
    if agreeing(best):
        return best
    widths = {len(line.split()) for line in lines}
    is_matrix = body and all(re.fullmatch(r"[-+.\deE\s]+", line) for line in body)
    is_grouped = all(re.fullmatch(r"-?\d{1,3}( \d{3})*(\.\d+)?", line.strip()) for line in body)
    is_dated = any(re.match(r"\d+[-.]\d+[-.]\d", line) for line in body)
    return " " if is_matrix and len(widths) == 1 and not (is_grouped or is_dated) else ","


def regularised(data: bytes, separator: str) -> bytes:
    """The text with regular quotes and, if spaces separate, just one between fields."""
    if separator == " ":
        data = re.sub(rb"(%b)|^ +| +(?= |\r?$)" % QUOTED, rb"\1", data, flags=re.M)
    return with_regular_quotes(data, separator)


def _first_rows(
    data: bytes, separator: str, options: ReadOptions, name: str
) -> tuple[list[list[str]], list[int]]:
    """The first rows as lists of cells, and where each starts, plus where the last ends."""
    rows: list[list[str]] = []
    starts, skipped = [0], int(options.header or 0)
    while starts[-1] < len(data) and len(rows) < skipped + HEAD_ROWS:
        if starts[-1] > HEAD_BYTES and len(rows) > skipped + 5:
            break
        end = end_of_match(_RECORD, data, starts[-1])
        row = _fields(data[starts[-1] : end].decode(), separator)
        if len(row) > MOST_COLUMNS:
            raise LimitError(
                f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
                "Save it with one row for each record and item."
            )
        rows.append(row)
        skipped += len(rows) == skipped + 1 and not "".join(row).strip()  # Blank so far.
        starts.append(min(end + 1, len(data)))
    return rows, starts


def _fields(record: str, separator: str) -> list[str]:
    """The cells of a record whose quotes are regular; past `MOST_COLUMNS`, the rest is one."""
    if '"' not in record:
        return record.split(separator, MOST_COLUMNS)
    s = re.escape(separator)
    found = re.finditer(rf"{s}(?:({QUOTED.decode()})\r?|([^{s}]*))", separator + record)
    return [
        field[1][1:-1].replace('""', '"') if field[1] else field[2]
        for field in itertools.islice(found, MOST_COLUMNS + 1)
    ]


def split_cells(data: bytes, start: int, width: int, dialect: Dialect, name: str) -> pl.DataFrame:
    """Regular text from `start`, where a row of `width` fields begins, as columns of text.

    A short line is filled with gaps. A long one is an error, unless its extra fields are empty.
    """
    require_room(len(data), width, lambda: _line_count(data), name)

    def split(cut_long_lines: bool) -> pl.DataFrame:
        return pl.read_csv(
            # Polars takes text that starts with `x^` for a zlib stream.
            codecs.BOM_UTF8 + data if data[:2] in (b"x^", b"x\x01") else data,
            has_header=False,
            separator=dialect.separator,
            skip_lines=data.count(b"\n", 0, start),
            schema={str(column): pl.String for column in range(width)},
            missing_columns="insert",
            truncate_ragged_lines=cut_long_lines,
            raise_if_empty=False,
        )

    try:
        cells = split(cut_long_lines=False)
    except pl.exceptions.PolarsError:
        _refuse_long_line(data, start, width, dialect.separator, name)
        cells = split(cut_long_lines=True)
    if dialect.padded:
        cells = cells.with_columns(pl.exclude("0").str.strip_prefix(" ").replace("", None))
    return cells.select(unguarded(pl.all())) if b"'" in data and _GUARD.search(data) else cells


def require_room(n_bytes: int, width: int, height: Callable[[], int], name: str) -> None:
    """Refuse a text whose cells would not fit in memory, as short lines under a wide header can."""
    if n_bytes * width > 1e9:
        needed = _CELL_BYTES * width * height()
        require_memory(needed, f"Reading {name}", "Split the file, or drop some columns.")


def _line_count(data: bytes) -> int:
    """About how many lines there are, from 64 evenly spread stretches of a large text."""
    if len(data) < 1 << 24:
        return data.count(b"\n")
    step, stretch = len(data) // 64, 1 << 16
    seen = sum(data.count(b"\n", i * step, i * step + stretch) for i in range(64))
    return seen * step // stretch


def _refuse_long_line(data: bytes, start: int, width: int, separator: str, name: str) -> None:
    s = re.escape(separator.encode())
    field = _field(s)
    row = rb'%b(?:%b%b){0,%d}+(?:[ \r%b]|"")*+(?:\n|\Z)' % (field, s, field, width - 1, s)
    if (end := _end_of_run(row, data, start)) < len(data):
        line = 1 + data.count(b"\n", 0, end)
        text = data[end : end + 400].partition(b"\n")[0].decode(errors="ignore")
        raise InputError(
            f"Line {line:,} of {name} has more than the {counted(width, 'field')} of the first "
            f"row: {shortened(text, 70)!r}. Put quotes around a value that holds {separator!r}, "
            "or name the separator or the header row (--separator, --header)."
        )


def _short_line_notes(
    data: bytes, start: int, last: pl.Series, width: int, separator: str
) -> tuple[str, ...]:
    """A note on the first line that lacks fields, unless so many do that it is the file's style.

    Such a line leaves a gap in the `last` column, so most files need no search.
    """
    gaps, mark = last.null_count(), separator.encode()
    if width < 2 or not 0 < gaps <= 1 + len(last) // 1000:
        return ()
    if data.count(mark + (b"\r\n" if data.endswith(b"\r\n") else b"\n"), start) >= gaps:
        return ()
    s = re.escape(mark)
    field = _field(s)
    row = rb"(?:%b(?:%b%b){%d,}+|[ \r%b]*+)(?:\n|\Z)" % (field, s, field, width - 1, s)
    if (end := _end_of_run(row, data, start)) == len(data):
        return ()
    line = data.count(b"\n", 0, end) + 1
    return (
        f"Line {line:,} has fewer than {width} fields, so its last cells are gaps. "
        "Check that it was not cut short or broken in two.",
    )


def _field(escaped_separator: bytes) -> bytes:
    return rb"(?>%b\r?|[^\n%b]*+)" % (QUOTED, escaped_separator)


def _end_of_run(row: bytes, data: bytes, start: int) -> int:
    """Where the rows from `start` stop matching the pattern `row`."""
    return end_of_match(re.compile(rb"(?:%b)*+" % row), data, start)
