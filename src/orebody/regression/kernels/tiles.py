"""How kernels read a batch: in place, whatever its layout, one cache-sized tile at a time.

Every tile numbers its columns alike: the constant 1, the inputs, then the targets.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.simd import (
    convert,
    lane_numbers,
    load_first,
    load_like,
    prefetch,
    splat,
    store,
    where,
)
from orebody._base.simd.transpose import transposed_square
from orebody.regression.batches import Batch

LANES = 8
TILE_ROWS = 64
PITCH = TILE_ROWS + LANES  # Not a power of two, which would crowd columns into few cache sets.

_NO_WEIGHTS = np.empty(0)


class Strided(NamedTuple):
    """A matrix as flat memory, so that one compiled kernel serves row- and column-major input."""

    values: Array
    n_columns: int
    row_step: int
    column_step: int


class Rows(NamedTuple):
    """A dense batch for kernels. `weights` is empty when every row counts once."""

    n_rows: int
    x: Strided
    y: Strided
    weights: Array
    signal: Array


def _strided(matrix: Array) -> Strided:
    n_rows, n_columns = matrix.shape
    if matrix.flags.c_contiguous or min(matrix.strides) <= 0 or not matrix.flags.aligned:
        return Strided(kernel_array(matrix).reshape(-1), n_columns, n_columns, 1)
    if matrix.flags.f_contiguous:
        return Strided(kernel_array(matrix.T).reshape(-1), n_columns, 1, n_rows)
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    length = (n_rows - 1) * row_step + (n_columns - 1) * column_step + 1
    flat = np.lib.stride_tricks.as_strided(matrix, (length,), (matrix.itemsize,))
    return Strided(kernel_array(flat), n_columns, row_step, column_step)


def kernel_weights(batch: Batch) -> Array:
    """Empty when every row counts once."""
    return _NO_WEIGHTS if batch.weights is None else kernel_array(batch.weights, np.float64)


def kernel_rows(batch: Batch) -> Rows:
    x, y = _strided(batch.x), _strided(batch.y)
    return Rows(len(batch.x), x, y, kernel_weights(batch), batch.signal)


def kernel_targets(batch: Batch) -> Rows:
    """All of a batch but its inputs, which may be sparse."""
    return kernel_rows(batch._replace(x=np.empty((len(batch.y), 0))))


def new_tile(rows: Rows) -> Array:
    """Room for `copy_tile`."""
    return aligned_empty((1 + LANES + rows.x.n_columns + rows.y.n_columns) * PITCH, np.float64)


@inline
def element(array: Array, index: int) -> Any:
    """`array[index]` without the test for a negative index."""
    return array[np.uintp(index)]


@inline
def copy_column(
    matrix: Strided,
    column: int,
    span: tuple[int, int],
    shift: float,
    out: Array,
    at: int,
    step: int,
) -> None:
    """Write a column's rows in `span`, less `shift`, to every `step`-th place from `at`."""
    start, count = span[0], span[1] - span[0]
    first = start * matrix.row_step + column * matrix.column_step
    for row in range(count):
        value = element(matrix.values, first + row * matrix.row_step)
        out[np.uintp(at + row * step)] = value - shift


@inline
def prefetch_rows(matrix: Strided, row: int, column: int) -> None:
    """Start fetching one column's share of the memory of the eight rows from `row`.

    Kernels fetch the next tile so between their steps of arithmetic. All at once, it would stall.
    """
    offset = min(column, matrix.n_columns - 1) * max(matrix.column_step, LANES)
    prefetch(matrix.values, row * matrix.row_step + offset)


@inline
def vector_at(matrix: Strided, index: int) -> Any:
    like = splat(0.0)
    return convert(load_like(matrix.values, index, like), like)


@inline
def _two_lines(matrix: Strided, first: int, step: int, line: int, last: int) -> Any:
    front = vector_at(matrix, first + min(max(line, 0), last) * step)
    return front, vector_at(matrix, first + min(line + 1, last) * step)


@inline
def transposed(matrix: Strided, first: int, step: int, line: Any, last: Any) -> Any:
    """A vector from each of eight lines, `step` apart, turned to run across the lines.

    Line 0 starts at `first`. Line -1 and those past `last` repeat their nearest neighbour.
    """
    square = (
        _two_lines(matrix, first, step, line, last)
        + _two_lines(matrix, first, step, line + 2, last)
        + _two_lines(matrix, first, step, line + 4, last)
        + _two_lines(matrix, first, step, line + 6, last)
    )
    return transposed_square(square)


@kernel
def _copy_columns(matrix: Strided, span: tuple[int, int], tile: Array, at: Any) -> None:
    """Write the rows in `span` by columns from `at`. Up to seven more columns get rubbish."""
    start, stop = span
    step, n_columns = matrix.row_step, matrix.n_columns
    is_full = stop - start == TILE_ROWS
    inside = (stop - 1) * step + n_columns + LANES <= len(matrix.values)
    if is_full and step == 1:
        for column in range(n_columns):
            first = start + column * matrix.column_step
            for row in range(0, TILE_ROWS, LANES):
                store(tile, at + column * PITCH + row, vector_at(matrix, first + row))
    elif is_full and matrix.column_step == 1 and inside:
        for row in range(0, TILE_ROWS, LANES):
            for column in range(0, n_columns, LANES):
                first = (start + row) * step + column
                square = transposed(matrix, first, step, np.intp(0), np.intp(LANES))
                for lane in range(LANES):
                    store(tile, at + (column + lane) * PITCH + row, square[lane])
    else:
        for column in range(n_columns):
            copy_column(matrix, column, span, 0.0, tile, at + column * PITCH, 1)


@kernel
def copy_tile(rows: Rows, start: int, tile: Array) -> None:
    """Copy rows from `start` by columns, `PITCH` apart, with their weights as a last column.

    Places past the last row hold zeros, and so have no weight.
    """
    span = (start, min(start + TILE_ROWS, rows.n_rows))
    count, last = span[1] - start, len(tile) - PITCH
    if count < TILE_ROWS:
        for at in range(len(tile)):
            tile[at] = 0.0
    _copy_columns(rows.x, span, tile, np.intp(PITCH))
    _copy_columns(rows.y, span, tile, (1 + rows.x.n_columns) * PITCH)
    for row in range(0, TILE_ROWS, LANES):
        ones = where(lane_numbers(splat(0.0)) < count - row, splat(1.0), 0.0)
        store(tile, row, ones)
        if len(rows.weights):
            store(tile, last + row, load_first(rows.weights, start + row, count - row))
        else:
            store(tile, last + row, ones)
