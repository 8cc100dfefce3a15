"""Dividing columns by powers of two, which is exact, where their squares would leave the floats.

The moments show which columns could be such, or could hold NaN or infinity. Only those are read.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch, dense_pieces, require_finite_rows
from orebody.regression.kernels.moments import Moments
from orebody.regression.solvers.rank import is_safe_size
from orebody.regression.sparse_rows import SparseRows


def _largest_in(matrix: Array) -> Array:
    return np.abs(matrix).max(axis=0, initial=0.0)


def _largest(batch: Batch, columns: Array) -> Array:
    """The greatest size in some columns of (1, x, y), refusing NaN and infinity."""
    width = 1 + batch.x.shape[1]
    inputs, targets = columns[columns < width] - 1, columns[columns >= width] - width
    if isinstance(batch.x, SparseRows):
        of_inputs = batch.x.largest()[inputs]
    else:
        of_inputs = np.max([_largest_in(piece.x[:, inputs]) for piece in dense_pieces(batch)], 0)
    largest = np.r_[of_inputs, _largest_in(batch.y[:, targets])]
    if not np.isfinite(largest).all():
        require_finite_rows(batch)
    return largest


def safe_exponents(batches: Partitions[Batch], moments: Moments) -> Array | None:
    """For each column, the power of two that brings its squares in range; None if all are."""
    with np.errstate(all="ignore"):
        sizes = np.abs(moments.shift) + np.sqrt(moments.products.diagonal() / moments.weight)
    suspects = 1 + np.flatnonzero(~is_safe_size(sizes[1:]))
    if not len(suspects):
        return None
    exponents = np.zeros(len(moments.shift), np.int32)
    exponents[suspects] = np.frexp(np.max(batches.collect(_largest, suspects), axis=0))[1]
    return exponents if exponents.any() else None


def scaled_batch(batch: Batch, exponents: Array) -> Batch:
    x = np.vstack([piece.x for piece in dense_pieces(batch)])
    of_inputs, of_targets = np.split(-exponents[1:], [x.shape[1]])
    return batch._replace(x=np.ldexp(x, of_inputs), y=np.ldexp(batch.y, of_targets))
