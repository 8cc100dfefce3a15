"""Fresh data as baskets in the item codes of existing rules."""

import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from orebody._base.errors import InputError, OrebodyWarning
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.text import counted, listed
from orebody.association.baskets.attributes import read_attributes
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.tables.source import Source, open_table

_IN_PARTS = "To recommend for such baskets, save the rules and run `orebody apply`."


def as_one_basket(data: Any, vocabulary: Vocabulary) -> tuple[list[int] | None, Any]:
    """The known item codes of `data` if it is a single basket, else None; and `data`, unspent."""
    if isinstance(data, Transactions | os.PathLike) or _is_table(data) or _is_matrix(data):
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
    refuse_parts(data, "Using rules on new baskets", _IN_PARTS)
    if origin.form == "table" and (_is_table(data) or _is_path(data)):
        return _cut_alike(open_table(data), origin, vocabulary, needed)
    baskets = _read(data, origin, exact_text=not vocabulary.loose)
    if not baskets.lists.in_memory:
        raise InputError(f"These baskets are too many to hold at once. {_IN_PARTS}")
    _require_same_bins(baskets.origin, origin)
    return _recoded(baskets, vocabulary)


def _is_table(data: Any) -> bool:
    return isinstance(data, Source) or hasattr(data, "columns")


def _is_matrix(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 2


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _read(data: Any, origin: Origin, exact_text: bool) -> Transactions:
    if isinstance(data, Transactions):
        return data
    tabular = _is_table(data) or _is_path(data)
    if origin.form == "long" and tabular:
        columns = origin.transaction, str(origin.item), origin.quantity
        return Transactions.from_long(
            data, *columns, item_separator=origin.item_separator, exact_text=exact_text
        )
    if origin.form == "onehot" and (tabular or _is_matrix(data)):
        return Transactions.from_onehot(data, transaction=next(iter(origin.transaction), None))
    if _is_path(data):
        return Transactions.read(data, exact_text=exact_text)
    return Transactions.from_lists(data)


def _cut_alike(
    source: Source, origin: Origin, vocabulary: Vocabulary, needed: Collection[int]
) -> Transactions:
    labels = set(vocabulary.decode(needed))
    attributes = [
        attribute
        for attribute in origin.attributes
        if source.find(attribute.name) or not labels.isdisjoint(attribute.labels())
    ]
    found = read_attributes(source, attributes)
    return Transactions(*found.baskets(vocabulary), vocabulary, notes=found.notes)


def _require_same_bins(new: Origin, old: Origin) -> None:
    """Bins learnt from other rows would match none of the rules' items."""
    bins = {one.name: one.bins for one in old.attributes if one.bins is not None}
    for attribute in new.attributes:
        known, fresh = bins.get(attribute.name), attribute.bins
        if known is None or fresh is None or not (known.stretches or fresh.stretches):
            continue
        if not (np.array_equal(known.lows, fresh.lows) and known.highs[-1] == fresh.highs[-1]):
            raise InputError(
                f"These baskets cut {attribute.name!r} into other bins than the rules use; "
                "pass the table itself, and it is cut as the first one was."
            )


def _recoded(baskets: Transactions, vocabulary: Vocabulary) -> Transactions:
    if baskets.vocabulary is vocabulary:
        return baskets
    items = baskets.vocabulary.items
    found = [vocabulary.code(item) for item in items]
    codes = np.array([-1 if code is None else code for code in found], np.int32)[baskets.codes]
    offsets, notes = baskets.offsets, list(baskets.notes)
    if unknown := [item for item, code in zip(items, found, strict=True) if code is None]:
        offsets = offsets - np.searchsorted(np.flatnonzero(codes < 0), offsets)
        codes = codes[codes >= 0]
        notes.append(
            f"Ignored {counted(len(unknown), 'item')} not seen when the rules were found: "
            f"{listed(map(repr, unknown), 5)}."
        )
        if len(unknown) == len(items) > 1:
            warnings.warn(f"The rules know no item of this data. {notes[-1]}", OrebodyWarning, 5)
    return Transactions(offsets, codes, vocabulary, baskets.ids, notes)
