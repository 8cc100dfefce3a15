"""What a column is for, judged from its name and its values."""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from orebody.tables.cells import as_text, without_nulls
from orebody.tables.source import Source
from orebody.tables.types.inference import cell_kind

_HEAD_ROWS = 5000
_ID_WORDS = {"id", "uuid", "guid", "key", "code", "no", "nr", "num", "number", "index", "ref", "#"}
_ID_NAMES = {"row", "rowid", "rownames", "idx", "unnamed", "serial", "sku", "ssn", "email", "phone"}
_ID_ENDING = re.compile(r"(customer|cust|client|user|member|order|account|product|record|emp)id$")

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


def name_words(name: str) -> list[str]:
    """The words of a column name in lower case: `CustomerID` is `customer`, `id`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#", name)]


def looks_like_id(name: str, values: pl.Series) -> str | None:
    """Why a column is an identifier, or None. Both its name and its values must say so."""
    words = name_words(name) or [""]
    named = (
        words[-1] in _ID_WORDS
        or words[0] == "id"
        or "".join(words) in _ID_NAMES
        or _ID_ENDING.search(words[-1])
    )
    if name == "column_1" and _counts_rows(values):  # As pandas and R write them.
        return "it has no name, and it numbers the rows"
    if not named or len(present := without_nulls(values)) < 2 or not _could_be_labels(present):
        return None
    distinct = present.n_unique()
    if distinct == len(present):
        return "it is named like an id, and every value is different"
    if distinct >= 0.9 * len(present):
        return "it is named like an id, and nearly every value is different"
    if "id" in (words[0], words[-1][-2:]) and distinct > 50:
        return f"it is named like an id, and has {distinct:,} different values"
    return None


def _counts_rows(values: pl.Series) -> bool:
    is_whole = values.dtype.is_integer() and len(values) > 5 and not values.has_nulls()
    return is_whole and values[0] in (0, 1) and (values.diff() == 1).all()


def _could_be_labels(values: pl.Series) -> bool:
    if values.dtype.is_float():
        return bool((values == values.floor()).all())
    return values.dtype.is_integer() or values.dtype in (pl.String, pl.Categorical, pl.Enum)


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
    return any(
        own.removeprefix(word) in ("", "s", "id", "no", "name") and own.startswith(word)
        for own in name_words(name)
    )


def _is(cells: pl.Series, kind: str) -> bool:
    return {cell_kind(cell) for cell in cells.head(20)} - {"gap"} == {kind}


def _best(columns: dict[str, pl.Series], score: Callable[[pl.Series], int]) -> str | None:
    scores = {name: score(cells) for name, cells in columns.items()}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


def _grouping_score(cells: pl.Series) -> int:
    runs, distinct = len(cells.rle()), cells.n_unique()
    return distinct if 1 < runs <= min(0.8 * len(cells), 1.2 * distinct) else 0


def _item_score(cells: pl.Series) -> int:
    distinct = cells.n_unique()
    return distinct if 1 < distinct < len(cells) and _is(cells, "text") else 0
