"""A regression's inputs and its target: how each column is read, filled and transformed."""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import number
from orebody.columns.categories import MISSING, UNSEEN, match_labels
from orebody.tables.cells import as_floats
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

KINDS = ("number", "category", "date", "duration", "time")
MISSING_LEVEL, OTHER_LEVEL = "(missing)", "(other)"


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
class Input:
    """A column of the table, as terms see it.

    A number is counted from `origin`, replaced by `fill` if it is missing, kept within `bounds`,
    and then logged after adding `log_offset`. A category is its position in `levels`; `fill` and
    `unseen` are the positions for a missing or an unlisted value, and may be one past the end,
    which is no level at all. None skips a step, so that such a row cannot be used.
    """

    name: str
    format: ColumnFormat
    kind: str
    origin: float = 0.0  # The day that a date is counted from, itself counted from 1970.
    levels: tuple[str, ...] = ()  # The reference, if it has one, is first.
    has_reference: bool = True
    exact_text: bool = False
    single: bool = False  # Whether it was stored as float32.
    fill: float | None = None
    unseen: int | None = None
    bounds: tuple[float, float] | None = None
    log_offset: float | None = None

    @property
    def unit(self) -> str:
        return {"date": "day", "duration": "day", "time": "hour"}.get(self.kind, "")

    @property
    def label(self) -> str:
        return _label(self.name, self.log_offset)

    def code(self, cells: pl.Series) -> Array:
        """Floats, NaN where missing; for a category, positions in `levels` or negative marks."""
        if self.kind == "category":
            return match_labels(cells, self.levels, self.exact_text)
        if kind_of(cells.dtype) != self.kind and cells.null_count() < len(cells):
            raise InputError(
                f"{self.name!r} must hold a {self.kind} in each row, as it did in the fit."
            )
        floats = as_floats(cells)
        return floats - self.origin if self.origin else floats

    def filled(self, coded: Array) -> Array:
        if self.levels:
            for mark, position in ((MISSING, self.fill), (UNSEEN, self.unseen)):
                coded = coded if position is None else np.where(coded == mark, int(position), coded)
        elif self.fill is not None and (missing := np.isnan(coded)).any():
            return np.where(missing, self.fill, coded)
        return coded

    def values(self, coded: Array) -> Array:
        """What the terms are made of."""
        values = self.filled(coded)
        values = values if self.bounds is None else values.clip(*self.bounds)
        return values if self.log_offset is None else np.log(values + self.log_offset)

    def unusable_rows(self, coded: Array, degree: int = 1) -> Array:
        """Where there is no value, no logarithm, or a value whose powers would overflow."""
        values, most = self.filled(coded), sys.float_info.max ** (1 / degree) / 2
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
        return (
            f"{self.name}={self.classes[1]}" if self.classes else _label(self.name, self.log_offset)
        )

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
            return read_numbers(source, self.name)
        if isinstance(self.classes[0], str):
            codes = match_labels(source.column(self.name), list(map(str, self.classes)))
        else:
            values = read_numbers(source, self.name)
            found = [values == self.classes[0], values == self.classes[1], np.isnan(values)]
            codes = np.select(found, [0, 1, MISSING], UNSEEN)
        if len(others := np.flatnonzero(codes == UNSEEN)):
            raise InputError(
                f"{self.name!r} is neither {self.classes[0]!r} nor {self.classes[1]!r} at "
                f"{source.place(int(others[0]))}, and the model knows only those."
            )
        return np.where(codes == MISSING, np.nan, codes)


def read_numbers(source: Source, name: str) -> Array:
    """A column that must hold quantities, with NaN where it is missing."""
    cells = source.column(name)
    is_quantity = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration)
    return as_floats(cells if is_quantity else source.as_numbers(name))
