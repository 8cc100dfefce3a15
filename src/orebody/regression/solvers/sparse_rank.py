"""Exactly dependent columns of a sparse matrix, such as full sets of indicators, without QR.

QR would make the rows dense. Instead the moments propose which columns are dependent, and how, and
one read of the stored values confirms that each relation holds to within rounding. The moments
alone could not: they show a column's own part only down to the root of their rounding.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.regression.blocks import Block
from orebody.regression.solvers.rank import (
    MOST_INFLATION,
    Basis,
    Columns,
    basis_by_pivoted_moments,
    row_norms,
)


def _summarise_errors(block: Block, amounts: Array) -> Array:
    """For each row of `amounts`, the weighted sum of squares of its product with (1, x)."""
    x, weights = block.x.tocsr(), 1.0 if block.weights is None else block.weights
    return np.array([(weights * np.square(x @ own[1:] + own[0])).sum() for own in amounts])


def sparse_basis(blocks: Partitions[Block], products: Array, columns: Columns) -> Basis | None:
    """The basis of blocks of `SparseRows`, or None if any columns are only nearly dependent."""
    basis = basis_by_pivoted_moments(products, columns)
    if not (columns.spreads * row_norms(basis.inverse)).max() ** 2 < MOST_INFLATION:
        return None
    amounts = basis.relations.copy()
    amounts[np.arange(len(amounts)), basis.dependent] = -1.0
    bounds = row_norms(amounts * columns.noise)
    amounts[:, 0] -= amounts @ columns.centre
    errors = np.sqrt(np.sum(blocks.collect(_summarise_errors, amounts), axis=0))
    return basis if (errors <= bounds).all() else None
