"""Deciding a column's format from its cells, and reading cells in a given format."""

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.column_format import ColumnFormat, Context, Typed


def decide_format(cells: pl.Series, context: Context) -> Typed:
    """The narrowest format that every cell fits, with the values that deciding it yields."""
    for kind in ("integer", "number", "date", "datetime"):
        try:
            typed = apply_format(cells, ColumnFormat(kind), context)
        except InputError:
            continue
        if kind in ("date", "datetime") or not cells.str.contains(r"^0\d").any():
            return typed
    return Typed(cells, ColumnFormat())


def apply_format(cells: pl.Series, format: ColumnFormat, context: Context) -> Typed:
    """The cells as values of `format`; a cell that does not fit is an error."""
    if format.type in ("text", "other"):
        return Typed(cells, format)
    text = cells.cast(pl.String).replace("NA", None)
    if format.type == "date":
        values = text.str.to_date("%Y-%m-%d", strict=False)
    elif format.type == "datetime":
        values = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    else:
        values = text.cast(pl.Int64 if format.type == "integer" else pl.Float64, strict=False)
    if (misfits := (values.is_null() & text.is_not_null()).arg_true()).len():
        cell = context.cell(cells, misfits[0])
        raise InputError(f"Column {cells.name!r} holds {cell}, which is not a {format.type}.")
    return Typed(values, format)
