"""The rows of an order file or an event log: their ids and items, and which of them count."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.tables.cells import without_nan
from orebody.tables.encoding.categories import match_text
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

# Numbers of rows, by the words that a note puts before and after each.
Tallies: TypeAlias = dict[tuple[str, str], int]


def label_column(source: Source, name: str) -> pl.Series:
    """A column of ids or items as it was typed: text, or integers where that changes nothing."""
    cells = source.cells(name)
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
    is_plain = whole.null_count() == text.null_count() and whole.cast(pl.String).equals(text)
    return whole if is_plain else None


def coded_items(
    column: pl.Series, exact_text: bool = False, repeats: Array | None = None
) -> tuple[Vocabulary, Array, list[str]]:
    """The vocabulary of a table's items, each row's code and notes on merged spellings.

    The column must have no blanks. `repeats` says how many rows each value stands for.
    """
    if column.dtype.is_integer():
        return *Vocabulary.of_column(column), []
    found = match_text(column, exact_text, repeats)
    labels = pl.Series(found.labels, dtype=pl.String)
    return Vocabulary(labels, loose=not found.exact), found.codes, found.notes


def run_starts(ids: pl.DataFrame) -> Array:
    """The rows whose id differs from the row before."""
    changes = np.zeros(ids.height, np.bool_)
    changes[:1] = True
    for column in ids if ids.height > 1 else ():
        changes[1:] |= column.slice(1).ne_missing(column.head(-1)).to_numpy()
    return changes.nonzero()[0]


def numbered_ids(ids: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    """A number for each row's id, in order of first appearance, and the distinct ids."""
    starts = run_starts(ids)
    runs = ids[starts]  # Rows with one id are mostly adjacent, so this is all that is hashed.
    keys = runs.to_series() if runs.width == 1 else runs.to_struct()
    numbers = np.arange(len(starts))
    if keys.n_unique() < len(keys):
        keyed = keys.to_frame("id").with_row_index("run")
        first = keyed.select(pl.col("run").min().over("id")).to_series().to_numpy()
        is_new = first == numbers
        numbers, runs = (np.cumsum(is_new) - 1)[first], runs.filter(is_new)
    return np.repeat(numbers, np.diff(starts, append=ids.height)), runs


def _gaps(column: pl.Series) -> Array:
    column = without_nan(column) if column.dtype.is_float() else column
    return column.is_null().to_numpy() if column.has_nulls() else np.zeros(len(column), np.bool_)


class LongColumns(NamedTuple):
    """The columns of a table with a row for each item. With a `time`, the ids name sequences."""

    ids: tuple[str, ...]
    item: str
    quantity: str | None = None
    time: str | None = None

    @classmethod
    def of(
        cls, source: Source, ids: Any, item: str, quantity: str | None, time: str | None = None
    ) -> "LongColumns":
        """The columns that a user named, as `source` spells them."""
        own_ids = tuple(dict.fromkeys(map(source.resolve, as_items(ids))))
        quantity, time = (
            name if name is None else source.resolve(name) for name in (quantity, time)
        )
        found = cls(own_ids, source.resolve(item), quantity, time)
        names = [*own_ids, *(name for name in found[1:] if name is not None)]
        if not own_ids or len(set(names)) < len(names):
            roles = "transaction" if time is None else "sequence, time"
            raise InputError(f"{roles}, item and quantity must each name a column of their own.")
        return found

    def read(self, source: Source, time_format: ColumnFormat | None = None) -> pl.DataFrame:
        """Every row. The time is read as `source` sees fit, unless `time_format` says how."""
        columns = {name: label_column(source, name) for name in (*self.ids, self.item)}
        if self.quantity is not None:
            columns[self.quantity] = source.as_numbers(self.quantity)
        if self.time is not None:
            time_format = time_format or source.time_format(self.time)
            columns[self.time] = source.column(self.time, time_format)
        return pl.DataFrame(columns)

    def usable(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Tallies]:
        """The rows of `read` with an id, a time and an item, and no quantity of zero or less.

        A row that is left out is counted once, under the first reason that applies.
        """
        needed = [
            ("transaction" if self.time is None else "sequence id", name) for name in self.ids
        ]
        needed += [("time", self.time)] if self.time is not None else []
        reasons = {
            f"having no {role} ({name})": _gaps(frame[name])
            for role, name in [*needed, ("item", self.item)]
        }
        if (quantity := self.quantity) is not None:
            amounts = frame[quantity].cast(pl.Float64)
            reasons[f"a quantity of zero or less ({quantity})"] = amounts.to_numpy() <= 0
        kept, tallies = np.ones(frame.height, np.bool_), {}
        for reason, applies in reasons.items():
            before = np.count_nonzero(kept)
            if applies.any():
                kept &= ~applies
            tallies["Left out", f"for {reason}"] = int(before - np.count_nonzero(kept))
        if quantity is not None:
            blank = int(np.count_nonzero(_gaps(amounts) & kept))
            tallies["Kept", f"whose quantity ({quantity}) is blank"] = blank
        return frame if kept.all() else frame.filter(kept), tallies


def tally_notes(*parts: Tallies) -> list[str]:
    """Sentences on the rows that one table, or all its parts, left out."""
    totals = {words: sum(part[words] for part in parts) for words in parts[0]}
    return [f"{verb} {counted(n, 'row')} {why}." for (verb, why), n in totals.items() if n]
