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
    cells, has_guards, is_ascii = _prepared(frame)
    is_packed = ending.endswith(".gz")
    if not is_packed and not is_ascii:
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


def _spells_numbers(text: pl.Series) -> bool:
    """Such text is harmless ASCII, and parsing it is quicker than searching it."""
    return all(
        some.cast(pl.Float64, strict=False).is_finite().sum() == some.count()
        for some in (text.head(100), text)
    )


def _prepared(frame: pl.DataFrame) -> tuple[pl.DataFrame, bool, bool]:
    """The cells to write; whether any was guarded as a formula, and whether all are ASCII."""

    def prepare(column: pl.Series) -> tuple[pl.Series, bool, bool]:
        flat = as_flat_cells(column)
        if flat.dtype in (pl.Datetime, pl.Time, pl.Duration):
            return as_text(flat), False, True
        if flat.dtype != pl.String or _spells_numbers(flat):
            return flat, False, True
        safe = flat if column.dtype.is_nested() else guarded(flat)
        return safe, safe is not flat, flat.str.len_bytes().sum() == flat.str.len_chars().sum()

    with Job("Preparing cells") as job:
        columns = [pl.Series(frame.columns, dtype=pl.String), *frame]
        (names, *cells), guards, are_ascii = zip(
            *job.map(prepare, columns, frame.estimated_size()), strict=True
        )
    named = [column.alias(name) for column, name in zip(cells, names, strict=True)]
    return pl.DataFrame(named), any(guards), all(are_ascii)


def as_flat_cells(column: pl.Series) -> pl.Series:
    """A column as numbers, booleans, dates, times, durations or text; a list is a JSON array."""
    dtype = column.dtype
    if dtype.is_nested():
        wrapped = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
        return text.set(column.is_null(), None) if column.has_nulls() else text
    is_plain = dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
    return column if is_plain and off_calendar(column) is None else as_text(column)
