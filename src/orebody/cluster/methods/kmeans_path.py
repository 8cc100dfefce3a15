"""k-means for a run of k, each fit starting from its neighbour's.

Going up, the clusters that gain most are split along their longest axes; coming down, the two whose
merging costs least are merged. Each k keeps its better fit. A split cannot raise the WSSE, so the
curve never rises.
"""

import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import lean_kernel
from orebody.cluster.kmeans.fit import Means
from orebody.distance.pairwise import pairwise_distances

_AXIS_STEPS = 4


# Runs k-means: from the centres given, or for the k given from its own start.
Refine: TypeAlias = Callable[[Array | int], Means]


def means_path(rows: Array, ks: list[int], refine: Refine, rough: bool) -> dict[int, Means]:
    """A fit for each of `ks`, which rise from 1. A `rough` path only goes up."""
    fits = {1: refine(1)}
    for fewer, k in itertools.pairwise(ks):
        fits[k] = _grown(rows, fits[fewer], k, refine)
    if rough:
        return fits
    fits[ks[-1]] = _better(fits[ks[-1]], refine(ks[-1]))
    for more, k in itertools.pairwise(ks[:0:-1]):
        fits[k] = _better(fits[k], refine(_merged(fits[more], k)))
    for fewer, k in itertools.pairwise(ks):
        if fits[k].cost > fits[fewer].cost:
            fits[k] = _grown(rows, fits[fewer], k, refine)
    return fits


def _better(first: Means, second: Means) -> Means:
    return second if second.cost < first.cost else first


def _grown(rows: Array, fit: Means, k: int, refine: Refine) -> Means:
    while (have := len(fit.centres)) < k:
        halves, gains = _halves(rows, fit)
        count = min(k - have, (have + 2) // 3, max(1, int(np.count_nonzero(gains))))
        split = np.argsort(-gains, kind="stable")[:count]
        fit = refine(np.vstack([np.delete(fit.centres, split, axis=0), *halves[split]]))
    return fit


def _halves(rows: Array, fit: Means) -> tuple[Array, Array]:
    """For each cluster, the means of its two halves, and what parting them takes off the WSSE."""
    k, width = fit.centres.shape
    offsets = rows - fit.centres[fit.labels]
    lengths, farthest = np.einsum("ij,ij->i", offsets, offsets), np.zeros(k, np.int64)
    order = np.argsort(lengths)
    farthest[fit.labels[order]] = order  # The last write for each cluster stands.
    axes, labels = offsets[farthest], fit.labels.astype(np.int64)
    for _ in range(_AXIS_STEPS):
        sums, counts = np.zeros((k, 2, width)), np.zeros((k, 2))
        _sum_sides(offsets, labels, axes, sums, counts)
        means = sums / np.maximum(counts, 1)[:, :, None]
        axes = means[:, 1] - means[:, 0]
    gains = counts.prod(axis=1) / np.maximum(counts.sum(axis=1), 1) * np.square(axes).sum(axis=1)
    return fit.centres[:, None] + means, gains


@lean_kernel
def _sum_sides(offsets: Array, labels: Array, axes: Array, sums: Array, counts: Array) -> None:
    for row in range(len(offsets)):
        cluster, along = labels[row], 0.0
        for column in range(offsets.shape[1]):
            along += offsets[row, column] * axes[cluster, column]
        side = 1 if along > 0 else 0
        counts[cluster, side] += 1
        for column in range(offsets.shape[1]):
            sums[cluster, side, column] += offsets[row, column]


def _merged(fit: Means, k: int) -> Array:
    """k centres, by Ward's cheapest merges."""
    centres = fit.centres.copy()
    sizes = np.maximum(np.bincount(fit.labels, minlength=len(centres)), 1)
    while len(centres) > k:
        costs = pairwise_distances(centres, metric="sqeuclidean") / np.add.outer(
            1 / sizes, 1 / sizes
        )
        np.fill_diagonal(costs, np.inf)
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        centres[pair[0]] = np.average(centres[pair], axis=0, weights=sizes[pair])
        sizes[pair[0]] += sizes[pair[1]]
        centres, sizes = np.delete(centres, pair[1], axis=0), np.delete(sizes, pair[1])
    return centres
