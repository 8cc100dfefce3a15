"""Dividing columns by powers of two, which is exact, where their squares would leave the floats.

The moments show which columns could be such, or could hold NaN or infinity. Only those are read.
"""

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.parallel.partitions import Partitions
from orebody.regression.blocks import Block, dense_pieces
from orebody.regression.kernels.moments import Moments
from orebody.regression.solvers.rank import is_safe_size
from orebody.regression.sparse_rows import SparseRows


def _largest_in(matrix: Array, columns: Array, name: str, first_row: int) -> Array:
    largest = np.abs(matrix[:, columns]).max(axis=0, initial=0.0)
    if not np.isfinite(largest).all():
        require_finite(matrix, name, first_row)
    return largest


def _largest(block: Block, columns: Array) -> Array:
    """The greatest size in some columns of (1, x, y), refusing NaN and infinity."""
    width = 1 + block.x.shape[1]
    inputs, targets = columns[columns < width] - 1, columns[columns >= width] - width
    if isinstance(block.x, SparseRows):
        block.x.require_finite(block.first_row)
        of_inputs = block.x.largest()[inputs]
    else:
        pieces = [
            _largest_in(piece.x, inputs, "X", piece.first_row) for piece in dense_pieces(block)
        ]
        of_inputs = np.max(pieces, axis=0)
    return np.concatenate([of_inputs, _largest_in(block.y, targets, "y", block.first_row)])


def safe_exponents(blocks: Partitions[Block], moments: Moments) -> Array | None:
    """For each column, the power of two that brings its squares in range; None if all are."""
    with np.errstate(all="ignore"):
        sizes = np.abs(moments.shift) + np.sqrt(moments.products.diagonal() / moments.weight)
    suspects = 1 + np.flatnonzero(~is_safe_size(sizes[1:]))
    if not len(suspects):
        return None
    exponents = np.zeros(len(moments.shift), np.int32)
    exponents[suspects] = np.frexp(np.max(blocks.collect(_largest, suspects), axis=0))[1]
    return exponents if exponents.any() else None


def scaled_block(block: Block, exponents: Array) -> Block:
    x = np.vstack([piece.x for piece in dense_pieces(block)])
    width = 1 + x.shape[1]
    return block._replace(
        x=np.ldexp(x, -exponents[1:width]), y=np.ldexp(block.y, -exponents[width:])
    )
