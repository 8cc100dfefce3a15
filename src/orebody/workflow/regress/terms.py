"""The terms of a regression, and the design matrix that they make of coded columns.

A `Term` is one `Factor`, or the product of two. A factor applies a basis to an input's values:

| basis   | one column for each | a row holds                                                   |
|---------|---------------------|---------------------------------------------------------------|
| power   | power to `degree`   | the value to that power                                       |
| levels  | level but the first, if that is the reference | 1 in its own level's column         |
| missing | (just one)          | 1 if the value was missing                                    |
| curve   | knot                | shares of 1, so that coefficients are interpolated linearly   |

A curve's knots are in the column's own unit; between them it is straight in `Input.values`. With a
`period`, it is a curve in the filled value, counted from 1970, modulo that; and its ends join.
"""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.regression.sparse_rows import Entries, SparseRows
from orebody.workflow.regress.variables import Input

BASES = ("power", "levels", "missing", "curve")
MOST_DEGREE = 20
DATE_CYCLES = {365.2425: "year", 7.0: "week", 1.0: "day"}

Cell = tuple[Any, Array]  # For each row, a column (or one for all rows) and the value there.


@dataclass(frozen=True)
class Factor:
    input: Input
    basis: str
    degree: int = 1
    knots: tuple[float, ...] = ()
    period: float = 0.0

    @classmethod
    def plain(cls, column: Input, degree: int = 1) -> "Factor":
        return cls(column, "levels" if column.levels else "power", degree)

    @property
    def width(self) -> int:
        if self.basis == "levels":
            return len(self.input.levels) - self.input.has_reference
        return len(self.knots) or self.degree

    @property
    def n_cells(self) -> int:
        return 2 if self.knots else min(self.degree, self.width)

    @property
    def subject(self) -> str:
        """What it varies with: `age`, or `sold within the week`."""
        is_part = self.period and self.input.kind == "date"
        return self.input.name + (f" within the {DATE_CYCLES[self.period]}" if is_part else "")

    @property
    def names(self) -> list[str]:
        column = self.input
        if self.basis == "levels":
            return [f"{column.name}={level}" for level in column.levels[column.has_reference :]]
        if self.basis == "curve":
            return [f"{self.subject} at {number(knot, 12)}" for knot in self.knots]
        if self.basis == "missing":
            return [f"{column.name} is missing"]
        return [column.label, *(f"{column.label}^{power}" for power in range(2, self.degree + 1))]

    def cells(self, coded: Array) -> list[Cell]:
        """The `n_cells` places in each row that may not be zero."""
        if self.basis == "missing":
            return [(0, np.isnan(coded))]
        if self.basis == "curve":
            return self._interpolated(coded)
        values = self.input.values(coded)
        if self.basis == "power":
            return [(0, values), *((k - 1, values**k) for k in range(2, self.degree + 1))]
        columns = values - self.input.has_reference
        is_listed = (columns >= 0) & (columns < self.width)
        return [(0 if self.width == 1 else columns * is_listed, is_listed)][: self.width]

    def _interpolated(self, coded: Array) -> list[Cell]:
        knots = np.array(self.knots)
        if self.period:
            values = (self.input.impute(coded) + self.input.origin - knots[0]) % self.period
            knots = np.r_[knots - knots[0], self.period]
        else:
            values, knots = self.input.values(coded), self.input.values(knots)
        places = np.interp(values, knots, np.arange(len(knots), dtype=np.float64))
        below = places.astype(np.int32).clip(0, len(knots) - 2)
        places -= below
        above = (below + 1) % self.width if self.period else below + 1
        return [(below, 1 - places), (above, places)]


@dataclass(frozen=True)
class Term:
    """Of a product's columns, the second factor's vary fastest."""

    factors: tuple[Factor, ...]

    @classmethod
    def of(cls, *factors: Factor) -> "Term":
        return cls(factors)

    @cached_property
    def width(self) -> int:
        return math.prod(factor.width for factor in self.factors)

    @cached_property
    def n_cells(self) -> int:
        return math.prod(factor.n_cells for factor in self.factors)

    @cached_property
    def bare_input(self) -> str | None:
        """The input whose coded column is this term, with nothing to work out."""
        (factor, *others), column = self.factors, self.factors[0].input
        is_bare = not others and factor.basis == "power" and factor.degree == 1
        is_unchanged = column.fill is column.bounds is column.log_offset is None
        return column.name if is_bare and is_unchanged else None

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(factor.input.name for factor in self.factors)

    @property
    def names(self) -> list[str]:
        return list(map(":".join, itertools.product(*(factor.names for factor in self.factors))))

    @property
    def formulas(self) -> list[str]:
        """`names` as an equation spells them."""
        own = ([n if f.basis == "power" else f"[{n}]" for n in f.names] for f in self.factors)
        return list(map(" × ".join, itertools.product(*own)))

    def cells(self, columns: Mapping[str, Array]) -> list[Cell]:
        cells, *others = (factor.cells(columns[factor.input.name]) for factor in self.factors)
        for other, factor in zip(others, self.factors[1:], strict=True):
            cells = [(i * factor.width + j, a * b) for i, a in cells for j, b in other]
        return cells


class DesignMatrix(SparseRows):
    """Terms over coded columns, worked out on demand, so that a category costs one number a row."""

    def __init__(self, terms: Sequence[Term], columns: Mapping[str, Array]) -> None:
        self.terms, self.columns, self.dtype = terms, columns, np.dtype(np.float64)
        self.starts = [0, *itertools.accumulate(term.width for term in terms)]
        self.shape = (len(next(iter(columns.values()))), self.starts[-1])
        self.n_cells = sum(term.n_cells for term in terms)
        self.nnz = self.shape[0] * self.n_cells

    @property
    def full(self) -> Array:  # type: ignore[override]
        own = zip(self.terms, self.starts, strict=False)
        runs = (range(start, start + t.width) for t, start in own if t.n_cells == t.width)
        return np.fromiter(itertools.chain(*runs), np.intp)

    def __getitem__(self, rows: slice | Array) -> "DesignMatrix":
        some = copy.copy(self)
        some.columns = {name: own[rows] for name, own in self.columns.items()}
        some.shape = (len(next(iter(some.columns.values()))), self.shape[1])
        some.nnz = some.shape[0] * self.n_cells
        return some

    def __matmul__(self, slopes: Array) -> Array:
        total = np.zeros(self.shape[0])
        for start, (column, values) in self._cells():
            if (own := slopes[start + column]).any():
                total += own * values
        return total

    def _cells(self) -> Iterator[tuple[int, Cell]]:
        for term, start in zip(self.terms, self.starts, strict=False):
            for cell in term.cells(self.columns):
                yield start, cell

    def toarray(self) -> Array:
        matrix = (np.empty if self.n_cells == self.shape[1] else np.zeros)(self.shape, order="F")
        for term, start in zip(self.terms, self.starts, strict=False):
            if term.bare_input is not None:
                matrix[:, start] = self.columns[term.bare_input]
                continue
            for column, values in term.cells(self.columns):
                rows = slice(None) if type(column) is int else np.arange(len(matrix))
                matrix[rows, start + column] = values
        return matrix

    @property
    def entries(self) -> Entries:
        n_rows, n_cells = self.shape[0], self.n_cells
        columns, values = np.empty((n_cells, n_rows), np.uint32), np.empty((n_cells, n_rows))
        for at, (start, (column, own)) in enumerate(self._cells()):
            columns[at], values[at] = start + column, own
        return Entries(np.arange(n_rows + 1) * n_cells, columns.T.ravel(), values.T.ravel())
