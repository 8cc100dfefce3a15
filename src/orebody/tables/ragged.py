"""Delimited files with one basket a line, and so with no columns."""

import re

import polars as pl

from orebody._base.files import PathLike
from orebody.tables.cells import unguarded
from orebody.tables.delimited import SEPARATORS, first_lines, regularised, without_separator_line
from orebody.tables.options import ReadOptions
from orebody.tables.text_file import read_text


def read_ragged(path: PathLike, options: ReadOptions | None = None) -> pl.Series:
    """A list of text for each line of a file; see `split_ragged`."""
    options = options or ReadOptions()
    return split_ragged(read_text(path, options.encoding), options)


def split_ragged(data: bytes, options: ReadOptions) -> pl.Series:
    """A list of text for each line, without its blank cells.

    A blank line is an empty list, except at the end. A first line is taken for a header only if
    it numbers the columns (`Item 1, Item 2`) or `options.header` says so.
    """
    data, declared = without_separator_line(data)
    separator = options.separator or declared or _commonest_separator(first_lines(data))
    text = regularised(data, separator).decode().rstrip()
    cell = pl.element()
    if '"' in text:
        lines = pl.Series([text + "\n"]).str.extract_all(r'(?:"[^"]*"|[^"\n])*\n').explode()
        rows = lines.str.extract_all(rf'(?:"[^"]*")+|[^"\r\n\x{ord(separator):02x}]+')
        inner = cell.str.strip_prefix('"').str.strip_suffix('"')
        rows = rows.list.eval(inner.str.replace_all('""', '"', literal=True))
    else:
        lines = pl.Series([text]).str.split("\n").explode()
        rows = lines.str.strip_chars_end("\r").str.split(separator)
    rows = rows.list.filter(cell.str.contains(r"\S")).head(len(rows) if text else 0)
    if "'" in text:
        rows = rows.list.eval(unguarded(cell))
    return rows.slice(_header_rows(rows, options.header)).alias("items")


def _commonest_separator(lines: list[str]) -> str:
    """The separator on the most lines; with none at all, each line is one item."""
    lines_with = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    best = max(SEPARATORS, key=lines_with.__getitem__)
    return best if lines_with[best] else ","


def _header_rows(rows: pl.Series, header: bool | int | None) -> int:
    if header is not None:
        return int(header) if isinstance(header, bool) else header + 1
    if len(rows) < 2 or len(first := rows[0].to_list()) < 2:
        return 0
    stem = re.sub(r"\d+$", "", first[0].strip())
    numbered = [
        [f"{stem}{number}" for number in range(start, start + len(first))] for start in (0, 1)
    ]
    recurs = rows.slice(1).explode().is_in(first).any()
    return int([cell.strip() for cell in first] in numbered and bool(stem) and not recurs)
