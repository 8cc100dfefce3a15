"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
import statistics
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from orebody._base.errors import InputError
from orebody._base.text import counted, listed, shortened
from orebody.tables.types.inference import cell_kind, count_kinds
from orebody.tables.types.numbers import UNIT

HEAD_ROWS = 100
MOST_COLUMNS = 100_000
_UNIT_CELL = re.compile(rf"[(\[]\D.{{0,20}}[)\]]|{UNIT}|units?|-")
_RULE_CELL = re.compile(r":?(-+|–+|—+|==+):?")
_NAME_WORD = re.compile(r"(\w+[ _])?id|name|code|customer|user|item|product|country", re.I)
Row = Sequence[str]


class Layout(NamedTuple):
    """The rows, from 0, where a table and its data start. A column with no name has ""."""

    start: int
    body: int
    names: list[str]
    notes: tuple[str, ...] = ()


def find_layout(rows: Sequence[Row], header: bool | int | None, name: str) -> Layout:
    """The layout that a file's first rows show; `header` is the option of `read_table`."""
    rows = [list(map(str.strip, row)) for row in rows]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{name} is empty. Export it again.")
    if header is False:
        return Layout(used[0], used[0], [""] * len(rows[used[0]]))
    if header is not None:
        start = used[0] if header is True else header
        if start not in used:
            raise InputError(f"header={header} is an empty row of {name}. Rows count from 0.")
        return Layout(start, start + 1, list(rows[start]), _off_by_one_notes(rows, start))

    body = [rows[index] for index in used[len(used) // 2 :]]
    kinds = _column_kinds(body)
    start, notes = _first_table_row(rows, used, body, kinds), []
    if titles := [shown(rows[index]) for index in used if index < start]:
        notes.append(
            f"Skipped {counted(len(titles), 'row')} above the table: {listed(titles, 2)}. "
            "header= (--header) names the row of column names."
        )
    below = [rows[index] for index in used if index > start]
    if _is_data(rows[start], below, kinds):
        notes.append(
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            "on. header=0 (--header 0) takes it as their names."
        )
        return Layout(start, start, [""] * len(rows[start]), tuple(notes))
    if subheading := len(below) > 1 and _subheading(rows[start + 1], below[1:], kinds):
        notes.append(f"Skipped a row of {subheading} under the header: {shown(rows[start + 1])}.")
    return Layout(start, start + 1 + bool(subheading), list(rows[start]), tuple(notes))


def _off_by_one_notes(rows: Sequence[Row], header: int) -> tuple[str, ...]:
    kinds = _column_kinds(rows[header:])
    if header and _odd_cells(rows[header - 1], kinds) and not _odd_cells(rows[header], kinds):
        return (f"header={header} looks like a row of data. Rows count from 0.",)
    return ()


def filled(row: Iterable[str | None]) -> list[str]:
    """The cells of a row that are not blank."""
    return [cell for cell in row if cell and cell.strip()]


def shown(row: Iterable[str | None]) -> str:
    """A row as a note quotes it."""
    return repr(shortened(", ".join(filled(row)), 40))


def _column_kinds(body: Sequence[Row]) -> dict[int, str]:
    """The columns that hold mostly numbers, dates or booleans, with which of these."""
    kinds = {}
    for column, cells in enumerate(zip_longest(*(row[:200] for row in body[:20]))):
        seen = count_kinds(cells)
        for kind, count in seen.items():
            if kind != "text" and count >= 0.6 * seen.total():
                kinds[column] = kind
    return kinds


def _odd_cells(row: Row, kinds: dict[int, str]) -> list[str]:
    """The cells that could not be values of their columns."""
    cells = ((row[column], kind) for column, kind in kinds.items() if column < len(row))
    return [cell for cell, kind in cells if cell_kind(cell) not in (kind, "gap")]


def _first_table_row(
    rows: Sequence[Row], used: list[int], body: Sequence[Row], kinds: dict[int, str]
) -> int:
    """The first full row if it reads as names; otherwise the top of its block, titles aside."""
    usual = statistics.median_low(len(row) - row.count("") for row in body)
    last_column = max(map(_last_filled, body))

    def is_title(row: Row) -> bool:
        cells = list(filter(None, row))
        is_remark = cells[0].startswith(("# ", "##")) and not _are_names(row, kinds, usual)
        is_labelled = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
        is_alone = len(cells) == 1 and usual > 1 and not any(row[last_column:])
        return is_remark or is_labelled or is_alone

    def is_values(row: Row) -> bool:
        return any(cell_kind(row[column]) == kinds[column] for column in kinds if column < len(row))

    # Details of the export may be as wide as a narrow table; then an empty row sets them off.
    for index in used[1:12]:
        if is_values(rows[index]):
            break
        if not any(rows[index - 1]) and _are_names(rows[index], kinds, usual):
            return index

    thinner = []
    has_untitled = not all(is_title(rows[index]) for index in used)
    for full in used:
        if has_untitled and is_title(rows[full]):
            continue
        if len(filled(rows[full])) >= usual:
            break
        thinner.append(full)
    else:
        return thinner[0]
    if not thinner or _are_names(rows[full], kinds, usual):
        return full
    if not kinds and not any(rows[full - 1]) and len(thinner) < 10:
        return full
    return next((i for i in thinner if _odd_cells(rows[i], kinds) and any(rows[i + 1])), thinner[0])


def _last_filled(row: Row) -> int:
    column = len(row) - 1
    while not row[column]:
        column -= 1
    return column


def _are_names(row: Row, kinds: dict[int, str], usual: int) -> bool:
    return len(filled(row)) >= usual and 2 * len(_odd_cells(row, kinds)) > len(kinds)


def _is_data(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> bool:
    """Whether a table's first row is like the rest, so that the table has no header."""
    if not kinds:
        others = [other for other in below if other != row]
        return (
            len(row) > 1
            and len(others) >= 5
            and all(
                any(other[column : column + 1] == [cell] for other in others)
                for column, cell in enumerate(row)
            )
        )
    cells = filled(row[column] for column in kinds if column < len(row))
    if _odd_cells(row, kinds) or not any(cell_kind(cell) != "gap" for cell in cells):
        return False
    if _NAME_WORD.fullmatch(row[0]) and not any(other[0] == row[0] for other in below):
        return False
    values = {other[column] for other in below for column in kinds if column < len(other)}
    return not (below and _are_numbered_names(row, cells, values - {""}))


def _are_numbered_names(row: Row, cells: list[str], values: set[str]) -> bool:
    """Whether numbers head the columns: years, pandas' 0, 1, 2, or the items of a 0/1 table."""
    if len(set(cells)) < max(2, len(cells)) or not all(re.fullmatch(r"\d{1,18}", c) for c in cells):
        return False

    def is_year(cell: str) -> bool:
        return bool(re.fullmatch(r"(19|20)\d\d", cell))

    counts_up = [int(cell) for cell in cells] == list(range(len(cells)))
    is_unlike = len(cells) > 3 or not row[0] or not all(map(str.isdecimal, values))
    return (
        (counts_up and is_unlike)
        or (all(map(is_year, cells)) and not all(map(is_year, values)))
        or (values <= {"0", "1"} and max(map(int, cells)) > 1)
    )


def _subheading(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> str | None:
    """What a row holds if it belongs to the header above it: "dashes" or "units"."""
    cells = filled(row)
    # In a table of one column, a short dash is a gap; and a dash that recurs is a gap or a value.
    if (
        cells
        and all(map(_RULE_CELL.fullmatch, cells))
        and (len(row) > 1 or len(cells[0]) > 2)
        and not any(a and a == b for other in below for a, b in zip(row, other, strict=False))
    ):
        return "dashes"
    return "units" if _odd_cells(row, kinds) and all(map(_UNIT_CELL.fullmatch, cells)) else None
