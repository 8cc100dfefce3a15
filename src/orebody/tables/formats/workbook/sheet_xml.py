"""What the workbook reader leaves out: a sheet's size, zero-padded codes and some merges."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree

from orebody._base.parallel.memory import memory_budget, require_memory
from orebody.tables.formats.content import ZIP, check_size

Cell = tuple[int, int]

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_SHARED_TEXT = re.compile(rb't="s"[^>]*><v>(\d{1,9})')
_STYLED_CELL = rb'<(?:\w+:)?c(?=[^>]* s="(%b)")[^>]* r="([A-Z]{1,3})(\d{1,9})"'
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_CELL_BYTES = 128  # The whole rectangle of a sheet is held, empty cells too.
_READER_BYTES = 32 * 10**8  # The reader itself refuses a rectangle that would take it more.


class Markup(NamedTuple):
    """Cells shown with leading zeros, with their digits; and merged ranges, or None if unknown."""

    padded: Iterable[tuple[Cell, int]] = ()
    merged: list[tuple[Cell, Cell]] | None = None


def check_area(n_cells: int, name: str) -> None:
    """Refuse a sheet whose rectangle would not fit in memory, as one far-off cell can cause."""
    way_out = "Delete any cells far from the table, or save it as CSV."
    require_memory(_CELL_BYTES * n_cells, f"A sheet of {name}", way_out)


def check_package(data: bytes, name: str) -> None:
    """Refuse a workbook that is too large to open. An ods file's sheets are all read at once."""
    if not data.startswith(ZIP):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_size(sum(part.file_size for part in archive.infolist()), name, "unpacks to")
    if "content.xml" in archive.namelist() and memory_budget() < _READER_BYTES:
        for _, cells in groupby(_ods_cells(archive.read("content.xml")), lambda cell: cell[0]):
            ends = {right: bottom for _, cell, _, (bottom, right) in cells if cell.get(_TYPE)}
            check_area(max(ends, default=0) * max(ends.values(), default=0), name)


def read_markup(data: bytes, name: str, sheet: str) -> Markup:
    """A sheet's markup, once it has proved small enough to load."""
    if not data.startswith(ZIP):
        return Markup()
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "content.xml" in archive.namelist():
        return Markup(merged=_ods_merges(archive.read("content.xml"), sheet))
    if (part := _sheet_part(archive, sheet)) is None:
        return Markup()
    xml, texts, styling = (
        archive.read(own) if own in archive.namelist() else b"<none/>"
        for own in (part, "xl/sharedStrings.xml", "xl/styles.xml")
    )
    if memory_budget() < _READER_BYTES:
        ends = dict(_FILLED_CELL.findall(xml)) or {b"A": b"1"}  # The last row of each column.
        check_area(max(map(_column, ends)) * max(map(int, ends.values())), name)
    # Each cell gets its own copies of a text that the file holds once.
    sizes = {b"%d" % n: len(text) for n, text in enumerate(texts.split(b"</si>"))}
    check_size(2 * sum(sizes.get(n, 0) for n in _SHARED_TEXT.findall(xml)), name, "unpacks to")
    styles = ElementTree.fromstring(styling)
    codes = {x.get("numFmtId"): x.get("formatCode") for x in styles.iterfind(".//{*}numFmt")}
    digits = {
        b"%d" % number: len(code)
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if re.fullmatch("00+", code := codes.get(style.get("numFmtId")) or "")
    }
    cells = re.findall(_STYLED_CELL % b"|".join(digits), xml) if digits else []
    padded = (((int(row) - 1, _column(at) - 1), digits[style]) for style, at, row in cells)
    return Markup(padded, None if b"mergeCell" in xml else [])  # Finding them takes a second pass.


def _ods_merges(xml: bytes, sheet: str) -> list[tuple[Cell, Cell]]:
    return [
        ((top, left), (top + height - 1, left + _count(cell, "columns-spanned") - 1))
        for own, cell, (top, left), _ in (_ods_cells(xml) if b"rows-spanned" in xml else ())
        if own == sheet and (height := _count(cell, "rows-spanned")) > 1
    ]


def _ods_cells(xml: bytes) -> Iterator[tuple[str, ElementTree.Element, Cell, Cell]]:
    """Each cell, with its sheet and the corners of the rectangle in which it is repeated."""
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if (event, element.tag) == ("start", f"{_ODS}table"):
            sheet, bottom = element.get(f"{_ODS}name"), 0
        elif (event, element.tag) == ("end", f"{_ODS}table-row"):
            top, bottom, right = bottom, bottom + _count(element, "rows-repeated"), 0
            for cell in element:
                left, right = right, right + _count(cell, "columns-repeated")
                yield sheet, cell, (top, left), (bottom, right)
            element.clear()


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1)) or 1  # pandas writes 0 for 1.


def _column(letters: bytes) -> int:
    """1 for A, 27 for AA."""
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of the XML part that holds a sheet of an xlsx file."""
    parts, book, links = archive.namelist(), "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if book not in parts or links not in parts:
        return None
    targets = {x.get("Id"): x.get("Target") for x in ElementTree.fromstring(archive.read(links))}
    for entry in ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            return "xl/" + (targets.get(link) or "").removeprefix("/xl/")
    return None
