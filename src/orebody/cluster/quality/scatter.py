"""Measures of the scatter of rows about their clusters' means. Noise (-1) is left out of all.

Calinski and Harabasz, Communications in Statistics 3 (1974); Davies and Bouldin, IEEE PAMI 1
(1979). They are computed here, not by scikit-learn, to leave out noise and to keep their digits
when values have a large offset.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import spans
from orebody.cluster.quality.groups import NOISE, Groups, as_groups
from orebody.distance.metrics import Points, sliced
from orebody.distance.pairwise import distance_matrix
from orebody.distance.registry import METRICS
from orebody.distance.spaces import as_points, densified
from orebody.distance.tiles import LANES, padded

_AHEAD = 512  # Values by which rows are fetched early.


class Scatter(NamedTuple):
    """For each cluster."""

    sizes: Array
    means: Array  # Measured from the first row that is not noise.
    squares: Array  # The sum of its rows' squared distances to its mean.
    distances: Array  # The sum of those distances themselves.


def scatter(rows: Array, groups: Groups) -> Scatter:
    k, width = len(groups.sizes), rows.shape[1]
    found = Scatter(groups.sizes, np.zeros((k, padded(width, LANES))), np.zeros(k), np.zeros(k))
    _measure(rows, groups.codes, int((groups.codes != NOISE).argmax()), found)
    return found._replace(means=found.means[:, :width])


def cluster_wsse(X: Any, labels: Any) -> Array:
    """Each cluster's sum of squared distances to its mean, in the sorted order of the labels.

    Parameters
    ----------
    X : array
        The rows that were clustered.
    labels : array
        Each row's cluster; noise (-1) is left out.
    """
    return _scatter_of(X, labels).squares


def wsse(X: Any, labels: Any) -> float:
    """The within-cluster sum of squared errors: the total of `cluster_wsse`.

    Parameters
    ----------
    X : array
        The rows that were clustered.
    labels : array
        Each row's cluster; noise (-1) is left out.
    """
    return float(cluster_wsse(X, labels).sum())


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """Variance between clusters over variance within them; higher is better.

    It is infinite when every cluster is a single repeated row.

    Parameters
    ----------
    X : array
        The rows that were clustered.
    labels : array
        Each row's cluster; noise (-1) is left out.
    """
    found = _scatter_of(X, labels, "The Calinski-Harabasz score")
    n, k = found.sizes.sum(), len(found.sizes)
    centred = found.means - np.average(found.means, axis=0, weights=found.sizes)
    between, within = found.sizes @ np.square(centred).sum(axis=1), found.squares.sum()
    if within == 0:
        return math.inf if between else 0.0
    return float(between / (k - 1) / (within / (n - k)))


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """The mean, over clusters, of the overlap with the most similar other one; lower is better.

    It is infinite when two clusters share a mean.

    Parameters
    ----------
    X : array
        The rows that were clustered.
    labels : array
        Each row's cluster; noise (-1) is left out.
    """
    found = _scatter_of(X, labels, "The Davies-Bouldin score")
    radii = found.distances / found.sizes
    formula, worst = METRICS["euclidean"].formula, []
    means = Points(kernel_array(found.means), np.arange(len(radii)), formula, 0)
    for start, stop in spans(len(radii), 2 * len(radii)):
        apart = distance_matrix(sliced(means, start, stop), means)
        np.fill_diagonal(apart[:, start:], np.inf)
        reach = radii[start:stop, None] + radii
        overlaps = np.divide(reach, apart, out=np.full_like(apart, np.inf), where=apart > 0)
        worst.append(overlaps.max(axis=1))
    return float(np.concatenate(worst).mean())


def _scatter_of(X: Any, labels: Any, compared_by: str = "") -> Scatter:
    rows = as_points(densified(X)).rows
    groups = as_groups(labels, len(rows))
    if compared_by:
        groups.require_two(compared_by)
        if groups.sizes.max() == 1:
            raise InputError(f"{compared_by} is undefined when every row is a cluster of its own.")
    return scatter(rows, groups)


@inline
def _offset(rows: Array, row: int, origin: int, column: int) -> Any:
    """A vector of `rows[row] - rows[origin]` from `column` on, with zeros past the last."""
    width = rows.shape[1]
    simd.prefetch(rows, row * width + column + _AHEAD)
    mine = simd.load_first(rows, row * width + column, width - column)
    return mine - simd.load_first(rows, origin * width + column, width - column)


@kernel
def _measure(rows: Array, codes: Array, origin: int, found: Scatter) -> None:
    means, width = found.means, found.means.shape[1]
    for row in range(len(rows)):
        if codes[row] != NOISE:
            for column in range(0, width, LANES):
                at = codes[row] * width + column
                simd.store(means, at, simd.load(means, at) + _offset(rows, row, origin, column))
    for cluster in range(len(means)):
        for column in range(width):
            means[cluster, column] /= found.sizes[cluster]
    for row in range(len(rows)):
        if codes[row] != NOISE:
            summed = simd.splat(0.0)
            for column in range(0, width, LANES):
                mean = simd.load(means, codes[row] * width + column)
                apart = _offset(rows, row, origin, column) - mean
                summed = simd.fma(apart, apart, summed)
            squared = simd.total(summed)
            found.squares[codes[row]] += squared
            found.distances[codes[row]] += math.sqrt(squared)
