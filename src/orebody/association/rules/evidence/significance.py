"""Which rules are unlikely to be chance, given how many rules could have been found.

Webb (2007) divides the error rate by the size of the whole search space, frequent or not. That size
is astronomical without a length limit, so, as in Webb (2008), each length gets its own share: rules
of k items share 1 / (k (k - 1)) of the rate, and those shares sum to one.

His test asks whether each item matters: among the baskets with the rest of its side, it must go
with the other side. A rule's p-value is the greatest of those of its items.
"""

import math
from collections.abc import Callable

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.association.itemsets.lattice import build_lattice, without_items
from orebody.association.itemsets.null_model import SHUFFLES
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT, WHOLE
from orebody.association.rules.table import RuleTable
from orebody.patterns.fisher import log_p_values
from orebody.patterns.store import ROOT

# The null model is approximate, and with enough baskets its error would be significant. This odds
# ratio silenced both kinds of shuffle of a grocer's 33,000 baskets, by category and by department.
_MODEL_ERROR = 1.1
_RULE_COST = 200


def log_critical_values(
    alpha: float, longest: int, n_items: int, max_len: int | None, max_consequent_len: int | None
) -> Array:
    """By rule length up to `longest`, the log of the greatest p-value that is significant."""
    possible = min(max_len or n_items, n_items)
    logs = np.full(longest + 1, -np.inf)
    for length in range(2, longest + 1):
        sizes = range(1, min(length - 1, max_consequent_len or length) + 1)
        rules = math.comb(n_items, length) * sum(math.comb(length, size) for size in sizes)
        share = 1 / (length * (length - 1) * (1 - 1 / possible))
        logs[length] = math.log(alpha * share) - math.log(rules)
    return logs


def log_p_significant(table: RuleTable, n_jobs: int | None) -> Array:
    """Each rule's p-value by Fisher's test of its two sides."""
    return _fishers_test(table, n_jobs)(np.vstack([table.nodes.T, np.full(len(table.nodes), ROOT)]))


def log_p_productive(table: RuleTable, critical: Array, n_jobs: int | None) -> Array:
    """Each rule's p-value by Fisher's test of its items, as far as it is within `critical`."""
    return _weakest_item(table, critical, _fishers_test(table, n_jobs), n_jobs)


def _fishers_test(table: RuleTable, n_jobs: int | None) -> Callable[[Array], Array]:
    """A test of rows of nodes, in which a customer's repeated baskets count for less."""
    counts = np.append(table.store.counts, table.n_baskets).astype(np.float64)
    weights = table.evidence_weights() if table.has("customers") else None

    def test(nodes: Array) -> Array:
        both, row, column, n = counts[nodes]
        if weights is not None:
            both, b, c, d = np.rint(_cells(both, row, column, n) * weights[nodes[0]])
            row, column, n = both + b, both + c, both + b + c + d
        return log_p_values(both, row, column, n, n_jobs)

    return test


def log_p_beyond_chance(table: RuleTable, critical: Array, n_jobs: int | None) -> Array:
    """The same against the odds ratios of the null model, and with customers as the evidence."""
    counts = np.append(table.store.counts, table.n_baskets).astype(np.float64)
    weights, shuffles = table.evidence_weights(), SHUFFLES if table.null_model else ()
    expected = np.full((len(shuffles), len(counts)), float(table.n_baskets))
    needed = np.flatnonzero(table.subsets())
    for own, shuffle in zip(expected, shuffles, strict=True):
        own[needed] = table.expected_counts(needed, shuffle)

    def test(nodes: Array) -> Array:
        a, b, c, d = np.maximum(_cells(*expected[:, nodes].swapaxes(0, 1)), 1e-12)
        ratios = (_MODEL_ERROR * a * d / (b * c)).max(axis=0, initial=1)
        return log_tail(counts[nodes], ratios, weights[nodes[0]])

    return _weakest_item(table, critical, test, n_jobs)


def log_tail(margins: Array, odds_ratios: Array, weights: Array) -> Array:
    """The log of the chance of so high a count, for tables whose true odds ratio is 1 or more.

    `margins` are the count, its row's and column's totals and the whole total. One case counts as
    `weights` of one. The count's own chance is by Stirling's formula, and the terms after it are
    taken to fall geometrically.
    """
    both, row, column, n = margins
    linear, product = n + (odds_ratios - 1) * (row + column), odds_ratios * row * column
    root = np.sqrt(np.maximum(linear**2 - 4 * (odds_ratios - 1) * product, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        seen, due = _cells(*margins), _cells(2 * product / (linear + root), row, column, n)
        deviance = np.where(seen > 0, seen * np.log(seen / due), 0).sum(axis=0)
        stirling = (np.maximum(seen, 1 / (2 * np.pi * weights)) / due).prod(axis=0)
        spread = np.sqrt(2 * np.pi * weights * stirling / (1 / due).sum(axis=0))
        factor = spread * (1 - odds_ratios * seen[1] * seen[2] / (seen[0] * seen[3]))
        logs = np.minimum(-weights * deviance - np.log(factor), 0)
    return np.where((both > due[0]) & np.isfinite(logs), logs, 0.0)


def _cells(both: Array, row: Array, column: Array, n: Array) -> Array:
    return np.array([both, row - both, column - both, n - row - column + both])


def _weakest_item(
    table: RuleTable, critical: Array, test: Callable[[Array], Array], n_jobs: int | None
) -> Array:
    """`test` is given four rows of nodes: the rule, one side, and both without one of its items."""
    lattice, logs = build_lattice(table.store), np.full(len(table.nodes), -np.inf)
    parents, items = lattice.parents, lattice.items

    def test_rules(span: tuple[int, int]) -> None:
        rules = np.arange(*span)
        is_pair = parents[parents[table.nodes[rules, WHOLE]]] == ROOT  # Both its tests are one.
        for column, rows in ((ANTECEDENT, rules), (CONSEQUENT, rules[~is_pair])):
            steps = table.nodes[rows, column]
            while (is_open := (steps != ROOT) & (logs[rows] <= critical[rows])).any():
                rows, steps = rows[is_open], steps[is_open]
                pair = table.nodes[rows, WHOLE], table.nodes[rows, column]
                fewer = [without_items(lattice, nodes, items[steps]) for nodes in pair]
                logs[rows] = np.maximum(logs[rows], test(np.array([*pair, *fewer])))
                steps = parents[steps]

    with Job("Testing rules", n_jobs) as job:
        job.map(test_rules, spans(len(logs), _RULE_COST), len(logs) * _RULE_COST)
    return logs
