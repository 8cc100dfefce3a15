"""Rules in arrays: three nodes of a lattice each, from which sides and measures follow."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, real_number
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody._base.text import suggestion
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.lattice import with_subsets
from orebody.association.itemsets.null_model import NullModel
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT, WHOLE
from orebody.patterns.measures import MEASURES, RuleCounts, log_p_value, measures
from orebody.patterns.sorted_paths import itemset_column
from orebody.patterns.store import ROOT, PatternStore, keep_nodes
from orebody.patterns.vocabulary import Vocabulary

# Measures that need more than a rule's counts, with the total of `Transactions` that each needs.
_FURTHER = {
    "adjusted_lift": "",
    "customers": "customers",
    "revenue": "revenue",
    "extra_revenue": "revenue",
}
RULE_MEASURES = (*MEASURES, *_FURTHER)
SIDES = {"antecedent": ANTECEDENT, "consequent": CONSEQUENT}

_MEASURE_COST = 15
_LEAST_IS_BEST = ("p_value", "imbalance_ratio")


class RuleTable(NamedTuple):
    store: PatternStore  # Canonical, with every subset of every rule's items.
    nodes: Array  # A row for each rule: WHOLE, ANTECEDENT, CONSEQUENT.
    n_baskets: int
    null_model: NullModel | None = None
    totals: Mapping[str, Array] = {}  # Those of `Transactions.totals`, by node.

    @classmethod
    def of(cls, store: PatternStore, nodes: Array, data: Transactions, n_jobs: int | None) -> Self:
        """The rules of a store that was counted in `data`."""
        return cls(store, nodes, len(data), NullModel.of(data), data.totals(store, n_jobs))

    def select(self, rows: Array | slice) -> Self:
        if isinstance(rows, slice) or rows.dtype == np.bool_:
            return self._replace(nodes=np.ascontiguousarray(self.nodes[rows]))
        rows = rows.astype(np.intp, copy=False)
        return self._replace(nodes=self.nodes.take(rows, axis=0))  # Much quicker than indexing.

    def side(self, column: int) -> PatternStore:
        """The itemsets in one column of `nodes`, a row for each rule."""
        return self.store._replace(rows=np.ascontiguousarray(self.nodes[:, column]))

    def side_items(self, name: str, items: Vocabulary, n_jobs: int | None = None) -> pl.Series:
        """One of `SIDES` as a list column."""
        return itemset_column(name, self.side(SIDES[name]), items, n_jobs)

    def counts(self, rows: slice = slice(None), n_jobs: int | None = None) -> RuleCounts:
        both, left, right = self.store.counts.take(self.nodes[rows].T).astype(np.float64, "C")
        return RuleCounts(both, left, right, float(self.n_baskets), n_jobs)

    def measures(self, names: Sequence[str], n_jobs: int | None = None) -> list[Array]:
        """Each of `RULE_MEASURES` that is named, for every rule."""
        plain = [name for name in names if self.require(name) not in _FURTHER]
        found = dict(zip(plain, self._from_counts(plain, n_jobs), strict=True))
        return [found[name] if name in found else self._further(name) for name in names]

    def measure(self, name: str, n_jobs: int | None = None) -> Array:
        return self.measures([name], n_jobs)[0]

    def has(self, measure: str) -> bool:
        """Whether the baskets had the columns that a measure needs."""
        return _FURTHER.get(measure, "") in ("", *self.totals)

    def require(self, measure: str) -> str:
        if not self.has(one_of("measure", measure, RULE_MEASURES)):
            column = "customer" if measure == "customers" else "value"
            raise InputError(
                f"{measure!r} needs an order file that is read with {column}='COLUMN'."
            )
        return measure

    def within(self, keyword: str, bound: float, n_jobs: int | None) -> Array:
        """Whether each rule meets a limit such as `min_lift`."""
        end, _, name = keyword.partition("_")
        if end not in ("min", "max") or name not in RULE_MEASURES:
            known = [f"{end}_{name}" for end in ("min", "max") for name in RULE_MEASURES]
            raise InputError(f"filter has no condition {keyword!r}.{suggestion(keyword, known)}")
        values, bound = self.measure(name, n_jobs), real_number(keyword, bound, -np.inf)
        return values >= bound if end == "min" else values <= bound

    def _further(self, name: str) -> Array:
        if name in self.totals:
            totals = self.totals[name][self.nodes[:, WHOLE]]
            return totals.astype(np.int64) if name == "customers" else totals
        lifts = self.measure("lift")
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.null_model is not None:
                both, left, right = self.expected_counts(self.nodes.T)
                lifts *= left * right / (both * self.n_baskets)
            return lifts if name == "adjusted_lift" else self._further("revenue") * (1 - 1 / lifts)

    def expected_counts(self, nodes: Array, shuffle: str = "dealt") -> Array:
        """The counts of these nodes under the null model."""
        assert self.null_model is not None
        store, singles = self.store, self.store.parents == ROOT
        item_counts = np.bincount(store.items[singles], store.counts[singles])
        return self.null_model.expected_counts(store, nodes, item_counts, shuffle)

    def evidence_weights(self) -> Array:
        """By node, what one basket counts for: less than 1 where customers repeat (Kish, 1965)."""
        if "repeats" not in self.totals:
            return np.ones(len(self.store.counts))
        return np.maximum(self.store.counts, 1) / np.maximum(self.totals["repeats"], 1)

    def _from_counts(self, names: Sequence[str], n_jobs: int | None) -> list[Array]:
        """They are computed in runs of rows that stay in the cache."""
        n = len(self.nodes)
        columns = [np.empty(n, np.int64 if name == "count" else np.float64) for name in names]

        def fill(span: tuple[int, int]) -> None:
            counts = self.counts(rows := slice(*span), n_jobs=1)
            for column, values in zip(columns, measures(names, counts), strict=True):
                column[rows] = values

        cost = _MEASURE_COST * len(names)
        with Job("Measuring rules", n_jobs) as job:
            job.map(fill, spans(n, cost), n * cost)
        return columns

    def sort_keys(
        self, names: Sequence[str], n_jobs: int | None = None, descending: bool | None = None
    ) -> list[Array]:
        """For each measure, numbers whose greatest comes first; by default, that is the best."""
        keys = []
        for name in names:
            # The log of a p-value still differs where that has rounded to zero.
            is_log = name == "p_value"
            key = log_p_value(self.counts(n_jobs=n_jobs)) if is_log else self.measure(name, n_jobs)
            falling = name not in _LEAST_IS_BEST if descending is None else descending
            keys.append(key if falling else -key)
        return keys

    def subsets(self) -> Array:
        """A mask of the nodes that are subsets of some rule's items."""
        return with_subsets(self.store, self.nodes[:, WHOLE])

    def trimmed(self) -> Self:
        """The same rules, with no itemsets but the subsets of theirs."""
        kept = self.subsets()
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        store, totals = keep_nodes(self.store, kept), {k: v[kept] for k, v in self.totals.items()}
        return self._replace(store=store, nodes=numbers[self.nodes], totals=totals)
