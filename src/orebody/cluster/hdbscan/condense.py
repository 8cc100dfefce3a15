"""The condensed tree: a tree of merges read from the top, as clusters that shed rows or split.

A part with fewer than `min_cluster_size` rows has only fallen out of its cluster. Where two or more
larger parts come apart, the cluster ends and they are born. Density is one over distance, and a
cluster's stability is the density that its rows gain, in all, between its birth and their leaving.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.display.reportable import Reportable
from orebody.cluster.common.numbering import number_by_size, relabelled
from orebody.cluster.hierarchical.merges import HEIGHT, SIZE

SELECTIONS = ("eom", "leaf")

_CLUSTER, _FELL_AT, _PARTS = range(3)  # What `_condense` keeps for each node of the tree of merges.
_STILL_IN = -1


class Selection(NamedTuple):
    """How clusters are picked from the tree. `HDBSCAN` describes the fields."""

    by_stability: bool
    epsilon: float
    max_size: int
    allow_root: bool


class Branches(NamedTuple):
    """The clusters of the tree, parents first. The root is 0, and is born at infinity."""

    parents: Array
    sizes: Array
    births: Array  # The distance below which it stands apart.
    ends: Array  # The distance at which it splits, or loses its last rows.


@dataclass(frozen=True, eq=False)
class CondensedTree(Reportable):
    """Every cluster that HDBSCAN considered, and those that it chose."""

    view_name = "condensed_tree"

    branches: Branches = field(repr=False)
    stabilities: Array = field(repr=False)
    chosen: Array  # The branch of each final cluster.
    clusters: Array = field(repr=False)  # For each branch, the final cluster it lies in, or -1.
    row_branches: Array = field(repr=False)  # The last that each row is in.
    row_exits: Array = field(repr=False)  # The distance at which it falls out of that.


class FlatClusters(NamedTuple):
    tree: CondensedTree
    labels: Array
    probabilities: Array
    reaches: Array  # For each cluster, the distance at which it parts from the other rows.


def flat_clusters(matrix: Array, levels: Array, min_size: int, how: Selection) -> FlatClusters:
    """The clusters in a linkage matrix. Merges with equal `levels` are undone together."""
    n, most = len(matrix) + 1, 2 * (len(matrix) + 1) // min_size + 1
    nodes = np.empty((2 * n - 1, 3), np.int32)
    found = Branches(np.zeros(most, np.int64), np.full(most, n), *np.full((2, most), np.inf))
    count = _condense(matrix, levels, min_size, nodes, found)
    branches = Branches(*(column[:count] for column in found))
    homes, exits = nodes[:n, _CLUSTER].astype(np.intp), matrix[nodes[:n, _FELL_AT], HEIGHT]

    stabilities, owners = _stabilities(branches, homes, exits), np.full(count, -1)
    _select(branches, stabilities, how, np.zeros(count), owners)
    row_owners, reaches = owners.take(homes), branches.births.copy()
    if owners[0] == 0:  # The root was never born, so it keeps only the rows that stay to its end.
        reaches[0] = how.epsilon or branches.ends[0]
        row_owners[exits > reaches[0]] = -1
    labels, order = number_by_size(row_owners, count)
    chosen = order[: labels.max() + 1]

    ends = branches.ends.take(row_owners)
    probabilities = np.divide(ends, exits, out=np.ones(n), where=exits > ends) * (labels >= 0)
    tree = CondensedTree(branches, stabilities, chosen, relabelled(owners, order), homes, exits)
    return FlatClusters(tree, labels, probabilities, reaches[chosen])


def _stabilities(branches: Branches, homes: Array, exits: Array) -> Array:
    parents, count = branches.parents[1:], len(branches.parents)
    with np.errstate(divide="ignore", invalid="ignore"):
        born = 1 / branches.births
        of_rows = np.bincount(homes, 1 / exits - born.take(homes), count)
        of_children = np.bincount(parents, branches.sizes[1:] * (born[1:] - born[parents]), count)
    return of_rows + of_children


@inline
def _size(matrix: Array, node: int) -> int:
    return 1 if node <= len(matrix) else int(matrix[node - len(matrix) - 1, SIZE])


@kernel
def _condense(matrix: Array, levels: Array, min_size: int, nodes: Array, found: Branches) -> int:
    """Give each node its branch and the merge at which it fell out; count the branches."""
    n, count = len(matrix) + 1, 1
    for step in range(n - 1):  # How many large parts there are, once the whole level is undone.
        parts = 0
        for side in range(2 if matrix[step, SIZE] >= min_size else 0):
            child = int(matrix[step, side])
            is_tied = child >= n and levels[child - n] == levels[step]
            parts += nodes[child, _PARTS] if is_tied else _size(matrix, child) >= min_size
        nodes[n + step, _PARTS] = parts
    nodes[-1, _CLUSTER], nodes[-1, _FELL_AT] = 0, _STILL_IN
    for step in range(n - 2, -1, -1):
        cluster, fell_at, parts = nodes[n + step, 0], nodes[n + step, 1], nodes[n + step, 2]
        if fell_at == _STILL_IN:
            found.ends[cluster] = matrix[step, HEIGHT]
        for side in range(2):
            child = int(matrix[step, side])
            nodes[child, _CLUSTER], nodes[child, _FELL_AT] = cluster, fell_at
            if fell_at != _STILL_IN:
                continue
            if _size(matrix, child) < min_size:
                nodes[child, _FELL_AT] = step
            elif levels[child - n] == levels[step]:
                nodes[child, _PARTS] = parts
            elif parts > 1:
                nodes[child, _CLUSTER], found.parents[count] = count, cluster
                found.sizes[count], found.births[count] = _size(matrix, child), matrix[step, HEIGHT]
                count += 1
    return count


@kernel
def _select(
    branches: Branches, stabilities: Array, how: Selection, below: Array, owners: Array
) -> None:
    """Give each branch the chosen one that it lies in, or leave it -1.

    `below` sums the best stability that a branch's descendants offer; by leaves, it counts them.
    """
    for c in range(len(owners) - 1, -1 if how.allow_root else 0, -1):
        parent, own = branches.parents[c], stabilities[c]
        if how.by_stability:
            wins = own >= below[c] and branches.sizes[c] <= how.max_size
        else:
            wins, own = not below[c], 1.0
        below[parent] += own if wins else below[c]
        if wins:
            owners[c] = c
        if owners[c] == c and branches.births[c] < how.epsilon and (parent or how.allow_root):
            owners[parent] = parent
    for c in range(1, len(owners)):
        if owners[branches.parents[c]] >= 0:
            owners[c] = owners[branches.parents[c]]
