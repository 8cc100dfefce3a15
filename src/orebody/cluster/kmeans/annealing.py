"""Local search for larger tables: annealing the rows on the borders between clusters.

Nearby fixed points of Lloyd's loop differ only in such rows. Each crosses its border if that lowers
the WSSE by Hartigan's rule, and at first also if it raises it a little (Dueck and Scheuer,
"Threshold accepting", Journal of Computational Physics 90, 1990).
"""

import math

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.kmeans.assigners import assigner
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.cluster.kmeans.hartigan import move_row

_BORDER_SHARE = 0.03
_WIDEST_BORDER = 1.3  # A row's cost across the border, as a multiple of its own.
_ROUNDS, _PASSES, _COLD_PASSES = 6, 24, 6
_TEMPERATURE = 3.0


@inline
def _added_cost(
    rows: Array, row: int, weight: float, c: int, centres: Array, totals: Array
) -> float:
    """What `move_row` would add to the WSSE."""
    cost = 0.0
    for j in range(rows.shape[1]):
        cost += (rows[row, j] - centres[j, c]) ** 2
    left = totals[c] + weight
    return weight * cost * totals[c] / left if left > 1e-9 * totals[c] else math.inf


@kernel
def _anneal(
    data: tuple[Array, Array], sides: Array, centres: Array, totals: Array, thresholds: Array
) -> float:
    """Return the change in WSSE. `thresholds[pass, row]` is the loss at which a row still moves."""
    (rows, weights), change = data, 0.0
    for threshold in thresholds:
        for row in range(len(rows)):
            old, new, weight = sides[row, 0], sides[row, 1], weights[row]
            loss = _added_cost(rows, row, weight, new, centres, totals)
            loss += _added_cost(rows, row, -weight, old, centres, totals)
            if loss < threshold[row]:
                sides[row, 0], sides[row, 1], change = new, old, change + loss
                move_row(rows, row, -weight, old, centres, totals)
                move_row(rows, row, weight, new, centres, totals)
    return change


def anneal_borders(sample: RowBlock, centres: Array, rng: np.random.Generator) -> Array:
    """Centres at least as good for a dense sample."""
    part = assigner(sample, len(centres), ("sums", "runners-up", "distances"))
    model = PackedCentroids.at(centres, "euclidean")
    own, n = part.cluster_costs(model).distances, sample.n_rows
    found = part.assignments
    labels, seconds, totals = found.labels[:n], found.seconds[:n], found.totals[0]
    if not totals.all():
        return centres
    origin, weights = model.anchor[: centres.shape[1]], sample.weights
    means = found.sums[:, : len(origin)] / totals[:, None]
    apart = sample.rows - centres.take(seconds, axis=0)
    other = np.einsum("ij,ij->i", apart, apart)
    border = np.flatnonzero((other < _WIDEST_BORDER * own) & (seconds != labels))
    if len(border) > (most := int(n * _BORDER_SHARE) + 1):
        border = border[np.argpartition(other[border] / own[border], most)[:most]]
    data = sample.rows[border] - origin, (np.ones(n) if weights is None else weights)[border]
    best = np.c_[labels[border], seconds[border]], means.T.copy(), totals.copy()
    # Moving a row shifts its mean by about this much of its cost, which is the barrier to cross.
    temperature = _TEMPERATURE * data[1] ** 2 * own[border] / totals[labels[border]]
    cooling = np.linspace(1, -_COLD_PASSES / (_PASSES - _COLD_PASSES), _PASSES).clip(0)[:, None]
    for attempt in range(_ROUNDS if len(border) else 0):
        sides, means, totals = (array.copy() for array in best)
        thresholds = rng.random((_PASSES, len(border))) * cooling * (temperature * bool(attempt))
        if _anneal(data, sides, means, totals, thresholds) < 0:
            best = sides, means, totals
    return best[1].T + origin
