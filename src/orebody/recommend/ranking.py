"""The second stage of recommending: a conditional logit (McFadden, 1974) reorders a shortlist.

It weighs a few features of each candidate, and its weights are shrunk towards usual ones. Two last
weights, of a second logit, correct the chance that the answer is on the shortlist at all.
"""

import numpy as np

from orebody._base.arrays import Array

_PENALTY = 3.0  # A normal prior on each weight. From 1 to 10, the scoreboard does not move.
_MOST_STEPS = 20
_TOLERANCE = 0.5  # Of the log likelihood: the gain expected of fitting one weight to noise.


def usual_weights(features: dict[str, float]) -> Array:
    return np.array([*features.values(), 1.0, 0.0])


def _on_or_off(shares: Array) -> tuple[Array, Array]:
    """The features of two candidates, the shortlist and all the rest; and which of them exist."""
    on = shares.sum(axis=1)
    both = np.stack([on, 1 - on], axis=1).clip(1e-6)
    return np.stack([np.log(both), np.ones_like(both) * [True, False]]), both > 1e-6


def _softmax(features: Array, present: Array, weights: Array) -> Array:
    # Unlike a matrix product, this rounds a query alike however many others are beside it.
    logits = np.where(present, np.float32(0), np.float32(-1e30))
    for feature, weight in zip(features, weights.astype(np.float32), strict=True):
        logits += weight * feature
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def reranked(shares: Array, features: Array, weights: Array, n: int) -> tuple[Array, Array]:
    """The places of each query's best `n` candidates, and their probabilities.

    `features` is by feature, query and candidate. The candidates that it covers divide their
    shares afresh, and any others follow in their first order.
    """
    head, tail = np.hsplit(shares, [features.shape[2]])
    on, off = np.hsplit(_softmax(*_on_or_off(head), weights[-2:]), 2)
    tail = tail * off / (1 - head.sum(axis=1, keepdims=True)).clip(1e-6)
    head = on * _softmax(features, head > 0, weights[:-2])
    scores = np.hstack([head, np.minimum(tail, head.min(axis=1, keepdims=True))])
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    return order, np.take_along_axis(scores, order, axis=1)


def fit_weights(
    shares: Array, features: Array, right: Array, case_weights: Array, usual: Array
) -> Array:
    """The likeliest weights, given which candidates were `right`."""
    listed = right.any(axis=1)
    sides = np.stack([listed, ~listed], axis=1)
    coverage = _newton(*_on_or_off(shares), sides, case_weights, usual[-2:])
    return np.append(_newton(features, shares > 0, right, case_weights, usual[:-2]), coverage)


def _newton(
    features: Array, present: Array, right: Array, case_weights: Array, usual: Array
) -> Array:
    cases = np.flatnonzero((right & present).any(axis=1))
    features, present = features.take(cases, axis=1), present[cases]
    wanted = right[cases] / right[cases].sum(axis=1, keepdims=True, dtype=np.float32)
    case_weights = case_weights[cases, None].astype(np.float32)
    flat = features.reshape(len(features), -1)

    def fit_of(weights: Array) -> tuple[float, Array]:
        chances = _softmax(features, present, weights)
        likelihood = (case_weights * wanted * np.log(chances + 1e-30)).sum(dtype=np.float64)
        return likelihood - _PENALTY / 2 * ((weights - usual) ** 2).sum(), chances

    weights = usual
    fit, chances = fit_of(weights)
    for _ in range(_MOST_STEPS):
        gradient = flat @ (case_weights * (wanted - chances)).ravel()
        gradient = gradient - _PENALTY * (weights - usual)
        spread = features - np.einsum("fqc,qc->fq", features, chances)[:, :, None]
        spread *= np.sqrt(case_weights * chances)
        spread = spread.reshape(flat.shape)
        step = np.linalg.solve(spread @ spread.T + _PENALTY * np.eye(len(flat)), gradient)
        if gradient @ step / 2 < _TOLERANCE:
            break
        while (trial := fit_of(weights + step))[0] < fit:
            step /= 2
        weights, (fit, chances) = weights + step, trial
    return weights
