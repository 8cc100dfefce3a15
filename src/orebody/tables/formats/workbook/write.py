"""Writing xlsx worksheets in which text stays text and nothing is cut."""

import io
import math
import tempfile
from collections.abc import Callable
from typing import Any, BinaryIO

import polars as pl

from orebody._base.errors import LimitError
from orebody._base.parallel.threads import Job
from orebody.tables.cells import as_text, first_true, sample
from orebody.tables.formats.delimited_output import flattened
from orebody.tables.options import WriteOptions

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15  # Excel rounds longer whole numbers.
_WAYS_OUT = "Write .csv or .parquet instead."
_DATE_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
_ROWS_AT_ONCE = 5000

CellWriter = Callable[[int, int, Any], object]


def write_workbook(frame: pl.DataFrame, file: BinaryIO, options: WriteOptions) -> None:
    """Write the rows, and any further sheets, each under a frozen header with filters."""
    import xlsxwriter

    sheets = {"Sheet1": frame, **(options.sheets or {})}
    for table in sheets.values():
        _check_fits(table)
    spell = _readable if options.joins_lists else flattened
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
        return flattened(column)
    items = column.cast(pl.List(pl.String))
    is_unclear = items.explode().str.contains(r"(^| )\+( |$)").any()
    return flattened(column) if is_unclear else items.list.join(" + ")


def _check_fits(frame: pl.DataFrame) -> None:
    for size, most, what in (
        (frame.height, MOST_ROWS - 1, "rows"),
        (frame.width, MOST_COLUMNS, "columns"),
    ):
        if size > most:
            raise LimitError(
                f"The result has {size:,} {what}, and a worksheet holds {most:,}. {_WAYS_OUT}"
            )


def _fill(book: Any, name: str, frame: pl.DataFrame) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    writers = [_cell_writer(book, sheet, column.dtype) for column in frame]
    for index, column in enumerate(frame):
        longest = max(map(len, [column.name, *as_text(sample(column)).drop_nulls()]))
        sheet.set_column(index, index, min(longest + 3, 60))
        _write_text(sheet, 0, index, column.name, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, max(0, frame.width - 1))
    with Job("Writing the worksheet", total=frame.height) as job:
        for start in range(0, frame.height, _ROWS_AT_ONCE):
            rows = frame.slice(start, _ROWS_AT_ONCE).rows()
            for row, values in enumerate(rows, start + 1):
                for index, value in enumerate(values):
                    if value is not None:
                        writers[index](row, index, value)
            job.advance(len(rows))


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


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> CellWriter:
    def write_number(row: int, column: int, value: float) -> None:
        if math.isfinite(value):
            sheet.write_number(row, column, value)
        else:
            sheet.write_string(row, column, str(value))

    if dtype.is_numeric():
        return write_number
    if dtype == pl.Boolean:
        return sheet.write_boolean
    for kind, pattern in _DATE_FORMATS.items():
        if dtype == kind:
            style = book.add_format({"num_format": pattern})
            return lambda row, column, value: sheet.write_datetime(row, column, value, style)
    return lambda row, column, value: _write_text(sheet, row, column, value)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
