"""Which cells of a one-hot table or matrix mean "present"."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import lean_kernel
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.simd import bits, lanes, load, load_first, trailing_zeros
from orebody.patterns.grouping import grouped
from orebody.patterns.rows import label_column
from orebody.patterns.vocabulary import Item
from orebody.tables.layout.body import distinct_names
from orebody.tables.source import Source, open_table

_CELLS_A_BLOCK = 1 << 19
_LEAST_RUN = 1024  # Cells of one column; shorter runs are read from memory much more slowly.


class Cells(NamedTuple):
    """Row r has the columns `columns[offsets[r]:offsets[r + 1]]`."""

    offsets: Array
    columns: Array
    names: list[Item]
    ids: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()


def present_cells(table: Any, id_column: str | None = None) -> Cells:
    """The cells that are above 0 or True."""
    if id_column is None and _is_one_matrix(table):
        names, notes = distinct_names(list(map(str, table.columns.tolist())))
        return Cells(*_dense_cells(table.to_numpy()), list(names), None, tuple(notes))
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
    cells = _sparse_cells(matrix) if hasattr(matrix, "tocsr") else _dense_cells(matrix)
    return Cells(*cells, list(range(matrix.shape[1])))


def _by_rows(rows: Sequence[Array], height: int) -> tuple[Array, Array]:
    """Offsets and columns, from the rows that are present in each column."""
    columns = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows)))
    return grouped(np.concatenate([np.empty(0, np.uint32), *rows]), height, columns)


def _is_one_matrix(table: Any) -> bool:
    """Whether it is a pandas frame of one plain type, and so need not be read column by column."""
    if type(table).__module__.partition(".")[0] != "pandas" or getattr(table, "ndim", 0) != 2:
        return False
    types = set(table.dtypes.tolist())
    return len(types) == 1 and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types)


def _sparse_cells(matrix: Any) -> tuple[Array, Array]:
    rows = matrix.tocsr()
    if not (rows.has_canonical_format and rows.data.min(initial=1) > 0):
        rows = rows.copy() > 0  # Comparing tidies a matrix in place.
    return rows.indptr.astype(np.int64), rows.indices[: rows.indptr[-1]]


def _dense_cells(matrix: Array) -> tuple[Array, Array]:
    """Scan a cache-sized block of rows at a time, in the order of memory."""
    matrix = np.asarray(np.ma.filled(matrix, 0))
    height, width = matrix.shape
    by_columns = abs(matrix.strides[0]) < abs(matrix.strides[1])
    step = max(_CELLS_A_BLOCK // max(width, 1), _LEAST_RUN if by_columns else 1)
    offsets = np.zeros(height + 1, np.int64)

    def scan(start: int) -> Array:
        block = matrix[start : start + step]
        lines = block.T if by_columns else block
        flags = kernel_array(lines if lines.dtype == np.bool_ else lines > 0).view(np.uint8)
        line_of, place = np.empty((2, np.count_nonzero(flags)), np.int32)
        _find_flags(flags.ravel(), flags.shape[1], line_of, place)
        rows, columns = (place, line_of) if by_columns else (line_of, place)
        own_offsets, columns = grouped(rows, len(block), columns)
        offsets[start + 1 : start + step + 1] = own_offsets[1:] - own_offsets[:-1]
        return columns

    with Job("Reading baskets") as job:
        found = job.map(scan, range(0, max(height, 1), step), cost=matrix.size / 2)
    return offsets.cumsum(), np.concatenate(found)


@lean_kernel
def _find_flags(flags: Array, length: int, line_of: Array, place: Array) -> None:
    """The line, and the place in it, of each flag that is set, in lines of `length`."""
    n = line = 0
    for start in range(0, len(flags), lanes(flags)):
        left = len(flags) - start
        vector = load(flags, start) if left >= lanes(flags) else load_first(flags, start, left)
        found = np.uint64(bits(vector != 0))
        while found and n < len(place):
            position = start + trailing_zeros(found)
            while position >= (line + 1) * length:
                line += 1
            line_of[n], place[n] = line, position - line * length
            found &= found - np.uint64(1)
            n += 1


def _of_table(source: Source, id_column: str | None) -> Cells:
    ids = None if id_column is None else label_column(source, id_column).to_frame()
    names = [name for name in source.names if ids is None or name not in ids.columns]
    is_text = source.origin == "delimited"  # Known without reading a large file's cells again.
    stored = map(source.column if is_text else source.cells, names)
    typed = (source.column(cells.name) if cells.dtype == pl.String else cells for cells in stored)
    cells = _by_rows(list(map(_present_rows, typed)), source.height)
    return Cells(*cells, list(names), ids, tuple(source.notes))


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
