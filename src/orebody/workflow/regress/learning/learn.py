"""Learning a regression's design from its rows: which columns, which rows, which levels.

Each decision rests on summaries that parts of a table add up to, so a table in memory, which is one
part, and a table on a cluster get the same design.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted, listed, percent
from orebody.columns.encoding import LEAST_SHARED, recoding
from orebody.columns.roles import most_categories, too_varied_role
from orebody.distributed.data.inputs import InputTable
from orebody.regression.batches import Batch
from orebody.tables.source import Source
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.learning.candidates import CandidateColumns
from orebody.workflow.regress.learning.coded_rows import CodedRows
from orebody.workflow.regress.learning.inputs import learn_target, learn_terms
from orebody.workflow.regress.learning.summaries import (
    ColumnSummary,
    merge_summaries,
    summarise_columns,
)
from orebody.workflow.regress.saved import Record
from orebody.workflow.regress.terms import DesignMatrix
from orebody.workflow.regress.variables import Input

_MOST_TERMS = 5_000
_FEW_LEVELS = 20
_LEAST_TUNED_ROWS = 10


class LearntDesign(NamedTuple):
    """A design, and what it takes to make its rows from the candidates'."""

    design: Design
    required: list[str]  # The inputs whose missing values cost their rows.
    recodings: dict[str, Array]  # From a candidate's codes to its input's.
    event: float | None  # The target's value that counts as 1, if it has two.
    weight_unit: float
    heights: list[int]  # The rows to fit in each part.
    record: Record  # As far as it is known before the fit.
    lone: dict[str, Array]  # Of a candidate, the codes or numbers that would give their row away.
    least_y: float


def fitted_rows(part: CodedRows, n_before: int, learnt: LearntDesign) -> Batch:
    """The rows to fit, with the target not yet transformed."""
    complete = part.complete(learnt.required)
    rows, coded = slice(None) if complete is None else complete, {}
    for column in learnt.design.inputs:
        values = part.columns[column.name].values[rows]
        values = learnt.recodings[column.name][values] if column.levels else values
        coded[column.name] = values - column.origin if column.origin else values
    y = part.y.values[rows]
    y = y if learnt.event is None else (y == learnt.event).astype(np.float64)
    weights = None if part.weights is None else part.weights[rows] / learnt.weight_unit
    return Batch(DesignMatrix(learnt.design.terms, coded), y[:, None], weights, n_before)


def learn_design(
    parts: Partitions[CodedRows], table: InputTable, candidates: CandidateColumns, choices: Choices
) -> LearntDesign:
    source, left_out = table.outline, _left_out(parts, table.outline, candidates, choices)
    columns = [column for name, column in candidates.inputs.items() if name not in left_out]
    settings, choices = choices.settings(), choices.applied_to(source, columns)
    required = [c.name for c in columns if not (choices.fills_all or c.name in choices.fill_values)]
    of_parts = parts.collect(summarise_columns, columns, required, choices)
    y, *summaries = merge_summaries(of_parts)
    by_name = {column.name: summary for column, summary in zip(columns, summaries, strict=True)}

    weighted = f" or {candidates.weights!r} (or a weight of 0)" if candidates.weights else ""
    missing = {repr(choices.target) + weighted: y.n_missing}
    missing |= {repr(name): by_name[name].n_missing for name in required}
    missing_notes = _missing_notes(missing, table.height, y.n_rows)
    if y.n_rows < 2 + choices.fit_intercept:
        raise _too_few_rows(y.n_rows, 1 + choices.fit_intercept, missing_notes)
    target, event = learn_target(candidates.labels, source.column(choices.target).dtype, y, choices)
    if not columns:
        why = " ".join(f"{name!r} was left out: {why}." for name, why in left_out.items())
        raise InputError(f"No column is left to predict {target.name!r} from. {why}".strip())
    terms = learn_terms(columns, summaries, y.n_rows, choices)
    design = Design(target, terms, choices.fit_intercept)
    _check_size(design, y.n_rows, missing_notes, choices)

    notes = [*source.notes, *(note for name in by_name for note in candidates.notes.get(name, ()))]
    notes += [*_input_notes(design, by_name, y.n_rows), *missing_notes]
    record, unit = Record(table.height, left_out, notes, settings, [], {}), 1.0
    # Least squares takes weights as relative precisions, and a logistic fit as counts.
    if candidates.weights and not target.is_binomial:
        unit = sum(parts.collect(_total_weight, required)) / y.n_rows
    recodings, lone = {}, {}
    for old, new, summary in zip(columns, design.inputs, summaries, strict=True):
        recodings[new.name] = recoding(old.levels, new.levels)
        if len(values := _lone_values(new, summary, recodings[new.name], y.n_rows)):
            lone[new.name] = values
    heights = [own[0].n_rows for own in of_parts]
    return LearntDesign(design, required, recodings, event, unit, heights, record, lone, y.low)


