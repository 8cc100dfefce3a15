"""Learning a regression's design from its cells: which columns, which rows, which levels.

Each decision rests on a tally that parts of a table add up to, so a table in memory, which is one
part, and a table on a cluster get the same design.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted, listed, number, percent, suggestion
from orebody.regression.blocks import Block
from orebody.tables.encoding.categories import match_labels
from orebody.tables.encoding.roles import most_categories, too_varied_role
from orebody.tables.source import Source
from orebody.workflow.regress.design import MOST_DEGREE, Design, Input, Terms
from orebody.workflow.regress.inputs import MOST_TERMS, Candidates, Cells, Choices, Coded

Value = TypeVar("Value")
Lone = dict[int, Array]  # For a candidate, the codes of its levels that one fitted row has.

_FEW_LEVELS = 20
_NO_VALUES = np.empty(0)


class Learnt(NamedTuple):
    """A design, and what `fitted_block` needs to turn cells into its terms."""

    design: Design
    used: list[int]  # The inputs' positions among the candidates.
    renumberings: list[Array | None]  # From a candidate's codes to its input's.
    heights: list[int]  # The rows of each part that have no missing value.
    left_out: dict[str, str]  # Columns, with the reason.
    notes: list[str]
    lone: Lone

    def lone_terms(self, candidates: Candidates) -> set[str]:
        inputs = ((candidates.inputs[i], codes) for i, codes in self.lone.items())
        return {
            f"{column.name}={column.levels[code]}" for column, codes in inputs for code in codes
        }


class _Tally(NamedTuple):
    """A column in some rows. `values` are enough different numbers for any degree."""

    n_rows: int
    low: float
    high: float
    values: Array
    counts: Array  # Of each level.


def learn_design(
    parts: Partitions[Cells], source: Source, candidates: Candidates, choices: Choices
) -> Learnt:
    """`source` only spells column names and gives notes, so it may be a table's outline."""
    target, reasons = candidates.target, dict(candidates.left_out)
    if choices.columns is None:
        *known, y = _merged(parts.collect(_tally_known))
        for column, tally in zip(candidates.inputs, known, strict=True):
            if why := _why_idle(column, tally, y.n_rows, choices.fit_intercept):
                reasons[column.name] = why
    left_out = {name: reasons[name] for name in candidates.names if name in reasons}
    used = [i for i, column in enumerate(candidates.inputs) if column.name not in left_out]
    columns = [candidates.inputs[i] for i in used]

    wanted = used, [len(column.levels) for column in columns], choices.degree != 1
    tallies, missing, sizes = zip(*parts.collect(_tally_complete, *wanted), strict=True)
    y, *complete = _merged(tallies)
    names = [target, *(column.name for column in columns)]
    missing_notes = _missing_notes(
        dict(zip(names, map(sum, zip(*missing, strict=True)), strict=True)), sum(sizes), y.n_rows
    )
    if y.n_rows < 2 + choices.fit_intercept:
        raise _too_few_rows(y.n_rows, 1 + choices.fit_intercept, missing_notes)
    if y.low == y.high:
        raise InputError(
            f"The target {target!r} is {number(y.low)} in every usable row, so there is nothing to "
            "explain. Choose a column that varies."
        )
    if not columns:
        why = " ".join(f"{name!r} was left out: {why}." for name, why in left_out.items())
        raise InputError(f"No column is left to predict {target!r} from. {why}".strip())

    inputs, renumberings = zip(*_settled(source, columns, complete, choices), strict=True)
    design = Design(target, inputs, choices.fit_intercept)
    _check_size(design, y.n_rows, missing_notes)
    notes = [note for column in inputs for note in candidates.notes.get(column.name, ())]
    notes += [
        f"{column.name!r} is {column.levels[0]!r} in every fitted row, so it has no coefficient."
        for column in inputs
        if not column.width
    ]
    heights = [own[0].n_rows for own in tallies]
    notes = [*source.notes, *notes, *missing_notes]
    lone = {
        i: np.flatnonzero(t.counts == 1)
        for i, t in zip(used, complete, strict=True)
        if 1 in t.counts
    }
    return Learnt(design, used, list(renumberings), heights, left_out, notes, lone)


