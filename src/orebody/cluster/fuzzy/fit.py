"""Fuzzy c-means: every row belongs to every cluster by a degree, and the degrees sum to 1.

Bezdek, "Pattern Recognition with Fuzzy Objective Function Algorithms" (1981). It lowers the sum of
membership^m times squared distance by EM. A step costs O(n k d) and holds no n x k array. In many
dimensions the usual m = 2 draws all centres to the mean, so `choose_m` finds one that does not.
"""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array, Seed, as_matrix, as_weights, generator
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.errors import warn
from orebody._base.parallel.partitions import IterativeFit, Partitions, iterate
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, number
from orebody._base.trace import Trace
from orebody.cluster.common.blocks import RowBlock, given_centres, robust_variances
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.common.explain import record_parameters
from orebody.cluster.fuzzy import step as cmeans
from orebody.cluster.soft import explain as working
from orebody.cluster.soft import passes
from orebody.cluster.soft.passes import EStep
from orebody.cluster.soft.summary import DataSummary, summarise_data
from orebody.cluster.soft.tile import Sums

_FUZZINESSES = (2.0, 1.7, 1.5, 1.3, 1.2, 1.1, 1.05)
_MERGED = 0.01  # Squared distance between two centres, as a share of that from rows to centres.
_KEPT_APART = 0.75  # Of the distance between two k-means centres.


@dataclass(frozen=True)
class FuzzySettings:
    """The parameters of a fit. `FuzzyCMeans` describes them."""

    n_clusters: int = 3
    m: float = 2.0
    init: Any = "k-means++"
    max_iter: int = 300
    tol: float = 1e-6
    explain: bool = False
    random_state: Seed = 0
    warn: bool = True  # Of merged centres. A warnings filter would act on every thread.

    def __post_init__(self) -> None:
        whole_number("n_clusters", self.n_clusters)
        real_number("m", self.m, 1, above=True)
        whole_number("max_iter", self.max_iter)
        real_number("tol", self.tol)
        if isinstance(self.init, str):
            one_of("init", self.init, ("k-means++", "random"))


@dataclass(frozen=True)
class FuzzyClusters:
    """A fit, measured at its final centres. `labels` is None until rows have been placed."""

    centres: Array
    m: float
    objective: float
    partition_coefficient: float
    xie_beni: float
    history: list[float]  # The objective before each step.
    trace: Trace | None = field(repr=False)
    labels: Any = None
    memberships: Any = field(default=None, repr=False)

    @property
    def step(self) -> EStep:
        return _step(self.centres, self.m)


def fuzzy_cmeans(
    X: Any,
    n_clusters: int = 3,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    memberships: bool = False,
    **settings: Any,
) -> FuzzyClusters:
    """Cluster the rows of `X`, and label each by its greatest membership; keep those if asked."""
    chosen, rows = FuzzySettings(n_clusters, **settings), as_matrix(X)
    weights = as_weights(sample_weight, len(rows))
    if memberships:
        passes.require_room_for_memberships(len(rows), n_clusters)
    with Job("Fitting fuzzy c-means", n_jobs) as job:
        fit = fit_fuzzy(passes.em_blocks(rows, weights, n_clusters, job), chosen, job)
    answers = passes.answer_all(rows, fit, n_jobs, memberships)
    return replace(fit, labels=answers.labels, memberships=answers.memberships)


