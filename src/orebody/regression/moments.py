"""The weighted sums of products of every pair of columns, about a point near their mean.

Each block is shifted by an estimate of its own mean and the blocks are then moved to a common
one, after Chan, Golub and LeVeque, "Algorithms for computing the sample variance" (1983), so a
large offset costs no digits. Rows are packed into panels of eight columns and multiplied in
register tiles, after Goto and van de Geijn, "Anatomy of high-performance matrix multiplication"
(2008). One read of the data, n p^2 / 2 multiply-adds, and p^2 numbers for each block.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd import REGISTERS, convert, fma, load, load_like, prefetch, splat, store
from orebody.regression.blocks import Block, over_pieces
from orebody.regression.tiles import LANES, Rows, copy_column, element, kernel_rows

_DEPTH = 128  # Rows packed at a time: four panels of them fit the first-level cache.
_PANEL = (_DEPTH + 1) * LANES
_SAMPLE_ROWS = 32
_SPARSE = 0.15  # The share of cells in use below which skipping the zeros is quicker.
_MOST_CANCELLED = 0.9  # The share of a sum of squares that a poor shift may account for.


class Moments(NamedTuple):
    """`products[i, j]`, for i <= j, is the weighted sum of z_i z_j for z = (1, x, y) - shift."""

    shift: Array
    products: Array
    n_rows: int  # Those with a weight above zero.
    n_inputs: int
    precision: Any  # The relative rounding of the inputs: one number, or one for each.

    @property
    def weight(self) -> float:
        return float(self.products[0, 0])

    @property
    def mean(self) -> Array:
        return self.shift + self.products[0] / self.weight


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
                prefetch(x.values, first + panel * LANES + 512)
                values = convert(load_like(x.values, first + panel * LANES, centre), centre)
                store(panels, panel * _PANEL + row * LANES, values - centre)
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
def _one_panel(panels: Array, count: int, left: int, right: int, products: Array) -> None:
    top = bottom = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for row in range(count):
        at, vector = left * _PANEL + row * LANES, load(panels, right * _PANEL + row * LANES)
        top, bottom = _add_four(top, panels, at, vector), _add_four(bottom, panels, at + 4, vector)
    _keep(top + bottom, products, left, right)


@inline
def _three_panels(panels: Array, count: int, left: int, right: int, products: Array) -> None:
    top0 = top1 = top2 = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    bottom0 = bottom1 = bottom2 = top0
    for row in range(count):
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


@lean_kernel
def _multiply(panels: Array, count: int, products: Array) -> None:
    """Add the upper triangle of panels' * panels, three panels at a time where registers allow."""
    n_panels = len(products) // LANES
    ungrouped = n_panels % 3 if REGISTERS >= 32 else n_panels
    for right in range(n_panels):
        done = 0 if right < ungrouped else right - (right - ungrouped) % 3 + 1
        if done == right + 1:
            for left in range(done):
                _three_panels(panels, count, left, right, products)
        for left in range(done, right + 1):
            _one_panel(panels, count, left, right, products)


@lean_kernel
def _add_products(rows: Rows, shift: Array, panels: Array, products: Array) -> None:
    for start in range(0, rows.n_rows, _DEPTH):
        if stopped(rows.signal):
            return
        stop = min(start + _DEPTH, rows.n_rows)
        _pack(rows, start, stop, shift, panels)
        if len(rows.weights):
            _weigh(rows.weights, start, stop, panels)
        _multiply(panels, stop - start, products)


