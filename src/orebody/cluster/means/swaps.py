"""The last polish for small tables: single-row moves, and centres sent to random rows.

Hartigan's rule ("Clustering Algorithms", 1975) moves a row whenever that lowers the WSSE once both
means have shifted, which escapes many of Lloyd's fixed points. Each trial then restarts it with one
centre elsewhere, as in Fränti's random swap ("Efficiency of random swap clustering", 2018).
"""

import math

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody.cluster.blocks import Block

_BUDGET = 2_500_000  # Cells of rows compared with cells of centres.
_LEAST_PASSES = 25
_MOST_TRIALS = 150


@inline
def _measure(rows: Array, row: int, centres: Array, costs: Array) -> None:
    for c in range(len(costs)):
        costs[c] = 0.0
    for j in range(rows.shape[1]):
        for c in range(len(costs)):
            costs[c] += (centres[j, c] - rows[row, j]) ** 2


@inline
def _shift(rows: Array, row: int, weight: float, c: int, centres: Array, totals: Array) -> None:
    totals[c] += weight
    for j in range(rows.shape[1]):
        centres[j, c] += (rows[row, j] - centres[j, c]) * (weight / totals[c])


@lean_kernel
def _descend(
    rows: Array, weights: Array, centres: Array, labels: Array, work: Array, most: int
) -> tuple[float, int]:
    """Move `centres`, held by column, to a Hartigan optimum; return its WSSE and the passes."""
    costs, totals = work[0], work[1]
    for row in range(len(rows)):
        _measure(rows, row, centres, costs)
        labels[row] = 0
        for c in range(len(costs)):
            totals[c] = 0.0
            if costs[c] < costs[labels[row]]:
                labels[row] = c
    for row in range(len(rows)):
        _shift(rows, row, weights[row], labels[row], centres, totals)
    for passes in range(2, most):
        wsse, moves = 0.0, 0
        for row in range(len(rows)):
            _measure(rows, row, centres, costs)
            old, weight = labels[row], weights[row]
            wsse += weight * costs[old]
            if totals[old] <= weight * (1 + 1e-9):
                continue
            new, least = old, costs[old] * totals[old] / (totals[old] - weight) * (1 - 1e-12)
            for c in range(len(costs)):
                if c != old and costs[c] * totals[c] < least * (totals[c] + weight):
                    new, least = c, costs[c] * totals[c] / (totals[c] + weight)
            if new != old:
                labels[row], moves = new, moves + 1
                _shift(rows, row, -weight, old, centres, totals)
                _shift(rows, row, weight, new, centres, totals)
        if not moves:
            return wsse, passes
    return math.inf, most


def improved(sample: Block, centres: Array, rng: np.random.Generator) -> Array:
    """Centres at least as good for a dense sample, with effort that shrinks as it grows."""
    (n, d), k = sample.rows.shape, len(centres)
    passes_left = _BUDGET // (n * k * (d + 2))
    if passes_left < _LEAST_PASSES:
        return centres
    origin = centres[0]
    rows, weights = sample.rows - origin, np.ones(n) if sample.weights is None else sample.weights
    labels, work = np.empty(n, np.int64), np.empty((2, k))
    best, least = (centres - origin).T.copy(), math.inf
    for trial, (cluster, row) in enumerate(rng.integers((k, n), size=(_MOST_TRIALS, 2)).tolist()):
        tried = best.copy()
        if trial:
            tried[:, cluster] = rows[row]
        wsse, passes = _descend(rows, weights, tried, labels, work, _LEAST_PASSES)
        if wsse < least * (1 - 1e-12) and (trial == 0 or least < math.inf):
            best, least = tried, wsse
        if (passes_left := passes_left - passes) <= 0:
            break
    return best.T + origin
