"""mlxtend's `null_values=True`: a row with a missing cell does not count for or against its item.

The measures are those of Ragel and Crémilleux (1998), as mlxtend defines them.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from orebody._base.arrays import Array
from orebody.association.baskets.transactions import Transactions
from orebody.compat.onehot_frames import present_and_missing
from orebody.patterns.store import merged_paths
from orebody.patterns.vocabulary import flattened

Columns = Collection[int]


class IncompleteFrame:
    """Counts the rows in which some columns are present and others are at least known."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.present, self.missing = present_and_missing(frame)
        self._baskets = Transactions.from_onehot(np.hstack([self.present, ~self.missing]))

    def count(self, conditions: Iterable[tuple[Columns, Columns]]) -> Array:
        """For each pair of present columns and known columns, the rows that fit."""
        width = self.present.shape[1]
        paths = [[*present, *(width + column for column in known)] for present, known in conditions]
        offsets, codes = flattened(paths)
        store = merged_paths(offsets, np.array(codes, np.int32))
        return self._baskets.count(store)[store.rows]

    def known(self, itemsets: Iterable[Columns]) -> Array:
        return self.count(((), itemset) for itemset in itemsets)

    def supports(self, itemsets: Sequence[Columns]) -> Array:
        """Each itemset's share of the rows in which all its items are known."""
        present = self.count((itemset, ()) for itemset in itemsets)
        return present / np.maximum(self.known(itemsets), 1)

    def confidences(self, lefts: Sequence[Columns], rights: Sequence[Columns]) -> Array:
        """Each rule's confidence among the rows in which its consequent is known."""
        sides = list(zip(lefts, rights, strict=True))
        return self.count(([*left, *right], ()) for left, right in sides) / self.count(sides)
