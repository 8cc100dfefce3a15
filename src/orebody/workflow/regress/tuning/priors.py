"""The prior on each term's coefficients, and the penalty that it becomes once its size is known.

Every prior is scaled so that a variance of 1 gives effects of about 1. The figures were set on two
thirds of the scoreboard's prediction and outcomes sets, whose mean scores hardly change near them.
"""

import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.shrinkage import Component, Hyperprior
from orebody.workflow.regress.terms import Factor, Term
from orebody.workflow.regress.variables import Input

_MAIN = Hyperprior(start=0.1, pooling=2.0, least_df=0.0)
_BEND = Hyperprior(start=0.1, pooling=0.5, least_df=0.3)
_PAIR = Hyperprior(start=0.03, pooling=0.0, least_df=0.5)
_LENGTH = 0.5  # Of a curve's correlation, as a share of its knots.
_ROUGHNESS = 0.02  # The share of a curve's variance that may come in steps.
_LEAST_VARIANCE = 1e-9


@functools.cache
def _smooth_directions(count: int, is_cyclic: bool) -> Array:
    """A Matérn prior over evenly spaced knots, less its constant part."""
    places = np.arange(count) / (count if is_cyclic else count - 1)
    apart = np.abs(places[:, None] - places)
    apart = (np.sin(np.pi * apart) if is_cyclic else apart) / _LENGTH
    covariance = (1 + 3**0.5 * apart) * np.exp(-(3**0.5) * apart) + _ROUGHNESS * np.exp(-apart)
    centring = np.eye(count) - 1 / count
    sizes, vectors = np.linalg.eigh(centring @ covariance @ centring)
    return vectors[:, 1:] * np.sqrt(sizes[1:] * count / sizes.sum())


def _directions(factor: Factor) -> Array:
    if factor.width == 1:
        return np.ones((1, 1))
    if factor.basis == "curve":
        return _smooth_directions(factor.width, bool(factor.period))
    return np.linalg.eigh(np.eye(factor.width) - 1 / factor.width)[1][:, 1:]


def straight(term: Term) -> Term:
    """The line that a curve bends away from."""
    return Term.of(Factor.plain(term.factors[0].input))


def components(terms: Sequence[Term], spreads: Mapping[Input, float]) -> Iterator[Component]:
    """The priors, each under its term. A curve has a second one, under its `straight` line.

    `spreads` are the inputs' scales.
    """
    start = 0
    for term in terms:
        columns, factor = slice(start, start + term.width), term.factors[0]
        start += term.width
        if len(term.factors) > 1:
            yield Component(term, _PAIR, columns, np.kron(*map(_directions, term.factors)))
        elif factor.basis == "curve":
            if not factor.period:
                values = factor.input.values(np.array(factor.knots))
                line = (values - values.mean()) / spreads[factor.input]
                yield Component(straight(term), _MAIN, columns, line[:, None])
            yield Component(term, _BEND, columns, _directions(factor))
        else:
            scale = 1 / spreads[factor.input] if factor.basis == "power" else 2**0.5
            yield Component(term, _MAIN, columns, np.array(scale))


def penalty_matrix(
    terms: Sequence[Term], spreads: Mapping[Input, float], variances: Mapping[Hashable, float]
) -> Array:
    """The inverse of the slopes' prior covariance."""
    width = sum(term.width for term in terms)
    penalty, covariances = np.zeros((width, width)), dict[tuple[int, int], Array]()
    for key, _, columns, directions in components(terms, spreads):
        variance, span = variances.get(key, _LEAST_VARIANCE), (columns.start, columns.stop)
        if directions.ndim:
            covariances[span] = covariances.get(span, 0) + variance * directions @ directions.T
        else:
            np.fill_diagonal(penalty[columns, columns], 1 / (variance * directions**2))
    for span, own in covariances.items():
        # Directions that the prior leaves out get a variance too small to matter.
        slack = 1e-6 * min(own.diagonal().mean(), 1.0) * np.eye(len(own))
        penalty[slice(*span), slice(*span)] = np.linalg.inv(own + slack)
    return (penalty + penalty.T) / 2
