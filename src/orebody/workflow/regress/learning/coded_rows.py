"""The rows of a table's candidate columns and its target, as numbers."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.columns.categories import MISSING, match_labels
from orebody.columns.outcomes import read_quantities, require_workable
from orebody.distributed.data.inputs import InputTable
from orebody.tables.source import Source
from orebody.workflow.regress.learning.candidates import CandidateColumns
from orebody.workflow.regress.variables import Input


class Coded(NamedTuple):
    """An encoded column, with the number and range of the values that it has."""

    values: Array
    present: Array | None  # A flag for each row, unless none is missing.
    n_present: int
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "Coded":
        if not len(values):
            return cls(values, None, 0, math.inf, -math.inf)
        low, is_category = float(values.min()), values.dtype.kind != "f"
        if not (low == MISSING if is_category else math.isnan(low)):
            return cls(values, None, len(values), low, float(values.max()))
        present = values != MISSING if is_category else ~np.isnan(values)
        return cls(values, present, *cls.of(values[present])[2:])


class CodedRows(NamedTuple):
    """Consecutive rows of the candidates and of the target, which is missing where no weight is."""

    columns: dict[str, Coded]
    y: Coded
    weights: Array | None
    first_row: int

    def complete(self, required: Iterable[str]) -> Array | None:
        """The rows with the target and the `required` columns; None if all rows have them."""
        columns = (self.y, *(self.columns[name] for name in required))
        flags = [column.present for column in columns if column.present is not None]
        return functools.reduce(np.logical_and, flags).nonzero()[0] if flags else None

    def without(self, values: Mapping[str, Array]) -> Self:
        """With the target missing wherever a column has one of its `values`."""
        found = [np.isin(self.columns[name].values, own) for name, own in values.items()]
        return self._replace(y=Coded.of(np.where(np.any(found, axis=0), np.nan, self.y.values)))

    def locate(self, n_before: int, fitted: Array, required: Iterable[str]) -> Array:
        """Where in the table some of its complete rows are; -1 for those of other parts."""
        complete = self.complete(required)
        own, rows = fitted - n_before, np.full(len(fitted), -1)
        here = (own >= 0) & (own < len(self.y.values if complete is None else complete))
        rows[here] = self.first_row + (own[here] if complete is None else complete[own[here]])
        return rows


def read_rows(
    table: InputTable, found: CandidateColumns, n_jobs: int | None
) -> Partitions[CodedRows]:
    n_jobs = n_jobs if len(table.parts) == 1 else 1  # Several parts share the threads already.
    return table.parts.map_each(_read_part, table.starts[:-1].tolist(), found, n_jobs).keep()


def _read_part(
    source: Source, first: int, found: CandidateColumns, n_jobs: int | None
) -> CodedRows:
    def read(column: Input) -> Coded:
        if len(codes := found.codes.get(column.name, ())):
            return Coded.of(np.asarray(codes))
        return _checked(source, column.name, column.encode(source.column(column.name)))

    y, weights = _read_target(source, found.target, found.labels), None
    if (name := found.weights) is not None:
        weights = _checked(source, name, read_quantities(source, name)).values
        if len(negative := np.flatnonzero(weights < 0)):
            place = source.place(int(negative[0]))
            raise InputError(f"The weight {name!r} is negative at {place}.")
        y = Coded.of(np.where(weights > 0, y.values, np.nan))
    with Job("Reading columns", n_jobs) as job:
        columns = job.map(read, found.inputs.values(), source.height * len(found.inputs))
    return CodedRows(dict(zip(found.inputs, columns, strict=True)), y, weights, first)


def _checked(source: Source, name: str, values: Array) -> Coded:
    if (coded := Coded.of(values)).n_present:
        require_workable(source, name, np.array([coded.low, coded.high]))
    return coded


def _read_target(source: Source, name: str, labels: list[str]) -> Coded:
    """Numbers, or positions in `labels`, with NaN where the target is missing."""
    if labels:
        codes = match_labels(source.column(name), labels)
        return Coded.of(np.where(codes < 0, np.nan, codes))
    try:
        floats = read_quantities(source, name)
    except InputError as error:
        values = source.column(name)
        kind = "dates or times" if values.dtype.is_temporal() else "text with more than two values"
        raise InputError(
            f"The target {name!r} holds {kind}. Choose a column of numbers, or one with two "
            f"values, such as yes and no. If it is meant to hold numbers: {error}"
        ) from error
    return _checked(source, name, floats)
