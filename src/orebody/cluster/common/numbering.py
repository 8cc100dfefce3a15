"""Cluster numbers that do not depend on seeds: largest first, ties by first row, noise -1."""

import numpy as np

from orebody._base.arrays import Array


def first_rows(labels: Array, n_clusters: int) -> Array:
    """The first row of each cluster; the number of rows for a cluster that has none."""
    first = np.full(n_clusters + 1, len(labels))  # Noise, being -1, lands in the spare slot.
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first[:-1]


def rows_by_cluster(labels: Array, k: int) -> Array:
    """The rows in order of label. NumPy sorts narrow integers by radix."""
    return np.argsort(labels.astype(np.min_scalar_type(-k)), kind="stable")


def members_of(labels: Array, k: int) -> list[Array]:
    """The rows of each cluster, noise aside."""
    ends = np.bincount(labels + 1, minlength=k + 1).cumsum()
    return np.split(rows_by_cluster(labels, k), ends[:-1])[1:]


def size_order(labels: Array, n_clusters: int, weights: Array | None = None) -> Array:
    """The present cluster numbers in their final order, so `centres[order]` is renumbered."""
    sizes = np.bincount(labels + 1, weights, n_clusters + 1)[1:]
    if len(np.unique(sizes)) == n_clusters:
        return np.argsort(-sizes)
    return np.lexsort((first_rows(labels, n_clusters), -sizes))


def relabelled(labels: Array, order: Array, out: Array | None = None) -> Array:
    """`labels` with cluster `order[i]` called `i`."""
    new_numbers = np.full(len(order) + 1, -1, labels.dtype)
    new_numbers[order] = np.arange(len(order))
    return new_numbers.take(labels, out=out, mode="wrap")


def number_by_size(
    labels: Array, n_clusters: int | None = None, weights: Array | None = None
) -> tuple[Array, Array]:
    """The renumbered labels, and the old number of each new cluster.

    Labels may be any integers from -1 up, such as the roots of a union-find; unused numbers
    come last. With `weights`, a cluster's size is its total weight.
    """
    if n_clusters is None:
        n_clusters = int(labels.max(initial=-1)) + 1
    order = size_order(labels, n_clusters, weights)
    return relabelled(labels, order), order
