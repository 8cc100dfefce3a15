"""The columns that a segmentation uses, and how each is read from any table."""

import datetime
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.columns.categories import UNSEEN
from orebody.columns.column_names import name_words
from orebody.columns.encoding import Encoding, as_date
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment.prepare.skew import asinh

COMPASS = {"latitude": ("south", "north"), "longitude": ("west", "east")}

_YEAR_WORDS = {"year", "yr", "born", "birth", "built", "founded", "since", "vintage"}


def ordered_numbers(coded: Array) -> Array:
    """Encoded values as floats, NaN where there is no finite one. Levels count as 1, 2, 3..."""
    if coded.dtype.kind != "f":
        return np.where(coded < 0, np.nan, coded + 1.0)
    infinite = np.isinf(coded)
    return np.where(infinite, np.nan, coded) if infinite.any() else coded


def medians(values: Array) -> Array:
    """Each row's median of what is not missing. A lone value among missing ones is not typical."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    ordered, each = np.sort(values, axis=1), np.arange(len(values))
    n = np.count_nonzero(ordered == ordered, axis=1)
    middles = (ordered[each, (n - 1) // 2] + ordered[each, n // 2]) / 2
    return np.where((n > 1) | (n == values.shape[1]), middles, np.nan)


@dataclass(frozen=True)
class NumericFeature(Encoding):
    """An ordered column, placed at `(clip(transform(x), low, high) - centre) * factor`.

    It has `levels` if it is ordinal. With no `fill`, missing values are imputed from similar rows.
    """

    role: str  # number, date, ordinal, latitude or longitude.
    asinh_scale: float | None  # If it is on a log scale.
    low: float  # With `high`, the winsorising bounds.
    high: float
    centre: float
    factor: float
    wraps: bool  # Whether it is a longitude that is counted from 0 to 360, so as to cross 180.

    @property
    def is_date(self) -> bool:
        return self.role == "date"

    @property
    def has_lone_value(self) -> bool:
        """Whether all its values but one agreed. Only then is it capped on one side alone."""
        return math.isinf(self.low) != math.isinf(self.high)

    @property
    def directions(self) -> tuple[str, str]:
        return ("early", "late") if self.is_date else COMPASS.get(self.role, ("low", "high"))

    def transform(self, values: Array) -> Array:
        return asinh(values, self.asinh_scale)

    def coordinate(self, transformed: Array) -> Array:
        return (transformed.clip(self.low, self.high) - self.centre) * self.factor

    def as_given(self, values: Any) -> Any:
        return (values + 180) % 360 - 180 if self.wraps else values

    def text(self, value: float, digits: int = 4) -> str:
        shown = self.shown(value)
        if not isinstance(shown, float):
            return str(shown or "")
        if self.role in COMPASS:
            return f"{abs(shown):.{digits - 1}f}°{self.directions[shown >= 0][0].upper()}"
        return f"{shown:.0f}" if self.is_year(shown) else number(shown, digits)

    def is_year(self, value: float) -> bool:
        """Whether to write `value` as 2008, not as 2,008."""
        return 1700 < value < 2200 and not _YEAR_WORDS.isdisjoint(name_words(self.name))

    def shown(self, value: float) -> float | datetime.date | str | None:
        """One value in the column's own units."""
        if np.isnan(value):
            return None
        if self.levels:
            return self.levels[int(np.clip(value, 1, len(self.levels))) - 1]
        return as_date(value) if self.is_date else float(self.as_given(value))

    def state(self) -> dict[str, Any]:
        return self.fields(exact_text=None, unseen=None)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        low, high, centre, factor = (float(state[n]) for n in ("low", "high", "centre", "factor"))
        scale, fill = (
            None if state[n] is None else float(state[n]) for n in ("asinh_scale", "fill")
        )
        if not np.isfinite([centre, factor, scale or 1]).all() or scale == 0:
            raise ValueError("a numeric feature cannot be scaled")
        format, wraps = ColumnFormat.from_json(state["format"]), bool(state["wraps"])
        name, role, levels = str(state["name"]), str(state["role"]), [*map(str, state["levels"])]
        return cls(
            name, format, role, scale, low, high, centre, factor, wraps, levels=levels, fill=fill
        )


class VectorFeature(NamedTuple):
    """Vectors of length 1, whose distances go by their cosines, each scaled by `weight`."""

    name: str
    width: int
    weight: float


@dataclass(frozen=True)
class CategoryFeature(Encoding):
    """Level `i` sets coordinate `slots[i]` to the `one_hot_scale`; a slot of -1 sets none."""

    slots: list[int]
    one_hot_scale: float

    @property
    def width(self) -> int:
        return max(self.slots) + 1

    def state(self) -> dict[str, Any]:
        unseen = self.imputed_codes.get(UNSEEN, UNSEEN)
        return self.fields(levels="labels", exact_text="exact") | {"unseen": unseen}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        labels, slots = [*map(str, state["labels"])], [*map(int, state["slots"])]
        code = range(len(labels)).index
        fill = None if state["fill"] is None else code(state["fill"])
        unseen = None if state["unseen"] == UNSEEN else code(state["unseen"])
        if len(slots) != len(labels) or min(slots) < -1 or max(slots) >= len(slots):
            raise ValueError("a category's slots do not match its labels")
        format, scale = ColumnFormat.from_json(state["format"]), float(state["one_hot_scale"])
        name, exact = str(state["name"]), bool(state["exact"])
        return cls(
            name, format, slots, scale, levels=labels, exact_text=exact, fill=fill, unseen=unseen
        )


class Cells(NamedTuple):
    """A table's used columns, one to a row of each array."""

    numbers: Array  # float64 in the original units, NaN if missing.
    transformed: Array  # The same on their own scales, not winsorised; then vectors' dimensions.
    codes: Array  # int32 positions among a category's labels, or MISSING or UNSEEN.

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> Self:
        return type(self)(*(array.take(rows, axis=1) for array in self))
