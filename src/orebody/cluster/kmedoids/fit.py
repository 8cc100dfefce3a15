"""k-medoids: k of the rows themselves, chosen so that the total distance to them is least.

This file checks the arguments, picks one of the searches and numbers the clusters.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import LocalPartitions, spans
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody._base.trace import Trace
from orebody.cluster.common.distinct import distinct_rows, require_distinct_rows
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.kmedoids import clara, explain, pam
from orebody.cluster.kmedoids.exact import best_medoids
from orebody.cluster.kmedoids.fasterpam import eager_swaps
from orebody.cluster.kmedoids.search import search, search_bytes
from orebody.cluster.kmedoids.swaps import MedoidProblem, MedoidSet
from orebody.distance.metrics import Points, pair_cost, sliced, subset
from orebody.distance.pairwise import nearest
from orebody.distance.spaces import Space, fit_space

METHODS = ("auto", "pam", "fasterpam", "clara", "exact")
MOST_SEARCHED = 40_000  # Past this many rows, "auto" samples.


@dataclass(frozen=True)
class Medoids:
    """A k-medoids clustering. Clusters are numbered by size, largest first."""

    indices: Array  # Each cluster's medoid, as a row number.
    labels: Array
    distances: Array  # From each row to its medoid.
    method: str  # What ran: one of METHODS, with "search" or "clara" in place of "auto".
    n_steps: int  # Swaps for PAM and FasterPAM; otherwise passes or samples.
    space: Space = field(repr=False)
    centres: Points = field(repr=False)
    trace: Trace | None = field(repr=False)

    @property
    def cost(self) -> float:
        """The sum of the distances from rows to their medoids."""
        return float(self.distances.sum())

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The cluster of each new row, and the distance to its medoid."""
        return nearest_medoid(self.space.points(X), self.centres, n_jobs)


class _Fitting(NamedTuple):
    """What each method is given."""

    problem: MedoidProblem
    rng: np.random.Generator
    trace: Trace | None = None
    sample_size: int | None = None


