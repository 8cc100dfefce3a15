"""Which columns add something to those before them, and the inverse factor of those that do.

A column is dependent when rounding could explain all that the earlier columns leave of it. Each
column's rounding is measured on its own scale, so units play no part. Columns are taken in the
order given, not pivoted, so that of two duplicates the later is the one named.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from orebody._base.arrays import Array

_FACTOR_ERROR = 1e-13  # A bound on what factoring does to a column, relative to its spread.
MOST_INFLATION = 1e6  # Up to here the moments give standard errors to about ten digits.


class Basis(NamedTuple):
    """The independent columns of Z = (1, x) - centre, and how they make up the others.

    `inverse` is upper triangular, and `inverse @ inverse.T` inverts Z'WZ over the independent
    columns; its other rows and columns are zero. Without an intercept, `centre` is (1, 0, 0, ...),
    so that the constant column vanishes. Column `dependent[i]` of Z is `Z @ relations[i]`.
    """

    centre: Array
    inverse: Array
    dependent: Array
    relations: Array

    @property
    def has_intercept(self) -> bool:
        return not self.centre[0]

    @property
    def rank(self) -> int:
        """The number of independent inputs, the intercept aside."""
        return len(self.centre) - 1 - len(self.dependent)

    @property
    def uncentred_inverse(self) -> Array:
        """`inverse` for the columns (1, x) as they were given."""
        inverse = self.inverse.copy()
        inverse[0] -= self.centre[1:] @ inverse[1:]
        return inverse


def row_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def is_safe_size(sizes: Array) -> Array:
    """Whether sums of squares of numbers of these sizes neither overflow nor vanish."""
    return (sizes > 1e-100) & (sizes < 1e100)


def column_noise(centre: Array, spreads: Array, weight: float, precision: float) -> Array:
    """The length of the change that rounding may have made to each column."""
    noise = _FACTOR_ERROR * spreads
    noise[1:] += 2 * precision * np.hypot(spreads[1:], np.sqrt(weight) * centre[1:])
    return noise


def _if_independent(factor: Array, centre: Array, noise: Array, empty: Array) -> Basis | None:
    """The basis, provided that only `empty` columns, whose diagonal is set to 1, are dependent."""
    inverse, failed = lapack.dtrtri(factor)
    inverse[empty] = 0.0
    with np.errstate(all="ignore"):
        if failed or not (noise @ np.abs(inverse) < 1).all():
            return None
    dependent = empty[empty > 0]
    relations = np.zeros((len(dependent), len(centre)))
    return Basis(centre, np.ascontiguousarray(inverse), dependent, relations)


def basis_from_moments(products: Array, centre: Array, noise: Array) -> Basis | None:
    """The basis by Cholesky's method, or None if the columns are too correlated to trust it."""
    spreads = np.sqrt(products.diagonal())
    empty = np.flatnonzero(spreads == 0)
    square = np.array(products, order="F")
    square[empty, empty] = 1.0
    factor, failed = lapack.dpotrf(square, overwrite_a=True)
    basis = None if failed else _if_independent(factor, centre, noise, empty)
    if basis is None or (spreads * row_norms(basis.inverse)).max() ** 2 > MOST_INFLATION:
        return None
    return basis


def basis_from_factor(factor: Array, centre: Array, noise: Array) -> Basis:
    """The basis from the R of a QR decomposition, which may be singular."""
    empty = np.flatnonzero(~factor.any(axis=0))
    filled = factor.copy()
    filled[empty, empty] = 1.0
    return _if_independent(filled, centre, noise, empty) or _sift(factor.copy(), centre, noise)


def _sift(work: Array, centre: Array, noise: Array) -> Basis:
    """Take the columns in turn, keeping `work` triangular in those that are independent."""
    width = len(work)
    inverse, relations = np.zeros((width, width)), np.zeros((width, width))
    doubts = np.zeros(width)
    kept: list[int] = []
    for column in range(width):
        rank = len(kept)
        relation = inverse[:column, :rank] @ work[:rank, column]
        rest = work[rank : column + 1, column:]
        length = np.linalg.norm(rest[:, 0])
        doubts[column] = noise[column] + np.abs(relation) @ noise[:column]
        if length <= doubts[column]:
            relations[column, :column] = relation
            continue
        diagonal = -np.copysign(length, rest[0, 0])
        mirror = rest[:, 0].copy()
        mirror[0] -= diagonal
        rest += np.outer(mirror, mirror @ rest / (diagonal * mirror[0]))
        inverse[:column, rank], inverse[column, rank] = -relation / diagonal, 1 / diagonal
        kept.append(column)
    placed = np.zeros((width, width))
    placed[:, kept] = inverse[:, : len(kept)]
    dependent = np.setdiff1d(np.arange(1, width), kept)
    relations = relations[dependent]
    relations[np.abs(relations) <= np.outer(doubts[dependent], row_norms(placed))] = 0.0
    return Basis(centre, placed, dependent, relations)


def estimable(basis: Basis, noise: Array) -> Array:
    """For the intercept and each input, whether the data pin down its coefficient."""
    known = np.ones(len(basis.centre), bool)
    known[0] = basis.has_intercept
    if len(basis.dependent):
        known[1:] = ~basis.relations[:, 1:].any(axis=0)
        known[basis.dependent] = False
        slopes = basis.relations[:, 1:]
        constants = (
            basis.centre[basis.dependent] + basis.relations[:, 0] - slopes @ basis.centre[1:]
        )
        doubts = noise[basis.dependent] + np.abs(basis.relations) @ noise
        reach = np.linalg.norm(basis.uncentred_inverse[0])
        known[0] &= (np.abs(constants) <= doubts * reach).all()
    return known
