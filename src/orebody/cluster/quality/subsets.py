"""Some of the rows of whatever a user passed as `X`, in the same form."""

import os
from typing import Any

import narwhals as nw
import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_parts
from orebody.distance.gower import MixedTable
from orebody.tables.read import read_table


def rows_in_memory(X: Any) -> Any:
    """`X` with a file or a lazy frame read, once for all its subsets."""
    refuse_parts(X, "Resampling")
    if isinstance(X, MixedTable):
        return MixedTable(rows_in_memory(X.table), X.types)
    if isinstance(X, str | os.PathLike):
        return read_table(X)
    frame = nw.from_native(X, pass_through=True)
    return frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else X


def count_rows(X: Any) -> int:
    if isinstance(X, MixedTable):
        return count_rows(X.table)
    if not isinstance(X, list | tuple) and not getattr(X, "shape", ()):
        raise InputError(f"X must be an array, a table or a list of rows, not {type(X).__name__}.")
    return len(X) if isinstance(X, list | tuple) else int(X.shape[0])


def take_rows(X: Any, rows: Array, square: bool) -> Any:
    if isinstance(X, MixedTable):
        return MixedTable(take_rows(X.table, rows, square), X.types)
    if square:
        return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[np.ix_(rows, rows)]
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return frame[rows].to_native()
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if hasattr(X, "tocsr") else X[rows]
