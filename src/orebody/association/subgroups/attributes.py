"""Columns as small codes, and conditions as ranges of those codes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array, generator
from orebody.columns.categories import MISSING
from orebody.tables.cells import as_floats, as_text

_SAMPLED_VALUES = 20_000
_TAILS = np.array([0.001, 0.0025, 0.005])
_SHARES = np.concatenate([np.linspace(0, 1, 101), _TAILS, 1 - _TAILS])
_DAY = 86_400
_LEAST_STEPS = 30  # Times are cut at whole days, hours, minutes or seconds, if they span so many.


class Attribute(NamedTuple):
    """A column in which each row has a code from 0, or `MISSING`.

    A category's code is its label's place. If it is `ordered`, the labels are ascending cuts, and
    a code counts those that the value has reached.
    """

    name: str
    codes: Array
    labels: Sequence[str]
    ordered: bool = False

    def take(self, rows: Array) -> "Attribute":
        return self._replace(codes=self.codes.take(rows))

    def counts(self) -> Array:
        """The rows that are missing, then those with each code."""
        return np.bincount(self.codes - MISSING, minlength=len(self.labels) + 2)


class Condition(NamedTuple):
    """Holds where the attribute at `column` has a code from `low` to below `high`."""

    column: int
    low: int
    high: int

    def holds(self, attributes: Sequence[Attribute]) -> Array:
        codes = attributes[self.column].codes
        return (codes >= self.low) & (codes < self.high)

    def cut(self, attributes: Sequence[Attribute]) -> int | None:
        """The first code above its cut, if it is a threshold."""
        is_threshold = attributes[self.column].ordered and self.low != MISSING
        return (self.low or self.high) if is_threshold else None

    def text(self, attributes: Sequence[Attribute]) -> str:
        name, _, labels, _ = attributes[self.column]
        if cut := self.cut(attributes):
            return f"{name} {'>=' if self.low else '<'} {labels[cut - 1]}"
        return f"{name} is missing" if self.low == MISSING else f"{name}={labels[self.low]}"


def category_attribute(name: str, codes: Array, labels: Sequence[str]) -> Attribute:
    """A category whose codes are places in `labels`; any below 0 is missing."""
    narrow = np.min_scalar_type(-len(labels) - 2)
    return Attribute(name, np.maximum(codes, MISSING).astype(narrow), labels)


def numeric_attribute(column: pl.Series) -> Attribute:
    """Numbers, dates or times, with a round cut for about every hundredth of the rows."""
    values = as_floats(column)
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) > _SAMPLED_VALUES:
        rows = rows[generator(0, "cuts").integers(len(rows), size=_SAMPLED_VALUES)]
    rows = _landmark_rows(values, rows)
    if column.dtype.is_temporal():
        cuts = _round_times(column.gather(rows))[1:].unique(maintain_order=True)
    else:
        cuts = pl.Series(_roundest_between(values[rows[:-1]], values[rows[1:]]))
    codes = np.searchsorted(as_floats(cuts), values, "right")
    codes = codes.astype(np.min_scalar_type(-len(cuts) - 2))
    codes[missing := np.isnan(values)] = MISSING
    if len(rows) == 2 and ((values == values[rows].take(codes)) | missing).all():
        return Attribute(column.name, codes, as_text(column.gather(rows)).to_list())
    labels = [label.removesuffix(" 00:00:00") for label in as_text(cuts)]
    return Attribute(column.name, codes, labels, ordered=True)


def _landmark_rows(values: Array, rows: Array) -> Array:
    """A row for each quantile's value, ascending. A common value has its neighbours too."""
    _, firsts, counts = np.unique(values[rows], return_index=True, return_counts=True)
    if len(firsts) > len(_SHARES):
        kept = np.searchsorted(counts.cumsum(), _SHARES * len(rows))
        common = np.flatnonzero(counts > len(rows) / 50)
        firsts = firsts[np.unique(np.r_[kept, common - 1, common + 1].clip(0, len(firsts) - 1))]
    return rows[firsts]


def _round_times(times: pl.Series) -> pl.Series:
    if times.dtype == pl.Date or times.is_empty():
        return times
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[getattr(times.dtype, "time_unit", "ns")]
    ticks = times.to_physical()
    span = (ticks[-1] - ticks[0]) / per_second
    seconds = next((step for step in (_DAY, 3600, 60, 1) if span >= _LEAST_STEPS * step), 0)
    if seconds == _DAY and times.dtype == pl.Datetime:
        return times.dt.truncate("1d")  # At midnight in its own zone.
    step = seconds * per_second or 1
    return (ticks // step * step).cast(times.dtype)


def _roundest_between(lows: Array, highs: Array) -> Array:
    """For each pair, the number with the fewest digits above the low one, up to the high one."""
    cuts = highs
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(highs - lows))
        # Only powers of ten above 1 are exact, so smaller steps divide.
        up, down = 10.0 ** np.maximum(power, 0), 10.0 ** np.maximum(-power, 0)
        for step in (1, 5, 10):
            rounded = np.floor(highs * down / (step * up) + 1e-9) * step * up / down + 0.0
            cuts = np.where((lows < rounded) & (rounded <= highs), rounded, cuts)
    return cuts


def list_conditions(
    attributes: Sequence[Attribute], counts: Sequence[Array], shares: Array, min_rows: int
) -> list[Condition]:
    """Those that `min_rows` rows meet: each category, and both sides of a cut at each share."""
    found = []
    for column, (_, codes, labels, ordered) in enumerate(attributes):
        before = np.r_[0, counts[column].cumsum()]  # The rows with a code below MISSING, 0, 1...
        ranges = [(MISSING, 0)]
        if ordered:
            cuts = _cuts_at(counts[column][1:], shares)
            ranges += [side for cut in cuts for side in ((0, cut), (cut, len(labels) + 1))]
        else:
            ranges += [(code, code + 1) for code in range(len(labels))]
        for low, high in ranges:
            if min_rows <= before[high + 1] - before[low + 1] < len(codes):
                found.append(Condition(column, low, high))
    return found


def _cuts_at(counts: Array, shares: Array) -> list[int]:
    """The codes that have most nearly these shares of the rows below them; all, if they are few."""
    cuts = np.flatnonzero(counts)[1:]
    if len(cuts) > len(shares):
        wanted = counts.sum() * shares
        cuts = np.unique(cuts[np.abs(counts.cumsum()[cuts - 1] - wanted[:, None]).argmin(1)])
    return cuts.tolist()


def meeting(conditions: Sequence[Condition], attributes: Sequence[Attribute]) -> Array:
    """Whether each row meets every condition."""
    return np.logical_and.reduce([condition.holds(attributes) for condition in conditions])
