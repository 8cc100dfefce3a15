"""The columns that a segmentation uses, and how each is read from any table."""

import dataclasses
import datetime
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.tables.cells import FIRST_DAY, LAST_DAY, as_floats
from orebody.tables.encoding.column_names import name_words
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment.skew import tamed, untamed

_EPOCH = datetime.date(1970, 1, 1)
_YEAR_WORDS = {"year", "yr", "born", "birth", "built", "founded", "since", "vintage"}


def finite_floats(values: pl.Series) -> Array:
    """`as_floats`, with infinite values as gaps."""
    floats = as_floats(values)
    infinite = np.isinf(floats)
    return np.where(infinite, np.nan, floats) if infinite.any() else floats


@dataclass(frozen=True)
class Amount:
    """A number or a date. Its coordinate is `(clip(tamed(x), low, high) - centre) * factor`."""

    name: str
    format: ColumnFormat
    is_date: bool
    knee: float | None  # Of the log scale, if it has one.
    low: float
    high: float
    centre: float
    factor: float
    fill: float | None  # What the user wants in gaps; otherwise they follow similar rows.

    def tamed(self, values: Array) -> Array:
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        return tamed(values, self.knee)

    def untamed(self, value: float) -> float:
        return float(untamed(np.array(value), self.knee))

    def text(self, value: float, digits: int = 4) -> str:
        shown = self.shown(value)
        if not isinstance(shown, float):
            return str(shown or "")
        return f"{shown:.0f}" if self.is_year(shown) else number(shown, digits)

    def is_year(self, value: float) -> bool:
        """Whether to write `value` as 2008, not as 2,008."""
        return 1700 < value < 2200 and not _YEAR_WORDS.isdisjoint(name_words(self.name))

    def shown(self, value: float) -> float | datetime.date | None:
        """One value in the column's own units."""
        if np.isnan(value):
            return None
        if not self.is_date:
            return float(value)
        return _EPOCH + datetime.timedelta(np.floor(value).clip(FIRST_DAY, LAST_DAY))


@dataclass(frozen=True)
class Category:
    """A category. Label `i` sets coordinate `slots[i]` to `height`; a slot of -1 sets none."""

    name: str
    format: ColumnFormat
    labels: list[str]
    exact: bool
    slots: list[int]
    height: float
    fill: int | None

    @property
    def width(self) -> int:
        return max(self.slots) + 1


def feature_state(feature: Amount | Category) -> dict[str, Any]:
    return {**dataclasses.asdict(feature), "format": feature.format.to_json()}


def amount_from_state(state: dict[str, Any]) -> Amount:
    reals = {name: float(state[name]) for name in ("low", "high", "centre", "factor")}
    knee, fill = (None if state[name] is None else float(state[name]) for name in ("knee", "fill"))
    if not np.isfinite([reals["centre"], reals["factor"], knee or 1]).all() or knee == 0:
        raise ValueError("an amount cannot be scaled")
    format = ColumnFormat.from_json(state["format"])
    return Amount(str(state["name"]), format, bool(state["is_date"]), knee, fill=fill, **reals)


def category_from_state(state: dict[str, Any]) -> Category:
    labels, slots = [*map(str, state["labels"])], [*map(int, state["slots"])]
    fill = None if state["fill"] is None else range(len(labels)).index(state["fill"])
    if len(slots) != len(labels) or min(slots) < -1 or max(slots) >= len(slots):
        raise ValueError("a category's slots do not match its labels")
    format, height = ColumnFormat.from_json(state["format"]), float(state["height"])
    return Category(str(state["name"]), format, labels, bool(state["exact"]), slots, height, fill)


class Cells(NamedTuple):
    """A table's used columns, one to a row of each array."""

    amounts: Array  # float64 in the original units, NaN for a gap.
    tamed: Array  # The same on each column's own scale, not yet capped.
    codes: Array  # int32 positions among a category's labels, or MISSING or UNSEEN.

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> Self:
        return type(self)(*(array.take(rows, axis=1) for array in self))
