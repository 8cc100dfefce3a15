"""Keeping the rows of a file that meet an SQL condition."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import counted, shortened
from orebody.tables.layout.body import Grid, unused_name
from orebody.tables.notes import Note
from orebody.tables.options import ReadOptions
from orebody.tables.types.column_format import Conventions

if TYPE_CHECKING:
    from orebody.tables.source import Source


def rows_where(source: "Source", condition: str) -> Grid:
    """The cells of the rows that meet a condition on the columns' typed values."""
    try:
        names = set(pl.sql_expr(condition).meta.root_names())
        row = unused_name("row", {name.casefold() for name in names})
        columns = [source.column(name).alias(name) for name in names]
        values = pl.DataFrame([pl.int_range(source.height, eager=True).alias(row), *columns])
        rows = values.sql(f'SELECT "{row}" FROM self WHERE ({condition}\n)').to_series()
    except pl.exceptions.PolarsError as error:
        reason = shortened(str(error).partition("\n")[0], 200)
        raise InputError(
            f"The condition {condition!r} cannot be used: {reason}. Text goes in single quotes, "
            "and a column's name, if it has spaces, in double ones."
        ) from None
    return source.grid._replace(
        cells=source.original()[rows], place=lambda i: source.place(rows[i])
    )


def where_note(n_kept: int, n_rows: int, condition: str) -> Note:
    note = Note(f"Kept {n_kept:,} of {counted(n_rows, 'row')}, by where= (--where).")
    note.was_asked_for = True
    return note.quoting([condition])


def options_after_where(options: ReadOptions, whole: Conventions) -> ReadOptions:
    """The options for the rows kept, with what only the other rows may have shown."""

    def only(shown: frozenset[str]) -> str | None:
        return next(iter(shown)) if len(shown) == 1 else None

    dates, decimal = options.dates or only(whole.dates), options.decimal or only(whole.decimals)
    return replace(options, dates=dates, decimal=decimal, where=None)
