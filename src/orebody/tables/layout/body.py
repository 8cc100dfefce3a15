"""A table's cells, cleared of what people put among them: blank rows, totals and remarks."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import counted, listed
from orebody.tables.cells import is_blank, sampled, without_blanks
from orebody.tables.layout.header import RULE, Layout, filled
from orebody.tables.layout.summaries import find_summaries
from orebody.tables.notes import Note
from orebody.tables.types.column_format import Context
from orebody.tables.types.inference import cell_kind, count_kinds

_MOST_REMARKS = 50
_REMARK = re.compile(
    r"[#*©†¹²³]|```|[(\[]\d+[)\] ]|\d+ (rows?|records?)\b|Page \d|[^\W\d][\w ]{0,30}:( |$)"
)

Origin = Literal["delimited", "workbook", "json", "sqlite", "parquet", "frame"]


class Grid(NamedTuple):
    """A table's cells, with what they came from and a way to tell a user where a row is."""

    cells: pl.DataFrame
    origin: Origin
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = "row {}".format
    separator: str | None = None


def find_body(
    cells: pl.DataFrame,
    layout: Layout,
    origin: Origin,
    first: int,
    context: Context,
    ends: tuple[bool, bool] = (True, True),
) -> Grid:
    """The text under a header, named, without empty unnamed columns and rows that are no data.

    The first row of `cells` is line or row `first` of the file, counted from 1. `ends` says
    whether these rows hold the table's start, and its end.
    """
    every, positions, notes = cells, None, []

    def place(row: int) -> str:
        position = row if positions is None else int(positions[row])
        if origin != "delimited":
            return f"row {first + position:,}"
        breaks = sum(int(c.head(position).str.count_matches("\n").sum()) for c in every)
        return f"line {first + position + breaks:,}"

    def skip(rows: Sequence[int] | Array, noun: str, is_noted: bool = True) -> None:
        nonlocal cells, positions
        if not len(rows):
            return
        if is_noted:
            places = listed([*map(place, map(int, rows[:3])), *[""] * (len(rows) - 3)], 3)
            note = Note(f"Skipped {counted(len(rows), noun)} ({places}).")
            notes.append(note.quoting(*(cells.row(int(row)) for row in rows[:2])))
        kept = np.ones(cells.height, np.bool_)
        kept[rows] = False
        positions = np.flatnonzero(kept) if positions is None else positions[kept]
        cells = cells.filter(kept)

    empty = _empty_rows(cells)
    n_closing = int((empty == np.arange(cells.height - len(empty), cells.height)).sum()) * ends[1]
    skip(empty[len(empty) - n_closing :], "", is_noted=False)
    skip(empty[: len(empty) - n_closing], "empty row")
    skip(_ruled_lines(cells), "ruled line")
    skip(_repeats_of_header(cells, layout.names), "repeated header")
    skip(_remarks(cells, positions, has_end=ends[1]), "remark")
    used = [(c, n) for c, n in zip(cells, layout.names, strict=True) if n or not is_blank(c).all()]
    names, name_notes = distinct_names([name for _, name in used])
    cells = pl.DataFrame([c.alias(name) for (c, _), name in zip(used, names, strict=True)])
    skip(find_summaries(cells, context, *ends), "summary row")
    return Grid(cells, origin, (*layout.notes, *name_notes, *notes), place, context.separator)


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


def _empty_rows(cells: pl.DataFrame) -> Array:
    """Blank rows, except within a table of one column, where they are missing values."""
    if cells.width > 1:
        return _blank_rows(cells)
    blank = is_blank(cells.to_series())
    return (blank.cum_min() | blank.cum_min(reverse=True)).arg_true().to_numpy()


def _blank_rows(cells: pl.DataFrame) -> Array:
    first, *others = sorted(cells.get_columns(), key=pl.Series.null_count)
    rows = without_blanks(first).is_null().arg_true()
    for column in others:
        rows = rows.filter(is_blank(column.gather(rows))) if len(rows) else rows
    return rows.to_numpy()


def _ruled_lines(cells: pl.DataFrame) -> list[int]:
    """Rows of dashes and the like, if the table's first or last rows have one."""
    if cells.width < 2:
        return []
    for column in cells[:, :2]:
        if pl.concat([column.head(100), column.tail(100)]).str.contains(f"^{RULE}$").any():
            rows = column.str.contains(f"^{RULE}$").arg_true()
            return [r for r in rows if re.fullmatch(RULE, "".join(filled(cells.row(r))))]
    return []


def _repeats_of_header(cells: pl.DataFrame, names: list[str]) -> list[int]:
    """The rows that joining files leaves. Only among numbers or dates can a name be no value."""
    for column, name in zip(cells[:, :200], names, strict=False):
        if cell_kind(name) == "text" and len(column) and cell_kind(column[0]) in ("number", "date"):
            rows = (column == name).arg_true()
            return [r for r in rows if [*map(str.strip, filled(cells.row(r)))] == filled(names)]
    return []


def _remarks(cells: pl.DataFrame, positions: Array | None, has_end: bool) -> list[int]:
    """Rows that hold a sentence, or a word among numbers, and no values.

    Within the table a remark must stand alone and be marked as one, since names have words too.
    """

    def is_remark(row: int, is_closing: bool) -> bool:
        values = cells.row(row)
        text, *rest = filled(values)
        column = cells[: max(1, cells.height // 2), values.index(text)]
        seen = filled(sampled(column, 24))
        usual = [cell for cell in seen if not _REMARK.match(cell)]
        # A comma in a sentence cuts it into cells, which then start with a space.
        is_one_text = all(re.match(r" [^\W\d]", cell) for cell in rest) and not (rest and is_padded)
        if _REMARK.match(text.strip()) and len(usual) > len(seen) / 2:
            return is_one_text or len(rest) < 2 or {*map(cell_kind, rest)} == {"text"}
        if not (is_closing and is_one_text and cell_kind(text) == "text"):
            return False
        kinds, n_words = count_kinds(usual), len(text.split())
        is_set_off = positions is not None and positions[row] > positions[row - 1] + 1
        return (
            n_words > max((len(cell.split()) for cell in usual), default=0)
            or kinds.total() > 2 * kinds["text"]
            or (is_set_off and (n_words > 1 or end < cells.height))
        )

    if cells.width < 2 or not (end := cells.height):
        return []
    is_padded = (cells[0, -1] or "").startswith(" ")
    for row in range(end - 1, max(0, end - _MOST_REMARKS), -1) if has_end else ():
        if is_remark(row, is_closing=True):
            end = row
        elif len(filled(cells.row(row))) > 1:
            break
    alone = _blank_rows(cells[:end, 1:]) if cells.width > 2 else np.arange(0)
    within = [row for row in map(int, alone[:_MOST_REMARKS]) if is_remark(row, is_closing=False)]
    return [*within, *range(end, cells.height)]