def fit_fuzzy(blocks: Partitions[RowBlock], settings: FuzzySettings, job: Job) -> FuzzyClusters:
    """A fit with clusters numbered by size, unless their starting centres were given."""
    k, m = settings.n_clusters, float(settings.m)
    rng = generator(settings.random_state, "fuzzy c-means")
    rows, drawn = summarise_data(blocks, k, rng, job), isinstance(settings.init, str)
    if drawn:
        start = rows.start(settings.init, k, np.ones(1), rng)
    else:
        start = given_centres("init", settings.init, len(rows.variances), k)
        # Centres that coincide get equal memberships, and could never part.
        if len(distinct := distinct_rows(start, k)) < k:
            start = rows.relocate_empty(start, ~np.isin(np.arange(k), distinct), np.ones(1))
    title = f"Fuzzy c-means on {counted(rows.n_rows, 'row')}, m = {m:g}"
    trace = Trace(title) if settings.explain else None
    centres, history = _descend(blocks, rows, start, settings, job, trace)
    if drawn:
        centres = centres[passes.largest_first(blocks, _step(centres, m))]

    sums = blocks.reduce(passes.summarise, passes.merge, _step(centres, m))
    objective, squares = sums.objective.tolist()
    closest = float(_separations(centres).min(initial=np.inf))
    if settings.warn and closest < _MERGED * sums.second.sum() / max(sums.totals.sum(), 1e-300):
        merged = f"At m={m:g} some centres have merged, so their memberships say little."
        advice = f"try a smaller m, such as {1 + min(m - 1, 1) / 5:.3g}."
        warn([f"{merged} This is usual in many dimensions; {advice}"])
    if trace:
        text = f"After {counted(len(history), 'step')} the objective is {number(objective, 8)}."
        record_parameters(trace, "Result", text, {"centre": centres}, always=True)
    xie_beni = objective / (rows.weight * closest) if closest else np.inf
    return FuzzyClusters(centres, m, objective, squares / rows.weight, xie_beni, history, trace)


def choose_m(X: Any, n_clusters: int, random_state: Seed = 0, n_jobs: int | None = None) -> float:
    """The largest m, up to 2, at which centres stay about as far apart as those of k-means."""
    rng = generator(random_state, "choose_m")
    with Job("Choosing m", n_jobs) as job:
        blocks = passes.em_blocks(as_matrix(X), None, n_clusters, job)
        rows = summarise_data(blocks, n_clusters, rng, job)
        start = rows.start("k-means++", n_clusters, np.ones(1), rng)
        sample = passes.em_blocks(rows.sample, None, n_clusters, job)
        for m in _FUZZINESSES:
            centres, _ = _descend(sample, rows, start, FuzzySettings(m=m, tol=1e-4), job, None)
            if (_separations(centres) >= _KEPT_APART**2 * _separations(start)).all():
                break
    return m


def _step(centres: Array, m: float) -> EStep:
    return EStep(cmeans.weigh, centres, np.ones((len(centres), 1, centres.shape[1])), float(m))


def _separations(centres: Array) -> Array:
    """The squared distance between each pair of centres."""
    pairs = (centres[:i] - centre for i, centre in enumerate(centres))
    return np.concatenate([np.vecdot(apart, apart) for apart in pairs])


def _update(rows: DataSummary, sums: Sums, before: EStep) -> EStep:
    empty = sums.totals == 0
    centres = before.centres + sums.first / np.where(empty, 1, sums.totals)[:, None]
    if empty.any():
        centres = rows.relocate_empty(centres, empty, np.ones(1))
    return EStep(before.kernel, centres, before.factors, before.extra)


def _descend(
    blocks: Partitions[RowBlock],
    rows: DataSummary,
    start: Array,
    settings: FuzzySettings,
    job: Job,
    trace: Trace | None,
) -> tuple[Array, list[float]]:
    if trace:
        record_parameters(trace, "Start", "", {"centre": start})
    method = IterativeFit(passes.summarise, passes.merge, functools.partial(_update, rows))
    history, tol = [], settings.tol
    near_enough = tol and tol**2 * robust_variances(rows.variances, rows.sample).mean()
    for step in iterate(blocks, method, _step(start, settings.m)):
        count, before, sums, after = step
        job.advance()
        history.append(objective := float(sums.objective[0]))
        if trace:
            text = f"Each row's membership in each cluster. Objective {number(objective, 8)}."
            working.record_e_step(trace, step, text, rows)
            text = "Means weighted by membership^m."
            working.record_m_step(trace, count, text, sums.totals == 0, {"centre": after.centres})
        moves = after.centres - before.centres
        if np.vecdot(moves, moves).max() <= near_enough or count == settings.max_iter:
            break
    return after.centres, history
