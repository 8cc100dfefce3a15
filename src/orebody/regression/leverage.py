"""Each row's residual, its leverage, and its part of the robust (HC3) variances.

HC3 is the estimator of MacKinnon and White, "Some heteroskedasticity-consistent covariance matrix
estimators with improved finite sample properties" (1985). One pass for one target, of p^2
multiply-adds a row, where p counts only what a very sparse row stores.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.signals import stopped
from orebody._base.simd import fma, load, splat, store, where
from orebody.regression.batches import Batch, dense_pieces, linear_predictor
from orebody.regression.kernels.moments import merge_moments, summarise_moments
from orebody.regression.kernels.residuals import outcome
from orebody.regression.kernels.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    copy_tile,
    element,
    kernel_rows,
    new_tile,
)
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.sparse_rows import Entries

PINNED = 1 - 1e-9  # With this leverage a row alone decides a coefficient, and cannot be left out.


@inline
def _add_four(sums: Any, amount: float, tile: Array, at: int) -> Any:
    return (
        fma(amount, load(tile, at), sums[0]),
        fma(amount, load(tile, at + LANES), sums[1]),
        fma(amount, load(tile, at + 2 * LANES), sums[2]),
        fma(amount, load(tile, at + 3 * LANES), sums[3]),
    )


@kernel
def _combine(amounts: Array, first: Any, stop: int, tile: Array, out: Array, column: int) -> None:
    """Make a column of `out` the sum of the tile's columns from `first`, times `amounts`."""
    front = back = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for source in range(first, stop):
        front = _add_four(front, amounts[source], tile, source * PITCH)
        back = _add_four(back, amounts[source], tile, source * PITCH + 4 * LANES)
    sums = front + back
    for vector in range(TILE_ROWS // LANES):
        store(out, column * PITCH + vector * LANES, sums[vector])


class DenseFactors(NamedTuple):
    coefficients: Array
    centre: Array
    whitening: Array  # Lower triangular: from a centred row to uncorrelated coordinates.
    effects: Array  # Upper triangular: from those to the change in each coefficient.


class Measures(NamedTuple):
    outcomes: Array  # Each row's residual or, if the rows have no target, its fitted value.
    leverages: Array
    variances: Array  # The rows' part of each coefficient's HC3 variance, given a target.


@kernel
def _measure(rows: Rows, factors: DenseFactors, tile: Array, white: Array, out: Measures) -> None:
    width, (outcomes, leverages, squares) = len(factors.centre), out
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        copy_tile(rows, start, tile)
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
            weight = load(tile, len(tile) - PITCH + row)
            leverage = leverage * weight
            store(leverages, start + row, leverage)
            miss = weight * load(outcomes, start + row) / (1.0 - leverage)
            store(tile, width * PITCH + row, where(leverage < PINNED, miss, 0.0))
        for column in range(width if rows.y.n_columns else 0):
            _combine(factors.effects[column], column, width, white, tile, column)
            sums = load(squares, column * LANES)
            for row in range(0, TILE_ROWS, LANES):
                change = load(tile, column * PITCH + row) * load(tile, width * PITCH + row)
                sums = fma(change, change, sums)
            store(squares, column * LANES, sums)


def _measure_dense(batch: Batch, factors: DenseFactors) -> Measures:
    width, n_rows, start = len(factors.centre), len(batch.y), 0
    outcomes, leverages = np.empty(n_rows + TILE_ROWS), np.empty(n_rows + TILE_ROWS)
    squares, white = np.zeros((width, LANES)), aligned_empty(width * PITCH, np.float64)
    for rows in map(kernel_rows, dense_pieces(batch)):
        rest = Measures(outcomes[start:], leverages[start:], squares)
        _measure(rows, factors, new_tile(rows), white, rest)
        start += rows.n_rows
    return Measures(outcomes[:n_rows], leverages[:n_rows], squares.sum(axis=1))


@kernel
def _measure_entries(x: Entries, shift: Array, form: Array, row: Array, out: Array) -> None:
    """For each row z = (1, x - shift), z' form z. `row` is room for the longest row's values."""
    for index in range(len(out)):
        start, stop = element(x.starts, index), element(x.starts, index + 1)
        columns, one, half = x.columns[start:stop], np.uintp(1), form[0, 0] / 2
        for left in range(len(columns)):
            row[left] = element(x.values, start + left) - shift[one + columns[left]]
            cells = form[one + columns[left]]
            inner = cells[0] + cells[one + columns[left]] * row[left] / 2
            for right in range(left):
                inner += cells[one + columns[right]] * row[right]
            half += inner * row[left]
        out[index] = 2 * half


class SparseFactors(NamedTuple):
    """A fit restated for z = (1, x - shift), where only the columns of every row are shifted."""

    estimates: Array
    shift: Array
    covariance: Array

    @classmethod
    def of(cls, fit: Fit, full: Array) -> "SparseFactors":
        centre, shift = fit.basis.centre, np.zeros(len(fit.basis.centre))
        shift[1 + full] = centre[1 + full]
        root = fit.basis.inverse.copy()
        root[0] -= (centre - shift) @ root
        return cls(fit.estimates[0], shift, root @ root.T)


@serial_blas()
def _measure_sparse(batch: Batch, factors: SparseFactors) -> Measures:
    batch, (estimates, shift, covariance) = batch._replace(x=batch.x.stored()), factors
    entries, weights = batch.x.entries, 1.0 if batch.weights is None else batch.weights
    values, leverages = linear_predictor(batch.x, estimates), np.empty(len(batch.y))
    _measure_entries(entries, shift, covariance, np.empty(np.diff(entries.starts).max()), leverages)
    if not batch.y.shape[1]:
        return Measures(values, leverages, np.empty(0))
    residuals, leverages = batch.y[:, 0] - values, leverages * weights
    with np.errstate(all="ignore"):
        misses = np.where(leverages < PINNED, weights * residuals / (1 - leverages), 0.0)
    moments = summarise_moments(batch._replace(y=batch.y[:, :0], weights=misses**2))
    effects = covariance.copy()
    effects[0] -= shift @ effects
    variances = np.vecdot(effects @ merge_moments([moments], shift).symmetric, effects)
    return Measures(residuals, leverages, np.maximum(variances, 0.0))


Factors = DenseFactors | SparseFactors


def factors_for(fit: Fit, full: Array | None) -> Factors:
    """What `measure_rows` needs. `full` is that of very sparse rows, and None for dense ones."""
    if full is not None and fit.method != "QR":  # Correlated columns need the factor's digits.
        return SparseFactors.of(fit, full)
    whitening = fit.basis.inverse.T.copy()
    return DenseFactors(fit.coefficients, fit.basis.centre, whitening, fit.basis.uncentred_inverse)


def measure_rows(batch: Batch, factors: Factors) -> Measures:
    if not isinstance(factors, SparseFactors):
        return _measure_dense(batch, factors)
    return _measure_sparse(batch, factors) if len(batch.y) else Measures(*np.empty((3, 0)))