def table_rows(cells: Cells, first: int, fitted: Array, used: Sequence[int]) -> Array:
    """Where some fitted rows are in the table; -1 for those of other parts."""
    complete = _complete_rows([cells.y, *(cells.columns[i] for i in used)])
    own, rows = fitted - first, np.full(len(fitted), -1)
    here = (own >= 0) & (own < len(cells.y.values if complete is None else complete))
    rows[here] = cells.first_row + (own[here] if complete is None else complete[own[here]])
    return rows


def without_levels(cells: Cells, levels: Lone) -> Cells:
    """The cells with the target missing in each row that has one of the levels."""
    found = np.any([np.isin(cells.columns[i].values, codes) for i, codes in levels.items()], axis=0)
    return cells._replace(y=Coded.of(np.where(found, np.nan, cells.y.values)))


def fitted_block(cells: Cells, first_row: int, learnt: Learnt) -> Block:
    """The complete rows as terms and target; `first_row` counts the complete rows before them."""
    used = [cells.y, *(cells.columns[i] for i in learnt.used)]
    rows = _complete_rows(used)
    y, *kept = (column.values if rows is None else column.values[rows] for column in used)
    columns, inputs = [], learnt.design.inputs
    for values, column, renumbered in zip(kept, inputs, learnt.renumberings, strict=True):
        if renumbered is not None:
            columns.append(renumbered[values])
        else:
            columns.append(values - column.origin if column.origin else values)
    return Block(Terms(inputs, columns, len(y)), y[:, None], first_row=first_row)


def _complete_rows(columns: Sequence[Coded]) -> Array | None:
    """The positions of the rows with a value in every column; None if all rows have."""
    flags = [column.present for column in columns if column.present is not None]
    return functools.reduce(np.logical_and, flags).nonzero()[0] if flags else None


def _tally(
    column: Coded, rows: Array | None, n_levels: int = 0, has_powers: bool = False
) -> _Tally:
    """Of the values that the column has in `rows`, or in all its rows."""
    if rows is not None:
        column = Coded.of(column.values[rows])
    values = _distinct(column.values) if has_powers and not n_levels else _NO_VALUES
    counts = np.bincount(column.values, minlength=n_levels) if n_levels else _NO_VALUES
    return _Tally(column.n_present, column.low, column.high, values, counts)


def _distinct(values: Array) -> Array:
    if len(found := np.unique(values[: 10 * MOST_DEGREE])) <= MOST_DEGREE:
        found = np.unique(values)
    return found[: MOST_DEGREE + 1].copy()


def _merged(parts: Sequence[list[_Tally]]) -> list[_Tally]:
    columns = (zip(*own, strict=True) for own in zip(*parts, strict=True))
    return [
        _Tally(
            sum(sizes), min(lows), max(highs), np.unique(np.concatenate(values)), np.sum(counts, 0)
        )
        for sizes, lows, highs, values, counts in columns
    ]


def _tally_known(cells: Cells) -> list[_Tally]:
    """Each column, and then the target, in the rows that have both it and the target."""
    rows = _complete_rows([cells.y])
    return [*(_tally(column, rows) for column in cells.columns), _tally(cells.y, None)]


def _tally_complete(
    cells: Cells, used: Sequence[int], n_levels: list[int], has_powers: bool
) -> tuple[list[_Tally], list[int], int]:
    """The target and used columns in the complete rows; their missing values; and all the rows."""
    columns, n_rows = [cells.columns[i] for i in used], len(cells.y.values)
    rows = _complete_rows([cells.y, *columns])
    tallies = [_tally(c, rows, n, has_powers) for c, n in zip(columns, n_levels, strict=True)]
    missing = [n_rows - column.n_present for column in (cells.y, *columns)]
    return [_tally(cells.y, rows), *tallies], missing, n_rows


