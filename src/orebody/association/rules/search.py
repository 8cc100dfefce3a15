"""From baskets to a table of rules, at a count that is given or chosen to be readable."""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import percent
from orebody._base.trace import Trace
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.algorithms import ANY_LENGTH, Request
from orebody.association.itemsets.frequent import frequent_itemsets
from orebody.association.itemsets.lattice import canonical_store
from orebody.association.itemsets.mining import mine
from orebody.association.rules.evidence.redundancy import are_redundant
from orebody.association.rules.splitting import (
    WHOLE,
    Criteria,
    require_room_for_rules,
    split_itemsets,
)
from orebody.association.rules.table import RuleTable
from orebody.association.rules.targeted import subsets_around
from orebody.patterns.limits import (
    MAX_RESULTS,
    MOST_NODES,
    READABLE,
    TooManyResults,
    automatic_count,
    least_trusted_count,
    too_many,
)
from orebody.patterns.ranking import greatest_first
from orebody.patterns.store import ROOT, PatternStore, at_least, keep_nodes

_FLOOD = 3000
_MOST_SCREENED = 3_000_000
_PAIRS_TESTED = 15_000  # Of each kind. With more, a shop's rules would take a third longer.
_MANY_ITEMSETS = 1_000_000


@dataclass(frozen=True)
class RuleMiner:
    baskets: Transactions
    criteria: Criteria
    max_len: int | None
    n_jobs: int | None
    without: Array
    algorithm: str = "auto"
    # By `max_len`, the lowest count mined so far and its itemsets. Copies of a miner share it.
    mined: dict[int | None, tuple[int, PatternStore]] = field(default_factory=dict)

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
        least, store = self.mined.get(self.max_len, (math.inf, None))
        if store is None or count < least or self.algorithm != "auto":
            least, store = self.mined[self.max_len] = count, self._mine(count, limit)
        store = store if count == least else at_least(store._replace(rows=None), count)
        if store.n_rows > limit:
            raise TooManyResults
        return store

    def _mine(self, count: int, limit: int) -> PatternStore:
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
            require_room_for_rules(len(store.counts))
        store = canonical_store(store)
        nodes, lifts = split_itemsets(store, n, self.criteria, check_total, self.n_jobs)
        return RuleTable(store, nodes, n), lifts

    def table(self, store: PatternStore, count: int, limit: int) -> RuleTable:
        """The rules with all that is known of them, highest lift first."""
        (store, nodes, *_), lifts = self.rules(store, count, limit)
        return RuleTable.of(store, nodes, self.baskets, self.n_jobs).select(greatest_first(lifts))

    def promising_itemsets(self) -> tuple[PatternStore, int]:
        """The itemsets that are not too rare to trust, and their count. Pairs are screened."""
        highest = self.baskets.highest_count(self.criteria.required())
        count = least_trusted_count(len(self.baskets), highest)
        while not self.stays_within(count, _MOST_SCREENED, count_rules=False):
            count *= 2
        store = self.itemsets(count, _MOST_SCREENED)[0]
        return _screened_pairs(store) if self.max_len == 2 else store, count

    def stays_within(self, count: int, limit: int, count_rules: bool = True) -> bool:
        """Whether `count` gives no more than `limit` itemsets, and no more rules."""
        try:
            store = self.itemsets(count, limit)[0]
            if count_rules:
                self.rules(store, count, limit)
        except TooManyResults:
            return False
        return True

    def automatic_count(self) -> tuple[int, str]:
        """A count that gives a readable number of telling rules, short of a flood of others."""
        counts = functools.cache(self._rule_counts)
        n, highest = len(self.baskets), self.baskets.highest_count(self.criteria.required())
        count, note = automatic_count(lambda *trial: counts(*trial)[1], n, highest)
        if len(counts(count, MAX_RESULTS)[0]) <= _FLOOD:
            return count, note
        return automatic_count(lambda *trial: counts(*trial)[0], n, highest, wanted=_FLOOD)

    def gives_enough(self, count: int) -> bool:
        """Whether `automatic_count` would be no lower than `count`."""
        every, telling = self._rule_counts(count, MAX_RESULTS)
        return len(every) >= _FLOOD or len(telling) >= READABLE

    def _rule_counts(self, count: int, limit: int) -> tuple[Array, Array]:
        """The counts of all the rules, and of the non-redundant ones with a lift over 1."""
        table, lifts = self.rules(self.itemsets(count, limit)[0], count, limit)
        every = table.store.counts[table.nodes[:, WHOLE]]
        return every, every[(lifts > 1) & ~are_redundant(table.store, table.nodes, self.n_jobs)]

    def confidence_to_ask_for(self, store: PatternStore, count: int) -> list[str]:
        """A note for a search that found nothing, if a lower confidence would find something."""
        shortest = min(self.criteria.max_consequent_len, len(self.criteria.consequent_has) or 1)
        criteria = self.criteria._replace(min_confidence=0.0, max_consequent_len=shortest)
        table, _ = replace(self, criteria=criteria).rules(store, count, MOST_NODES)
        if not len(table.nodes):
            return []
        best = math.floor(1000 * table.measure("confidence").max()) / 1000
        return [
            f"No rule at that support has a confidence of {percent(self.criteria.min_confidence)}. "
            f"The best has {percent(best)}, so lower min_confidence (--min-confidence) to see some."
        ]


def _screened_pairs(store: PatternStore) -> PatternStore:
    """The single items, the commonest pairs, and the pairs that most exceed the typical lift."""
    kept = store.parents == ROOT
    if len(pairs := np.flatnonzero(~kept)) <= 2 * _PAIRS_TESTED:
        return store
    item_counts = np.bincount(store.items[kept], store.counts[kept]).astype(np.float32)
    counts = store.counts[pairs].astype(np.float32)
    expected = store.counts.take(store.parents[pairs]) * item_counts.take(store.items[pairs])
    expected *= counts.sum(dtype=np.float64) / expected.sum(dtype=np.float64)
    for score in (counts, np.sqrt(counts) - np.sqrt(expected)):  # Roots even out the variance.
        kept[pairs[score >= np.partition(score, -_PAIRS_TESTED)[-_PAIRS_TESTED]]] = True
    return keep_nodes(store, kept)


def _shortest_if_risky(store: PatternStore, limit: int) -> PatternStore | None:
    """Up to an eighth of the itemsets, if they could pass the limit alone, and so show it early."""
    lengths = store._replace(rows=None).row_lengths()
    sizes = np.bincount(lengths)
    sizes = sizes[np.cumsum(sizes) <= len(lengths) // 8]
    if sizes @ 2.0 ** np.arange(len(sizes)) <= limit:
        return None
    return keep_nodes(store, lengths < len(sizes))
