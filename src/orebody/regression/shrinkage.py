"""A penalty for each group of coefficients, learnt from the data as a variance component.

The slopes are a sum of components, each a draw from a normal prior along known directions. The
priors' variances move towards the greatest marginal likelihood by the update of MacKay, "Bayesian
interpolation" (1992). A numeric target takes one pass over the rows, since the updates need only
the moments; a logistic fit takes a Newton step with each. An update costs the cube of the number
of directions.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch
from orebody.regression.kernels.moments import Moments
from orebody.regression.solvers.least_squares import moments_of
from orebody.regression.solvers.newton import merge_likelihoods, summarise_likelihood

# Variances are in units of the residual's or, for a logistic fit, of squared log odds.
_FLAT_VARIANCE = 1e4  # As good as no penalty.
_MOST_LOGISTIC_VARIANCE = 25.0  # Separation would raise it without end.
_LEAST_USE = 0.5  # Of the squares that its variance predicts, for a component that may be dropped.
_UPDATES = 5  # On the scoreboard's prediction and outcomes sets, more change no score.


class Hyperprior(NamedTuple):
    """How the components of one sort are treated."""

    start: float  # The first guess at their variance.
    pooling: float  # The degrees of freedom with which their common variance joins each one's own.
    least_df: float  # A component that uses fewer is dropped.


class Component(NamedTuple):
    """A normal prior on some consecutive slopes: `directions` times independent draws.

    A single number for `directions` stands for that times the identity.
    """

    key: Hashable
    kind: Hyperprior
    columns: slice
    directions: Array

    @property
    def size(self) -> int:
        is_matrix = self.directions.ndim > 0
        return self.directions.shape[1] if is_matrix else self.columns.stop - self.columns.start


class _Equations:
    """The normal equations for the draws, from the moments of the residuals at `origin`."""

    def __init__(self, moments: Moments, components: Sequence[Component], origin: Array) -> None:
        self.moments, self.components, self.origin = moments, components, origin
        half = self._along(moments.symmetric[1:-1, 1:-1])
        self.gradient = half @ origin[1:] + self._along(moments.products[1:-1, -1])
        self.products = self._along(half.T)

    def _along(self, rows: Array) -> Array:
        return np.concatenate([np.dot(c.directions.T, rows[c.columns]) for c in self.components])

    def solve(self, priors: Array) -> tuple[Array, Array]:
        """The draws, and the share of each that the data decide, given their variances."""
        live = np.flatnonzero(priors)
        square = self.products.take(live, 0).take(live, 1)
        # The second term outweighs rounding where many rows meet dependent directions.
        square[np.diag_indices(len(live))] += 1 / priors[live] + 1e-11 * square.diagonal()
        inverse = lapack.dtrtri(np.linalg.cholesky(square).T, overwrite_c=True)[0]
        draws, shares = np.zeros((2, len(priors)))
        draws[live] = inverse @ (self.gradient[live] @ inverse)
        shares[live] = 1 - np.einsum("ij,ij->i", inverse, inverse) / priors[live]
        return draws, shares.clip(0)

    def residual_variance(self, draws: Array, df: float) -> float:
        total = self.moments.products[-1, -1]
        squares = total - draws @ (2 * self.gradient - self.products @ draws)
        return max(squares, 1e-12 * total, 1e-300) / max(self.moments.n_rows - 1 - df, 1)

    def estimates(self, draws: Array) -> Array:
        slopes, shift = np.zeros(len(self.origin) - 1), self.moments.shift
        ends = np.cumsum([own.size for own in self.components])
        for own, drawn in zip(self.components, np.split(draws, ends[:-1]), strict=True):
            slopes[own.columns] += np.dot(own.directions, drawn)
        return np.r_[self.origin[0] + shift[-1] + shift[1:-1] @ (self.origin[1:] - slopes), slopes]


def shrink(
    batches: Partitions[Batch],
    components: Sequence[Component],
    start: Array,
    is_logistic: bool,
    known: Mapping[Hashable, float] | None,
) -> tuple[Array, dict[Hashable, float]]:
    """The estimates under learnt penalties, and the variances of the components that were kept.

    `start` and `known` are guesses at the estimates and at some variances. If `known` is None,
    there is no penalty.
    """
    groups = np.repeat(np.arange(len(components)), [own.size for own in components])
    traits, kinds = np.unique([own.kind for own in components], axis=0, return_inverse=True)
    _, pooling, least_df = traits[kinds].T
    variances = np.array(
        [_FLAT_VARIANCE if known is None else known.get(c.key, c.kind.start) for c in components]
    )
    most, estimates = _MOST_LOGISTIC_VARIANCE if is_logistic else _FLAT_VARIANCE, start
    n_steps = 1 + _UPDATES * (is_logistic or known is not None)
    for step in range(1, n_steps + 1):
        if is_logistic:
            found = batches.reduce(summarise_likelihood, merge_likelihoods, estimates)
            equations = _Equations(found.moments, components, estimates)
        elif step == 1:
            equations = _Equations(moments_of(batches), components, np.zeros_like(start))
        draws, shares = equations.solve(variances[groups])
        estimates = equations.estimates(draws)
        if known is None or step == n_steps:
            continue
        df = np.bincount(groups, shares) + 1e-12
        unit = 1.0 if is_logistic else equations.residual_variance(draws, df.sum())
        squares = np.bincount(groups, draws**2) / unit
        common = (np.bincount(kinds, squares) / np.bincount(kinds, df))[kinds]
        is_kept = (variances > 0) & ((df >= least_df) | (step <= _UPDATES // 2))
        if step == _UPDATES:  # Pooling lends a variance even to a component that shows no need.
            is_kept &= (least_df == 0) | (squares >= _LEAST_USE * df * variances)
        variances = ((squares + pooling * common) / (df + pooling)).clip(1e-9, most) * is_kept
    return estimates, {c.key: float(v) for c, v in zip(components, variances, strict=True) if v}
