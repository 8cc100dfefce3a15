"""The rows of an order file or an event log: their ids and items, and which of them count."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.items.vocabulary import Vocabulary
from orebody.tables.categories import match_text
from orebody.tables.source import Source


def label_column(source: Source, name: str) -> pl.Series:
    """A column of ids or items as it was typed: text, or integers where that changes nothing."""
    cells = source.original()[source.resolve(name)]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(f"Column {cells.name!r} holds {cells.dtype}; it needs one value a row.")
    if cells.dtype.is_integer():
        return cells
    text = source.text(name)
    if plain_integers(text.head(100)) is not None and (whole := plain_integers(text)) is not None:
        return whole if source.column(name).dtype.is_numeric() else text
    return text


def plain_integers(text: pl.Series) -> pl.Series | None:
    """The text as Int64 if each value is spelt as an integer prints, unlike `007` or `+7`."""
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else None


def coded_items(column: pl.Series, exact_text: bool = False) -> tuple[Vocabulary, Array, list[str]]:
    """The vocabulary of a table's items, each row's code and notes on merged spellings.

    The column must have no blanks.
    """
    if column.dtype.is_integer():
        return *Vocabulary.of_column(column), []
    found = match_text(column, exact_text)
    labels = pl.Series(found.labels, dtype=pl.String)
    return Vocabulary(labels, loose=not found.exact), found.codes, found.notes


def numbered_ids(ids: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    """A number for each row's id, in order of first appearance, and the distinct ids."""
    changes = [column.ne_missing(column.shift()).to_numpy() for column in ids]
    starts = np.flatnonzero(np.logical_or.reduce(changes))
    runs = ids[starts]  # Rows with one id are mostly adjacent, so this is all that is hashed.
    keyed = runs.to_struct("id").to_frame().with_row_index("run")
    first = keyed.select(pl.col("run").min().over("id")).to_series().to_numpy()
    is_new = first == np.arange(len(first))
    numbers = (np.cumsum(is_new) - 1)[first]
    return np.repeat(numbers, np.diff(starts, append=ids.height)), runs.filter(is_new)


def is_blank(column: pl.Series) -> pl.Series:
    """Where `column` holds no value: null, NaN, or text of nothing but spaces."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return (column.cast(pl.String).str.strip_chars_start() == "").fill_null(True)
    return column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()


def usable_rows(
    frame: pl.DataFrame, needed: Mapping[str, Sequence[str]], quantity: str | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """The rows with a value in every needed column and no quantity of zero or less, and notes.

    `needed` maps a role to its columns, as in `{"transaction": ["Invoice"], "item": ["Code"]}`.
    `quantity` names a numeric column. A row that is left out is counted once, under the first
    reason that applies.
    """
    reasons = {
        f"having no {role} ({name})": is_blank(frame[name])
        for role, names in needed.items()
        for name in names
    }
    notes = []
    if quantity is not None:
        amounts = frame[quantity].cast(pl.Float64)
        reasons[f"a quantity of zero or less ({quantity})"] = (amounts <= 0).fill_null(False)
    kept = pl.repeat(True, frame.height, eager=True)
    for reason, applies in reasons.items():
        if n := int((applies & kept).sum()):
            notes.append(f"Left out {counted(n, 'row')} for {reason}.")
            kept &= ~applies
    if quantity is not None and (n := int((is_blank(amounts) & kept).sum())):
        notes.append(f"Kept {counted(n, 'row')} whose quantity ({quantity}) is blank.")
    return frame.filter(kept), notes
