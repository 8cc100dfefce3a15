"""Escaping Lloyd's local optima: add centres where the cost is high, drop those least missed.

Fritzke, "Breathing k-means", arXiv:2006.15666 (2020). Here a new centre starts on the way to its
cluster's farthest row, not beside the old one, and runs are cut short: only the last must settle.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import Block
from orebody.cluster.kmeans.lloyd import Run, Stopping, lloyd
from orebody.cluster.kmeans.model import Model
from orebody.cluster.kmeans.parts import Part

_INHALED = Stopping(max_iter=5, share_moved=0.01)
_EXHALED = Stopping(max_iter=15, share_moved=0.003)
_REACHES = np.array([0.3, 0.6, 1])
_LEAST_DEPTH = 4
_MOST_BREATHS = 200


def _inhaled(run: Run, depth: int, rng: np.random.Generator) -> Array:
    account, centres = run.account, run.model.centres
    costly = np.argsort(-account.costs * rng.uniform(0.8, 1, len(centres)))[:depth]
    costly = costly[account.farthest[costly] > 0]
    # In many columns a row's offset is mostly its own noise, and a long way would win no other.
    stride = min(max(2 / centres.shape[1] ** 0.5, 0.05), 1)
    reach = stride * _REACHES[rng.integers(len(_REACHES), size=(len(costly), 1))]
    farthest = account.farthest_points(costly)
    added = centres[costly] + reach * (farthest - centres[costly])
    if run.model.metric == "cosine":
        lengths = np.linalg.norm(added, axis=1, keepdims=True)
        added = np.divide(added, lengths, out=farthest, where=lengths > 1e-12)
    return np.vstack([centres, added])


def _exhaled(run: Run, k: int) -> Array:
    """Drop the centres least missed, but not two neighbours: each covers for the other."""
    centres = run.model.centres
    kept, shielded = np.ones(len(centres), bool), np.zeros(len(centres), bool)
    for _ in range(len(centres) - k):
        idle = np.lexsort((run.account.utilities, shielded, ~kept))[0]
        kept[idle] = False
        apart = centres - centres[idle]
        shielded[np.where(kept, np.einsum("ij,ij->i", apart, apart), np.inf).argmin()] = True
    return centres[kept]


def breathe(
    blocks: Partitions[Block], start: Model, n_distinct: int, rng: np.random.Generator, job: Job
) -> Array:
    """Better centres than `start`. Breaths grow shallower each time that one gains nothing."""
    k, metric = len(start.centres), start.metric
    best = lloyd(blocks.map(Part, k), start, _EXHALED, job)
    depth = min(max(_LEAST_DEPTH, k // 10), k, n_distinct - k)
    for _ in range(_MOST_BREATHS):
        if depth < 1 or k == 1 or not best.cost:
            break
        more = Model.at(_inhaled(best, depth, rng), metric)
        parts = best.parts.map(Part.renewed, len(more.points), ("sums", "runners-up"))
        full = lloyd(parts, more, _INHALED, job)
        fewer = Model.at(_exhaled(full, k), metric)
        run = lloyd(full.parts.map(Part.renewed, k), fewer, _EXHALED, job)
        if run.cost > best.cost * (1 - min(0.002, 0.05 / k)):
            undone = abs(run.cost - best.cost) < best.cost * 1e-9
            depth = depth // 2 if undone else depth - max(1, depth // 3)
        best = run if run.cost < best.cost else best
    return best.model.centres
