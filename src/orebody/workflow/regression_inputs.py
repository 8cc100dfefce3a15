"""Learning a regression's design from its table: which columns, which rows, which levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.text import counted, listed, number, percent, suggestion
from orebody.tables.categories import MISSING, match_labels, match_text
from orebody.tables.roles import looks_like_id
from orebody.tables.source import Source
from orebody.workflow.regression_design import (
    MOST_DEGREE,
    Design,
    Input,
    Terms,
    as_floats,
    kind_of,
)

MOST_TERMS = 5_000
_MOST_LEVELS = 1_000  # Unless the column is asked for.
_FEW_LEVELS = 20


@dataclass(frozen=True)
class Choices:
    """What the caller of `regress` said about the design."""

    target: str
    columns: Sequence[str] | str | None = None
    exclude: Sequence[str] | str | None = None
    degree: int | Mapping[str, int] = 1
    reference: Mapping[str, object] | None = None
    fit_intercept: bool = True
    exact_text: bool = False


class Learnt(NamedTuple):
    """A design, and the rows of its table that have no gaps."""

    design: Design
    terms: Terms
    target: Array
    rows: Array  # Their positions in the table.
    left_out: dict[str, str]  # Columns, with the reason.
    notes: list[str]


class _Coded(NamedTuple):
    input: Input
    values: Array

    @property
    def present(self) -> Array:
        return self.values != MISSING if self.input.levels else ~np.isnan(self.values)


def learn_design(source: Source, choices: Choices, n_jobs: int | None = None) -> Learnt:
    target = source.resolve(choices.target)
    y = target_values(source, target)
    table = source.columns(_candidates(source, target, choices), n_jobs=n_jobs)
    columns, left_out, notes = _inputs(source, table, ~np.isnan(y), choices)
    present = {target: ~np.isnan(y)} | {column.input.name: column.present for column in columns}
    rows = np.flatnonzero(np.logical_and.reduce(list(present.values())))
    gap_notes = _gap_notes(present, len(rows))
    if len(rows) < len(y):
        y, columns = y[rows], [_Coded(column, values[rows]) for column, values in columns]
    if len(rows) < 2 + choices.fit_intercept:
        raise _too_few_rows(len(rows), 1 + choices.fit_intercept, gap_notes)
    if y.min() == y.max():
        raise InputError(
            f"The target {target!r} is {number(y[0])} in every usable row, so there is nothing to "
            "explain. Choose a column that varies."
        )
    if not columns:
        reasons = " ".join(f"{name!r} was left out: {why}." for name, why in left_out.items())
        raise InputError(f"No column is left to predict {target!r} from. {reasons}".strip())

    columns = _settled(source, columns, choices)
    design = Design(target, tuple(column.input for column in columns), choices.fit_intercept)
    terms = Terms(design.inputs, [column.values for column in columns], len(rows))
    _check_size(design, terms, gap_notes)
    notes += [
        f"{column.name!r} is {column.levels[0]!r} in every fitted row, so it has no coefficient."
        for column in design.inputs
        if not column.width
    ]
    return Learnt(design, terms, y, rows, left_out, [*source.notes, *notes, *gap_notes])


def _resolved(source: Source, names: Sequence[str] | str) -> list[str]:
    return list(dict.fromkeys(map(source.resolve, [names] if isinstance(names, str) else names)))


def _candidates(source: Source, target: str, choices: Choices) -> list[str]:
    excluded = {target, *_resolved(source, () if choices.exclude is None else choices.exclude)}
    names = source.names if choices.columns is None else _resolved(source, choices.columns)
    if choices.columns is not None and target in names:
        raise InputError(f"{target!r} is the target, so it cannot also be one of the columns.")
    return [name for name in names if name not in excluded]


def _finite(source: Source, values: pl.Series) -> Array:
    floats = as_floats(values)
    if (infinite := np.isinf(floats)).any():
        raise InputError(
            f"{values.name!r} is infinite at {source.place(int(infinite.argmax()))}. "
            "Correct the value, or empty the cell to leave its row out."
        )
    return floats


def target_values(source: Source, name: str) -> Array:
    """The column to predict as floats, with NaN for gaps."""
    values = source.column(name)
    if values.null_count() == len(values):
        raise InputError(f"The target {name!r} is empty. Choose a column of numbers.")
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


def _inputs(
    source: Source, table: pl.DataFrame, has_target: Array, choices: Choices
) -> tuple[list[_Coded], dict[str, str], list[str]]:
    """The columns to use, those left out with the reason, and notes on the first."""
    columns, left_out, notes = [], {}, []
    asked = choices.columns is not None
    for values in table.iter_columns():
        name, kind = values.name, kind_of(values.dtype)
        if values.null_count() == len(values) or kind is None:
            why = (
                "it is empty" if values.null_count() == len(values) else "its cells are not values"
            )
            if asked:
                raise InputError(
                    f"{name!r} cannot be an input: {why}. Leave it out of the columns."
                )
            left_out[name] = why
        elif not asked and (as_id := looks_like_id(name, values)):
            left_out[name] = as_id
        else:
            column, own_notes = _coded(source, values, kind, choices.exact_text)
            if not asked and (idle := _why_idle(column, has_target, choices.fit_intercept)):
                left_out[name] = idle
            else:
                columns.append(column)
                notes += own_notes
    return columns, left_out, notes


def _coded(source: Source, values: pl.Series, kind: str, exact: bool) -> tuple[_Coded, list[str]]:
    column = Input(values.name, source.format(values.name), kind)
    if kind != "category":
        column = replace(column, single=values.dtype == pl.Float32)
        if column.format.type == "integer":  # New rows need not be whole.
            column = replace(column, format=replace(column.format, type="number"))
        return _Coded(column, _finite(source, values)), []
    found = match_text(values, exact)
    column, notes = replace(column, levels=tuple(found.labels), exact_text=found.exact), found.notes
    if (word := _stray_word(found.labels)) is not None:
        notes = [
            *notes,
            f"{column.name!r} was taken as categories, although most of its values are numbers, "
            f"because it also holds {word!r}. If it is a quantity, empty or correct such cells.",
        ]
    return _Coded(column, found.codes), notes


def _stray_word(labels: Sequence[str]) -> str | None:
    """A value that is not a number, in a column where nearly all are."""
    text = pl.Series(labels, dtype=pl.String)
    words = text.filter(~text.str.contains(r"^[-+]?[\d.,]+$"))
    return words[0] if 0 < len(words) <= len(text) / 5 else None


def _why_idle(column: _Coded, has_target: Array, intercept: bool) -> str | None:
    """Why a column that nobody asked for cannot help to predict, or None."""
    known, n_rows = column.present & has_target, np.count_nonzero(has_target)
    present = column.values if known.all() else column.values[known]
    if 2 * len(present) < n_rows:
        return f"it is empty in {percent(1 - len(present) / n_rows)} of rows, which would be lost"
    if present.min() == present.max() and (intercept or column.input.levels or not present[0]):
        return "it has only one value"
    n_levels = len(column.input.levels)
    if n_levels > min(_MOST_LEVELS, max(len(present) / 2, _FEW_LEVELS), len(present) - 1):
        why = f"it is text with {n_levels:,} different values in {counted(len(present), 'row')}"
        word = _stray_word(column.input.levels)
        return why if word is None else f"{why}; most are numbers, but {word!r} is not"
    return None


def _gap_notes(present: Mapping[str, Array], n_used: int) -> list[str]:
    n_rows = len(next(iter(present.values())))
    if n_used == n_rows:
        return []
    gaps = {name: n_rows - np.count_nonzero(mask) for name, mask in present.items()}
    worst = sorted(filter(gaps.__getitem__, gaps), key=lambda name: -gaps[name])
    note = (
        f"{n_rows - n_used:,} of {n_rows:,} rows ({percent(1 - n_used / n_rows)}) "
        f"{'was' if n_rows - n_used == 1 else 'were'} left out of the fit for gaps: "
        f"{listed(f'{gaps[name]:,} in {name!r}' for name in worst)}."
    )
    if gaps[worst[0]] > n_rows / 4 and worst[0] != next(iter(present)):
        note += f" Excluding {worst[0]!r} would bring rows back."
    return [note]


def _by_input(
    source: Source, option: str, settings: object, allowed: Sequence[str]
) -> dict[str, object]:
    if not isinstance(settings, Mapping):
        raise InputError(f"{option}={settings!r} must map column names to values.")
    resolved = {source.resolve(name): value for name, value in settings.items()}
    for name in resolved.keys() - set(allowed):
        raise InputError(
            f"{option} names {name!r}, but can apply only to: {listed(allowed) or 'no input'}."
        )
    return resolved


def _settled(source: Source, columns: list[_Coded], choices: Choices) -> list[_Coded]:
    """The inputs with their levels, origins and degrees, judged on the rows that will be fitted."""
    categories = [column.name for column, _ in columns if column.levels]
    numbers = [column.name for column, _ in columns if not column.levels]
    references = _by_input(source, "reference", choices.reference or {}, categories)
    each = isinstance(choices.degree, Mapping)
    degrees = _by_input(source, "degree", choices.degree, numbers) if each else {}
    settled = []
    for column, values in columns:
        if column.levels:
            # With no intercept, the first category's levels stand in for it.
            has_reference = choices.fit_intercept or column.name != categories[0]
            column = replace(column, has_reference=has_reference)
            settled.append(_with_levels(column, values, references.get(column.name)))
        else:
            degree = degrees.get(column.name, 1) if each else choices.degree
            settled.append(_with_degree(column, values, degree, choices.fit_intercept and not each))
    return settled


def _with_levels(column: Input, codes: Array, reference: object) -> _Coded:
    seen = np.flatnonzero(np.bincount(codes, minlength=len(column.levels)))
    order = sorted(seen, key=lambda code: column.levels[code].casefold())
    if reference is not None:
        labels = [column.levels[code] for code in order]
        place = match_labels(pl.Series([str(reference)]), labels, column.exact_text)[0]
        if place < 0:
            raise InputError(
                f"The reference {reference!r} is not a value of {column.name!r} in any usable row."
                f"{suggestion(str(reference), labels)} Its values are {listed(map(repr, labels))}."
            )
        order.insert(0, order.pop(place))
    renumbered = np.zeros(len(column.levels), np.int32)
    renumbered[order] = np.arange(len(order))
    return _Coded(replace(column, levels=tuple(column.levels[i] for i in order)), renumbered[codes])


def _with_degree(column: Input, values: Array, degree: object, only_useful: bool) -> _Coded:
    degree = whole_number("degree", degree)
    if degree > MOST_DEGREE:
        raise InputError(
            f"degree={degree} is above the limit of {MOST_DEGREE}; choose a lower one."
        )
    if degree > 1 and only_useful:  # A curve through k points needs no power above k - 1.
        degree = max(1, min(degree, pl.Series(values).n_unique() - 1))
    origin = float(np.floor(values.min())) if column.kind == "date" else 0.0
    column = replace(column, degree=degree, origin=origin)
    if degree > 1 and not column.usable(values).all():
        raise InputError(f"{column.name!r} to the power {degree} overflows; use a larger unit.")
    return _Coded(column, values - origin if origin else values)


def _too_few_rows(n_rows: int, n_coefficients: int, hints: list[str]) -> InputError:
    return InputError(
        f"Too few rows: {counted(n_coefficients, 'coefficient')} and the errors need at least "
        f"{n_coefficients + 1:,}, and {n_rows:,} can be used. Add rows or choose fewer columns. "
        f"{' '.join(hints)}".strip()
    )


def _check_size(design: Design, terms: Terms, gap_notes: list[str]) -> None:
    n_rows, n_terms = terms.shape
    widest = max(design.inputs, key=lambda column: column.width)
    hints = [f"{widest.name!r} alone gives {widest.width:,} terms."] if widest.width > 1 else []
    if n_rows <= n_terms + design.intercept:
        raise _too_few_rows(n_rows, n_terms + design.intercept, gap_notes + hints)
    if n_terms > MOST_TERMS:
        raise LimitError(
            f"The regression has {n_terms:,} terms, and the limit is {MOST_TERMS:,}. "
            f"Choose fewer columns, or group rare categories. {' '.join(hints)}".strip()
        )
