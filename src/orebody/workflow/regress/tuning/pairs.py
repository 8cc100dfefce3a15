"""Which pairs of inputs may interact, judged by the residuals in a coarse grid over each pair.

This is the screening of Lou, Caruana, Gehrke and Hooker, "Accurate intelligible models with
pairwise interactions" (2013), with a marginal likelihood for their sum of squares.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody.regression.metrics import BINS


@kernel
def _add_cells(bins: Array, residuals: Array, weights: Array, sums: Array) -> None:
    pair = 0
    for first in range(len(bins)):
        for second in range(first + 1, len(bins)):
            cells, down, across = sums[pair], bins[first], bins[second]
            for row in range(len(residuals)):
                cells[down[row], across[row], 0] += residuals[row]
                cells[down[row], across[row], 1] += weights[row]
            pair += 1


def rank_pairs(bins: Array, residuals: Array, weights: Array) -> list[tuple[int, int, float]]:
    """Pairs of rows of `bins`, the likeliest first, each with its log Bayes factor.

    `residuals` are weighted, and have the variances `weights` if no pair matters.
    """
    # Halfway to their own squares, so that a few wild rows cannot pass for an interaction.
    weights = (weights + residuals**2) / 2
    firsts, seconds = np.triu_indices(len(bins), 1)
    sums = np.zeros((len(firsts), BINS, BINS, 2))
    _add_cells(bins, residuals, weights, sums)
    best = np.zeros(len(firsts))
    while (side := sums.shape[1]) > 1:
        totals, sizes = sums[..., 0].copy(), sums[..., 1]
        for axis in (1, 2, 1, 2):  # What either input explains alone is no interaction.
            shares = sizes / (sizes.sum(axis, keepdims=True) + 1e-300)
            totals -= shares * totals.sum(axis, keepdims=True)
        used = sizes > 0
        free = 1 - (used.any(1).sum(1) + used.any(2).sum(1) - 1) / used.sum((1, 2))
        for variance in side**2 / weights.sum() * 4.0 ** np.arange(-1, 6):
            costs = free[:, None, None] * np.log1p(sizes * variance)
            gains = totals**2 * variance / (1 + sizes * variance) - costs
            best = np.maximum(best, gains.sum((1, 2)) / 2 * (free > 0))
        sums = sums.reshape(-1, side // 2, 2, side // 2, 2, 2).sum((2, 4))
    order = np.argsort(-best, kind="stable")
    return [(int(firsts[i]), int(seconds[i]), float(best[i])) for i in order]
