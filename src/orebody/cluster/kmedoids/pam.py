"""Partitioning Around Medoids: BUILD, then SWAP.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 2. Each step takes O(n²) time, not
the book's O(k n²), and O(k n) memory. Ties fall as in R's `pam`: BUILD takes the last of equally
good rows; SWAP takes the first, and gives up the earliest medoid.
"""

from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.kmedoids.swaps import MedoidProblem, MedoidSet, Move, first_least


def build(problem: MedoidProblem, n_clusters: int) -> Iterator[Move]:
    """Add, one at a time, the medoid that lowers the cost most."""
    medoids = np.empty(0, np.int64)
    for _ in range(n_clusters):
        added = MedoidSet(problem, medoids).prices().added
        added[medoids] = np.inf
        row = len(added) - 1 - first_least(added[::-1])
        medoids = np.append(medoids, row)
        yield Move(row, None, medoids, float(added[row]))


def swap(problem: MedoidProblem, medoids: Array) -> Iterator[Move]:
    """Make the best of all swaps, for as long as it lowers the cost."""
    while True:
        solution = MedoidSet(problem, np.sort(medoids))
        prices = solution.prices()
        row = first_least(swapped := prices.swapped)
        if not solution.improved_by(swapped[row]):
            return
        yield solution.swap(prices.place_for(row), row)
        medoids = solution.medoids
