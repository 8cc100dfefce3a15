"""What a column is for, judged from its name and its values."""

import re
from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.source import Source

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
    present = values.drop_nulls()
    if not named or len(present) < 2 or not _could_be_labels(present):
        return None
    distinct = present.n_unique()
    if distinct == len(present):
        return "it is named like an id, and every value is different"
    if distinct >= 0.9 * len(present):
        return "it is named like an id, and nearly every value is different"
    if "id" in (words[0], words[-1][-2:]) and distinct > 50:
        return f"it is named like an id, and has {distinct:,} different values"
    return None


def _could_be_labels(values: pl.Series) -> bool:
    if values.dtype.is_float():
        return bool((values == values.floor()).all())
    return values.dtype.is_integer() or values.dtype in (pl.String, pl.Categorical, pl.Enum)


def likely_columns(source: Source) -> LikelyColumns:
    """Which columns of a long table look like its ids, items, times and quantities."""
    free = list(source.names)

    def named(role: str) -> str | None:
        for word in _ROLE_WORDS[role].split():
            for name in free:
                if any(own.startswith(word) for own in name_words(name)):
                    return name
        return None

    def take(name: str | None) -> str | None:
        if name is not None:
            free.remove(name)
        return name

    quantity = take(named("quantity"))
    time = take(named("time") or next((n for n in free if _is_time(source, n)), None))
    transaction, sequence = named("transaction"), named("sequence")
    free = [name for name in free if name not in (transaction, sequence)]
    item = named("item")
    return LikelyColumns(transaction or sequence, sequence or transaction, item, time, quantity)


def _is_time(source: Source, name: str) -> bool:
    try:
        return source.column(name).dtype.is_temporal()
    except InputError:
        return False
