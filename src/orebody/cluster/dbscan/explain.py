"""The worked solution of a DBSCAN run: neighbourhoods, point types and what reaches what."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, listed, number
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.dbscan.choose_eps import knee
from orebody.cluster.dbscan.result import DenseClusters
from orebody.distance.metrics import Points, subset
from orebody.distance.pairwise import distance_matrix

_MOST_CLUSTERS = 20
_MOST_LISTED = 12


def explain_dbscan(
    points: Points, found: DenseClusters, min_samples: int, weights: Array | None
) -> Trace:
    """Describe `found`. The run keeps no neighbourhoods, so those shown are measured again."""
    labels, n = found.labels, len(found.labels)
    trace = Trace(f"DBSCAN with eps {number(found.eps, 6)} and min_samples {min_samples}")
    if found.k_distances is not None:
        trace.add(
            "Choosing eps",
            f"Each row's k-distance is the least eps that would make it a core. They run from "
            f"{number(found.k_distances[0])} to {number(found.k_distances[-1])}, and bend upwards "
            f"at {number(knee(found.k_distances))}.\nOf the values tried from there up, "
            f"{number(found.eps)} leaves the fewest fragments while keeping clusters apart.",
        )
    size = "count" if weights is None else "weight"
    trace.add(
        "Neighbourhoods",
        f"A row's neighbours are the rows within eps, itself included. A {size} of at least "
        f"{min_samples} makes it a core.\nAnother row is a border if a core is among its "
        "neighbours, and otherwise noise.",
        ("row", "neighbours", size, "type"),
        _neighbourhoods(points, found, weights),
        n,
    )
    n_clusters = int(labels.max()) + 1
    for cluster in range(min(n_clusters, _MOST_CLUSTERS)):
        members = np.flatnonzero(labels == cluster)
        is_core = found.is_core[members]
        trace.add(
            f"Cluster {cluster}",
            f"{counted(len(members), 'row')}, with {counted(int(is_core.sum()), 'core')}, all "
            f"density-reachable from core {members[is_core][0]}. A border joins its nearest core.",
            ("row", "type", "reached from", "distance"),
            _reaches(points, members[is_core], members[~is_core], found.eps),
            len(members) - 1,
            rows_in_cluster=members,
        )
    noise = np.flatnonzero(labels < 0)
    unlisted = f", the first {_MOST_CLUSTERS} shown above" if n_clusters > _MOST_CLUSTERS else ""
    rows = f": {listed(noise, _MOST_LISTED)}" if len(noise) else ""
    trace.add(
        "Result",
        f"{counted(n_clusters, 'cluster')}{unlisted}, "
        f"and {counted(len(noise), 'noise row')}{rows}.",
        labels=labels,
    )
    return trace


def _distances(points: Points, row: int, others: Points) -> Array:
    return distance_matrix(subset(points, [row]), others)[0]


def _neighbourhoods(
    points: Points, found: DenseClusters, weights: Array | None
) -> Iterator[tuple[Any, ...]]:
    for row, kind in enumerate(found.point_types[:MOST_ROWS]):
        near = np.union1d(np.flatnonzero(_distances(points, row, points) <= found.eps), [row])
        size = len(near) if weights is None else weights[near].sum()
        yield row, listed(near, _MOST_LISTED), size, str(kind)


def _reaches(points: Points, cores: Array, borders: Array, eps: float) -> Iterator[tuple[Any, ...]]:
    """Each core by a breadth-first walk from the first, and then each border."""
    core_points, unreached, queue = subset(points, cores), np.arange(len(cores)) > 0, [0]
    for source in queue:
        distances = _distances(points, cores[source], core_points)
        for reached in np.flatnonzero(unreached & (distances <= eps)):
            unreached[reached] = False
            queue.append(int(reached))
            yield int(cores[reached]), "core", int(cores[source]), distances[reached]
    for border in borders:
        distances = _distances(points, border, core_points)
        yield int(border), "border", int(cores[distances.argmin()]), distances.min()
