"""Identical rows, found by hashing. Searches that must visit every tie set them aside first."""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.distance.metrics import LOOKUP, Points, subset

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_AHEAD = 16  # Rows whose place in the table is fetched early.


class DistinctPoints(NamedTuple):
    points: Points
    kept: Array  # Their positions among all the points.
    sizes: Array  # How many each stands for.
    copies: Array  # The other positions, ascending.
    originals: Array  # For each of those, the first point that equals it.


def first_copies(rows: Array) -> Array:
    """For each float64 row, the first row that equals it. A row with NaN equals no other."""
    first = np.empty(len(rows), np.int64)
    table = np.full(2 << len(rows).bit_length(), -1, np.int32)
    _match(rows, rows.view(np.uint64), table, first)
    return first


def find_copies(points: Points) -> DistinctPoints:
    """Set aside each point that equals an earlier one. Precomputed points all count as distinct."""
    positions = np.arange(len(points.ids))
    firsts = positions if points.metric.reduction == LOOKUP else first_copies(points.rows)
    if not len(copies := np.flatnonzero(firsts != positions)):
        return DistinctPoints(points, positions, np.ones_like(positions), copies, copies)
    kept = np.flatnonzero(firsts == positions)
    sizes = np.bincount(firsts)[kept]
    return DistinctPoints(subset(points, kept), kept, sizes, copies, firsts[copies])


@inline
def _same(rows: Array, i: int, j: int) -> bool:
    column = 0
    while column < rows.shape[1] and rows[i, column] == rows[j, column]:
        column += 1
    return column == rows.shape[1]


@kernel
def _match(rows: Array, bits: Array, table: Array, first: Array) -> None:
    last = len(table) - 1
    for i in range(len(rows)):
        mixed = np.uint64(0)
        for column in range(rows.shape[1]):
            if rows[i, column] != rows[i, column]:
                mixed ^= np.uint64(i)  # Spreads rows with NaN, which never match.
            elif rows[i, column] != 0.0:  # Zero has two patterns.
                mixed ^= bits[i, column]
            mixed = (mixed ^ mixed >> _HALF) * _ODD + _ODD
        first[i] = np.int64((mixed ^ mixed >> _HALF) * _ODD >> _HALF) & last
    for i in range(len(rows)):
        simd.prefetch(table, first[min(i + _AHEAD, len(rows) - 1)])
        at = first[i]
        while table[at] >= 0 and not _same(rows, i, table[at]):
            at = (at + 1) & last
        if table[at] < 0:
            table[at] = i
        first[i] = table[at]
