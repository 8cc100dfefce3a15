"""Each metric from its definition, a pair at a time."""

import functools
import math
import statistics

import numpy as np


def sqeuclidean(a, b):
    return sum((x - y) ** 2 for x, y in zip(a, b, strict=True))


def euclidean(a, b):
    return math.sqrt(sqeuclidean(a, b))


def manhattan(a, b):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True))


def cosine(a, b):
    return 1 - sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def chebyshev(a, b):
    return max(abs(x - y) for x, y in zip(a, b, strict=True))


def minkowski(a, b, p=2):
    return sum(abs(x - y) ** p for x, y in zip(a, b, strict=True)) ** (1 / p)


def correlation(a, b):
    return 1 - statistics.correlation(list(a), list(b))


def hamming(a, b):
    return sum(x != y for x, y in zip(a, b, strict=True)) / len(a)


def jaccard(a, b):
    mine, theirs = ({j for j, value in enumerate(row) if value} for row in (a, b))
    return len(mine ^ theirs) / (len(mine | theirs) or 1)


def haversine(a, b):
    across = math.cos(a[0]) * math.cos(b[0]) * math.sin((a[1] - b[1]) / 2) ** 2
    return 2 * math.asin(min(1, math.sqrt(math.sin((a[0] - b[0]) / 2) ** 2 + across)))


def gower(rows):
    """The matrix for rows of numbers, strings and None."""
    columns = [
        [value for value in column if value is not None] for column in zip(*rows, strict=True)
    ]

    def apart(x, y, column):
        return x != y if isinstance(x, str) else abs(x - y) / (max(column) - min(column) or 1)

    def between(a, b):
        cells = zip(a, b, columns, strict=True)
        parts = [apart(x, y, column) for x, y, column in cells if None not in (x, y)]
        return sum(parts) / len(parts) if parts else 1.0

    return np.array([[between(a, b) for b in rows] for a in rows], float)


def matrix(rows, metric="euclidean", others=None):
    if metric == "gower":
        return gower([list(row) for row in rows])
    name, _, p = metric.partition(":")
    between = functools.partial(minkowski, p=float(p)) if p else globals()[name]
    return np.array([[between(a, b) for b in (rows if others is None else others)] for a in rows])
