"""Comparing counts from a new table with those of the fit.

Every comparison is of two shares. One differs if the G-test says so, allowing for the number of
comparisons, and if the difference is large enough to matter.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, number, percent
from orebody.columns.encoding import Encoding, as_date
from orebody.workflow.check.baseline import (
    FIRST_CUT,
    FIRST_LABEL,
    MISSING,
    STRANGE,
    ZERO,
    ColumnBaseline,
    ColumnCounts,
)

_FALSE_ALARMS = 0.01  # At most, in checks of fresh rows from the same population.
_LEAST_EFFECT = 0.2  # A small one by Cohen's h: 0% against 1%, 10% against 17%, 50% against 60%.
_DEVIATIONS_IN_CUTS = 3.29  # Of a normal law, from its 5% point to its 95% point.
_OTHER_UNIT = 2.0  # The least ratio of means to be called a change of scale. Kilograms to pounds.


class Problem(NamedTuple):
    column: str
    problem: str
    detail: str


class Change(NamedTuple):
    """One share, at a `place` among those compared."""

    place: int
    before: str
    now: str
    has_risen: bool


class Comparison:
    """Of `n_shares` shares in all."""

    def __init__(self, n_shares: int) -> None:
        self._critical = 2 * math.log(2 * max(n_shares, 1) / _FALSE_ALARMS)  # Chernoff's bound.

    def changes(
        self, before: Array, n_before: int, now: Array, n_now: int, least: float = _LEAST_EFFECT
    ) -> list[Change]:
        """The counts whose shares differ, the largest change first."""
        if min(n_before, n_now) <= 0:
            return []
        seen = np.array([[before, n_before - before], [now, n_now - now]], np.float64).clip(0)
        expected = seen.sum(0) * seen.sum(1, keepdims=True) / (n_before + n_now)
        with np.errstate(all="ignore"):
            statistics = 2 * np.nansum(seen * np.log(seen / expected), (0, 1))
        shares = seen[:, 0] / seen.sum(1)
        effects = 2 * np.abs(np.diff(np.arcsin(np.sqrt(shares)), axis=0)[0])
        places = np.flatnonzero((statistics > self._critical) & (effects >= least))
        places = places[np.argsort(-effects[places], kind="stable")]
        return [
            Change(at, percent(was), percent(share), share > was)
            for at, was, share in zip(places.tolist(), *shares[:, places].tolist(), strict=True)
        ]

    def sizes(self, names: Sequence[str], before: Array, now: Array) -> Iterator[Problem]:
        for place, was, share, _ in self.changes(before, before.sum(), now, now.sum()):
            detail = f"{names[place]!r} holds {share} of the rows, against {was} when fitted."
            yield Problem("cluster", "size", detail)

    def column(
        self, column: Encoding, fitted: ColumnBaseline, n_fitted: int, new: ColumnCounts, n_new: int
    ) -> Iterator[Problem]:
        before, now = fitted.counts, new.counts
        for _, was, share, _ in self.changes(before[[MISSING]], n_fitted, now[[MISSING]], n_new):
            detail = f"It is missing in {share} of the rows, against {was} when fitted."
            yield Problem(column.name, "missing", detail)
        n_fitted, n_new = n_fitted - before[MISSING], n_new - now[MISSING]
        compare = self.categories if column.levels else self._numbers
        if problem := compare(column, fitted, n_fitted, new, n_new):
            yield Problem(column.name, *problem)

    def categories(
        self, column: Encoding, fitted: ColumnBaseline, n_fitted: int, new: ColumnCounts, n_new: int
    ) -> tuple[str, str] | None:
        before, now = fitted.counts, new.counts
        strange = self.changes(before[[STRANGE]], n_fitted, now[[STRANGE]], n_new, 0)
        for _, was, share, has_risen in strange:
            if has_risen:
                rows = f"{counted(now[STRANGE], 'row')} ({share}, against {was} when fitted)"
                return "categories", f"It has values that the model does not know in {rows}."
        known = slice(FIRST_LABEL, len(before))
        for at, was, share, _ in self.changes(before[known], n_fitted, now[known], n_new):
            label = column.levels[at]
            return "categories", f"{label!r} is {share} of its values, against {was} when fitted."
        return None

    def _numbers(
        self, column: Encoding, fitted: ColumnBaseline, n_fitted: int, new: ColumnCounts, n_new: int
    ) -> tuple[str, str] | None:
        before, now = fitted.counts, new.counts
        n_before, n_now = n_fitted - before[ZERO], n_new - now[ZERO]
        n_now *= n_now > 1  # The mean would give a lone value away.
        strange = self.changes(before[[STRANGE]], n_before, now[[STRANGE]], n_now, 0)
        moved = self.changes(before[FIRST_CUT:], n_before, now[FIRST_CUT:], n_now)
        mean = new.total / max(n_new, 1)
        if (strange or moved) and column.format.type in ("date", "datetime"):
            return "dates", _describe_dates(fitted, mean)
        means = f"Its mean is {number(mean, 3)}, against {number(fitted.mean, 3)} when fitted"
        ratio = mean / fitted.mean if moved and fitted.mean > 0 < fitted.edges[1] else 1
        if ratio > 0 and max(ratio, 1 / ratio) >= _OTHER_UNIT:
            times = f"{number(max(ratio, 1 / ratio), 2)} times as "
            times += "large" if ratio > 1 else "small"
            return "scale", f"{means}: {times}. Has its unit changed?"
        if strange:
            low, high = (number(edge) for edge in fitted.edges[[0, -1]])
            rows = f"{counted(now[STRANGE], 'row')} ({strange[0].now})"
            return "range", f"It is outside the fitted range, {low} to {high}, in {rows}. {means}."
        for _, was, share, _ in self.changes(before[[ZERO]], n_fitted, now[[ZERO]], n_new):
            return "values", f"It is 0 in {share} of its rows, against {was} when fitted."
        if moved and _is_material(moved, fitted, mean):
            at, was, share, _ = moved[0]
            shift = f"{share} of its values are below {number(fitted.edges[1 + at], 6)}"
            return "values", f"{means}; {shift}, where {was} were."
        return None


def _is_material(moved: Sequence[Change], fitted: ColumnBaseline, mean: float) -> bool:
    """Where values crowd, a slight drift moves many past a cut. So the mean must also move by a
    small effect of Cohen's, or else the spread must change, which moves shares both ways."""
    deviation = (fitted.edges[-2] - fitted.edges[1]) / _DEVIATIONS_IN_CUTS
    has_shifted = abs(mean - fitted.mean) >= _LEAST_EFFECT * deviation
    return has_shifted or len({change.has_risen for change in moved}) > 1


def _describe_dates(fitted: ColumnBaseline, mean: float) -> str:
    before, now = as_date(fitted.mean), as_date(mean)
    return (
        f"Its dates centre on {now}, against {before} when fitted. The model compares them with "
        "fixed days, so its answers drift as time passes. Fit it on the days since each date."
    )
