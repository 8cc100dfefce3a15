"""What each row does to a fit: leverage, leave-one-out error, Cook's distance and HC3 errors.

All follow from a row's residual e and leverage h without refitting: left out, the row would be
missed by e / (1 - h). HC3 is the estimator of MacKinnon and White, "Some heteroskedasticity-
consistent covariance matrix estimators with improved finite sample properties" (1985).
One pass of n p^2 multiply-adds, for unweighted rows and one target.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.signals import stopped
from orebody._base.simd import fma, load, splat, store, where
from orebody.regression.blocks import Block, over_pieces
from orebody.regression.kernels.residuals import outcome
from orebody.regression.kernels.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    kernel_rows,
    load_tile,
    new_tile,
)
from orebody.regression.solvers.least_squares import Fit

MOST_INFLUENTIAL = 20
SAMPLE_ROWS = 20_000

_PINNED = 1 - 1e-9  # With this leverage a row alone decides a coefficient, and cannot be left out.
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples, modulo 1, spread evenly and follow no period.
_POINT = np.dtype([("row", "i8"), *((f, "f8") for f in ("x", "y", "residual", "leverage", "pull"))])
NO_POINTS = np.empty(0, _POINT)


@inline
def _add_four(sums: Any, amount: float, tile: Array, at: int) -> Any:
    return (
        fma(amount, load(tile, at), sums[0]),
        fma(amount, load(tile, at + LANES), sums[1]),
        fma(amount, load(tile, at + 2 * LANES), sums[2]),
        fma(amount, load(tile, at + 3 * LANES), sums[3]),
    )


@lean_kernel
def _combine(amounts: Array, first: Any, stop: int, tile: Array, out: Array, column: int) -> None:
    """Make a column of `out` the sum of the tile's columns from `first`, times `amounts`."""
    front = back = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for source in range(first, stop):
        front = _add_four(front, amounts[source], tile, source * PITCH)
        back = _add_four(back, amounts[source], tile, source * PITCH + 4 * LANES)
    sums = front + back
    for vector in range(TILE_ROWS // LANES):
        store(out, column * PITCH + vector * LANES, sums[vector])


class Factors(NamedTuple):
    coefficients: Array
    centre: Array
    whitening: Array  # Lower triangular: from a centred row to uncorrelated coordinates.
    effects: Array  # Upper triangular: from those to the change in each coefficient.


class Measures(NamedTuple):
    outcomes: Array  # Each row's residual or, if the rows have no target, its fitted value.
    leverages: Array
    variances: Array  # The rows' part of each coefficient's HC3 variance, given a target.


@lean_kernel
def _measure(rows: Rows, factors: Factors, tile: Array, white: Array, out: Measures) -> None:
    width, (outcomes, leverages, squares) = len(factors.centre), out
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        load_tile(rows, start, tile)
        for row in range(0, TILE_ROWS, LANES):
            values = outcome(rows, start, tile, row, factors.coefficients, np.intp(0))
            store(outcomes, start + row, values)
        for column in range(width):
            for at in range(column * PITCH, column * PITCH + TILE_ROWS, LANES):
                store(tile, at, load(tile, at) - factors.centre[column])
            _combine(factors.whitening[column], np.intp(0), column + 1, tile, white, column)
        for row in range(0, TILE_ROWS, LANES):
            leverage = splat(0.0)
            for at in range(row, width * PITCH, PITCH):
                leverage = fma(load(white, at), load(white, at), leverage)
            store(leverages, start + row, leverage)
            miss = load(outcomes, start + row) / (1.0 - leverage)
            store(tile, width * PITCH + row, where(leverage < _PINNED, miss, 0.0))
        for column in range(width if rows.y.n_columns else 0):
            _combine(factors.effects[column], column, width, white, tile, column)
            sums = load(squares, column * LANES)
            for row in range(0, TILE_ROWS, LANES):
                change = load(tile, column * PITCH + row) * load(tile, width * PITCH + row)
                sums = fma(change, change, sums)
            store(squares, column * LANES, sums)


def factors_of(fit: Fit) -> Factors:
    basis = fit.basis
    return Factors(fit.coefficients, basis.centre, basis.inverse.T.copy(), basis.uncentred_inverse)


def measure_rows(rows: Rows, factors: Factors) -> Measures:
    width, n_rows = len(factors.centre), rows.n_rows
    outcomes, leverages = np.empty(n_rows + TILE_ROWS), np.empty(n_rows + TILE_ROWS)
    squares, white = np.zeros((width, LANES)), aligned_empty(width * PITCH, np.float64)
    _measure(rows, factors, new_tile(rows), white, Measures(outcomes, leverages, squares))
    return Measures(outcomes[:n_rows], leverages[:n_rows], squares.sum(axis=1))


class Influence(NamedTuple):
    """`strongest` and `sample` are record arrays of rows.

    Their fields are `row`, `x` (the first input), `y`, `residual`, `leverage` and `pull`, which is
    Cook's distance times the number of coefficients and the residual variance.
    """

    hc3_variances: Array
    left_out_squares: float
    n_pinned: int  # Rows that cannot be left out, and so are not in `left_out_squares`.
    strongest: Array
    sample: Array


def sampled_rows(n_rows: int, first_row: int, count: int) -> Array:
    """Where an even sample of `n_rows` falls among the `count` rows from `first_row`."""
    step = -(-n_rows // SAMPLE_ROWS)
    strata = np.arange(first_row // step, (first_row + count) // step + 1)
    rows = ((strata + strata * _GOLDEN % 1) * step).astype(np.int64) - first_row
    return rows[(rows >= 0) & (rows < count)]


def _strongest(points: Array) -> Array:
    return points[np.argsort(-points["pull"], kind="stable")[:MOST_INFLUENTIAL]]


def summarise_influence(block: Block, fit: Fit, factors: Factors) -> Influence:
    residuals, leverages, variances = measure_rows(kernel_rows(block), factors)
    pinned = np.flatnonzero(~(leverages < _PINNED))
    with np.errstate(all="ignore"):
        misses = np.square(residuals / (1 - leverages))
    misses[pinned] = 0.0
    pulls = misses * leverages

    def points(rows: Array) -> Array:
        figures = block.y[rows, 0], residuals[rows], leverages[rows], pulls[rows]
        return np.rec.fromarrays(
            [block.first_row + rows, block.x[rows, :1].sum(axis=1), *figures], _POINT
        )

    if len(pinned):
        centred = np.insert(block.x[pinned], 0, 1.0, axis=1) - factors.centre
        with serial_blas():
            reach = np.abs(centred @ factors.whitening.T @ factors.effects.T).max(axis=0)
        variances[reach > 1e-6 * fit.unit_errors] = np.nan
    least = np.sort(pulls[:1000])[-MOST_INFLUENTIAL:][:1]
    strongest = _strongest(points(np.flatnonzero(pulls >= least)))
    sample = points(sampled_rows(fit.n_rows, block.first_row, len(pulls)))
    return Influence(variances, misses.sum(), len(pinned), strongest, sample)


def merge_influences(parts: list[Influence]) -> Influence:
    variances, squares, pinned, strongest, samples = zip(*parts, strict=True)
    rivals, sample = np.concatenate(strongest), np.concatenate(samples)
    return Influence(np.sum(variances, 0), sum(squares), sum(pinned), _strongest(rivals), sample)


def measure_influence(blocks: Partitions[Block], fit: Fit) -> Influence:
    arguments = (summarise_influence, merge_influences, fit, factors_of(fit))
    return blocks.reduce(over_pieces, merge_influences, *arguments)
