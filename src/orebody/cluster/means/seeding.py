"""Starting centres, and the rows on which they are sought.

Seeds are those of greedy k-means++ (Arthur and Vassilvitskii, 2007). A large table is first
reduced to a weighted sample in which far rows are likelier (Bachem, Lucic and Krause, "Scalable
k-means clustering via lightweight coresets", 2018), so that small, remote groups are not missed.
Unlike that paper, "far" is measured from seeds on a uniform sample and not from the mean.
"""

import functools
import math

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import LocalPartitions, Partitions
from orebody.cluster.blocks import Block, joined
from orebody.cluster.means.lloyd import dense, weighted
from orebody.distance.nearest import Tracker, tracker


def _tracker(block: Block, metric: str) -> Tracker:
    return tracker(block.rows, metric == "manhattan", block.signal, block.first_row)


def _costs_with(found: Tracker, trials: Array, costs: Array, weights: Array | None) -> Array:
    """For each trial centre, what each row would cost if it were added."""
    own = slice(found.first_row, found.first_row + len(found.labels))
    raws = weighted(found.all_raws(trials).T, None if weights is None else weights[own])
    return np.minimum(raws, costs[own], order="C")


def plus_plus(
    whole: Block, blocks: LocalPartitions[Block], k: int, metric: str, rng: np.random.Generator
) -> tuple[Array, float]:
    """`k` rows of `whole`, which `blocks` divide, and their raw cost as centres."""
    trackers, chosen = blocks.map(_tracker, metric), []
    costs, odds = np.full(whole.n_rows, np.inf), weighted(np.ones(whole.n_rows), whole.weights)
    for draws in [rng.random(1), *rng.random((k - 1, 2 + int(math.log(k))))]:
        ladder = odds.cumsum()
        trials = np.minimum(ladder.searchsorted(draws * ladder[-1], "right"), whole.n_rows - 1)
        options = trackers.collect(_costs_with, dense(whole.rows[trials]), costs, whole.weights)
        best = sum(option.sum(axis=1) for option in options).argmin()
        costs = odds = np.concatenate([option[best] for option in options])
        chosen.append(trials[best])
    return dense(whole.rows[chosen]), float(costs.sum())


def _drawn(
    block: Block, seeds: Array, metric: str, rates: tuple[float, float], entropy: int
) -> Block:
    found = _tracker(block, metric)
    found.follow(seeds)
    chances = weighted(rates[0] + rates[1] * found.own_raws(), block.weights)
    stream = np.random.PCG64(entropy).advance(block.first_row)  # The same however blocks are cut.
    kept = np.flatnonzero(np.random.Generator(stream).random(block.n_rows) < chances)
    weights = 1 / np.minimum(chances[kept], 1)
    return Block(
        block.rows[kept], weights if block.weights is None else weights * block.weights[kept]
    )


def coreset(
    blocks: Partitions[Block], seeds: Array, metric: str, rates: tuple[float, float], entropy: int
) -> Block:
    """A sample, weighted to stand for every row.

    A unit of weight is drawn with chance `rates[0] + rates[1] * its raw distance from the seeds`.
    """
    return joined(blocks.collect(_drawn, seeds, metric, rates, entropy))


@functools.lru_cache(4)
def _direction(d: int) -> Array:
    return np.random.default_rng(0).uniform(1, 2, d)


def condensed(block: Block) -> Block:
    """The rows in an order that follows their values, with copies merged into weights.

    A search on them gives the same centres however the table was sorted.
    """
    rows, direction = block.rows, _direction(block.rows.shape[1])
    is_dense = isinstance(rows, np.ndarray)
    keys = np.einsum("ij,j->i", rows, direction) if is_dense else rows @ direction
    order = keys.argsort()
    keys = keys[order]
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    weights = None if block.weights is None else block.weights[order]
    if len(alike):
        differences = (rows[order[alike]] != rows[order[alike + 1]]).sum(axis=1)
        starts = np.delete(np.arange(len(order)), alike[differences == 0] + 1)
        weights = np.add.reduceat(weighted(np.ones(len(order)), weights), starts)
        order = order[starts]
    return Block(rows.take(order, axis=0) if is_dense else rows[order], weights)
