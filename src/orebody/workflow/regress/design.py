"""How a table's columns become the terms of a regression, once that has been decided.

A `Design` is plain data. It codes any table, or any chunk of one, in the same way.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody.tables.cells import FIRST_DAY, LAST_DAY, as_floats
from orebody.tables.encoding.categories import match_labels
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

INTERCEPT = "(Intercept)"
KINDS = ("number", "category", "date", "duration", "time")
MOST_DEGREE = 20


def kind_of(dtype: pl.DataType) -> str:
    """What a column of this type is to a regression."""
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "time" if dtype == pl.Time else "duration" if dtype == pl.Duration else "date"
    return "category"


@dataclass(frozen=True)
class Input:
    """A column of the table, and the terms that it gives."""

    name: str
    format: ColumnFormat
    kind: str
    degree: int = 1
    origin: float = 0.0  # The day that a date is counted from, itself counted from 1970.
    levels: tuple[str, ...] = ()  # A category's values; the reference, if it has one, is first.
    has_reference: bool = True
    exact_text: bool = False
    single: bool = False  # Whether it was stored as float32.

    @property
    def unit(self) -> str:
        return {"date": "day", "duration": "day", "time": "hour"}.get(self.kind, "")

    @property
    def width(self) -> int:
        return len(self.levels) - self.has_reference if self.kind == "category" else self.degree

    @property
    def terms(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.levels[self.has_reference :]]
        return [self.name, *(f"{self.name}^{power}" for power in range(2, self.degree + 1))]

    def code(self, values: pl.Series) -> Array:
        """Floats, NaN where missing; for a category, positions in `levels` or negative marks."""
        if self.kind == "category":
            return match_labels(values, self.levels, self.exact_text)
        if kind_of(values.dtype) != self.kind and values.null_count() < len(values):
            raise InputError(
                f"{self.name!r} must hold a {self.kind} in each row, as it did in the fit."
            )
        floats = as_floats(values)
        return floats - self.origin if self.origin else floats

    def unusable_rows(self, coded: Array) -> Array:
        """Where values are missing or unseen, or so large that their powers would overflow."""
        most = sys.float_info.max ** (1 / self.degree) / 2
        least = 0 if self.kind == "category" else -most
        if not len(coded) or (coded.min() >= least and coded.max() <= most):
            return np.empty(0, np.intp)
        return np.flatnonzero(~((coded >= least) & (coded <= most)))

    def fill(self, coded: Array, out: Array) -> None:
        """Write the terms of usable rows into `out`."""
        if self.kind == "category":
            out.fill(0.0)
            rows = np.flatnonzero(coded >= self.has_reference)
            out[rows, coded[rows] - self.has_reference] = 1.0
            return
        out[:, 0] = coded
        for power in range(2, self.degree + 1):
            out[:, power - 1] = coded**power

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "format": self.format.to_json()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        made = cls(**{**fields, "format": ColumnFormat.from_json(fields["format"])})
        one_of("kind", made.kind, KINDS)
        if not (
            whole_number("degree", made.degree) <= MOST_DEGREE
            and all(type(text) is str for text in (made.name, *made.levels))
            and type(made.has_reference) is type(made.exact_text) is type(made.single) is bool
            and (made.kind == "category") == bool(made.levels)
            and FIRST_DAY <= made.origin <= LAST_DAY
        ):
            raise ValueError("not the input of a regression")
        return replace(made, levels=tuple(made.levels), origin=float(made.origin))


class Terms:
    """A design matrix held as its coded columns, so that a category costs one number a row."""

    def __init__(self, inputs: Sequence[Input], columns: Sequence[Array], n_rows: int) -> None:
        self.inputs, self.columns = inputs, columns
        self.shape = (n_rows, sum(column.width for column in inputs))

    def __getitem__(self, rows: slice | Array) -> "Terms":
        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        return Terms(self.inputs, [column[rows] for column in self.columns], n_rows)

    def toarray(self) -> Array:
        matrix, start = np.empty(self.shape, order="F"), 0
        for column, coded in zip(self.inputs, self.columns, strict=True):
            column.fill(coded, matrix[:, start : start + column.width])
            start += column.width
        return matrix


@dataclass(frozen=True)
class Design:
    target: str
    inputs: tuple[Input, ...]
    intercept: bool

    @property
    def terms(self) -> list[str]:
        """The names of the design matrix's columns; the intercept is not among them."""
        return [term for column in self.inputs for term in column.terms]

    @property
    def precision(self) -> Array:
        """The relative rounding of terms stored as float32. Powers add no float32 rounding."""
        coarse = [c.single and c.degree == 1 for c in self.inputs for _ in range(c.width)]
        return np.where(coarse, float(np.finfo(np.float32).eps), 0.0)

    def positions(self) -> list[Array]:
        """Where each input's terms are in a fit, whose position 0 is the intercept."""
        ends = np.cumsum([1, *(column.width for column in self.inputs)])
        return [np.arange(ends[i], ends[i + 1]) for i in range(len(self.inputs))]

    def read(self, source: Source, n_jobs: int | None = None) -> Terms:
        """Find the inputs in a table by name, and read them as the fitted table's were read."""
        formats = {source.resolve(column.name): column.format for column in self.inputs}
        table = source.columns(formats, formats, n_jobs)
        coded = [column.code(table[source.resolve(column.name)]) for column in self.inputs]
        return Terms(self.inputs, coded, source.height)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "inputs": [column.to_json() for column in self.inputs]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        inputs = tuple(map(Input.from_json, fields["inputs"]))
        return cls(str(fields["target"]), inputs, bool(fields["intercept"]))
