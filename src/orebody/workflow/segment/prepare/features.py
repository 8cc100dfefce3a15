"""The columns that a segmentation uses, and how each is read from any table."""

import dataclasses
import datetime
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.columns.categories import UNSEEN, match_labels
from orebody.columns.column_names import name_words
from orebody.tables.cells import FIRST_DAY, LAST_DAY, as_floats
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment.prepare.skew import asinh

OTHER = "(other)"
COMPASS = {"latitude": ("south", "north"), "longitude": ("west", "east")}

_EPOCH = datetime.date(1970, 1, 1)
_YEAR_WORDS = {"year", "yr", "born", "birth", "built", "founded", "since", "vintage"}


def finite_floats(values: pl.Series) -> Array:
    """`as_floats`, with infinite values as missing."""
    floats = as_floats(values)
    infinite = np.isinf(floats)
    return np.where(infinite, np.nan, floats) if infinite.any() else floats


def medians(values: Array) -> Array:
    """Each row's median of what is not missing. A lone value among missing ones is not typical."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    ordered, each = np.sort(values, axis=1), np.arange(len(values))
    n = np.count_nonzero(ordered == ordered, axis=1)
    middles = (ordered[each, (n - 1) // 2] + ordered[each, n // 2]) / 2
    return np.where((n > 1) | (n == values.shape[1]), middles, np.nan)


def level_numbers(values: pl.Series, levels: list[str]) -> Array:
    """Each value's place among the levels, from 1; NaN if it has none."""
    codes = match_labels(values, levels)
    return np.where(codes < 0, np.nan, codes + 1.0)


@dataclass(frozen=True)
class NumericFeature:
    """An ordered column, placed at `(clip(transform(x), low, high) - centre) * factor`."""

    name: str
    format: ColumnFormat
    role: str  # number, date, ordinal, latitude or longitude.
    asinh_scale: float | None  # If it is on a log scale.
    low: float  # With `high`, the winsorising bounds.
    high: float
    centre: float
    factor: float
    fill: float | None  # What the user wants imputed; otherwise similar rows decide.
    levels: list[str]  # If it is ordinal: its values, which count as 1, 2, 3...
    wraps: bool  # Whether it is a longitude that is counted from 0 to 360, so as to cross 180.

    @property
    def is_date(self) -> bool:
        return self.role == "date"

    @property
    def directions(self) -> tuple[str, str]:
        return ("early", "late") if self.is_date else COMPASS.get(self.role, ("low", "high"))

    def encode(self, values: pl.Series) -> Array:
        return level_numbers(values, self.levels) if self.levels else finite_floats(values)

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
        if not self.is_date:
            return float(self.as_given(value))
        return _EPOCH + datetime.timedelta(np.floor(value).clip(FIRST_DAY, LAST_DAY))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        reals = {name: float(state[name]) for name in ("low", "high", "centre", "factor")}
        scale, fill = (
            None if state[n] is None else float(state[n]) for n in ("asinh_scale", "fill")
        )
        if not np.isfinite([reals["centre"], reals["factor"], scale or 1]).all() or scale == 0:
            raise ValueError("a numeric feature cannot be scaled")
        format, wraps = ColumnFormat.from_json(state["format"]), bool(state["wraps"])
        name, role, levels = str(state["name"]), str(state["role"]), [*map(str, state["levels"])]
        return cls(name, format, role, scale, fill=fill, levels=levels, wraps=wraps, **reals)


class VectorFeature(NamedTuple):
    """Vectors of length 1, whose distances go by their cosines, each scaled by `weight`."""

    name: str
    width: int
    weight: float


@dataclass(frozen=True)
class CategoryFeature:
    """Label `i` sets coordinate `slots[i]` to the `one_hot_scale`; a slot of -1 sets none."""

    name: str
    format: ColumnFormat
    labels: list[str]
    exact: bool
    slots: list[int]
    one_hot_scale: float
    fill: int | None
    unseen: int  # The code of any other value: the label `OTHER` if there is one, or `UNSEEN`.

    @property
    def width(self) -> int:
        return max(self.slots) + 1

    def encode(self, values: pl.Series) -> Array:
        codes = match_labels(values, self.labels, self.exact)
        return np.where(codes == UNSEEN, self.unseen, codes)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        labels, slots = [*map(str, state["labels"])], [*map(int, state["slots"])]
        code = range(len(labels)).index
        fill = None if state["fill"] is None else code(state["fill"])
        unseen = UNSEEN if state["unseen"] == UNSEEN else code(state["unseen"])
        if len(slots) != len(labels) or min(slots) < -1 or max(slots) >= len(slots):
            raise ValueError("a category's slots do not match its labels")
        format, scale = ColumnFormat.from_json(state["format"]), float(state["one_hot_scale"])
        name, exact = str(state["name"]), bool(state["exact"])
        return cls(name, format, labels, exact, slots, scale, fill, unseen)


def feature_state(feature: NumericFeature | CategoryFeature) -> dict[str, Any]:
    return {**dataclasses.asdict(feature), "format": feature.format.to_json()}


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
