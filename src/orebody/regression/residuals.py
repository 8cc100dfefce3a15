"""Fitted values, residuals and their products with the columns, in twice the usual precision.

A number is the unevaluated sum of two floats, and sums of products keep their rounding errors, as
in Ogita, Rump and Oishi, "Accurate sum and dot product" (2005). Coefficients are arrays of shape
(targets, 1 + inputs, 2): the intercept comes first, and the last axis holds the two floats.
One read of the data, and about twenty operations for each cell and target.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd import exact_fma, fma, load, splat, store
from orebody.regression.blocks import Block
from orebody.regression.tiles import LANES, PITCH, TILE_ROWS, Rows, kernel_rows, load_tile, new_tile


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """`a + b` as rounded, and exactly what the rounding lost."""
    rounded = a + b
    from_b = rounded - a
    return rounded, (a - (rounded - from_b)) + (b - from_b)


_two_sum = inline(two_sum)


@inline
def _add_product(pair: Any, single: Any, high: Any, low: Any) -> Any:
    """`pair + single * (high + low)`."""
    product = single * high
    lost = fma(single, low, exact_fma(single, high, -product))
    rounded, error = _two_sum(pair[0], product)
    return rounded, pair[1] + (error + lost)


@inline
def _fitted(tile: Array, row: int, coefficients: Array, target: int) -> Any:
    pair = (splat(0.0), splat(0.0))
    for column in range(coefficients.shape[1]):
        high, low = splat(coefficients[target, column, 0]), splat(coefficients[target, column, 1])
        pair = _add_product(pair, load(tile, column * PITCH + row), high, low)
    return pair


@inline
def _residual(tile: Array, row: int, coefficients: Array, target: int) -> Any:
    high, low = _fitted(tile, row, coefficients, target)
    rounded, error = _two_sum(load(tile, (coefficients.shape[1] + target) * PITCH + row), -high)
    return _two_sum(rounded, error - low)


@inline
def _accumulate(sums: Array, cell: int, single: Any, pair: Any) -> None:
    at = 2 * LANES * cell
    high, low = _add_product((load(sums, at), load(sums, at + LANES)), single, pair[0], pair[1])
    store(sums, at, high)
    store(sums, at + LANES, low)


@lean_kernel
def _add_misfit(rows: Rows, coefficients: Array, centre: Array, tile: Array, sums: Array) -> None:
    """Fill `sums[target, column]` with terms that add up to the matching cell of a `Misfit`."""
    n_targets, width, _ = coefficients.shape
    zero = (splat(0.0), splat(0.0))
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        load_tile(rows, start, tile)
        for target in range(n_targets):
            first = target * (width + 1)
            for row in range(0, TILE_ROWS, LANES):
                high, low = _residual(tile, row, coefficients, target)
                weighted = _add_product(zero, load(tile, len(tile) - PITCH + row), high, low)
                for column in range(width):
                    _accumulate(sums, first + column, load(tile, column * PITCH + row), weighted)
                _accumulate(sums, first + width, high, weighted)
    for target in range(n_targets):
        first = target * (width + 1)
        constant = (load(sums, 2 * LANES * first), load(sums, 2 * LANES * first + LANES))
        for column in range(1, width):
            _accumulate(sums, first + column, splat(-centre[column]), constant)


@lean_kernel
def _add_up(terms: Array, pairs: Array) -> None:
    for target in range(terms.shape[0]):
        for cell in range(terms.shape[1]):
            high = low = 0.0
            for term in range(terms.shape[2]):
                high, error = _two_sum(high, terms[target, cell, term])
                low += error
            pairs[target, cell, 0], pairs[target, cell, 1] = _two_sum(high, low)


class Misfit(NamedTuple):
    """Weighted sums of the residual times each centred column, then times itself, as pairs."""

    sums: Array  # Of shape (targets, 1 + inputs + 1, 2).

    @property
    def gradient(self) -> Array:
        return self.sums[:, :-1, 0]

    @property
    def squares(self) -> Array:
        return self.sums[:, -1, 0]


def _misfit_of(terms: Array) -> Misfit:
    pairs = np.empty((*terms.shape[:2], 2))
    _add_up(terms, pairs)
    return Misfit(pairs)


def summarise_misfit(block: Block, coefficients: Array, centre: Array) -> Misfit:
    rows = kernel_rows(block)
    terms = np.zeros((len(coefficients), len(centre) + 1, 2 * LANES))
    _add_misfit(rows, coefficients, centre, new_tile(rows), terms)
    return _misfit_of(terms)


def merge_misfits(parts: list[Misfit]) -> Misfit:
    return _misfit_of(np.concatenate([part.sums for part in parts], axis=2))


@lean_kernel
def _evaluate(rows: Rows, coefficients: Array, tile: Array, out: Array) -> None:
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        load_tile(rows, start, tile)
        for target in range(len(coefficients)):
            for row in range(0, TILE_ROWS, LANES):
                high, low = _fitted(tile, row, coefficients, target)
                if rows.y.n_columns:
                    high -= load(tile, (coefficients.shape[1] + target) * PITCH + row)
                store(out, target * out.shape[1] + start + row, high + low)


def _fitted_less_targets(block: Block, coefficients: Array) -> Array:
    rows = kernel_rows(block)
    out = np.empty((len(coefficients), rows.n_rows + TILE_ROWS))
    _evaluate(rows, coefficients, new_tile(rows), out)
    return out[:, : rows.n_rows].T


def fitted_values(block: Block, coefficients: Array) -> Array:
    """The model's value for each row and target of a dense block."""
    return _fitted_less_targets(block._replace(y=block.y[:, :0]), coefficients)


def residuals(block: Block, coefficients: Array) -> Array:
    """Actual less fitted, which keeps its digits however small it is beside them."""
    return 0.0 - _fitted_less_targets(block, coefficients)
