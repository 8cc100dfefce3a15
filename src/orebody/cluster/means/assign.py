"""Each row's nearest centre, exactly, looking at as few rows and centres as can be.

This extends Hamerly's bounds ("Making k-means even faster", SDM 2010) with the runner-up, so a row
between two centres costs two distances and not k. Each bound is stored less the centres' travel so
far, so a row that is skipped is not written. Only rows that change cluster touch the sums.
"""

import math
from typing import NamedTuple

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody.cluster.means.screen import BATCH, Batch, Centres, index_mask, screen, wide

RUN = 4096  # Rows whose bounds are checked together.

_ROUNDING = 3e-7  # Covers the rounding of a bound to float32.
_FAR = 1e30
_AHEAD = 12


class Ledger(NamedTuple):
    """What is known of a block's rows."""

    labels: Array  # -1 before the first step.
    seconds: Array
    bounds: Array  # [3, row]: above the own centre's distance; below the runner-up's; the rest's.
    sums: Array  # Of each cluster's rows, less the origin.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.


class Census(NamedTuple):
    """What each cluster costs. An empty `distances` is not wanted."""

    costs: Array
    utilities: Array  # What its rows would add to the cost at their runners-up.
    residuals: Array  # Its rows' summed differences from it.
    farthest: Array
    farthest_rows: Array
    distances: Array  # For each row, its part in the cost before weighting.


@inline
def _cost(rows: Array, row: int, centres: Centres, c: int) -> float:
    """The squared or Manhattan distance, from direct differences in float64."""
    total = simd.convert(simd.splat_like(rows, 0), centres.at)
    for j in range(0, rows.shape[1], simd.lanes(rows)):
        apart = wide(rows, row, j) - simd.load_like(centres.at, c * centres.at.shape[1] + j, total)
        total = total + simd.absolute(apart) if centres.manhattan else simd.fma(apart, apart, total)
    return simd.total(total)


@inline
def _scaled(centres: Centres, cost: float) -> float:
    return (cost if centres.manhattan else math.sqrt(cost)) * centres.scale


@inline
def _add_row(
    rows: Array, row: int, about: Array, first: int, weight: float, sums: Array, c: int
) -> None:
    """Add a row's weighted difference from `about[first:]` to `sums[c]`."""
    for j in range(0, rows.shape[1], simd.lanes(rows)):
        values, at = wide(rows, row, j), c * sums.shape[1] + j
        apart = values - simd.load_like(about, first + j, values)
        simd.store(sums, at, simd.fma(apart, weight, simd.load_like(sums, at, values)))


@inline
def _record(
    row: int,
    pair: tuple[int, int],
    bounds: tuple[float, float, float],
    centres: Centres,
    ledger: Ledger,
) -> None:
    own, second, rest = (
        centres.travel[pair[0]],
        centres.travel[pair[1]],
        centres.travel[len(centres.at)],
    )
    ledger.labels[row], ledger.seconds[row] = pair
    ledger.bounds[0, row] = bounds[0] - own + (bounds[0] + own) * _ROUNDING + 1e-37
    ledger.bounds[1, row] = (min(bounds[1], _FAR) + second) * (1 - _ROUNDING)
    ledger.bounds[2, row] = (min(bounds[2], _FAR) + rest) * (1 - _ROUNDING)


@inline
def _settle_pair(
    rows: Array,
    row: int,
    pair: tuple[int, int],
    known: tuple[float, float],
    centres: Centres,
    ledger: Ledger,
) -> None:
    """Choose between two centres, given the first's cost and a bound on all the others."""
    (a, b), near, far = pair, known[0], _cost(rows, row, centres, pair[1])
    if far < near or (far == near and b < a):
        a, b, near, far = b, a, far, near
    _record(row, (a, b), (_scaled(centres, near), _scaled(centres, far), known[1]), centres, ledger)


@inline
def _settle_fully(rows: Array, row: int, centres: Centres, ledger: Ledger) -> bool:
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
    _record(row, (a, b), bounds, centres, ledger)
    return first < math.inf


@inline
def _fetch(rows: Array, row: int) -> None:
    for j in range(0, min(rows.shape[1], 256) + simd.lanes(rows) - 1, simd.lanes(rows)):
        simd.prefetch(rows, row * rows.shape[1] + j)


