"""What a table says about each item: its name, and the levels above it, such as its department.

Levels are mined as items that a basket holds with each product (Srikant and Agrawal, 1995).
"""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.columns.column_names import name_words
from orebody.distributed.data.inputs import InputTable, open_input
from orebody.patterns.parts.lists import Lists
from orebody.patterns.vocabulary import Item, Vocabulary
from orebody.tables.source import Source

_NAMING_WORDS = {"description", "desc", "name", "title", "label"}


@dataclass(frozen=True)
class Taxonomy:
    """The levels above each product, as items. Unless it is `exact`, letter case is ignored."""

    levels_by_key: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exact: bool = False

    def levels(self, item: Item) -> tuple[str, ...]:
        return self.levels_by_key.get(_key(item, self.exact), ())

    def levels_above(self, item: Item) -> Sequence[str]:
        """Those of a product or, for a level, the wider ones that share a product with it."""
        return self._wider_levels.get(item) or self.levels(item)

    @functools.cached_property
    def _wider_levels(self) -> dict[Item, list[str]]:
        sizes = Counter(itertools.chain(*self.levels_by_key.values()))
        rows = set(self.levels_by_key.values())
        wider: dict[Item, list[str]] = {}
        for low, high in sorted({pair for row in rows for pair in itertools.permutations(row, 2)}):
            if (sizes[low], low) < (sizes[high], high):
                wider.setdefault(low, []).append(high)
        return wider

    def extend(self, sold: Vocabulary) -> Vocabulary:
        """The items that were sold, and their levels."""
        items = {*sold.items, *itertools.chain(*map(self.levels, sold.items))}
        vocabulary = Vocabulary.of_values(list(items))[0]
        vocabulary.loose = sold.loose
        return vocabulary

    def with_items_under(self, codes: Array, vocabulary: Vocabulary) -> Array:
        """These item codes, and those of the items under any level among them."""
        if not (len(codes) and self.levels_by_key):
            return codes
        named = set(vocabulary.decode(codes))
        under = [not named.isdisjoint([i, *self.levels_above(i)]) for i in vocabulary.items]
        return np.flatnonzero(under).astype(np.int32)

    def code_table(self, items: Sequence[Item], vocabulary: Vocabulary) -> Array:
        """A row for each of `items`: its code and those of its levels, with -1 for none."""
        rows = [(item, *self.levels(item)) for item in items]
        table = np.full((len(rows), max(map(len, rows), default=1)), -1, np.int32)
        for place, column in enumerate(itertools.zip_longest(*rows)):
            codes = {item: vocabulary.code(item) for item in {*column} - {None}}
            table[:, place] = [-1 if (code := codes.get(i)) is None else code for i in column]
        return table

    def overlapping_pairs(self, vocabulary: Vocabulary) -> Array:
        """`a << 32 | b`, sorted, for the codes of each two items that one product gives."""
        table = self.code_table(vocabulary.items, vocabulary).astype(np.int64)
        columns = itertools.permutations(table.T, 2)
        pairs = [(a << 32 | b)[np.minimum(a, b) >= 0] for a, b in columns]
        return np.unique(np.concatenate([np.empty(0, np.int64), *pairs]))


class Catalogue(NamedTuple):
    descriptions: dict[Item, str]
    taxonomy: Taxonomy
    notes: list[str]


def read_catalogue(
    sales: InputTable, products: Any, item: str, levels: Any, describe: str | None, sold: Vocabulary
) -> Catalogue:
    """The names and levels of the `sold` items, from `products` or else from the sales."""
    if products is None and levels is None and describe is None:
        return Catalogue({}, Taxonomy(), [])
    lookup, exact = sales if products is None else open_input(products), not sold.loose
    levels, notes = lookup.outline.resolve_all(levels), []
    key = lookup.outline.resolve(item)
    if key in levels:
        raise InputError(f"levels names {key!r}, which is the item itself; leave it out.")
    if describe is None and products is not None:
        describe = naming_column(lookup.outline, key)
        describe = describe or _most_varied(lookup.outline, [key, *levels])
    texts: dict[str, str] = {}
    if describe is not None:
        is_in_sales = sales.outline.find(describe) and not lookup.outline.find(describe)
        texts = _commonest_texts(sales if is_in_sales else lookup, item, describe, exact)
    by_key: dict[str, tuple[str, ...]] = {}
    for level in levels:
        for product, text in _commonest_texts(lookup, key, level, exact).items():
            by_key[product] = (*by_key.get(product, ()), f"{level}={text}")
    keys = {item: _key(item, exact) for item in sold.items}
    if products is not None:
        n_unlisted = sum(key not in texts and key not in by_key for key in keys.values())
        if n_unlisted == len(keys) > 0:
            raise InputError(f"products says nothing of any item that was sold; check its {key!r}.")
        if n_unlisted:
            notes.append(f"The product lookup says nothing of {counted(n_unlisted, 'item')}.")
    descriptions = {item: texts[key] for item, key in keys.items() if key in texts}
    return Catalogue(descriptions, Taxonomy(by_key, exact), notes)


def naming_column(source: Source, item: str) -> str | None:
    """A column other than `item` that is called something like "Description"."""
    named = (name for name in source.names if _NAMING_WORDS & {*name_words(name)[-1:]})
    return next((name for name in named if name != item), None)


def with_levels(part: Lists, code_table: Array) -> Lists:
    """The baskets with each item replaced by its row of `Taxonomy.code_table`."""
    if (width := code_table.shape[1]) > 1:
        cells = (part.codes[:, None] * width + np.arange(width, dtype=np.int32)).ravel()
        values = None if part.values is None else part.values.repeat(width)
        part = part._replace(offsets=part.offsets * width, codes=cells, values=values)
    return part.recoded(code_table.ravel())


def _key(item: Item, exact: bool) -> str:
    return str(item).strip() if exact else str(item).strip().lower()


def _most_varied(source: Source, taken: list[str]) -> str | None:
    columns = (source.column(name) for name in source.names if name not in taken)
    variety = {column.name: column.n_unique() for column in columns if column.dtype == pl.String}
    return max(variety, key=variety.__getitem__, default=None)


def _commonest_texts(table: InputTable, item: str, column: str, exact: bool) -> dict[str, str]:
    names = table.outline.resolve(item), table.outline.resolve(column)
    pairs = pl.concat(table.parts.collect(_text_counts, *names))
    pairs = pairs.with_columns(pl.col("item") if exact else pl.col("item").str.to_lowercase())
    totals = pairs.group_by("item", "text").sum().sort("len", "text", descending=[False, True])
    return dict(totals.drop("len").iter_rows())  # The last of an item's rows stands.


def _text_counts(part: Source, item: str, column: str) -> pl.DataFrame:
    pairs = pl.DataFrame({"item": part.text(item), "text": part.text(column)}).drop_nulls()
    return pairs.group_by(pl.all()).len().with_columns(pl.col("item", "text").str.strip_chars())
