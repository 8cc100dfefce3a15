"""Exact medians of numbers in parts, in at most two passes that each send a few of them.

Every part sends evenly spaced order statistics. Those bracket the median, and the second pass
counts the numbers below the bracket and lists the distinct ones within it.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions

_MARKS = 2048


def medians(parts: Partitions[Array]) -> list[float] | None:
    """The median of each row of matrices that lie side by side; None if they have no column."""
    marks, weights = zip(*parts.collect(_marks), strict=True)
    slack = sum(int(own.max(initial=1)) - 1 for own in weights)
    values, weight = np.hstack(marks), np.concatenate(weights)
    if not (n := int(weight.sum())):
        return None
    middle = np.array([(n - 1) // 2, n // 2])
    # A mark stands for the numbers from itself up to the next, so it may lie `slack` too early.
    ranks = middle + np.array([0, slack])
    brackets = [_at_ranks(row, weight, ranks) for row in values]
    if not slack:
        return [float(bracket.mean()) for bracket in brackets]
    found = []
    for row in zip(*parts.collect(_within, brackets), strict=True):
        below, distinct, counts = zip(*row, strict=True)
        pair = _at_ranks(np.concatenate(distinct), np.concatenate(counts), middle - sum(below))
        found.append(float(pair.mean()))
    return found


def _at_ranks(values: Array, weights: Array, ranks: Array) -> Array:
    order = np.argsort(values)
    return values[order[np.searchsorted(np.cumsum(weights[order]), ranks, side="right")]]


def _marks(matrix: Array) -> tuple[Array, Array]:
    n = matrix.shape[1]
    places = np.arange(0, n, max(1, -(-n // _MARKS)))
    return np.sort(matrix, axis=1)[:, places], np.diff(places, append=n)


def _within(matrix: Array, brackets: list[Array]) -> list[tuple[int, Array, Array]]:
    return [
        (int((row < low).sum()), *np.unique(row[(row >= low) & (row <= high)], return_counts=True))
        for row, (low, high) in zip(matrix, brackets, strict=True)
    ]
