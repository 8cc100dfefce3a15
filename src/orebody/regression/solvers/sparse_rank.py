"""Exactly dependent columns of a sparse matrix, such as full sets of indicators, without QR.

QR would make the rows dense. Instead the moments propose which columns are dependent, and how, and
one read of the stored values confirms that each relation holds to within rounding. The moments
alone could not: they show a column's own part only down to the root of their rounding.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch
from orebody.regression.solvers.rank import (
    MOST_INFLATION,
    Basis,
    ColumnScales,
    basis_by_pivoted_moments,
    row_norms,
)


def _summarise_errors(batch: Batch, amounts: Array) -> Array:
    """For each row of `amounts`, the weighted sum of squares of its product with (1, x)."""
    x, weights = batch.x.tocsr(), 1.0 if batch.weights is None else batch.weights
    return np.array([(weights * np.square(x @ own[1:] + own[0])).sum() for own in amounts])


def sparse_basis(
    batches: Partitions[Batch], products: Array, columns: ColumnScales
) -> Basis | None:
    """The basis of batches of `SparseRows`, or None if any columns are only nearly dependent."""
    basis = basis_by_pivoted_moments(products, columns)
    if not (columns.spreads * row_norms(basis.inverse)).max() ** 2 < MOST_INFLATION:
        return None
    amounts = basis.relations.copy()
    amounts[np.arange(len(amounts)), basis.dependent] = -1.0
    bounds = row_norms(amounts * columns.noise)
    amounts[:, 0] -= amounts @ columns.centre
    errors = np.sqrt(np.sum(batches.collect(_summarise_errors, amounts), axis=0))
    return basis if (errors <= bounds).all() else None
