"""Exact medians of numbers in parts, in two passes that each send a few of them.

Every part sends evenly spaced order statistics. Those bracket the median, and the second pass
counts the numbers below the bracket and lists the distinct ones within it.
"""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions

_MARKS = 2048


def medians(parts: Partitions[list[Array]]) -> list[float | None]:
    """The median of each list, of which every part has a sorted piece; None if empty."""
    brackets = [_bracket(pieces) for pieces in zip(*parts.collect(_marks), strict=True)]
    found: list[float | None] = []
    for pieces in zip(*parts.collect(_within, brackets), strict=True):
        n, below, distinct, counts = zip(*pieces, strict=True)
        ranks = _middle(sum(n)) - sum(below)
        pair = _at_ranks(np.concatenate(distinct), np.concatenate(counts), ranks) if any(n) else ()
        found.append(float(np.mean(pair)) if any(n) else None)
    return found


def _middle(n: int) -> Array:
    return np.array([(n - 1) // 2, n // 2])


def _bracket(pieces: Sequence[tuple[Array, Array]]) -> Array:
    values, weights = (np.concatenate(column) for column in zip(*pieces, strict=True))
    if not len(values):
        return np.zeros(2)
    # A mark stands for the numbers from itself up to the next, so it may lie `slack` too early.
    slack = sum(int(own.max(initial=1)) - 1 for _, own in pieces)
    return _at_ranks(values, weights, _middle(weights.sum()) + np.array([0, slack]))


def _at_ranks(values: Array, weights: Array, ranks: Array) -> Array:
    order = np.argsort(values)
    return values[order[np.searchsorted(np.cumsum(weights[order]), ranks, side="right")]]


def _marks(lists: list[Array]) -> list[tuple[Array, Array]]:
    places = [np.arange(0, len(own), max(1, -(-len(own) // _MARKS))) for own in lists]
    return [(own[at], np.diff(at, append=len(own))) for own, at in zip(lists, places, strict=True)]


def _within(lists: list[Array], brackets: list[Array]) -> list[tuple[int, int, Array, Array]]:
    found = []
    for own, (low, high) in zip(lists, brackets, strict=True):
        start, stop = own.searchsorted(low), own.searchsorted(high, side="right")
        found.append((len(own), int(start), *np.unique(own[start:stop], return_counts=True)))
    return found
