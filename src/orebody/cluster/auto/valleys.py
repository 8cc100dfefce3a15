"""Groups of any shape, parted by valleys of low density.

Rows are joined by the spanning tree of mutual reachability (Campello, Moulavi and Sander, PAKDD
2013), whose long edges are the passes between peaks of density. A pass is worth the excess mass of
its smaller side (Stuetzle and Nugent, JCGS 19, 2010): the number of rows there that are packed
several times as closely as those on the pass. Packing is counted in neighbours, so it needs no
estimate of dimension. Cutting the k - 1 best passes leaves k groups. The cost is O(n² d).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.threads import Job
from orebody.cluster.auto.axes import LinearMap
from orebody.cluster.common.union_find import find, number_sets, unite, unite_pairs
from orebody.cluster.hierarchical.merges import Merges
from orebody.cluster.hierarchical.prim import spanning_edges
from orebody.distance.metrics import Points, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.spaces import as_points

# A row on a pass has five neighbours within its length. Having twice, four and eight times as many
# each add a third to a row's mass. So does each multiple of its own radius that the pass spans,
# which lets a small group behind a void outweigh the chance dips in a large one. These and
# `_CHANCE_MASS` were set on the `shapes` suite.
_NEIGHBOURS, _MULTIPLES, _LEVELS_A_ROW = (5, 10, 20, 40), (3, 4, 6, 8, 12, 16), 3
_CHANCE_MASS = 1.5
_BARE_MASS = 1e-4  # Of any row, so that passes with no excess mass rank by size.
_BLOCK_ROWS = 64


class Cut(NamedTuple):
    labels: Array
    is_core: Array  # Whether a row is well inside its group, and not down in a valley.


@dataclass(frozen=True)
class Valleys:
    projection: LinearMap
    rows: Array
    passes: Merges  # The tree's edges, with the best pass first.
    masses: Array
    radii: Array  # Within which each row has twice a pass's neighbours.

    @classmethod
    def of(cls, rows: Array, projection: LinearMap, job: Job) -> Self:
        points = as_points(projection(rows))
        radii = _neighbour_radii(points, job)
        edges = spanning_edges(points, job, cores=radii[0] ** 2)
        order = np.argsort(edges.heights, kind="stable")
        edges = Merges(edges.left[order], edges.right[order], np.sqrt(edges.heights[order]))
        levels = np.vstack([radii[1:], np.outer(_MULTIPLES, radii[1])])
        masses = excess_masses(edges, levels) / _LEVELS_A_ROW
        best = np.argsort(-masses, kind="stable")
        passes = Merges(*(column[best] for column in edges))
        return cls(projection, points.rows, passes, masses[best], radii[1])

    def mass(self, k: int) -> float:
        """That of the weakest pass that is cut to leave `k` groups."""
        return float(self.masses[k - 2])

    def drop(self, k: int) -> float:
        """How much more that pass is worth than the next.

        In rows with no groups the j-th mass falls as 1 / j, for which the drop is 1.
        """
        following = self.masses[k - 1] if k <= len(self.masses) else 0
        return float((self.mass(k) + _CHANCE_MASS) / (following + _CHANCE_MASS) * (k - 1) / k)

    def cut(self, k: int) -> Cut:
        labels, (left, right, lengths) = np.arange(len(self.rows)), self.passes
        unite_pairs(labels, left[k - 1 :], right[k - 1 :])
        number_sets(labels)
        shortest_exit = np.full(k, np.inf)
        for ends in (left, right):
            np.minimum.at(shortest_exit, labels[ends[: k - 1]], lengths[: k - 1])
        return Cut(labels, self.radii <= shortest_exit[labels])


def fill_steps(rows: Array, rng: np.random.Generator) -> Array:
    """Each value spread over its own steps, which a log scale makes uneven, so none is a valley."""
    spread = np.empty(rows.shape)
    for column, out in zip(rows.T, spread.T, strict=True):
        values, ranks = np.unique_inverse(column)
        steps = np.pad(np.diff(values), 1, "edge")
        below, above = steps[:-1], steps[1:]
        # A value beside a true gap reaches into it only as far as its other step suggests.
        low, high = values - np.minimum(below / 2, above), values + np.minimum(above / 2, below)
        out[:] = rng.uniform(low[ranks], high[ranks])
    return spread


def _neighbour_radii(points: Points, job: Job) -> Array:
    """For each count of `_NEIGHBOURS`, every row's distance to that neighbour."""
    n = len(points.ids)
    ranks = np.minimum(_NEIGHBOURS, n - 1)

    def measure(span: tuple[int, int]) -> Array:
        distances = distance_matrix(subset(points, np.arange(*span)), points, 1)
        distances.partition(ranks[-1])
        return np.sort(distances[:, : ranks[-1] + 1])[:, ranks]

    blocks = [(start, min(start + _BLOCK_ROWS, n)) for start in range(0, n, _BLOCK_ROWS)]
    return kernel_array(np.concatenate(job.map(measure, blocks, 2 * n * n)).T)


def excess_masses(edges: Merges, radii: Array) -> Array:
    """For each edge, shortest first, the mass of the lighter of the two groups that it joins.

    A row's mass is the number of its `radii` that are no longer than the edge.
    """
    n = radii.shape[1]
    order = np.argsort(radii, axis=None, kind="stable")
    reached = radii.ravel()[order].searchsorted(edges.heights, "right")
    held, masses = np.full(n, _BARE_MASS), np.empty(n - 1)
    _join_in_order(edges, order % n, reached, np.arange(n), held, masses)
    return masses


@kernel
def _join_in_order(
    edges: Merges, gainers: Array, reached: Array, parents: Array, held: Array, masses: Array
) -> None:
    start = 0
    for edge in range(len(masses)):
        for gain in range(start, reached[edge]):
            held[find(parents, gainers[gain])] += 1
        start = reached[edge]
        a, b = find(parents, edges.left[edge]), find(parents, edges.right[edge])
        masses[edge] = min(held[a], held[b])
        unite(parents, a, b)
        held[min(a, b)] = held[a] + held[b]
