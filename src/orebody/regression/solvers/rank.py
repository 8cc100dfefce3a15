"""Which columns add something to those before them, and the inverse factor of those that do.

A column is dependent when rounding could explain all that the earlier columns leave of it. Each
column's rounding is measured on its own scale, so units play no part. Columns are taken in the
order given, so that of two duplicates the later is the one named. Where the early columns are
themselves nearly dependent, as neighbouring samples of a smooth curve are, that would discard
real information, so they are pivoted instead (Businger and Golub, "Linear least squares solutions
by Householder transformations", 1965).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, qr

from orebody._base.arrays import Array

FACTOR_ERROR = 1e-13  # A bound on what factoring does to a column, relative to its spread.
_MOST_CANCELLATION = 1e3  # How many times larger than a dependent column its parts may be.
_UNSEEN_SHARE = 1e-10  # Of a column's sum of squares; less may be the moments' rounding.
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
        return np.vstack([self.intercept_row, self.inverse[1:]])

    @property
    def intercept_row(self) -> Array:
        # A product by BLAS would leave its threads spinning during the next pass.
        return self.inverse[0] - np.einsum("i,ij->j", self.centre, self.inverse)

    def factor(self) -> Array:
        """R such that R'R is Z'WZ, the dependent columns included."""
        factor = _inverse(_with_unit_diagonal(self.inverse, self.inverse.diagonal()))
        factor[self.inverse.diagonal() == 0] = 0.0
        factor[:, self.dependent] = factor @ self.relations.T
        return factor


def row_norms(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def is_safe_size(sizes: Any) -> Any:
    """Whether sums of squares of numbers of these sizes neither overflow nor vanish."""
    return (sizes > 1e-60) & (sizes < 1e60)


def column_noise(centre: Array, spreads: Array, weight: float, precision: Array | float) -> Array:
    """The length of the change that rounding may have made to each input."""
    return FACTOR_ERROR * spreads + 2 * precision * np.hypot(spreads, math.sqrt(weight) * centre)


def _inverse(triangle: Array) -> Array:
    """The inverse of an upper triangle, which it may overwrite, or NaN if it has none.

    Refinement needs `triangle @ inverse` to be near the identity. LAPACK promises that of the
    product in the other order, so it is given the transpose.
    """
    inverse, failed = lapack.dtrtri(triangle.T, lower=True, overwrite_c=True)
    return np.full(triangle.shape, np.nan) if failed else inverse.T


class ColumnScales(NamedTuple):
    """The constant and the inputs: what each is taken about, its length, and its rounding."""

    centre: Array
    spreads: Array
    noise: Array

    @classmethod
    def of(cls, centre: Array, spreads: Array, weight: float, precision: Any) -> "ColumnScales":
        noise = FACTOR_ERROR * spreads
        noise[1:] = column_noise(centre[1:], spreads[1:], weight, precision)
        return cls(centre, spreads, noise)


def _with_unit_diagonal(square: Array, spreads: Array) -> Array:
    """A copy with 1 on the diagonal for each column that has no spread."""
    square, empty = square.copy(), np.flatnonzero(spreads == 0)
    square[empty, empty] = 1.0
    return square


@np.errstate(all="ignore")
def _if_independent(factor: Array, columns: ColumnScales, limit: float) -> Basis | None:
    """The basis, if only the empty columns are dependent and inflation is below `limit`."""
    centre, spreads, noise = columns
    inverse = _inverse(factor)
    inverse[spreads == 0] = 0.0
    squares = np.square(inverse)
    if not ((noise**2 @ squares).max() < 1 and (squares.sum(axis=1) * spreads**2).max() < limit):
        return None
    dependent = 1 + np.flatnonzero(spreads[1:] == 0)
    return Basis(centre, inverse, dependent, np.zeros((len(dependent), len(centre))))


def basis_from_moments(products: Array, columns: ColumnScales) -> Basis | None:
    """The basis by Cholesky's method, or None if the columns are too correlated to trust it."""
    square = _with_unit_diagonal(products, columns.spreads)
    lower, failed = lapack.dpotrf(square.T, lower=True, overwrite_a=True)
    return None if failed else _if_independent(lower.T, columns, MOST_INFLATION)


def basis_by_pivoted_moments(products: Array, columns: ColumnScales) -> Basis:
    """The basis if all that Cholesky's method, with pivoting, cannot see is nothing."""
    scales = np.where(columns.spreads > 0, columns.spreads, 1.0)
    pivoted, order, rank, _ = lapack.dpstrf(products / scales / scales[:, None], _UNSEEN_SHARE)
    root = np.zeros(products.shape)
    root[:rank, order - 1] = np.triu(pivoted[:rank])
    factor = np.linalg.qr(root * columns.spreads, mode="r")
    return basis_from_factor(np.ascontiguousarray(factor), columns)


