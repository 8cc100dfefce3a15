"""How interesting a rule X -> Y is. Adding a measure takes one function and a line in `MEASURES`.

Definitions follow Tan, Kumar and Srivastava (2004) and Wu, Chen and Han (2010). Each ratio is one
division of two whole numbers, so a confidence of three in four is exactly 0.75.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of
from orebody.patterns.fisher import log_p_values


class RuleCounts(NamedTuple):
    """How many of `n` cases hold both sides of each rule, and each side. The arrays are float64."""

    both: Array
    antecedent: Array
    consequent: Array
    n: float
    n_jobs: int | None = None


def _excess(counts: RuleCounts) -> Array:
    """`n` times the cases beyond those that independent sides would share."""
    return counts.both * counts.n - counts.antecedent * counts.consequent


def _ratio_or_zero(top: Array, bottom: Array) -> Array:
    return np.where(bottom == 0, 0.0, top / bottom)


def _conviction(counts: RuleCounts) -> Array:
    failures = counts.antecedent - counts.both
    expected = counts.antecedent * (counts.n - counts.consequent)
    conviction = expected / (failures * counts.n)
    conviction[(failures == 0) & (counts.both > 0)] = np.inf
    return conviction


def _zhang(counts: RuleCounts) -> Array:
    inside = counts.both * (counts.n - counts.antecedent)
    outside = counts.antecedent * (counts.consequent - counts.both)
    return _ratio_or_zero(inside - outside, np.maximum(inside, outside))


def _either(counts: RuleCounts) -> Array:
    return counts.antecedent + counts.consequent - counts.both


def log_p_value(counts: RuleCounts) -> Array:
    return log_p_values(*counts[:3], counts.n, counts.n_jobs)


MEASURES: dict[str, Callable[[RuleCounts], Array]] = {
    "count": lambda c: c.both.astype(np.int64),
    "support": lambda c: c.both / c.n,
    "confidence": lambda c: c.both / c.antecedent,
    "lift": lambda c: c.both * c.n / (c.antecedent * c.consequent),
    "leverage": lambda c: _excess(c) / (c.n * c.n),
    "conviction": _conviction,
    "p_value": lambda c: np.exp(log_p_value(c)),
    "antecedent_support": lambda c: c.antecedent / c.n,
    "consequent_support": lambda c: c.consequent / c.n,
    "kulczynski": lambda c: (
        c.both * (c.antecedent + c.consequent) / (2 * c.antecedent * c.consequent)
    ),
    "jaccard": lambda c: c.both / _either(c),
    "zhang": _zhang,
    "imbalance_ratio": lambda c: np.abs(c.antecedent - c.consequent) / _either(c),
    "cosine": lambda c: c.both / np.sqrt(c.antecedent * c.consequent),
    "certainty": lambda c: _ratio_or_zero(_excess(c), c.antecedent * (c.n - c.consequent)),
}

STANDARD_MEASURES = ("count", "support", "confidence", "lift", "leverage", "conviction", "p_value")


def measures(names: Iterable[str], counts: RuleCounts) -> list[Array]:
    """Each measure for every rule; NaN where a side that never occurs leaves it undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return [MEASURES[one_of("measure", name, MEASURES)](counts) for name in names]


def measure(name: str, counts: RuleCounts) -> Array:
    return measures([name], counts)[0]