def _products_about(shift: Array, block: Block) -> Array:
    width = len(shift)
    n_panels = -(-width // LANES)
    padded_shift = np.zeros(n_panels * LANES)
    padded_shift[:width] = shift
    panels = aligned_empty(n_panels * _PANEL, np.float64)
    products = aligned_empty((n_panels * LANES, n_panels * LANES), np.float64)
    panels[:] = products[:] = 0.0
    _add_products(kernel_rows(block), padded_shift, panels, products)
    return products[:width, :width]


def _rough_mean(block: Block) -> Array:
    """The mean of a few rows, taken about one of them so that a constant column's is exact."""
    if not len(block.x) or (block.weights is not None and not block.weights.any()):
        return np.zeros(1 + block.x.shape[1] + block.y.shape[1])
    picks = np.arange(0, len(block.x), -(-len(block.x) // _SAMPLE_ROWS))
    weights = np.ones(len(picks))
    if block.weights is not None:
        picks[0] = block.weights.argmax()
        weights = block.weights[picks]
    sample = np.hstack([np.zeros((len(picks), 1)), block.x[picks], block.y[picks]])
    return sample[0] + weights @ (sample - sample[0]) / weights.sum()


def _is_poor_shift(products: Array) -> bool:
    cancelled = products[0, 1:] / products[0, 0] * products[0, 1:]
    return bool((cancelled > _MOST_CANCELLED * products.diagonal()[1:]).any())


def _moments(block: Block, shift: Array, products: Array) -> Moments:
    n_rows = len(block.y) if block.weights is None else int(np.count_nonzero(block.weights))
    return Moments(shift, products, n_rows, block.x.shape[1], float(np.finfo(block.x.dtype).eps))


def _dense_moments(block: Block) -> Moments:
    shift = _rough_mean(block)
    products = _products_about(shift, block)
    if _is_poor_shift(products):
        shift[1:] += products[0, 1:] / products[0, 0]
        products = _products_about(shift, block)
    return _moments(block, shift, products)


@lean_kernel
def _add_sparse_products(
    x: tuple[Array, Array, Array], y: Array, w: Array, products: Array
) -> None:
    """Fill the inputs' rows of `products`, for a CSR matrix whose entries may repeat."""
    starts, columns, values = x
    first_target = len(products) - y.shape[1]
    for row in range(len(y)):
        for left in range(starts[row], starts[row + 1]):
            sums, weighted = products[1 + columns[left]], values[left] * w[row]
            sums[0] += weighted
            for right in range(starts[row], starts[row + 1]):
                sums[np.uintp(1 + element(columns, right))] += weighted * element(values, right)
            for target in range(y.shape[1]):
                sums[first_target + target] += weighted * y[row, target]


def _sparse_moments(block: Block) -> Moments:
    """The inputs stay unshifted, and so sparse; a column that is mostly zeros needs no shift."""
    x, (n_rows, n_inputs) = block.x, block.x.shape
    x.check_format()
    outer = _dense_moments(block._replace(x=np.empty((n_rows, 0))))
    others = np.r_[0, 1 + n_inputs : n_inputs + len(outer.shift)]
    products = np.zeros((n_inputs + len(others),) * 2)
    _add_sparse_products(
        (kernel_array(x.indptr, np.intp), kernel_array(x.indices), kernel_array(x.data, float)),
        kernel_array(block.y - outer.shift[1:]),
        np.ones(n_rows) if block.weights is None else kernel_array(block.weights),
        products,
    )
    products[0] = products[:, 0]
    products[np.ix_(others, others)] = outer.products
    return _moments(block, np.insert(outer.shift, 1, np.zeros(n_inputs)), products)


@np.errstate(all="ignore")  # NaN, infinity and overflow show in the result, which is checked.
def summarise_moments(block: Block) -> Moments:
    if hasattr(block.x, "nnz") and block.x.nnz < _SPARSE * block.x.shape[0] * block.x.shape[1]:
        moments = _sparse_moments(block)
        if not _is_poor_shift(moments.products):
            return moments
    return over_pieces(block, _dense_moments, merge_moments)


@np.errstate(all="ignore")
def merge_moments(parts: list[Moments], shift: Array | None = None) -> Moments:
    """The moments of all the parts about `shift`; by default, about their mean."""
    shifts = np.array([part.shift for part in parts])
    sums = np.array([part.products[0] for part in parts])
    weights = sums[:, :1]
    if shift is None:
        heaviest = shifts[weights.argmax()]
        shift = heaviest + (sums + weights * (shifts - heaviest)).sum(0) / (weights.sum() or 1.0)
        shift[0] = 0.0
    moves = shifts - shift
    change = moves.T @ (sums + weights * moves / 2)
    products = change + change.T
    for part in parts:
        products += part.products
    n_rows, precision = sum(part.n_rows for part in parts), max(part.precision for part in parts)
    return Moments(shift, products, n_rows, parts[0].n_inputs, precision)
