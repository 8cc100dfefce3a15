"""`association_rules`: from baskets or itemsets to `Rules`."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import thread_count
from orebody._base.text import percent
from orebody._base.trace import Trace
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.association.itemsets.algorithms import ALGORITHMS, ANY_LENGTH, Request
from orebody.association.itemsets.frequent import frequent_itemsets
from orebody.association.itemsets.lattice import MOST_ITEMS, canonical_store
from orebody.association.itemsets.mining import mine
from orebody.association.itemsets.result import Itemsets
from orebody.association.rules.explain import rule_trace
from orebody.association.rules.redundancy import are_redundant
from orebody.association.rules.result import Items, Rules
from orebody.association.rules.splitting import WHOLE, Criteria, split_itemsets
from orebody.association.rules.table import RuleTable
from orebody.association.rules.targeted import subsets_around
from orebody.patterns.limits import (
    MAX_RESULTS,
    MOST_NODES,
    TooManyResults,
    automatic_count,
    result_limit,
    too_many,
)
from orebody.patterns.ranking import greatest_first
from orebody.patterns.store import PatternStore, keep_nodes
from orebody.patterns.thresholds import exact_ratio, required_count
from orebody.patterns.vocabulary import Vocabulary

_FLOOD = 3000
_MANY_ITEMSETS = 1_000_000
_BYTES_AN_ITEMSET = 80


def association_rules(
    data: Any,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = 0.5,
    min_lift: float | None = None,
    max_len: int | None = None,
    max_consequent_len: int | None = None,
    antecedent_has: Items = None,
    consequent_has: Items = None,
    max_results: int | None = MAX_RESULTS,
    *,
    algorithm: str = "auto",
    explain: bool = False,
    n_jobs: int | None = None,
) -> Rules:
    """Find every rule X -> Y that meets the thresholds, which are inclusive and exact.

    Parameters
    ----------
    data
        `Transactions`, lists of items, or a result of `frequent_itemsets` of any kind, whose
        threshold and `max_len` are inherited.
    min_support
        The least share of the baskets that hold X and Y together.
    min_count
        The least number of them. With neither threshold, a count is chosen to give a readable
        number of rules, and stated in `notes`.
    min_confidence
        The least share of the baskets with X that also hold Y.
    min_lift
        The least ratio of that share to Y's share of all baskets.
    max_len
        The most items in X and Y together.
    max_consequent_len
        The most items in Y.
    antecedent_has
        An item, or items, all of which X must hold.
    consequent_has
        An item, or items, all of which Y must hold.
    max_results
        Past this many rules, raise `LimitError`.
    algorithm
        The method that finds the itemsets; see `frequent_itemsets`.
    explain
        Record the working in `trace`.
    n_jobs
        Threads to use; by default, every core.
    """
    itemsets = data if isinstance(data, Itemsets) else None
    baskets = as_transactions(data) if itemsets is None else itemsets.transactions
    count = required_count(len(baskets), min_support, min_count)
    if itemsets is not None:
        count = count or itemsets.min_count
        max_len = itemsets.settings.get("max_len") if max_len is None else max_len
    settings = _checked_settings(
        baskets.vocabulary,
        min_confidence=min_confidence,
        min_lift=min_lift,
        max_len=max_len,
        max_consequent_len=max_consequent_len,
        antecedent_has=antecedent_has,
        consequent_has=consequent_has,
    )
    limit, criteria = result_limit(max_results), _criteria(baskets.vocabulary, settings)
    algorithm, threads = one_of("algorithm", algorithm, ALGORITHMS), thread_count(n_jobs)
    search = _RuleMiner(baskets, criteria, settings.get("max_len"), algorithm, threads)
    notes = list(baskets.notes if itemsets is None else itemsets.notes)
    is_automatic = count is None
    if count is None:
        count, note = search.automatic_count()
        notes.append(note)
    if itemsets is not None and _suffices(itemsets, count, search.max_len):
        store, working = _narrowed(itemsets, count, search.max_len), itemsets.trace
    else:
        store, working = search.itemsets(count, max(limit, MAX_RESULTS), explain)
    table, lifts = search.rules(store, count, limit)
    if is_automatic and not len(lifts):
        notes += search.confidence_to_ask_for(store, count)
    return Rules(
        table.select(greatest_first(lifts)),
        baskets.vocabulary,
        {"min_count": count, **settings},
        baskets.origin,
        baskets,
        notes=notes,
        trace=rule_trace(working, table, criteria, baskets.vocabulary) if explain else None,
        n_jobs=n_jobs,
    )


@dataclass(frozen=True)
class _RuleMiner:
    baskets: Transactions
    criteria: Criteria
    max_len: int | None
    algorithm: str
    n_jobs: int | None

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
            limit=limit,
            n_jobs=self.n_jobs,
        )
        required = self.criteria.required()
        # These two searches find every itemset, whatever is required.
        is_whole = self.algorithm == "brute" or self.baskets.origin.has_merged_intervals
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


def _checked_settings(vocabulary: Vocabulary, **given: Any) -> dict[str, Any]:
    """The arguments that were given, as plain values."""
    confidence = given.pop("min_confidence")
    if isinstance(confidence, int | float) and 1 < confidence <= 100:
        raise InputError(
            f"min_confidence={confidence} is above 1; for {percent(confidence / 100)}, "
            f"pass {confidence / 100:g}."
        )
    settings: dict[str, Any] = {"min_confidence": exact_ratio("min_confidence", confidence)}
    for name, value in given.items():
        if value is None:
            continue
        if name == "min_lift":
            settings[name] = exact_ratio(name, value, math.inf)
        elif name.endswith("_len"):
            settings[name] = whole_number(name, value)
        else:
            settings[name] = vocabulary.decode(vocabulary.require(value, name))
    if shared := {*settings.get("antecedent_has", ())} & {*settings.get("consequent_has", ())}:
        raise InputError(
            f"antecedent_has and consequent_has both name {min(shared, key=str)!r}, "
            "but an item is on only one side of a rule."
        )
    return settings


def _criteria(vocabulary: Vocabulary, settings: Mapping[str, Any]) -> Criteria:
    return Criteria(
        settings["min_confidence"],
        settings.get("min_lift", 0.0),
        min(settings.get("max_consequent_len", MOST_ITEMS), MOST_ITEMS),
        vocabulary.require(settings.get("antecedent_has"), "antecedent_has"),
        vocabulary.require(settings.get("consequent_has"), "consequent_has"),
    )


def _suffices(itemsets: Itemsets, count: int, max_len: int | None) -> bool:
    """Whether every itemset that a rule needs is there, so that the baskets are not."""
    long_enough = (max_len or math.inf) <= (itemsets.settings.get("max_len") or math.inf)
    return itemsets.complete and itemsets.min_count <= count and long_enough


def _narrowed(itemsets: Itemsets, count: int, max_len: int | None) -> PatternStore:
    store = itemsets.store._replace(rows=None)
    kept = (store.counts >= count) & (store.row_lengths() <= (max_len or np.inf))
    return store if kept.all() else keep_nodes(store, kept)
