"""Which cells of a one-hot table or matrix mean "present"."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.association.baskets.origin import InputFile
from orebody.distributed.data.arrays import Matrix
from orebody.distributed.data.inputs import InputTable, WholeTable, in_parts, open_input
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists, one_part
from orebody.patterns.parts.shuffle import with_one_type
from orebody.patterns.rows import label_column
from orebody.patterns.vocabulary import Item
from orebody.tables.cells import as_text
from orebody.tables.layout.body import distinct_names
from orebody.tables.source import Source
from orebody.tables.types.missing import are_markers

PRESENT = ["1", "1.0", "true", "t", "yes", "y", "x", "✓"]
ABSENT = ["0", "0.0", "false", "f", "no", "n"]


class OneHot(NamedTuple):
    """Baskets whose codes are the positions of columns, and the columns' `names`."""

    parts: Partitions[Lists]
    names: Sequence[Item]
    notes: Sequence[str] = ()
    id_columns: tuple[str, ...] = ()
    file: InputFile = InputFile()


def onehot_baskets(data: Any, id_column: str | None) -> OneHot:
    """The cells that are above 0 or True."""
    if id_column is None and _is_one_matrix(data):
        names = distinct_names(list(map(str, data.columns.tolist())))
        return OneHot(one_part(_matrix_cells(data.to_numpy())), *names)
    if not (hasattr(data, "dtype") or isinstance(data, list | tuple)):
        return _table_baskets(open_input(data), id_column)
    if id_column is not None:
        raise InputError("transaction names a column, and a matrix has no column names; drop it.")
    parts: Partitions[Any]
    if in_parts(data):
        parts = Matrix(data, Job("Reading baskets")).parts.map(attrgetter("x"))
    else:
        parts = one_part(data := _checked_matrix(data))
    return OneHot(parts.map(_matrix_cells), range(data.shape[1]))


def _checked_matrix(data: Any) -> Any:
    try:
        matrix = data if hasattr(data, "ndim") else np.array(data, np.float64)
        if matrix.dtype == object:
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A one-hot matrix must hold numbers or booleans ({error}).") from error
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            "A one-hot matrix needs rows and columns of numbers or booleans; this has shape "
            f"{matrix.shape} and type {matrix.dtype}."
        )
    return matrix


def _matrix_cells(matrix: Any) -> Lists:
    """The columns that are above 0 in each row of a dense or sparse matrix."""
    return Lists(*(_sparse_cells(matrix) if hasattr(matrix, "tocsr") else _dense_cells(matrix)))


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
    matrix = np.asarray(np.ma.filled(matrix, 0))
    by_columns = abs(matrix.strides[0]) < abs(matrix.strides[1])
    lines = matrix.T if by_columns else matrix  # It is scanned in the order of memory.
    found = np.flatnonzero(lines if lines.dtype == np.bool_ else lines > 0)
    line_of = found // max(lines.shape[1], 1)
    place = found - line_of * lines.shape[1]
    rows, columns = (place, line_of) if by_columns else (line_of, place)
    return grouped(rows, len(matrix), columns)


def _table_baskets(table: InputTable, id_column: str | None) -> OneHot:
    ids = tuple(table.outline.resolve_all(id_column))
    names = [name for name in table.outline.names if name not in ids]
    if not isinstance(table, WholeTable):
        table.require(names)
    parts = table.parts.map_each(_part_cells, table.starts[:-1].tolist(), names, ids).keep()
    if ids:
        parts = parts.map(_with_id_types, with_one_type(parts.collect(_no_ids))[0].schema)
    return OneHot(parts, names, table.notes, ids, InputFile.of_table(table))


def _part_cells(source: Source, first_row: int, names: list[str], ids: tuple[str, ...]) -> Lists:
    rows = [_present_rows(source, name) for name in names]
    columns = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows)))
    cells = Lists(*grouped(np.concatenate([np.empty(0, np.uint32), *rows]), source.height, columns))
    if not ids:
        return cells
    labels = label_column(source, ids[0]).to_frame()
    return cells._replace(ids=labels, firsts=first_row + np.arange(source.height))


def _no_ids(part: Lists) -> pl.DataFrame:
    return pl.DataFrame(part.ids).clear()


def _with_id_types(part: Lists, types: pl.Schema) -> Lists:
    return part._replace(ids=pl.DataFrame(part.ids).cast(types))


def _present_rows(source: Source, name: str) -> Array:
    column = source.cells(name)
    column = source.column(name) if column.dtype == pl.String else column
    if column.dtype.is_numeric():
        column = (column.fill_nan(None) if column.dtype.is_float() else column) > 0
    elif column.dtype != pl.Boolean:
        words = flag_words(column)
        if len(others := column.filter(~words.is_in(PRESENT + ABSENT))):
            raise InputError(
                f"Column {name!r} holds values such as {others[0]!r}, but a one-hot table holds "
                "numbers, or marks such as True and False. If it is the baskets' id, name it as "
                "the transaction; for an ordinary table, use Transactions.from_table."
            )
        column = words.is_in(PRESENT)
    return column.arg_true().to_numpy()


def flag_words(cells: pl.Series) -> pl.Series:
    """The cells as they are looked up in `PRESENT` and `ABSENT`; null for a missing value."""
    text = as_text(cells)
    return text.set(are_markers(text), None).str.strip_chars().str.to_lowercase()
