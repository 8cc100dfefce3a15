"""`read_table`: a file as a typed Polars frame."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from orebody._base.files import PathLike
from orebody.tables.notes import warn_of
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table


def read_table(
    source: PathLike,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | int | None = None,
    types: Mapping[str, object] | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    missing: Any = None,
    query: str | None = None,
    where: str | None = None,
    all_rows: bool = False,
) -> pl.DataFrame:
    """Read a table, such as a CSV file, a workbook or a Parquet file, into a Polars frame.

    A column gets a type only if every cell fits it, so codes such as `00123` and `85123A` stay
    text. Each option left out is worked out from the file. Each note on skipped or altered data is
    raised as an `OrebodyWarning`.

    Parameters
    ----------
    source
        A file, a folder of Parquet files, "-" for standard input, or a database's file or URL.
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
    missing
        Further values that mean "no value". `[]` keeps every value, even `NA` and -999.
    query
        For a database, a SELECT or the name of a table.
    where
        An SQL condition, such as `"age >= 18"`, that the rows must meet.
    all_rows
        Keep rows that look like totals, averages, headings or remarks.

    Raises
    ------
    InputError
        If the file is not a table, or could mean two things; the message names the option.
    LimitError
        If the file, unpacked, or one of its lines is past the size limit.
    """
    options = ReadOptions(
        sheet, separator, encoding, header, types, dates, decimal, missing, query, where, all_rows
    )
    table = open_table(source, options)
    frame = table.typed()
    warn_of(table.notes)
    return frame
