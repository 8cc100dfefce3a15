"""The triangular factor R of a QR decomposition, built a tile of rows at a time.

Each tile is folded into R by Householder reflections, and the blocks' factors are folded together
in the same way: the tall-skinny QR of Demmel, Grigori, Hoemmen and Langou, "Communication-optimal
parallel and sequential QR and LU factorizations" (2012). It takes n p^2 multiply-adds, and loses
half as many digits to correlated columns as factoring their moments does.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd import fma, load, sqrt, store, total
from orebody.regression.blocks import Block
from orebody.regression.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    Strided,
    element,
    fetch,
    kernel_rows,
    load_tile,
    new_tile,
)


@inline
def _half_column(tile: Array, at: int) -> Any:
    front = (load(tile, at), load(tile, at + LANES))
    return (*front, load(tile, at + 2 * LANES), load(tile, at + 3 * LANES))


@inline
def _column(tile: Array, column: int) -> Any:
    return _half_column(tile, column * PITCH) + _half_column(tile, column * PITCH + 4 * LANES)


@inline
def _dot(left: Any, right: Any) -> float:
    even, odd = left[0] * right[0], left[1] * right[1]
    for pair in range(2, len(left), 2):
        even, odd = fma(left[pair], right[pair], even), fma(left[pair + 1], right[pair + 1], odd)
    return total(even + odd)


@inline
def _add_half(amount: float, x: Any, y: Any) -> Any:
    front = (fma(amount, x[0], y[0]), fma(amount, x[1], y[1]))
    return (*front, fma(amount, x[2], y[2]), fma(amount, x[3], y[3]))


@inline
def _reflection(factor: Array, pivot: int, squares: float) -> tuple[float, float]:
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
def _fold_tile(x: Strided, start: int, tile: Array, factor: Array, products: Array) -> None:
    """Reflect by each column in turn. `products` holds its products with the later columns.

    Each reflection's root and divisions are slow, so it is prepared during the one before: as
    soon as its column is final, and with the later columns still in registers.
    """
    following = _column(tile, np.intp(0))
    prepared = _reflection(factor, np.intp(0), _dot(following, following))
    for column in range(1, len(factor)):
        products[column] = _dot(following, _column(tile, column))
    for pivot in range(len(factor)):
        mirror, (head, scale) = following, prepared
        for row in range(start, start + TILE_ROWS, LANES):
            fetch(x, TILE_ROWS + row, pivot)
        for column in range(pivot + 1, len(factor)):
            cell, values = (np.uintp(pivot), np.uintp(column)), _column(tile, column)
            amount = (head * factor[cell] + element(products, column)) * scale
            factor[cell] += amount * head
            front = _add_half(amount, mirror[:4], values[:4])
            values = front + _add_half(amount, mirror[4:], values[4:])
            if column == pivot + 1:
                following, prepared = values, _reflection(factor, column, _dot(values, values))
                continue
            products[np.uintp(column)] = _dot(following, values)
            for vector in range(len(values)):
                store(tile, column * PITCH + vector * LANES, values[vector])


@lean_kernel
def _fold_rows(rows: Rows, centre: Array, tile: Array, factor: Array, products: Array) -> None:
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        load_tile(rows, start, tile)
        for row in range(0, TILE_ROWS, LANES):
            weights = load(tile, len(tile) - PITCH + row)
            roots = sqrt(weights) if len(rows.weights) else weights
            for column in range(len(factor)):
                at = column * PITCH + row
                store(tile, at, (load(tile, at) - centre[column]) * roots)
        _fold_tile(rows.x, start, tile, factor, products)


def summarise_factor(block: Block, centre: Array) -> Array:
    """R for the weighted columns (1, x) - centre."""
    rows = kernel_rows(block._replace(y=block.y[:, :0]))
    factor = np.zeros((len(centre), len(centre)))
    _fold_rows(rows, centre, new_tile(rows), factor, np.empty(len(centre)))
    return factor


def merge_factors(factors: list[Array]) -> Array:
    if len(factors) == 1:
        return factors[0]
    stacked = np.vstack(factors)
    no_constant = np.zeros(1 + stacked.shape[1])
    no_constant[0] = 1.0
    return summarise_factor(Block(stacked, stacked[:, :0]), no_constant)[1:, 1:]
