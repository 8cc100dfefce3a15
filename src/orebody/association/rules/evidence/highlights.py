"""Picking, from the rules that hold up, a few that each say something new."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.products import Taxonomy
from orebody.association.rules.splitting import CONSEQUENT, WHOLE
from orebody.association.rules.table import RuleTable
from orebody.patterns.ranking import greatest_first
from orebody.patterns.vocabulary import Vocabulary

_SEARCHED = 2000  # The leading itemsets among which unlike ones are sought.
_SAME_FAMILY = 0.5  # The cosine from which two items mostly share their baskets.
_NOTABLE = 1.5  # How many times the lift of its levels a rule needs, so as to add to their rule.

Codes = frozenset[int]


def pick_highlights(
    table: RuleTable, n: int, given: Codes, origin: Origin, vocabulary: Vocabulary
) -> Array:
    """Up to `n` rows of `table`, whose rules hold up and come with the best evidence first.

    Every rule holds the `given` items, so those do not make two rules alike.
    """
    rows = _one_rule_each(table)
    findings = _Findings(table.select(rows), origin.taxonomy, vocabulary)
    order = np.arange(len(rows))
    if "revenue" in table.totals:
        order = greatest_first(findings.table.measure("extra_revenue"))
    candidates = list(itertools.islice(filter(findings.is_simplest, order.tolist()), _SEARCHED))
    chosen: set[int] = set()
    told: set[int] = set()
    groups = origin.groups(vocabulary)  # In a table, the values of one column are alike.
    for most_told in (0.0, 0.5, 1.0):
        for place in candidates:
            own = findings.items(place) - given
            if len(chosen) < n and sum(groups[c] in told for c in own) <= most_told * len(own):
                chosen.add(place)
                told.update(groups[other] for code in own for other in findings.family(code))
    return rows[[place for place in candidates if place in chosen]]


def _one_rule_each(table: RuleTable) -> Array:
    """For each itemset, in order, its most confident rule of those with the shortest consequent."""
    keys = -table.side(CONSEQUENT).row_lengths(), table.measure("confidence")
    best_first = greatest_first(*keys)
    _, bests = np.unique(table.nodes[best_first, WHOLE], return_index=True)
    _, firsts = np.unique(table.nodes[:, WHOLE], return_index=True)
    return best_first[bests[firsts.argsort()]]


class _Findings:
    """One rule for each itemset. A finding's place is its rank by evidence."""

    def __init__(self, table: RuleTable, taxonomy: Taxonomy, vocabulary: Vocabulary) -> None:
        self.table, self._taxonomy, self._vocabulary = table, taxonomy, vocabulary
        self._offsets, self._codes = table.side(WHOLE).paths()
        pairs = np.flatnonzero(np.diff(self._offsets) == 2)
        close = pairs[table.select(pairs).measure("cosine") >= _SAME_FAMILY]
        self._close_pairs = self._codes[self._offsets[close, None] + np.arange(2)]

    def items(self, place: int) -> Codes:
        return frozenset(self._codes[self._offsets[place] : self._offsets[place + 1]].tolist())

    def family(self, code: int) -> set[int]:
        """An item, those that mostly come with it, and the levels above it."""
        partners = self._close_pairs[(self._close_pairs == code).any(axis=1)]
        return {*self._with_levels(code), *partners.ravel().tolist()}

    def is_simplest(self, place: int) -> bool:
        """Whether no finding says the same with fewer items, or at a higher level."""
        items = self.items(place)
        for size in range(2, len(items)):
            parts = map(frozenset, itertools.combinations(items, size))
            if any(self._place_of.get(part, math.inf) < place for part in parts):
                return False
        return all(self._lifts[place] >= _NOTABLE * self._lifts[p] for p in self._above(items))

    def _above(self, items: Codes) -> Iterator[int]:
        if self._taxonomy.levels_by_key:
            for general in map(frozenset, itertools.product(*map(self._with_levels, items))):
                if general != items and general in self._place_of:
                    yield self._place_of[general]

    def _with_levels(self, code: int) -> list[int]:
        levels = self._taxonomy.levels_above(self._vocabulary.items[code])
        return [code, *(c for c in map(self._vocabulary.code, levels) if c is not None)]

    @functools.cached_property
    def _place_of(self) -> dict[Codes, int]:
        codes, bounds = self._codes.tolist(), itertools.pairwise(self._offsets.tolist())
        return {frozenset(codes[a:b]): place for place, (a, b) in enumerate(bounds)}

    @functools.cached_property
    def _lifts(self) -> Array:
        return self.table.measure("adjusted_lift")
