"""The target and the terms, from their columns' summaries: event, levels, fills and logarithms."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import listed, number, suggestion
from orebody.columns.discretize import rounded_range
from orebody.columns.encoding import (
    LEAST_SHARED,
    MISSING_LEVEL,
    OTHER_LEVEL,
    parse_fill,
    pool_rare_levels,
    spell_level,
)
from orebody.columns.outcomes import find_positive
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.learning.summaries import ColumnSummary
from orebody.workflow.regress.terms import Factor, Term
from orebody.workflow.regress.variables import Input, Target

_MOST_TUNED_LEVELS = 1_200  # In all. Tuning factors a matrix of this side a few hundred times.


def learn_target(
    labels: list[str], dtype: pl.DataType, y: ColumnSummary, choices: Choices
) -> tuple[Target, float | None]:
    """The target, and if it has two classes, the value in its cells that is the event."""
    name, log, counts = choices.target, choices.target in choices.log, y.two_counts
    if y.low == y.high:
        raise InputError(
            f"The target {name!r} is {repr(labels[int(y.low)]) if labels else number(y.low)} in "
            "every usable row, so there is nothing to explain. Choose a column that varies."
        )
    is_asked = choices.family == "binomial" or choices.positive is not None
    if is_asked and not counts:
        option = f"positive={choices.positive!r}" if choices.positive else "family='binomial'"
        raise InputError(f"{option} needs a target with two values, and {name!r} has more.")
    # Where one row alone differs, other numbers than 0 and 1 are a quantity that barely varies.
    is_outcome = counts and (is_asked or (y.low, y.high) == (0, 1) or min(counts) > 1)
    if not is_outcome or (choices.family == "gaussian" and not (labels or is_asked)):
        return Target(name, log_offset=_log_offset(name, y.low) if log else None), None
    if log:
        raise InputError(f"log names {name!r}, which has only two values; leave it out.")
    as_stored = bool if dtype == pl.Boolean else int if dtype.is_integer() else float
    values: list = labels or [as_stored(y.low), as_stored(y.high)]
    spellings = labels or [str(value).removesuffix(".0") for value in values]
    event = find_positive(name, spellings, counts, choices.positive)
    family = "gaussian" if choices.family == "gaussian" else "binomial"
    return Target(name, family, (values[1 - event], values[event])), (y.low, y.high)[event]


def _log_offset(name: str, least: float) -> float:
    if not least > 0:
        raise InputError(
            f"log names {name!r}, which is zero or negative in some rows and has no logarithm "
            "there. Leave it out, or let tune=True choose the transforms."
        )
    return 0.0


def learn_terms(
    columns: Sequence[Input], summaries: Sequence[ColumnSummary], n_rows: int, choices: Choices
) -> tuple[Term, ...]:
    """`summaries` are of the `n_rows` that will be fitted."""
    counts = np.sort(np.concatenate([own.counts for own in summaries]))[:-_MOST_TUNED_LEVELS]
    least = int(max(LEAST_SHARED, counts.max(initial=0) + 1)) if choices.tune else 1
    factors: list[Factor] = []
    for column, summary in zip(columns, summaries, strict=True):
        if not column.levels:
            column = _learn_number(column, summary, choices)
            factors += _number_factors(column, summary, n_rows, choices)
            continue
        # With no intercept, the first category's levels stand in for it.
        stands_in = not (choices.fit_intercept or any(factor.input.levels for factor in factors))
        column = replace(column, has_reference=not (stands_in or choices.tune))
        factors.append(Factor.plain(_learn_levels(column, summary, n_rows, choices, least)))
    plain = {factor.input.name: Factor.plain(factor.input) for factor in factors}
    products: dict[frozenset[str], Term] = {}
    for first, second in choices.interactions:
        if first == second:
            raise InputError(f"interactions pairs {first!r} with itself; use degree=2.")
        products.setdefault(frozenset((first, second)), Term.of(plain[first], plain[second]))
    return (*map(Term.of, factors), *products.values())


def _learn_levels(
    column: Input, summary: ColumnSummary, n_rows: int, choices: Choices, least: int
) -> Input:
    """Levels with fewer rows than `least` are pooled."""
    counts = Counter(dict(zip(column.levels, summary.counts, strict=True)))
    fill, n_missing = None, n_rows - summary.n_rows
    if (given := choices.fill_values.get(column.name)) is not None:
        fill = spell_level(given, column.levels, column.exact_text)
    elif choices.fills_all:
        fill = MISSING_LEVEL if n_missing >= LEAST_SHARED else counts.most_common(1)[0][0]
    if fill is not None:
        counts[fill] += n_missing
    kept = pool_rare_levels(counts, least, LEAST_SHARED) or dict(counts.most_common(1))
    levels = sorted(kept, key=str.casefold)
    if column.has_reference:
        # By default the commonest level, so that no comparison rests on a few rows.
        first = (choices.reference or {}).get(column.name, max(levels, key=kept.__getitem__))
        if (first := spell_level(first, levels, column.exact_text)) not in kept:
            raise InputError(
                f"The reference {first!r} is not a value of {column.name!r} in any usable row."
                f"{suggestion(first, levels)} Its values are {listed(map(repr, levels))}."
            )
        levels.sort(key=first.__ne__)
    unseen = (*levels, OTHER_LEVEL).index(OTHER_LEVEL) if choices.tune else None
    code = None if fill is None else levels.index(fill) if fill in kept else unseen
    return replace(column, levels=tuple(levels), fill=code, unseen=unseen)


def _number_factors(
    column: Input, summary: ColumnSummary, n_rows: int, choices: Choices
) -> Iterator[Factor]:
    """Its powers and, if enough values are imputed with the mean, a flag for those."""
    if isinstance(degree := choices.degree, dict):
        degree = degree.get(column.name, 1)
    elif choices.fit_intercept:  # k points need no power above k - 1.
        degree = max(1, min(degree, len(summary.distinct) - 1))
    ends = np.array([summary.low, summary.high]) - column.origin
    if degree > 1 and len(column.unusable_rows(ends, degree)):
        raise InputError(f"{column.name!r} to the power {degree} overflows; use a larger unit.")
    yield Factor.plain(column, degree)
    if column.name not in choices.fill_values and n_rows - summary.n_rows >= LEAST_SHARED:
        yield Factor(column, "missing")


def _learn_number(column: Input, summary: ColumnSummary, choices: Choices) -> Input:
    if not summary.n_rows:
        raise InputError(f"{column.name!r} is empty in every usable row; leave it out.")
    origin, low, high = _origin(column, summary), summary.low, summary.high
    column = replace(column, origin=origin)
    if (fill := choices.fill_values.get(column.name)) is not None:
        value = parse_fill(column.name, fill, is_time=column.kind != "number")
        column, low, high = replace(column, fill=value - origin), min(low, value), max(high, value)
    elif choices.fills_all:
        column = replace(column, fill=summary.total / summary.n_rows - origin)
    if column.name in choices.log:
        column = replace(column, log_offset=_log_offset(column.name, low - origin))
    if choices.tune:
        bounds = rounded_range(low - origin, high - origin)
        if bounds[0] <= 0 < low - origin:  # A bound above zero leaves room for a logarithm.
            bounds = 10.0 ** math.floor(math.log10(low - origin)), bounds[1]
        column = replace(column, bounds=bounds)
    return column


def _origin(column: Input, summary: ColumnSummary) -> float:
    origin = math.floor(summary.low) if column.kind == "date" else 0
    if origin and summary.high - summary.low > 7 * summary.n_rows:
        # Among sparse dates, such as birthdays, the earliest is one row's own: use its New Year.
        origin = int(np.datetime64(origin, "D").astype("M8[Y]").astype("M8[D]").astype(int))
    return float(origin)
