"""Local search for small tables: Hartigan's single-row moves, and random swaps of centres.

Hartigan's rule ("Clustering Algorithms", 1975) moves a row whenever that lowers the WSSE once both
means have shifted, which escapes many of Lloyd's fixed points. Each trial then restarts it with one
centre elsewhere, as in Fränti's random swap ("Efficiency of random swap clustering", 2018).
"""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody.cluster.common.blocks import RowBlock

_LANES = 8
_BUDGET = 4_000_000  # Cells of rows compared with cells of centres.
_LEAST_PASSES = 25
_TRIALS_PER_CENTRE, _MOST_TRIALS = 20, 150


@inline
def _measure(rows: Array, row: int, centres: Array, costs: Array) -> None:
    for c in range(0, len(costs), _LANES):
        total = simd.splat(0.0)
        for j in range(rows.shape[1]):
            apart = simd.load(centres, j * len(costs) + c) - rows[row, j]
            total = simd.fma(apart, apart, total)
        simd.store(costs, c, total)


@inline
def move_row(rows: Array, row: int, weight: float, c: int, centres: Array, totals: Array) -> None:
    """Add a row to a cluster whose mean is `centres[:, c]`, or with a negative weight remove it."""
    totals[c] += weight
    for j in range(rows.shape[1]):
        centres[j, c] += (rows[row, j] - centres[j, c]) * (weight / totals[c])


@inline
def _cheapest_cluster(old: int, weight: float, costs: Array, totals: Array) -> int:
    new, least = old, costs[old] * totals[old] / (totals[old] - weight) * (1 - 1e-12)
    for first in range(0, len(costs), _LANES):
        sizes = simd.load(totals, first)
        cheaper = simd.bits(simd.load(costs, first) * sizes < (sizes + weight) * least)
        while cheaper:
            c, cheaper = first + simd.trailing_zeros(cheaper), cheaper & (cheaper - 1)
            if c != old and costs[c] * totals[c] < least * (totals[c] + weight):
                new, least = c, costs[c] * totals[c] / (totals[c] + weight)
    return new


@inline
def _descend(
    rows: Array, weights: Array, centres: Array, labels: Array, work: Array
) -> tuple[float, int]:
    """Move `centres`, held by column, to a Hartigan optimum; return its WSSE and the passes."""
    costs, totals = work[0], work[1]
    for row in range(len(rows)):
        _measure(rows, row, centres, costs)
        nearest, least = 0, costs[0]
        for c in range(len(costs)):
            totals[c] = 0.0
            nearest, least = c if costs[c] < least else nearest, min(costs[c], least)
        labels[row] = nearest
    for row in range(len(rows)):
        move_row(rows, row, weights[row], labels[row], centres, totals)
    for passes in range(2, _LEAST_PASSES):
        wsse, moves = 0.0, 0
        for row in range(len(rows)):
            _measure(rows, row, centres, costs)
            old, weight = labels[row], weights[row]
            wsse += weight * costs[old]
            if totals[old] <= weight * (1 + 1e-9):
                continue
            new = _cheapest_cluster(old, weight, costs, totals)
            if new != old:
                labels[row], moves = new, moves + 1
                move_row(rows, row, -weight, old, centres, totals)
                move_row(rows, row, weight, new, centres, totals)
        if not moves:
            return wsse, passes
    return math.inf, _LEAST_PASSES


@kernel
def _search(
    data: tuple[Array, Array], swaps: Array, centres: Array, work: tuple[Array, Array], passes: int
) -> int:
    """Descend from `centres[0]`, then from each (cluster, row) of `swaps` while `passes` last.

    Return which of the two `centres` is the best found.
    """
    (rows, weights), best, least = data, 0, math.inf
    for trial in range(len(swaps)):
        tried = centres[1 - best]
        for j in range(len(tried)):
            for c in range(tried.shape[1]):
                swapped = trial > 0 and c == swaps[trial, 0]
                tried[j, c] = rows[swaps[trial, 1], j] if swapped else centres[best, j, c]
        wsse, taken = _descend(rows, weights, tried, work[0], work[1])
        if wsse < least * (1 - 1e-12):
            best, least = 1 - best, wsse
        passes -= taken
        if passes <= 0 or least == math.inf:  # The start has no WSSE to compare with.
            break
    return best


def affordable_passes(sample: RowBlock, k: int) -> int:
    """The passes that the search may take: fewer as the table grows, and soon none."""
    n, d = sample.rows.shape
    passes = _BUDGET // (n * (k + 4) * (d + 4))
    return passes if passes >= _LEAST_PASSES else 0


def random_swaps(sample: RowBlock, centres: Array, rng: np.random.Generator) -> Array:
    """Centres at least as good for a small, dense sample."""
    (n, d), k, origin = sample.rows.shape, len(centres), centres[0]
    rows, weights = sample.rows - origin, np.ones(n) if sample.weights is None else sample.weights
    both = np.full((2, d, k + -k % _LANES), math.inf)
    both[0, :, :k] = (centres - origin).T
    work = np.empty(n, np.int64), np.empty((2, both.shape[2]))
    swaps = rng.integers((k, n), size=(min(_MOST_TRIALS, _TRIALS_PER_CENTRE * k), 2))
    best = _search((rows, kernel_array(weights)), swaps, both, work, affordable_passes(sample, k))
    return both[best, :, :k].T + origin
