"""The triangular factor R of a QR decomposition, built a tile of rows at a time.

Each tile is folded into R by Householder reflections, and the batches' factors are folded together
in the same way: the tall-skinny QR of Demmel, Grigori, Hoemmen and Langou, "Communication-optimal
parallel and sequential QR and LU factorizations" (2012). It takes n p^2 multiply-adds, and loses
half as many digits to correlated columns as factoring their moments does.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import fma, load, splat, sqrt, store, total
from orebody.regression.batches import Batch
from orebody.regression.kernels.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    Strided,
    copy_tile,
    element,
    kernel_rows,
    new_tile,
    prefetch_rows,
)


@inline
def _half_column(tile: Array, at: int) -> Any:
    front = (load(tile, at), load(tile, at + LANES))
    return (*front, load(tile, at + 2 * LANES), load(tile, at + 3 * LANES))


@inline
def _column(tile: Array, column: Any) -> Any:
    return _half_column(tile, column * PITCH) + _half_column(tile, column * PITCH + 4 * LANES)


@inline
def _dot(left: Any, right: Any) -> float:
    even, odd = left[0] * right[0], left[1] * right[1]
    for pair in range(2, len(left), 2):
        even, odd = fma(left[pair], right[pair], even), fma(left[pair + 1], right[pair + 1], odd)
    return total(even + odd)


@inline
def _reflection(factor: Array, pivot: Any, squares: float) -> tuple[float, float]:
    """Fold a column into its cell on the diagonal, which stays positive.

    Returns the mirror's first element, and -2 over its squared length.
    """
    diagonal = factor[pivot, pivot]
    if squares <= 1e-60 * diagonal * diagonal + 1e-280:
        return 0.0, 0.0
    norm = factor[pivot, pivot] = np.sqrt(diagonal * diagonal + squares)
    head = -squares / (diagonal + norm)  # diagonal - norm, without the cancellation.
    return head, (diagonal + norm) / norm * (-1 / squares)


@inline
def _reflect(tile: Array, column: int, amount: float, mirror: Any, following: Any) -> float:
    """Add `amount` times `mirror` to a column; return the new column's product with `following`."""
    even = odd = splat(0.0)
    for vector in range(len(mirror)):
        at = column * PITCH + vector * LANES
        values = fma(amount, mirror[vector], load(tile, at))
        store(tile, at, values)
        even, odd = odd, fma(following[vector], values, even)
    return total(even + odd)


@inline
def _amount(factor: Array, pivot: int, column: int, reflection: Any, products: Array) -> float:
    """How much of the mirror a column gains. Its cell of `factor` gains that at once."""
    cell, (head, scale) = (np.uintp(pivot), np.uintp(column)), reflection
    amount = (head * factor[cell] + element(products, column)) * scale
    factor[cell] += amount * head
    return amount


@inline
def _fold_tile(x: Strided, start: int, tile: Array, factor: Array, products: Array) -> None:
    """Reflect by each column in turn. `products` holds its products with the later columns.

    Each reflection's root and divisions are slow, so it is prepared during the one before, as
    soon as its column is final. Its products are taken as the later columns pass by.
    """
    following = _column(tile, np.intp(0))
    prepared = _reflection(factor, np.intp(0), _dot(following, following))
    for column in range(1, len(factor)):
        products[column] = _dot(following, _column(tile, column))
    for pivot in range(len(factor) - 1):
        mirror, reflection = following, prepared
        amount = _amount(factor, pivot, pivot + 1, reflection, products)
        _reflect(tile, pivot + 1, amount, mirror, mirror)
        following = _column(tile, pivot + 1)
        prepared = _reflection(factor, pivot + 1, _dot(following, following))
        for row in range(start, start + TILE_ROWS, LANES):
            prefetch_rows(x, TILE_ROWS + row, pivot)
        for column in range(pivot + 2, len(factor)):
            amount = _amount(factor, pivot, column, reflection, products)
            products[np.uintp(column)] = _reflect(tile, column, amount, mirror, following)


@kernel
def _fold_rows(rows: Rows, centre: Array, tile: Array, factor: Array, products: Array) -> None:
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        copy_tile(rows, start, tile)
        for row in range(0, TILE_ROWS, LANES):
            weights = load(tile, len(tile) - PITCH + row)
            roots = sqrt(weights) if len(rows.weights) else weights
            for column in range(len(factor)):
                at = column * PITCH + row
                store(tile, at, (load(tile, at) - centre[column]) * roots)
        _fold_tile(rows.x, start, tile, factor, products)


def summarise_factor(batch: Batch, centre: Array) -> Array:
    """R for the weighted columns (1, x) - centre."""
    rows = kernel_rows(batch._replace(y=batch.y[:, :0]))
    factor = np.zeros((len(centre), len(centre)))
    _fold_rows(rows, centre, new_tile(rows), factor, np.empty(len(centre)))
    return factor


def merge_factors(factors: list[Array]) -> Array:
    if len(factors) == 1:
        return factors[0]
    stacked = np.vstack(factors)
    no_constant = np.zeros(1 + stacked.shape[1])
    no_constant[0] = 1.0
    return summarise_factor(Batch(stacked, stacked[:, :0]), no_constant)[1:, 1:]
