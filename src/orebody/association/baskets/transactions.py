"""Baskets of items, from whatever form they come in."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import is_bag, is_dask, scaled
from orebody._base.text import counted
from orebody.association.baskets.attributes import (
    DEFAULT_BINS,
    BinsArgument,
    Reading,
    learn_attributes,
)
from orebody.association.baskets.files import read_baskets
from orebody.association.baskets.onehot import present_cells
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.tidying import tidied
from orebody.association.itemsets.counting import count_itemsets
from orebody.distributed.data.inputs import in_parts
from orebody.patterns.grouping import grouped
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.rows import LongColumns, coded_items, numbered_ids, tally_notes
from orebody.patterns.store import PatternStore
from orebody.patterns.vocabulary import Item, Vocabulary, as_items, flattened
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table


class Transactions:
    """Baskets, each a set of items. Make them with `from_lists`, `from_long` and the like.

    Attributes
    ----------
    offsets, codes
        Basket b holds the items `codes[offsets[b]:offsets[b + 1]]`, rising and without repeats.
    vocabulary
        The item that each code stands for.
    item_counts
        How many baskets hold each of `items`.
    ids
        A frame with each basket's id, or None where baskets are known by their position.
    notes
        Sentences on what was left out or merged.
    origin
        How a table became these baskets, so that rules can read another in the same way.
    """

    origin: Origin = Origin()

    def __init__(
        self,
        offsets: Array,
        codes: Array,
        vocabulary: Vocabulary,
        ids: pl.DataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        """Take baskets laid end to end. Their codes may come in any order, and may repeat."""
        self.offsets, self.codes, self.item_counts = tidied(offsets, codes, len(vocabulary))
        self.vocabulary, self.ids, self.notes = vocabulary, ids, list(notes)

    @classmethod
    def from_pairs(
        cls,
        baskets: Array,
        codes: Array,
        n_baskets: int,
        vocabulary: Vocabulary,
        ids: pl.DataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> Self:
        """Baskets from arrays that say "basket `baskets[i]` holds the item `codes[i]`"."""
        in_range = not len(baskets) or 0 <= np.min(baskets) <= np.max(baskets) < n_baskets
        if len(baskets) != len(codes) or not in_range:
            raise InputError(f"Each code needs a basket's number, from 0 and below {n_baskets:,}.")
        return cls(*grouped(baskets, n_baskets, codes), vocabulary, ids, notes)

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
            return scaled().baskets_of_lists(baskets)
        is_matrix = hasattr(baskets, "tocsr") or _is_flags(baskets) or is_dask(baskets)
        if hasattr(baskets, "columns") or is_matrix:
            raise InputError(
                f"Expected lists of items, not a {type(baskets).__name__}. Use "
                "Transactions.from_long for a row per item bought, from_onehot for a column per "
                "item, or from_table for an ordinary table."
            )
        vocabulary, codes, offsets = Vocabulary.of_lists(baskets)
        return cls(offsets, codes, vocabulary)

    @classmethod
    def from_long(
        cls,
        table: Any,
        transaction: str | Sequence[str],
        item: str,
        quantity: str | None = None,
        *,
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
        exact_text
            Keep items apart that differ only in letter case or outer spaces.
        """
        if in_parts(table):
            return scaled().baskets_of_rows(table, (transaction, item, quantity), exact_text)
        source = open_table(table)
        columns = LongColumns.of(source, transaction, item, quantity)
        rows, tallies = columns.usable(columns.read(source))
        baskets, ids = numbered_ids(rows[list(columns.ids)])
        vocabulary, codes, merged = coded_items(rows[columns.item], exact_text)
        notes = [*source.notes, *tally_notes(tallies), *merged]
        data = cls.from_pairs(baskets, codes, ids.height, vocabulary, ids, notes)
        data.origin = Origin("long", *columns[:3])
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
        if in_parts(table_or_sparse):
            return scaled().baskets_of_flags(table_or_sparse, items, transaction)
        cells = present_cells(table_or_sparse, transaction)
        names = cells.names if items is None else flattened([items])[1]
        vocabulary, codes = Vocabulary.of_values(names)
        if not len(names) == len(vocabulary) == len(cells.names):
            raise InputError(f"items must hold {len(cells.names):,} different names, one a column.")
        data = cls(cells.offsets, codes.take(cells.columns), vocabulary, cells.ids, cells.notes)
        data.origin = Origin("onehot", () if cells.ids is None else tuple(cells.ids.columns))
        return data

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

        A gap gives no item. Ids, free text and timestamps are left out, and named in `notes`.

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
        how = Reading(bins, binning, merge_intervals, exact_text)
        if in_parts(table):
            return scaled().baskets_of_table(table, how, columns, exclude, n_jobs)
        found = learn_attributes(open_table(table), how, columns, exclude, n_jobs)
        vocabulary = found.vocabulary()
        data = cls(*found.baskets(vocabulary), vocabulary, notes=found.notes)
        data.origin = Origin("table", attributes=tuple(found.attributes))
        return data

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        separator: str | None = None,
        encoding: str | None = None,
        header: bool | int | None = None,
        exact_text: bool = False,
    ) -> Self:
        """Baskets from a file, also gzipped, with one basket a line.

        Parameters
        ----------
        path
            A FIMI file, whose items are parted by spaces, or a CSV file with lines of any length.
        separator, encoding, header
            As for `read_table`; by default they are worked out.
        exact_text
            Keep a CSV file's items apart that differ only in letter case or outer spaces.
        """
        options = ReadOptions(separator=separator, encoding=encoding, header=header)
        if in_parts(path):
            return scaled().baskets_of_files(path, options, exact_text)
        offsets, codes, vocabulary, notes = read_baskets(path, options, exact_text)
        return cls(offsets, codes, vocabulary, notes=notes)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Transactions: {counted(len(self), 'basket')}, {counted(len(self.items), 'item')}>"

    @property
    def items(self) -> list[Item]:
        """The distinct items, in sorted order."""
        return list(self.vocabulary.items)

    def highest_count(self, required: Array) -> int:
        """A count that no itemset with the `required` item codes exceeds."""
        counts = self.item_counts
        return int(counts[required].min() if len(required) else counts.max(initial=0))

    def count(self, store: PatternStore, n_jobs: int | None = None) -> Array:
        """How many baskets hold the itemset of each node of `store`."""
        return count_itemsets(store, self.offsets, self.codes, n_jobs)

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
        wanted = np.zeros(len(self.vocabulary), np.bool_)
        wanted[list(codes)] = True
        hits = np.searchsorted(self.offsets, np.flatnonzero(wanted[self.codes]), side="right") - 1
        return np.flatnonzero(np.bincount(hits, minlength=len(self)) == wanted.sum())

    def ids_of(self, positions: Array) -> list[Any]:
        """The ids of the baskets at these positions."""
        if self.ids is None:
            return positions.tolist()
        found = self.ids[positions]
        return found.rows() if found.width > 1 else found.to_series().to_list()


def as_transactions(data: Any) -> Transactions:
    """`data` if it is `Transactions` already, otherwise the baskets in its lists."""
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(
            f"{data} is a path; read it with Transactions.read (one basket a line) or "
            "Transactions.from_long (one row per item bought)."
        )
    return data if isinstance(data, Transactions) else Transactions.from_lists(data)


def _is_flags(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype == np.bool_
