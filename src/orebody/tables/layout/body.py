"""A table's cells, cleared of what people put among them: blank rows, totals and remarks."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import counted, listed
from orebody.tables.cells import NO_ROWS, blank_rows, is_blank, true_rows
from orebody.tables.layout.header import Layout, filled, shown
from orebody.tables.types.column_format import Context, Typed
from orebody.tables.types.inference import cell_kind
from orebody.tables.types.numbers import read_numbers

_MOST_FOOTER_ROWS = 8
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|合计|合計)"
    r"( g[eé]n[eé]ral| \(.*\))?:?",
    re.I,
)
_FOOTER = re.compile(r"# .*|```|\(\d+ rows?( affected)?\)")

Origin = Literal["delimited", "workbook", "json", "parquet", "frame"]


class Grid(NamedTuple):
    """A table's cells, with what they came from and a way to tell a user where a row is."""

    cells: pl.DataFrame
    origin: Origin
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = "row {}".format
    separator: str | None = None


def trimmed(
    cells: pl.DataFrame, layout: Layout, origin: Origin, first: int, has_end: bool = True
) -> Grid:
    """The cells under a header, named, without blank rows, footers and empty unnamed columns.

    The first row of `cells` is line or row `first` of the file, counted from 1. Without
    `has_end`, more rows follow these, so the last are no footer.
    """
    names, notes = column_names(cells, layout)
    cells = renamed(cells, names)
    repeats = _repeats_of_header(cells, filled(layout.names))
    blank, positions = pl.concat([_empty_rows(cells), repeats]), None
    if len(repeats):
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header row.")
    if len(blank):
        positions = pl.int_range(cells.height, eager=True)
        positions = positions.filter(~positions.is_in(blank.cast(pl.Int64).implode()))
        cells = cells[positions]
    cells, footer_notes = _without_footer(cells, positions) if has_end else (cells, [])
    within = 0 if positions is None or cells.is_empty() else positions[len(cells) - 1] + 1
    if (n_empty := within - len(cells) - len(repeats)) > 0:
        notes.append(f"Skipped {counted(n_empty, 'empty row')}.")
    place = placer(cells, positions, origin, first)
    return Grid(cells, origin, (*layout.notes, *notes, *footer_notes), place)


def column_names(cells: pl.DataFrame, layout: Layout) -> tuple[dict[str, str], list[str]]:
    """The new name of each column that has a name or a value, and notes on those names."""
    used = {
        column: name
        for column, name in zip(cells.columns, layout.names, strict=True)
        if name or not is_blank(cells[column]).all()
    }
    names, notes = distinct_names(list(used.values()))
    return dict(zip(used, names, strict=True)), notes


