"""Gaussian mixtures by expectation-maximisation.

Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm", JRSS B 39
(1977). A step costs O(n k d²), or O(n k d) without correlations, and holds no n x k array: each
tile's responsibilities go straight into the moments that the M-step needs. Variances have a floor
in each column's own scale, and a component that loses all its rows is restarted.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, as_matrix, as_weights, generator
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError, warn
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import IterativeFit, Partitions, iterate
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, number
from orebody._base.trace import Trace
from orebody.cluster.common.blocks import RowBlock, given_centres, given_weights, robust_variances
from orebody.cluster.common.explain import record_parameters
from orebody.cluster.mixture.covariances import (
    COVARIANCE_TYPES,
    Gaussians,
    constrain_covariances,
    weighted_moments,
)
from orebody.cluster.soft import explain as working
from orebody.cluster.soft import passes
from orebody.cluster.soft.summary import DataSummary, summarise_data
from orebody.cluster.soft.tile import Sums

_STARTS = ("kmeans", "k-means++", "random", "random_from_data")
_LEAST_FLOOR = 1e-12  # Of a column's variance; below it, rounding decides.
_EMPTY = 1e-10  # Of the mean row's weight.


@dataclass(frozen=True)
class MixtureSettings:
    """The parameters of a fit. `GaussianMixture` describes them."""

    n_components: int = 1
    covariance_type: str = "full"
    tol: float = 1e-5
    reg_covar: Any = 1e-6
    max_iter: int = 300
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    last_bound: float = -np.inf  # The mean log-likelihood before the step that gave that start.
    explain: bool = False
    random_state: Seed = 0
    warn: bool = True  # If EM does not converge. A warnings filter would act on every thread.

    def __post_init__(self) -> None:
        for name in ("n_components", "n_init"):
            whole_number(name, getattr(self, name))
        whole_number("max_iter", self.max_iter, least=0)
        real_number("tol", self.tol)
        for share in np.asarray(self.reg_covar, object).ravel():
            real_number("reg_covar", share)
        one_of("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        one_of("init_params", self.init_params, _STARTS)

    @property
    def is_square(self) -> bool:
        return self.covariance_type in ("full", "tied")


@dataclass(frozen=True)
class Mixture:
    """A fitted mixture. `labels` is None until rows have been placed."""

    gaussians: Gaussians
    history: list[float]  # The mean log-likelihood before each step.
    converged: bool
    trace: Trace | None = field(repr=False)
    labels: Any = None


@dataclass(frozen=True)
class MixtureOver(Reportable):
    """A mixture with rows to draw it over, in the plane of two of the named columns."""

    view_name = "mixture"

    gaussians: Gaussians
    rows: Array
    labels: Array
    names: list[str]
    columns: tuple[int, int] = (0, 1)


def gaussian_mixture(
    X: Any,
    n_components: int = 1,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> Mixture:
    """Fit a mixture to the rows of `X`, and label them."""
    chosen, rows = MixtureSettings(n_components, **settings), as_matrix(X)
    weights = as_weights(sample_weight, len(rows))
    with Job("Fitting a mixture", n_jobs) as job:
        blocks = passes.em_blocks(rows, weights, n_components, job, square=chosen.is_square)
        fit = fit_mixture(blocks, chosen, job)
    return replace(fit, labels=passes.answer_all(rows, fit.gaussians, n_jobs).labels)


def fit_mixture(blocks: Partitions[RowBlock], settings: MixtureSettings, job: Job) -> Mixture:
    """The best of the starts, with components numbered by size unless their means were given."""
    k, rng = settings.n_components, generator(settings.random_state, "mixture")
    problem = _MStep.of(summarise_data(blocks, k, rng, job), settings)
    given = settings.means_init is not None
    runs = [
        _run(blocks, problem, _start(blocks, problem, rng, attempt), job)
        for attempt in range(1 if given else settings.n_init)
    ]
    best = max(runs, key=lambda run: run.history[-1] if run.history else 0)
    if not given:
        order = passes.largest_first(blocks, best.gaussians)
        best = replace(best, gaussians=best.gaussians.take(order))
    if settings.warn and best.history and not best.converged:
        warn([unconverged_note(settings.max_iter)])
    if best.trace:
        ending = "Converged" if best.converged else "Stopped"
        text = f"{ending} after {counted(len(best.history), 'step')}."
        record_parameters(best.trace, "Result", text, _shown(best.gaussians), always=True)
    return best


def unconverged_note(max_iter: int) -> str:
    return (
        f"The mixture had not converged after max_iter={max_iter} steps, so it may fit poorly; "
        "raise max_iter or tol, or try fewer components."
    )


class _MStep(NamedTuple):
    rows: DataSummary
    settings: MixtureSettings
    variances: Array  # Each column's own scale.
    floors: Array

    @classmethod
    def of(cls, rows: DataSummary, settings: MixtureSettings) -> "_MStep":
        k, d = settings.n_components, len(rows.variances)
        if settings.is_square:
            what = f"{k:,} full covariances of {d:,} columns"
            require_memory(8 * 40 * k * d * d, what, "Use covariance_type='diag'.")
        variances = robust_variances(rows.variances, rows.sample)
        if settings.covariance_type == "spherical":
            variances = np.full(d, variances.mean())
        variances = np.where(variances > 0, variances, variances.max() or 1.0)
        if np.shape(settings.reg_covar) not in ((), (d,)):
            raise InputError(f"reg_covar must be one number, or one for each of the {d} columns.")
        floors = np.maximum(settings.reg_covar, _LEAST_FLOOR) * variances
        return cls(rows, settings, variances, floors)

    def wide_components(self, means: Array) -> Gaussians:
        """Equal components at `means`, each as wide as the data."""
        k, spread = len(means), self.variances
        covariances = np.repeat([np.diag(spread) if self.settings.is_square else spread], k, axis=0)
        return Gaussians(self.settings.covariance_type, np.full(k, 1 / k), means, covariances)

    def is_empty(self, sums: Sums) -> Array:
        return sums.totals < _EMPTY * self.rows.weight / self.rows.n_rows

    def maximise(self, sums: Sums, before: Gaussians) -> Gaussians:
        empty = self.is_empty(sums)
        totals = np.where(empty, self.rows.weight / self.rows.n_rows, sums.totals)
        (means, scatter), weights = weighted_moments(sums, totals, before), totals / totals.sum()
        if empty.any():
            means = self.rows.relocate_empty(means, empty, np.sqrt(self.variances))
            scatter[empty] = np.average(scatter[~empty], axis=0, weights=weights[~empty])
        covariances = constrain_covariances(before.kind, scatter, weights, self.floors)
        return Gaussians(before.kind, weights, means, covariances)


def _start(
    blocks: Partitions[RowBlock], problem: _MStep, rng: np.random.Generator, attempt: int
) -> Gaussians:
    """What was given, with the rest estimated from the rows nearest each starting mean."""
    settings, k, d = problem.settings, problem.settings.n_components, len(problem.variances)
    given: dict[str, Array] = {}
    if settings.means_init is not None:
        means = given["means"] = given_centres("means_init", settings.means_init, d, k)
    else:
        # k-means would give every attempt much the same start.
        method = "random" if attempt or "random" in settings.init_params else "kmeans"
        means = problem.rows.start(method, k, np.sqrt(problem.variances), rng)
    if settings.weights_init is not None:
        given["weights"] = given_weights("weights_init", settings.weights_init, k)
    start = problem.wide_components(means)
    if settings.precisions_init is not None:
        precisions = start.expand("precisions_init", settings.precisions_init)
        given["covariances"] = start.invert(precisions)
    if len(given) < 3:
        sums = blocks.reduce(passes.summarise, passes.merge, start.hard_step())
        start = problem.maximise(sums, start)
    return replace(start, **given)  # type: ignore[arg-type]


def _run(blocks: Partitions[RowBlock], problem: _MStep, start: Gaussians, job: Job) -> Mixture:
    settings, rows, converged = problem.settings, problem.rows, False
    history: list[float] = []
    title = f"A Gaussian mixture of {counted(rows.n_rows, 'row')}"
    trace = Trace(title) if settings.explain else None
    if trace:
        record_parameters(trace, "Start", "", _shown(start))
    model = start
    steps = iterate(blocks, IterativeFit(passes.summarise, passes.merge, problem.maximise), start)
    while len(history) < settings.max_iter and not converged:
        count, _, sums, model = step = next(steps)
        job.advance()
        before = history[-1] if history else settings.last_bound
        history.append(float(sums.objective[0] / rows.weight))
        settled = abs(history[-1] - before) < settings.tol
        converged = settled and not problem.is_empty(sums).any()
        if trace:
            total = float(sums.objective[0])
            text = f"Each row's probability for each component. Log-likelihood {number(total, 8)}."
            working.record_e_step(trace, step, text, rows)
            text = "Moments weighted by those probabilities."
            working.record_m_step(trace, count, text, problem.is_empty(sums), _shown(model))
    return Mixture(model, history, converged, trace)


def _shown(model: Gaussians) -> dict[str, Array]:
    return {"weight": model.weights, "mean": model.means, "covariance": model.covariances}
