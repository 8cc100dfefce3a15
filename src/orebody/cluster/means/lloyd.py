"""Lloyd's steps over blocks of rows (Lloyd, "Least squares quantization in PCM", 1982).

A step gives each row to its nearest centre, then moves each centre to its rows' mean: their mean
direction under cosine (Dhillon and Modha, 2001), their median under Manhattan. It takes at most
O(nkd) time, less what the bounds of `distance.nearest` rule out. A centre left with no rows moves
onto the row that is farthest from every centre.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.errors import InputError
from orebody._base.partitions import Method, Partitions, Step, iterate
from orebody._base.text import counted
from orebody.cluster.blocks import Block, joined
from orebody.cluster.distinct import distinct_rows
from orebody.cluster.means import sums
from orebody.cluster.means.medians import set_medians
from orebody.distance.nearest import SparseTracker, tracker

_NO_WEIGHTS = np.empty(0)


class Model(NamedTuple):
    """Centres, and how they came from those before."""

    centres: Array
    metric: str
    counts_moves: bool = False  # Off unless needed, as a rebuilt block must search twice to count.
    previous: Array | None = None
    shift: float = math.inf  # The sum of the centres' squared moves.
    gain: float = math.inf  # What those moves took off the cost; under Manhattan, at most.
    n_empty: int = 0


class Summary(NamedTuple):
    totals: Array  # For each cluster: the column sums, then the weight.
    n_moved: int  # Rows that changed cluster, if the model counts them.
    labelled: list[tuple[Block, Array]]  # Only under Manhattan: medians need the rows themselves.

    @property
    def sizes(self) -> Array:
        return self.totals[:, -1]


LloydStep: TypeAlias = Step[Model, Summary]


class Tally:
    """A block with the labels, bounds and sums that spare work from one step to the next."""

    def __init__(self, block: Block, metric: str, k: int) -> None:
        self.block = block
        self.tracker = tracker(block.rows, metric == "manhattan", block.signal, block.first_row)
        self.sums = sums.empty_sums(k, block.rows.shape[1])

    def follow(self, centres: Array) -> int:
        """Assign the rows to `centres`, and count those that changed cluster."""
        found, block = self.tracker, self.block
        if centres is found.centres:
            return 0
        moves = found.follow(centres)
        rest = (_NO_WEIGHTS if block.weights is None else block.weights, moves, found.labels)
        if isinstance(found, SparseTracker):
            sums.move_sparse(found.stored, block.rows.shape[1], *rest, self.sums)
        else:
            sums.move_dense(block.rows, *rest, self.sums)
        return len(moves)

    def costs(self, centres: Array) -> Array:
        """Each row's raw distance to its nearest centre, times its weight."""
        self.follow(centres)
        return weighted(self.tracker.own_raws(), self.block.weights)


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def dense(rows: Any) -> Array:
    """A few dense or sparse rows, as centres."""
    return kernel_array(rows if isinstance(rows, np.ndarray) else rows.toarray(), np.float64)


def summarise(tally: Tally, model: Model) -> Summary:
    if model.previous is not None:
        tally.follow(model.previous)
    n_moved = tally.follow(model.centres)
    if model.previous is None:
        n_moved = tally.block.n_rows if model.counts_moves else 0
    k, d = model.centres.shape
    totals = np.empty((k, d + 1))
    sums.round_sums(tally.sums, totals)
    labelled = [(tally.block, tally.tracker.labels)] if model.metric == "manhattan" else []
    return Summary(totals, n_moved, labelled)


def merge(summaries: list[Summary]) -> Summary:
    if len(summaries) == 1:
        return summaries[0]
    totals = summaries[0].totals.copy()
    for summary in summaries[1:]:
        totals += summary.totals
    labelled = [pair for summary in summaries for pair in summary.labelled]
    return Summary(totals, sum(summary.n_moved for summary in summaries), labelled)


def update(summary: Summary, model: Model) -> Model:
    before, after, manhattan = model.centres, model.centres.copy(), model.metric == "manhattan"
    if manhattan:
        set_medians(summary.labelled, after)
    else:
        sums.set_means(summary.totals, model.metric == "cosine", after)
    movement = sums.movement(summary.totals, before, after, manhattan)
    previous = before if model.counts_moves else None
    return Model(after, model.metric, model.counts_moves, previous, *movement)


LLOYD = Method(summarise, merge, update)


def steps(tallies: Partitions[Tally], model: Model) -> Iterator[LloydStep]:
    """Lloyd's steps from `model`, until the caller stops asking."""
    done = 0
    while True:
        for step in iterate(tallies, LLOYD, model):
            done, model = done + 1, step.after
            if model.n_empty:
                centres = _refilled(tallies, model.centres, step.summary.sizes)
                model = model._replace(centres=centres, shift=math.inf, gain=math.inf)
            yield Step(done, step.before, step.summary, model)
            if model.n_empty:
                break


def assigned(tallies: Partitions[Tally], centres: Array, metric: str) -> tuple[Array, Array]:
    """Assign the rows without averaging. Returns the centres, none now empty, and their weights."""
    while not (sizes := tallies.reduce(summarise, merge, Model(centres, metric)).sizes).all():
        centres = _refilled(tallies, centres, sizes)
    return centres, sizes


def _block_cost(tally: Tally, centres: Array) -> float:
    return float(tally.costs(centres).sum())


def raw_cost(tallies: Partitions[Tally], centres: Array) -> float:
    """The weighted sum of the raw distances from rows to their nearest centres."""
    return math.fsum(tallies.collect(_block_cost, centres))


def squares_about(block: Block, mean: Array) -> float:
    """The weighted sum of the squared distances from the block's rows to one point."""
    raws = tracker(block.rows, False, block.signal).all_raws(mean)[:, 0]
    return float(weighted(raws, block.weights).sum())


def _farthest(tally: Tally, centres: Array, count: int) -> tuple[Array, Block]:
    tally.follow(centres)
    raws = tally.tracker.own_raws()
    if tally.block.weights is not None:
        raws[tally.block.weights == 0] = 0
    count = min(count, len(raws))
    least = np.partition(raws, -count)[-count] if count else 0.0
    chosen = np.concatenate([np.flatnonzero(raws > least), np.flatnonzero(raws == least)])[:count]
    chosen = chosen[raws[chosen] > 0]
    return raws[chosen], Block(tally.block.rows[chosen])


def _refilled(tallies: Partitions[Tally], centres: Array, sizes: Array) -> Array:
    """`centres`, with some or all of the empty ones moved onto the farthest distinct rows."""
    empty = np.flatnonzero(sizes == 0)
    raws, blocks = zip(*tallies.collect(_farthest, centres, len(empty)), strict=True)
    order = np.argsort(-np.concatenate(raws), kind="stable")[: len(empty)]
    if not len(order):
        # Every row lies on a centre, perhaps on one that was empty before the others moved.
        if tallies.reduce(summarise, merge, Model(centres, "euclidean")).sizes.all():
            return centres
        raise InputError(
            f"The data has too few distinct rows for {counted(len(centres), 'cluster')}, or they "
            "lie too close for floating point to part them; ask for fewer, or rescale it."
        )
    rows = joined(list(blocks)).rows[order]
    chosen = distinct_rows(rows, len(empty))
    centres = centres.copy()
    centres[empty[: len(chosen)]] = dense(rows[chosen])
    return centres
