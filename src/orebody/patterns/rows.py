"""The rows of an order file or an event log: their ids and items, and which of them count."""

import functools
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted, listed
from orebody.columns.categories import match_text
from orebody.patterns.item_lists import find_item_separator, split_items
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.tables.cells import as_text, is_blank, without_blanks, without_nan
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

HEAD_ROWS = 5000
CARRIED, VALUE = "\0carried", "\0value"
_RARELY = 10  # One time in this many.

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
    if plain_integers(text.head(100).str.strip_chars()) is None:
        return text
    whole = plain_integers(text.str.strip_chars())
    return whole if whole is not None and source.column(name).dtype.is_numeric() else text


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


def _are_missing(column: pl.Series) -> Array:
    column = without_nan(column) if column.dtype.is_float() else column
    return column.is_null().to_numpy() if column.has_nulls() else np.zeros(len(column), np.bool_)


def _listed_items(source: Source, cells: pl.Series, mark: str) -> pl.Series:
    """Each cell's items. One such as NULL is missing, as it would be in a cell of its own."""
    lists, item = split_items(cells, mark), pl.element()
    real = source.without_markers(lists.explode().unique(maintain_order=True))
    return lists.list.eval(pl.when(item.is_in(real.implode())).then(item))


class LongColumns(NamedTuple):
    """The columns of a table with a row for each item. With a `time`, the ids name sequences.

    `item_separator` parts the items of a cell that lists several; None is not yet worked out.
    The `filled_down` columns are written only on the first of the rows that share their value.
    """

    ids: tuple[str, ...]
    item: str
    quantity: str | None = None
    time: str | None = None
    item_separator: str | None = None
    filled_down: tuple[str, ...] = ()
    carried: str | None = None  # A further column, which `read` gives as text named `CARRIED`.
    value: tuple[str, ...] = ()  # Columns whose product, a row's money, `read` names `VALUE`.

    @classmethod
    def of(
        cls,
        source: Source,
        ids: Any,
        item: str,
        quantity: str | None,
        time: str | None = None,
        item_separator: str | None = None,
    ) -> "LongColumns":
        """The columns that a user named, as `source` spells them."""
        own_ids = tuple(dict.fromkeys(map(source.resolve, as_items(ids))))
        quantity, time = (
            name if name is None else source.resolve(name) for name in (quantity, time)
        )
        found = cls(own_ids, source.resolve(item), quantity, time)
        names = [*own_ids, *(name for name in found[1:4] if name is not None)]
        if not (own_ids or time) or len(set(names)) < len(names):
            roles = "transaction" if time is None else "sequence, time"
            raise InputError(f"{roles}, item and quantity must each name a column of their own.")
        if not isinstance(item_separator, str | None):
            raise InputError(f"item_separator={item_separator!r} must be text, such as ';'.")
        return found._replace(item_separator=item_separator)

    def laid_out_as(self, source: Source) -> "LongColumns":
        """These columns, with the layout that a table's first `HEAD_ROWS` show.

        Merged cells and pivot tables name a basket on its first row only. That is the layout if
        ids are followed by blanks far more often than they are repeated.
        """
        keys = [*self.ids, *filter(None, [self.time])]
        head = pl.DataFrame(
            [without_blanks(as_text(source.cells(n).head(HEAD_ROWS))) for n in keys]
        )
        lacks_id = np.any([_are_missing(head[name]) for name in self.ids or keys], axis=0)
        if self.time and (_are_missing(head[self.time]) < lacks_id).any():
            keys.pop()  # Each row has a time of its own.
        named = head.filter(~lacks_id).select(keys)
        n_repeats = named.height - named.n_unique()
        is_filled = source.origin != "frame" and bool(self.ids) and not lacks_id[:1].any()
        is_filled &= _RARELY * n_repeats < int(np.sum(lacks_id[1:] > lacks_id[:-1]))
        found = self._replace(filled_down=tuple(keys) if is_filled else ())
        items = source.cells(self.item).head(HEAD_ROWS)
        if self.item_separator is not None or items.dtype != pl.String:
            return found
        one_row_each = not (self.time or is_filled) and _RARELY * n_repeats < named.height
        return found._replace(item_separator=find_item_separator(items, one_row_each))

    def layout_notes(self) -> list[str]:
        notes = []
        if self.filled_down:
            notes.append(
                f"Only the first row of each group has its {listed(map(repr, self.filled_down))}, "
                "so a blank cell was taken to repeat the one above it."
            )
        if self.item_separator:
            notes.append(
                f"The cells of {self.item!r} were split into items at {self.item_separator!r}; "
                "item_separator='' keeps them whole."
            )
        return notes

    def last_filled(self, source: Source, time_format: ColumnFormat | None) -> dict[str, pl.Series]:
        """What the blank cells at the top of the next part repeat."""
        frame = self.read(source, time_format)
        return {name: frame[name].tail(1) for name in self.filled_down if source.text(name).count()}

    def read(
        self,
        source: Source,
        time_format: ColumnFormat | None = None,
        above: Mapping[str, pl.Series] | None = None,
    ) -> pl.DataFrame:
        """Every row. The time is read as `source` sees fit, unless `time_format` says how."""
        columns = {name: label_column(source, name) for name in self.ids}
        items = source.cells(self.item)
        is_listed = isinstance(items.dtype, pl.List | pl.Array)
        columns[self.item] = items if is_listed else label_column(source, self.item)
        if self.item_separator and columns[self.item].dtype == pl.String:
            columns[self.item] = _listed_items(source, columns[self.item], self.item_separator)
        if self.carried is not None:
            columns[CARRIED] = source.text(self.carried)
        if self.quantity is not None:
            columns[self.quantity] = source.as_amounts(self.quantity)
        if self.value:
            money = functools.reduce(operator.mul, map(source.as_amounts, self.value))
            columns[VALUE] = money.set(~money.is_finite().fill_null(True), None)
        if self.time is not None:
            time_format = time_format or source.time_format(self.time)
            columns[self.time] = source.column(self.time, time_format)
        for name in self.filled_down:
            first = (above or {}).get(name, columns[name].clear(1))
            values = pl.concat([first.to_frame(), columns[name].to_frame()], how="vertical_relaxed")
            written = np.arange(1, source.height + 1) * ~is_blank(source.cells(name)).to_numpy()
            columns[name] = values.to_series().gather(np.maximum.accumulate(written))
        return pl.DataFrame(columns)

    def usable(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Tallies]:
        """The rows of `read` with an id, a time and an item, and no quantity of zero or less.

        A cell that lists several items gives a row for each. A row that is left out is counted
        once, under the first reason that applies.
        """
        frame, n_trimmed = self._trim_ids(self._one_item_a_row(frame))
        needed = [
            ("transaction" if self.time is None else "sequence id", name) for name in self.ids
        ]
        needed += [("time", self.time)] if self.time is not None else []
        reasons = {
            f"having no {role} ({name})": _are_missing(frame[name])
            for role, name in [*needed, ("item", self.item)]
        }
        if (quantity := self.quantity) is not None:
            amounts = frame[quantity].cast(pl.Float64)
            reasons[f"a quantity of zero or less ({quantity})"] = amounts.to_numpy() <= 0
        kept = np.ones(frame.height, np.bool_)
        tallies = {("Trimmed", "whose id has spaces around it"): n_trimmed}
        for reason, applies in reasons.items():
            before = np.count_nonzero(kept)
            if applies.any():
                kept &= ~applies
            tallies["Left out", f"for {reason}"] = int(before - np.count_nonzero(kept))
        if quantity is not None:
            blank = int(np.count_nonzero(_are_missing(amounts) & kept))
            tallies["Kept", f"whose quantity ({quantity}) is blank"] = blank
        if self.value:
            blank = int(np.count_nonzero(_are_missing(frame[VALUE]) & kept))
            tallies["Kept", "whose value is blank or infinite, and counts as 0"] = blank
        return frame if kept.all() else frame.filter(kept), tallies

    def _one_item_a_row(self, frame: pl.DataFrame) -> pl.DataFrame:
        items = frame[self.item]
        if not items.dtype.is_nested():
            return frame
        if self.value:  # The items share their row's money.
            frame = frame.with_columns(frame[VALUE] / items.list.len().clip(1))
        frame = frame.explode(self.item)
        text = without_blanks(as_text(frame[self.item]))
        return frame.with_columns(text if (whole := plain_integers(text)) is None else whole)

    def _trim_ids(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
        texts = [frame[name] for name in self.ids if frame[name].dtype == pl.String]
        trimmed = [text.str.strip_chars() for text in texts]
        n = sum(int((a != b).sum()) for a, b in zip(texts, trimmed, strict=True))
        return frame.with_columns(trimmed) if n else frame, n


def tally_notes(*parts: Tallies) -> list[str]:
    """Sentences on the rows that one table, or all its parts, left out."""
    totals = {words: sum(part[words] for part in parts) for words in parts[0]}
    return [f"{verb} {counted(n, 'row')} {why}." for (verb, why), n in totals.items() if n]
