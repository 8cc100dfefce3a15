"""Deciding a column's format from its cells."""

import re

import polars as pl

from orebody.tables.cells import sample, sampled, without_blanks
from orebody.tables.notes import Note
from orebody.tables.types import missing, numbers
from orebody.tables.types.column_format import ColumnFormat, Context, Misfit, Typed
from orebody.tables.types.conversion import as_stored, markers_read, read_as, with_missing
from orebody.tables.types.date_numbers import compact_dates, dates_among_numbers
from orebody.tables.types.kinds import count_kinds, sample_kinds
from orebody.tables.types.suffixes import AFFIXED


def decide_format(cells: pl.Series, context: Context, stored: bool = False) -> Typed:
    """The narrowest format that every cell fits, with the values that deciding it yields.

    `stored` says that the table had types of its own. Its plain digits were then made text on
    purpose, and stay so; dates and spelt-out amounts are still read.
    """
    named = context.options.missing
    present = missing.without_values(cells, named or ())
    typed = _narrowest(present, context, stored)
    if named == () and markers_read(cells, typed):
        typed = Typed(without_blanks(cells), ColumnFormat())
    if not stored and typed.values.dtype.is_numeric():
        typed = dates_among_numbers(cells.name, typed)
    return with_missing(present, typed, named, context)


def _narrowest(cells: pl.Series, context: Context, stored: bool) -> Typed:
    if cells.dtype != pl.String:
        return as_stored(cells)
    kinds = sample_kinds(cells, 24)
    few = sampled(cells, 24) if kinds["text"] else ()
    n_affixed = count_kinds(cell for cell in few if cell and re.match(AFFIXED, cell))["text"]
    kinds.update(number=n_affixed, text=-n_affixed)
    kind = max(+kinds, key=kinds.__getitem__, default="text")
    if kind == "text" and kinds["number"] > 3:  # The words may all be one marker.
        kind = "number"
    if kind == "text":
        return _as_words(cells, context, stored)
    typed = read_as(kind, cells, context, None)
    if isinstance(typed, Misfit):
        return _as_words(cells, context, stored, _stray_notes(cells, kind, typed, context))
    if kind == "number" and (notes := _why_not_numbers(cells, typed, context)) is not None:
        return _as_words(cells, context, stored, notes)
    if stored and kind != "date" and _are_labels(cells, typed):
        note = (
            f"Column {cells.name!r} is stored as text, and was left so. To use its values, "
            f"convert it, or pass types={{{cells.name!r}: {typed.format.type!r}}} (--types)."
        )
        return _as_words(cells, context, stored, (note,))
    return typed


def _why_not_numbers(cells: pl.Series, typed: Typed, context: Context) -> tuple[str, ...] | None:
    """None if cells that can be read as numbers are numbers; otherwise any note on why not."""
    way_out = f"types={{{cells.name!r}: 'number'}} (--types) reads it as numbers."
    is_in_doubt = typed.format.decimal == "," and not context.options.decimal
    if is_in_doubt and numbers.are_choice_lists(cells, context.separator):
        return (f"Column {cells.name!r} was read as lists of choices, such as 1,3; {way_out}",)
    # Among decimals, a padded value too rare for a sample to show is a number.
    padded = numbers.zero_padded(sample(cells, 2000) if typed.values.dtype.is_float() else cells)
    is_padded = len(padded) and not compact_dates(typed.values)
    if is_padded and numbers.are_codes(padded := numbers.zero_padded(cells), typed.values):
        is_plain = 2 * len(padded) > typed.values.count() or numbers.is_named_as_code(cells.name)
        note = Note(f"Column {cells.name!r} was read as codes because of a leading zero; {way_out}")
        return () if is_plain else (note.quoting([padded[0]]),)
    return () if numbers.are_rounded(cells, typed.values) else None


def _are_labels(cells: pl.Series, typed: Typed) -> bool:
    """Whether a table that could have stored these cells as values chose text for a reason."""
    if typed.format.type == "boolean":
        return True
    is_plain = not without_blanks(cells).drop_nulls().cast(pl.Float64, strict=False).has_nulls()
    return is_plain and (
        typed.format.type == "integer" or typed.values.n_unique() <= missing.MOST_LABELS
    )


def _as_words(
    cells: pl.Series, context: Context, stored: bool, notes: tuple[str, ...] = ()
) -> Typed:
    """Text. `NULL` is missing; a word like `NA` only if the file's numbers use it so."""
    values = without_blanks(cells)
    is_left_alone = stored or context.options.missing == ()
    markers = [
        word
        for word in ([] if is_left_alone else missing.markers_in_text(values))
        if word in missing.NULLS or word in context.conventions().markers
    ]
    format = ColumnFormat(missing=tuple(markers) or None)
    return Typed(missing.without_values(values, markers), format, notes)


def _stray_notes(cells: pl.Series, kind: str, misfit: Misfit, context: Context) -> tuple[str, ...]:
    kinds = sample_kinds(cells, 200)
    if sum((cell or "").startswith("'") for cell in sampled(cells, 200)) > kinds[kind]:
        way_out = f"types={{{cells.name!r}: {kind!r}}} (--types) drops them"
        return (f"Column {cells.name!r} was read as text because of its apostrophes; {way_out}.",)
    if kinds[kind] < 0.75 * kinds.total() or numbers.is_named_as_code(cells.name):
        return ()
    note = Note(
        f"Column {cells.name!r} was read as text because of the cell in "
        f"{context.place(misfit.row)}, which {misfit.why}. To use the column's values, name such "
        "cells with missing= (--missing)."
    )
    return (note.quoting([cells[misfit.row]]),)
