"""From baskets to a table of rules, at a count that is given or chosen to be readable."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.memory import require_memory
from orebody._base.text import percent
from orebody._base.trace import Trace
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.algorithms import ANY_LENGTH, Request
from orebody.association.itemsets.frequent import frequent_itemsets
from orebody.association.itemsets.lattice import canonical_store
from orebody.association.itemsets.mining import mine
from orebody.association.rules.redundancy import are_redundant
from orebody.association.rules.splitting import WHOLE, Criteria, split_itemsets
from orebody.association.rules.table import RuleTable
from orebody.association.rules.targeted import subsets_around
from orebody.patterns.limits import (
    MAX_RESULTS,
    MOST_NODES,
    TooManyResults,
    automatic_count,
    too_many,
)
from orebody.patterns.ranking import greatest_first
from orebody.patterns.store import PatternStore, keep_nodes

_FLOOD = 3000
_MANY_ITEMSETS = 1_000_000
_BYTES_AN_ITEMSET = 80


@dataclass(frozen=True)
class RuleMiner:
    baskets: Transactions
    criteria: Criteria
    max_len: int | None
    algorithm: str
    n_jobs: int | None
    without: Array

    def itemsets(
        self, count: int, limit: int, explain: bool = False
    ) -> tuple[PatternStore, Trace | None]:
        try:
            if not explain:
                return self._mined(count, limit), None
            found = frequent_itemsets(
                self.baskets,
                min_count=count,
                algorithm=self.algorithm,
                max_len=self.max_len,
                max_results=limit,
                without=self.baskets.vocabulary.decode(self.without),
                explain=True,
                n_jobs=self.n_jobs,
            )
        except TooManyResults:
            raise too_many(limit, "frequent itemset", count) from None
        return found.store, found.trace

    def _mined(self, count: int, limit: int) -> PatternStore:
        request = Request(
            min(count, ANY_LENGTH),
            algorithm=self.algorithm,
            max_len=min(self.max_len or ANY_LENGTH, ANY_LENGTH),
            without=self.without,
            limit=limit,
            n_jobs=self.n_jobs,
        )
        required = self.criteria.required()
        origin = self.baskets.origin
        # These searches find every itemset, whatever is required.
        is_whole = self.algorithm == "brute" or origin.has_merged_intervals or origin.has_levels
        if is_whole or not len(required):
            return mine(self.baskets, request)[0]
        return subsets_around(self.baskets, replace(request, has=required))

    def rules(self, store: PatternStore, count: int, limit: int) -> tuple[RuleTable, Array]:
        def check_total(total: int) -> None:
            if total > limit:
                raise too_many(limit, "rule", count, "raise min_confidence, set max_consequent_len")

        n = len(self.baskets)
        if len(store.counts) > _MANY_ITEMSETS:
            if (shortest := _shortest_if_risky(store, limit)) is not None:
                split_itemsets(shortest, n, self.criteria, check_total, self.n_jobs)
            ways_out = "Raise the support or set max_len."
            require_memory(_BYTES_AN_ITEMSET * len(store.counts), "Finding the rules", ways_out)
        store = canonical_store(store)
        nodes, lifts = split_itemsets(store, n, self.criteria, check_total, self.n_jobs)
        return RuleTable(store, nodes, n), lifts

    def table(self, store: PatternStore, count: int, limit: int) -> RuleTable:
        """The rules with all that is known of them, highest lift first."""
        (store, nodes, *_), lifts = self.rules(store, count, limit)
        return RuleTable.of(store, nodes, self.baskets, self.n_jobs).select(greatest_first(lifts))

    def commonest_itemsets(self, wanted: int) -> tuple[PatternStore, int]:
        """About `wanted` itemsets, but none too rare to trust, and the count that they have."""
        quick = replace(self, algorithm="eclat")
        stores = functools.cache(lambda count, limit: quick.itemsets(count, limit)[0])
        highest = self.baskets.highest_count(self.criteria.required())
        count, _ = automatic_count(
            lambda *trial: stores(*trial).counts, len(self.baskets), highest, wanted=wanted
        )
        return stores(count, MAX_RESULTS), count

    def stays_within(self, count: int, limit: int) -> bool:
        """Whether `count` gives no more than `limit` itemsets, and no more rules."""
        try:
            self.rules(self.itemsets(count, limit)[0], count, limit)
        except TooManyResults:
            return False
        return True

    def automatic_count(self) -> tuple[int, str]:
        """A count that gives a readable number of telling rules, short of a flood of others."""
        quick = replace(self, algorithm="eclat")

        @functools.cache
        def counts(count: int, limit: int) -> tuple[Array, Array]:
            table, lifts = quick.rules(quick.itemsets(count, limit)[0], count, limit)
            every = table.store.counts[table.nodes[:, WHOLE]]
            return every, every[(lifts > 1) & ~are_redundant(table.store, table.nodes, self.n_jobs)]

        n, highest = len(self.baskets), self.baskets.highest_count(self.criteria.required())
        count, note = automatic_count(lambda *trial: counts(*trial)[1], n, highest)
        if len(counts(count, MAX_RESULTS)[0]) <= _FLOOD:
            return count, note
        return automatic_count(lambda *trial: counts(*trial)[0], n, highest, wanted=_FLOOD)

    def confidence_to_ask_for(self, store: PatternStore, count: int) -> list[str]:
        """A note for a search that found nothing, if a lower confidence would find something."""
        shortest = min(self.criteria.max_consequent_len, len(self.criteria.consequent_has) or 1)
        criteria = self.criteria._replace(min_confidence=0.0, max_consequent_len=shortest)
        table, _ = replace(self, criteria=criteria).rules(store, count, MOST_NODES)
        if not len(table.nodes):
            return []
        best = math.floor(1000 * table.measures(["confidence"])[0].max()) / 1000
        return [
            f"No rule at that support has a confidence of {percent(self.criteria.min_confidence)}. "
            f"The best has {percent(best)}, so lower min_confidence (--min-confidence) to see some."
        ]


def _shortest_if_risky(store: PatternStore, limit: int) -> PatternStore | None:
    """Up to an eighth of the itemsets, if they could pass the limit alone, and so show it early."""
    lengths = store._replace(rows=None).row_lengths()
    sizes = np.bincount(lengths)
    sizes = sizes[np.cumsum(sizes) <= len(lengths) // 8]
    if sizes @ 2.0 ** np.arange(len(sizes)) <= limit:
        return None
    return keep_nodes(store, lengths < len(sizes))
