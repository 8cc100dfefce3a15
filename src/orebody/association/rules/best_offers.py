"""For each antecedent and item, the one rule that can be the reason to recommend that item."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT, WHOLE
from orebody.association.rules.table import RuleTable
from orebody.patterns.grouping import grouped
from orebody.patterns.store import ROOT

_RULE_COST = 30
_ITEM = 2**32 - 1


class _Rules(NamedTuple):
    """Rules by antecedent: node i has the rows from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    nodes: Array
    sort_keys: Array
    parents: Array  # By node, as are the next two.
    items: Array
    counts: Array


def best_offers(table: RuleTable, sort_keys: Array, groups: Array) -> tuple[Array, Array]:
    """Rows of `table`, rising, and an item of each. Of one group, an antecedent offers one item.

    The best rule has the greatest sort key, then confidence and lift, and then is the shortest.
    """
    store, n = table.store, len(table.nodes)
    starts, rows = grouped(table.nodes[:, ANTECEDENT], len(store.items))
    by_antecedent = table.select(rows).nodes, kernel_array(sort_keys.take(rows), np.float64)
    counts = kernel_array(store.counts, np.int64)
    rules = _Rules(starts, *by_antecedent, store.parents, store.items, counts)
    offers = np.empty(table.side(CONSEQUENT).row_lengths().sum(), np.int64)
    places = np.full(len(groups), -1)
    with Job("Ranking rules") as job:
        kept = job.run(
            lambda: _keep_best(rules, groups, places, offers, job.signal), _RULE_COST * n
        )
    offers = np.sort(rows.take(offers[:kept] >> 32).astype(np.int64) << 32 | offers[:kept] & _ITEM)
    return offers >> 32, offers & _ITEM


@inline
def _beats(rules: _Rules, row: int, other: int) -> bool:
    """With one antecedent, confidence follows the count, and lift then the rarer consequent."""
    nodes, counts = rules.nodes, rules.counts
    if rules.sort_keys[row] != rules.sort_keys[other]:
        return rules.sort_keys[row] > rules.sort_keys[other]
    if counts[nodes[row, WHOLE]] != counts[nodes[other, WHOLE]]:
        return counts[nodes[row, WHOLE]] > counts[nodes[other, WHOLE]]
    if counts[nodes[row, CONSEQUENT]] != counts[nodes[other, CONSEQUENT]]:
        return counts[nodes[row, CONSEQUENT]] < counts[nodes[other, CONSEQUENT]]
    return nodes[row, WHOLE] < nodes[other, WHOLE]


@kernel
def _keep_best(rules: _Rules, groups: Array, places: Array, offers: Array, signal: Array) -> int:
    """Write offers as `row << 32 | item`; `places` has where each group's latest one is."""
    n = 0
    for antecedent in range(len(rules.starts) - 1):
        if stopped(signal):
            break
        first = n
        for row in range(rules.starts[antecedent], rules.starts[antecedent + 1]):
            occurs = rules.counts[rules.nodes[row, WHOLE]] > 0  # After a recount, it may not.
            node = rules.nodes[row, CONSEQUENT] if occurs else ROOT
            while node != ROOT:
                item, node = rules.items[node], rules.parents[node]
                if places[groups[item]] < first:
                    places[groups[item]], offers[n] = n, row << 32 | item
                    n += 1
                elif _beats(rules, row, offers[places[groups[item]]] >> 32):
                    offers[places[groups[item]]] = row << 32 | item
    return n
