"""FasterPAM: go round the rows, and make each one's best swap at once if it lowers the cost.

Schubert and Rousseeuw, "Fast and eager k-medoids clustering", Information Systems 101 (2021). A few
passes of O(n²) time each, in O(k n) memory. Rows are priced in batches, which grow while no swap is
found; the swaps are those of pricing one row at a time.
"""

from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.kmedoids.swaps import MedoidProblem, MedoidSet, Move
from orebody.distance.tiles import STRIP


def eager_swaps(problem: MedoidProblem, medoids: Array) -> Iterator[Move]:
    """Swap until a whole round of the rows finds nothing better."""
    solution, n = MedoidSet(problem, medoids), len(problem.weights)
    start = fruitless = 0
    while fruitless < n:
        size = min(STRIP * (1 + fruitless // (2 * STRIP)), n - fruitless)
        rows = (start + np.arange(size)) % n
        prices = solution.prices(rows)
        better = np.flatnonzero(solution.improved_by(prices.swapped))
        if len(better):
            row = int(rows[better[0]])
            yield solution.swap(prices.place_for(better[0]), row)
            start, fruitless = row + 1, 0
        else:
            start, fruitless = start + size, fruitless + size
