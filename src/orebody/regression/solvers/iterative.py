"""Least squares on a sparse matrix too large to factor.

LSQR (Paige and Saunders, "LSQR: an algorithm for sparse linear equations and sparse least
squares", 1982) runs to the limit of float64 on columns that are centred and scaled implicitly, so
the matrix stays sparse. A step's two products, with the matrix and with its transpose, share one
read of the stored values, because a length can be divided out afterwards. It finds no rank and no
standard errors, and where columns are dependent it gives the shortest coefficients of the scaled
columns.
"""

import math
import warnings
from typing import Any

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.compile.jit import kernel
from orebody._base.errors import OrebodyWarning
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.regression.batches import Batch
from orebody.regression.kernels.tiles import element, kernel_weights
from orebody.regression.solvers.rank import column_noise, is_safe_size
from orebody.regression.sparse_rows import Entries, SparseRows

_TOLERANCE = 1e-14
_MOST_STEPS = 20_000
_VALUE_COST = 2  # Nanoseconds for a stored value in a pass.

Span = tuple[int, int]


@kernel
def _add_column_sums(x: Entries, weights: Array, span: Span, sums: Array) -> bool:
    """For each column, count the values and sum them and their squares. False at a repeat."""
    for row in range(span[0], span[1]):
        weight = element(weights, row) if len(weights) else 1.0
        for at in range(element(x.starts, row), element(x.starts, row + 1)):
            column, value = element(x.columns, at), element(x.values, at)
            if sums[column, 3] == row + 1:  # The last row that had this column.
                return False
            sums[column, 0] += weight > 0
            sums[column, 1] += weight * value
            sums[column, 2] += weight * value * value
            sums[column, 3] = row + 1
    return True


@kernel
def _sweep(
    x: Entries,
    weights: Array,
    span: Span,
    step: tuple[Array, float, float],
    left: Array,
    sums: Array,
    signal: Array,
) -> tuple[float, float]:
    """Replace `left` by `x @ slopes + intercept - decay * left`, and add `left @ x` to `sums`.

    Returns the sum of `left` and of its squares. All the sums are weighted.
    """
    slopes, intercept, decay = step
    total = squares = 0.0
    for row in range(span[0], span[1]):
        if stopped(signal):
            break
        start, stop = element(x.starts, row), element(x.starts, row + 1)
        value = intercept - decay * element(left, row)
        for at in range(start, stop):
            value += element(x.values, at) * slopes[element(x.columns, at)]
        left[np.uintp(row)] = value
        weighted = value * element(weights, row) if len(weights) else value
        total += weighted
        squares += weighted * value
        for at in range(start, stop):
            sums[element(x.columns, at)] += weighted * element(x.values, at)
    return total, squares


