"""Each row's nearest centre, exactly, looking at as few rows and centres as can be.

This extends Hamerly's bounds ("Making k-means even faster", SDM 2010) with the runner-up, so a row
between two centres costs two distances and not k. Each bound is stored less the centres' travel so
far, so a row that is skipped is not written. Only rows that change cluster touch the sums.
A block with a `Grid` keeps no bounds: its sweep says which rows need a closer look.
"""

import math
from typing import NamedTuple

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody.cluster.means.screen import BATCH, Batch, Centres, index_mask, move_to, screen, wide
from orebody.cluster.means.sweep import TILE, UNSURE, Grid, round_centres, sweep

RUN = 4096  # Rows whose bounds are checked together.

_ROUNDING = 3e-7  # Covers the rounding of a bound to float32.
_FAR = 1e30
_AHEAD = 12
_MOST_SHRINKAGE = 1e6


class Ledger(NamedTuple):
    """What is known of a block's rows."""

    labels: Array  # -1 before the first step. This and `seconds` are padded to whole tiles.
    seconds: Array
    bounds: Array  # [3, row]: above the own centre's distance; below the runner-up's; the rest's.
    sums: Array  # Of each cluster's rows, less the anchor.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.
    peaks: Array  # The greatest size that each sum has had, on which its rounding depends.


class Work(NamedTuple):
    grid: Grid
    batch: Batch
    lists: Array
    signal: Array


class Lead(NamedTuple):
    """How far a block that holds every row may go on alone, which spares small tables Python."""

    most_steps: int
    squared_moves: float  # It stops before an update that would be no greater.
    moved: float
    places: Array  # The centres that it goes on to.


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
    ledger.labels[row], ledger.seconds[row] = pair
    if not ledger.bounds.size:
        return
    travel = centres.travel
    own, second, rest = travel[pair[0]], travel[pair[1]], travel[len(centres.at)]
    ledger.bounds[0, row] = max(bounds[0] - own + (bounds[0] + own) * _ROUNDING + 1e-37, -_FAR)
    ledger.bounds[1, row] = min(bounds[1] + second, _FAR) * (1 - _ROUNDING)
    ledger.bounds[2, row] = min(bounds[2] + rest, _FAR) * (1 - _ROUNDING)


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
def fetch(rows: Array, row: int) -> None:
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
        fetch(rows, listed[min(i + _AHEAD, len(listed) - 1)])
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
def _by_bounds(
    rows: Array, start: int, centres: Centres, ledger: Ledger, lists: Array
) -> tuple[int, int]:
    """Fill `lists` with rows that may move, their old labels, and those yet to be settled."""
    count = _doubtful(start, min(start + RUN, len(rows)), centres, ledger, lists[0])
    for i in range(count):
        lists[1, i] = ledger.labels[lists[0, i]]
    return count, _rule_out(rows, lists[0, :count], centres, ledger, lists[2])


@inline
def _by_sweep(start: int, stop: int, grid: Grid, ledger: Ledger, lists: Array) -> tuple[int, int]:
    """As `_by_bounds`."""
    count = n_hard = 0
    for first_row in range(start, stop, TILE):
        changed = sweep(first_row, grid, ledger.labels, ledger.seconds, lists[3])
        if stop - first_row < TILE:
            changed &= (1 << stop - first_row) - 1
        while changed:
            row = first_row + simd.trailing_zeros(changed)
            lists[0, count], lists[1, count], lists[2, n_hard] = row, ledger.labels[row], row
            ledger.labels[row] = new = lists[3, row - first_row]
            count, n_hard, changed = count + 1, n_hard + (new == UNSURE), changed & (changed - 1)
    return count, n_hard


@inline
def _search(rows: Array, listed: Array, centres: Centres, ledger: Ledger, batch: Batch) -> bool:
    mask, last, finite = index_mask(centres), len(centres.at) - 1, True
    for start in range(0, len(listed), BATCH):
        chosen = listed[start : start + BATCH]
        screen(rows, chosen, centres, batch)
        for r in range(len(chosen)):
            fetch(rows, listed[min(start + BATCH + r, len(listed) - 1)])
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


