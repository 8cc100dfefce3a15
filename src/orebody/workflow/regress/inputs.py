"""Which columns of a table could be inputs of a regression, and their cells as numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody.tables.cells import as_floats, require_workable_size
from orebody.tables.encoding.categories import MISSING, Categories, match_text
from orebody.tables.encoding.roles import mixed_notes, unusable_role
from orebody.tables.source import Source
from orebody.workflow.regress.design import Input, kind_of

MOST_TERMS = 5_000
MOST_SPELLINGS = 50_000  # Of a category, in a table that is read in parts.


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


class Coded(NamedTuple):
    """A column as `Input.code` gives it, with the number and range of the values that it has."""

    values: Array
    present: Array | None  # A flag for each row, unless there is no gap.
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


def read_whole(source: Source, choices: Choices, n_jobs: int | None) -> tuple[Candidates, Cells]:
    """The candidates and cells of a table in memory."""
    codes: dict[str, Array] = {}

    def categories(names: Sequence[str]) -> dict[str, Categories]:
        found = {name: match_text(source.column(name), choices.exact_text) for name in names}
        codes.update({name: matched.codes for name, matched in found.items()})
        return found

    found = find_candidates(source, choices, categories, n_jobs)
    columns = [
        Coded.of(codes[c.name]) if c.levels else _finite(source, source.column(c.name))
        for c in found.inputs
    ]
    return found, Cells(columns, read_target(source, found.target))


def read_part(source: Source, first_row: int, target: str, inputs: Sequence[Input]) -> Cells:
    """The cells of one part of a table whose candidates are known."""
    columns = [
        Coded.of(c.code(source.column(c.name)))
        if c.levels
        else _finite(source, source.column(c.name))
        for c in inputs
    ]
    return Cells(columns, read_target(source, target), first_row)


def find_candidates(
    source: Source,
    choices: Choices,
    categories: Callable[[Sequence[str]], Mapping[str, Categories | None]],
    n_jobs: int | None = None,
) -> Candidates:
    """`source` need only show the table's types; `categories` speaks for all its rows."""
    target, asked = source.resolve(choices.target), choices.columns is not None
    if source.column(target).null_count() == source.height:
        raise InputError(f"The target {target!r} is empty. Choose a column of numbers.")
    read_target(source, target)
    table = source.columns(_names(source, target, choices), n_jobs=n_jobs)
    left_out: dict[str, str] = {}
    inputs: dict[str, Input] = {}
    for values in table.iter_columns():
        name = values.name
        if (role := unusable_role(source, values, asked)) is None:
            inputs[name] = _input(source, values)
        elif asked:
            raise InputError(
                f"{name!r} cannot be an input: {role.reason}. Leave it out of the columns."
            )
        else:
            left_out[name] = role.reason

    notes = {}
    for name, found in categories([n for n, c in inputs.items() if c.kind == "category"]).items():
        if found is not None:
            inputs[name] = replace(inputs[name], levels=tuple(found.labels), exact_text=found.exact)
            notes[name] = found.notes + mixed_notes(name, found.labels)
            continue
        left_out[name] = why = f"it is text with more than {MOST_SPELLINGS:,} different values"
        if asked:
            raise LimitError(f"{name!r} cannot be an input: {why}. Group them, or leave it out.")
        del inputs[name]
    return Candidates(target, list(inputs.values()), notes, left_out, table.columns)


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
    """The column to predict as floats, with NaN for gaps."""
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
