"""A table's cells, cleared of what people put among them: blank rows, totals and remarks."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import counted, listed
from orebody.tables.cells import blank_rows, is_blank
from orebody.tables.layout.digest import digest, may_hold_summaries
from orebody.tables.layout.header import RULE, Layout, filled, is_ruled
from orebody.tables.layout.remarks import find_remarks, lone_rows
from orebody.tables.layout.summaries import find_summaries
from orebody.tables.notes import Note
from orebody.tables.types.column_format import Context
from orebody.tables.types.kinds import cell_kind

_SKIPPED_IN_DOUBT = "Skipped {}; all_rows=True (--all-rows) keeps such rows."
_KEPT_IN_DOUBT = (
    "Kept {} with only a first cell. If they are headings, where= (--where) drops them."
)

Origin = Literal["delimited", "workbook", "json", "sqlite", "parquet", "frame"]


class Grid(NamedTuple):
    """A table's cells, with what they came from and a way to tell a user where a row is."""

    cells: pl.DataFrame
    origin: Origin
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = "row {}".format
    separator: str | None = None


class Extent(NamedTuple):
    """Which ends of a table some rows hold. A part is told which of them are `summaries`."""

    has_start: bool = True
    has_end: bool = True
    summaries: Sequence[int] = ()


WHOLE = Extent()


def find_body(
    cells: pl.DataFrame,
    layout: Layout,
    origin: Origin,
    first: int,
    context: Context,
    extent: Extent = WHOLE,
) -> Grid:
    """The text under a header, named, without empty unnamed columns and rows that are no data.

    The first row of `cells` is line or row `first` of the file, counted from 1.
    """
    every, positions, notes = cells, None, []
    is_multiline: dict[str, bool] = {}  # For each column, once a place has been asked for.

    def place(row: int) -> str:
        position = row if positions is None else int(positions[row])
        if origin != "delimited":
            return f"row {first + position:,}"
        if not is_multiline:
            is_multiline.update((c.name, c.str.contains("\n", literal=True).any()) for c in every)
        earlier = (c.head(position) for c in every if is_multiline[c.name])
        breaks = sum(int(c.str.count_matches("\n", literal=True).sum()) for c in earlier)
        return f"line {first + position + breaks:,}"

    def note(sentence: str, rows: Sequence[int] | Array, noun: str) -> None:
        places = listed([*map(place, map(int, rows[:3])), *[""] * (len(rows) - 3)], 3)
        text = sentence.format(f"{counted(len(rows), noun)} ({places})")
        notes.append(Note(text).quoting(*(cells.row(int(row)) for row in rows[:2])))

    def skip(rows: Sequence[int] | Array, noun: str = "", sentence: str = "Skipped {}.") -> None:
        nonlocal cells, positions
        if not len(rows):
            return
        if noun:
            note(sentence, rows, noun)
        kept = np.ones(cells.height, np.bool_)
        kept[rows] = False
        positions = np.flatnonzero(kept) if positions is None else positions[kept]
        cells = cells.filter(kept)

    empty = _empty_rows(cells)
    is_closing = empty == np.arange(cells.height - len(empty), cells.height)
    n_closing = int(is_closing.sum()) * extent.has_end
    skip(empty[len(empty) - n_closing :])
    skip(empty[: len(empty) - n_closing], "empty row")
    skip(_ruled_lines(cells), "ruled line")
    skip(_repeats_of_header(cells, layout.names), "repeated header")
    if not context.options.all_rows:
        lone = lone_rows(cells)
        remarks = find_remarks(cells, lone, positions, extent.has_end)
        if len(kept := np.setdiff1d(lone, remarks)) > 1 and kept[0] == 0 and extent.has_start:
            note(_KEPT_IN_DOUBT, kept, "row")
        skip(remarks, "remark", _SKIPPED_IN_DOUBT)
    used = [(c, n) for c, n in zip(cells, layout.names, strict=True) if n or not is_blank(c).all()]
    names, name_notes = distinct_names([name for _, name in used])
    cells = pl.DataFrame([c.alias(name) for (c, _), name in zip(used, names, strict=True)])
    summaries = extent.summaries
    if extent == WHOLE and not context.options.all_rows and may_hold_summaries(cells, context):
        summaries = find_summaries(digest(cells, context))
    skip(summaries, "summary row", _SKIPPED_IN_DOUBT)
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
        return blank_rows(cells)
    blank = is_blank(cells.to_series())
    return (blank.cum_min() | blank.cum_min(reverse=True)).arg_true().to_numpy()


def _ruled_lines(cells: pl.DataFrame) -> list[int]:
    """Rows of dashes and the like, if the table's first or last rows have one."""
    ends = pl.concat([cells[:100, :20], cells[-100:, :20]]).rows() if cells.width > 1 else []
    if not any(map(is_ruled, ends)):
        return []
    rows = cells[:, :20].select(pl.any_horizontal(pl.all().str.contains(f"^{RULE}$")).arg_true())
    return [row for row in rows.to_series() if is_ruled(cells.row(row))]


def _repeats_of_header(cells: pl.DataFrame, names: list[str]) -> list[int]:
    """The rows that joining files leaves. Only among numbers or dates can a name be no value."""
    for column, name in zip(cells[:, :200], names, strict=False):
        if cell_kind(name) == "text" and {*map(cell_kind, column[:3])} & {"number", "date"}:
            rows = (column == name).arg_true()
            return [r for r in rows if [*map(str.strip, filled(cells.row(r)))] == filled(names)]
    return []
