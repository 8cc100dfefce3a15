"""The worked solution of the step from itemsets to rules."""

import itertools
from collections.abc import Iterator

import numpy as np

from orebody._base.text import counted, number
from orebody._base.trace import Trace
from orebody.association.rules.splitting import CONSEQUENT, WHOLE, Criteria
from orebody.association.rules.table import RuleTable
from orebody.patterns.store import ROOT
from orebody.patterns.vocabulary import Vocabulary, braced

_MOST_ITEMSETS = 30
_COLUMNS = ("rule", "counts", "confidence", "lift", "outcome")

Codes = tuple[int, ...]


def rule_trace(
    mining: Trace | None, table: RuleTable, criteria: Criteria, vocabulary: Vocabulary
) -> Trace:
    """The miner's steps, then the splits of the shortest itemsets, then the totals by length."""
    trace = Trace("Association rules" + (f", from: {mining.title}" if mining else ""))
    if mining is not None:
        trace.steps, trace.steps_left_out = list(mining.steps), mining.steps_left_out
    tracer = _RuleTracer(table, criteria, vocabulary)
    for whole in tracer.counts:
        if len(whole) > 1:
            title = f"Rules from {tracer.name(whole)}, count {tracer.counts[whole]:,}"
            trace.add(title, "", _COLUMNS, list(tracer.splits(whole)), always=True)

    lengths = table.store.row_lengths()
    itemsets = np.bincount(lengths).tolist()
    rules = np.bincount(lengths[table.nodes[:, WHOLE]], minlength=len(itemsets)).tolist()
    totals = [(k, itemsets[k], itemsets[k] * (2**k - 2), rules[k]) for k in range(2, len(itemsets))]
    candidates, unshown = sum(row[2] for row in totals), len(lengths) - len(tracer.counts)
    text = (
        f"An itemset of k items splits in 2^k - 2 ways: {counted(candidates, 'candidate rule')}, "
        f"and {len(table.nodes):,} kept at min_confidence={number(criteria.min_confidence)}."
    )
    if unshown:
        text += f"\nThe splits of {counted(unshown, 'more itemset')} are not shown."
    columns = ("items", "itemsets", "candidate rules", "kept")
    values = {"candidates": candidates, "kept": len(table.nodes)}
    trace.add("All rules", text, columns, totals, 0, True, **values)
    return trace


class _RuleTracer:
    """The first itemsets, which hold all their own subsets, and the rules that the run kept."""

    def __init__(self, table: RuleTable, criteria: Criteria, vocabulary: Vocabulary) -> None:
        self.n, self.criteria, self.vocabulary = table.n_baskets, criteria, vocabulary
        first = table.store.select(slice((table.store.parents == ROOT).sum() + _MOST_ITEMSETS))
        offsets, codes = first.paths()
        sets = [tuple(codes[start:stop].tolist()) for start, stop in itertools.pairwise(offsets)]
        self.counts: dict[Codes, int] = dict(zip(sets, first.row_counts().tolist(), strict=True))
        rules = table.nodes[table.nodes[:, WHOLE] < len(sets)]
        self.kept = {(sets[rule[WHOLE]], sets[rule[CONSEQUENT]]) for rule in rules}

    def name(self, codes: Codes) -> str:
        return braced(self.vocabulary.decode(codes))

    def splits(self, whole: Codes) -> Iterator[tuple[object, ...]]:
        both = self.counts[whole]
        for size in range(1, len(whole)):
            for right in itertools.combinations(whole, size):
                left = tuple(code for code in whole if code not in right)
                confidence = both / self.counts[left]
                lift = both * self.n / (self.counts[left] * self.counts[right])
                rule = f"{self.name(left)} -> {self.name(right)}"
                outcome = "kept" if (whole, right) in self.kept else self._why_not(confidence, lift)
                yield rule, f"{both}/{self.counts[left]}", confidence, lift, outcome

    def _why_not(self, confidence: float, lift: float) -> str:
        if confidence < self.criteria.min_confidence:
            return "dropped: low confidence"
        return "dropped: low lift" if lift < self.criteria.min_lift else "dropped: not asked for"
