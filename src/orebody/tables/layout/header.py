"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
import statistics
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.tables.notes import Note
from orebody.tables.types.kinds import cell_kind, count_kinds
from orebody.tables.types.numbers import UNIT

HEAD_ROWS = 100
MOST_COLUMNS = 100_000
_UNIT_CELL = re.compile(rf"[(\[]\D.{{0,20}}[)\]]|{UNIT}|units?|-")
RULE = r"[\s+|:┌├└]*[-–—=_~*─━═]{3}[-–—=_~*─━═\s+|:┬┼┴┐┤┘]*"
_DASHES = re.compile(r":?(-+|–+|—+|==+):?")
_MOST_SUBHEADINGS = 3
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
    if header is None and max(map(len, rows), default=0) > 1:
        used = [i for i in used if not is_ruled(rows[i])] or used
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
    start = _first_table_row(rows, used, body, kinds)
    notes: list[str] = []
    if titles := [rows[index] for index in used if index < start]:
        note = Note(
            f"Skipped {counted(len(titles), 'row')} above the table; "
            "header= (--header) names the row of column names."
        )
        notes.append(note.quoting(*titles))
    below = [rows[index] for index in used if index > start]
    if _is_data(rows[start], below, kinds):
        notes.append(
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            "on. header=0 (--header 0) takes it as their names."
        )
        return Layout(start, start, [""] * len(rows[start]), tuple(notes))
    under = [index for index in used if index > start][: min(_MOST_SUBHEADINGS, len(below) - 1)]
    n_more = 0
    for count, row in enumerate(below[: len(under)], 1):
        if _has_value(row, kinds):
            break
        n_more = count if _is_subheading(row, below[count:], kinds) else n_more
    if n_more:
        note = Note(
            f"Skipped {counted(n_more, 'further header row')}; "
            f"header={start} (--header {start}) keeps them as data."
        )
        notes.append(note.quoting(*below[:n_more]))
    first = under[n_more - 1] + 1 if n_more else start + 1
    return Layout(start, first, list(rows[start]), tuple(notes))


def _off_by_one_notes(rows: Sequence[Row], header: int) -> tuple[str, ...]:
    kinds = _column_kinds(rows[header:])
    if header and _odd_cells(rows[header - 1], kinds) and not _odd_cells(rows[header], kinds):
        return (f"header={header} looks like a row of data. Rows count from 0.",)
    return ()


def filled(row: Iterable[str | None]) -> list[str]:
    """The cells of a row that are not blank."""
    return [cell for cell in row if cell and cell.strip()]


def is_ruled(row: Iterable[str | None]) -> bool:
    """Whether a row is a line of dashes or the like. Single dashes are cells."""
    cells, matches = filled(row), re.compile(RULE).fullmatch
    return bool(matches("".join(cells))) and any(map(matches, cells))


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
    return [cell for cell, kind in cells if cell_kind(cell) not in (kind, "missing")]


def _has_value(row: Row, kinds: dict[int, str]) -> bool:
    return any(cell_kind(row[column]) == kinds[column] for column in kinds if column < len(row))


def _first_table_row(
    rows: Sequence[Row], used: list[int], body: Sequence[Row], kinds: dict[int, str]
) -> int:
    """The first full row if it reads as names; otherwise the top of its block, titles aside."""
    usual = statistics.median_low(len(row) - row.count("") for row in body)
    last_column = max(column for row in body for column, cell in enumerate(row) if cell)

    def is_title(row: Row) -> bool:
        cells = list(filter(None, row))
        is_remark = cells[0].startswith(("# ", "##")) and not _are_names(row, kinds, usual)
        is_labelled = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
        is_alone = len(cells) == 1 and usual > 1 and not any(row[last_column:])
        return is_remark or is_labelled or is_alone

    # Details of the export may be as wide as a narrow table; then an empty row sets them off.
    for index in used[1:12]:
        if _has_value(rows[index], kinds):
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
    if _odd_cells(row, kinds) or not any(cell_kind(cell) != "missing" for cell in cells):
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


def _is_subheading(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> bool:
    """Whether a row with no number or date in its place holds dashes, units or further names."""
    cells, odd = filled(row), _odd_cells(row, kinds)
    recurring = {a for other in below for a, b in zip(row, other, strict=False) if a and a == b}
    if all(map(_DASHES.fullmatch, cells)):  # Alone, or if it recurs, a dash is a missing value.
        return (len(row) > 1 or len(cells[0]) > 2) and not recurring
    if odd and all(map(_UNIT_CELL.fullmatch, cells)):
        return True
    if all(cell.startswith('{"') for cell in cells):  # Survey tools add a row of their own ids.
        return not below[-1][0].startswith("{")
    words = [
        cell for cell in odd if cell not in recurring and not re.match(r"\W*\d\S*( \S+)?$", cell)
    ]
    lacks_digit = row[0] and not any(map(str.isdigit, row[0]))  # Where every row has an id.
    is_no_id = lacks_digit and 0 not in kinds and all(re.search(r"\d", other[0]) for other in below)
    if (
        len(set(words)) > 1
        or any(len(word.split()) > (1 if is_no_id or len(words) > 1 else 2) for word in words)
        or (is_no_id and len(words) > 1)
    ):
        return True
    # Options of a question stand beside the blanks under a respondent's id and dates.
    always = [c for c in kinds if all(c < len(other) and other[c] for other in below)]
    is_blank_there = not any(row[c] for c in (0, *kinds) if c < len(row))
    return is_blank_there and len(always) > 1 and not recurring.issuperset(cells)
