"""Delimited text to cells: its first lines give the dialect and layout, then all is split."""

import codecs
import io
import re
from collections import Counter
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.memory import memory_budget
from orebody._base.text import counted, shortened
from orebody.tables.cells import FORMULA_START, unguarded
from orebody.tables.formats import quoting
from orebody.tables.formats.content import CELL_BYTES, check_cells
from orebody.tables.layout.body import WHOLE, Extent, Grid, find_body
from orebody.tables.layout.header import HEAD_ROWS, MOST_COLUMNS, RULE, Layout, find_layout
from orebody.tables.options import ReadOptions
from orebody.tables.types.column_format import Context
from orebody.tables.types.kinds import find_conventions

SEPARATORS = "\t;|,"  # In a tie the comma loses, since it also occurs in numbers and prose.
HEAD_BYTES = 200_000
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;]*\r?\n', re.I)
# Guarded cells are always written in quotes.
_GUARD = re.compile(rf""""(?:''+{FORMULA_START}|'{FORMULA_START}(?![^"]*'"[^"]))""".encode())
_VALUE = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?|q|NA")  # `q` stands for a quoted field.
# SQL clients underline each name to the width of its column.
_RULER = re.compile(rb"(?:[^\n]*\n){1,5}?(-++(?: ++-++)++) *\r?\n")


class Dialect(NamedTuple):
    """How fields are set apart. `padded` says that spaces line the fields up.

    If spaces alone do, `widths` has those of all the fields but the last.
    """

    separator: str
    padded: bool = False
    widths: tuple[int, ...] = ()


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
    data = regularised(data, dialect.separator, dialect.widths)
    rows, starts = _first_rows(data, dialect.separator, options, name)
    layout = find_layout(rows, options.header, name)
    start = starts[layout.start]
    first_line = 1 + data.count(b"\n", 0, starts[layout.body])
    if _GUARD.search(data, start, starts[layout.body]):
        names = pl.select(unguarded(pl.lit(pl.Series(layout.names)))).to_series()
        layout = layout._replace(names=names.to_list())
    if dialect.separator != "," and _have_row_names(rows[layout.body :], len(layout.names)):
        note = "The header is one name short, so the first column was taken for row names."
        layout = layout._replace(names=["", *layout.names], notes=(*layout.notes, note))
        data = data[:start] + dialect.separator.encode() + data[start:]
    return data, Head(dialect, layout, start, first_line)


def _have_row_names(rows: list[list[str]], n_names: int) -> bool:
    """Whether each row has one more field than there are names, and its own first, as R writes."""
    rows = [row for row in rows if "".join(row).strip()]
    is_longer = all(len(row) == n_names + 1 for row in rows) and any(r[-1].strip() for r in rows)
    return is_longer and len({row[0] for row in rows}) == len(rows) > 1


def read_delimited(data: bytes, name: str, options: ReadOptions) -> Grid:
    """Every cell of the table in `data` as text, under its column's name."""
    data, head = find_head(data, name, options)
    grid = read_rows(data, head, name, options)
    return grid._replace(notes=(*grid.notes, *_short_line_notes(data, head, grid.cells)))


def read_rows(
    data: bytes, head: Head, name: str, options: ReadOptions, extent: Extent = WHOLE
) -> Grid:
    """The rows of regular text.

    A short line is filled with nulls. A long one is an error, unless its extra fields are empty
    or it is a closing remark.
    """
    (separator, *_), layout, start, first_line = head
    width, long_line = len(layout.names), len(data)
    if CELL_BYTES * width * data[::1009].count(b"\n") * 1009 > memory_budget() / 2:  # Roughly.
        check_cells(width * data.count(b"\n"), name)
    try:
        cells = _split(data, head, cut_long_lines=False)
    except pl.exceptions.PolarsError:
        cells = _split(data, head, cut_long_lines=True)
        long_line = quoting.first_long_record(data, start, separator, width)
    cells = cells.slice(layout.body - layout.start)
    context = Context(options, separator, conventions=cache(partial(find_conventions, cells)))
    grid = find_body(cells, layout, "delimited", first_line, context, extent)
    if long_line < len(data):
        above = cells.head(max(0, cells.height - len(data[long_line:].splitlines())))
        if (
            find_body(above, layout, "delimited", 1, context, extent).cells.height
            < grid.cells.height
        ):
            text = data[long_line : long_line + 400].partition(b"\n")[0].decode(errors="ignore")
            line = first_line - layout.body + layout.start + data.count(b"\n", start, long_line)
            raise InputError(
                f"Line {line:,} of {name} has more than the {counted(width, 'field')} of the first "
                f"row: {shortened(text, 70)!r}. Put quotes around a value that holds {separator!r},"
                " give row names a heading, or name the separator or the header row (--separator,"
                " --header)."
            )
    return grid


def without_separator_line(data: bytes) -> tuple[bytes, str | None]:
    """The text after Excel's `sep=;` line, and that separator, if there is such a line."""
    found = _SEPARATOR_LINE.match(data)
    return (data[found.end() :], found[1].decode()) if found else (data, None)


