"""Which columns of a long table look like its ids, items, times and quantities."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from orebody.columns.column_names import name_words
from orebody.tables.cells import as_text
from orebody.tables.source import Source
from orebody.tables.types.kinds import cell_kind

_HEAD_ROWS = 5000

# Words in a name that suggest each role, the most telling first.
_ROLE_WORDS = {
    "transaction": "invoice transaction basket order receipt bill ticket cart txn tid session",
    "sequence": "sequence user customer member session visitor patient client case account sid",
    "item": "item product description event action activity article page sku stock category name",
    "time": "timestamp datetime date time when ts day step",
    "quantity": "quantity qty units menge",
}


class LikelyColumns(NamedTuple):
    """The column that most looks like each role, or None."""

    transaction: str | None
    sequence: str | None
    item: str | None
    time: str | None
    quantity: str | None


def likely_columns(source: Source) -> LikelyColumns:
    """Which columns of a long table look like its ids, items, times and quantities.

    Names decide. Where none fits, an id is the column whose equal values come in the most runs
    of adjacent rows, and the item is the text column with the most values that recur.
    """
    head = source.original().head(_HEAD_ROWS)
    free = {c.name: as_text(c).drop_nulls() for c in head if not c.dtype.is_nested()}

    def named(role: str) -> str | None:
        words = _ROLE_WORDS[role].split()
        return next((name for word in words for name in free if _has_word(name, word)), None)

    def without(*names: str | None) -> dict[str, pl.Series]:
        return {name: cells for name, cells in free.items() if name not in names}

    quantity = named("quantity")
    time = named("time") or next((n for n, cells in free.items() if _is(cells, "date")), None)
    free = without(quantity, time)
    transaction, sequence = named("transaction"), named("sequence")
    free = without(transaction, sequence)
    item = named("item")
    free = without(item)
    group = transaction or sequence or _best(free, _grouping_score)
    item = item or _best(without(group), _item_score)
    return LikelyColumns(group, sequence or group, item, time, quantity)


def is_named_for(name: str, *roles: str) -> bool:
    """Whether a column's name suggests one of the roles of `LikelyColumns`."""
    return any(_has_word(name, word) for role in roles for word in _ROLE_WORDS[role].split())


def _has_word(name: str, word: str) -> bool:
    forms = {word + ending for ending in ("", "s", "id", "no", "name")}
    return not forms.isdisjoint(name_words(name))


def _is(cells: pl.Series, kind: str) -> bool:
    return {cell_kind(cell) for cell in cells.head(20)} - {"missing"} == {kind}


def _best(columns: dict[str, pl.Series], score: Callable[[pl.Series], int]) -> str | None:
    scores = {name: score(cells) for name, cells in columns.items()}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


def _grouping_score(cells: pl.Series) -> int:
    runs, distinct = len(cells.rle()), cells.n_unique()
    return distinct if 1 < runs <= min(0.8 * len(cells), 1.2 * distinct) else 0


def _item_score(cells: pl.Series) -> int:
    distinct = cells.n_unique()
    return distinct if 1 < distinct < len(cells) and _is(cells, "text") else 0
