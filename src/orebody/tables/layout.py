"""Where the table lies in a sheet or a text file: under titles, above totals, among blank rows."""

import functools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import counted, listed, shortened
from orebody.tables.cells import is_blank, unguarded
from orebody.tables.column_format import Context, Typed
from orebody.tables.formats import cell_kind
from orebody.tables.numbers import UNIT, read_numbers

HEAD_ROWS = 100
MOST_COLUMNS = 100_000
_MOST_FOOTER_ROWS = 8
_UNIT_CELL = re.compile(rf"[(\[]\D.{{0,20}}[)\]]|{UNIT}|units?|-")
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|合计|合計):?", re.I
)
_FOOTER = re.compile(r"# .*|```|\(\d+ rows?( affected)?\)")

Row = Sequence[str]
Origin = Literal["delimited", "workbook", "json", "parquet", "frame"]


class Layout(NamedTuple):
    """The rows, from 0, where a table and its data start. A column with no name has ""."""

    start: int
    body: int
    names: list[str]
    notes: tuple[str, ...] = ()


class Grid(NamedTuple):
    """A table's cells, with what they came from and a way to tell a user where a row is."""

    cells: pl.DataFrame
    origin: Origin
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = "row {}".format
    separator: str | None = None


def find_layout(rows: Sequence[Row], header: bool | int | None, name: str) -> Layout:
    """The layout that a file's first rows show; `header` is the option of `read_table`."""
    rows = [[cell.strip() for cell in row] for row in rows]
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
    if titles := [_shown(rows[index]) for index in used if index < start]:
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
    if has_units := len(below) > 1 and _is_units(rows[start + 1], kinds):
        notes.append(f"Skipped a row of units under the header: {_shown(rows[start + 1])}.")
    return Layout(start, start + 1 + has_units, list(rows[start]), tuple(notes))


def _off_by_one_notes(rows: Sequence[Row], header: int) -> tuple[str, ...]:
    kinds = _column_kinds(rows[header:])
    if header and _odd_cells(rows[header - 1], kinds) and not _odd_cells(rows[header], kinds):
        return (f"header={header} looks like a row of data. Rows count from 0.",)
    return ()


def _filled(row: Iterable[str | None]) -> list[str]:
    return [cell for cell in row if cell and cell.strip()]


def _shown(row: Iterable[str | None]) -> str:
    return repr(shortened(", ".join(_filled(row)), 40))


def _column_kinds(body: Sequence[Row]) -> dict[int, str]:
    """The columns that hold mostly numbers, dates or booleans, with which of these."""
    kinds = {}
    for column in range(min(200, max(map(len, body)))):
        seen = Counter(cell_kind(row[column]) for row in body[:20] if column < len(row))
        del seen["gap"]
        for kind, count in seen.most_common(1):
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
    usual = statistics.median_low(len(_filled(row)) for row in body)
    last_column = max(column for row in body for column, cell in enumerate(row) if cell)

    def is_title(row: Row) -> bool:
        cells = _filled(row)
        is_remark = cells[0].startswith(("# ", "##")) and not _are_names(row, kinds, usual)
        is_labelled = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
        is_alone = len(cells) == 1 and usual > 1 and not any(row[last_column:])
        return is_remark or is_labelled or is_alone

    candidates = [index for index in used if not is_title(rows[index])] or used
    full = next((i for i in candidates if len(_filled(rows[i])) >= usual), candidates[0])
    thinner = [index for index in candidates if index < full]
    if not thinner or _are_names(rows[full], kinds, usual):
        return full
    if not kinds and not any(rows[full - 1]) and len(thinner) < 10:
        return full
    return next((i for i in thinner if _odd_cells(rows[i], kinds) and any(rows[i + 1])), thinner[0])


def _are_names(row: Row, kinds: dict[int, str], usual: int) -> bool:
    return len(_filled(row)) >= usual and 2 * len(_odd_cells(row, kinds)) > len(kinds)


