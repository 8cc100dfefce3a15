"""How a table became baskets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody.association.baskets.attributes import Attribute, columns_of_items
from orebody.patterns.vocabulary import Vocabulary


@dataclass(frozen=True)
class Origin:
    """The constructor of `Transactions` that was used, and the columns that it read."""

    form: str = "lists"  # Or "long", "onehot", "table". A basket file counts as lists.
    transaction: tuple[str, ...] = ()
    item: str | None = None
    quantity: str | None = None
    attributes: tuple[Attribute, ...] = ()
    item_separator: str = ""

    @property
    def has_merged_intervals(self) -> bool:
        return any(attribute.merged for attribute in self.attributes)

    def groups(self, vocabulary: Vocabulary) -> Array:
        """A number for each item, shared by the items of one column of an ordinary table."""
        if self.form != "table":
            return np.arange(len(vocabulary), dtype=np.int32)
        columns = columns_of_items(self.attributes, vocabulary)
        return np.unique(columns, return_inverse=True)[1].astype(np.int32)

    def state(self) -> dict[str, Any]:
        return {**vars(self), "attributes": [attribute.state() for attribute in self.attributes]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        form, transaction = state["form"], tuple(state["transaction"])
        item, quantity = state["item"], state["quantity"]
        names = [*transaction, *(name for name in (item, quantity) if name is not None)]
        known = form in ("lists", "onehot", "table") or (form == "long" and transaction and item)
        if not known or not all(isinstance(name, str) for name in names):
            raise ValueError("the saved origin of the baskets is misshapen")
        attributes = tuple(map(Attribute.from_state, state["attributes"]))
        return cls(form, transaction, item, quantity, attributes, str(state["item_separator"]))