class _Standardised:
    """A sparse matrix that acts as if its columns were centred and of unit length.

    Column j stands for `(x[:, j] / units[j] - shifts[j] - means[j]) * scales[j]`. The units and
    shifts are rarely needed, and are applied to a copy of the values.
    """

    def __init__(self, whole: Batch, intercept: bool, job: Job) -> None:
        n_rows, n_columns = whole.x.shape
        self.x, self.job, self.cost = whole.x, job, _VALUE_COST * whole.x.nnz
        self.weights = kernel_weights(whole)
        weight = n_rows if whole.weights is None else whole.weights.sum()
        n_used = n_rows if whole.weights is None else np.count_nonzero(whole.weights)
        # Each part returns a value for every column, so parts must hold many more values than that.
        self.spans = spans(n_rows, min(self.cost, 1.2e4 * whole.x.nnz / n_columns) / n_rows)

        self.units, self.shifts = np.ones(n_columns), np.zeros(n_columns)
        counts, sums, squares = self._column_sums()
        if not (is_safe_size(np.sqrt(squares)) | (counts == 0)).all() or np.isnan(squares).any():
            self.x.require_finite()
            largest = self.x.largest()
            self.units = np.where(largest > 0, largest, 1.0)
            counts, sums, squares = self._with_values(np.divide, self.units)
        # A column with no zeros may have a mean that dwarfs its spread.
        if intercept and (counts == n_used).any():
            self.shifts = sums / weight * (counts == n_used)
            counts, sums, squares = self._with_values(np.subtract, self.shifts)
        self.means = intercept * sums / weight
        centred = squares - sums * self.means
        spreads = np.sqrt(np.where(centred > 1e-12 * squares, centred, 0.0))
        precision = float(np.finfo(whole.x.dtype).eps)
        noise = column_noise(self.shifts + self.means, spreads, weight, precision)
        self.scales = np.divide(1.0, spreads, out=np.zeros(n_columns), where=spreads > noise)

    def _column_sums(self) -> Array:
        def summarise(span: Span) -> Array | None:
            sums = np.zeros((self.x.shape[1], 4))
            return sums if _add_column_sums(self.x.entries, self.weights, span, sums) else None

        parts: Any = self.job.map(summarise, self.spans, self.cost)
        if all(part is not None for part in parts):
            return np.sum(parts, axis=0).T[:3]
        merged = self.x.tocsr().copy()
        merged.sum_duplicates()
        self.x = SparseRows.of(merged)
        return self._column_sums()

    def _with_values(self, operation: np.ufunc, amounts: Array) -> Array:
        """Apply each column's amount to its stored values; return the new column sums."""
        starts, columns, values = self.x.entries
        entries = Entries(starts, columns, operation(values, amounts[columns]))
        self.x = SparseRows(entries, self.x.shape[1], self.x.dtype)
        return self._column_sums()

    def step(self, right: Array, decay: float, left: Array) -> tuple[float, Array]:
        """Replace `left` by `self @ right - decay * left`; return its length and `left @ self`."""
        slopes = self.scales * right
        step = (slopes, -float(self.means @ slopes), decay)

        def sweep(span: Span) -> tuple[float, float, Array]:
            sums, signal = np.zeros(len(slopes)), self.job.signal
            return *_sweep(self.x.entries, self.weights, span, step, left, sums, signal), sums

        parts = self.job.map(sweep, self.spans, self.cost)
        total, squares, sums = map(sum, zip(*parts, strict=True))
        return math.sqrt(squares), self.scales * (sums - total * self.means)

    def estimates(self, solution: Array) -> Array:
        """The intercept and slopes on the columns as they were given."""
        slopes = self.scales * solution
        return np.r_[-(self.shifts + self.means) @ slopes, slopes / self.units]


def _lsqr(matrix: _Standardised, left: Array) -> Array:
    """The solution for the target `left`, which it overwrites. The Greek names are the paper's."""
    solution = np.zeros(len(matrix.scales))
    beta, right = matrix.step(solution, -1.0, left)
    if not right.any():
        return solution
    alpha = math.sqrt(right @ right) / beta
    right /= alpha * beta
    direction, rho_bar, target_norm, residual_norm, matrix_norm = right, alpha, beta, beta, 0.0
    for _ in range(_MOST_STEPS):
        beta, product = matrix.step(right, alpha / beta, left)
        matrix_norm = math.hypot(matrix_norm, alpha, beta)
        right = product / (beta or 1.0) - beta * right
        alpha = math.sqrt(right @ right)
        right /= alpha or 1.0
        rho = math.hypot(rho_bar, beta)
        cosine, sine = rho_bar / rho, beta / rho
        solution += cosine * residual_norm / rho * direction
        direction = right - sine * alpha / rho * direction
        rho_bar, residual_norm = -cosine * alpha, sine * residual_norm
        rounding = _TOLERANCE * (target_norm + matrix_norm * math.sqrt(solution @ solution))
        if residual_norm <= rounding or abs(rho_bar) <= _TOLERANCE * matrix_norm:
            return solution
    warnings.warn(
        f"The sparse fit had not converged after {_MOST_STEPS:,} steps, because columns "
        "are nearly dependent. Drop some, or pass X.toarray() for the exact solver.",
        OrebodyWarning,
        stacklevel=2,
    )
    return solution


@serial_blas()
def solve_iteratively(whole: Batch, intercept: bool, job: Job) -> Array:
    """The estimates, of shape (targets, 1 + inputs), for `SparseRows`."""
    matrix = _Standardised(whole, intercept, job)
    require_finite(whole.y, "y")
    estimates = []
    for y in whole.y.T:
        level = np.average(y, weights=whole.weights) if intercept else 0.0
        centred = y - level
        unit = max(centred.max(), -centred.min()) or 1.0  # Keeps its squares in range.
        centred /= unit
        estimates.append(unit * matrix.estimates(_lsqr(matrix, centred)))
        estimates[-1][0] += level
    return np.array(estimates)
