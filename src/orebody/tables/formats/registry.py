"""The table of file formats, by which files are recognised, read, cut into parts and written.

A file's first bytes say what it is, since exports are often misnamed. Its name counts only where
they say nothing.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

import polars as pl

from orebody._base.errors import InputError
from orebody._base.files import PathLike, file_name
from orebody.tables.formats.content import read_start, reporting_damage
from orebody.tables.formats.database import DUCKDB, SQLITE
from orebody.tables.formats.delimited import read_delimited
from orebody.tables.formats.delimited_output import write_delimited
from orebody.tables.formats.delimited_parts import cut_text, text_size
from orebody.tables.formats.frames import read_arrow
from orebody.tables.formats.json_records import read_json, write_json_lines
from orebody.tables.formats.parquet import cut_parquet, parquet_size, read_parquet, write_parquet
from orebody.tables.formats.statistical import read_arff, read_with_readstat
from orebody.tables.formats.text_file import as_utf8, without_fence
from orebody.tables.formats.workbook.read import read_workbook
from orebody.tables.formats.workbook.write import write_workbook
from orebody.tables.formats.xes import read_xes
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions, WriteOptions

_SNIFFED_BYTES = 1 << 16


class RowRange(Protocol):
    """Some of a file's rows."""

    def read(self, options: ReadOptions) -> Grid: ...


class Format(NamedTuple):
    """A kind of file. One with no `read` is refused by its name."""

    name: str
    signature: bytes = b"(?!)"  # A pattern for the start of the unpacked content.
    endings: tuple[str, ...] = ()
    read: Callable[[bytes, str, ReadOptions], Grid] | None = None
    write: Callable[[pl.DataFrame, BinaryIO, WriteOptions], None] | None = None
    written_endings: tuple[str, ...] = ()
    # For files that can be read in parts: the parts, of about so many bytes, and the bytes in all.
    cut: Callable[[Path, ReadOptions, int], Iterable[RowRange]] | None = None
    size: Callable[[Path], int] | None = None
    is_text: bool = False  # Then `read` is given UTF-8.


def _office(*streams: str) -> bytes:
    """The signature of Office's older container, if it holds a stream of one of these names."""
    names = b"|".join(f"{stream}\0".encode("utf-16-le") for stream in streams)
    return rb"\xd0\xcf\x11\xe0.*(?:%b)" % names


_TEXT = rb"(?:\xef\xbb\xbf|\xff\xfe)?[\s\0]*+"  # What can come before a text's first character.

