"""Escaping Lloyd's local optima: add centres where the cost is high, drop those least missed.

Fritzke, "Breathing k-means", arXiv:2006.15666 (2020). Here a new centre starts on the way to its
cluster's farthest row, not beside the old one, and runs are cut short: only the last must settle.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import RowBlock, dense
from orebody.cluster.kmeans.assigners import assigner, restarted
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.cluster.kmeans.lloyd import LloydRun, Stopping, lloyd

_AFTER_BREATHING_IN = Stopping(max_iter=5, share_moved=0.01)
_AFTER_BREATHING_OUT = Stopping(max_iter=15, share_moved=0.003)
_REACHES = np.array([0.3, 0.6, 1])
_LEAST_DEPTH = 4
_MOST_BREATHS = 200


def _breathe_in(run: LloydRun, depth: int, rng: np.random.Generator) -> Array:
    summary, centres = run.summary, run.model.centres
    costly = np.argsort(-summary.costs * rng.uniform(0.8, 1, len(centres)))[:depth]
    costly = costly[summary.farthest[costly] > 0]
    # In many columns a row's offset is mostly its own noise, and a long way would win no other.
    stride = min(max(2 / centres.shape[1] ** 0.5, 0.05), 1)
    reach = stride * _REACHES[rng.integers(len(_REACHES), size=(len(costly), 1))]
    farthest = dense(summary.farthest_rows[costly])
    added = centres[costly] + reach * (farthest - centres[costly])
    if run.model.metric == "cosine":
        lengths = np.linalg.norm(added, axis=1, keepdims=True)
        added = np.divide(added, lengths, out=farthest, where=lengths > 1e-12)
    return np.vstack([centres, added])


def _breathe_out(run: LloydRun, k: int) -> Array:
    """Drop the centres least missed, but not two neighbours: each covers for the other."""
    centres = run.model.centres
    kept, frozen = np.ones(len(centres), bool), np.zeros(len(centres), bool)
    for _ in range(len(centres) - k):
        least_useful = np.lexsort((run.summary.utilities, frozen, ~kept))[0]
        kept[least_useful] = False
        apart = centres - centres[least_useful]
        frozen[np.where(kept, np.einsum("ij,ij->i", apart, apart), np.inf).argmin()] = True
    return centres[kept]


def breathe(
    blocks: Partitions[RowBlock],
    start: PackedCentroids,
    n_distinct: int,
    rng: np.random.Generator,
    job: Job,
) -> Array:
    """Better centres than `start`. Breaths grow shallower each time that one gains nothing."""
    k, metric = len(start.centres), start.metric
    best = lloyd(blocks.map(assigner, k), start, _AFTER_BREATHING_OUT, job)
    depth = min(max(_LEAST_DEPTH, k // 10), k, n_distinct - k)
    for _ in range(_MOST_BREATHS):
        if depth < 1 or k == 1 or not best.cost:
            break
        more = PackedCentroids.at(_breathe_in(best, depth, rng), metric)
        parts = best.parts.map(restarted, len(more.points), ("sums", "runners-up"))
        full = lloyd(parts, more, _AFTER_BREATHING_IN, job)
        fewer = PackedCentroids.at(_breathe_out(full, k), metric)
        run = lloyd(full.parts.map(restarted, k), fewer, _AFTER_BREATHING_OUT, job)
        if run.cost > best.cost * (1 - min(0.002, 0.05 / k)):
            undone = abs(run.cost - best.cost) < best.cost * 1e-9
            depth = depth // 2 if undone else depth - max(1, depth // 3)
        best = run if run.cost < best.cost else best
    return best.model.centres
