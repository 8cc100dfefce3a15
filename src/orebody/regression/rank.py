"""Which columns add something to those before them, and the inverse factor of those that do.

A column is dependent when rounding could explain all that the earlier columns leave of it. Each
column's rounding is measured on its own scale, so units play no part. Columns are taken in the
order given, so that of two duplicates the later is the one named. Where the early columns are
themselves nearly dependent, as neighbouring samples of a smooth curve are, that would discard
real information, so they are pivoted instead (Businger and Golub, "Linear least squares solutions
by Householder transformations", 1965).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from orebody._base.arrays import Array

_FACTOR_ERROR = 1e-13  # A bound on what factoring does to a column, relative to its spread.
_MOST_CANCELLATION = 1e3  # How many times larger than a dependent column its parts may be.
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
    return (sizes > 1e-60) & (sizes < 1e60)


def column_noise(centre: Array, spreads: Array, weight: float, precision: Array | float) -> Array:
    """The length of the change that rounding may have made to each column."""
    noise = _FACTOR_ERROR * spreads
    noise[1:] += 2 * precision * np.hypot(spreads[1:], np.sqrt(weight) * centre[1:])
    return noise


def _inverse(triangle: Array) -> Array:
    """The inverse of an upper triangle, or NaN if it has none.

    Refinement needs `triangle @ inverse` to be near the identity. LAPACK promises that of the
    product in the other order, so it is given the transpose.
    """
    inverse, failed = lapack.dtrtri(triangle.T, lower=True)
    return np.full(triangle.shape, np.nan) if failed else inverse.T


def _if_independent(factor: Array, centre: Array, noise: Array, empty: Array) -> Basis | None:
    """The basis, provided that only `empty` columns, whose diagonal is set to 1, are dependent."""
    inverse = _inverse(factor)
    inverse[empty] = 0.0
    with np.errstate(all="ignore"):
        if not (row_norms(inverse.T * noise) < 1).all():
            return None
    dependent = empty[empty > 0]
    relations = np.zeros((len(dependent), len(centre)))
    return Basis(centre, inverse, dependent, relations)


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
    if basis := _if_independent(filled, centre, noise, empty):
        return basis
    kept = _in_order(factor.copy(), noise)
    return _basis_of(_by_pivoting(factor, noise) if kept is None else kept, factor, centre, noise)


def _in_order(work: Array, noise: Array) -> list[int] | None:
    """The columns that add something to the earlier ones; None if those make a shaky basis.

    `work` is kept triangular in them, and `inverse` is that triangle's.
    """
    inverse, spreads = np.zeros_like(work), row_norms(work.T)
    kept: list[int] = []
    for column in range(len(work)):
        rank = len(kept)
        relation = inverse[:column, :rank] @ work[:rank, column]
        rest = work[rank : column + 1, column:]
        length = np.linalg.norm(rest[:, 0])
        if length <= np.hypot(noise[column], np.linalg.norm(relation * noise[:column])):
            cancelled = np.linalg.norm(relation[1:] * spreads[1:column])
            if cancelled > _MOST_CANCELLATION * spreads[column]:
                return None
            continue
        diagonal = -np.copysign(length, rest[0, 0])
        mirror = rest[:, 0].copy()
        mirror[0] -= diagonal
        rest += np.outer(mirror, mirror @ rest / (diagonal * mirror[0]))
        inverse[:column, rank], inverse[column, rank] = -relation / diagonal, 1 / diagonal
        kept.append(column)
    return kept


def _by_pivoting(factor: Array, noise: Array) -> list[int]:
    """The constant, then always the column that stands furthest above its noise, while any does."""
    scaled = factor[1:, 1:] / np.where(noise > 0, noise, 1.0)[1:]
    triangle, order = qr(scaled, mode="r", pivoting=True)
    clear = np.count_nonzero(np.abs(triangle.diagonal()) > 1)
    doubts = row_norms(_inverse(triangle[:clear, :clear]).T)
    rank = np.logical_and.accumulate(doubts < 1).sum()
    return [0] * bool(factor[0, 0]) + sorted(1 + order[:rank])


def _basis_of(kept: list[int], factor: Array, centre: Array, noise: Array) -> Basis:
    rank, dependent = len(kept), np.setdiff1d(np.arange(1, len(factor)), kept)
    triangle = qr(factor[:, np.r_[kept, dependent].astype(np.intp)], mode="r")[0][:rank]
    inverse, relations = np.zeros_like(factor), np.zeros((len(dependent), len(factor)))
    inverse[np.ix_(kept, kept)] = _inverse(triangle[:, :rank])
    relations[:, kept] = solve_triangular(triangle[:, :rank], triangle[:, rank:]).T
    # A share that noise could explain is no share, unless the relation fails without it.
    doubts = np.hypot(noise[dependent], row_norms(relations * noise))
    slight = relations * (np.abs(relations) <= np.outer(doubts, row_norms(inverse)))
    harmless = row_norms(slight @ factor.T) <= doubts + 1e-4 * row_norms(factor.T)[dependent]
    return Basis(centre, inverse, dependent, relations - slight * harmless[:, None])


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