def _lone_values(column: Input, summary: ColumnSummary, recoded: Array, n_rows: int) -> Array:
    if not column.levels:
        return summary.lone_numbers
    codes = recoded[: len(summary.counts)]
    is_filled = (codes == column.fill) & (summary.n_rows < n_rows)
    return np.flatnonzero((summary.counts == 1) & (codes >= 0) & ~is_filled)


def _total_weight(part: CodedRows, required: Sequence[str]) -> float:
    assert part.weights is not None
    rows = part.complete(required)
    return float(part.weights[slice(None) if rows is None else rows].sum())


def _left_out(
    parts: Partitions[CodedRows], source: Source, candidates: CandidateColumns, choices: Choices
) -> dict[str, str]:
    reasons, filled = dict(candidates.left_out), source.resolve_all(choices.fill_values)
    if choices.columns is None:
        columns, detail = [*candidates.inputs.values()], choices if choices.tune else None
        y, *known = parts.reduce(summarise_columns, merge_summaries, columns, (), detail)
        for column, summary in zip(columns, known, strict=True):
            is_filled = choices.fills_all or column.name in filled
            if why := _why_idle(column, summary, y.n_rows, choices.fit_intercept, is_filled):
                reasons[column.name] = why
    return {name: reasons[name] for name in candidates.names if name in reasons}


def _why_idle(
    column: Input, known: ColumnSummary, n_rows: int, intercept: bool, is_filled: bool
) -> str | None:
    """Why a column that nobody asked for cannot help to predict, or None."""
    if 2 * known.n_rows < n_rows and not (is_filled and known.n_rows >= LEAST_SHARED):
        return f"it is empty in {percent(1 - known.n_rows / n_rows)} of rows, which would be lost"
    is_flag = is_filled and column.levels and n_rows - known.n_rows >= LEAST_SHARED
    if known.low == known.high and (intercept or column.levels or not known.low) and not is_flag:
        return "it has only one value"
    if len(known.lone_numbers):  # Known only when tuning, which pools lone levels too.
        return "all its filled cells but one have the same value"
    if len(column.levels) > min(most_categories(known.n_rows, _FEW_LEVELS), known.n_rows - 1):
        return too_varied_role(pl.Series(column.levels), known.n_rows).reason
    return None


def _missing_notes(missing: Mapping[str, int], n_rows: int, n_used: int) -> list[str]:
    """`missing` begins with the target."""
    if n_used == n_rows:
        return []
    worst = sorted(filter(missing.__getitem__, missing), key=lambda name: -missing[name])
    note = (
        f"{n_rows - n_used:,} of {n_rows:,} rows ({percent(1 - n_used / n_rows)}) "
        f"{'was' if n_rows - n_used == 1 else 'were'} left out of the fit for missing values: "
        f"{listed(f'{missing[name]:,} in {name}' for name in worst)}."
    )
    if worst != [next(iter(missing))]:
        note += " fill='auto' keeps the rows that lack only inputs."
    if missing[worst[0]] > n_rows / 4 and worst[0] != next(iter(missing)):
        note += f" Excluding {worst[0]} would bring rows back."
    return [note]


def _input_notes(
    design: Design, summaries: Mapping[str, ColumnSummary], n_rows: int
) -> Iterator[str]:
    for column in design.inputs:
        if len(column.levels) == 1 and column.has_reference:
            level = f"{column.name!r} is {column.levels[0]!r}"
            yield f"{level} in every fitted row, so it has no coefficient."
    missing = {name: n_rows - summary.n_rows for name, summary in summaries.items()}
    if filled := [f"{n:,} in {name!r}" for name, n in missing.items() if n]:
        yield f"Missing values were filled: {listed(filled)}."


def _too_few_rows(n_rows: int, n_coefficients: int, hints: list[str]) -> InputError:
    return InputError(
        f"Too few rows: {counted(n_coefficients, 'coefficient')} and the errors need at least "
        f"{n_coefficients + 1:,}, and {n_rows:,} can be used. Add rows or choose fewer columns. "
        f"{' '.join(hints)}".strip()
    )


def _check_size(design: Design, n_rows: int, missing_notes: list[str], choices: Choices) -> None:
    n_terms, widest = sum(t.width for t in design.terms), max(design.terms, key=lambda t: t.width)
    name = ":".join(widest.inputs)
    hints = [f"{name!r} alone gives {widest.width:,} terms."] if widest.width > 1 else []
    if choices.tune and n_rows < _LEAST_TUNED_ROWS:
        raise InputError(
            f"tune=True needs {_LEAST_TUNED_ROWS} rows to cross-validate, and {n_rows} can be used."
        )
    if n_rows <= n_terms + design.intercept and not (choices.tune or choices.penalty):
        hints.append("tune=True or a penalty can fit more terms than rows.")
        raise _too_few_rows(n_rows, n_terms + design.intercept, missing_notes + hints)
    if n_terms > _MOST_TERMS:
        raise LimitError(
            f"The regression has {n_terms:,} terms, and the limit is {_MOST_TERMS:,}. "
            f"Choose fewer columns, or group rare categories. {' '.join(hints)}".strip()
        )
