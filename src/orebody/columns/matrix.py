"""Tables given to methods that take only numbers. Arrays pass through without loading Polars."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from orebody._base.errors import InputError, warn
from orebody.columns.column_names import names_index

Rows = TypeVar("Rows")


def numeric_rows(X: Any, convert: Callable[[Any], Rows]) -> Rows:
    """`convert(X)`, with a path read first, and a column that is not numbers named if it fails."""
    if isinstance(X, str | os.PathLike):
        from orebody.tables.read import read_table

        X = read_table(X)
        if X.width > 1 and (index := [n for n in X.columns if names_index(n, X.columns)]):
            warn([f"Left out {index[0]!r}, which only names the rows."])
            X = X.drop(index)
    try:
        return convert(X)
    except InputError as error:
        if (name := _first_other_column(X)) is None:
            raise
        raise InputError(
            f"Column {name!r} does not hold numbers. Drop or encode it, or pass the table to "
            "segment or regress, which prepare text and dates."
        ) from error


def _first_other_column(X: Any) -> str | None:
    import narwhals as nw

    try:
        schema = nw.from_native(X, eager_only=True).schema
    except (TypeError, nw.exceptions.DuplicateError):  # Not a frame, or names that tell nothing.
        return None
    for name, dtype in schema.items():
        is_text = dtype in (nw.String, nw.Categorical, nw.Enum)
        if is_text or dtype.is_temporal() or dtype.is_nested():
            return str(name)
    return None
