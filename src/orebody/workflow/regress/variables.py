"""A regression's inputs and its target: how each column is read, filled and transformed."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import number
from orebody.columns.categories import MISSING, UNSEEN, match_labels
from orebody.columns.encoding import Encoding
from orebody.columns.outcomes import read_quantities
from orebody.tables.source import Source

KINDS = ("number", "category", "date", "duration", "time")


def kind_of(dtype: pl.DataType) -> str:
    """What a column of this type is to a regression."""
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "time" if dtype == pl.Time else "duration" if dtype == pl.Duration else "date"
    return "category"


def _label(name: str, log_offset: float | None) -> str:
    if log_offset is None:
        return name
    return f"log({name} + {number(log_offset)})" if log_offset else f"log({name})"


@dataclass(frozen=True)
class Input(Encoding):
    """A column of the table, as terms see it.

    A number is counted from `origin`, imputed, kept within `bounds`, and then logged after adding
    `log_offset`. A category's `fill` and `unseen` may be one past its last level, which is no level
    at all. Without them, a row with such a value cannot be used.
    """

    kind: str
    origin: float = 0.0  # The day that a date is counted from, itself counted from 1970.
    has_reference: bool = True  # If so, it is the first level.
    single: bool = False  # Whether it was stored as float32.
    bounds: tuple[float, float] | None = None
    log_offset: float | None = None

    @property
    def unit(self) -> str:
        return {"date": "day", "duration": "day", "time": "hour"}.get(self.kind, "")

    @property
    def label(self) -> str:
        return _label(self.name, self.log_offset)

    def code(self, cells: pl.Series) -> Array:
        """`encode`, counted from the origin."""
        if not self.levels and kind_of(cells.dtype) != self.kind and cells.count():
            raise InputError(
                f"{self.name!r} must hold a {self.kind} in each row, as it did in the fit."
            )
        coded = self.encode(cells)
        return coded - self.origin if self.origin else coded

    def values(self, coded: Array) -> Array:
        """What the terms are made of."""
        values = self.impute(coded)
        values = values if self.bounds is None else values.clip(*self.bounds)
        return values if self.log_offset is None else np.log(values + self.log_offset)

    def unusable_rows(self, coded: Array, degree: int = 1) -> Array:
        """Where there is no value, no logarithm, or a value whose powers would overflow."""
        values, most = self.impute(coded), sys.float_info.max ** (1 / degree) / 2
        least = 0 if self.levels else -most
        if self.log_offset is not None and self.bounds is None:
            least = np.nextafter(-self.log_offset, 1)
        if not len(values) or (values.min() >= least and values.max() <= most):
            return np.empty(0, np.intp)
        return np.flatnonzero(~((values >= least) & (values <= most)))


@dataclass(frozen=True)
class Target:
    """The column to predict. `classes` are the two values that count as 0 and as 1, the event."""

    name: str
    family: str = "gaussian"
    classes: tuple[str | float, ...] = ()
    log_offset: float | None = None

    @property
    def is_binomial(self) -> bool:
        return self.family == "binomial"

    @property
    def label(self) -> str:
        if self.classes:
            return f"{self.name}={self.classes[1]}"
        return _label(self.name, self.log_offset)

    def transformed(self, y: Array) -> Array:
        return y if self.log_offset is None else np.log(y + self.log_offset)

    def untransformed(self, values: Array, scale: float = 1.0) -> Array:
        if self.log_offset is None:
            return values
        with np.errstate(over="ignore"):
            return scale * np.exp(values) - self.log_offset

    def read(self, source: Source) -> Array:
        """A table's actual values, with NaN where they are missing."""
        if not self.classes:
            return read_quantities(source, self.name)
        if isinstance(self.classes[0], str):
            codes = match_labels(source.column(self.name), list(map(str, self.classes)))
        else:
            values = read_quantities(source, self.name)
            found = [values == self.classes[0], values == self.classes[1], np.isnan(values)]
            codes = np.select(found, [0, 1, MISSING], UNSEEN)
        if len(others := np.flatnonzero(codes == UNSEEN)):
            raise InputError(
                f"{self.name!r} is neither {self.classes[0]!r} nor {self.classes[1]!r} at "
                f"{source.place(int(others[0]))}, and the model knows only those."
            )
        return np.where(codes == MISSING, np.nan, codes)
