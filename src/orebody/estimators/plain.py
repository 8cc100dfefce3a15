"""Input that is plainly a table of numbers, and so needs no more than a change of type."""

from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

from orebody._base.arrays import Array, packed_rows


class PlainRows(NamedTuple):
    values: Array  # Of float32 or float64, in any layout, with a row and a column at least.
    names: list[str]  # Empty unless it was a frame.


def plain_rows(X: Any) -> PlainRows | None:
    """An array, lists or a frame of real numbers as floats; None for any other input."""
    values, names = packed_rows(X), []
    if type(values) is not np.ndarray and (names := _numeric_columns(X)):
        values = X.to_numpy()
    if type(values) is not np.ndarray or values.ndim != 2 or not values.size:
        return None
    if not _is_real(values.dtype):
        return None
    return PlainRows(values if values.dtype == np.float32 else np.asarray(values, float), names)


def _is_real(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _numeric_columns(X: Any) -> list[str]:
    """A frame's column names, if they are distinct texts and every column holds real numbers."""
    if is_polars_dataframe(X) and all(kind.is_float() or kind.is_integer() for kind in X.dtypes):
        return list(X.columns)
    if is_pandas_dataframe(X) and all(map(_is_real, X.dtypes.tolist())):
        names = X.columns.tolist()
        if set(map(type, names)) == {str} and len(set(names)) == len(names):
            return list(names)
    return []
