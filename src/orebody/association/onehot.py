"""Which cells of a one-hot table or matrix mean "present"."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.threads import Job
from orebody.items.rows import label_column
from orebody.items.vocabulary import Item
from orebody.tables.source import Source, open_table

_CELLS_A_PIECE = 1 << 19


class Cells(NamedTuple):
    rows: Array
    columns: Array
    height: int
    names: list[Item]
    ids: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()


def present_cells(table: Any, id_column: str | None = None) -> Cells:
    """The row and column of each cell that is above 0 or True."""
    if not (hasattr(table, "tocsr") or isinstance(table, np.ndarray | list | tuple)):
        return _of_table(open_table(table), id_column)
    if id_column is not None:
        raise InputError("transaction names a column, and a matrix has no column names; drop it.")
    try:
        matrix = table if hasattr(table, "ndim") else np.array(table, np.float64)
        if matrix.dtype == object:
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A one-hot matrix must hold numbers or booleans ({error}).") from error
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            "A one-hot matrix needs rows and columns of numbers or booleans; this has shape "
            f"{matrix.shape} and type {matrix.dtype}."
        )
    height, width = matrix.shape
    if hasattr(matrix, "tocsr"):
        rows, columns = (matrix.tocsr(copy=True) > 0).nonzero()  # Comparing tidies it in place.
    else:
        rows, columns = _dense_cells(np.asarray(np.ma.filled(matrix, 0)))
    return Cells(rows, columns, height, list(range(width)))


def _dense_cells(matrix: Array) -> tuple[Array, Array]:
    """Scan in the order of memory, a cache-sized piece at a time."""
    by_columns = matrix.flags.f_contiguous
    cells = matrix.ravel("F" if by_columns else "C")

    def scan(start: int) -> Array:
        piece = cells[start : start + _CELLS_A_PIECE]
        return np.flatnonzero(piece if piece.dtype == np.bool_ else piece > 0) + start

    with Job("Reading baskets") as job:
        found = job.map(scan, range(0, len(cells) + 1, _CELLS_A_PIECE), cost=len(cells) / 10)
    outer, inner = np.divmod(np.concatenate(found), max(matrix.shape[not by_columns], 1))
    return (inner, outer) if by_columns else (outer, inner)


def _of_table(source: Source, id_column: str | None) -> Cells:
    ids = None if id_column is None else label_column(source, id_column).to_frame()
    names = [name for name in source.names if ids is None or name not in ids.columns]
    original = source.original()
    stored = map(original.get_column, names)
    typed = (source.column(cells.name) if cells.dtype == pl.String else cells for cells in stored)
    rows = list(map(_present_rows, typed))
    columns = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    flat = np.concatenate([np.empty(0, np.uint32), *rows])
    return Cells(flat, columns, source.height, list(names), ids, tuple(source.notes))


def _present_rows(column: pl.Series) -> Array:
    if column.dtype.is_numeric():
        column = (column.fill_nan(None) if column.dtype.is_float() else column) > 0
    elif column.dtype != pl.Boolean:
        if column.null_count() == len(column):
            return np.empty(0, np.uint32)
        raise InputError(
            f"Column {column.name!r} holds values such as {column.drop_nulls()[0]!r}, but a "
            "one-hot table holds numbers or True and False. If it is the baskets' id, name it as "
            "the transaction; for an ordinary table, use Transactions.from_table."
        )
    return column.arg_true().to_numpy()
