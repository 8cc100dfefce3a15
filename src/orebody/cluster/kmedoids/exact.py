"""The best medoids of all, by trying every set of k rows.

Sets are visited in dictionary order, keeping each row's distance to the medoids chosen so far, so a
set costs O(n) and the first of equally good sets wins. It is for tiny inputs and for checking.
"""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.errors import LimitError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.signals import stopped
from orebody.cluster.kmedoids.swaps import TIE, MedoidProblem, first_least
from orebody.distance.pairwise import distance_matrix
from orebody.distance.tiles import LANES, padded

MOST_WORK = 10**11  # Sets, with the partial sets that lead to them, times rows.


def best_medoids(problem: MedoidProblem, n_clusters: int) -> Array:
    points, weights, job = problem
    n, ways_out = len(weights), "Use method='auto', which usually finds the same medoids."
    work = math.comb(n + 1, min(n_clusters, n + 1 - n_clusters, 64)) * n
    if work > MOST_WORK:
        raise LimitError(
            f"method='exact' would try every set of {n_clusters:,} of {n:,} rows, which is past "
            f"its limit of {MOST_WORK:.0e} steps. {ways_out}"
        )
    require_memory(16 * n * n, "method='exact'", ways_out)
    matrix = np.zeros((n, padded(n, LANES)))
    np.multiply(distance_matrix(points, points, job.threads), weights, out=matrix[:, :n])

    def starting_with(row: int) -> tuple[float, Array]:
        chosen, best = np.full((2, n_clusters), row, np.int64)
        near = np.full((n_clusters + 1, matrix.shape[1]), np.inf)
        return _enumerate(matrix, chosen, near, best, job.signal), best

    costs, sets = zip(*job.map(starting_with, range(n - n_clusters + 1), work / 8), strict=True)
    return sets[first_least(np.array(costs))]


@kernel
def _enumerate(matrix: Array, chosen: Array, near: Array, best: Array, signal: Array) -> float:
    """The least cost of the sets that start with `chosen[0]`; `best` receives that set."""
    (n, width), k = matrix.shape, len(chosen)
    least, depth = math.inf, 0
    while not stopped(signal):
        summed = simd.splat(0.0)
        for at in range(0, width, LANES):
            apart = simd.load(matrix, chosen[depth] * width + at)
            apart = simd.minimum(apart, simd.load(near, depth * width + at))
            simd.store(near, (depth + 1) * width + at, apart)
            summed += apart
        if depth < k - 1:
            depth += 1
            chosen[depth] = chosen[depth - 1] + 1
            continue
        if simd.total(summed) < least * (1 - TIE):
            least = simd.total(summed)
            for place in range(k):
                best[place] = chosen[place]
        while depth > 0 and chosen[depth] == n - k + depth:
            depth -= 1
        if depth == 0:
            break
        chosen[depth] += 1
    return least
