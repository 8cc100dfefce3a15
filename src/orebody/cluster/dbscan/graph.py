"""DBSCAN on a sparse matrix of distances, in which only the stored pairs can be neighbours.

Time and memory are linear in the stored pairs. A row's neighbours are those in its own row of the
matrix, and itself, so the matrix need not be symmetric.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.cluster.common.union_find import number_sets, unite_pairs


def pairs_within(graph: Any, eps: float, n_columns: int) -> tuple[Array, Array, Array]:
    """The row, column and distance of each stored pair that is at most `eps` apart."""
    pairs = graph.tocoo()
    if pairs.shape[1:] != (n_columns,):
        raise InputError(f"X has shape {pairs.shape}, but needs a column for each fitted row.")
    if not (pairs.data >= 0).all():
        raise InputError("Negative values in data, or NaN: metric='precomputed' needs distances.")
    near = pairs.data <= eps
    return pairs.row[near].astype(np.int64), pairs.col[near].astype(np.int64), pairs.data[near]


def label_graph(graph: Any, eps: float, weights: Array | None, enough: int) -> tuple[Array, Array]:
    """Labels in no particular order, and which rows are cores, given whole `weights`."""
    n = graph.shape[0]
    rows, others, distances = pairs_within(graph, eps, n)
    weights, apart = np.ones(n) if weights is None else weights, rows != others
    is_core = (weights + np.bincount(rows, weights[others] * apart, n) >= enough) & (weights > 0)
    labels, linked = np.arange(n), is_core[rows] & is_core[others]
    unite_pairs(labels, rows[linked], others[linked])
    number_sets(labels)
    labels[~is_core] = -1
    borders, _ = nearest_labels(n, (others, rows, distances), labels)
    return np.where(is_core, labels, borders), is_core


def nearest_labels(n: int, pairs: tuple[Array, Array, Array], known: Array) -> tuple[Array, Array]:
    """For `n` rows, the label and distance of the nearest paired row that has one, or -1."""
    rows, others, distances = (column[known[pairs[1]] >= 0] for column in pairs)
    labels, least, first = np.full(n, -1), np.full(n, np.inf), np.full(n, len(known))
    np.minimum.at(least, rows, distances)
    is_least = distances == least[rows]
    np.minimum.at(first, rows[is_least], others[is_least])
    labels[rows] = known[first[rows]]
    return labels, least
