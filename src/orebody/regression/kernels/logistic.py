"""A logistic regression's passes: the weights and residuals of a Newton step, or the gradient."""

from typing import Any

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import (
    fma,
    lane_numbers,
    load,
    load_first,
    maximum,
    minimum,
    splat,
    store,
    store_where,
    total,
    where,
)
from orebody._base.simd.exp import exp
from orebody._base.simd.log import log1p
from orebody.regression.batches import Batch, linear_predictor
from orebody.regression.kernels.tiles import (
    LANES,
    PITCH,
    TILE_ROWS,
    Rows,
    copy_tile,
    kernel_rows,
    kernel_weights,
    new_tile,
    prefetch_rows,
)

_MOST_LOG_ODDS = 60.0  # Past this a row's variance is held, so that dividing by it is safe.


@lean_kernel
def _reweigh(y: Array, weights: Array, values: Array, working: Array) -> tuple[float, float, float]:
    """Turn `values` from log odds into working residuals, and fill in their `working` weights."""
    losses = sizes = events = splat(0.0)
    for row in range(0, len(y), LANES):
        count = len(y) - row
        inside = lane_numbers(splat(0.0)) < count
        weight = load_first(weights, row, count) if len(weights) else where(inside, splat(1.0), 0.0)
        event = load_first(y, row, count)
        sign = event + event - 1.0
        margin = sign * load_first(values, row, count)
        odds = exp(-minimum(maximum(margin, -margin), _MOST_LOG_ODDS))  # Of the less likely value.
        likelier = 1.0 / (1.0 + odds)
        store_where(working, row, weight * odds * likelier * likelier, inside)
        store_where(values, row, sign * (1.0 + odds) / where(margin < 0.0, odds, 1.0), inside)
        losses = fma(weight, log1p(odds) + maximum(-margin, 0.0), losses)
        sizes, events = sizes + weight, fma(weight, event, events)
    return 2 * total(losses), total(sizes), total(events)


def working_batch(batch: Batch, estimates: Array) -> tuple[Batch, tuple[float, float, float]]:
    """The batch with working residuals and weights; and its deviance, weight and events."""
    with np.errstate(all="ignore"):
        values, working = linear_predictor(batch.x, estimates), np.empty(len(batch.y))
    sums = _reweigh(kernel_array(batch.y[:, 0]), kernel_weights(batch), values, working)
    return batch._replace(y=values[:, None], weights=working), sums


@inline
def _pull(tile: Array, width: int, row: int, log_odds: Any) -> Any:
    """The weighted residuals of a tile's eight rows from `row`."""
    shares = 1.0 / (1.0 + exp(minimum(-log_odds, _MOST_LOG_ODDS)))
    return load(tile, len(tile) - PITCH + row) * (load(tile, width * PITCH + row) - shares)


@lean_kernel
def _add_gradient(rows: Rows, estimates: Array, tile: Array, sums: Array) -> None:
    width = len(estimates)
    for start in range(0, rows.n_rows, TILE_ROWS):
        if stopped(rows.signal):
            return
        copy_tile(rows, start, tile)
        for row in range(0, TILE_ROWS, 2 * LANES):  # Two vectors at once keep the adders busy.
            front = back = splat(0.0)
            for column in range(width):
                prefetch_rows(rows.x, start + TILE_ROWS + row, column)
                front = fma(estimates[column], load(tile, column * PITCH + row), front)
                back = fma(estimates[column], load(tile, column * PITCH + row + LANES), back)
            front, back = _pull(tile, width, row, front), _pull(tile, width, row + LANES, back)
            for column in range(width):
                prefetch_rows(rows.x, start + TILE_ROWS + row + LANES, column)
                own = fma(front, load(tile, column * PITCH + row), load(sums, column * LANES))
                store(
                    sums, column * LANES, fma(back, load(tile, column * PITCH + row + LANES), own)
                )


def summarise_gradient(batch: Batch, estimates: Array) -> Array:
    """Of the log likelihood of dense rows, in one read of them."""
    rows, sums = kernel_rows(batch), np.zeros((len(estimates), LANES))
    _add_gradient(rows, estimates, new_tile(rows), sums)
    return sums.sum(axis=1)
