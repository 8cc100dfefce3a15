"""`association_rules`: from baskets or itemsets to `Rules`."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.threads import thread_count
from orebody._base.text import counted, percent
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.association.itemsets.algorithms import ALGORITHMS, ANY_LENGTH
from orebody.association.itemsets.lattice import MOST_ITEMS
from orebody.association.itemsets.result import Itemsets
from orebody.association.rules.explain import rule_trace
from orebody.association.rules.result import N_HIGHLIGHTS, Items, Rules
from orebody.association.rules.search import RuleMiner
from orebody.association.rules.splitting import Criteria
from orebody.patterns.limits import MAX_RESULTS, result_limit
from orebody.patterns.measures import STANDARD_MEASURES
from orebody.patterns.store import PatternStore, keep_nodes
from orebody.patterns.thresholds import exact_ratio, required_count
from orebody.patterns.vocabulary import Vocabulary

_ITEM_SETTINGS = ("antecedent_has", "consequent_has", "without")
_USUAL_CONFIDENCE = 0.5
_MOST_UNASKED = 50_000  # Itemsets, and rules, at thresholds that were not given.


def association_rules(
    data: Any,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float | None = None,
    min_lift: float | None = None,
    max_len: int | None = None,
    max_consequent_len: int | None = None,
    antecedent_has: Items = None,
    consequent_has: Items = None,
    max_results: int | None = MAX_RESULTS,
    *,
    without: Items = None,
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
        The least number of them. With neither, a count is chosen, and stated in `notes`.
    min_confidence
        The least share of the baskets with X that also hold Y. By default it is 0.5 if a support
        is given, and otherwise it is chosen too, low enough to keep the `highlights`.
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
    without
        An item, or items, that no rule may hold. A level stands for all that is under it.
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
        min_confidence=_USUAL_CONFIDENCE if min_confidence is None else min_confidence,
        min_lift=min_lift,
        max_len=max_len,
        max_consequent_len=max_consequent_len,
        antecedent_has=antecedent_has,
        consequent_has=consequent_has,
        without=without,
    )
    limit, algorithm = result_limit(max_results), one_of("algorithm", algorithm, ALGORITHMS)
    notes, is_automatic = list(baskets.notes if itemsets is None else itemsets.notes), count is None
    miner = _miner(baskets, settings, n_jobs)
    if count is None:
        if min_confidence is None:
            miner, count, note = _both_thresholds(miner, settings)
            settings["min_confidence"] = miner.criteria.min_confidence
            settings |= {"max_len": miner.max_len} if miner.max_len else {}
        else:
            count, note = miner.automatic_count()
        notes.append(note)
    miner = replace(miner, algorithm=algorithm)
    if itemsets is not None and _suffices(itemsets, count, miner.max_len):
        store, mining = _narrowed(itemsets, count, miner), itemsets.trace
    else:
        store, mining = miner.itemsets(count, max(limit, MAX_RESULTS), explain)
    table = miner.table(store, count, limit)
    if is_automatic and not len(table.nodes):
        notes += miner.confidence_to_ask_for(store, count)
    return Rules(
        table,
        baskets.vocabulary,
        {"min_count": count, **settings},
        baskets.origin,
        baskets,
        baskets.descriptions,
        (*STANDARD_MEASURES, *filter(table.has, ("customers", "revenue"))),
        notes,
        rule_trace(mining, table, miner.criteria, baskets.vocabulary) if explain else None,
        n_jobs,
    )


def _both_thresholds(miner: RuleMiner, settings: dict[str, Any]) -> tuple[RuleMiner, int, str]:
    """The usual thresholds, lowered as far as the highlights among the shortest rules need."""
    baskets, asked_len = miner.baskets, miner.max_len
    shortest = min(max(2, len(miner.criteria.required()) + 1), asked_len or ANY_LENGTH)
    scout = replace(miner, criteria=miner.criteria._replace(min_confidence=0.0), max_len=shortest)
    table = scout.table(*scout.promising_itemsets(), MAX_RESULTS)
    if not len(miner.criteria.required()):  # Only a pair's more confident rule can be a highlight.
        counts = table.counts()
        table = table.select(counts.antecedent <= counts.consequent)
    rules = Rules(table, baskets.vocabulary, settings, baskets.origin, n_jobs=miner.n_jobs)
    found = rules.highlights()
    confidence = _confidence_for(found, rules)
    miner = replace(miner, criteria=miner.criteria._replace(min_confidence=confidence))
    count = int(found.counts.min(initial=ANY_LENGTH))
    if miner.stays_within(count, _MOST_UNASKED):
        count = count if miner.gives_enough(count) else min(count, miner.automatic_count()[0])
    else:
        miner = replace(miner, max_len=min(shortest + 1, asked_len or ANY_LENGTH))
        if not miner.stays_within(count, _MOST_UNASKED):
            miner = replace(miner, max_len=shortest)
    note = (
        f"No threshold was given, so a support of {percent(min(1, count / max(len(baskets), 1)))} "
        f"({counted(count, 'basket')}) and a confidence of {percent(confidence)} were chosen."
    )
    if miner.max_len != asked_len:
        note += f" Rules of more than {miner.max_len} items would be too many, and are left out."
    return miner, count, note


def _confidence_for(highlights: Rules, rules: Rules) -> float:
    """A round one that keeps the highlights or, with none, leaves some rules to look at."""
    lowest = highlights.measure("confidence").min(initial=_USUAL_CONFIDENCE)
    if rules and not highlights and rules.measure("confidence").max() < lowest:
        lowest = rules.top(N_HIGHLIGHTS, "confidence").measure("confidence")[-1]
    steps = 20 if lowest >= 0.05 else 1000
    return math.floor(lowest * steps) / steps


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
    for first, second in itertools.combinations(_ITEM_SETTINGS, 2):
        if shared := {*settings.get(first, ())} & {*settings.get(second, ())}:
            item = min(shared, key=str)
            raise InputError(f"{first} and {second} both name {item!r}; drop it from one.")
    return settings


def _miner(baskets: Transactions, settings: Mapping[str, Any], n_jobs: int | None) -> RuleMiner:
    left, right, without = (
        baskets.vocabulary.require(settings.get(name), name) for name in _ITEM_SETTINGS
    )
    longest = min(settings.get("max_consequent_len", MOST_ITEMS), MOST_ITEMS)
    thresholds = settings["min_confidence"], settings.get("min_lift", 0.0)
    criteria = Criteria(*thresholds, longest, left, right)
    without = baskets.origin.taxonomy.with_items_under(without, baskets.vocabulary)
    return RuleMiner(baskets, criteria, settings.get("max_len"), thread_count(n_jobs), without)


def _suffices(itemsets: Itemsets, count: int, max_len: int | None) -> bool:
    """Whether every itemset that a rule needs is there, so that the baskets are not."""
    long_enough = (max_len or math.inf) <= (itemsets.settings.get("max_len") or math.inf)
    return itemsets.complete and itemsets.min_count <= count and long_enough


def _narrowed(itemsets: Itemsets, count: int, miner: RuleMiner) -> PatternStore:
    store = itemsets.store._replace(rows=None)
    kept = (store.counts >= count) & (store.row_lengths() <= (miner.max_len or np.inf))
    kept &= store.row_hits(miner.without) == 0
    return store if kept.all() else keep_nodes(store, kept)