def kmedoids(
    X: Any,
    n_clusters: int = 8,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    method: str = "auto",
    init: Any = "auto",
    sample_size: int | None = None,
    explain: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Medoids:
    """Cluster the rows of `X` around `n_clusters` of them. `KMedoids` describes the arguments."""
    k, method = whole_number("n_clusters", n_clusters), one_of("method", method, METHODS)
    sample_size = None if sample_size is None else whole_number("sample_size", sample_size, k)
    space, points = fit_space(X, metric, p)
    require_distinct_rows(points.rows, k)
    n = len(points.ids)
    if method == "auto":
        fits = n <= MOST_SEARCHED and search_bytes(n, k) <= memory_budget()
        method = "search" if fits else "clara"
    title = f"k-medoids ({method}) on {counted(n, 'row')}, k = {k}, {space.metric} distance"
    with Job("Choosing medoids", n_jobs) as job:
        problem = MedoidProblem(points, np.ones(n), job)
        problem = problem if method in ("clara", "exact") else problem.tabulated(1)
        trace = Trace(title) if explain else None
        run = _Fitting(problem, generator(random_state, "k-medoids"), trace, sample_size)
        if method == "exact":
            medoids, n_steps = best_medoids(problem, k), 1
        else:
            medoids, n_steps = _SEARCHES[method](run, _start(run, k, init, method))
    indices, labels, distances = _number_clusters(run, medoids)
    centres = subset(points, indices)
    return Medoids(indices, labels, distances, method, n_steps, space, centres, run.trace)


def nearest_medoid(
    points: Points, centres: Points, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """Each point's cluster and distance. A tie goes to the medoid that came first in the data."""
    by_row = np.argsort(centres.ids)
    places, distances = nearest(points, subset(centres, by_row), n_jobs)
    return by_row.take(places), distances


def _number_clusters(run: _Fitting, medoids: Array) -> tuple[Array, Array, Array]:
    points, _, job = run.problem
    labels, distances = nearest_medoid(points, subset(points, medoids), job.threads)
    labels[medoids] = np.arange(len(medoids))  # Under gower, other rows can be at distance 0 too.
    labels, order = number_by_size(labels, len(medoids))
    if run.trace:
        explain.record_result(run.trace, medoids[order], labels, distances)
    return medoids[order], labels, distances


def _start(run: _Fitting, k: int, init: Any, method: str) -> Array:
    if not isinstance(init, str):
        medoids = given_rows(init, k, len(run.problem.weights))
    elif one_of("init", init, ("auto", "build", "random")) == "build" or (
        init == "auto" and method == "pam"
    ):
        for move in pam.build(run.problem, k):
            run.problem.job.advance()
            if run.trace:
                explain.record_build(run.trace, run.problem, move)
        return move.medoids
    else:
        medoids = _random_rows(run.problem.points, k, run.rng)
    if run.trace:
        explain.record_medoids(run.trace, "Start", medoids, MedoidSet(run.problem, medoids).cost)
    return medoids


def given_rows(init: Any, k: int, n: int) -> Array:
    rows = np.asarray(init, object)
    numbers = rows.shape == (k,) and all(np.issubdtype(type(row), np.integer) for row in rows)
    if not numbers or rows.min() < 0 or rows.max() >= n or len(np.unique(rows)) < k:
        raise InputError(
            f"init must be 'auto', 'build', 'random', or {counted(k, 'different row number')} "
            f"from 0 to {n - 1:,}."
        )
    return rows.astype(np.int64)


def _random_rows(points: Points, k: int, rng: np.random.Generator) -> Array:
    """k rows at random, no two of them equal."""
    n = len(points.ids)
    drawn = rng.choice(n, min(n, 2 * k), replace=False)
    if len(kept := distinct_rows(points.rows[drawn], k)) < k:
        drawn = np.append(drawn, distinct_rows(points.rows, k))
        kept = distinct_rows(points.rows[drawn], k)
    return drawn[kept]


def _run_pam(run: _Fitting, medoids: Array, *, eager: bool) -> tuple[Array, int]:
    n_swaps = 0
    for move in (eager_swaps if eager else pam.swap)(run.problem, medoids):
        run.problem.job.advance()
        if run.trace:
            priced = np.array([move.row]) if eager else None
            explain.record_swap(run.trace, MedoidSet(run.problem, np.sort(medoids)), move, priced)
        medoids, n_swaps = move.medoids, n_swaps + 1
    if run.trace:
        explain.record_end(run.trace, MedoidSet(run.problem, np.sort(medoids)))
    return medoids, n_swaps


def _run_search(run: _Fitting, medoids: Array) -> tuple[Array, int]:
    for number, solution in enumerate(search(run.problem, medoids, run.rng), 1):
        run.problem.job.advance()
        if run.trace:
            title, text = f"Pass {number}", "Many swaps were tried; method='pam' shows each swap."
            explain.record_medoids(run.trace, title, solution.medoids, solution.cost, text)
    if run.trace:
        explain.record_end(run.trace, solution)
    return solution.medoids, number


def _run_clara(run: _Fitting, medoids: Array) -> tuple[Array, int]:
    points, weights, job = run.problem
    size = run.sample_size or clara.sample_size(len(medoids))
    if size >= len(weights):
        return _run_search(run, medoids)
    row_cost = 10 + max(len(medoids), 32) * pair_cost(points)
    parts = [sliced(points, *span) for span in spans(len(weights), row_cost)]
    local = LocalPartitions(parts, job, len(weights) * row_cost)
    rounds = clara.clara(local, subset(points, medoids), size, run.rng, job)
    best, n_samples = best_round(rounds, job, run.trace)
    return best.medoids.ids, n_samples


def best_round(
    rounds: Iterable[clara.Round], job: Job, trace: Trace | None
) -> tuple[clara.Round, int]:
    """Run CLARA to its end; return its best round and the number of samples."""
    seen = []
    for number, found in enumerate(rounds):
        job.advance()
        seen.append(found)
        if trace and number:
            title = f"Sample {number}: {counted(found.n_sampled, 'row')}"
            explain.record_medoids(trace, title, found.medoids.ids, found.cost)
    return min(seen, key=lambda found: found.cost), len(seen) - 1


_SEARCHES = {
    "search": _run_search,
    "pam": lambda run, medoids: _run_pam(run, medoids, eager=False),
    "fasterpam": lambda run, medoids: _run_pam(run, medoids, eager=True),
    "clara": _run_clara,
}
