"""Hamerly's algorithm: bounds on a row's distances spare most rows from being measured.

Hamerly, "Making k-means even faster", SDM (2010), with a third bound for the runner-up, so that a
row between two centres costs two distances and not k. Bounds are stored relative to how far the
centres have moved in all, so skipping a row writes nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody.cluster.kmeans.assign import screen
from orebody.cluster.kmeans.assign.screen import BATCH, Batch, Centres
from orebody.cluster.kmeans.assign.state import (
    RUN,
    Assignments,
    DenseRows,
    cost_at,
    fetch,
    fetch_ahead,
    move_rows,
    refresh_sums,
)

_ROUNDING = 3e-7  # Covers the rounding of a bound to float32.
_FAR = 1e30


class RowBounds(NamedTuple):
    """What is known of each row's distances."""

    labels: Array
    seconds: Array
    bounds: Array  # [3, row]: upper for its centre, lower for the runner-up, lower for the rest.


class Hamerly(NamedTuple):
    """A block's bounds, the centres that they were last true of, and work space."""

    known: RowBounds
    centres: Centres
    batch: Batch
    lists: Array  # The rows of a run that may move, their old labels, and those yet to be settled.

    @classmethod
    def of(cls, n: int, assignments: Assignments, centres: Centres) -> "Hamerly":
        known = RowBounds(assignments.labels, assignments.seconds, np.zeros((3, n), np.float32))
        return cls(known, centres, Batch.of(centres), np.empty((3, min(n, RUN)), np.int32))


@inline
def _cost(rows: DenseRows, row: int, centres: Centres, c: int) -> float:
    return cost_at(rows, row, centres.at, c, centres.manhattan)


@inline
def _scaled(centres: Centres, cost: float) -> float:
    return (cost if centres.manhattan else math.sqrt(cost)) * centres.scale


@inline
def _record(
    row: int,
    pair: tuple[int, int],
    bounds: tuple[float, float, float],
    centres: Centres,
    known: RowBounds,
) -> None:
    known.labels[row], known.seconds[row] = pair
    travel = centres.travel
    own, second, rest = travel[pair[0]], travel[pair[1]], travel[len(centres.at)]
    known.bounds[0, row] = max(bounds[0] - own + (bounds[0] + own) * _ROUNDING + 1e-37, -_FAR)
    known.bounds[1, row] = min(bounds[1] + second, _FAR) * (1 - _ROUNDING)
    known.bounds[2, row] = min(bounds[2] + rest, _FAR) * (1 - _ROUNDING)


@inline
def _settle_pair(
    rows: DenseRows,
    row: int,
    pair: tuple[int, int],
    given: tuple[float, float],
    centres: Centres,
    known: RowBounds,
) -> None:
    """Choose between two centres, given the first's cost and a bound on all the others."""
    (a, b), near, far = pair, given[0], _cost(rows, row, centres, pair[1])
    if far < near or (far == near and b < a):
        a, b, near, far = b, a, far, near
    _record(row, (a, b), (_scaled(centres, near), _scaled(centres, far), given[1]), centres, known)


@inline
def _settle_fully(rows: DenseRows, row: int, centres: Centres, known: RowBounds) -> bool:
    """Try every centre in float64; return whether any is at a finite distance."""
    a = b = 0
    first = second = third = math.inf
    for c in range(len(centres.at)):
        cost = _cost(rows, row, centres, c)
        if cost < first:
            a, b, first, second, third = c, a, cost, first, second
        elif cost < second:
            b, second, third = c, cost, second
        elif cost < third:
            third = cost
    bounds = _scaled(centres, first), _scaled(centres, second), _scaled(centres, third)
    _record(row, (a, b), bounds, centres, known)
    return first < math.inf


@inline
def _list_unproven(start: int, stop: int, centres: Centres, known: RowBounds, found: Array) -> int:
    """List the rows whose bounds no longer prove their label."""
    count, travel, rest = 0, centres.travel, centres.travel[len(centres.at)]
    labels, seconds, bounds = known.labels[start:], known.seconds[start:], known.bounds
    for r in range(stop - start):
        upper = bounds[0, start + r] + travel[labels[r]]
        lower = min(bounds[1, start + r] - travel[seconds[r]], bounds[2, start + r] - rest)
        found[count] = start + r
        count += not upper < lower
    return count


@inline
def _rule_out(
    rows: DenseRows, listed: Array, centres: Centres, known: RowBounds, hard: Array
) -> int:
    """Settle the rows for which only the runner-up is in question, and list the others."""
    count, fetched, travel, k = 0, 0, centres.travel, len(centres.at)
    for i in range(len(listed)):
        row = listed[i]
        fetched = fetch_ahead(rows.values, listed, i, fetched)
        a, rest = known.labels[row], known.bounds[2, row] - travel[k]
        if rest > 0:
            cost = _cost(rows, row, centres, a)
            if _scaled(centres, cost) * (1 + _ROUNDING) < rest:
                _settle_pair(rows, row, (a, known.seconds[row]), (cost, rest), centres, known)
                continue
        hard[count] = row
        count += 1
    return count


@inline
def _search(
    rows: DenseRows, listed: Array, centres: Centres, known: RowBounds, batch: Batch
) -> bool:
    mask, last, finite = screen.index_mask(centres), len(centres.at) - 1, True
    for start in range(0, len(listed), BATCH):
        chosen = listed[start : start + BATCH]
        screen.screen_batch(rows, chosen, centres, batch)
        for r in range(len(chosen)):
            fetch(rows.values, listed[min(start + BATCH + r, len(listed) - 1)])
            row, pair = chosen[r], (batch.tops[0, r] & mask, min(batch.tops[1, r] & mask, last))
            bounds = batch.bounds[0, r], batch.bounds[1, r], batch.bounds[2, r]
            if bounds[0] < bounds[1]:
                _record(row, pair, bounds, centres, known)
            elif bounds[0] < bounds[2]:
                given = _cost(rows, row, centres, pair[0]), bounds[2]
                _settle_pair(rows, row, pair, given, centres, known)
            else:
                finite &= _settle_fully(rows, row, centres, known)
    return finite


@lean_kernel
def assign_by_hamerly(
    rows: DenseRows,
    places: tuple[Array, Array],
    assignments: Assignments,
    state: Hamerly,
    signal: Array,
) -> float:
    """Bring `assignments` up to date for some points and their anchor.

    Return the weight that moved, or NaN if a row is not finite.
    """
    (points, anchor), (known, centres, batch, lists), moved = places, state, 0.0
    screen.move_to(points, centres)
    for start in range(0, len(rows.values), RUN):
        if stopped(signal):
            return moved
        count = _list_unproven(start, min(start + RUN, len(rows.values)), centres, known, lists[0])
        for i in range(count):
            lists[1, i] = known.labels[lists[0, i]]
        n_hard = _rule_out(rows, lists[0, :count], centres, known, lists[2])
        if not _search(rows, lists[2, :n_hard], centres, known, batch):
            return math.nan
        if len(assignments.sums):
            moved += move_rows(rows, lists, count, anchor, assignments)
    refresh_sums(rows, anchor, assignments)
    return moved
