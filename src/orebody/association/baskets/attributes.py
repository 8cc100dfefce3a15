"""The columns of an ordinary table as items: `sex=F`, `age=[30, 40)`.

With merged intervals (Srikant and Agrawal, 1996) a row holds an item for every run of adjacent bins
around its value, short of the whole range, so a pattern that straddles an edge is still found.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody.columns.categories import UNSEEN
from orebody.columns.discretize import MOST_BINS, Bins
from orebody.columns.encoding import Encoding
from orebody.patterns.parts.lists import Lists
from orebody.patterns.rows import Tallies
from orebody.patterns.vocabulary import Item, Vocabulary
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

MOST_MERGED_BINS = 50
OTHER = "(any other)"


@dataclass(frozen=True)
class BasketAttribute(Encoding):
    """One column's way to items: its levels, or else its bins."""

    bins: Bins | None = None
    merged: bool = False

    def runs(self) -> list[tuple[int, int]]:
        """The first and last level or bin of each item."""
        n = len(self.levels if self.bins is None else self.bins)
        widths = range(max(1, n - 1) if self.merged else 1)
        return [(first, first + width) for width in widths for first in range(n - width)]

    def labels(self) -> list[str]:
        if self.bins is None:
            return [f"{self.name}={category}" for category in self.levels]
        return [f"{self.name}={self.bins.label(*run)}" for run in self.runs()]

    def codes(self, source: Source) -> tuple[Array, Tallies]:
        """Each row's level or bin in another table, negative for none, and the unfamiliar ones."""
        column, is_pooled = self.read(source), self.unseen is not None
        if self.bins is None:
            levels, beyond = self.encode(column), 0
            # With nothing but the pooled level, no rule uses the column.
            levels, unknown = self.impute(levels), (levels == UNSEEN) & (self.unseen != 0)
        else:
            numbers = exact_numbers(source, column)
            levels = self.bins.assign(numbers)
            unknown = (levels < 0) & ~np.isnan(numbers)
            outside = (numbers < self.bins.lows[0]) | (numbers > self.bins.highs[-1])
            beyond = int((outside & ~unknown).sum())
        kind = "rare or new" if is_pooled else "new"
        return levels, {
            (f"In {self.name!r},", f"held a {kind} value, which no rule uses"): int(unknown.sum()),
            (f"In {self.name!r},", "lay beyond the bins and joined the nearest"): beyond,
        }

    def limited_to(self, items: Container[Item]) -> Self:
        """This attribute with the categories that are not among `items` pooled, and unnamed."""
        kept = [c for c in self.levels if c != OTHER and f"{self.name}={c}" in items]
        if len(kept) == len(self.levels):
            return self
        return replace(self, levels=[*kept, OTHER], unseen=len(kept))

    def codes_by_level(self, vocabulary: Vocabulary) -> Array:
        """A row of item codes for each level, padded with -1, and a last row for no level."""
        runs = self.runs()
        held: list[list[int]] = [[] for _ in range(max(last for _, last in runs) + 2)]
        for (first, last), label in zip(runs, self.labels(), strict=True):
            if (code := vocabulary.code(label)) is not None:
                for level in range(first, last + 1):
                    held[level].append(code)
        width = max(map(len, held))
        return np.array([sorted(codes) + [-1] * (width - len(codes)) for codes in held], np.int32)

    def state(self) -> dict[str, Any]:
        fields = self.fields(levels="categories", exact_text="exact", fill=None, unseen=None)
        bins = None if self.bins is None else self.bins.state()
        return fields | {"bins": bins, "pooled": self.unseen is not None}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        bins = None if state["bins"] is None else Bins.from_state(state["bins"])
        name, categories = state["name"], list(state["categories"])
        most = MOST_MERGED_BINS if state["merged"] else MOST_BINS + 2
        sized = bool(categories) and not state["merged"] if bins is None else 0 < len(bins) <= most
        if not sized or not all(isinstance(text, str) for text in (name, *categories)):
            raise ValueError("a saved column is misshapen")
        format = ColumnFormat.from_json(state["format"])
        exact, merged, pooled = (bool(state.get(flag)) for flag in ("exact", "merged", "pooled"))
        unseen = len(categories) - 1 if pooled else None
        return cls(name, format, bins, merged, levels=categories, exact_text=exact, unseen=unseen)


@dataclass
class TableItems:
    """A table's attributes, each row's level in each, and what to tell the user."""

    n_rows: int
    attributes: list[BasketAttribute] = field(default_factory=list)
    levels: list[Array] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def vocabulary(self) -> Vocabulary:
        """The items that occur."""
        labels = []
        for attribute, levels in zip(self.attributes, self.levels, strict=True):
            runs = attribute.runs()
            below = np.cumsum(np.bincount(levels[levels >= 0] + 1, minlength=len(runs) + 1))
            occurs = (below[last + 1] > below[first] for first, last in runs)
            labels += [label for label, ok in zip(attribute.labels(), occurs, strict=True) if ok]
        column = pl.Series(labels, dtype=pl.String).sort()
        if len(twice := column.filter(column.is_duplicated())):
            raise InputError(f"Two columns both give the item {twice[0]!r}; rename one of them.")
        return Vocabulary(column, loose=not any(a.exact_text for a in self.attributes))

    def baskets(self, vocabulary: Vocabulary) -> tuple[Array, Array]:
        """The offsets and item codes of a basket for each row."""
        tables = [attribute.codes_by_level(vocabulary) for attribute in self.attributes]
        width = sum(table.shape[1] for table in tables)
        require_memory(9 * self.n_rows * width, "Making items", "Use fewer columns or bins.")
        cells, start = np.empty((self.n_rows, width), np.int32), 0
        # In order of their codes, the baskets need no sorting.
        pairs = sorted(zip(tables, self.levels, strict=True), key=lambda p: p[0].max(initial=0))
        for table, levels in pairs:
            cells[:, start : start + table.shape[1]] = table.take(np.maximum(levels, -1), axis=0)
            start += table.shape[1]
        present = cells >= 0
        return np.append(0, np.cumsum(present.sum(axis=1))), cells[present]


def read_attributes(
    source: Source, attributes: list[BasketAttribute], vocabulary: Vocabulary
) -> tuple[Lists, Tallies]:
    """The baskets of another table, cut as the first one was."""
    read = [attribute.codes(source) for attribute in attributes]
    found = TableItems(source.height, attributes, [levels for levels, _ in read])
    return Lists(*found.baskets(vocabulary)), {why: n for _, own in read for why, n in own.items()}


def columns_of_items(attributes: Sequence[BasketAttribute], vocabulary: Vocabulary) -> Array:
    """For each item, the number of the attribute that it comes from."""
    column_of = {label: n for n, one in enumerate(attributes) for label in one.labels()}
    return np.array([column_of[str(item)] for item in vocabulary.items], np.int32)


def exact_numbers(source: Source, column: pl.Series) -> Array:
    """By way of text, a float32 0.7 stays 0.7, and so on the right side of an edge at 0.7."""
    cells = source.cells(column.name) if source.stored else column
    exact = cells.cast(pl.String) if cells.dtype == pl.Float32 else column
    return exact.cast(pl.Float64).to_numpy()
