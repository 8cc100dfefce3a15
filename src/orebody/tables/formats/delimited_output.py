"""Writing delimited text as the input was written, so that it opens in the same spreadsheet."""

import codecs
from typing import BinaryIO

import polars as pl

from orebody._base.parallel.threads import Job
from orebody.tables.cells import as_text, guarded, off_calendar
from orebody.tables.options import WriteOptions


def write_delimited(frame: pl.DataFrame, file: BinaryIO, options: WriteOptions) -> None:
    """CSV or TSV, gzipped or not, by the ending of the file's name."""
    ending = file.name.lower()
    if ending.endswith((".tsv", ".tsv.gz")):
        separator = "\t"
    elif options.separator in (",", ";", "|"):
        separator = options.separator
    else:
        separator = ";" if options.decimal == "," else ","
    cells, has_guards = _prepared(frame)
    is_packed = ending.endswith(".gz")
    if not is_packed and not _is_ascii(cells):
        file.write(codecs.BOM_UTF8)  # Without it, Excel takes the text for a Windows code page.
        file.flush()
    cells.write_csv(
        file,
        separator=separator,
        decimal_comma=options.decimal == "," or (separator == ";" and not options.decimal),
        compression="gzip" if is_packed else "uncompressed",
        quote_style="non_numeric" if has_guards else "necessary",  # Which marks them as guards.
        check_extension=False,
        include_header=options.header,
    )


def _is_ascii(cells: pl.DataFrame) -> bool:
    texts = [pl.Series(cells.columns, dtype=pl.String), *cells.select(pl.col(pl.String))]
    return all(text.str.len_bytes().sum() == text.str.len_chars().sum() for text in texts)


def _prepared(frame: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The cells to write, and whether any had to be guarded against running as a formula."""

    def prepare(column: pl.Series) -> tuple[pl.Series, bool]:
        flat = flattened(column)
        if flat.dtype in (pl.Datetime, pl.Time, pl.Duration):
            return as_text(flat), False
        safe = guarded(flat) if flat.dtype == pl.String and not column.dtype.is_nested() else flat
        return safe, safe is not flat

    with Job("Preparing cells") as job:
        columns = [pl.Series(frame.columns, dtype=pl.String), *frame]
        (names, *cells), guards = zip(
            *job.map(prepare, columns, frame.estimated_size()), strict=True
        )
    return pl.DataFrame([c.alias(name) for c, name in zip(cells, names, strict=True)]), any(guards)


def flattened(column: pl.Series) -> pl.Series:
    """A column as numbers, booleans, dates, times, durations or text; a list is a JSON array."""
    dtype = column.dtype
    if dtype.is_nested():
        wrapped = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
        return text.set(column.is_null(), None) if column.has_nulls() else text
    is_plain = dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
    return column if is_plain and off_calendar(column) is None else as_text(column)
