"""The weighted sums of products of every pair of columns, about a point near their mean.

Each batch is shifted by an estimate of its own mean and the batches are then moved to a common
one, after Chan, Golub and LeVeque, "Algorithms for computing the sample variance" (1983), so a
large offset costs no digits. Rows are packed into panels of eight columns and multiplied in
register tiles, after Goto and van de Geijn, "Anatomy of high-performance matrix multiplication"
(2008). One read of the data, n p^2 / 2 multiply-adds, and p^2 numbers for each batch.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.signals import stopped
from orebody._base.simd import REGISTERS, convert, fma, load, load_like, prefetch, splat, store
from orebody.regression.batches import Batch, is_very_sparse, over_pieces
from orebody.regression.kernels.tiles import (
    LANES,
    Rows,
    Strided,
    copy_column,
    element,
    kernel_rows,
    kernel_targets,
    prefetch_rows,
    transposed,
)
from orebody.regression.sparse_rows import Entries

_DEPTH = 128  # Rows packed at a time: four panels of them fit the first-level cache.
_PANEL = (_DEPTH + 1) * LANES
_SAMPLE_ROWS = 32
_MOST_CANCELLED = 0.9  # The share of a sum of squares that a poor shift may account for.


class Moments(NamedTuple):
    """`products[i, j]`, for i <= j, is the weighted sum of z_i z_j for z = (1, x, y) - shift."""

    shift: Array
    products: Array
    n_rows: int  # Those with a weight above zero.
    n_inputs: int
    precision: Any  # The relative rounding of the inputs: one number, or one for each.
    is_sparse: bool = False  # Whether every batch is very sparse.

    @property
    def weight(self) -> float:
        return float(self.products[0, 0])

    @property
    def mean(self) -> Array:
        return self.shift + self.products[0] / self.weight

    @property
    def symmetric(self) -> Array:
        """`products`, with its lower triangle too."""
        return np.triu(self.products) + np.triu(self.products, 1).T

    def about_zero(self) -> "Moments":
        """The moments for a fit through the origin, in which the constant column vanishes."""
        moved = merge_moments([self], shift=np.zeros(len(self.shift)))
        moved.products[0], moved.products[:, 0], moved.shift[0] = 0.0, 0.0, 1.0
        return moved


@inline
def _pack(rows: Rows, start: int, stop: int, shift: Array, panels: Array) -> None:
    x, span = rows.x, (start, stop)
    n_panels = x.n_columns // LANES + 1
    # Whole vectors overhang each row at both ends. Those lanes are overwritten or never used.
    inside = start > 0 and stop * x.row_step + n_panels * LANES <= len(x.values)
    if x.column_step == 1 and inside:
        for row in range(stop - start):
            first = (start + row) * x.row_step - 1
            for panel in range(n_panels):
                centre = load(shift, panel * LANES)
                values = convert(load_like(x.values, first + panel * LANES, centre), centre)
                store(panels, panel * _PANEL + row * LANES, values - centre)
    elif x.row_step == 1 and x.n_columns and stop - start == _DEPTH:
        for panel in range(n_panels):
            centre, lines = load(shift, panel * LANES), (panel * LANES - 1, x.n_columns - 1)
            for row in range(0, _DEPTH, LANES):
                square = transposed(x, start + row, x.column_step, lines[0], lines[1])
                for lane in range(LANES):
                    store(panels, panel * _PANEL + (row + lane) * LANES, square[lane] - centre)
    else:
        for column in range(1, 1 + x.n_columns):
            at = column // LANES * _PANEL + column % LANES
            copy_column(x, column - 1, span, shift[column], panels, at, LANES)
    for target in range(rows.y.n_columns):
        column = 1 + x.n_columns + target
        at = column // LANES * _PANEL + column % LANES
        copy_column(rows.y, target, span, shift[column], panels, at, LANES)
    for row in range(stop - start):
        panels[row * LANES] = 1.0


@inline
def _weigh(weights: Array, start: int, stop: int, panels: Array) -> None:
    for row in range(stop - start):
        root = np.sqrt(element(weights, start + row))
        for at in range(row * LANES, len(panels), _PANEL):
            store(panels, at, load(panels, at) * root)


@inline
def _add_four(sums: Any, panels: Array, at: int, vector: Any) -> Any:
    return (
        fma(element(panels, at), vector, sums[0]),
        fma(element(panels, at + 1), vector, sums[1]),
        fma(element(panels, at + 2), vector, sums[2]),
        fma(element(panels, at + 3), vector, sums[3]),
    )


@inline
def _keep(sums: Any, products: Array, left: int, right: int) -> None:
    for row in range(LANES):
        at = (left * LANES + row) * len(products) + right * LANES
        store(products, at, load(products, at) + sums[row])


@inline
def _fetch_panel(packed: Any, panel: int, row: int) -> None:
    """Called for each row, this fetches as much as one panel will next be packed from."""
    _, _, x, next_row = packed
    prefetch_rows(x, next_row + row // LANES * LANES, panel * LANES + row % LANES)


@inline
def _one_panel(packed: Any, left: int, right: int, products: Array) -> None:
    panels, count = packed[:2]
    top = bottom = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for row in range(count):
        if left == right:
            _fetch_panel(packed, left, row)
        at, vector = left * _PANEL + row * LANES, load(panels, right * _PANEL + row * LANES)
        top = _add_four(top, panels, at, vector)
        if REGISTERS >= 32:
            bottom = _add_four(bottom, panels, at + 4, vector)
    for row in range(0 if REGISTERS >= 32 else count):  # Few registers hold one half at a time.
        at, vector = left * _PANEL + row * LANES, load(panels, right * _PANEL + row * LANES)
        bottom = _add_four(bottom, panels, at + 4, vector)
    _keep(top + bottom, products, left, right)


@inline
def _three_panels(packed: Any, left: int, right: int, products: Array) -> None:
    for cell in range(3 * LANES):  # With many columns the products have left the cache.
        prefetch(products, (left * LANES + cell // 3) * len(products) + (right + cell % 3) * LANES)
    top0 = top1 = top2 = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    bottom0 = bottom1 = bottom2 = top0
    panels, count = packed[:2]
    for row in range(count):
        if left == right:
            _fetch_panel(packed, left, row)
        at, first = left * _PANEL + row * LANES, right * _PANEL + row * LANES
        vector0, vector1 = load(panels, first), load(panels, first + _PANEL)
        vector2 = load(panels, first + 2 * _PANEL)
        top0 = _add_four(top0, panels, at, vector0)
        top1 = _add_four(top1, panels, at, vector1)
        top2 = _add_four(top2, panels, at, vector2)
        bottom0 = _add_four(bottom0, panels, at + 4, vector0)
        bottom1 = _add_four(bottom1, panels, at + 4, vector1)
        bottom2 = _add_four(bottom2, panels, at + 4, vector2)
    _keep(top0 + bottom0, products, left, right)
    _keep(top1 + bottom1, products, left, right + 1)
    _keep(top2 + bottom2, products, left, right + 2)


@kernel
def _multiply(packed: tuple[Array, int, Strided, int], products: Array) -> None:
    """Add the upper triangle of panels' * panels, three panels at a time where registers allow.

    `packed` is the panels, the rows in them, and the matrix and row to fetch from meanwhile.
    """
    n_panels = len(products) // LANES
    ungrouped = n_panels % 3 if REGISTERS >= 32 else n_panels
    for right in range(n_panels):
        done = 0 if right < ungrouped else right - (right - ungrouped) % 3 + 1
        if done == right + 1:
            for left in range(done):
                _three_panels(packed, left, right, products)
        for left in range(done, right + 1):
            _one_panel(packed, left, right, products)


@kernel
def _take_products(rows: Rows, shift: Array, panels: Array, products: Array) -> None:
    for start in range(0, rows.n_rows, _DEPTH):
        if stopped(rows.signal):
            return
        stop = min(start + _DEPTH, rows.n_rows)
        _pack(rows, start, stop, shift, panels)
        if len(rows.weights):
            _weigh(rows.weights, start, stop, panels)
        _multiply((panels, stop - start, rows.x, stop), products)


def _rough_means(matrix: Array, weights: Array | None = None) -> Array:
    """The means of a few rows, taken about the heaviest so that a constant column's is exact."""
    rows = np.arange(0, len(matrix), -(-len(matrix) // _SAMPLE_ROWS))
    rows[0] = 0 if weights is None else weights.argmax()
    few = matrix[rows].astype(np.float64)
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    return few[0] + np.einsum("i,ij->j", shares / (shares.sum() or 1), few - few[0])


def _is_poor_shift(products: Array) -> bool:
    cancelled = products[0] / products[0, 0] * products[0]
    return bool((cancelled > _MOST_CANCELLED * products.diagonal())[1:].any())


def _moments(batch: Batch, shift: Array, products: Array) -> Moments:
    n_rows = len(batch.y) if batch.weights is None else int(np.count_nonzero(batch.weights))
    return Moments(shift, products, n_rows, batch.x.shape[1], float(np.finfo(batch.x.dtype).eps))


def _dense_moments(batch: Batch) -> Moments:
    rows = kernel_rows(batch)
    width = 1 + rows.x.n_columns + rows.y.n_columns
    n_panels = -(-width // LANES)
    side, packed = n_panels * LANES, n_panels * _PANEL
    shift, room = np.zeros(side), aligned_empty(packed + side * side, np.float64)
    room.fill(0.0)
    products = room[packed:].reshape(side, side)
    if rows.n_rows:
        shift[1:width] = np.hstack([_rough_means(own, batch.weights) for own in (batch.x, batch.y)])
        _take_products(rows, shift, room[:packed], products)
        if _is_poor_shift(products[:width, :width]):
            shift[1:width] += products[0, 1:width] / products[0, 0]
            products.fill(0.0)
            _take_products(rows, shift, room[:packed], products)
    return _moments(batch, shift[:width], products[:width, :width])


@kernel
def _add_sparse_products(x: Entries, rows: Rows, shift: Array, row: Array, products: Array) -> None:
    """Fill the inputs' rows of `products`, so that it and its transpose add up to the moments.

    `rows` has the targets, and `row` is room for the longest row's values.
    """
    y, first_target = rows.y, len(shift) - rows.y.n_columns
    for index in range(rows.n_rows):
        if stopped(rows.signal):
            return
        start, stop = element(x.starts, index), element(x.starts, index + 1)
        weight = element(rows.weights, index) if len(rows.weights) else 1.0
        columns, one = x.columns[start:stop], np.uintp(1)
        for at in range(len(columns)):
            row[at] = element(x.values, start + at) - shift[one + columns[at]]
        for left in range(len(columns)):
            weighted = row[left] * weight
            if weighted == 0:
                continue
            sums = products[one + columns[left]]
            sums[0] += weighted
            sums[one + columns[left]] += weighted * row[left] / 2
            for right in range(left):
                sums[one + columns[right]] += weighted * row[right]
            for target in range(first_target, len(shift)):
                cell = index * y.row_step + (target - first_target) * y.column_step
                sums[target] += weighted * (element(y.values, cell) - shift[target])


def _sparse_moments(batch: Batch, input_shift: Array) -> Moments:
    """Only columns that every row stores may be shifted; one of mostly zeros needs no shift."""
    (n_rows, n_inputs), entries = batch.x.shape, batch.x.entries
    outer, after = _dense_moments(batch._replace(x=np.empty((n_rows, 0)))), 1 + n_inputs
    shift = np.concatenate([[0.0], input_shift, outer.shift[1:]])
    halves, row = np.zeros((len(shift), len(shift))), np.empty(np.diff(entries.starts).max())
    _add_sparse_products(entries, kernel_targets(batch), shift, row, halves)
    products = halves + halves.T
    products[0, 0], products[0, after:] = outer.weight, outer.products[0, 1:]
    products[after:, after:] = outer.products[1:, 1:]
    return _moments(batch, shift, products)


@np.errstate(all="ignore")
def summarise_moments(batch: Batch) -> Moments:
    """NaN, infinity and overflow show in the result, which the caller must check."""
    if not is_very_sparse(batch.x):
        return over_pieces(batch, _dense_moments, merge_moments)
    shift, full = np.zeros(batch.x.shape[1]), batch.x.full
    if full is not None:
        shift[full] = _rough_means(batch.x[0 : min(_SAMPLE_ROWS, len(batch.y))].toarray()[:, full])
    moments = _sparse_moments(batch, shift)
    if full is None and _is_poor_shift(moments.products):
        moments = over_pieces(batch, _dense_moments, merge_moments)
    return moments._replace(is_sparse=True)


@np.errstate(all="ignore")
def merge_moments(parts: list[Moments], shift: Array | None = None) -> Moments:
    """The moments of all the parts about `shift`; by default, about their mean."""
    shifts = np.array([part.shift for part in parts])
    sums = np.array([part.products[0] for part in parts])
    weights = sums[:, :1]
    if shift is None:
        origin = shifts[weights.argmax()]  # So that a constant column's mean is exact.
        shift = origin + (sums + weights * (shifts - origin)).sum(axis=0) / (weights.sum() or 1)
        shift[0] = 0.0
    moves = shifts - shift  # What each part's rows gain.
    with serial_blas():
        products = np.vstack([moves, sums + weights * moves]).T @ np.vstack([sums, moves])
    for part in parts:
        products += part.products
    n_rows, precision = sum(part.n_rows for part in parts), max(part.precision for part in parts)
    is_sparse = all(part.is_sparse for part in parts)
    return Moments(shift, products, n_rows, parts[0].n_inputs, precision, is_sparse)