@inline
def _move_rows(
    data: tuple[Array, Array], listed: Array, olds: Array, anchor: Array, ledger: Ledger
) -> float:
    (rows, weights), moved = data, 0.0
    for i in range(len(listed)):
        fetch(rows, listed[min(i + _AHEAD, len(listed) - 1)])
        row = listed[i]
        old, new = olds[i], ledger.labels[row]
        if new != old:
            weight = weights[row] if len(weights) else 1.0
            moved += weight
            count_move(old, new, weight, ledger)
            _add_row(rows, row, anchor, 0, weight, ledger.sums, new)
            if old >= 0:
                _add_row(rows, row, anchor, 0, -weight, ledger.sums, old)
    return moved


@inline
def _size(sums: Array, c: int) -> float:
    total = simd.splat(0.0)
    for j in range(0, sums.shape[1], simd.lanes(sums)):
        total += simd.absolute(simd.load(sums, c * sums.shape[1] + j))
    return simd.total(total)


@inline
def _refresh_sums(data: tuple[Array, Array], anchor: Array, ledger: Ledger) -> None:
    """Sum afresh each cluster that has lost a row so large that the others were rounded away."""
    (rows, weights), sums, stale = data, ledger.sums, False
    for c in range(len(sums)):
        if ledger.peaks[c] > _MOST_SHRINKAGE * _size(sums, c) or not ledger.totals[1, c]:
            stale |= ledger.totals[1, c] > 0
            ledger.peaks[c], ledger.totals[0, c] = -1.0, 0.0
            for j in range(rows.shape[1]):
                sums[c, j] = 0.0
    for row in range(len(rows) if stale else 0):
        c, weight = ledger.labels[row], weights[row] if len(weights) else 1.0
        if ledger.peaks[c] < 0:
            ledger.totals[0, c] += weight
            _add_row(rows, row, anchor, 0, weight, sums, c)
    for c in range(len(sums)):
        ledger.peaks[c] = max(ledger.peaks[c], _size(sums, c))


@inline
def _take_means(centres: Centres, ledger: Ledger, places: Array) -> float:
    """Put the means in `places`. Return their squared moves, or NaN if a cluster is empty."""
    squared_moves = 0.0
    for c in range(len(places)):
        for j in range(places.shape[1]):
            places[c, j] = ledger.sums[c, j] / ledger.totals[0, c] + centres.anchor[j]
            squared_moves += (places[c, j] - centres.at[c, j]) ** 2
    return squared_moves


@lean_kernel
def assign(
    data: tuple[Array, Array], centres: Centres, ledger: Ledger, work: Work, lead: Lead
) -> tuple[float, int, int]:
    """Bring `ledger` up to date, and take what further steps `lead` allows.

    Return the weight that moved last, or NaN if a row is not finite; the rows that were hard to
    settle; and the number of times that `centres` were moved.
    """
    rows, (grid, batch, lists, signal) = data[0], work
    for n_steps in range(lead.most_steps + 1):
        moved, all_hard = 0.0, 0
        if len(grid.words):
            round_centres(centres, grid)
        for start in range(0, len(rows), RUN):
            if stopped(signal):
                return moved, all_hard, n_steps
            if len(grid.words):
                count, n_hard = _by_sweep(start, min(start + RUN, len(rows)), grid, ledger, lists)
            else:
                count, n_hard = _by_bounds(rows, start, centres, ledger, lists)
            if not _search(rows, lists[2, :n_hard], centres, ledger, batch):
                return math.nan, all_hard, n_steps
            moved += _move_rows(data, lists[0, :count], lists[1], centres.anchor, ledger)
            all_hard += n_hard
        _refresh_sums(data, centres.anchor, ledger)
        if n_steps == lead.most_steps or moved < lead.moved:
            break
        if not _take_means(centres, ledger, lead.places) > lead.squared_moves:
            break
        move_to(lead.places, centres)
    return moved, all_hard, n_steps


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