def _why_idle(column: Input, known: _Tally, n_rows: int, intercept: bool) -> str | None:
    """Why a column that nobody asked for cannot help to predict, or None."""
    if 2 * known.n_rows < n_rows:
        return f"it is empty in {percent(1 - known.n_rows / n_rows)} of rows, which would be lost"
    if known.low == known.high and (intercept or column.levels or not known.low):
        return "it has only one value"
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
        f"{listed(f'{missing[name]:,} in {name!r}' for name in worst)}."
    )
    if missing[worst[0]] > n_rows / 4 and worst[0] != next(iter(missing)):
        note += f" Excluding {worst[0]!r} would bring rows back."
    return [note]


def _by_input(
    source: Source, option: str, settings: Mapping[str, Value], allowed: Sequence[str]
) -> dict[str, Value]:
    resolved = {source.resolve(name): value for name, value in settings.items()}
    for name in resolved.keys() - set(allowed):
        raise InputError(
            f"{option} names {name!r}, but can apply only to: {listed(allowed) or 'no input'}."
        )
    return resolved


def _settled(
    source: Source, columns: list[Input], tallies: list[_Tally], choices: Choices
) -> list[tuple[Input, Array | None]]:
    """The inputs with their levels, origins and degrees, judged on the rows that will be fitted."""
    categories = [column.name for column in columns if column.levels]
    numbers = [column.name for column in columns if not column.levels]
    references = _by_input(source, "reference", choices.reference or {}, categories)
    if isinstance(choices.degree, Mapping):
        degrees, only_useful = _by_input(source, "degree", choices.degree, numbers), False
    else:
        degrees, only_useful = dict.fromkeys(numbers, choices.degree), choices.fit_intercept
    settled: list[tuple[Input, Array | None]] = []
    for column, tally in zip(columns, tallies, strict=True):
        if column.levels:
            # With no intercept, the first category's levels stand in for it.
            has_reference = choices.fit_intercept or column.name != categories[0]
            column = replace(column, has_reference=has_reference)
            settled.append(
                _with_levels(column, np.flatnonzero(tally.counts), references.get(column.name))
            )
        else:
            degree = degrees.get(column.name, 1)
            settled.append((_with_degree(column, tally, degree, only_useful), None))
    return settled


def _with_levels(column: Input, seen: Array, reference: object) -> tuple[Input, Array]:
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
    return replace(column, levels=tuple(column.levels[i] for i in order)), renumbered


def _with_degree(column: Input, tally: _Tally, degree: int, only_useful: bool) -> Input:
    if degree > 1 and only_useful:  # A curve through k points needs no power above k - 1.
        degree = max(1, min(degree, len(tally.values) - 1))
    origin = float(math.floor(tally.low)) if column.kind == "date" else 0.0
    if origin and tally.high - tally.low > 7 * tally.n_rows:
        # Among sparse dates, such as birthdays, the earliest is one row's own: use its New Year.
        origin = float(np.datetime64(int(origin), "D").astype("M8[Y]").astype("M8[D]").astype(int))
    if degree > 1 or origin:
        column = replace(column, degree=degree, origin=origin)
    if degree > 1 and len(column.unusable_rows(np.array([tally.low, tally.high]))):
        raise InputError(f"{column.name!r} to the power {degree} overflows; use a larger unit.")
    return column


def _too_few_rows(n_rows: int, n_coefficients: int, hints: list[str]) -> InputError:
    return InputError(
        f"Too few rows: {counted(n_coefficients, 'coefficient')} and the errors need at least "
        f"{n_coefficients + 1:,}, and {n_rows:,} can be used. Add rows or choose fewer columns. "
        f"{' '.join(hints)}".strip()
    )


def _check_size(design: Design, n_rows: int, missing_notes: list[str]) -> None:
    n_terms = sum(column.width for column in design.inputs)
    widest = max(design.inputs, key=lambda column: column.width)
    hints = [f"{widest.name!r} alone gives {widest.width:,} terms."] if widest.width > 1 else []
    if n_rows <= n_terms + design.intercept:
        raise _too_few_rows(n_rows, n_terms + design.intercept, missing_notes + hints)
    if n_terms > MOST_TERMS:
        raise LimitError(
            f"The regression has {n_terms:,} terms, and the limit is {MOST_TERMS:,}. "
            f"Choose fewer columns, or group rare categories. {' '.join(hints)}".strip()
        )
