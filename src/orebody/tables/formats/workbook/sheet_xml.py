"""What the workbook reader leaves out: a sheet's extent, zero-padded codes and some merges."""

import io
import re
import zipfile
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

from orebody._base.parallel.memory import require_memory
from orebody.tables.formats.content import ZIP, check_size

Cell = tuple[int, int]

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_STYLED_CELL = rb'<(?:\w+:)?c(?=[^>]* s="(%b)")[^>]* r="([A-Z]{1,3})(\d{1,9})"'
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CELL_BYTES = 128  # The reader holds the whole rectangle of a sheet, empty cells too.


class Markup(NamedTuple):
    """Cells shown with leading zeros, with their digits; and merged ranges, or None if unknown."""

    padded: Iterable[tuple[Cell, int]] = ()
    merged: list[tuple[Cell, Cell]] | None = None


def read_markup(data: bytes, sheet: str) -> Markup:
    if not data.startswith(ZIP):
        return Markup()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" in archive.namelist():
            return Markup(merged=_ods_merges(archive.read("content.xml"), sheet))
        part = _sheet_part(archive, sheet)
        if part is None or "xl/styles.xml" not in archive.namelist():
            return Markup()
        styles, xml = ElementTree.fromstring(archive.read("xl/styles.xml")), archive.read(part)
    codes = {x.get("numFmtId"): x.get("formatCode") for x in styles.iterfind(".//{*}numFmt")}
    digits = {
        b"%d" % number: len(code)
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if re.fullmatch("00+", code := codes.get(style.get("numFmtId")) or "")
    }
    cells = re.findall(_STYLED_CELL % b"|".join(digits), xml) if digits else []
    padded = (((int(row) - 1, _column(name) - 1), digits[style]) for style, name, row in cells)
    return Markup(padded, None if b"mergeCell" in xml else [])  # Finding them takes a second pass.


def _ods_merges(xml: bytes, sheet: str) -> list[tuple[Cell, Cell]]:
    def count(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{_ODS}number-{name}", 1)) or 1  # pandas writes 0 for 1.

    merged, top = [], 0
    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table") if b"rows-spanned" in xml else ()
    for table in (table for table in tables if table.get(f"{_ODS}name") == sheet):
        for row in table.iter(f"{_ODS}table-row"):
            left = 0
            for cell in row:
                if (height := count(cell, "rows-spanned")) > 1:
                    right = left + count(cell, "columns-spanned") - 1
                    merged.append(((top, left), (top + height - 1, right)))
                left += count(cell, "columns-repeated")
            top += count(row, "rows-repeated")
    return merged


def check_extent(data: bytes, name: str, sheet: str) -> None:
    """Refuse a sheet whose rectangle would not fit in memory, as one far-off cell can cause."""
    if not data.startswith(ZIP):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), name, "unpacks to")
        if (part := _sheet_part(archive, sheet)) is None:
            return
        with archive.open(part) as xml:
            corners = _DIMENSION.findall(xml.read(4096))
        if not corners or _area(corners) > 2e7:  # The stated range counts formatted cells too.
            corners = _FILLED_CELL.findall(archive.read(part))
    require_memory(
        _CELL_BYTES * _area(corners),
        f"Sheet {sheet!r} of {name}",
        "Delete any cells far from the table, or save it as CSV.",
    )


def _column(letters: bytes) -> int:
    """1 for A, 27 for AA."""
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _area(references: list[tuple[bytes, bytes]]) -> int:
    width = max(map(_column, {letters for letters, _ in references}), default=0)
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
