"""The result of mining itemsets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.text import counted, percent
from orebody._base.trace import Trace
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.columns import described
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.ranking import ordered_rows
from orebody.patterns.result import PatternResult
from orebody.patterns.sorted_paths import itemset_column, sorted_paths
from orebody.patterns.store import PatternStore
from orebody.patterns.vocabulary import Item, braced

ADJECTIVES = {"all": "frequent", "closed": "closed", "maximal": "maximal"}


@dataclass(frozen=True, repr=False, eq=False)
class Itemsets(PatternResult):
    """Itemsets and their counts, as `frequent_itemsets` returns them.

    Attributes
    ----------
    store
        The itemsets, as a prefix tree of item codes.
    transactions
        The baskets that were mined.
    min_count
        The count that an itemset needed, however it was given or chosen.
    kind
        "all", "closed" or "maximal".
    algorithm
        The method that ran.
    settings
        The arguments, other than the threshold, that narrowed the search.
    complete
        Whether every frequent itemset, of up to `max_len` items if that was set, is a row.
    """

    store: PatternStore
    transactions: Transactions
    min_count: int
    kind: str = "all"
    algorithm: str = "eclat"
    settings: Mapping[str, Any] = field(default_factory=dict)
    complete: bool = False
    notes: list[str] = field(default_factory=list)
    trace: Trace | None = None
    n_jobs: int | None = None

    noun = "itemset"
    view_name = "itemsets"

    def __post_init__(self) -> None:
        object.__setattr__(self, "write_options", self.transactions.file.write_options)

    def __len__(self) -> int:
        return self.store.n_rows

    @property
    def counts(self) -> Array:
        """How many baskets hold each row's itemset."""
        return self.store.row_counts().astype(np.int64)

    @property
    def lengths(self) -> Array:
        """How many items each row's itemset has."""
        return self.store.row_lengths()

    @property
    def min_support(self) -> float:
        """`min_count` as a share of the baskets."""
        return self.min_count / max(len(self.transactions), 1)

    def to_polars(self) -> pl.DataFrame:
        """A frame of `items` (a sorted list), `count` and `support`.

        Where the baskets have them, `customers`, `revenue` and `items_description` follow.
        """
        data, counts = self.transactions, self.counts
        items = itemset_column("items", self.store, data.vocabulary, self.n_jobs)
        columns = {"items": items, "count": counts, "support": counts / max(len(data), 1)}
        totals = data.totals(self.store, self.n_jobs)
        for name, kind in (("customers", np.int64), ("revenue", np.float64)):
            if name in totals:
                columns[name] = totals[name][self.store.row_nodes()].astype(kind)
        if data.descriptions:
            texts = items.list.eval(described(pl.element(), data.descriptions))
            columns["items_description"] = texts
        return pl.DataFrame(columns)

    def to_dict(self) -> dict[frozenset[Item], int]:
        """Each itemset, as a frozenset, with its count."""
        lists = made_lists(*self.store.paths(self.n_jobs), self.transactions.vocabulary.items)
        with collector_paused():
            return dict(zip(map(frozenset, lists), self.store.row_counts().tolist(), strict=True))

    def sort(self) -> Self:
        """The same itemsets by falling count, then shortest first, then by their items."""
        return replace(self, store=in_reading_order(self.store))

    def top(self, n: int = 10, min_len: int = 1, max_len: int | None = None) -> Self:
        """The first `n` rows of `sort()` that have `min_len` to `max_len` items."""
        n, store = whole_number("n", n, least=0), self.store
        settings = {**self.settings, "top_k": min(n, self.settings.get("top_k", n))}
        if whole_number("min_len", min_len) > 1:
            store = store.select(store.row_lengths() >= min_len)
            settings["min_len"] = max(min_len, settings.get("min_len", 1))
        if max_len is not None:
            store = store.select(store.row_lengths() <= whole_number("max_len", max_len))
            settings["max_len"] = min(max_len, settings.get("max_len", max_len))
        return replace(self, store=leading(store, n), settings=settings, complete=False)

    def _headline(self) -> str:
        return (
            f"{counted(len(self), f'{ADJECTIVES[self.kind]} itemset')} in "
            f"{counted(len(self.transactions), 'basket')}, at a count of {self.min_count:,} or more"
        )

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        rows = self.top(n).to_polars().select("items", "count", "support").iter_rows()
        shown = [(braced(items), count, percent(support)) for items, count, support in rows]
        return ["items", "count", "support"], list(shown)


def _reading_key(store: PatternStore) -> Array:
    """A number for each row that rises as its count falls and then as its length rises."""
    return store.row_lengths() - (store.row_counts().astype(np.int64) << 32)


def in_reading_order(store: PatternStore) -> PatternStore:
    """The rows by falling count, then rising length, then item codes."""
    return store.select(ordered_rows(_reading_key(store), *sorted_paths(store)))


def leading(store: PatternStore, n: int) -> PatternStore:
    """The first `n` rows in reading order, found without sorting the rest."""
    if n < store.n_rows:
        key = _reading_key(store)
        store = store.select(key <= np.partition(key, n)[n])
    return in_reading_order(store).select(slice(n))
