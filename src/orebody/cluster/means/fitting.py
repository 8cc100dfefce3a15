"""A whole k-means fit over blocks of rows, wherever they live: seed, search, finish, number."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import Partitions
from orebody._base.text import counted, percent
from orebody._base.threads import Job
from orebody._base.trace import Trace
from orebody.cluster.blocks import Block, claims, joined, random_rows, sample, size_order
from orebody.cluster.means import lloyd
from orebody.cluster.means.breathing import Search, Solution
from orebody.cluster.means.explain import Working
from orebody.cluster.means.lloyd import LloydStep, Model, Tally, dense
from orebody.cluster.means.rows import cost_from_raw, in_blocks, unit_block
from orebody.cluster.means.seeding import condensed, coreset, plus_plus
from orebody.distance.spaces import unit_rows
from orebody.distance.sparse_rows import require_finite_rows

_LEAST_SAMPLE = 1 << 15
_SAMPLE_PER_CLUSTER = 128


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `kmeans`."""

    k: int
    init: str | Array
    n_init: int
    breathing: bool
    max_iter: int
    tol: float
    min_moved: float
    metric: str
    explain: bool


class Fitted(NamedTuple):
    centres: Array
    labels: Partitions[Array]
    inertia: float
    n_iter: int
    sizes: Array
    trace: Trace | None


def _extent(block: Block) -> tuple[int, float, np.dtype]:
    weight = block.n_rows if block.weights is None else block.weights.sum()
    return block.n_rows, float(weight), block.rows.dtype


def _checked_extent(block: Block) -> tuple[int, float, np.dtype]:
    require_finite_rows(block.rows, block.first_row)
    return _extent(block)


def _labels(tally: Tally, centres: Array) -> Array:
    tally.follow(centres)
    return tally.tracker.labels


def _claims(tally: Tally, centres: Array) -> tuple[Array, Array]:
    return claims(tally.block, _labels(tally, centres), len(centres))


