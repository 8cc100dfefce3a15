"""The default search: iterated local search on a shortlist, checked against every row.

Few rows could ever be medoids. So one O(n²) pass prices every swap, the most promising rows of each
cluster join a shortlist, and `perturbation` searches hard among those. That repeats until a full
pass finds no better swap, so the result is also one at which PAM would stop. Memory is O(n) for
each shortlisted row. The effort depends on the rows and k, never on the clock or the threads.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.parallel.memory import require_memory
from orebody.cluster.common.numbering import rows_by_cluster
from orebody.cluster.kmedoids.perturbation import ANY_PLACE, Outcome, State, local_optimum, perturb
from orebody.cluster.kmedoids.swaps import TIE, MedoidProblem, MedoidSet, Prices
from orebody.distance.metrics import subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.tiles import LANES, padded

_CHAINS = 2  # Lists of perturbations that are tried side by side, whatever the number of threads.
_MOST_ROUNDS = 4
_MOST_PERTURBED_CELLS = 40_000_000  # Perturbations times cells of the table of swaps.
# The shortlist takes rows from four rankings, each at a rate of one over this: by cluster, the
# best to swap in, the best to add and random members; and the best to swap in overall.
_TURN_LENGTHS = np.array([1, 1, 2, 0.7])


class _Effort(NamedTuple):
    perturbations: int  # In a batch.
    patience: int  # Batches or rounds in a row that find nothing, after which the search ends.


class _Shortlist(NamedTuple):
    """The distances from every row to the candidates, and the searches among those."""

    problem: MedoidProblem
    matrix: Array
    k: int

    def fill(self, medoids: Array, ranked: Array) -> Array:
        """List the medoids, then other rows in order, repeated if too few; return that list."""
        points, _, job = self.problem
        is_other = np.ones(len(ranked), bool)
        is_other[medoids] = False
        rows = np.concatenate([medoids, ranked[is_other[ranked]]])
        rows = rows.take(np.arange(self.matrix.shape[1]), mode="wrap")
        distance_matrix(points, subset(points, rows), job.threads, out=self.matrix)
        return rows

    def descents(self, count: int) -> list[Outcome]:
        """The local optima from the first k columns, the next k and so on, the cheapest first."""
        starts = np.arange(count * self.k, dtype=np.int64) % min(self.matrix.shape)
        return self._each(local_optimum, starts.reshape(count, self.k), count * self.k)

    def iterate(
        self, best: Outcome, n_batches: int, effort: _Effort, rng: np.random.Generator
    ) -> Outcome:
        """Try perturbations in several chains; the best then repeats those that helped others."""
        fruitless, n_columns = 0, min(self.matrix.shape)
        for _ in range(n_batches):
            before = best.cost
            perturbations = _propose_perturbations(best.state, n_columns, effort.perturbations, rng)
            chains = [perturbations[chain::_CHAINS].copy() for chain in range(_CHAINS)]
            best, *rest = self._each(partial(perturb, best.state), chains, 3 * len(perturbations))
            if len(missed := np.concatenate([outcome.improving for outcome in rest])):
                [best] = self._each(partial(perturb, best.state), [missed], 3 * len(missed))
            fruitless = 0 if best.cost < before * (1 - TIE) else fruitless + 1
            if fruitless == effort.patience:
                break
        return best

    def _each(
        self, task: Callable[..., Outcome], items: Iterable[Array], n_swaps: int
    ) -> list[Outcome]:
        (_, weights, job), matrix, k = self
        work = n_swaps * (matrix.size / k / 2 + 5 * len(matrix))
        outcomes = job.map(lambda item: task(item, matrix, weights, job.signal), items, work)
        return sorted(outcomes, key=lambda outcome: outcome.cost)


def shortlist_size(n_rows: int, n_clusters: int) -> int:
    """Every row of a small input; otherwise a few for each cluster."""
    wanted = min(8 * n_clusters, 600 + 3 * n_clusters)
    size = max(wanted, 200, 200_000 // n_rows)
    size = padded(n_rows if n_rows <= max(size, 1.5 * wanted) else size, LANES)
    return size | LANES  # An odd number of cache lines, so that a column fills every cache set.


def search_bytes(n_rows: int, n_clusters: int) -> int:
    """The memory that `search` needs."""
    return 8 * shortlist_size(n_rows, n_clusters) * (n_rows * 3 // 2 + 5 * n_clusters)


def search(
    problem: MedoidProblem, medoids: Array, rng: np.random.Generator, n_rounds: int = _MOST_ROUNDS
) -> Iterator[MedoidSet]:
    """Yield ever better solutions, the last of which no single swap improves.

    There are up to `n_rounds` batches of perturbations; any passes after them only swap.
    """
    n, k = len(problem.weights), len(medoids)
    size, n_rounds = shortlist_size(n, k), n_rounds if k > 1 else 0
    require_memory(search_bytes(n, k), "The search for medoids", "Ask for fewer clusters.")
    listed = _Shortlist(problem, aligned_empty((n, size), np.float64), k)
    shuffled, n_sampled = rng.permutation(n), max(1500, 75 * k)

    # The first shortlist is random, and so worth perturbing only if it holds every row.
    rows = listed.fill(medoids, shuffled)
    ends = listed.descents(_CHAINS * min(max(40 // k, 1), (k + 1) // 2))
    best, effort = ends[0], _effort(n, k, ends)
    if size >= n:
        best, n_rounds = listed.iterate(best, n_rounds, effort, rng), 0
    solution = MedoidSet(problem, rows[best.state.columns])
    priced = None  # The medoids that `prices` are exactly those of.
    if n >= 2 * n_sampled:  # A sample of the rows will do to choose the next list.
        prices, settled = _sampled_prices(solution, np.sort(shuffled[-n_sampled:])), False
    else:
        priced, prices = solution, solution.prices()
        solution, settled = _best_swap(solution, prices)

    fruitless = 0
    for number in itertools.count(1):
        yield solution
        if settled and (number > n_rounds or fruitless == effort.patience):
            return
        rows = listed.fill(solution.medoids, _rank_candidates(solution, prices, rng))
        first = listed.descents(1)[0]
        best = listed.iterate(first, int(number <= n_rounds), effort, rng)
        if best.cost < first.cost * (1 - TIE):  # Perturbations help, so several passes will follow.
            problem = problem.tabulated(_MOST_ROUNDS)
        if solution.improved_by(best.cost):
            solution, settled = MedoidSet(problem, rows[best.state.columns]), False
        fruitless = fruitless + 1 if settled else 0
        if not settled:
            prices = solution.prices_since(priced, prices) if priced else solution.prices()
            priced, (solution, settled) = solution, _best_swap(solution, prices)


def _best_swap(solution: MedoidSet, prices: Prices) -> tuple[MedoidSet, bool]:
    """The medoids after the cheapest swap, if it helps; and whether none does."""
    medoids, row = solution.medoids.copy(), int(prices.swapped.argmin())
    medoids[prices.place_for(row)] = row
    swapped = MedoidSet(solution.problem, medoids)
    return (swapped, False) if solution.improved_by(swapped.cost) else (solution, True)


def _sampled_prices(solution: MedoidSet, sample: Array) -> Prices:
    """Prices by a sample of the rows, which are good only for ranking."""
    added, losses = solution.prices(counted=sample)
    # A candidate saves its own distance: in full if it is in the sample, else not at all.
    excess = np.full(len(added), -len(sample) / len(added))
    excess[sample] += 1
    excess *= solution.problem.weights * solution.nearest_two.distances[:, 0]
    return Prices(added + excess, losses)


def _effort(n: int, k: int, ends: list[Outcome]) -> _Effort:
    """About one perturbation a medoid; more on small inputs, unless every start ended alike."""
    count = min(k, _MOST_PERTURBED_CELLS // (k * shortlist_size(n, k)))
    if n > 1000:
        return _Effort(count + 2, 2)
    if ends[-1].cost <= ends[0].cost * (1 + TIE):
        return _Effort(count + 2, 1)
    return _Effort(2 * count + min(2 * count, 60), 2)


def _propose_perturbations(
    state: State, n_columns: int, count: int, rng: np.random.Generator
) -> Array:
    """Moves of little-needed medoids to where one is needed, then swaps that are nearly free."""
    loss, added, k = state.table[:-1, :n_columns], state.table[-1, :n_columns], len(state.columns)
    spare, wanted = loss.max(axis=1).argsort(kind="stable"), added.argsort(kind="stable")
    places, columns = rng.random((2, count // 2)) ** 3
    promise = loss.min(axis=0) + added
    promise[state.columns] = np.inf
    cheapest = promise.argsort(kind="stable")[:-k]
    # Noise on the ranks makes each batch try some that the last one did not.
    noisy = (np.arange(1, len(cheapest) + 1) * rng.random(len(cheapest))).argsort()
    far = wanted[(columns * n_columns).astype(int)]
    perturbations = np.full((len(far) + min(count, len(noisy)), 2), ANY_PLACE)
    perturbations[: len(far), 0] = spare[(places * k).astype(int)]
    perturbations[:, 1] = np.concatenate([far, cheapest[noisy[:count]]])
    return perturbations


def _rank_candidates(solution: MedoidSet, prices: Prices, rng: np.random.Generator) -> Array:
    """Rows from the most promising, taking turns among clusters and among kinds of promise."""
    clusters = solution.nearest_two.places[:, 0]
    turns = np.empty((4, len(clusters)))
    for kind, score in enumerate((prices.swapped, prices.added, rng.random(len(clusters)))):
        order, ranks = ranks_within(clusters, score)
        turns[kind, order] = ranks + 0.5
    turns[3, np.argsort(prices.swapped)] = np.arange(len(clusters)) / len(solution.medoids)
    return np.argsort((turns * _TURN_LENGTHS[:, None]).min(axis=0))


def ranks_within(groups: Array, scores: Array) -> tuple[Array, Array]:
    """Rows in order of group and then of score, and the rank of each within its group."""
    sizes = np.bincount(groups)
    ranks = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    by_score = np.argsort(scores)
    return by_score[rows_by_cluster(groups[by_score], len(sizes))], ranks
