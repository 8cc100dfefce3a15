"""Which columns of a table could be inputs of a regression, and their cells as numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Partitions
from orebody.distributed.data.inputs import Table
from orebody.tables.cells import as_floats, require_workable_size
from orebody.tables.encoding.categories import MISSING
from orebody.tables.encoding.roles import mixed_notes, unusable_role
from orebody.tables.source import Source
from orebody.workflow.regress.design import Input, kind_of

MOST_TERMS = 5_000
MOST_SPELLINGS = 50_000  # Of a category.


@dataclass(frozen=True)
class Choices:
    """What the caller of `regress` said about the design, as plain data that can be saved."""

    target: str
    columns: Sequence[str] | str | None = None
    exclude: Sequence[str] | str | None = None
    degree: int | Mapping[str, int] = 1
    reference: Mapping[str, str] | None = None
    fit_intercept: bool = True
    exact_text: bool = False


class Candidates(NamedTuple):
    """The columns that their types and names allow, before their rows are looked at."""

    target: str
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
    """Consecutive rows of the candidates and of the target."""

    columns: list[Coded]
    y: Coded
    first_row: int = 0


def read_cells(table: Table, found: Candidates) -> Partitions[Cells]:
    """The cells of each part."""
    return table.parts.map_each(_read_part, table.starts[:-1].tolist(), found).keep()


def _read_part(source: Source, first_row: int, found: Candidates) -> Cells:
    def read(column: Input) -> Coded:
        if len(codes := found.codes.get(column.name, ())):
            return Coded.of(np.asarray(codes))
        values = source.column(column.name)
        return Coded.of(column.code(values)) if column.levels else _finite(source, values)

    return Cells(list(map(read, found.inputs)), read_target(source, found.target), first_row)


def find_candidates(table: Table, choices: Choices) -> Candidates:
    source = table.outline
    target, asked = source.resolve(choices.target), choices.columns is not None
    if source.column(target).null_count() == source.height:
        raise InputError(f"The target {target!r} is empty. Choose a column of numbers.")
    read_target(source, target)
    table.require(names := _names(source, target, choices))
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
    return Candidates(target, list(inputs.values()), notes, left_out, names, codes)


def _names(source: Source, target: str, choices: Choices) -> list[str]:
    excluded = {target, *source.resolve_all(choices.exclude)}
    names = source.names if choices.columns is None else source.resolve_all(choices.columns)
    if choices.columns is not None and target in names:
        raise InputError(f"{target!r} is the target, so it cannot also be one of the columns.")
    return [name for name in names if name not in excluded]


def _finite(source: Source, values: pl.Series) -> Coded:
    coded = Coded.of(as_floats(values))
    if coded.low == -math.inf or coded.high == math.inf:
        raise InputError(
            f"{values.name!r} is infinite at {source.place(int(np.isinf(coded.values).argmax()))}. "
            "Correct the value, or empty the cell to leave its row out."
        )
    if coded.n_present:
        require_workable_size(np.array([coded.low, coded.high]), values.name)
    return coded


def read_target(source: Source, name: str) -> Coded:
    """The column to predict as floats, with NaN where it is missing."""
    values = source.column(name)
    if not (values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Duration)):
        kind = "dates or times" if values.dtype.is_temporal() else "text"
        try:
            values = source.as_numbers(name)
        except InputError as error:
            raise InputError(
                f"The target {name!r} holds {kind}, and a regression predicts a number. {error} "
                "Or choose a column of numbers."
            ) from error
    return _finite(source, values)


def _input(source: Source, values: pl.Series) -> Input:
    format = source.format(values.name)
    if format.type == "integer":  # New rows need not be whole.
        format = replace(format, type="number")
    return Input(values.name, format, kind_of(values.dtype), single=values.dtype == pl.Float32)
