"""How a model reads a column of any table, and what it imputes there.

Segments, regressions and tables of baskets each extend `Encoding` with their own transform. Checks
and SQL need no more than it holds.
"""

import datetime
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.columns.categories import MISSING, UNSEEN, match_labels
from orebody.tables.cells import FIRST_DAY, LAST_DAY, as_floats
from orebody.tables.source import Source, open_table
from orebody.tables.types.column_format import ColumnFormat

MISSING_LEVEL, OTHER_LEVEL = "(missing)", "(other)"
LEAST_SHARED = 2  # Rows, for a level that nobody asked for; one row's would give that row away.


@dataclass(frozen=True)
class Encoding:
    """A column as floats or, if it has `levels`, as positions among them."""

    name: str
    format: ColumnFormat
    _: KW_ONLY
    levels: Sequence[str] = ()
    exact_text: bool = False
    fill: float | None = None  # The number or position that a missing value is imputed with.
    unseen: int | None = None  # The position of any value that is not listed.

    @property
    def imputed_codes(self) -> dict[int, int]:
        """The positions that replace `MISSING` and `UNSEEN`, where there are any."""
        positions = {MISSING: self.fill, UNSEEN: self.unseen}
        return {mark: int(at) for mark, at in positions.items() if at is not None}

    def read(self, source: Source) -> pl.Series:
        return source.column(self.name, self.format)

    def encode(self, values: pl.Series) -> Array:
        """Floats with NaN where missing, or positions with `MISSING` and `UNSEEN`."""
        if self.levels:
            return match_labels(values, self.levels, self.exact_text)
        return as_floats(values)

    def impute(self, coded: Array) -> Array:
        """Floats or positions, with `fill` and `unseen` put in. `coded` is left as it is."""
        if coded.dtype.kind != "f":
            for mark, position in self.imputed_codes.items():
                coded = np.where(coded == mark, position, coded)
        elif self.fill is not None and (missing := np.isnan(coded)).any():
            return np.where(missing, self.fill, coded)
        return coded

    def fields(self, **keys: str | None) -> dict[str, Any]:
        """For a saved model. `keys` renames some fields, or with None leaves them out."""
        fields = vars(self) | {"format": self.format.to_json()}
        return {key: value for name, value in fields.items() if (key := keys.get(name, name))}


def as_date(days: float) -> datetime.date:
    """The day that an encoded date falls on."""
    whole_days = np.clip(np.floor(days), FIRST_DAY, LAST_DAY)
    return datetime.date(1970, 1, 1) + datetime.timedelta(float(whole_days))


def parse_fill(name: str, value: object, is_time: bool) -> float:
    """A user's fill value for a column of numbers, dates or times, encoded."""
    cell = open_table(pl.DataFrame({name: [str(value)]}))
    number = float(as_floats((cell.as_times if is_time else cell.as_numbers)(name))[0])
    if not math.isfinite(number):
        raise InputError(f"{value!r} cannot fill the missing values of {name!r}; give a value.")
    return number


def spell_level(value: object, levels: Sequence[str], exact_text: bool = False) -> str:
    """A user's value as `levels` spell it or, if it is none of them, as the user did."""
    (code,) = match_labels(pl.Series([str(value)]), levels, exact_text)
    return levels[code] if code >= 0 else str(value)


def pool_rare_levels(counts: Counter[str], least: int, least_pooled: int = 1) -> Counter[str]:
    """The levels with `least` rows, and `OTHER_LEVEL` for the rest if it gets `least_pooled`."""
    kept = Counter({level: n for level, n in counts.items() if n >= least})
    if (n_rare := counts.total() - kept.total()) >= least_pooled:
        kept[OTHER_LEVEL] += n_rare
    return kept


def recoding(old: Iterable[str], new: Iterable[str]) -> Array:
    """Indexed by codes among the `old` levels, this gives codes among the `new` ones."""
    positions = {level: position for position, level in enumerate(new)}
    return np.array([*(positions.get(level, UNSEEN) for level in old), UNSEEN, MISSING], np.int32)
