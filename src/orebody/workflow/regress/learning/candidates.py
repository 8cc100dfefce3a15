"""Which columns of a table could be inputs of a regression."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody.columns.outcomes import input_names
from orebody.columns.roles import mixed_notes, unusable_role
from orebody.distributed.data.inputs import InputTable
from orebody.tables.source import Source
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.variables import Input, kind_of

_MOST_SPELLINGS = 50_000  # Of a category.


class CandidateColumns(NamedTuple):
    """The columns that their types and names allow, before their rows are looked at."""

    target: str
    labels: list[str]  # The target's two values, if it is text.
    weights: str | None
    inputs: dict[str, Input]
    notes: dict[str, list[str]]  # On each input, should it be used.
    left_out: dict[str, str]  # Columns, with the reason.
    names: list[str]  # Of the inputs and the columns left out, in order.
    codes: dict[str, Array]  # Of each category; empty unless the table is in memory.


def find_candidates(table: InputTable, choices: Choices) -> CandidateColumns:
    source = table.outline
    target, asked = source.resolve(choices.target), choices.columns is not None
    weights = None if choices.weights is None else source.resolve(choices.weights)
    table.require(filter(None, (target, weights)))
    labels = _target_labels(table, target)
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
    for name, found in table.categories(texts, choices.exact_text, _MOST_SPELLINGS).items():
        if found is not None:
            inputs[name] = replace(inputs[name], levels=tuple(found.labels), exact_text=found.exact)
            notes[name], codes[name] = found.notes + mixed_notes(name, found.labels), found.codes
            continue
        left_out[name] = why = f"it is text with more than {_MOST_SPELLINGS:,} different values"
        if asked:
            raise LimitError(f"{name!r} cannot be an input: {why}. Group them, or leave it out.")
        del inputs[name]
    return CandidateColumns(target, labels, weights, inputs, notes, left_out, names, codes)


def _target_labels(table: InputTable, name: str) -> list[str]:
    """The values of a target of text, if it has one or two."""
    values = table.outline.column(name)
    if values.null_count() == len(values):
        raise InputError(f"The target {name!r} is empty. Choose a column with values.")
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return []
    found = table.categories([name], most=_MOST_SPELLINGS)[name]
    return found.labels if found is not None and len(found.labels) <= 2 else []


def _input(source: Source, values: pl.Series) -> Input:
    format = source.format(values.name)
    if format.type == "integer":  # New rows need not be whole.
        format = replace(format, type="number")
    return Input(values.name, format, kind_of(values.dtype), single=values.dtype == pl.Float32)
