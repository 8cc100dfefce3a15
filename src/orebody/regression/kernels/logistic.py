"""A logistic regression's passes: the weights and residuals of a Newton step, or the gradient."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import (
    fma,
    lane_numbers,
    load,
    load_first,
    maximum,
    minimum,
    prefetch,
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
    TILE_ROWS,
    Rows,
    element,
    kernel_rows,
    kernel_weights,
    vector_at,
)

_MOST_LOG_ODDS = 60.0  # Past this a row's variance is held, so that dividing by it is safe.
_STRIP_ROWS = 256  # Read twice, the second time from the cache. From 64 to 512 are as quick.


@kernel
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
def _dot(rows: Rows, first: int, count: int, other: Array) -> float:
    """Of `other` and the `count` adjacent inputs from `first`."""
    x, vectors, even, odd = rows.x, count - count % LANES, splat(0.0), splat(0.0)
    for at in range(0, vectors, LANES):
        prefetch(x.values, first + at + TILE_ROWS * x.row_step)
        even, odd = odd, fma(vector_at(x, first + at), load(other, at), even)
    result = total(even + odd)
    for at in range(vectors, count):
        result += element(x.values, first + at) * element(other, at)
    return result


@inline
def _add_multiple(rows: Rows, first: int, count: int, amount: float, out: Array) -> None:
    x, vectors = rows.x, count - count % LANES
    for at in range(0, vectors, LANES):
        prefetch(x.values, first + at + TILE_ROWS * x.row_step)
        store(out, at, fma(amount, vector_at(x, first + at), load(out, at)))
    for at in range(vectors, count):
        out[np.uintp(at)] += amount * element(x.values, first + at)


@kernel
def _add_gradient(rows: Rows, y: Array, estimates: Array, pulls: Array, sums: Array) -> None:
    """Both products run along rows or along columns, whichever are adjacent in memory."""
    x, slopes, slope_sums = rows.x, estimates[1:], sums[1:]
    for start in range(0, rows.n_rows, len(pulls)):
        if stopped(rows.signal):
            return
        count, first = min(len(pulls), rows.n_rows - start), start * x.row_step
        by_rows = x.column_step == 1
        for row in range(count):
            pulls[row] = _dot(rows, first + row * x.row_step, len(slopes), slopes) if by_rows else 0
        for column in range(0 if by_rows else len(slopes)):
            _add_multiple(rows, first + column * x.column_step, count, slopes[column], pulls)
        for row in range(0, count, LANES):
            odds = exp(minimum(-(load(pulls, row) + estimates[0]), _MOST_LOG_ODDS))
            pull = load_first(y, start + row, count - row) - 1.0 / (1.0 + odds)
            if len(rows.weights):
                pull = pull * load_first(rows.weights, start + row, count - row)
            store(pulls, row, pull)
        for row in range(count):
            sums[0] += pulls[row]
            if by_rows:
                _add_multiple(rows, first + row * x.row_step, len(slopes), pulls[row], slope_sums)
        for column in range(0 if by_rows else len(slopes)):
            slope_sums[column] += _dot(rows, first + column * x.column_step, count, pulls)


def summarise_gradient(batch: Batch, estimates: Array) -> Array:
    """Of the log likelihood of dense rows, in one read of them."""
    if batch.x.itemsize not in batch.x.strides:
        batch = batch._replace(x=batch.x.copy())
    y, sums = kernel_array(batch.y[:, 0]), np.zeros(len(estimates))
    _add_gradient(kernel_rows(batch), y, estimates, np.zeros(_STRIP_ROWS), sums)
    return sums
