"""Recognising an order log by the names and the values of its columns."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orebody.columns.column_names import name_words
from orebody.distributed.data.inputs import InputTable
from orebody.tables.cells import as_text, sample, sampled
from orebody.tables.source import Source
from orebody.tables.types.kinds import count_kinds

# The words of each role, the most telling first.
_CUSTOMER = "customer cust client household member user buyer shopper account kunde email"
_ORDER = "invoice order transaction basket receipt bill ticket txn"
_TIME = "order invoice transaction purchase sale paid created date timestamp time day"
_AMOUNT = "amount revenue sales spend spent umsatz"
_TOTAL = "total value paid net price"
_ID_ENDINGS = ("", "id", "no", "nr", "number", "num", "key", "code", "ref", "uniqueid", "name")
_NOT_MONEY = {"tax", "vat", "discount", "refunded", "shipping", "fee", "id", "quantity", "qty"}
_FIRST_ROWS = 200_000
_LEAST_REPEATS = 1.5  # Rows for each customer. A table of customers has one, or a few duplicates.


class LikelyLog(NamedTuple):
    """The columns that most look like each argument of `rfm`."""

    customer: str | None
    time: str | None
    amount: list[str]
    order: str | None


def likely_log(source: Source) -> LikelyLog:
    """Guess by names, among the columns whose values are of the right kind."""
    usable = [name for name in source.names if not source.cells(name).dtype.is_nested()]
    kinds = {name: _kind(source, name) for name in usable}

    def first(words: str, fits: Callable[[str, str], bool]) -> str | None:
        return next((name for word in words.split() for name in usable if fits(name, word)), None)

    def is_id(name: str, word: str) -> bool:
        return any("".join(name_words(name)) == word + ending for ending in _ID_ENDINGS)

    def is_number(name: str, word: str) -> bool:
        return kinds[name] == "number" and any(own.endswith(word) for own in name_words(name))

    def is_money(name: str, word: str) -> bool:
        return is_number(name, word) and _NOT_MONEY.isdisjoint(name_words(name))

    dates = [name for name in usable if kinds[name] == "date"]
    time = first(_TIME, lambda name, word: name in dates and word in name.lower())
    time = time or next(iter(dates), None) or first("date day", is_number)
    # A line's own amount comes first, since an order's total may be repeated on each of its lines.
    amount = [first(_AMOUNT, is_money)]
    if not all(amount):
        amount = [first("quantity qty units", is_number), first("price", is_money)]
    if not all(amount):
        amount = [first(_TOTAL, is_money)]
    order = first(_ORDER, lambda name, word: is_id(name, word) and kinds[name] != "date")
    return LikelyLog(first(_CUSTOMER, is_id), time, list(filter(None, amount)), order)


def _kind(source: Source, name: str) -> str | None:
    kinds = count_kinds(sampled(as_text(sample(source.cells(name))), 50))
    return max(kinds, key=kinds.__getitem__, default=None)


def pointer_to_rfm(table: InputTable) -> str | None:
    """Advice for whoever would cluster the rows of what is plainly an order log."""
    source = table.outline
    if not (log := likely_log(source)).customer or not log.time or not log.amount:
        return None
    if source.height < table.height:  # A thin sample would meet each customer once.
        source = table.take(np.arange(min(table.height, _FIRST_ROWS)))
    customers = source.cells(log.customer).head(_FIRST_ROWS).drop_nulls()
    if len(customers) < _LEAST_REPEATS * max(1, customers.n_unique()):
        return None
    return (
        f"This looks like an order log, with several rows for each {log.customer}, so segments "
        "of it are kinds of rows and not of customers. To segment customers, first run: "
        f"orebody rfm {shlex.quote(source.name)} --out customers.csv"
    )