DELIMITED = Format(
    "delimited text",
    read=read_delimited,
    write=write_delimited,
    written_endings=(".csv", ".tsv", ".csv.gz", ".tsv.gz"),
    cut=cut_text,
    size=text_size,
    is_text=True,
)
WORKBOOK = Format(
    "a workbook",
    rb"PK\x03\x04.*(?:xl/workbook|opendocument\.spreadsheet)|" + _office("Workbook", "Book"),
    read=read_workbook,
    write=write_workbook,
    written_endings=(".xlsx",),
)
FORMATS = (
    DELIMITED,
    WORKBOOK,
    Format(
        "a Parquet file",
        rb"PAR1[\0-\x08\x0e-\x1f]",
        (".parquet",),
        read_parquet,
        write_parquet,
        (".parquet",),
        cut_parquet,
        parquet_size,
    ),
    Format(
        "JSON",
        _TEXT + rb'(?:```\w*\s*)?(?:\[\s*)?\{[\s\0]*"',
        (".json", ".jsonl", ".ndjson"),
        read_json,
        write_json_lines,
        (".jsonl",),
        is_text=True,
    ),
    Format("an Arrow file", rb"ARROW1\0\0|FEA1\0", read=read_arrow),
    Format("ARFF", _TEXT + rb"(?:%[^\n]*+\s*+)*+(?i:@relation)\s", read=read_arff, is_text=True),
    Format(
        "an XES event log",
        _TEXT + rb"(?:<\?.*?\?>\s*+|<!--.*?-->\s*+)*+<log[\s>](?=.*?(?:xes|<trace))",
        (".xes",),
        read_xes,
    ),
    Format("an SPSS file", rb"\$FL[23]@", read=partial(read_with_readstat, "read_sav")),
    Format("an SPSS file", rb".{40}ASCII SPSS PORT", read=partial(read_with_readstat, "read_por")),
    Format(
        "a Stata file",
        rb"<stata_dta>|[h-s][\1\2]\x01\0",
        read=partial(read_with_readstat, "read_dta"),
    ),
    Format("a SAS file", rb"\0{12}\xc2\xea\x81", read=partial(read_with_readstat, "read_sas7bdat")),
    Format("a SAS file", rb"HEADER RECORD\*{7}", read=partial(read_with_readstat, "read_xport")),
    Format("a packed or piped SQLite database", SQLITE),
    Format("a packed or piped DuckDB database", DUCKDB),
    Format("an Access database", rb"\0\x01\0\0Standard (?:Jet|ACE) DB"),
    Format("a dBase file", rb"[\3\x30\x83].[\1-\x0c][\1-\x1f]...\0"),
    Format("an R data file (RDS or RData)", rb"RD[ABX][23]\n|X\n\0\0\0[\2\3]"),
    Format("a Python pickle", rb"\x80[\2-\5]"),
    Format("a NumPy file", rb"\x93NUMPY"),
    Format("a MATLAB file", rb"MATLAB \d\.\d MAT"),
    Format("an HDF5 or NetCDF file", rb"\x89HDF|CDF[\1\2]"),
    Format("an Avro file", rb"Obj\x01"),
    Format("an ORC file", rb"ORC[^\0]{0,200}\0"),
    Format("an Arrow stream", rb"\xff{4}..\0\0"),
    Format("a PDF document", rb"%PDF-"),
    Format("a Word document", rb"PK\x03\x04.*word/document|" + _office("WordDocument")),
    Format("a PowerPoint file", rb"PK\x03\x04.*ppt/presentation|" + _office("Current User")),
    Format("an OpenDocument text or presentation", rb"PK\x03\x04.{26}mimetype"),
    Format("a workbook with a password", _office("EncryptedPackage")),
    Format("an Apple Numbers file", rb"PK\x03\x04.*Index/Document\.iwa"),
    Format("a saved model", rb"PK\x03\x04.*model\.json"),
    Format("a rich text (RTF) document", rb"\{\\rtf"),
    Format(
        "a web page (HTML)",
        _TEXT + rb"(?i:<(?:!doctype html|!--|html|head|meta|body|style|div|table)[\s>]|<\0[!ht]\0"
        rb"|MIME-Version:)",
    ),
    Format("an XML document", _TEXT + rb"<\0?\?\0?x"),
    Format("an image", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}"),
    Format("a sound or video file", rb"RIFF....(?:WAVE|AVI )|ID3[\2-\4]|\0\0\0.ftyp"),
    Format("a 7z archive", rb"7z\xbc\xaf"),
    Format("a RAR archive", rb"Rar!\x1a"),
    Format("a tar archive", rb".{257}ustar[\0 ]"),
    Format("an Office file that is cut short or holds no workbook", rb"\xd0\xcf\x11\xe0"),
    Format("an archive or document", rb"PK\x03\x04"),
)


def sniff(content: bytes, name: str) -> Format:
    """The format of a file called `name`, from its unpacked content or the start of that."""
    for format in FORMATS:
        if re.match(format.signature, content, re.DOTALL):
            return format
    endings = {ending.lower() for ending in Path(name).suffixes[-2:]}
    return next((format for format in FORMATS if endings.intersection(format.endings)), DELIMITED)


def format_of(path: PathLike) -> Format:
    """A file's format, from its start. Kinds of zip and Office files may not be told apart."""
    return sniff(read_start(path, _SNIFFED_BYTES), file_name(path))


def parse(content: bytes, name: str, options: ReadOptions) -> Grid:
    """The cells of a file called `name`, from its unpacked content."""
    format = sniff(content, name)
    if format.read is None:
        raise InputError(
            f"{name} is {format.name}, which orebody does not read. Open it in the program that "
            "made it, and save the table as CSV, xlsx or Parquet."
        )
    if options.sheet is not None and format is not WORKBOOK:
        raise InputError(f"{name} is not a workbook, so it has no sheet {options.sheet!r}.")
    notes: list[str] = []
    if format.is_text:
        content, notes = as_utf8(content, name, options.encoding)
        content = without_fence(content, first_line=b"\n")  # So that lines keep their numbers.
    with nullcontext() if format is DELIMITED else reporting_damage(name, format.name):
        grid = format.read(content, name, options)
    return grid._replace(notes=(*notes, *grid.notes))
