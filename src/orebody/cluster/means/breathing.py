"""The search beyond Lloyd's first local optimum (Fritzke, "Breathing k-means", 2020).

A breath adds centres to the costliest clusters, settles, removes as many of the least useful ones,
and settles again. Breaths get shallower each time one fails to lower the cost. Unlike the paper,
the first are deeper for large k, a failed breath is undone, and a cluster is split towards one of
its rows, drawn by cost, which finds remote groups that a small random offset does not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import LocalPartitions
from orebody.cluster.blocks import Block
from orebody.cluster.means.lloyd import LloydStep, Model, Tally, dense, steps, weighted
from orebody.distance.nearest import tracker

_DEPTH = 5
_WORTHWHILE = 1e-4  # The share of the cost that a breath must save to be tried again.
_SETTLED = 1e-4  # Steps end when one saves less than this share of the cost.
_ROUGHLY_SETTLED = 1e-3  # The same, while there are too many centres.
_REMOTE = 4.0  # A row at this many times its cluster's mean raw distance gets a centre on it.
_NUDGE = 0.01


class Solution(NamedTuple):
    centres: Array
    cost: float  # Raw.
    labels: Array
    raws: Array
    leads: Array  # How much farther each row's second centre is; only if asked for.


class Breath(NamedTuple):
    depth: int
    cost: float
    kept: bool


def _measured(tally: Tally, centres: Array, with_leads: bool) -> tuple[Array, Array, Array]:
    found = tally.tracker
    if with_leads:
        found.forget_leads()
    found.follow(centres)
    return found.labels, found.own_raws(), found.leads / np.float64(found.scale)


@dataclass(frozen=True)
class Search:
    """The rows that are searched, as a whole and in blocks for threads."""

    whole: Block
    blocks: LocalPartitions[Block]
    metric: str
    max_iter: int
    rng: np.random.Generator

    def settle(
        self,
        centres: Array,
        cost: float,
        rough: bool = False,
        watch: Callable[[LloydStep, LocalPartitions[Tally]], None] | None = None,
    ) -> Solution:
        """Take Lloyd steps until they save little beside `cost`. `watch` is shown each one."""
        blocks, least_gain = self.blocks, cost * (_ROUGHLY_SETTLED if rough else _SETTLED)
        tallies = [Tally(block, self.metric, len(centres)) for block in blocks.parts]
        parts = LocalPartitions(tallies, blocks.job, blocks.cost)
        for step in steps(parts, Model(centres, self.metric, counts_moves=watch is not None)):
            if watch:
                watch(step, parts)
            if step.after.gain <= least_gain or step.number == self.max_iter:
                break
        found = parts.collect(_measured, step.after.centres, rough)
        labels, raws, leads = map(np.concatenate, zip(*found, strict=True))
        cost = float(weighted(raws, self.whole.weights).sum())
        return Solution(step.after.centres, cost, labels, raws, leads)

    def breaths(self, best: Solution) -> Iterator[tuple[Breath, Solution]]:
        """Each breath with the best solution so far, until the shallowest fails."""
        k = len(best.centres)
        depth = min(k, max(_DEPTH, k // 8)) if k > 1 else 0
        while depth and len(added := self._added(best, depth)):
            full = self.settle(np.vstack([best.centres, added]), best.cost, rough=True)
            tried = self.settle(self._thinned(full, len(added)), best.cost)
            worthwhile = tried.cost < best.cost * (1 - _WORTHWHILE)
            if kept := tried.cost < best.cost * (1 - 1e-9):
                best = tried
            yield Breath(len(added), tried.cost, kept), best
            if not worthwhile:
                depth = min(depth - 1, max(_DEPTH, depth * 2 // 3))

    def _added(self, solution: Solution, depth: int) -> Array:
        """Up to `depth` new centres, one in each of the costliest clusters that can be split."""
        centres, labels, k = (
            solution.centres,
            solution.labels.astype(np.intp),
            len(solution.centres),
        )
        costs = weighted(solution.raws, self.whole.weights)
        errors = np.bincount(labels, costs, k) * (np.bincount(labels, minlength=k) > 1)
        split = np.argsort(-errors, kind="stable")[: min(depth, np.count_nonzero(errors))]
        drawn = np.empty(len(split), np.intp)
        for i, draw in enumerate(self.rng.random(len(split))):
            members = np.flatnonzero(labels == split[i])
            ladder = costs[members].cumsum()
            drawn[i] = members[ladder.searchsorted((1 - draw) * ladder[-1])]
        sizes = np.bincount(labels, self.whole.weights, k)[split]
        remote = solution.raws[drawn] * sizes > _REMOTE * errors[split]
        towards = dense(self.whole.rows[drawn]) - centres[split]
        added = centres[split] + np.where(remote, 1.0, _NUDGE)[:, None] * towards
        if self.metric == "cosine":
            added /= np.linalg.norm(added, axis=1, keepdims=True)
        return added

    def _thinned(self, solution: Solution, count: int) -> Array:
        """The centres less the `count` that would be missed least, but no two neighbours."""
        centres, leads = solution.centres, np.maximum(solution.leads, 0)
        manhattan = self.metric == "manhattan"
        rises = leads if manhattan else leads * (leads + 2 * np.sqrt(solution.raws))
        uses = np.bincount(solution.labels, weighted(rises, self.whole.weights), len(centres))
        order = np.argsort(uses, kind="stable")[: 2 * count]
        apart = tracker(centres[order], manhattan, self.whole.signal).all_raws(centres)
        apart[np.arange(len(order)), order] = np.inf
        removed: list[int] = []
        spared = set()
        for centre, neighbour in zip(order.tolist(), apart.argmin(axis=1).tolist(), strict=True):
            if centre not in spared and len(removed) < count:
                removed.append(centre)
                spared.add(neighbour)
        return np.delete(centres, removed, axis=0)