@inline
def _doubtful(start: int, stop: int, centres: Centres, ledger: Ledger, found: Array) -> int:
    """List the rows whose bounds no longer vouch for their label."""
    count, travel, rest = 0, centres.travel, centres.travel[len(centres.at)]
    labels, seconds, bounds = ledger.labels[start:], ledger.seconds[start:], ledger.bounds
    for r in range(stop - start):
        upper = bounds[0, start + r] + travel[labels[r]]
        lower = min(bounds[1, start + r] - travel[seconds[r]], bounds[2, start + r] - rest)
        found[count] = start + r
        count += not upper < lower
    return count


@inline
def _rule_out(rows: Array, listed: Array, centres: Centres, ledger: Ledger, hard: Array) -> int:
    """Settle the rows for which only the runner-up is in question, and list the others."""
    count, travel, k = 0, centres.travel, len(centres.at)
    for i in range(len(listed)):
        row = listed[i]
        _fetch(rows, listed[min(i + _AHEAD, len(listed) - 1)])
        a, rest = ledger.labels[row], ledger.bounds[2, row] - travel[k]
        if rest > 0:
            cost = _cost(rows, row, centres, a)
            if _scaled(centres, cost) * (1 + _ROUNDING) < rest:
                _settle_pair(rows, row, (a, ledger.seconds[row]), (cost, rest), centres, ledger)
                continue
        hard[count] = row
        count += 1
    return count


@inline
def _search(rows: Array, listed: Array, centres: Centres, ledger: Ledger, batch: Batch) -> bool:
    mask, last, finite = index_mask(centres), len(centres.at) - 1, True
    for start in range(0, len(listed), BATCH):
        chosen = listed[start : start + BATCH]
        screen(rows, chosen, centres, batch)
        for r in range(len(chosen)):
            _fetch(rows, listed[min(start + BATCH + r, len(listed) - 1)])
            row, pair = chosen[r], (batch.tops[0, r] & mask, min(batch.tops[1, r] & mask, last))
            bounds = batch.bounds[0, r], batch.bounds[1, r], batch.bounds[2, r]
            if bounds[0] < bounds[1]:
                _record(row, pair, bounds, centres, ledger)
            elif bounds[0] < bounds[2]:
                known = _cost(rows, row, centres, pair[0]), bounds[2]
                _settle_pair(rows, row, pair, known, centres, ledger)
            else:
                finite &= _settle_fully(rows, row, centres, ledger)
    return finite


@inline
def count_move(old: int, new: int, weight: float, ledger: Ledger) -> None:
    ledger.totals[0, new] += weight
    ledger.totals[1, new] += weight > 0
    if old >= 0:
        ledger.totals[0, old] -= weight
        ledger.totals[1, old] -= weight > 0


@lean_kernel
def assign(
    data: tuple[Array, Array],
    centres: Centres,
    ledger: Ledger,
    batch: Batch,
    lists: Array,
    signal: Array,
) -> float:
    """Bring `ledger` up to date. Return the weight that moved, or NaN if a row is not finite."""
    (rows, weights), moved = data, 0.0
    for start in range(0, len(rows), RUN):
        if stopped(signal):
            break
        listed = lists[
            0, : _doubtful(start, min(start + RUN, len(rows)), centres, ledger, lists[0])
        ]
        for i in range(len(listed)):
            lists[1, i] = ledger.labels[listed[i]]
        hard = lists[2, : _rule_out(rows, listed, centres, ledger, lists[2])]
        if not _search(rows, hard, centres, ledger, batch):
            return math.nan
        for i in range(len(listed)):
            row = listed[i]
            old, new = lists[1, i], ledger.labels[row]
            if new != old:
                weight = weights[row] if len(weights) else 1.0
                moved += weight
                count_move(old, new, weight, ledger)
                _add_row(rows, row, centres.origin, 0, weight, ledger.sums, new)
                if old >= 0:
                    _add_row(rows, row, centres.origin, 0, -weight, ledger.sums, old)
    return moved


@inline
def count_row(row: int, c: int, cost: float, weight: float, census: Census) -> None:
    census.costs[c] += weight * cost
    if weight > 0 and cost > census.farthest[c]:
        census.farthest[c], census.farthest_rows[c] = cost, row
    if len(census.distances):
        census.distances[row] = cost


@lean_kernel
def take_census(
    data: tuple[Array, Array], centres: Centres, ledger: Ledger, census: Census
) -> None:
    rows, weights = data
    for row in range(len(rows)):
        c, weight = ledger.labels[row], weights[row] if len(weights) else 1.0
        cost = _cost(rows, row, centres, c)
        count_row(row, c, cost, weight, census)
        _add_row(rows, row, centres.at, c * centres.at.shape[1], weight, census.residuals, c)
        if len(census.utilities):
            census.utilities[c] += weight * (_cost(rows, row, centres, ledger.seconds[row]) - cost)
