"""The default search: iterated local search on a shortlist, checked against every row.

Few rows could ever be medoids. So one O(n²) pass prices every swap, the most promising rows of each
cluster join a shortlist, and `nudges` searches hard among those. That repeats until a full pass
finds no better swap, so the result is also one at which PAM would stop. Memory is O(n) for each
shortlisted row. The effort depends on n and k alone, never on the clock or the threads.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.memory import require_memory
from orebody.cluster.medoids.nudges import ANY_PLACE, Outcome, State, descended, nudged
from orebody.cluster.medoids.swaps import Prices, Problem, Solution
from orebody.distance.metrics import subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.tiles import LANES, padded

_CHAINS = 2  # Lists of nudges that are tried side by side, whatever the number of threads.
_MOST_LEGS = 4
_MOST_FRUITLESS = 2  # Passes in a row that find nothing, after which the search ends.
_TABLE_READS = 40_000_000  # Each nudge reads the table of swaps; this caps their number.
# How long each kind of row waits for a turn on the shortlist: a cluster's best to swap in, its
# best to add, a random member, and the best to swap in overall.
_PATIENCE = np.array([1, 1, 2, 0.7])


def shortlist_size(n_rows: int, n_clusters: int) -> int:
    """Every row of a small input; otherwise a few for each cluster."""
    wanted = min(8 * n_clusters, 600 + 3 * n_clusters)
    size = padded(min(n_rows, max(wanted, 200, 300_000 // n_rows)), LANES)
    return size | LANES  # An odd number of cache lines, so that a column fills every cache set.


def search_bytes(n_rows: int, n_clusters: int) -> int:
    """The memory that `search` needs."""
    return 8 * shortlist_size(n_rows, n_clusters) * (n_rows * 3 // 2 + 5 * n_clusters)


def search(
    problem: Problem, medoids: Array, rng: np.random.Generator, legs: int = _MOST_LEGS
) -> Iterator[Solution]:
    """Yield ever better solutions, the last of which no single swap improves.

    Up to `legs` passes try nudges; any after them only swap.
    """
    points, weights, job = problem
    n, k = len(weights), len(medoids)
    size = shortlist_size(n, k)
    require_memory(search_bytes(n, k), "The search for medoids", "Ask for fewer clusters.")
    matrix, solution = aligned_empty((n, size), np.float64), Solution(problem, medoids)
    ranked, prices, fruitless = rng.permutation(n), None, 0
    for number in itertools.count():
        others = ranked[~np.isin(ranked, solution.medoids)]
        shortlist = np.resize(np.concatenate([solution.medoids, others]), size)
        distance_matrix(points, subset(points, shortlist), job.threads, out=matrix)
        # The first shortlist is random: too poor for nudges, but fair to every start.
        n_starts = 1 if number else _start_count(k)
        cost, state = _best_descent(problem, matrix, k, n_starts, rng)
        if 0 < number <= legs:
            cost, state = _nudged_on(problem, matrix, state, rng)
        if solution.improved_by(cost):
            solution, prices = Solution(problem, shortlist[state.columns]), None
        fruitless = fruitless + 1 if prices else 0
        prices = prices or solution.prices()
        ranked, row = _ranked(solution, prices, rng), int(prices.swapped.argmin())
        if solution.improved_by(prices.swapped[row]):
            solution.swap(prices.places[row], row)
            prices = None
        yield solution
        if prices and (k == 1 or number >= legs or fruitless == _MOST_FRUITLESS):
            return


def _swap_cost(matrix: Array, k: int) -> float:
    return matrix.size / k + 10 * len(matrix)


def _start_count(k: int) -> int:
    return _CHAINS * min(max(40 // k, 1), (k + 1) // 2)


def _best_descent(
    problem: Problem, matrix: Array, k: int, n_starts: int, rng: np.random.Generator
) -> tuple[float, State]:
    """The best local optimum from the first k columns, and from random ones."""
    _, weights, job = problem
    starts = [np.arange(k, dtype=np.int64)]
    starts += [rng.choice(min(matrix.shape), k, replace=False) for _ in range(n_starts - 1)]
    work = n_starts * k * _swap_cost(matrix, k)
    ends = job.map(lambda start: descended(matrix, weights, start, job.signal), starts, work)
    return min(ends, key=lambda end: end[0])


def _nudged_on(
    problem: Problem, matrix: Array, state: State, rng: np.random.Generator
) -> tuple[float, State]:
    """Try nudges in several chains; the best chain then repeats those that helped the others."""
    _, weights, job = problem
    k = len(state.columns)

    def tried(start: State, lists: list[Array]) -> list[Outcome]:
        work = 3 * sum(map(len, lists)) * _swap_cost(matrix, k)
        return job.map(lambda some: nudged(matrix, weights, start, some, job.signal), lists, work)

    nudges = _nudges(state, min(matrix.shape), _nudge_count(len(matrix), k), rng)
    outcomes = tried(state, [nudges[chain::_CHAINS].copy() for chain in range(_CHAINS)])
    best, *rest = sorted(outcomes, key=lambda outcome: outcome.cost)
    if len(missed := np.concatenate([outcome.gainful for outcome in rest])):
        [best] = tried(best.state, [missed])
    return best.cost, best.state


def _nudge_count(n: int, k: int) -> int:
    """About one for each medoid; more on small inputs, where they cost next to nothing."""
    count = min(k, _TABLE_READS // (k * shortlist_size(n, k)))
    return 2 * count + min(30, 3 * k) if n <= 1000 else count + 2


def _nudges(state: State, n_columns: int, count: int, rng: np.random.Generator) -> Array:
    """Moves of little-needed medoids to where one is needed, then swaps that are nearly free."""
    loss, added, k = state.table[:-1, :n_columns], state.table[-1, :n_columns], len(state.columns)
    spare, wanted = (np.argsort(key, kind="stable") for key in (loss.max(axis=1), added))
    leading = (rng.random((2, count // 2)) ** 3 * [[k], [n_columns]]).astype(int)
    far = np.stack([spare[leading[0]], wanted[leading[1]]], axis=1)
    # Noise on the ranks makes each pass try some that the last one did not.
    cheapest = np.argsort(loss.min(axis=0) + added, kind="stable")
    cheapest = cheapest[~np.isin(cheapest, state.columns)]
    noisy = np.argsort((1 + np.arange(len(cheapest))) * rng.random(len(cheapest)))
    near = cheapest[noisy[:count]]
    return np.vstack([far, np.stack([np.full(len(near), ANY_PLACE), near], axis=1)])


def _ranked(solution: Solution, prices: Prices, rng: np.random.Generator) -> Array:
    """Rows from the most promising, taking turns among clusters and among kinds of promise."""
    clusters = solution.served.places[:, 0]
    turns = np.empty((4, len(clusters)))
    for kind, score in enumerate((prices.swapped, prices.added, rng.random(len(clusters)))):
        order, ranks = ranks_within(clusters, score)
        turns[kind, order] = ranks + 0.5
    turns[3, np.argsort(prices.swapped)] = np.arange(len(clusters)) / len(solution.medoids)
    return np.argsort((turns * _PATIENCE[:, None]).min(axis=0))


def ranks_within(groups: Array, scores: Array) -> tuple[Array, Array]:
    """Rows in order of group and then of score, and the rank of each within its group."""
    sizes = np.bincount(groups)
    ranks = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    by_score = np.argsort(scores)
    narrow = groups[by_score].astype(np.min_scalar_type(len(sizes)))  # For a radix sort.
    return by_score[np.argsort(narrow, kind="stable")], ranks
