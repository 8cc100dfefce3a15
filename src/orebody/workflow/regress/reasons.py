"""Why a new row has no prediction, or one that rests on less than the others do."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.columns.categories import MISSING, UNSEEN
from orebody.columns.encoding import MISSING_LEVEL
from orebody.tables.cells import as_text
from orebody.tables.source import Source
from orebody.workflow.regress.design import Design


def _no_reasons(source: Source) -> pl.Series:
    return pl.Series([None], dtype=pl.String).new_from_index(0, source.height)


def _name_unseen(reasons: pl.Series, source: Source, name: str, rows: Array, how_many: str) -> None:
    if len(rows):
        cells = as_text(source.cells(name).gather(rows))
        reasons.scatter(rows, f"{name!r} is '" + cells + f"', which {how_many} had")


def refusals(source: Source, design: Design, columns: Mapping[str, Array]) -> pl.Series:
    """For each row, why the first input that cannot be used cannot; otherwise null."""
    reasons = _no_reasons(source)
    for column in reversed(design.inputs):
        name, coded = column.name, columns[column.name]
        if not len(rows := column.unusable_rows(coded, design.degree_of(column))):
            continue
        reasons.scatter(rows, f"{name!r} is missing")
        if column.levels:
            _name_unseen(reasons, source, name, rows[coded[rows] == UNSEEN], "no fitted row")
            continue
        reasons.scatter(rows[~np.isnan(coded[rows])], f"{name!r} is infinite or too large")
        if column.log_offset is not None:
            reasons.scatter(rows[coded[rows] <= 0], f"{name!r} is not above zero, so it has no log")
    return reasons


def novelties(source: Source, design: Design, columns: Mapping[str, Array]) -> pl.Series:
    """For each row, the first input in which it is outside what a tuned model saw, or null."""
    reasons = _no_reasons(source)
    flagged = {term.inputs[0] for term in design.terms if term.factors[0].basis == "missing"}
    for column in reversed(design.inputs):
        name, coded = column.name, columns[column.name]
        if name not in flagged and MISSING_LEVEL not in column.levels:
            is_missing = coded == MISSING if column.levels else np.isnan(coded)
            reasons.scatter(np.flatnonzero(is_missing), f"{name!r} is missing, and was filled")
        if column.bounds is None:
            unseen = np.flatnonzero(coded == UNSEEN)
            _name_unseen(reasons, source, name, unseen, "too few fitted rows")
            continue
        low, high = column.bounds
        for side, end, is_outside in (("below", low, coded < low), ("above", high, coded > high)):
            taken = number(end, 12) if column.kind == "number" else "that range's end"
            why = f"{name!r} is {side} the fitted range, and was taken as {taken}"
            reasons.scatter(np.flatnonzero(is_outside), why)
    return reasons
