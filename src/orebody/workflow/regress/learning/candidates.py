"""Which columns of a table could be inputs of a regression, and their cells as numbers."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.columns.categories import MISSING, match_labels
from orebody.columns.outcomes import input_names, read_quantities, require_workable
from orebody.columns.roles import mixed_notes, unusable_role
from orebody.distributed.data.inputs import Table
from orebody.tables.cells import as_floats
from orebody.tables.source import Source
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.variables import Input, kind_of

MOST_TERMS = 5_000
MOST_SPELLINGS = 50_000  # Of a category.


class Candidates(NamedTuple):
    """The columns that their types and names allow, before their rows are looked at."""

    target: str
    labels: list[str]  # The target's two values, if it is text.
    weights: str | None
    inputs: list[Input]
    notes: dict[str, list[str]]  # On each input, should it be used.
    left_out: dict[str, str]  # Columns, with the reason.
    names: list[str]  # Of the inputs and the columns left out, in order.
    codes: dict[str, Array]  # Of each category; empty unless the table is in memory.


class Coded(NamedTuple):
    """A column as `Input.code` gives it, with the number and range of the values that it has."""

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


class Cells(NamedTuple):
    """Consecutive rows of the candidates and of the target, which is missing where no weight is."""

    columns: list[Coded]
    y: Coded
    weights: Array | None
    first_row: int = 0


def read_cells(table: Table, found: Candidates, n_jobs: int | None) -> Partitions[Cells]:
    """The cells of each part."""
    n_jobs = n_jobs if len(table.parts) == 1 else 1  # Several parts share the threads already.
    return table.parts.map_each(_read_part, table.starts[:-1].tolist(), found, n_jobs).keep()


def _read_part(source: Source, first_row: int, found: Candidates, n_jobs: int | None) -> Cells:
    def read(column: Input) -> Coded:
        if len(codes := found.codes.get(column.name, ())):
            return Coded.of(np.asarray(codes))
        values = source.column(column.name)
        if column.levels:
            return Coded.of(column.code(values))
        return _finite(source, column.name, as_floats(values))

    y, weights = _read_target(source, found.target, found.labels), None
    if found.weights is not None:
        weights = _finite(source, found.weights, read_quantities(source, found.weights)).values
        if len(negative := np.flatnonzero(weights < 0)):
            place = source.place(int(negative[0]))
            raise InputError(f"The weight {found.weights!r} is negative at {place}.")
        y = Coded.of(np.where(weights > 0, y.values, np.nan))
    with Job("Reading columns", n_jobs) as job:
        columns = job.map(read, found.inputs, source.height * len(found.inputs))
    return Cells(columns, y, weights, first_row)


def find_candidates(table: Table, choices: Choices) -> Candidates:
    source = table.outline
    target, asked = source.resolve(choices.target), choices.columns is not None
    weights = None if choices.weights is None else source.resolve(choices.weights)
    table.require(filter(None, (target, weights)))
    labels = _target_labels(table, target)
    _read_target(source, target, labels)
    names = input_names(source, target, choices.columns, choices.exclude)
    table.require(names := [name for name in names if asked or name != weights])
    left_out: dict[str, str] = {}
    inputs: dict[str, Input] = {}
    for name in names:
        values = source.column(name)
        if (role := unusable_role(source, values, asked)) is None:
            inputs[name] = _input(source, values)
        elif asked:
            raise InputError(
                f"{name!r} cannot be an input: {role.reason}. Leave it out of the columns."
            )
        else:
            left_out[name] = role.reason

    notes, codes = {}, {}
    texts = [name for name, column in inputs.items() if column.kind == "category"]
    for name, found in table.categories(texts, choices.exact_text, MOST_SPELLINGS).items():
        if found is not None:
            inputs[name] = replace(inputs[name], levels=tuple(found.labels), exact_text=found.exact)
            notes[name], codes[name] = found.notes + mixed_notes(name, found.labels), found.codes
            continue
        left_out[name] = why = f"it is text with more than {MOST_SPELLINGS:,} different values"
        if asked:
            raise LimitError(f"{name!r} cannot be an input: {why}. Group them, or leave it out.")
        del inputs[name]
    return Candidates(target, labels, weights, list(inputs.values()), notes, left_out, names, codes)


def _finite(source: Source, name: str, floats: Array) -> Coded:
    if (coded := Coded.of(floats)).n_present:
        require_workable(source, name, np.array([coded.low, coded.high]))
    return coded


def _target_labels(table: Table, name: str) -> list[str]:
    """The values of a target of text, if it has one or two."""
    values = table.outline.column(name)
    if values.null_count() == len(values):
        raise InputError(f"The target {name!r} is empty. Choose a column with values.")
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return []
    found = table.categories([name], most=MOST_SPELLINGS)[name]
    return found.labels if found is not None and len(found.labels) <= 2 else []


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
    return _finite(source, name, floats)


def _input(source: Source, values: pl.Series) -> Input:
    format = source.format(values.name)
    if format.type == "integer":  # New rows need not be whole.
        format = replace(format, type="number")
    return Input(values.name, format, kind_of(values.dtype), single=values.dtype == pl.Float32)
