"""How a table's columns become the terms of a regression, once that has been decided.

A `Design` is plain data. It codes any table, or any chunk of one, in the same way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.batches import Batch, is_very_sparse
from orebody.tables.source import Source
from orebody.workflow.regress.terms import DesignMatrix, Term
from orebody.workflow.regress.variables import Input, Target

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Design:
    target: Target
    terms: tuple[Term, ...]
    intercept: bool = True

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple({f.input.name: f.input for term in self.terms for f in term.factors}.values())

    @cached_property
    def names(self) -> list[str]:
        """Of the design matrix's columns; the intercept is not among them."""
        return [name for term in self.terms for name in term.names]

    @cached_property
    def positions(self) -> list[Array]:
        """Where each term's columns are in a fit, whose position 0 is the intercept."""
        ends = np.cumsum([1, *(term.width for term in self.terms)])
        return [np.arange(ends[i], ends[i + 1]) for i in range(len(self.terms))]

    @cached_property
    def groups(self) -> dict[tuple[str, ...], Array]:
        """The positions of all that depends on one input alone, or on one pair of them."""
        groups: dict[tuple[str, ...], Array] = {}
        for term, own in zip(self.terms, self.positions, strict=True):
            groups[term.inputs] = np.concatenate([groups.get(term.inputs, own[:0]), own])
        return groups

    @property
    def precision(self) -> Array:
        """The relative rounding of columns stored as float32. Others add no float32 rounding."""
        coarse = [t.width == 1 and t.factors[0].input.single for t in self.terms]
        return np.repeat(coarse, [t.width for t in self.terms]) * float(np.finfo(np.float32).eps)

    @property
    def full(self) -> Array | None:
        """If the design matrix is very sparse, the columns that every row stores."""
        matrix = DesignMatrix(self.terms, {"": np.empty(1)})
        return matrix.full if is_very_sparse(matrix) else None

    def degree_of(self, column: Input) -> int:
        """The most factors in any product that the input is part of."""
        own = (term.factors for term in self.terms if column.name in term.inputs)
        return max(sum(factor.degree for factor in factors) for factors in own)

    def read(self, source: Source, n_jobs: int | None = None) -> DesignMatrix:
        """Find the inputs in a table by name, and read them as the fitted table's were read."""
        formats = {source.resolve(column.name): column.format for column in self.inputs}
        table = source.columns(formats, formats, n_jobs)
        coded = {c.name: c.code(table[source.resolve(c.name)]) for c in self.inputs}
        return DesignMatrix(self.terms, coded)


def designed(rows: Batch, design: Design) -> Batch:
    """Rows of coded columns and actual values, as a design's terms and transformed target."""
    x = DesignMatrix(design.terms, rows.x.columns)
    return rows._replace(x=x, y=design.target.transformed(rows.y))
