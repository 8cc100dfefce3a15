"""Telling a file's format from its first bytes, since exports are often misnamed."""

import re
from pathlib import Path

from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path
from orebody.tables.formats import text_file
from orebody.tables.formats.delimited import read_delimited
from orebody.tables.formats.stored import read_json, read_parquet
from orebody.tables.formats.text_file import (
    GZIP,
    as_utf8,
    large_start,
    read_array,
    read_bytes,
    unfenced,
)
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
_OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"SQLite format": "a database",
    b"ARROW1": "an Arrow file",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\xfd7zXZ": "packed with xz",
    b"BZh91AY": "packed with bzip2",
    b"<!DOCTYPE html": "a web page",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
}


def read_file(path: PathLike, options: ReadOptions, scan: bool = False) -> Grid:
    """The file's cells. `scan` lets plain columns of a large text be read straight to values."""
    name = as_path(path).name
    as_it_lies = scan and options.sheet is None and options.encoding is None
    if as_it_lies and (first_lines := large_start(path)) and is_delimited(first_lines, path):
        from orebody.tables.formats.large import read_large
        from orebody.tables.formats.records import is_utf8

        if is_utf8(text := read_array(path)):
            if grid := read_large(text, name, options):
                return grid
            scan = False  # The kernels have had their turn.
        del text
    data = read_bytes(path)
    if data.startswith(_WORKBOOK):
        from orebody.tables.formats.workbook import read_workbook

        return read_workbook(data, name, options)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    if (
        data.startswith(b"PAR1\x15")
        or data[:4] == data[-4:] == b"PAR1"
        or name.endswith(".parquet")
    ):
        return read_parquet(data, name)
    for start, kind in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"{name} is {kind}. Save it as CSV, xlsx, Parquet or JSON Lines.")
    data, notes = as_utf8(data, name, options.encoding)
    data = unfenced(data, first_line=b"\n")  # So that lines keep their numbers.
    grid = read_json(data, name) if _is_json(data, path) else _split(data, name, options, scan)
    return grid._replace(notes=(*notes, *grid.notes))


def _split(data: bytes, name: str, options: ReadOptions, scan: bool) -> Grid:
    if scan and len(data) >= text_file.LARGE_BYTES:
        from orebody.tables.formats.large import read_large

        if grid := read_large(data, name, options):
            return grid
    return read_delimited(data, name, options)


def _is_json(data: bytes, path: PathLike) -> bool:
    endings = {ending.lower() for ending in Path(path).suffixes[-2:]}
    return bool(endings & {".jsonl", ".ndjson", ".json"} or _JSON.match(data))


def is_delimited(start: bytes, path: PathLike) -> bool:
    """Whether a file that begins with `start` is delimited text, and not packed."""
    is_other = start.startswith((*_WORKBOOK, *_OTHER_FORMATS, b"PAR1\x15", GZIP))
    return not (is_other or _is_json(start, path) or Path(path).suffix == ".parquet")
