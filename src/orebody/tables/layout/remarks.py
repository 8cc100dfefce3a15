"""Rows of words and no values: remarks under a table, and headings within it."""

import re
from functools import cache, cached_property

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.tables.cells import blank_rows, is_blank, sampled
from orebody.tables.layout.header import filled
from orebody.tables.types.kinds import cell_kind, count_kinds

_MOST_CLOSING, _MOST_WITHIN = 50, 10_000
_MARKED = re.compile(
    r"[#*©†¹²³]|```|[(\[]\d+[)\] ]|\d+ (rows?|records?)\b|Page \d|[^\W\d][\w ]{0,30}:( |$)"
)


def lone_rows(cells: pl.DataFrame) -> Array:
    """The rows with only a first cell, in a table of three columns or more that has few of them."""
    rows = blank_rows(cells[:, 1:]) if cells.width > 2 else np.arange(0)
    return rows if len(rows) <= min(_MOST_WITHIN, cells.height / 2) else rows[:0]


class _Column:
    """What the cells of a column are like in rows of data."""

    def __init__(self, cells: pl.Series) -> None:
        self._cells = cells
        seen = filled(sampled(cells[: max(1, len(cells) // 2)], 100))
        self._usual = usual = [cell for cell in seen if not _MARKED.match(cell)]
        self.has_marks = 2 * len(usual) < len(seen)  # As order numbers such as #1001 have.
        kinds = count_kinds(usual)
        self._has_values = kinds.total() > 2 * kinds["text"]
        self._most_words = max((len(cell.split()) for cell in usual), default=0)

    @cached_property
    def _categories(self) -> set[str]:
        different = self._cells.unique()
        return set(different) if 3 * len(different) <= self._cells.count() else set()

    def is_unlike(self, text: str, is_closing: bool) -> bool:
        """Whether words could be no cell of the column. A longer name is likely within a table."""
        if not self._usual:
            return is_closing
        is_wording = " " in text.strip() or text.isalpha()  # Unlike an order's number.
        return (
            self._has_values
            or (is_closing and len(text.split()) > self._most_words)
            or (is_wording and bool(self._categories) and text not in self._categories)
        )


def find_remarks(
    cells: pl.DataFrame, lone: Array, positions: Array | None, has_end: bool
) -> list[int]:
    """The rows whose words are marked as a remark, or are unlike the column that they stand in.

    `lone` are the `lone_rows`, and `positions` numbers the rows as the file does.
    """
    if cells.width < 2 or not (end := cells.height):
        return []
    is_padded = (cells[0, -1] or "").startswith(" ")

    @cache
    def column(position: int) -> _Column:
        return _Column(cells[:, position].filter(~is_blank(cells[:, 0 if position else 1])))

    @cache
    def runs_on(position: int) -> bool:
        """Whether the column's values often stand alone, as an order's further items do."""
        own = cells[:, position]
        if position:
            return bool((is_blank(cells[:, 0]) & ~is_blank(own))[: cells.height // 2].any())
        alone = blank_rows(cells[:, 1:])
        recurs = own[alone].is_in(own.clone().scatter(alone, None).implode())  # Unlike headings.
        return 2 * recurs.sum() > max(len(recurs), 2)

    def is_remark(row: int, is_closing: bool) -> bool:
        values = cells.row(row)
        text, *rest = filled(values)
        # A comma in a sentence cuts it into cells, which then start with a space.
        is_one_text = not rest or (not is_padded and all(re.match(r" .*[^\W\d]", c) for c in rest))
        if _MARKED.match(text.strip()) and not column(values.index(text)).has_marks:
            return is_one_text or len(rest) < 2 or {*map(cell_kind, rest)} == {"text"}
        if not (is_one_text and cell_kind(text) == "text"):
            return False
        is_set_off = positions is not None and positions[row] > positions[row - 1] + 1
        if is_set_off and (len(text.split()) > 1 or row + 1 < cells.height):
            return True
        position = values.index(text)
        return column(position).is_unlike(text, is_closing) and not runs_on(position)

    for row in range(end - 1, max(0, end - _MOST_CLOSING), -1) if has_end else ():
        if is_remark(row, is_closing=True):
            end = row
        elif len(filled(cells.row(row))) > 1:
            break
    within = [row for row in map(int, lone[lone < end]) if is_remark(row, is_closing=False)]
    return [*within, *range(end, cells.height)]
