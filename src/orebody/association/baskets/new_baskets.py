"""Fresh data as baskets in the item codes of existing rules."""

import os
import warnings
from collections.abc import Collection, Iterable
from operator import itemgetter
from typing import Any

import numpy as np

from orebody._base.errors import InputError, OrebodyWarning
from orebody._base.parallel.scale_out import InParts
from orebody._base.text import listed
from orebody.association.baskets.attributes import read_attributes
from orebody.association.baskets.origin import InputFile, Origin
from orebody.association.baskets.products import Taxonomy, with_levels
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.distributed.data.inputs import InputTable, open_input
from orebody.patterns.rows import tally_notes
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.tables.source import Source

UNKNOWN_ITEMS = "Ignored the items that the model does not know"


def as_one_basket(data: Any, vocabulary: Vocabulary) -> tuple[list[int] | None, Any]:
    """The known item codes of `data` if it is a single basket, else None; and `data`, unspent."""
    if isinstance(data, Transactions | os.PathLike) or is_table(data) or _is_matrix(data):
        return None, data
    if isinstance(data, str) and vocabulary.code(data) is None and os.path.isfile(data):  # noqa: PTH113
        return None, data
    items = as_items(data)
    if items and isinstance(items[0], Iterable) and not isinstance(items[0], str):
        return None, items
    return [code for code in map(vocabulary.code, items) if code is not None], items


def new_baskets(
    data: Any, origin: Origin, vocabulary: Vocabulary, needed: Collection[int]
) -> Transactions:
    """Read `data` as `origin` describes, dropping items that `vocabulary` lacks.

    An ordinary table must have the columns of the `needed` item codes; the rest are optional.
    """
    exact = not vocabulary.loose
    is_tabular = is_table(data) or _is_path(data)
    if origin.form == "table" and is_tabular:
        return _cut_alike(open_input(data), origin, vocabulary, needed)
    if isinstance(data, Transactions):
        _require_same_bins(data.origin, origin)
    elif origin.form == "long" and is_tabular:
        data = _order_lines(open_input(data), origin, exact)
    elif origin.form == "onehot" and (is_tabular or _is_matrix(data)):
        data = Transactions.from_onehot(data, transaction=next(iter(origin.transaction), None))
    elif _is_path(data):
        data = Transactions.read(data, exact_text=exact)
    return _recoded(as_transactions(data), vocabulary, origin.taxonomy)


def is_table(data: Any) -> bool:
    return isinstance(data, Source | InParts) or hasattr(data, "columns")


def _is_matrix(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 2


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _order_lines(table: InputTable, origin: Origin, exact_text: bool) -> Transactions:
    """The customer and the value are read only if this table has them."""
    has_column = table.outline.find
    return Transactions.from_long(
        table,
        origin.transaction,
        str(origin.item),
        origin.quantity,
        customer=origin.customer and has_column(origin.customer),
        value=origin.value if all(map(has_column, origin.value)) else None,
        item_separator=origin.item_separator,
        exact_text=exact_text,
    )


def _cut_alike(
    table: InputTable, origin: Origin, vocabulary: Vocabulary, needed: Collection[int]
) -> Transactions:
    labels = set(vocabulary.decode(needed))
    attributes = [
        attribute
        for attribute in origin.attributes
        if table.outline.find(attribute.name) or not labels.isdisjoint(attribute.labels())
    ]
    parts = table.parts.map(read_attributes, attributes, vocabulary).keep()
    notes = tally_notes(*parts.collect(itemgetter(1)))
    return Transactions.from_parts(
        parts.map(itemgetter(0)), vocabulary, table.notes + notes, origin, InputFile.of_table(table)
    )


def _require_same_bins(new: Origin, old: Origin) -> None:
    """Bins learnt from other rows would match none of the rules' items."""
    bins = {one.name: one.bins for one in old.attributes if one.bins is not None}
    for attribute in new.attributes:
        known, fresh = bins.get(attribute.name), attribute.bins
        if known is None or fresh is None or not (known.stretches or fresh.stretches):
            continue
        if not (np.array_equal(known.lows, fresh.lows) and known.highs[-1] == fresh.highs[-1]):
            raise InputError(
                f"These baskets cut {attribute.name!r} into other bins than the model uses; "
                "pass the table itself, and it is cut as the first one was."
            )


def _recoded(baskets: Transactions, vocabulary: Vocabulary, taxonomy: Taxonomy) -> Transactions:
    if baskets.vocabulary is vocabulary:
        return baskets
    items, notes = baskets.vocabulary.items, list(baskets.notes)
    # Levels that the baskets have already would count their money twice.
    codes = (Taxonomy() if baskets.origin.has_levels else taxonomy).code_table(items, vocabulary)
    if unknown := baskets.vocabulary.decode(np.flatnonzero(codes.max(axis=1) < 0)):
        notes.append(f"{UNKNOWN_ITEMS}: {listed(map(repr, unknown), 5)}.")
        if len(unknown) == len(items) > 1:
            warnings.warn(f"The model knows no item of this data. {notes[-1]}", OrebodyWarning, 5)
    parts = baskets.lists.parts.map(with_levels, codes)
    return Transactions.from_parts(parts, vocabulary, notes, baskets.origin, baskets.file)
