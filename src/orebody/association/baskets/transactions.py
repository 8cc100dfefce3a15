"""Baskets of items, from whatever form they come in."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import is_bag, is_dask
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody.association.baskets.counting import count_itemsets, rows_holding
from orebody.association.baskets.files.read import read_basket_files
from orebody.association.baskets.onehot import onehot_baskets
from orebody.association.baskets.ordinary_table import (
    DEFAULT_BINS,
    BinsArgument,
    ItemOptions,
    table_baskets,
)
from orebody.association.baskets.origin import InputFile, Origin
from orebody.association.baskets.products import read_catalogue, with_levels
from orebody.association.baskets.sorting import sort_baskets
from orebody.association.baskets.totals import TOTALS, by_customer, itemset_totals
from orebody.distributed.data.inputs import open_input
from orebody.distributed.data.table import delayed_blocks
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.patterns.parts.lists import Lists, PartitionedLists, one_part, with_one_vocabulary
from orebody.patterns.parts.shuffle import join_runs, read_runs
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.rows import LongColumns
from orebody.patterns.store import PatternStore
from orebody.patterns.vocabulary import Item, Vocabulary, as_items, flattened
from orebody.tables.options import ReadOptions


class Transactions:
    """Baskets, each a set of items. Make them with `from_lists`, `from_long` and the like.

    Attributes
    ----------
    lists
        The baskets as item codes: one part in memory, or many that are never held together.
    vocabulary
        The item that each code stands for.
    notes
        Sentences on what was left out or merged.
    origin
        How a table became these baskets, so that rules can read another in the same way.
    file
        The file that they came from, if any.
    descriptions
        Text to show beside an item, by item.
    """

    origin: Origin = Origin()
    file = InputFile()
    descriptions: Mapping[Item, str] = {}

    def __init__(
        self,
        offsets: Array,
        codes: Array,
        vocabulary: Vocabulary,
        ids: pl.DataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        """Take baskets laid end to end. Their codes may come in any order, and may repeat."""
        self._keep(one_part(Lists(offsets, codes, ids=ids)), vocabulary, notes)

    def _keep(self, parts: Partitions[Lists], vocabulary: Vocabulary, notes: Iterable[str]) -> None:
        self.lists = PartitionedLists(parts.map(sort_baskets, len(vocabulary)).keep())
        self.vocabulary, self.notes = vocabulary, list(notes)

    @classmethod
    def from_parts(
        cls,
        parts: Partitions[Lists],
        vocabulary: Vocabulary,
        notes: Iterable[str] = (),
        origin: Origin = origin,
        file: InputFile = file,
    ) -> Self:
        """Baskets from `parts` whose codes may come in any order, and may repeat."""
        data = cls.__new__(cls)
        data._keep(parts, vocabulary, notes)
        data.origin, data.file = origin, file
        return data

    @classmethod
    def from_lists(cls, baskets: Iterable[Iterable[Item]]) -> Self:
        """Baskets from lists, tuples or sets of str or int, taken exactly as they are.

        A repeat within a basket counts once. An empty basket counts towards the total.

        Parameters
        ----------
        baskets
            A list of baskets, or a column of lists.
        """
        if is_bag(baskets):
            blocks = lazy_parts(delayed_blocks(baskets), Job("Reading baskets"))
            return cls.from_parts(*with_one_vocabulary(blocks.map(_coded_lists)))
        is_flags = isinstance(baskets, np.ndarray) and baskets.dtype == np.bool_
        if hasattr(baskets, "columns") or hasattr(baskets, "tocsr") or is_flags or is_dask(baskets):
            raise InputError(
                f"Expected lists of items, not a {type(baskets).__name__}. Use "
                "Transactions.from_long for a row per item bought, from_onehot for a column per "
                "item, or from_table for an ordinary table."
            )
        lists, vocabulary = _coded_lists(baskets)
        return cls.from_parts(one_part(lists), vocabulary)

    @classmethod
    def from_long(
        cls,
        table: Any,
        transaction: str | Sequence[str],
        item: str,
        quantity: str | None = None,
        *,
        customer: str | None = None,
        value: str | Sequence[str] | None = None,
        products: Any = None,
        levels: str | Sequence[str] | None = None,
        describe: str | None = None,
        item_separator: str | None = None,
        exact_text: bool = False,
    ) -> Self:
        """Baskets from a table with a row for each item bought, in any order.

        Rows with no transaction, no item or a quantity of zero or less are left out, and counted
        in `notes`. A transaction with no row left is not a basket.

        Parameters
        ----------
        table
            A path, a pandas or Polars frame, or an Arrow table.
        transaction
            The column, or the columns, that together name a basket.
        item
            The column that names the item.
        quantity
            A column of amounts, by which returns are left out.
        customer
            The column that says whose basket it is. Evidence then counts customers.
        value
            The column of each row's money, or columns to multiply, such as price and quantity.
        products
            A lookup table that shares the item column, for the items' names and levels.
        levels
            Columns of `products`, or else of `table`, to mine as items too: `department=DAIRY`.
        describe
            The column whose text to show beside an item; with `products`, one is chosen.
        item_separator
            The mark between items that are listed in one cell, or "" if no cell lists several.
            By default it is worked out.
        exact_text
            Keep items apart that differ only in letter case or outer spaces.
        """
        table = open_input(table)
        named = LongColumns.of(table.outline, transaction, item, quantity, None, item_separator)
        customer = customer and table.outline.resolve(customer)
        named = named._replace(carried=customer, value=tuple(table.outline.resolve_all(value)))
        runs = read_runs(table, named, exact_text)
        parts, vocabulary = join_runs(runs.parts.map(itemgetter(0)), runs.n_rows), runs.vocabulary
        texts, taxonomy, notes = read_catalogue(table, products, item, levels, describe, vocabulary)
        if taxonomy.levels_by_key:
            sold, vocabulary = vocabulary.items, taxonomy.extend(vocabulary)
            parts = parts.map(with_levels, taxonomy.code_table(sold, vocabulary))
        mark = runs.columns.item_separator or ""
        origin = Origin("long", *named[:3], (), mark, customer, named.value, taxonomy)
        file = InputFile.of_table(table)
        data = cls.from_parts(parts, vocabulary, runs.notes + notes, origin, file)
        data.descriptions = texts
        if customer and (n := sum(data.lists.parts.collect(_n_without_customer))):
            data.notes.append(f"A basket with no {customer} counts as a customer; there are {n:,}.")
        return data

    @classmethod
    def from_onehot(
        cls,
        table_or_sparse: Any,
        *,
        items: Sequence[Item] | None = None,
        transaction: str | None = None,
    ) -> Self:
        """Baskets from a row per basket and a column per item.

        An item is present where its cell is above 0 or True; a missing cell means absent.

        Parameters
        ----------
        table_or_sparse
            A table, a NumPy matrix or a SciPy sparse matrix.
        items
            A name for each column. By default a table's own, and 0, 1, 2, ... for a matrix.
        transaction
            A table's column of basket ids, if it has one.
        """
        cells = onehot_baskets(table_or_sparse, transaction)
        names = list(cells.names) if items is None else flattened([items])[1]
        vocabulary, codes = Vocabulary.of_values(names)
        if not len(names) == len(vocabulary) == len(cells.names):
            raise InputError(f"items must hold {len(cells.names):,} different names, one a column.")
        parts = cells.parts.map(Lists.recoded, codes)
        origin = Origin("onehot", cells.id_columns)
        return cls.from_parts(parts, vocabulary, cells.notes, origin, cells.file)

    @classmethod
    def from_table(
        cls,
        table: Any,
        bins: BinsArgument = DEFAULT_BINS,
        binning: str = "quantile",
        *,
        merge_intervals: bool = False,
        columns: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        exact_text: bool = False,
        n_jobs: int | None = None,
    ) -> Self:
        """A basket for each row of an ordinary table, with items such as `sex=F`, `age=[30, 40)`.

        A missing value gives no item. `notes` names the ids, free text and timestamps left out.

        Parameters
        ----------
        table
            A path, a pandas or Polars frame, or an Arrow table.
        bins
            The most bins for a column of numbers; or, by column, a number or a list of edges.
        binning
            "quantile" (equally full), "width" (equally wide) or "kmeans" (least squared error).
        merge_intervals
            Also make an item of each run of adjacent bins, so that no rule is lost to an edge.
        columns, exclude
            The columns to use, whatever they look like, and the columns to leave out.
        exact_text
            Keep categories apart that differ only in letter case or outer spaces.
        n_jobs
            Threads to use; by default, every core.
        """
        options = ItemOptions(bins, binning, merge_intervals, exact_text, columns, exclude)
        table = open_input(table, None, n_jobs)
        return cls.from_parts(*table_baskets(table, options, n_jobs), InputFile.of_table(table))

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        separator: str | None = None,
        encoding: str | None = None,
        header: bool | int | None = None,
        missing: Any = None,
        row_ids: bool | None = None,
        exact_text: bool = False,
    ) -> Self:
        """Baskets from a file, also gzipped, with one basket a line.

        Parameters
        ----------
        path
            A FIMI file, whose items are parted by spaces, or a CSV file with lines of any length.
        separator, encoding, header, missing
            As for `read_table`; by default they are worked out.
        row_ids
            Whether each line starts with a row number or an id, which is no item. By default
            that is worked out, except in a .dat or .fimi file.
        exact_text
            Keep a CSV file's items apart that differ only in letter case or outer spaces.
        """
        options = ReadOptions(
            separator=separator, encoding=encoding, header=header, missing=missing
        )
        return cls.from_parts(
            *read_basket_files(path, options, exact_text, row_ids), file=InputFile.of_path(path)
        )

    def __len__(self) -> int:
        return self.lists.n_lists

    def __repr__(self) -> str:
        return f"<Transactions: {counted(len(self), 'basket')}, {counted(len(self.items), 'item')}>"

    @property
    def items(self) -> list[Item]:
        """The distinct items, in sorted order."""
        return list(self.vocabulary.items)

    @property
    def item_counts(self) -> Array:
        """How many baskets hold each of `items`."""
        return self.lists.entries(len(self.vocabulary))

    @property
    def offsets(self) -> Array:
        """Basket b holds the items `codes[offsets[b]:offsets[b + 1]]`."""
        return self.whole().offsets

    @property
    def codes(self) -> Array:
        """The baskets' item codes, end to end. Within a basket they rise."""
        return self.whole().codes

    @property
    def ids(self) -> pl.DataFrame | None:
        """A frame with each basket's id, or None where baskets are known by their position."""
        return self.whole().ids

    def whole(self) -> Lists:
        """All the baskets at once, which is refused if they are in parts."""
        if not self.lists.in_memory:
            raise InputError(
                "These baskets are in parts, and are never brought together. Mine them, or ask for "
                "`item_counts` or for the ids that are `matching` some items."
            )
        return self.lists.parts.gather()[0]

    def highest_count(self, required: Array) -> int:
        """A count that no itemset with the `required` item codes exceeds."""
        counts = self.item_counts
        return int(counts[required].min() if len(required) else counts.max(initial=0))

    def count(self, store: PatternStore, n_jobs: int | None = None) -> Array:
        """How many baskets hold the itemset of each node of `store`."""
        return sum_counts(self.lists.parts, count_itemsets, store, n_jobs)

    def totals(self, store: PatternStore, n_jobs: int | None = None) -> dict[str, Array]:
        """For each node of `store`, those of `totals.TOTALS` that the data has columns for."""
        known = [self.origin.customer] * 2 + [self.origin.value]
        if not any(known):
            return {}
        columns = itemset_totals(self._by_customer, store, n_jobs).T
        return {name: columns[at].copy() for at, name in enumerate(TOTALS) if known[at]}

    @functools.cached_property
    def _by_customer(self) -> Partitions[Lists]:
        return by_customer(self.lists.parts)

    def overlap(self, first: Array, second: Array) -> Array:
        """Whether each two item codes come from one column, or from one product."""
        if self.origin.has_levels:
            pairs, wanted = self._overlapping_pairs, first.astype(np.int64) << 32 | second
            return np.append(pairs, -1).take(pairs.searchsorted(wanted)) == wanted
        groups = self.origin.groups(self.vocabulary)
        return groups[first] == groups[second]

    @functools.cached_property
    def _overlapping_pairs(self) -> Array:
        return self.origin.taxonomy.overlapping_pairs(self.vocabulary)

    def to_lists(self) -> list[list[Item]]:
        """Each basket as a sorted list of its items."""
        with collector_paused():
            return list(made_lists(self.offsets, self.codes, self.vocabulary.items))

    def matching(self, items: Item | Iterable[Item]) -> list[Any]:
        """The ids of the baskets that hold all of `items`, in order of first appearance.

        An id is a position from 0 if the data had none, and a tuple if it spans several columns.
        """
        codes = [self.vocabulary.code(item) for item in as_items(items)]
        known = [code for code in codes if code is not None]
        return self.ids_of(self.holding(known)) if len(known) == len(codes) else []

    def holding(self, codes: Iterable[int]) -> Array:
        """The positions of the baskets that hold every one of these item codes."""
        return self.lists.positions(rows_holding, list(codes), len(self.vocabulary))

    def ids_of(self, positions: Array) -> list[Any]:
        """The ids of the baskets at these positions."""
        return self.lists.ids_at(positions)


def as_transactions(data: Any) -> Transactions:
    """`data` if it is `Transactions` already, otherwise the baskets in its lists."""
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(
            f"{data} is a path; read it with Transactions.read (one basket a line) or "
            "Transactions.from_long (one row per item bought)."
        )
    return data if isinstance(data, Transactions) else Transactions.from_lists(data)


def _n_without_customer(part: Lists) -> int:
    return int(np.sum(part.owners == 0))


def _coded_lists(baskets: Iterable[Iterable[Item]]) -> tuple[Lists, Vocabulary]:
    vocabulary, codes, offsets = Vocabulary.of_lists(baskets)
    return Lists(offsets, codes), vocabulary
