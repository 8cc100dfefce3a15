"""Learning a regression's design from its cells: which columns, which rows, which levels.

Each decision rests on a tally that parts of a table add up to, so a table in memory, which is one
part, and a table on a cluster get the same design.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted, listed, percent
from orebody.columns.encoding import LEAST_SHARED
from orebody.columns.roles import most_categories, too_varied_role
from orebody.tables.source import Source
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.learning.candidates import MOST_TERMS, Candidates, Cells
from orebody.workflow.regress.learning.settling import (
    settle_category,
    settle_number,
    settle_target,
)
from orebody.workflow.regress.learning.tallies import (
    Tally,
    Wanted,
    merge_tallies,
    tally_complete,
    tally_known,
)
from orebody.workflow.regress.terms import Factor, Term
from orebody.workflow.regress.variables import Input

Lone = dict[int, Array]  # For a candidate, the codes of its levels that one fitted row has.

_FEW_LEVELS = 20
_MOST_TUNED_LEVELS = 1_200  # In all. Tuning factors a matrix of this side a few hundred times.
_LEAST_TUNED_ROWS = 10


class Learnt(NamedTuple):
    """A design, and what `fitted_rows` needs to turn cells into its coded columns."""

    design: Design
    used: list[int]  # The inputs' positions among the candidates.
    required: list[int]  # Those whose missing values cost their rows.
    renumberings: dict[str, Array]  # From a candidate's codes to its input's.
    event: float | None  # The target's value that counts as 1, if it has two.
    weight_unit: float
    heights: list[int]  # The rows to fit in each part.
    left_out: dict[str, str]  # Columns, with the reason.
    notes: list[str]
    lone: Lone
    least_y: float


def learn_design(
    parts: Partitions[Cells], source: Source, candidates: Candidates, choices: Choices
) -> Learnt:
    """`source` only spells column names and gives notes, so it may be a table's outline."""
    name, left_out = candidates.target, _left_out(parts, source, candidates, choices)
    used = [i for i, column in enumerate(candidates.inputs) if column.name not in left_out]
    columns = [candidates.inputs[i] for i in used]
    names = [column.name for column in columns]
    fills = _by_input(source, "fill", choices.fill_values, names)
    wanted = [
        Wanted(i, len(c.levels), choices.fills_all or c.name in fills, choices.degree != 1)
        for i, c in zip(used, columns, strict=True)
    ]
    of_parts, missing, weights = zip(*parts.collect(tally_complete, wanted), strict=True)
    y, *tallies = merge_tallies(of_parts)
    label = repr(name) + (
        f" or {candidates.weights!r} (or a weight of 0)" if candidates.weights else ""
    )
    lost = dict(zip([label, *map(repr, names)], np.sum(missing, axis=0).tolist(), strict=True))
    missing_notes = _missing_notes(lost, sum(parts.collect(_height)), y.n_rows)
    if y.n_rows < 2 + choices.fit_intercept:
        raise _too_few_rows(y.n_rows, 1 + choices.fit_intercept, missing_notes)
    numbers = [column.name for column in columns if not column.levels]
    logs = _by_input(source, "log", dict.fromkeys(choices.log or ()), [name, *numbers])
    dtype = source.column(name).dtype
    target, event = settle_target(name, candidates.labels, dtype, y, choices, name in logs)
    if not columns:
        why = " ".join(f"{name!r} was left out: {why}." for name, why in left_out.items())
        raise InputError(f"No column is left to predict {name!r} from. {why}".strip())

    settled = _Settled(source, columns, tallies, y.n_rows, choices, fills, list(logs))
    design = Design(target, tuple(settled.terms), choices.fit_intercept)
    _check_size(design, y.n_rows, missing_notes, choices)
    notes = [note for name in names for note in candidates.notes.get(name, ())]
    return Learnt(
        design,
        used,
        [own.position for own in wanted if not own.is_filled],
        settled.renumberings,
        event,
        # Least squares takes weights as relative precisions, and a logistic fit as counts.
        1.0 if target.is_binomial else sum(weights) / y.n_rows,
        [own[0].n_rows for own in of_parts],
        left_out,
        [*source.notes, *notes, *settled.notes, *missing_notes],
        {
            i: settled.lone[name]
            for i, name in zip(used, names, strict=True)
            if name in settled.lone
        },
        y.low,
    )


def _height(cells: Cells) -> int:
    return len(cells.y.values)


def _left_out(
    parts: Partitions[Cells], source: Source, candidates: Candidates, choices: Choices
) -> dict[str, str]:
    reasons, filled = dict(candidates.left_out), source.resolve_all(choices.fill_values)
    if choices.columns is None:
        y, *known = parts.reduce(tally_known, merge_tallies)
        for column, tally in zip(candidates.inputs, known, strict=True):
            is_filled = choices.fills_all or column.name in filled
            if why := _why_idle(column, tally, y.n_rows, choices.fit_intercept, is_filled):
                reasons[column.name] = why
    return {name: reasons[name] for name in candidates.names if name in reasons}


