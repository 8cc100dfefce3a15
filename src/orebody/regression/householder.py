"""The triangular factor R of a QR decomposition, built a tile of rows at a time.

Each tile is folded into R by Householder reflections, and the blocks' factors are folded together
in the same way: the tall-skinny QR of Demmel, Grigori, Hoemmen and Langou, "Communication-optimal
parallel and sequential QR and LU factorizations" (2012). It takes n p^2 multiply-adds, and loses
half as many digits to correlated columns as factoring their moments does.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd import fma, load, splat, sqrt, store, total
from orebody.regression.blocks import Block
from orebody.regression.tiles import LANES, PITCH, TILE_ROWS, Rows, kernel_rows, load_tile, new_tile


@inline
def _dot(tile: Array, left: int, right: int) -> float:
    even = odd = splat(0.0)
    for pair in range(TILE_ROWS // (2 * LANES)):
        first, second = left * PITCH + 2 * pair * LANES, right * PITCH + 2 * pair * LANES
        even = fma(load(tile, first), load(tile, second), even)
        odd = fma(load(tile, first + LANES), load(tile, second + LANES), odd)
    return total(even + odd)


@inline
def _reflect(tile: Array, pivot: int, factor: Array, amounts: Array) -> None:
    """Fold the tile's column `pivot` into the diagonal of `factor`, which stays positive."""
    diagonal, squares = factor[pivot, pivot], _dot(tile, pivot, pivot)
    if squares <= 1e-60 * diagonal * diagonal + 1e-280:
        return
    norm = np.sqrt(diagonal * diagonal + squares)
    head = -squares / (diagonal + norm)  # diagonal - norm, without the cancellation.
    scale = 1.0 / (norm * head)
    factor[pivot, pivot] = norm
    for column in range(pivot + 1, len(factor)):
        amounts[column] = (head * factor[pivot, column] + _dot(tile, pivot, column)) * scale
    for column in range(pivot + 1, len(factor)):
        amount = amounts[column]
        factor[pivot, column] += amount * head
        for vector in range(TILE_ROWS // LANES):
            at, source = column * PITCH + vector * LANES, pivot * PITCH + vector * LANES
            store(tile, at, fma(amount, load(tile, source), load(tile, at)))


@lean_kernel
def _fold_rows(rows: Rows, centre: Array, tile: Array, factor: Array, amounts: Array) -> None:
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        load_tile(rows, start, tile)
        for row in range(0, TILE_ROWS, LANES):
            roots = sqrt(load(tile, len(tile) - PITCH + row))
            for column in range(len(factor)):
                at = column * PITCH + row
                store(tile, at, (load(tile, at) - centre[column]) * roots)
        for pivot in range(len(factor)):
            _reflect(tile, pivot, factor, amounts)


def summarise_factor(block: Block, centre: Array) -> Array:
    """R for the weighted columns (1, x) - centre."""
    rows = kernel_rows(block._replace(y=block.y[:, :0]))
    factor = np.zeros((len(centre), len(centre)))
    _fold_rows(rows, centre, new_tile(rows), factor, np.empty(len(centre)))
    return factor


def merge_factors(factors: list[Array]) -> Array:
    stacked = np.vstack(factors)
    no_constant = np.zeros(1 + stacked.shape[1])
    no_constant[0] = 1.0
    return summarise_factor(Block(stacked, stacked[:, :0]), no_constant)[1:, 1:]