class Fitting:
    """One fit. `job` runs the search, which works on rows that are held here."""

    def __init__(
        self, blocks: Partitions[Block], settings: Settings, rng: np.random.Generator, job: Job
    ) -> None:
        self.blocks = blocks.map(unit_block) if settings.metric == "cosine" else blocks
        self.settings, self.rng, self.job = settings, rng, job
        self.working = Working(settings.k, settings.metric) if settings.explain else None
        # From given centres, the first step finds NaN and infinity without a pass for them.
        extent = _checked_extent if isinstance(settings.init, str) else _extent
        lengths, weights, types = zip(*blocks.collect(extent), strict=True)
        self.n_rows, self.weight, self.dtype = (
            sum(lengths),
            sum(weights),
            np.result_type(*set(types)),
        )
        self._spread: float | None = None

    def run(self) -> Fitted:
        settings, working, metric = self.settings, self.working, self.settings.metric
        if isinstance(settings.init, str):
            centres = self._searched()
        else:
            centres = unit_rows(settings.init, "init") if metric == "cosine" else settings.init
            if working:
                working.centres("Start", "The centres are given.", centres)
        tallies = self.blocks.map(Tally, metric, settings.k)
        counts_moves = settings.explain or settings.min_moved > 0
        for step in lloyd.steps(tallies, Model(centres, metric, counts_moves)):
            self.job.advance()
            if working:
                working.step(step, tallies)
            if why := self._reason_to_stop(step):
                break
        centres = step.after.centres.astype(self.dtype).astype(np.float64)
        centres, sizes = lloyd.assigned(tallies, centres, metric)
        if isinstance(settings.init, str):
            centres, sizes = self._numbered(tallies, centres, sizes)
            why += " Clusters are now numbered by size."
        inertia = cost_from_raw(lloyd.raw_cost(tallies, centres), metric)
        if working:
            working.result(centres, sizes, inertia, why)
        labels, trace = tallies.map(_labels, centres), working.trace if working else None
        return Fitted(centres.astype(self.dtype), labels, inertia, step.number, sizes, trace)

    def _reason_to_stop(self, step: LloydStep) -> str:
        settings, after = self.settings, step.after
        if not after.shift:
            return "No centre moved."
        if not after.n_empty:
            if step.summary.n_moved < settings.min_moved * self.n_rows:
                return f"Under {percent(settings.min_moved)} of the rows changed cluster."
            if settings.tol and after.shift <= settings.tol * self._variance(step):
                return f"The centres moved less than tol={settings.tol:g} allows."
        return f"The steps reached max_iter={step.number}." * (step.number == settings.max_iter)

    def _variance(self, step: LloydStep) -> float:
        """The mean of the columns' variances, by which `tol` is scaled."""
        if self._spread is None:
            mean = step.summary.totals[:, :-1].sum(axis=0, keepdims=True) / self.weight
            squares = sum(self.blocks.collect(lloyd.squares_about, mean))
            self._spread = squares / self.weight / mean.size
        return self._spread

    def _numbered(
        self, tallies: Partitions[Tally], centres: Array, sizes: Array
    ) -> tuple[Array, Array]:
        """The centres by size. Rows are assigned again, since a tie goes to the lower number."""
        for _ in range(self.settings.k):
            order = np.argsort(-sizes)
            if not np.diff(sizes[order]).all():
                order = size_order(tallies.collect(_claims, centres))
            if (np.diff(order) > 0).all():
                break
            centres, sizes = lloyd.assigned(tallies, centres[order], self.settings.metric)
        return centres, sizes

    def _search_rows(self) -> Block:
        """Every row of a small table, or a weighted sample that stands for a large one."""
        k, metric, rng = self.settings.k, self.settings.metric, self.rng
        size = max(_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER * k)
        if self.n_rows <= size:
            return sample(self.blocks, self.n_rows, size, k, rng)
        pilot = sample(self.blocks, self.n_rows, size // 4, k, rng)
        seeds, cost = plus_plus(pilot, in_blocks(pilot, k, self.job), k, metric, rng)
        rate = size / 2 / self.weight
        rates = (rate, rate * _extent(pilot)[1] / max(cost, 1e-150))
        drawn = coreset(self.blocks, seeds, metric, rates, int(rng.integers(2**63)))
        if self.working:
            text = (
                f"Centres are sought on a weighted sample of {counted(drawn.n_rows, 'row')}, which "
                "the first steps show. The last steps use every row."
            )
            self.working.trace.add("Sample", text)
        # The seeds weigh next to nothing, but make sure that there are k distinct rows.
        spare = seeds if isinstance(drawn.rows, np.ndarray) else type(drawn.rows)(seeds)
        return joined([drawn, Block(spare.astype(self.dtype), np.full(k, 1e-6 / rate))])

    def _searched(self) -> Array:
        """The best centres that restarts and breathing find."""
        settings, working = self.settings, self.working
        whole = condensed(self._search_rows())
        blocks = in_blocks(whole, settings.k, self.job)
        search = Search(whole, blocks, settings.metric, settings.max_iter, self.rng)
        starts = (self._start(search, number) for number in range(1, settings.n_init + 1))
        if settings.n_init == 1 and not settings.breathing:
            return next(starts)[0]
        best = min((self._descent(search, *start) for start in starts), key=lambda s: s.cost)
        if settings.breathing:
            breaths = []
            for breath, leading in search.breaths(best):
                best = leading
                breaths.append(breath)
                self.job.advance()
            if working and breaths:
                working.breaths(breaths)
        if working:
            working.centres("Best centres found", "The last steps start from these.", best.centres)
        return best.centres

    def _descent(self, search: Search, centres: Array, cost: float) -> Solution:
        self.job.advance()
        return search.settle(centres, cost / 2, watch=self.working.step if self.working else None)

    def _start(self, search: Search, number: int) -> tuple[Array, float]:
        """Starting centres and their raw cost."""
        k, metric, whole = self.settings.k, self.settings.metric, search.whole
        if self.settings.init == "random":
            centres = dense(whole.rows[random_rows(whole, k, self.rng)])
            cost = lloyd.raw_cost(search.blocks.map(Tally, metric, k), centres) / 10
            text = "The centres are rows drawn at random."
        else:
            centres, cost = plus_plus(whole, search.blocks, k, metric, self.rng)
            text = "The centres are rows drawn by k-means++, which favours those far from the rest."
        if self.working:
            title = f"Start {number}" if self.settings.n_init > 1 else "Start"
            self.working.centres(title, text, centres)
        return centres, cost
