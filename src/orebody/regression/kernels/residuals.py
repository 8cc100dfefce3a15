"""Fitted values, residuals and their products with the columns, in twice the usual precision.

Each number is a pair of floats: see `two_floats`. Coefficients are arrays of shape
(targets, 1 + inputs, 2): the intercept comes first, and the last axis holds the two floats.
One read of the data, and nine to eighteen operations for each cell and target.
"""

import math
from typing import Any

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import load, splat, store
from orebody.regression.batches import Batch, is_very_sparse, over_pieces
from orebody.regression.kernels.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    Strided,
    copy_tile,
    element,
    kernel_rows,
    kernel_targets,
    new_tile,
    prefetch_rows,
)
from orebody.regression.kernels.two_floats import add_product, two_sum
from orebody.regression.sparse_rows import Entries


@inline
def _fitted(x: Strided, start: int, tile: Array, row: int, coefficients: Array, target: int) -> Any:
    pair = (splat(0.0), splat(0.0))
    for column in range(coefficients.shape[1]):
        prefetch_rows(x, start + TILE_ROWS + row, column)
        high, low = splat(coefficients[target, column, 0]), splat(coefficients[target, column, 1])
        pair = add_product(pair, load(tile, column * PITCH + row), high, low)
    return pair


@inline
def _residual(
    x: Strided, start: int, tile: Array, row: int, coefficients: Array, target: int
) -> Any:
    high, low = _fitted(x, start, tile, row, coefficients, target)
    rounded, error = two_sum(load(tile, (coefficients.shape[1] + target) * PITCH + row), -high)
    return two_sum(rounded, error - low)


@inline
def outcome(rows: Rows, start: int, tile: Array, row: int, coefficients: Array, target: Any) -> Any:
    """The residuals of a tile's eight rows from `row` or, with no targets, their fitted values."""
    high, low = _fitted(rows.x, start, tile, row, coefficients, target)
    if rows.y.n_columns:
        return (load(tile, (coefficients.shape[1] + target) * PITCH + row) - high) - low
    return high + low


@inline
def _accumulate(sums: Array, cell: int, single: Any, pair: Any) -> None:
    at = 2 * LANES * cell
    high, low = add_product((load(sums, at), load(sums, at + LANES)), single, pair[0], pair[1])
    store(sums, at, high)
    store(sums, at + LANES, low)


@kernel
def _add_sums(rows: Rows, coefficients: Array, centre: Array, tile: Array, sums: Array) -> None:
    """Fill `sums[target, column]` with terms that add up to that cell of `summarise_residuals`."""
    n_targets, width, _ = coefficients.shape
    zero = (splat(0.0), splat(0.0))
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        copy_tile(rows, start, tile)
        for target in range(n_targets):
            first = target * (width + 1)
            for row in range(0, TILE_ROWS, LANES):
                high, low = _residual(rows.x, start, tile, row, coefficients, target)
                weighted = add_product(zero, load(tile, len(tile) - PITCH + row), high, low)
                for column in range(width):
                    _accumulate(sums, first + column, load(tile, column * PITCH + row), weighted)
                _accumulate(sums, first + width, high, weighted)
    for target in range(n_targets):
        first = target * (width + 1)
        constant = (load(sums, 2 * LANES * first), load(sums, 2 * LANES * first + LANES))
        for column in range(1, width):
            _accumulate(sums, first + column, splat(-centre[column]), constant)


@inline
def _add_to_pair(sums: Array, cell: Any, single: float, pair: Any) -> None:
    before = (sums[cell, 0], sums[cell, 1])
    sums[cell, 0], sums[cell, 1] = add_product(before, single, pair[0], pair[1])


@kernel
def _add_sparse_sums(
    x: Entries, rows: Rows, coefficients: Array, centre: Array, sums: Array
) -> None:
    """As `_add_sums`, with two terms to a cell. `rows` has the targets."""
    y, width, one = rows.y, len(centre), np.uintp(1)
    for target in range(len(coefficients)):
        pairs, own = coefficients[target], sums[target]
        for row in range(rows.n_rows):
            if stopped(rows.signal):
                return
            start, stop = element(x.starts, row), element(x.starts, row + 1)
            high, low = pairs[0, 0], pairs[0, 1]
            for at in range(start, stop):
                cell, value = one + element(x.columns, at), element(x.values, at)
                high, low = add_product((high, low), value, pairs[cell, 0], pairs[cell, 1])
            actual = element(y.values, row * y.row_step + target * y.column_step)
            rounded, error = two_sum(actual, -high)
            high, low = two_sum(rounded, error - low)
            weight = element(rows.weights, row) if len(rows.weights) else 1.0
            weighted = add_product((0.0, 0.0), weight, high, low)
            _add_to_pair(own, np.uintp(0), 1.0, weighted)
            _add_to_pair(own, np.uintp(width), high, weighted)
            for at in range(start, stop):
                _add_to_pair(own, one + element(x.columns, at), element(x.values, at), weighted)
        for column in range(1, width):
            _add_to_pair(own, np.uintp(column), -centre[column], (own[0, 0], own[0, 1]))


def merge_residuals(parts: list[Array]) -> Array:
    """Add up sums, or their terms, in twice the precision."""
    terms = np.concatenate(parts, axis=2)
    cells = terms.reshape(-1, terms.shape[2]).tolist()
    pairs = [(high := math.fsum(cell), math.fsum([*cell, -high])) for cell in cells]
    return np.reshape(pairs, (*terms.shape[:2], 2))


def _dense_sums(batch: Batch, coefficients: Array, centre: Array) -> Array:
    rows = kernel_rows(batch)
    terms = aligned_empty((len(coefficients), len(centre) + 1, 2 * LANES), np.float64)
    terms.fill(0.0)
    _add_sums(rows, coefficients, centre, new_tile(rows), terms)
    return merge_residuals([terms])


def summarise_residuals(batch: Batch, coefficients: Array, centre: Array) -> Array:
    """For each target, weighted sums of the residual times each centred column, then itself."""
    if not is_very_sparse(batch.x):
        return over_pieces(batch, _dense_sums, merge_residuals, coefficients, centre)
    terms = np.zeros((len(coefficients), len(centre) + 1, 2))
    _add_sparse_sums(batch.x.entries, kernel_targets(batch), coefficients, centre, terms)
    return terms


@kernel
def _evaluate(rows: Rows, coefficients: Array, tile: Array, out: Array) -> None:
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        copy_tile(rows, start, tile)
        for target in range(len(coefficients)):
            for row in range(0, TILE_ROWS, LANES):
                values = outcome(rows, start, tile, row, coefficients, target)
                store(out, target * out.shape[1] + start + row, values)


def evaluate(batch: Batch, coefficients: Array) -> Array:
    """A dense batch's residuals or, if it has no targets, its fitted values."""
    rows = kernel_rows(batch)
    out = np.empty((len(coefficients), rows.n_rows + TILE_ROWS))
    _evaluate(rows, coefficients, new_tile(rows), out)
    return out[:, : rows.n_rows].T
