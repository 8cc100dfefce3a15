"""The worked solutions of AGNES and DIANA: each merge or split, with its distances."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, number
from orebody._base.trace import MOST_STEPS, Trace
from orebody.cluster.hierarchical.merges import HEIGHT, first_places
from orebody.distance.metrics import Points
from orebody.distance.pairwise import distance_matrix

MOST_MOVES = 20
_MOST_IN_A_TABLE = 12
_MOST_NAMED = 8
_BY_HALVES = ("weighted", "median")

_MEANINGS = {
    "single": "the least distance from a row of one to a row of the other",
    "complete": "the greatest distance from a row of one to a row of the other",
    "average": "the mean distance from a row of one to a row of the other",
    "weighted": "the mean of the distances to the two parts of the later one",
    "median": "the distance between their centres, each midway between those of its two parts",
    "centroid": "the distance between their means",
    "medoid": "the distance between their medoids",
    "ward": "the square root of twice the rise in WSSE that merging them causes",
}


def explain_merges(points: Points, matrix: Array, method: str) -> Trace:
    """Each merge in `matrix`; on a small input, with the distances between all clusters."""
    n, members = len(matrix) + 1, _members(matrix)
    trace = Trace(f"AGNES with {method} linkage on {counted(n, 'row')}")
    trace.add(
        "Start",
        "Each row is a cluster, and the two closest clusters merge until one is left.\n"
        f"The distance between two clusters is {_MEANINGS[method]}.",
    )
    between = _linkage_distance(points, matrix, method) if n <= _MOST_IN_A_TABLE else None
    standing = list(range(n if between else 0))
    if (skipped := max(0, n - MOST_STEPS)) > 0:  # The last merges shape the clusters.
        trace.add(f"Merges 1 to {skipped + 1:,}", "These join the closest rows, and are not shown.")
        skipped += 1
    for step in range(skipped, n - 1):
        (a, b), height = matrix[step, :2].astype(int), matrix[step, HEIGHT]
        left, right = sorted((members(a), members(b)), key=min)
        columns, rows = _table([members(c) for c in standing], between) if between else ((), [])
        trace.add(
            f"Merge {step + 1:,}",
            f"{_name(left)} and {_name(right)} merge at distance {number(height, 6)}.",
            columns,
            rows,
            left=left,
            right=right,
            height=height,
        )
        standing = [cluster for cluster in (*standing, n + step) if cluster not in (a, b)]
    return trace


def explain_splits(matrix: Array, moves: Array) -> Trace:
    """Each split in `matrix`, widest first, with the moves that `diana` recorded."""
    n, members = len(matrix) + 1, _members(matrix)
    trace = Trace(f"DIANA on {counted(n, 'row')}")
    trace.add(
        "Start",
        "All rows are one cluster, and the widest cluster splits until each row stands alone.\n"
        "The row farthest from the others on average starts a splinter group. A row follows if it\n"
        "is nearer to the group than to the rest, on average; the widest margin goes first.",
    )
    for step in range(n - 2, -1, -1):
        if trace.full:
            trace.steps_left_out += step + 1
            break
        group, rest = (members(int(cluster)) for cluster in matrix[step, :2])
        if moves[step, 0, 0] not in group:
            group, rest = rest, group
        trace.add(
            f"Split {n - 1 - step:,}",
            f"{_name(members(n + step))}, of diameter {number(matrix[step, HEIGHT], 6)}, "
            f"splits into {_name(group)} and {_name(rest)}.",
            ("row moved", "mean to the rest", "mean to the group", "margin"),
            [_move(*move) for move in moves[step, : len(group)]],
            len(group),
            group=group,
            rest=rest,
            height=matrix[step, HEIGHT],
        )
    return trace


def _move(row: float, to_rest: float, to_group: float) -> tuple[Any, ...]:
    if math.isnan(to_group):
        return int(row), to_rest, None, None
    return int(row), to_rest, to_group, to_rest - to_group


def _members(matrix: Array) -> Callable[[int], Array]:
    """A function from a cluster's number to its rows, ascending."""
    n, places = len(matrix) + 1, first_places(matrix)
    drawn, sizes = np.argsort(places[:n]), np.append(np.ones(n), matrix[:, 3]).astype(int)
    return lambda cluster: np.sort(drawn[places[cluster] :][: sizes[cluster]])


def _name(rows: Array) -> str:
    more = f", ... {len(rows):,} rows" if len(rows) > _MOST_NAMED else ""
    return "{" + ", ".join(map(str, rows[: 3 if more else None])) + more + "}"


def _table(
    clusters: list[Array], between: Callable[[Array, Array], float]
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The lower triangle of the distances between clusters."""
    clusters = sorted(clusters, key=min)
    rows = [
        (_name(a), *(between(a, b) if j < i else None for j, b in enumerate(clusters[:-1])))
        for i, a in enumerate(clusters)
    ]
    return ("", *map(_name, clusters[:-1])), rows[1:]


def _linkage_distance(
    points: Points, matrix: Array, method: str
) -> Callable[[Array, Array], float]:
    """The distance between two sets of rows. The run itself never forms most of these."""
    distances, members = distance_matrix(points, points), _members(matrix)
    shares = np.ones(len(distances))  # A row counts half as much for each merge above it.
    for cluster in range(len(shares), 2 * len(shares) - 1) if method in _BY_HALVES else ():
        shares[members(cluster)] /= 2

    def medoid(rows: Array) -> int:
        totals = distances[np.ix_(rows, rows)].sum(axis=1)
        return rows[np.isclose(totals, totals.min(), rtol=1e-12, atol=0).argmax()]

    def between(a: Array, b: Array) -> float:
        if method == "medoid":
            return distances[medoid(a), medoid(b)]
        across, weights = distances[np.ix_(a, b)], np.outer(shares[a], shares[b])
        if method in ("single", "complete"):
            return across.min() if method == "single" else across.max()
        if method in ("average", "weighted"):
            return float(np.average(across, weights=weights))
        apart = math.hypot(*np.average(points.rows[a, None] - points.rows[b], (0, 1), weights))
        return apart * (math.sqrt(2 / (1 / len(a) + 1 / len(b))) if method == "ward" else 1)

    return between