def _why_idle(
    column: Input, known: Tally, n_rows: int, intercept: bool, is_filled: bool
) -> str | None:
    """Why a column that nobody asked for cannot help to predict, or None."""
    if 2 * known.n_rows < n_rows and not (is_filled and known.n_rows >= LEAST_SHARED):
        return f"it is empty in {percent(1 - known.n_rows / n_rows)} of rows, which would be lost"
    is_flag = is_filled and column.levels and n_rows - known.n_rows >= LEAST_SHARED
    if known.low == known.high and (intercept or column.levels or not known.low) and not is_flag:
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
        f"{listed(f'{missing[name]:,} in {name}' for name in worst)}."
    )
    if worst != [next(iter(missing))]:
        note += " fill='auto' keeps the rows that lack only inputs."
    if missing[worst[0]] > n_rows / 4 and worst[0] != next(iter(missing)):
        note += f" Excluding {worst[0]} would bring rows back."
    return [note]


def _by_input(
    source: Source, option: str, settings: Mapping[str, Any], allowed: Sequence[str]
) -> dict[str, Any]:
    resolved = {source.resolve(name): value for name, value in settings.items()}
    for name in resolved.keys() - set(allowed):
        raise InputError(
            f"{option} names {name!r}, but can apply only to: {listed(allowed) or 'no input'}."
        )
    return resolved


class _Settled:
    """The terms, with levels, origins and degrees judged on the rows that will be fitted."""

    def __init__(
        self,
        source: Source,
        columns: list[Input],
        tallies: list[Tally],
        n_rows: int,
        choices: Choices,
        fills: dict[str, str],
        logs: list[str],
    ) -> None:
        self.terms, self.notes = list[Term](), list[str]()
        self.renumberings, self.lone = dict[str, Array](), dict[str, Array]()
        categories = [column.name for column in columns if column.levels]
        numbers = [column.name for column in columns if not column.levels]
        references = _by_input(source, "reference", choices.reference or {}, categories)
        by_name = isinstance(choices.degree, Mapping)
        degrees = _by_input(source, "degree", choices.degree, numbers) if by_name else {}
        counts = np.sort(np.concatenate([tally.counts for tally in tallies]))[:-_MOST_TUNED_LEVELS]
        least = int(max(LEAST_SHARED, counts.max(initial=0) + 1)) if choices.tune else 1
        for column, tally in zip(columns, tallies, strict=True):
            name = column.name
            if column.levels:
                # With no intercept, the first category's levels stand in for it.
                stands_in = not choices.fit_intercept and name == categories[0]
                column = replace(column, has_reference=not (stands_in or choices.tune))
                options = {"fill": fills.get(name), "reference": references.get(name)}
                given = {option: value for option, value in options.items() if value is not None}
                self._add_category(
                    *settle_category(column, tally, n_rows, choices, given, least),
                    len(column.levels),
                )
                continue
            column = settle_number(column, tally, choices, fills.get(name), name in logs)
            degree = degrees.get(name, 1) if by_name else choices.degree
            if not by_name and choices.fit_intercept:  # k points need no power above k - 1.
                degree = max(1, min(degree, len(tally.values) - 1))
            ends = np.array([tally.low, tally.high]) - column.origin
            if degree > 1 and len(column.unusable_rows(ends, degree)):
                raise InputError(f"{name!r} to the power {degree} overflows; use a larger unit.")
            self.terms.append(Term.of(Factor.plain(column, degree)))
            if name not in fills and n_rows - tally.n_rows >= LEAST_SHARED:
                self.terms.append(Term.of(Factor(column, "missing")))
        self._add_interactions(source, choices.interactions or [])
        filled = [
            f"{n_rows - t.n_rows:,} in {c.name!r}"
            for c, t in zip(columns, tallies, strict=True)
            if t.n_rows < n_rows
        ]
        if filled:
            self.notes.append(f"Missing values were filled: {listed(filled)}.")

    def _add_category(self, column: Input, renumbered: Array, counts: Array, n_labels: int) -> None:
        self.terms.append(Term.of(Factor.plain(column)))
        self.renumberings[column.name] = renumbered
        if not self.terms[-1].width:
            self.notes.append(
                f"{column.name!r} is {column.levels[0]!r} in every fitted row, so it has no "
                "coefficient."
            )
        if len(lone := np.flatnonzero(np.isin(renumbered[:n_labels], np.flatnonzero(counts == 1)))):
            self.lone[column.name] = lone

    def _add_interactions(self, source: Source, pairs: list[list[str]]) -> None:
        inputs = {term.inputs[0]: term.factors[0].input for term in self.terms}
        added = set()
        for pair in pairs:
            names = list(_by_input(source, "interactions", dict.fromkeys(pair), list(inputs)))
            if len(names) < 2:
                raise InputError(f"interactions pairs {pair[0]!r} with itself; use degree=2.")
            if frozenset(names) not in added:
                added.add(frozenset(names))
                self.terms.append(Term.of(*(Factor.plain(inputs[name]) for name in names)))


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
    if n_terms > MOST_TERMS:
        raise LimitError(
            f"The regression has {n_terms:,} terms, and the limit is {MOST_TERMS:,}. "
            f"Choose fewer columns, or group rare categories. {' '.join(hints)}".strip()
        )
