"""HDBSCAN from its definition: cut the whole graph of mutual reachability, level by level."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components


@dataclass
class Cluster:
    rows: list
    birth: float
    end: float = 0.0
    stability: float = 0.0
    children: list = field(default_factory=list)


def density(distance):
    return 1 / distance if distance else math.inf


def grow(rows, birth, ranks, lengths, min_size, exits):
    """`ranks` orders all links, and `lengths` gives the length of each rank."""
    cluster = Cluster(rows, birth)
    for rank in np.unique(ranks[np.ix_(rows, rows)])[::-1]:
        count, parts = connected_components(ranks[np.ix_(rows, rows)] < rank)
        if count == 1:
            continue
        large = [rows[parts == part] for part in range(count) if sum(parts == part) >= min_size]
        staying = large[0] if len(large) == 1 else []
        cluster.end = lengths[rank]
        exits[np.setdiff1d(rows, staying)] = cluster.end
        cluster.stability += (len(rows) - len(staying)) * (density(cluster.end) - density(birth))
        if len(large) != 1:
            cluster.children = [
                grow(r, cluster.end, ranks, lengths, min_size, exits) for r in large
            ]
            return cluster
        rows = staying


def best_under(cluster, method):
    """The clusters to take from among a cluster's descendants."""
    chosen = []
    for child in cluster.children:
        below = best_under(child, method)
        wins = not below or (method == "eom" and child.stability >= sum(c.stability for c in below))
        chosen += [child] if wins else below
    return chosen


def hdbscan(distances, min_size, min_samples, method="eom"):
    """Labels, with clusters numbered by size and then by first row; and probabilities."""
    n, cores = len(distances), np.sort(distances)[:, min_samples - 1]
    reach = np.maximum(distances, np.maximum.outer(cores, cores))
    levels, ranks = np.unique(np.c_[reach.ravel(), distances.ravel()], axis=0, return_inverse=True)
    labels, probabilities, exits = np.full(n, -1), np.zeros(n), np.zeros(n)
    root = grow(np.arange(n), math.inf, ranks.reshape(n, n), levels[:, 0], min_size, exits)
    chosen = sorted(best_under(root, method), key=lambda c: (-len(c.rows), c.rows[0]))
    for label, cluster in enumerate(chosen):
        labels[cluster.rows] = label
        for row in cluster.rows:
            probabilities[row] = 1 if exits[row] <= cluster.end else cluster.end / exits[row]
    return labels, probabilities
