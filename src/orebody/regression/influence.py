"""What each row does to a fit: its leave-one-out error and Cook's distance.

Both follow from a row's residual e and leverage h without refitting: left out, the row would be
missed by e / (1 - h). For a logistic fit that holds to first order, of its working residual
(Pregibon, "Logistic regression diagnostics", 1981).
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch, linear_predictor
from orebody.regression.kernels.logistic import working_batch
from orebody.regression.leverage import PINNED, Factors, factors_for, measure_rows
from orebody.regression.solvers.least_squares import Fit

MOST_INFLUENTIAL = 20
SAMPLE_ROWS = 20_000

_FIRST_ROWS = 8_000  # These set a bar that few of a batch's other pulls reach.
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples, modulo 1, spread evenly and follow no period.
_FIGURES = ("y", "weight", "fitted", "held_out", "leverage", "pull")
_POINT = np.dtype([("row", "i8"), *((name, "f8") for name in _FIGURES)])
NO_POINTS = np.empty(0, _POINT)


class Influence(NamedTuple):
    """`strongest` and `sample` are record arrays of rows.

    Their fields are `row`, `y`, `weight`, the linear predictor as `fitted` and with the row
    `held_out`, `leverage` and `pull`, which is Cook's distance times the number of coefficients
    and the residual variance.
    """

    hc3_variances: Array
    left_out_squares: float
    n_pinned: int  # Rows that cannot be left out, and so are not in `left_out_squares`.
    strongest: Array = NO_POINTS
    sample: Array = NO_POINTS

    def left_out_variance(self, n_rows: int) -> float:
        return self.left_out_squares / max(n_rows - self.n_pinned, 1)


def sampled_rows(n_rows: int, first_row: int, count: int, size: int = SAMPLE_ROWS) -> Array:
    """Where an even sample of `n_rows` falls among the `count` rows from `first_row`."""
    step = max(1.0, n_rows / size)
    strata = np.arange(int(first_row / step), int((first_row + count) / step) + 2)
    starts, stops = (np.floor(edge * step) for edge in (strata, strata + 1))
    rows = (starts + strata * _GOLDEN % 1 * (stops - starts)).astype(np.int64) - first_row
    return rows[(rows >= 0) & (rows < count)]


def _strongest(pulls: Array) -> Array:
    """The positions of the greatest pulls, in order."""
    least = np.sort(pulls[:_FIRST_ROWS])[-MOST_INFLUENTIAL:][:1]
    rivals = np.flatnonzero(pulls >= least)
    return rivals[np.argsort(-pulls[rivals], kind="stable")[:MOST_INFLUENTIAL]]


@serial_blas()
def summarise_influence(batch: Batch, fit: Fit, factors: Factors) -> Influence:
    working = batch
    if fit.is_logistic:
        working, _ = working_batch(batch, fit.estimates[0])
        working.y[:, 0] += linear_predictor(batch.x, fit.estimates[0])
    residuals, leverages, variances = measure_rows(working, factors)
    pinned = np.flatnonzero(~(leverages < PINNED))
    # Worked out in one array, since filling fresh memory costs more than the arithmetic does.
    pulls = 1 - leverages
    pulls[pinned] = np.inf
    np.square(np.divide(residuals, pulls, out=pulls), out=pulls)
    if working.weights is not None:
        pulls *= working.weights
    squares = pulls.sum()
    pulls *= leverages

    def points(rows: Array) -> Array:
        found = np.empty(len(rows), _POINT)
        found["row"], found["y"] = batch.first_row + rows, batch.y[rows, 0]
        found["weight"] = 1.0 if batch.weights is None else batch.weights[rows]
        found["fitted"] = working.y[rows, 0] - residuals[rows]
        found["leverage"], found["pull"] = (own := leverages[rows]), pulls[rows]
        misses = residuals[rows] / np.where(own < PINNED, 1 - own, np.inf)
        found["held_out"] = found["fitted"] - misses * own
        return found

    if len(pinned):
        x = batch.x[pinned] if isinstance(batch.x, np.ndarray) else batch.x[pinned].toarray()
        white = (np.insert(x, 0, 1.0, axis=1) - fit.basis.centre) @ fit.basis.inverse
        reach = np.abs(white @ fit.basis.uncentred_inverse.T).max(axis=0)
        variances[reach > 1e-6 * fit.unit_errors] = np.nan
    strongest = points(_strongest(pulls))
    sample = points(sampled_rows(fit.n_rows, batch.first_row, len(pulls)))
    return Influence(variances, squares, len(pinned), strongest, sample)


def merge_influences(parts: list[Influence]) -> Influence:
    variances, squares, pinned, strongest, samples = zip(*parts, strict=True)
    rivals, sample = np.concatenate(strongest), np.concatenate(samples)
    rivals = rivals[_strongest(rivals["pull"])]
    return Influence(np.sum(variances, 0), sum(squares), sum(pinned), rivals, sample)


@serial_blas()
def measure_influence(batches: Partitions[Batch], fit: Fit, full: Array | None = None) -> Influence:
    """`full` is that of very sparse batches."""
    return batches.reduce(summarise_influence, merge_influences, fit, factors_for(fit, full))
