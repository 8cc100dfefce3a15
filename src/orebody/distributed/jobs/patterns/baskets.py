"""`Transactions` whose baskets stay in their parts."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import InParts
from orebody._base.parallel.threads import Job
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.counting import count_itemsets
from orebody.distributed.data.table import open_parts, row_blocks
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.patterns.parts.lists import Lists, PartitionedLists, with_one_vocabulary
from orebody.patterns.parts.shuffle import join_runs, read_runs
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.rows import LongColumns
from orebody.patterns.store import PatternStore
from orebody.patterns.vocabulary import Vocabulary, flattened


class BasketParts(Transactions, InParts):
    """Baskets in parts. Whatever would bring them all here is refused."""

    def __init__(
        self,
        parts: Partitions[Lists],
        vocabulary: Vocabulary,
        notes: Iterable[str] = (),
        origin: Origin = Transactions.origin,
    ) -> None:
        """The codes within each basket must rise."""
        self.spread, self.vocabulary = PartitionedLists(parts), vocabulary
        self.notes, self.origin = list(notes), origin

    def _refuse(self) -> NoReturn:
        raise InputError(
            "These baskets are in parts, and are never brought together. Mine them, or ask for "
            "`item_counts` or for the ids that are `matching` some items."
        )

    offsets = codes = ids = property(_refuse)

    def __len__(self) -> int:
        return self.spread.n_lists

    @functools.cached_property
    def item_counts(self) -> Array:  # type: ignore[override]
        return self.spread.entries(len(self.vocabulary))

    def count(self, store: PatternStore, n_jobs: int | None = None) -> Array:
        return sum_counts(self.spread.parts, count_in, store)

    def each_part(self) -> Any:
        return self.spread.parts.map(_with_items, self.vocabulary)

    def holding(self, codes: Iterable[int]) -> Array:
        return self.spread.positions(holders, list(codes), len(self.vocabulary))

    def ids_of(self, positions: Array) -> list[Any]:
        return self.spread.ids_at(positions, by_id=False)


def as_baskets(part: Lists, n_items: int) -> Transactions:
    """One part for the ordinary miners. Its items are their own codes, so no text need travel."""
    return Transactions(part.offsets, part.codes, Vocabulary(pl.int_range(n_items, eager=True)))


def _with_items(part: Lists, vocabulary: Vocabulary) -> Transactions:
    return Transactions(part.offsets, part.codes, vocabulary, part.ids)


def holders(part: Lists, codes: Iterable[int], n_items: int) -> Array:
    return as_baskets(part, n_items).holding(codes)


def count_in(part: Lists, store: PatternStore) -> Array:
    return count_itemsets(store, part.offsets, part.codes, n_jobs=1)


def tidy_baskets(parts: Partitions[Lists], vocabulary: Vocabulary, *about: Any) -> BasketParts:
    """`BasketParts` from lists whose codes may come in any order, and may repeat."""
    return BasketParts(parts.map(_tidied, len(vocabulary)).keep(), vocabulary, *about)


def _tidied(part: Lists, n_items: int) -> Lists:
    tidy = as_baskets(part, n_items)
    return part._replace(offsets=tidy.offsets, codes=tidy.codes)


def baskets_of_rows(data: Any, names: tuple[Any, ...], exact_text: bool) -> BasketParts:
    """`Transactions.from_long` for a table in parts."""
    table = open_parts(data)
    columns = LongColumns.of(table.outline, *names)
    runs = read_runs(table, columns, exact_text)
    parts = join_runs(runs.parts.map(operator.itemgetter(0)), runs.n_rows)
    return tidy_baskets(parts, runs.vocabulary, runs.notes, Origin("long", *columns[:3]))


def baskets_of_lists(bag: Any) -> BasketParts:
    """`Transactions.from_lists` for a Dask bag, or a Dask series of lists."""
    parts = lazy_parts(row_blocks(bag), Job("Reading baskets")).map(_of_lists)
    return tidy_baskets(*with_one_vocabulary(parts))


def _of_lists(baskets: Any) -> tuple[Lists, Vocabulary]:
    offsets, values = flattened(baskets)
    vocabulary, codes = Vocabulary.of_values(values)
    return Lists(offsets, codes), vocabulary
