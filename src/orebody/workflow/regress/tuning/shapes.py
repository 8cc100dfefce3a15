"""What the spread of a column's values suggests for it: a logarithm, knots, or a cycle."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orebody._base.arrays import Array
from orebody.columns.column_names import name_words
from orebody.workflow.regress.terms import Factor
from orebody.workflow.regress.variables import Input

_LONG_TAIL = 1.0  # The skewness that is usually called high (Bulmer, 1979).
_MOST_KNOTS = 24  # One for each hour of a day.
_MOST_KNOTS_IN_ALL = 1_000
_CYCLE_WORDS = {"hour": 24, "hr": 24, "month": 12, "mnth": 12, "mo": 12, "weekday": 7, "dow": 7}
_DATE_KNOTS = {365.2425: 12, 7.0: 7, 1.0: 24}


def knot_count(n_rows: int, n_numbers: int) -> int:
    """Enough for any curve that so many rows could show; the penalty does the smoothing."""
    wanted = min(max(5, 1.5 * n_rows ** (1 / 3)), _MOST_KNOTS)
    return int(min(wanted, max(3, _MOST_KNOTS_IN_ALL / max(n_numbers, 1))))


def _skewness(values: Array) -> float:
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1.0
    squares = centred * centred
    return float(np.mean(squares * centred) / (squares.mean() ** 1.5 or 1))


def log_offset(values: Array, least: float) -> float | None:
    """What to add before a logarithm, given the `least` value: nothing or, if there are zeros or
    that would overcorrect the skew, the median to one digit. None if there is no logarithm."""
    if least < 0 or not (values > 0).any():
        return None
    median = float(f"{np.median(values[values > 0]):.0e}")
    return 0.0 if least > 0 and _skewness(np.log(values)) > -_LONG_TAIL / 2 else median


class Distribution:
    """The values that some rows have in a numeric input."""

    def __init__(self, column: Input, coded: Array) -> None:
        assert column.bounds is not None
        present = np.sort(coded[~np.isnan(coded)])
        self.column, self.bounds = column, column.bounds
        self.sorted = present if len(present) else np.array(column.bounds)
        starts = np.flatnonzero(np.r_[True, np.diff(self.sorted) > 0])
        self.distinct = self.sorted[starts]
        # Halfway between the ranks among rows and among distinct values, so ties waste few knots.
        self.ranks = starts / len(self.sorted) + np.linspace(0, 1, len(starts))
        self.cycles = self._cycles()
        self.logged = self._logged()

    def _logged(self) -> Input | None:
        """The input as a logarithm, if it has a long right tail."""
        column = self.column
        if column.kind == "date" or column.log_offset is not None or self.cycles:
            return None
        if len(self.distinct) < 4 or _skewness(self.sorted) < _LONG_TAIL:
            return None
        offset = log_offset(self.sorted, self.bounds[0])
        return None if offset is None else replace(column, log_offset=offset)

    def _cycles(self) -> list[Factor]:
        """A curve around each period that the input's kind or name suggests, and that it fills."""
        column, first, span = self.column, self.distinct[0], np.ptp(self.distinct)

        def cycle(period: float, count: int, start: float = 0) -> Factor:
            knots = start + np.round(np.arange(count) * period / count, 4)
            return Factor(column, "curve", knots=tuple(knots.tolist()), period=float(period))

        if column.kind == "date":
            days = self.distinct + column.origin
            own = [cycle(period, n) for period, n in _DATE_KNOTS.items() if span > 1.5 * period]
            return [factor for factor in own if np.ptp(days % factor.period) > 0]
        named = (_CYCLE_WORDS.get(word, 0) for word in name_words(column.name))
        period = 24 if column.kind == "time" else max(named, default=0)
        fills = 0 <= first <= 1 and 0.75 * period <= span < period
        return [cycle(period, period, math.floor(first))] if fills else []

    def curve(self, column: Input, count: int) -> Factor:
        """A curve with up to `count` knots, which are rounded so as to be no row's own values."""
        inner = self.distinct[1:-1]
        if len(self.distinct) > count:
            wanted = np.linspace(0, self.ranks[-1], count)[1:-1]
            inner = self.distinct[np.searchsorted(self.ranks, wanted)]
        edges = np.unique([*self._supported(inner), *self.bounds])
        room = np.minimum(np.diff(edges)[:-1], np.diff(edges)[1:]) / 2
        decimals = (-np.floor(np.log10(room))).astype(int).tolist()
        knots = np.unique([*self.bounds, *map(round, edges[1:-1].tolist(), decimals)])
        knots = knots[np.r_[True, np.diff(column.values(knots)) > 0]]
        return Factor(column, "curve", knots=tuple(knots.tolist()))

    def _supported(self, knots: Array) -> Iterator[float]:
        """The knots with rows enough on each side, so that no bend follows a row or two."""
        n_rows = len(self.sorted)
        least = max(5, 2 * n_rows ** (1 / 3))
        passed = np.searchsorted(self.sorted, self.distinct[0], "right")
        for knot, rank in zip(knots, np.searchsorted(self.sorted, knots, "right"), strict=True):
            if rank - passed >= least and n_rows - rank >= least:
                passed = rank
                yield knot