def renamed(cells: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    """Only the columns in `names`, under their new names."""
    return pl.DataFrame([cells[column].alias(name) for column, name in names.items()])


def placer(
    cells: pl.DataFrame, positions: pl.Series | None, origin: Origin, first: int
) -> Callable[[int], str]:
    """From a row to its line or row in the file. `positions` count rows that were skipped too."""

    @functools.cache
    def multiline() -> list[pl.Series]:
        found = cells.select(pl.col(pl.String).str.contains("\n", literal=True).any())
        return [cells[flag.name] for flag in found if flag.item()]

    def place(row: int) -> str:
        number = first + (row if positions is None else positions[row])
        if origin == "delimited":
            number += sum(int(c.head(row).str.count_matches("\n").sum()) for c in multiline())
            return f"line {number:,}"
        return f"row {number:,}"

    return place


def unreserved(name: str) -> str:
    """`name`, followed by `_` if Polars would take it for a pattern."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def distinct_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Column names with `column_3` for a blank and `price_2` for a repeat, and notes on repeats."""
    taken, seen, distinct, changed = set(names), set(), [], []
    for position, name in enumerate(names, 1):
        if unreserved(name) != name:
            name = unreserved(name)
        elif name and name not in seen:
            seen.add(name)
            distinct.append(name)
            continue
        new = unused_name(name or f"column_{position}", taken)
        taken.add(new)
        distinct.append(new)
        changed += [repr(new)] * bool(name)
    note = f"Repeated or reserved column names became {listed(changed)}."
    return distinct, [note] * bool(changed)


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or if that is taken, in any letter case, `name_2`, `name_3` and so on."""
    new, number = name, 1
    while new in taken or new.casefold() in taken:
        number += 1
        new = f"{name}_{number}"
    return new


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    """Blank rows, except within a table of one column, where they are its gaps."""
    if cells.width != 1:
        return _blank_rows(cells)
    blank = is_blank(cells.to_series())
    return (blank.cum_min() | blank.cum_min(reverse=True)).arg_true()


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    columns = sorted(
        cells.get_columns(), key=lambda column: (column.dtype == pl.String, column.null_count())
    )
    if not columns:
        return NO_ROWS
    rows = blank_rows(columns[0])
    for column in columns[1:]:
        if rows.is_empty():
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    return rows


def _repeats_of_header(cells: pl.DataFrame, names: list[str]) -> pl.Series:
    """The rows that joining files leaves."""
    rows = _rows_like_header(cells, cells.row(0), names) if cells.height else NO_ROWS
    if rows.is_empty():
        return rows
    is_header = [[*map(str.strip, filled(row))] == names for row in cells[rows].rows()]
    return rows.filter(pl.Series(is_header, dtype=pl.Boolean))


def _rows_like_header(cells: pl.DataFrame, first: Sequence[str], names: list[str]) -> pl.Series:
    """The rows with a name where row `first` has a number or date. Other names could be data."""
    if len(names) == cells.width:
        for column, name, cell in zip(cells, names, first, strict=True):
            if cell_kind(name) == "text" and cell_kind(cell) in ("number", "date"):
                return true_rows(column == name) if column.dtype == pl.String else NO_ROWS
    return NO_ROWS


def _without_footer(
    cells: pl.DataFrame, positions: pl.Series | None
) -> tuple[pl.DataFrame, list[str]]:
    """Drop closing remarks, then a row of totals."""
    if cells.width < 2 or cells.height < 2:
        return cells, []
    end = cells.height
    for row in range(end - 1, max(0, end - 1 - _MOST_FOOTER_ROWS), -1):
        first, *rest = cells.row(row)
        if filled(rest) or not first:
            break
        is_set_off = positions is not None and positions[row] > positions[row - 1] + 1
        is_prose = " " in first.strip() and cell_kind(first) == "text"
        if (is_set_off and is_prose) or (row == end - 1 and _FOOTER.fullmatch(first.strip())):
            end = row
    notes = [f"Skipped {shown(row)} below the table." for row in cells[end:].head(1).rows()]
    cells = cells.head(end)
    if end > 1 and _ends_with_totals(cells):
        return cells.head(-1), [f"Skipped a row of totals: {shown(cells.row(-1))}.", *notes]
    return cells, notes


def _ends_with_totals(cells: pl.DataFrame) -> bool:
    """Whether the last row says Total, and either sums a column or has no place among the data."""
    last, before = cells.row(-1), cells.row(-2)
    kinds = list(map(cell_kind, last))
    words = [
        cell.strip()
        for cell, kind in zip(last, kinds, strict=True)
        if kind not in ("number", "gap")
    ]
    sums = [column for column, kind in zip(cells, kinds, strict=True) if kind == "number"]
    if not words and cells.height > 5:  # With no label, it lacks a cell that all other rows have.
        return _lacks_last_cell(cells) and bool(sums) and all(map(_last_is_sum, sums))
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
        return False
    for column, cell, above in zip(cells, last, before, strict=True):
        if cell and cell.strip() == words[0]:
            if (column == cell).sum() > 1:
                return False  # A category, as in Male, Female, Total.
            if cell_kind(above) in ("number", "date"):
                return True
    return any(map(_last_is_sum, sums))


def _lacks_last_cell(cells: pl.DataFrame) -> bool:
    return any(column.null_count() == 1 and column[-1] is None for column in cells)


def _last_is_sum(cells: pl.Series) -> bool:
    try:
        typed = read_numbers(cells, Context())
    except InputError:
        return False
    if not isinstance(typed, Typed):
        return False
    values = typed.values.cast(pl.Float64)
    parts, total = values.head(-1), values[-1]
    return (parts != 0).sum() > 1 and abs(parts.sum() - total) < 1e-3 * abs(total)