def basis_from_factor(factor: Array, columns: ColumnScales) -> Basis:
    """The basis from the R of a QR decomposition, which may be singular."""
    columns = columns._replace(spreads=row_norms(factor.T))
    if basis := _if_independent(_with_unit_diagonal(factor, columns.spreads), columns, np.inf):
        return basis
    is_kept = _in_order(factor, columns)
    if is_kept is None:
        is_kept = _by_pivoting(factor, columns.noise)
    return _basis_of(is_kept, factor, columns)


def _in_order(factor: Array, columns: ColumnScales) -> Array | None:
    """Which columns add to the earlier ones; None if those make a shaky basis.

    `work` is kept triangular in them, and `inverse` is the transpose of that triangle's inverse.
    """
    work, inverse, rank = factor.copy(), np.zeros(factor.shape), 0
    is_kept = np.zeros(len(factor), bool)
    for column, spread in enumerate(columns.spreads):
        end = column + 1
        relation = -work[:rank, column] @ inverse[:rank, :end]
        relation[column] = 1.0
        rest = work[rank:end, column:]
        length, rounding = blas.dnrm2(rest[:, 0]), blas.dnrm2(relation * columns.noise[:end])
        if length > rounding:
            if len(rest) > 1:
                mirror = rest[:, 0] / math.copysign(length, rest[0, 0])
                mirror[0] += 1
                rest -= np.outer(mirror, mirror @ rest / mirror[0])
            inverse[rank, :end], is_kept[column] = relation / rest[0, 0], True
            rank += 1
        elif math.hypot(*(relation * columns.spreads[:end])[1:-1]) > _MOST_CANCELLATION * spread:
            return None
    return is_kept


def _by_pivoting(factor: Array, noise: Array) -> Array:
    """The constant, then always the column that stands furthest above its noise, while any does."""
    scaled = factor[1:, 1:] / np.where(noise > 0, noise, 1.0)[1:]
    triangle, order = qr(scaled, mode="r", pivoting=True)
    clear = np.count_nonzero(np.abs(triangle.diagonal()) > 1)
    bounds = row_norms(_inverse(triangle[:clear, :clear].copy()).T)
    rank = np.logical_and.accumulate(bounds < 1).sum()
    is_kept = np.zeros(len(factor), bool)
    is_kept[0], is_kept[1 + order[:rank]] = factor[0, 0] != 0, True
    return is_kept


def _basis_of(is_kept: Array, factor: Array, columns: ColumnScales) -> Basis:
    centre, spreads, noise = columns
    kept, dependent = is_kept.nonzero()[0], 1 + (~is_kept[1:]).nonzero()[0]
    whole: Any = np.linalg.qr(factor[:, np.concatenate([kept, dependent])], mode="r")
    reduced = whole[: len(kept)]
    triangle, rest = reduced[:, : len(kept)].copy(), reduced[:, len(kept) :]
    inverse, relations = np.zeros(factor.shape), np.zeros((len(dependent), len(factor)))
    relations[:, kept] = blas.dtrsm(1.0, triangle, rest).T
    inverse[kept[:, None], kept] = _inverse(triangle)
    # A share that noise could explain is no share, unless the relation fails without it.
    bounds = np.hypot(noise[dependent], row_norms(relations * noise))
    slight = relations * (np.abs(relations) <= bounds[:, None] * row_norms(inverse))
    harmless = row_norms(slight @ factor.T) <= bounds + 1e-4 * spreads[dependent]
    return Basis(centre, inverse, dependent, relations - slight * harmless[:, None])


def undetermined(basis: Basis, noise: Array) -> Array:
    """For the intercept and each input, whether the data leave its coefficient open."""
    unknown = np.zeros(len(basis.centre), bool)
    unknown[0] = not basis.has_intercept
    if len(basis.dependent):
        slopes = basis.relations[:, 1:]
        unknown[1:] = slopes.any(axis=0)
        unknown[basis.dependent] = True
        centre = basis.centre
        constants = centre[basis.dependent] + basis.relations[:, 0] - slopes @ centre[1:]
        bounds = noise[basis.dependent] + np.abs(basis.relations) @ noise
        unknown[0] |= not (np.abs(constants) <= bounds * np.linalg.norm(basis.intercept_row)).all()
    return unknown
