"""How kernels read a block: in place, whatever its layout, one cache-sized tile at a time.

Every tile numbers its columns alike: the constant 1, the inputs, then the targets.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd import prefetch
from orebody.regression.blocks import Block

LANES = 8
TILE_ROWS = 64
PITCH = TILE_ROWS + LANES  # Not a power of two, which would crowd columns into few cache sets.


class Strided(NamedTuple):
    """A matrix as flat memory, so that one compiled kernel serves row- and column-major input."""

    values: Array
    n_columns: int
    row_step: int
    column_step: int


class Rows(NamedTuple):
    """A dense block for kernels. `weights` is empty when every row counts once."""

    n_rows: int
    x: Strided
    y: Strided
    weights: Array
    signal: Array


def _strided(matrix: Array) -> Strided:
    n_rows, n_columns = matrix.shape
    if matrix.flags.c_contiguous or min(matrix.strides) <= 0 or not matrix.flags.aligned:
        return Strided(kernel_array(matrix).reshape(-1), n_columns, n_columns, 1)
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    length = (n_rows - 1) * row_step + (n_columns - 1) * column_step + 1
    flat = np.lib.stride_tricks.as_strided(matrix, (length,), (matrix.itemsize,))
    return Strided(kernel_array(flat), n_columns, row_step, column_step)


def kernel_rows(block: Block) -> Rows:
    weights = np.empty(0) if block.weights is None else kernel_array(block.weights, np.float64)
    return Rows(len(block.x), _strided(block.x), _strided(block.y), weights, block.signal)


def new_tile(rows: Rows) -> Array:
    """Room for `load_tile`."""
    return aligned_empty((2 + rows.x.n_columns + rows.y.n_columns) * PITCH, np.float64)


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
    # The columns share out the fetching of the next tile, in the order that it lies in memory.
    ahead = span[1] * matrix.row_step + column * max(matrix.column_step, count)
    for line in range(0, count, LANES):
        prefetch(matrix.values, ahead + line)
    first = start * matrix.row_step + column * matrix.column_step
    for row in range(count):
        value = element(matrix.values, first + row * matrix.row_step)
        out[np.uintp(at + row * step)] = value - shift


@lean_kernel
def load_tile(rows: Rows, start: int, tile: Array) -> None:
    """Copy rows from `start` by columns, `PITCH` apart, with their weights as a last column.

    Places past the last row hold zeros, and so have no weight.
    """
    span = (start, min(start + TILE_ROWS, rows.n_rows))
    n_inputs, count = rows.x.n_columns, span[1] - start
    if count < TILE_ROWS:
        for at in range(len(tile)):
            tile[at] = 0.0
    for column in range(n_inputs):
        copy_column(rows.x, column, span, 0.0, tile, (1 + column) * PITCH, 1)
    for target in range(rows.y.n_columns):
        copy_column(rows.y, target, span, 0.0, tile, (1 + n_inputs + target) * PITCH, 1)
    for row in range(count):
        tile[row] = 1.0
        weight = element(rows.weights, start + row) if len(rows.weights) else 1.0
        tile[np.uintp(len(tile) - PITCH + row)] = weight