def first_lines(data: bytes) -> list[str]:
    """The first lines that are not blank, with each quoted field reduced to a letter."""
    text = io.BytesIO(data)
    start = text.read(HEAD_BYTES) + text.readline() + text.readline()
    head = quoting.ANY_QUOTED_FIELD.sub(b"q", start).decode().lstrip("\r\n")
    lines = [line.rstrip("\r") for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    return [line for line in lines if not re.fullmatch(RULE, line)] or lines


def find_dialect(data: bytes, separator: str | None = None) -> Dialect:
    """The separator that cuts the most lines into the same number of fields."""
    if not separator and (ruler := _RULER.match(data, 0, HEAD_BYTES)):
        return Dialect("\t", True, tuple(map(len, re.findall(rb"-+ *(?= -)", ruler[1]))))
    lines = first_lines(data)
    separator = separator or _likeliest_separator(lines)
    split = [line for line in map(str.rstrip, lines) if separator in line[:-1]]
    unpadded = re.compile(r"{0}(?!q({0}|$))[^ ]".format(re.escape(separator)))  # Quotes may touch.
    is_spaced = len(split) > 1 and f"{separator} " in split[0]
    padded = is_spaced and not any(map(unpadded.search, split))
    is_ruled = separator == "|" and any(re.search(r"\| | \|", line) for line in split[:2])
    return Dialect(separator, is_ruled or (padded and separator != " "))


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
    fields = [line.split() for line in body]
    widths = {*map(len, fields)}
    n_values = min((sum(map(bool, map(_VALUE.fullmatch, row))) for row in fields), default=0)
    is_grouped = all(re.fullmatch(r"-?\d{1,3}( \d{3})*(\.\d+)?", line.strip()) for line in body)
    is_even = len(widths) == 1 and widths.pop() - len(lines[0].split()) in (0, 1)
    return " " if is_even and n_values > 1 and " " in lines[0] and not is_grouped else ","


def regularised(data: bytes, separator: str, widths: tuple[int, ...] = ()) -> bytes:
    """The text with regular quotes and, if spaces set fields apart, one separator between them."""
    if widths:
        line = re.compile("(?m)^" + "".join(f"(.{{{width}}}) " for width in widths))
        data = line.sub(lambda found: "\t".join([*found.groups(), ""]), data.decode()).encode()
    return quoting.with_regular_quotes(data, separator)


def _first_rows(
    data: bytes, separator: str, options: ReadOptions, name: str
) -> tuple[list[list[str]], list[int]]:
    """The first rows as lists of cells, and where each starts, plus where the last ends."""
    rows: list[list[str]] = []
    starts, skipped = [0], int(options.header or 0)
    for row, end in quoting.records(data, separator, MOST_COLUMNS):
        if len(row) > MOST_COLUMNS:
            raise LimitError(
                f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
                "Save it with one row for each record and item."
            )
        rows.append(row)
        skipped += len(rows) == skipped + 1 and not "".join(row).strip()  # Blank so far.
        starts.append(end)
        if len(rows) >= skipped + HEAD_ROWS or (end > HEAD_BYTES and len(rows) > skipped + 5):
            break
    return rows, starts


def _split(data: bytes, head: Head, cut_long_lines: bool) -> pl.DataFrame:
    cells = pl.read_csv(
        # Polars takes text that starts with `x^` for a zlib stream.
        codecs.BOM_UTF8 + data if data[:2] in (b"x^", b"x\x01") else data,
        has_header=False,
        separator=head.dialect.separator,
        skip_lines=data.count(b"\n", 0, head.start),
        schema={str(column): pl.String for column in range(len(head.layout.names))},
        missing_columns="insert",
        truncate_ragged_lines=cut_long_lines,
        raise_if_empty=False,
    )
    if head.dialect.padded:
        cells = cells.select(pl.all().str.strip_chars(" ").replace("", None))
    if data.find(b'"=""', 0, HEAD_BYTES) >= 0:  # `="007"` makes a spreadsheet keep the zeros.
        cells = cells.select(pl.all().str.replace(r'^="([^"]*)"$', "${1}").replace("", None))
    is_guarded = b"'" in data and _GUARD.search(data)
    return cells.select(unguarded(pl.all())) if is_guarded else cells


def _short_line_notes(data: bytes, head: Head, cells: pl.DataFrame) -> list[str]:
    """A note on the first line that lacks fields, unless so many do that it is the file's style.

    Such a line leaves a null in the last column, so most files need no search.
    """
    if cells.width < 2 or not 0 < (nulls := cells[:, -1].null_count()) <= 1 + len(cells) // 1000:
        return []
    separator, width = head.dialect.separator, len(head.layout.names)
    ending = separator + ("\r\n" if data.endswith(b"\r\n") else "\n")
    if data.count(ending.encode(), head.start) >= nulls:
        return []
    if (end := quoting.first_short_record(data, head.start, separator, width)) == len(data):
        return []
    line = data.count(b"\n", 0, end) + 1
    return [
        f"Line {line:,} has fewer than {width} fields, so its last cells are missing. Check that "
        "it was not cut short or broken in two."
    ]
