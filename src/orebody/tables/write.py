"""Writing a frame in the format that a path's ending names, whole or not at all."""

from typing import BinaryIO

import polars as pl

from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path, replacing, writable_file
from orebody._base.parallel.threads import Job
from orebody._base.text import listed
from orebody.tables.cells import as_text, guarded, off_calendar

ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".jsonl")


def ending_of(path: PathLike) -> str:
    for ending in ENDINGS:
        if as_path(path).name.lower().endswith(ending):
            return ending
    raise InputError(f"Cannot write {path}: its name must end in {listed(ENDINGS, joiner='or')}.")


def has_types(path: PathLike) -> bool:
    """Whether a file of this name, unlike CSV, tells numbers from text."""
    return as_path(path).suffix.lower() in (".xlsx", ".parquet", ".jsonl")


def check_writable(path: PathLike) -> None:
    """Refuse a path that `write_table` could not write, before the work starts."""
    ending_of(path)
    writable_file(path)


def write_table(frame: pl.DataFrame, path: PathLike, header: bool = True) -> None:
    """Write `frame` as CSV or TSV (either with `.gz`), xlsx, Parquet or JSON Lines.

    In CSV and xlsx a list is a JSON array in one cell, and text never becomes a formula.
    """
    check_writable(path)
    ending = ending_of(path)
    with replacing(path) as temporary:
        if ending == ".xlsx":
            from orebody.tables.formats.worksheet import check_fits, write_worksheet

            check_fits(frame, path)
            write_worksheet(pl.DataFrame(map(_flat, frame)), temporary)
            return
        with temporary.open("wb") as file:  # Polars would read meaning into some paths.
            if ending == ".parquet":
                _write_parquet(frame, file)
            elif ending == ".jsonl":
                _for_json(frame).write_ndjson(file)
            else:
                _for_csv(frame).write_csv(
                    file,
                    separator="\t" if ending.startswith(".tsv") else ",",
                    compression="gzip" if ending.endswith(".gz") else "uncompressed",
                    check_extension=False,
                    include_header=header,
                )


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    try:
        frame.write_parquet(file)
    except pl.exceptions.ComputeError as error:  # Which is how Polars reports a full disk.
        raise OSError(str(error).rpartition("IO error: ")[2]) from error


def json_rows(frame: pl.DataFrame) -> str:
    """A JSON array with an object for each row; infinity and NaN are null."""
    return _for_json(frame).write_json()


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        [as_text(c) if c.dtype == pl.Binary or off_calendar(c) is not None else c for c in frame]
    )


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    def prepared(column: pl.Series) -> pl.Series:
        flat = _flat(column)
        if flat.dtype in (pl.Datetime, pl.Time):
            return as_text(flat)
        return guarded(flat) if flat.dtype == pl.String and not column.dtype.is_nested() else flat

    with Job("Preparing cells") as job:
        columns = job.map(prepared, frame, cost=frame.estimated_size())
    names = guarded(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _flat(column: pl.Series) -> pl.Series:
    """A column as numbers, booleans, dates, times or text."""
    if column.dtype.is_nested():
        wrapped = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
        return text.set(column.is_null(), None) if column.has_nulls() else text
    is_plain = column.dtype.is_numeric() or column.dtype in (
        pl.Boolean,
        pl.Date,
        pl.Datetime,
        pl.Time,
    )
    return column if is_plain and off_calendar(column) is None else as_text(column)
