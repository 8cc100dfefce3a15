"""A worksheet's cells, with every digit of its numbers and with codes left as text."""

import io
import re
import zipfile
import zlib
from xml.etree import ElementTree

import fastexcel
import polars as pl

from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import Job
from orebody._base.text import listed, suggestion
from orebody.tables.cells import as_text
from orebody.tables.formats.text_file import check_size
from orebody.tables.layout.body import Grid, trimmed
from orebody.tables.layout.header import HEAD_ROWS, find_layout
from orebody.tables.options import ReadOptions

_ABOUT = re.compile(r"notes?|read ?me|about|cover|info|contents|instructions|metadata|legend", re.I)
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_CELL_BYTES = 64  # The reader holds the whole rectangle of a sheet, empty cells too.
_DAMAGE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    EOFError,
    NotImplementedError,
)


def read_workbook(data: bytes, name: str, options: ReadOptions) -> Grid:
    """The table in the sheet that `options` names, or else in the first sheet that has one."""
    try:
        if data.startswith(b"PK"):
            _check_unpacked_size(data, name)
        sheets = fastexcel.read_excel(data).sheet_names
        sheet, cells = _chosen_sheet(data, name, sheets, options.sheet)
    except _DAMAGE as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({str(error).partition(chr(10))[0]}). "
            "Save it again as .xlsx, without a password, or as CSV."
        ) from None
    top = next((row for row in range(cells.height) if any(cells.row(row))), 0)
    first_rows = cells.head(HEAD_ROWS + max(top, int(options.header or 0))).rows()
    head = [[cell or "" for cell in row] for row in first_rows]
    layout = find_layout(head, options.header, f"Sheet {sheet!r} of {name}")
    grid = trimmed(cells.slice(layout.body), layout, "workbook", layout.body + 1)
    notes = grid.notes
    if options.sheet is None and (others := [repr(other) for other in sheets if other != sheet]):
        notes = (f"Read sheet {sheet!r}; sheet= (--sheet) picks {listed(others, 5, 'or')}.", *notes)
    return grid._replace(cells=pl.DataFrame(map(_as_entered, grid.cells)), notes=notes)


def _chosen_sheet(
    data: bytes, name: str, sheets: list[str], wanted: str | int | None
) -> tuple[str, pl.DataFrame]:
    if wanted is not None:
        sheet = _resolve_sheet(wanted, sheets, name)
        return sheet, _load(data, name, sheet)[0]
    if not sheets:
        raise InputError(f"{name} has no sheets.")
    passed_over = []
    for sheet in sorted(sheets, key=lambda sheet: bool(_ABOUT.fullmatch(sheet))):
        cells, visible = _load(data, name, sheet)
        filled = [len(column) - column.null_count() for column in cells]
        if visible and sum(count > 1 for count in filled) > 1:
            return sheet, cells
        passed_over.append((visible and any(filled), sum(filled), sheet, cells))
    return max(passed_over, key=lambda candidate: candidate[:2])[2:]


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


def _load(data: bytes, name: str, sheet: str) -> tuple[pl.DataFrame, bool]:
    """A sheet's cells as text, from its row 1, and whether it is visible.

    The reader rounds numbers to nine decimals when it gives text, so it reads them again.
    """
    if data.startswith(b"PK"):
        _check_extent(data, name, sheet)

    def load(dtype: fastexcel.DType) -> tuple[pl.DataFrame, bool]:
        loaded = fastexcel.read_excel(data).load_sheet(
            sheet, header_row=None, skip_rows=0, dtypes=dtype
        )
        return pl.DataFrame(loaded) if loaded.width else pl.DataFrame(), loaded.visible == "visible"

    with Job(f"Reading {name}") as job:
        dtypes: list[fastexcel.DType] = ["string", "float"]
        (texts, visible), (numbers, _) = job.map(load, dtypes, cost=100 * len(data))
    columns = []
    for text, exact in zip(texts, numbers, strict=True):
        rounded = text.cast(pl.Float64, strict=False) != exact
        if rounded.any():
            text = as_text(exact).zip_with(rounded & exact.is_finite(), text)
        columns.append(text)
    return pl.DataFrame(columns), visible


def _as_entered(text: pl.Series) -> pl.Series:
    """A column of only numbers, dates or times as such, provided that gives the same text back."""
    if not (present := text.drop_nulls() if text.has_nulls() else text).len():
        return text
    if re.match(r"\d{4}-", present[0]):
        if text.str.contains(r"^1899-12-3[01] \d\d:").all():  # A time of day has no date.
            return text.str.slice(11).str.to_time("%H:%M:%S%.f", strict=False)
        stamps = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        if stamps.null_count() == text.null_count() and text.str.contains(r"^\d{4}-").all():
            return stamps.cast(pl.Date) if text.str.ends_with(" 00:00:00").all() else stamps
    for dtype in (pl.Int64, pl.Float64):
        values = text.cast(dtype, strict=False)
        if values.null_count() == text.null_count() and as_text(values).equals(text):
            return values
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")


def _check_unpacked_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), name, "unpacks to")


def _check_extent(data: bytes, name: str, sheet: str) -> None:
    """Refuse a sheet whose rectangle would not fit in memory, as one far-off cell can cause."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if (part := _sheet_part(archive, sheet)) is None:
            return
        with archive.open(part) as xml:
            corners = _DIMENSION.findall(xml.read(4096))
        if not corners or _area(corners) > 2e7:  # The stated range counts formatted cells too.
            corners = _FILLED_CELL.findall(archive.read(part))
    require_memory(
        2 * _CELL_BYTES * _area(corners),
        f"Sheet {sheet!r} of {name}",
        "Delete any cells far from the table, or save it as CSV.",
    )


def _area(references: list[tuple[bytes, bytes]]) -> int:
    letters = max({column for column, _ in references}, key=lambda x: (len(x), x), default=b"")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
    return width * max((int(row) for _, row in references), default=0)


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of the XML part that holds a sheet of an xlsx file."""
    parts, book, links = archive.namelist(), "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if book not in parts or links not in parts:
        return None
    targets = {x.get("Id"): x.get("Target") for x in ElementTree.fromstring(archive.read(links))}
    for entry in ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            part = "xl/" + (targets.get(link) or "").removeprefix("/xl/")
            return part if part in parts else None
    return None
