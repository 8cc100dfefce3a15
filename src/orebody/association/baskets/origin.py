"""How a table became baskets."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.files import PathLike, file_name, input_files
from orebody.association.baskets.attributes import BasketAttribute, columns_of_items
from orebody.association.baskets.products import Taxonomy
from orebody.distributed.data.inputs import InputTable
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.options import WriteOptions


class InputFile(NamedTuple):
    """The name of the file that baskets came from, and how to write their results."""

    name: str = ""
    write_options: WriteOptions = WriteOptions(joins_lists=True)

    @classmethod
    def of_table(cls, table: InputTable) -> Self:
        return cls(table.name, replace(table.outline.write_options, joins_lists=True))

    @classmethod
    def of_path(cls, path: PathLike) -> Self:
        return cls(file_name(path), WriteOptions(input_files(path), joins_lists=True))


@dataclass(frozen=True)
class Origin:
    """The constructor of `Transactions` that was used, and the columns that it read."""

    form: str = "lists"  # Or "long", "onehot", "table". A basket file counts as lists.
    transaction: tuple[str, ...] = ()
    item: str | None = None
    quantity: str | None = None
    attributes: tuple[BasketAttribute, ...] = ()
    item_separator: str = ""
    customer: str | None = None
    value: tuple[str, ...] = ()
    taxonomy: Taxonomy = field(default_factory=Taxonomy)

    @property
    def has_merged_intervals(self) -> bool:
        return any(attribute.merged for attribute in self.attributes)

    @property
    def has_levels(self) -> bool:
        return bool(self.taxonomy.levels_by_key)

    def groups(self, vocabulary: Vocabulary) -> Array:
        """A number for each item, shared by the items of one column of an ordinary table."""
        if self.form != "table":
            return np.arange(len(vocabulary), dtype=np.int32)
        columns = columns_of_items(self.attributes, vocabulary)
        return np.unique(columns, return_inverse=True)[1].astype(np.int32)

    def state(self) -> dict[str, Any]:
        attributes = [attribute.state() for attribute in self.attributes]
        taxonomy = {"levels_by_key": self.taxonomy.levels_by_key, "exact": self.taxonomy.exact}
        return {**vars(self), "attributes": attributes, "taxonomy": taxonomy}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        form, transaction = state["form"], tuple(state["transaction"])
        item, quantity = state["item"], state["quantity"]
        customer, value = state["customer"], tuple(state["value"])
        levels = {key: tuple(own) for key, own in dict(state["taxonomy"]["levels_by_key"]).items()}
        names = [*transaction, *value, *itertools.chain(*levels.values())]
        names += [name for name in (item, quantity, customer) if name is not None]
        known = form in ("lists", "onehot", "table") or (form == "long" and transaction and item)
        if not known or not all(isinstance(name, str) for name in names):
            raise ValueError("the saved origin of the baskets is misshapen")
        attributes = tuple(map(BasketAttribute.from_state, state["attributes"]))
        columns = transaction, item, quantity, attributes, str(state["item_separator"])
        return cls(
            form, *columns, customer, value, Taxonomy(levels, bool(state["taxonomy"]["exact"]))
        )
