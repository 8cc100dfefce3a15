"""A worksheet's cells, with every digit of its numbers and with codes left as text."""

import io
import math
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import counted, listed, suggestion
from orebody.tables.cells import as_text
from orebody.tables.formats.workbook.sheet_xml import Markup, check_area, check_package, read_markup
from orebody.tables.layout.body import Grid, find_body
from orebody.tables.layout.header import HEAD_ROWS, find_layout
from orebody.tables.options import ReadOptions
from orebody.tables.types.column_format import Context
from orebody.tables.types.times import read_durations

_ABOUT = re.compile(r"notes?|read ?me|about|cover|info|contents|instructions|metadata|legend", re.I)


class _Sheet(NamedTuple):
    """A sheet's cells as text, from A1, and the positions of the columns that hold durations."""

    name: str
    cells: pl.DataFrame
    durations: list[int]
    notes: list[str]


def read_workbook(data: bytes, name: str, options: ReadOptions) -> Grid:
    """The table in the sheet that `options` names, or else in the first sheet that has one."""
    from python_calamine import CalamineError, load_workbook

    check_package(data, name)
    try:
        book = load_workbook(io.BytesIO(data))
        if options.sheet is None:
            sheet = _first_table(book, data, name)
        else:
            sheet = _load(book, data, name, _resolve_sheet(options.sheet, book.sheet_names, name))
    except CalamineError as error:
        if requested := re.search(r"(\d+) cells requested", str(error)):
            check_area(int(requested[1]), name)
        raise
    cells = sheet.cells
    top = next((row for row in range(cells.height) if any(cells.row(row))), 0)
    first_rows = cells.head(HEAD_ROWS + max(top, int(options.header or 0))).rows()
    head = [[cell or "" for cell in row] for row in first_rows]
    layout = find_layout(head, options.header, f"Sheet {sheet.name!r} of {name}")
    body, context = cells.slice(layout.body), Context(ReadOptions(all_rows=options.all_rows))
    grid = find_body(body, layout, "workbook", layout.body + 1, context)
    durations = {layout.names[position] for position in sheet.durations}
    columns = [_as_entered(column, column.name in durations) for column in grid.cells]
    notes = (*sheet.notes, *grid.notes)
    if options.sheet is None and (others := [repr(s) for s in book.sheet_names if s != sheet.name]):
        choice = f"Read sheet {sheet.name!r}; sheet= (--sheet) picks {listed(others, 5, 'or')}."
        notes = (choice, *notes)
    return grid._replace(cells=pl.DataFrame(columns), notes=notes)


def _first_table(book: Any, data: bytes, name: str) -> _Sheet:
    """The first visible sheet with two columns of values or, failing that, the fullest."""
    from python_calamine import SheetVisibleEnum

    if not book.sheet_names:
        raise InputError(f"{name} has no sheets.")
    passed_over = []
    for about in sorted(book.sheets_metadata, key=lambda about: bool(_ABOUT.fullmatch(about.name))):
        sheet = _load(book, data, name, about.name)
        is_visible = about.visible == SheetVisibleEnum.Visible
        counts = [column.count() for column in sheet.cells]
        if is_visible and sum(count > 1 for count in counts) > 1:
            return sheet
        passed_over.append((is_visible and any(counts), sum(counts), sheet))
    return max(passed_over, key=lambda candidate: candidate[:2])[2]


def _resolve_sheet(wanted: str | int, sheets: list[str], name: str) -> str:
    if isinstance(wanted, str):
        for sheet in sheets:
            if sheet.strip().casefold() == wanted.strip().casefold():
                return sheet
    if str(wanted).isdecimal() and int(wanted) < len(sheets):
        return sheets[int(wanted)]
    raise InputError(
        f"{name} has no sheet {wanted!r}.{suggestion(str(wanted), sheets)} "
        f"Its sheets, counted from 0, are {listed(map(repr, sheets), 20)}."
    )


def _load(book: Any, data: bytes, name: str, sheet: str) -> _Sheet:
    markup = read_markup(data, name, sheet)
    loaded = book.get_sheet_by_name(sheet, load_merged_cells=markup.merged is None)
    check_area(math.prod(last + 1 for last in loaded.end or ()), name)
    if markup.merged is None:
        markup = markup._replace(merged=loaded.merged_cell_ranges)
    rows = loaded.to_python(skip_empty_area=False, empty_as_none=True)
    notes = _apply_markup(rows, markup)
    texts, durations = {}, []
    for position, values in enumerate(zip(*rows, strict=True)):
        kinds = set(map(type, values)) - {type(None)}
        texts[str(position)] = _column_text(values, kinds)
        durations += [position] * (timedelta in kinds)
    return _Sheet(sheet, pl.DataFrame(texts), durations, notes)


def _apply_markup(rows: list[list[Any]], markup: Markup) -> list[str]:
    """Give codes their leading zeros, and repeat each merged cell down its rows."""
    width = len(rows[0]) if rows else 0
    for (row, column), digits in markup.padded:
        if row < len(rows) and column < width and type(rows[row][column]) in (int, float):
            rows[row][column] = f"{rows[row][column]:0{digits}.15g}"
    n_filled = 0
    for (top, left), (bottom, right) in markup.merged or ():
        if left == right < width and top < len(rows) - 1 and rows[top][left] is not None:
            for cells in rows[top + 1 : bottom + 1]:
                cells[left] = rows[top][left]
            n_filled += 1
    return [f"Repeated {counted(n_filled, 'merged cell')} in each row spanned."] * bool(n_filled)


def _column_text(values: Sequence[Any], kinds: set[type]) -> pl.Series:
    """The values as text. Polars converts all those of one type at once."""
    text = pl.Series(dtype=pl.String).clear(len(values))
    for kind in kinds:
        own: list[Any] = [value if type(value) is kind else None for value in values]
        if kind is timedelta:
            own = [None if value is None else _elapsed_text(value) for value in own]
        # The reader gives midnight as a date.
        dtype = pl.Datetime if kind is date and datetime in kinds else None
        text = text.fill_null(as_text(pl.Series(own, dtype=dtype)))
    return text.replace("", None)


def _elapsed_text(duration: timedelta) -> str:
    """`30:30:00`, to the millisecond that a workbook keeps."""
    minutes, milliseconds = divmod(round(abs(duration.total_seconds()) * 1000), 60_000)
    sign, seconds = "-" * (duration < timedelta()), f"{milliseconds / 1000:06.3f}"
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds.removesuffix('.000')}"


def _as_entered(text: pl.Series, has_durations: bool) -> pl.Series:
    """Durations and numbers as such, so that no decimal mark is in doubt; the rest as text."""
    if has_durations and (durations := read_durations(text)):
        return durations.values
    for dtype in (pl.Int64, pl.Float64):
        values = text.cast(dtype, strict=False)
        if 0 < values.count() == text.count() and as_text(values).equals(text):
            return values
    return text