def _is_data(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> bool:
    """Whether a table's first row is like the rest, so that the table has no header."""
    if not kinds:
        others = [other for other in below if other != row]
        return len(row) > 1 and all(
            any(other[column : column + 1] == [cell] for other in others)
            for column, cell in enumerate(row)
        )
    cells = _filled(row[column] for column in kinds if column < len(row))
    if _odd_cells(row, kinds) or not any(cell_kind(cell) != "gap" for cell in cells):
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


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    return bool(_odd_cells(row, kinds)) and all(map(_UNIT_CELL.fullmatch, _filled(row)))


def trimmed(cells: pl.DataFrame, layout: Layout, origin: Origin, first: int) -> Grid:
    """The cells under a header, named, without blank rows, footers and empty unnamed columns.

    The first row of `cells` is line or row `first` of the file, counted from 1.
    """
    unused = {
        column.name
        for column, name in zip(cells, layout.names, strict=True)
        if not name and is_blank(column).all()
    }
    names = [
        n for column, n in zip(cells.columns, layout.names, strict=True) if column not in unused
    ]
    cells = cells.drop(unused)
    if any(name.startswith("'") for name in names) and origin == "delimited":
        names = pl.select(unguarded(pl.lit(pl.Series(names)))).to_series().to_list()
    cells.columns, notes = distinct_names(names)

    repeats = _repeats_of_header(cells, names)
    blank, positions = pl.concat([_blank_rows(cells), repeats]), None
    if len(repeats):
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header row.")
    if len(blank):
        positions = pl.int_range(cells.height, eager=True)
        positions = positions.filter(~positions.is_in(blank.cast(pl.Int64).implode()))
        cells = cells[positions]
    cells, footer_notes = _without_footer(cells, positions)
    within = 0 if positions is None or cells.is_empty() else positions[len(cells) - 1] + 1
    if (n_empty := within - len(cells) - len(repeats)) > 0:
        notes.append(f"Skipped {counted(n_empty, 'empty row')}.")

    @functools.cache
    def multiline() -> list[pl.Series]:
        return [column for column in cells if column.str.contains("\n", literal=True).any()]

    def place(row: int) -> str:
        number = first + (row if positions is None else positions[row])
        if origin == "delimited":
            number += sum(int(c.head(row).str.count_matches("\n").sum()) for c in multiline())
            return f"line {number:,}"
        return f"row {number:,}"

    return Grid(cells, origin, (*layout.notes, *notes, *footer_notes), place)


def distinct_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Column names with `column_3` for a blank and `price_2` for a repeat, and notes on repeats."""
    taken, seen, distinct, renamed = set(names), set(), [], []
    for position, name in enumerate(names, 1):
        if re.fullmatch(r"\*|\^.*\$", name, re.S):  # Polars would take it for a pattern.
            name += "_"
        elif name and name not in seen:
            seen.add(name)
            distinct.append(name)
            continue
        new = unused_name(name or f"column_{position}", taken)
        taken.add(new)
        distinct.append(new)
        renamed += [repr(new)] * bool(name)
    return distinct, [f"Repeated or reserved column names became {listed(renamed)}."] * bool(
        renamed
    )


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or if that is taken, in any letter case, `name_2`, `name_3` and so on."""
    new, number = name, 1
    while new in taken or new.casefold() in taken:
        number += 1
        new = f"{name}_{number}"
    return new


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    if not cells.width:
        return pl.Series(dtype=pl.UInt32)
    fullest, *others = sorted(cells, key=pl.Series.null_count)
    rows = (fullest < "!").fill_null(True).arg_true()  # Sorts before any printed character.
    for column in (fullest, *others):
        if rows.is_empty():
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    return rows


def _repeats_of_header(cells: pl.DataFrame, names: list[str]) -> pl.Series:
    """The rows that joining files leaves. Only a header over numbers or dates cannot be data."""
    first = cells.row(0) if cells.height and all(names) else ()
    for column, name, cell in zip(cells, names, first, strict=False):
        if cell_kind(name) == "text" and cell_kind(cell) in ("number", "date"):
            rows = (column == name).arg_true()
            is_header = [[*map(str.strip, _filled(row))] == names for row in cells[rows].rows()]
            return rows.filter(pl.Series(is_header, dtype=pl.Boolean))
    return pl.Series(dtype=pl.UInt32)


def _without_footer(
    cells: pl.DataFrame, positions: pl.Series | None
) -> tuple[pl.DataFrame, list[str]]:
    """Drop closing remarks, then a row of totals."""
    if cells.width < 2 or cells.height < 2:
        return cells, []
    end = cells.height
    for row in range(end - 1, max(0, end - 1 - _MOST_FOOTER_ROWS), -1):
        first, *rest = cells.row(row)
        if _filled(rest):
            break
        is_set_off = positions is not None and positions[row] > positions[row - 1] + 1
        is_prose = " " in first.strip() and cell_kind(first) == "text"
        if (is_set_off and is_prose) or (row == end - 1 and _FOOTER.fullmatch(first.strip())):
            end = row
    notes = [f"Skipped {_shown(row)} below the table." for row in cells[end:].head(1).rows()]
    cells = cells.head(end)
    if end > 1 and _ends_with_totals(cells):
        return cells.head(-1), [f"Skipped a row of totals: {_shown(cells.row(-1))}.", *notes]
    return cells, notes


def _ends_with_totals(cells: pl.DataFrame) -> bool:
    """Whether the last row says Total, and either sums a column or has no place among the data."""
    last, before = cells.row(-1), cells.row(-2)
    words = [cell.strip() for cell in _filled(last) if cell_kind(cell) not in ("number", "gap")]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
        return False
    for column, cell, above in zip(cells, last, before, strict=True):
        if cell and cell.strip() == words[0]:
            if (column == cell).sum() > 1:
                return False  # A category, as in Male, Female, Total.
            if cell_kind(above) in ("number", "date"):
                return True
    return any(
        _last_is_sum(column)
        for column, cell in zip(cells, last, strict=True)
        if cell_kind(cell) == "number"
    )


def _last_is_sum(cells: pl.Series) -> bool:
    try:
        typed = read_numbers(cells, Context())
    except InputError:
        return False
    if not isinstance(typed, Typed):
        return False
    values = typed.values.cast(pl.Float64)
    return len(values) > 2 and abs(values.head(-1).sum() - values[-1]) <= 1e-3 * abs(values[-1])
