"""How well predictions met the actual values, from sums that parts of the rows add up to."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from orebody._base.arrays import Array

BINS = 8

_MOST_SCORES = 1 << 17
_STEPS = 2048  # To a unit of log odds. Rows tied by so fine a grid move an AUC by about 1e-7.


class Errors(NamedTuple):
    """Predictions of a number. The last four are weighted sums."""

    n_rows: int
    weight: float
    mean: float
    about_mean: float
    squares: float
    sizes: float
    covered: float

    @classmethod
    def of(
        cls, actual: Array, predicted: Array, weights: Array | None, covered: Array | float = np.nan
    ) -> "Errors":
        def total(values: Array | float) -> float:
            return float(np.sum(values if weights is None else weights * values))

        weight, errors = total(np.ones(len(actual))), np.abs(actual - predicted)
        mean = total(actual) / (weight or 1)
        sums = map(total, ((actual - mean) ** 2, errors**2, errors, covered))
        return cls(len(actual), weight, mean, *sums)

    @classmethod
    def merge(cls, parts: list["Errors"]) -> "Errors":
        n_rows, weights, means, within, *sums = np.array(parts).T
        mean = weights @ means / (weights.sum() or 1)
        about_mean = within.sum() + weights @ (means - mean) ** 2
        return cls(int(n_rows.sum()), weights.sum(), mean, about_mean, *map(math.fsum, sums))

    @np.errstate(all="ignore")
    def figures(self) -> dict[str, float]:
        """NaN marks what these rows cannot tell."""
        squares, sizes, covered = np.divide(self[-3:], self.weight).tolist()
        r_squared = float(1 - self.squares / self.about_mean) if self.about_mean else math.nan
        errors = {"rmse": math.sqrt(squares), "mae": sizes, "coverage": covered}
        return {"rows": self.n_rows, "r_squared": r_squared, **errors}


class Ranking(NamedTuple):
    """Predictions of an event: rising log odds, with the weight of events and of others at each."""

    n_rows: int
    losses: float
    log_odds: Array
    events: Array
    others: Array

    @classmethod
    def of(cls, actual: Array, log_odds: Array, weights: Array | None) -> "Ranking":
        weights = np.ones(len(actual)) if weights is None else weights
        losses = float(np.sum(weights * -special.log_expit(np.where(actual, log_odds, -log_odds))))
        by_score = _by_score(log_odds, weights * actual, weights * (1 - actual))
        return cls(len(actual), losses, *by_score)

    @classmethod
    def merge(cls, parts: list["Ranking"]) -> "Ranking":
        n_rows, losses, *columns = zip(*parts, strict=True)
        return cls(sum(n_rows), math.fsum(losses), *_by_score(*map(np.concatenate, columns)))

    @np.errstate(all="ignore")
    def figures(self) -> dict[str, float]:
        """NaN marks what these rows cannot tell."""
        events, others = self.events.sum(), self.others.sum()
        ordered = np.sum(self.events * (self.others.cumsum() - self.others / 2))
        auc, log_loss = ordered / (events * others), self.losses / (events + others)
        return {"rows": self.n_rows, "auc": float(auc), "log_loss": float(log_loss)}

    def bands(self, count: int) -> tuple[Array, Array, Array]:
        """For bands of rising probability: their weight, mean probability and rate of events."""
        sizes = self.events + self.others
        band = ((sizes.cumsum() - sizes / 2) / sizes.sum() * count).astype(np.intp)
        totals = (sizes, sizes * special.expit(self.log_odds), self.events)
        weight, expected, found = (np.bincount(band, own)[np.unique(band)] for own in totals)
        return weight, expected / weight, found / weight


def _by_score(log_odds: Array, events: Array, others: Array) -> tuple[Array, Array, Array]:
    if len(log_odds) <= _MOST_SCORES:
        scores, places = np.unique(log_odds, return_inverse=True)
    else:
        half = _MOST_SCORES // 2
        scores = np.arange(-half, half) / _STEPS
        places = half + np.rint(log_odds * _STEPS).clip(-half, half - 1).astype(np.intp)
    events, others = (np.bincount(places, own, len(scores)) for own in (events, others))
    used = events + others > 0
    return scores[used], events[used], others[used]


def binned(values: Array) -> Array:
    """Each value's bin, of up to `BINS` with about equal rows. Equal values stay together."""
    ordered = np.sort(values)
    edges = ordered[np.arange(1, BINS) * len(values) // BINS]
    # Where many rows have the least value, the edge is the next value.
    second = ordered[min(np.searchsorted(ordered, ordered[0], "right"), len(values) - 1)]
    edges = np.unique(np.maximum(edges, second))
    return (np.searchsorted(edges, values, "right") * (BINS - 1) // len(edges)).astype(np.uint8)


def score_residuals(
    y: Array, fitted: Array, weights: Array, is_logistic: bool
) -> tuple[Array, Array]:
    """Each row's pull on its `fitted` linear predictor, and the pull's expected square."""
    if is_logistic:
        shares = special.expit(fitted)
        return weights * (y - shares), weights * shares * (1 - shares) + 1e-12
    variance = np.mean(weights * (y - fitted) ** 2) or 1.0
    return weights * (y - fitted) / variance, weights / variance


def natural_limits(y: Array) -> tuple[float, float]:
    """What a target with these values cannot pass: zero, or an end that many rows sit on."""
    low, high, many = float(y.min()), float(y.max()), max(5, len(y) / 100)
    # At a real limit rows pile up, where the tail of a rounded quantity thins out.
    counts = np.unique(y, return_counts=True)[1]
    if not (len(counts) > 1 and counts[0] > max(many, counts[1])):
        low = 0.0 if low >= 0 else -math.inf
    return low, high if len(counts) > 1 and counts[-1] > max(many, counts[-2]) else math.inf


def merge_scores(parts: list[Any]) -> Errors | Ranking:
    return parts[0] if len(parts) == 1 else parts[0].merge(parts)
