"""`read_table`: a file as a typed Polars frame."""

from collections.abc import Mapping

import polars as pl

from orebody._base.files import PathLike
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | int | None = None,
    types: Mapping[str, object] | None = None,
    dates: str | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """Read CSV or TSV (also gzipped), xlsx, Parquet or JSON Lines into a Polars frame.

    A column gets a type only if every cell fits it, so codes such as `00123` and `85123A` stay
    text. Each option left out is worked out from the file.

    Parameters
    ----------
    path
        The file to read.
    sheet
        A worksheet's name, or its position counted from 0.
    separator
        The character between fields, or "tab".
    encoding
        Any encoding that Python knows. UTF-8, UTF-16 and Windows-1252 need not be named.
    header
        The row of column names, counted from 0; True for the first row; False if there is none.
    types
        Types by column: "text", "integer", "number", "boolean", "date", "datetime" or "time".
    dates
        "dmy" or "mdy", for dates such as 03/04/2024; "ymd" for 24-04-03.
    decimal
        The decimal mark, "." or ",".

    Raises
    ------
    InputError
        If the file is not a table, or could mean two things; the message names the option.
    LimitError
        If the file, unpacked, or one of its lines is past the size limit.
    """
    options = ReadOptions(sheet, separator, encoding, header, types, dates, decimal)
    source = open_table(path, options)
    if not source.stored:
        return source.columns()
    # Stored types are kept. JSON has none for dates, and the two options ask for text to be read.
    stored, named = source.original(), [source.resolve(name) for name in options.types or {}]
    if source.origin == "json" or dates or decimal:
        named += [name for name, dtype in stored.schema.items() if dtype == pl.String]
    return stored.with_columns(source.columns(named)) if named else stored
