"""Delimited files with one basket a line, and so with no columns."""

import re

import polars as pl

from orebody._base.text import counted, shortened
from orebody.tables.formats.delimited import (
    SEPARATORS,
    first_lines,
    regularised,
    without_separator_line,
)
from orebody.tables.options import ReadOptions

_FEWEST_LINES = 3
_MANY_LINES = 10  # Fewer may end alike, or all start differently, by chance.


def split_ragged(data: bytes, options: ReadOptions) -> tuple[pl.Series, list[str]]:
    """A list of text for each line, without its blank cells, and notes on lines left out.

    Unless `options.header` says where the baskets start, comments, a title and numbered headings
    (`Item 1, Item 2`) are skipped.
    """
    separator = options.separator or shown_separator(data) or ","
    data, _ = without_separator_line(data)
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
    return _only_baskets(rows.alias("items"), options.header)


def _only_baskets(rows: pl.Series, header: bool | int | None) -> tuple[pl.Series, list[str]]:
    notes = []
    if header is not None:
        rows = rows.slice(int(header) + (not isinstance(header, bool)))
    elif skipped := _rows_above_baskets(rows):
        notes.append(
            f"Skipped {counted(skipped, 'line')} above the baskets; "
            "header=False (--header none) keeps them."
        )
        rows = rows.slice(skipped)
    return rows, notes + _last_column_notes(rows.filter(rows.list.len() > 0))


def _last_column_notes(baskets: pl.Series) -> list[str]:
    """A note if the lines under the first all end alike, as a column added beside them does."""
    if len(baskets) < _MANY_LINES or baskets[1][-1] != (last := baskets[-1][-1]):
        return []
    if not (baskets.slice(1).list.last() == last).all():
        return []
    return [
        f"The lines end in {shortened(last, 40)!r} throughout, which was counted as an item. If "
        "it is a column of something else, such as remarks, name it in without=."
    ]


def shown_separator(data: bytes) -> str | None:
    """The separator that is declared, or on the most lines; None if each line is one item."""
    data, declared = without_separator_line(data)
    lines = first_lines(data)
    lines_with = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    best = max(SEPARATORS, key=lines_with.__getitem__)
    return declared or (best if lines_with[best] else None)


def _rows_above_baskets(rows: pl.Series) -> int:
    head = rows.head(20).to_list()
    start = next((i for i, row in enumerate(head) if not (row and row[0].startswith("# "))), 0)
    # A title is a phrase that is no item, above the file's only blank line.
    is_phrase = len(head) > 2 and len(head[0]) == 1 and " " in head[0][0].strip()
    if is_phrase and not head[1] and (rows.list.len() == 0).sum() == 1 and not _recurs(rows, 0):
        start = 1
    while 0 < start < len(head) and not head[start]:
        start += 1
    if start + 1 < len(head) and _are_headings(head[start]) and not _recurs(rows, start):
        return start + 1
    return start


def _are_headings(cells: list[str]) -> bool:
    """Whether cells are headings such as `Item 1, Item 2`, perhaps after one for ids."""
    found = [
        re.fullmatch(r"(?:item|product|article|column)[ _]?(\d{1,6})", cell.strip(), re.I)
        for cell in cells
    ]
    numbers = [int(match[1]) if match else -1 for match in found]
    numbers = numbers[numbers[:1] == [-1] :]
    return len(numbers) > 1 and numbers in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


def _recurs(rows: pl.Series, row: int) -> bool:
    return bool(rows.slice(row + 1).explode().is_in(rows[row].to_list()).any())


def has_row_ids(lines: pl.Series) -> bool:
    """Whether the first cells, under any header, count the items or label each line."""
    lines = lines.filter(lines.list.len() > 0)
    if len(lines) < _FEWEST_LINES or (lines.list.len() == 1).all():
        return False
    firsts, items = lines.slice(1).list.first().str.strip_chars(), lines.list.slice(1).slice(1)
    numbers, cells = firsts.cast(pl.Int64, strict=False), items.explode().drop_nulls()
    are_words = 2 * cells.str.contains(r"\d").sum() < len(cells)
    if not firsts.str.contains(r"\d").all() or not (are_words or len(lines) >= _MANY_LINES):
        return False
    if not numbers.has_nulls() and (
        (numbers == items.list.len()).all() or (numbers.diff() == 1).all()
    ):
        return numbers.n_unique() > 1
    return firsts.is_unique().all() and not firsts.is_in(cells.implode()).any()


def without_row_ids(lines: pl.Series, may_have_header: bool) -> tuple[pl.Series, list[str]]:
    """Each line's other cells. A first line that is unlike the rest, as `id,items`, is a header."""
    notes = [
        "Each line starts with a row number or an id, which is no item; "
        "row_ids=False (--row-ids=false) keeps it."
    ]
    firsts, items = lines.list.first().drop_nulls(), lines.list.slice(1)
    if may_have_header and len(firsts) > 1 and len(lines[0]):
        shapes = firsts.head(1000).str.replace_all(r"\d+", "0")
        is_an_id = shapes[0] in shapes.slice(1) and firsts[0] != firsts[1]
        if not (is_an_id or items.slice(1).explode().is_in(items[0].implode()).any()):
            notes.append("Skipped the header; header=False (--header none) keeps it.")
            items = items.slice(1)
    return items, notes
