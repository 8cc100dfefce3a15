"""Writing xlsx worksheets in which text stays text and nothing is cut."""

import io
import math
import tempfile
from typing import Any, BinaryIO

import polars as pl

from orebody._base.errors import LimitError
from orebody._base.parallel.threads import Job
from orebody.tables.cells import as_text, first_true, sample
from orebody.tables.formats.delimited_output import as_flat_cells
from orebody.tables.options import WriteOptions

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15  # Excel rounds longer whole numbers.
_WAYS_OUT = "Write .csv or .parquet instead."
_DATE_FORMATS: dict[object, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
_ROWS_AT_ONCE = 5000


def write_workbook(frame: pl.DataFrame, file: BinaryIO, options: WriteOptions) -> None:
    """Write the rows, and any further sheets, each under a frozen header with filters."""
    import xlsxwriter

    sheets = {"Sheet1": frame, **(options.sheets or {})}
    for table in sheets.values():
        if table.height >= MOST_ROWS or table.width > MOST_COLUMNS:
            raise LimitError(
                f"The result has {table.height:,} rows and {table.width:,} columns, and a worksheet"
                f" holds {MOST_ROWS - 1:,} and {MOST_COLUMNS:,}. {_WAYS_OUT}"
            )
    spell = _readable if options.joins_lists else as_flat_cells
    sheets = {name: pl.DataFrame(_storable(spell(c)) for c in t) for name, t in sheets.items()}
    # After a failure XlsxWriter leaves its working files behind, and its zip open.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="orebody-", ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "use_zip64": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(packed, settings)
        for name, table in sheets.items():
            _fill(book, name, table)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _readable(column: pl.Series) -> pl.Series:
    """Lists are joined, unless that would hide where some item ends."""
    if column.dtype not in (pl.List(pl.String), pl.List(pl.Int64)):
        return as_flat_cells(column)
    items = column.cast(pl.List(pl.String))
    is_unclear = items.explode().str.contains(r"(^| )\+( |$)").any()
    return as_flat_cells(column) if is_unclear else items.list.join(" + ")


def _fill(book: Any, name: str, frame: pl.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, _write_text)
    sheet.add_write_handler(float, _write_float)
    for index, column in enumerate(frame):
        longest = max(map(len, [column.name, *as_text(sample(column)).drop_nulls()]))
        pattern = _DATE_FORMATS.get(column.dtype.base_type())
        style = pattern and book.add_format({"num_format": pattern})
        sheet.set_column(index, index, min(longest + 3, 60), style)
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, max(0, frame.width - 1))
    with Job("Writing the worksheet", total=frame.height) as job:
        for row, values in enumerate(frame.iter_rows(), 1):
            sheet.write_row(row, 0, values)
            if row % _ROWS_AT_ONCE == 0:
                job.advance(_ROWS_AT_ONCE)


def _storable(column: pl.Series) -> pl.Series:
    """The column, as text if a worksheet has no exact type for it."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None)
    if dtype.is_numeric():
        digits = column.cast(pl.String).str.count_matches(r"\d")
        return as_text(column) if (digits > _EXACT_DIGITS).any() else column
    if dtype in (pl.Date, pl.Datetime):
        years = column.dt.year()
        is_finer = dtype == pl.Datetime and (column.dt.nanosecond() % 10**6 != 0).any()
        if getattr(dtype, "time_zone", None) or is_finer or not years.is_between(1901, 9999).all():
            return as_text(column)
    if dtype == pl.String:
        row = first_true(column.str.len_chars() > MOST_CHARACTERS)
        if row is not None or len(column.name) > MOST_CHARACTERS:
            raise LimitError(
                f"Row {row or 0:,} of column {column.name[:40]!r} is longer than the "
                f"{MOST_CHARACTERS:,} characters that a worksheet's cell holds. {_WAYS_OUT}"
            )
    return column


def _write_float(sheet: Any, row: int, column: int, value: float, style: Any) -> int:
    if math.isfinite(value):
        return sheet.write_number(row, column, value)
    return sheet.write_string(row, column, str(value))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> int:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, unless it comes in pieces.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style)
