"""The default search: iterated local search on a shortlist, checked against every row.

Few rows could ever be medoids. So one O(n²) pass prices every swap, the most promising rows of each
cluster join a shortlist, and `kicks` searches hard among those. That repeats until a full pass
finds no better swap, so the result is also one at which PAM would stop. Memory is O(n) for each
shortlisted row. The effort depends on n and k alone, never on the clock or the threads.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.memory import require_memory
from orebody.cluster.medoids import kicks
from orebody.cluster.medoids.swaps import Prices, Problem, Solution
from orebody.distance.metrics import subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.tiles import LANES, padded

_CHAINS = 2  # Searches that run side by side, and share their best at the end of each leg.
_LEGS = 3
_LONGEST_KICK = 60
# How long each kind of row waits for a turn on the shortlist: a cluster's best to swap in, its
# best to add, a random member, and the best to swap in overall.
_PATIENCE = (1, 1, 2, 0.7)


def shortlist_size(n_rows: int, n_clusters: int) -> int:
    """Every row of a small input; otherwise a few for each cluster."""
    size = padded(min(n_rows, max(5 * n_clusters, 320, 10**6 // n_rows)), LANES)
    return size | LANES  # An odd number of cache lines, so that a column fills every cache set.


def search_bytes(n_rows: int, n_clusters: int) -> int:
    """The memory that `search` needs."""
    return 8 * shortlist_size(n_rows, n_clusters) * (n_rows * 3 // 2 + 5 * n_clusters)


def search(
    problem: Problem, medoids: Array, rng: np.random.Generator, effort: float = 1.0
) -> Iterator[Solution]:
    """Yield ever better solutions, the last of which no single swap improves."""
    points, weights, job = problem
    n, k = len(weights), len(medoids)
    size = shortlist_size(n, k)
    require_memory(search_bytes(n, k), "The search for medoids", "Ask for fewer clusters.")
    matrix, solution = aligned_empty((n, size), np.float64), Solution(problem, medoids)
    rounds = round(effort * _rounds(n, k))
    # The first shortlist is random, and too poor to be worth kicking unless it is every row.
    plan = [[rounds] * _LEGS] if size >= n else [[], *[[rounds]] * (_LEGS - 1)]
    ranked, prices = rng.permutation(n), None
    while True:
        others = ranked[~np.isin(ranked, solution.medoids)]
        shortlist = np.resize(np.concatenate([solution.medoids, others]), size)
        distance_matrix(points, subset(points, shortlist), job.threads, out=matrix)
        cost, columns = _best_columns(problem, matrix, k, plan.pop(0) if plan else [], rng)
        if solution.improved_by(cost):
            solution, prices = Solution(problem, shortlist[columns]), None
        prices = prices or solution.prices()
        ranked, row = _ranked(solution, prices, rng), int(prices.swapped.argmin())
        if solution.improved_by(prices.swapped[row]):
            solution.swap(prices.places[row], row)
            prices = None
        yield solution
        if prices and not (plan and rounds):
            return


def _rounds(n: int, k: int) -> int:
    """Kicks for each chain in each leg."""
    return 0 if k == 1 else min(30, 8 + n // 8) if n <= 1000 else 8


def _best_columns(
    problem: Problem, matrix: Array, k: int, legs: list[int], rng: np.random.Generator
) -> tuple[float, Array]:
    """Search from the first k columns, for the number of rounds that each of `legs` gives."""
    _, weights, job = problem
    swap_cost = matrix.size / k + 5 * len(matrix)
    first = np.arange(k, dtype=np.int64)
    cost, state = job.run(
        lambda: kicks.descended(matrix, weights, first, job.signal), 2 * k * swap_cost
    )
    for rounds in legs:
        draws = [_kicks(rounds, k, min(matrix.shape), rng) for _ in range(_CHAINS)]
        chain = partial(kicks.kicked, matrix, weights, state, signal=job.signal)
        ends = job.map(chain, draws, _CHAINS * rounds * 8 * swap_cost)
        cost, state = min(ends, key=lambda end: end[0])
    return cost, state.columns


def _kicks(rounds: int, k: int, n_columns: int, rng: np.random.Generator) -> Array:
    """Most kicked medoids come straight back, so up to half of them are kicked at a time."""
    most = min(max(5, k // 2), _LONGEST_KICK)
    drawn = rng.integers((k, n_columns), size=(rounds, most, 2))
    drawn[np.arange(most) >= rng.integers(3, most + 1, size=(rounds, 1))] = -1
    return drawn


def _ranked(solution: Solution, prices: Prices, rng: np.random.Generator) -> Array:
    """Rows from the most promising, taking turns among clusters and among kinds of promise."""
    clusters = solution.served.places[:, 0]
    turns = np.empty((4, len(clusters)))
    for kind, score in enumerate((prices.swapped, prices.added, rng.random(len(clusters)))):
        order, ranks = ranks_within(clusters, score)
        turns[kind, order] = ranks + 0.5
    turns[3, np.argsort(prices.swapped, kind="stable")] = np.arange(len(clusters)) / len(
        solution.medoids
    )
    return np.argsort((turns.T * _PATIENCE).min(axis=1), kind="stable")


def ranks_within(groups: Array, scores: Array) -> tuple[Array, Array]:
    """Rows in order of group and then of score, and the rank of each within its group."""
    sizes = np.bincount(groups)
    ranks = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.lexsort((scores, groups)), ranks
