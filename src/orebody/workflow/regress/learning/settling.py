"""Settling the target and each input from its tally: event, levels, origin, fill and logarithm."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import listed, number, suggestion
from orebody.columns.discretize import rounded_range
from orebody.columns.encoding import (
    LEAST_SHARED,
    MISSING_LEVEL,
    OTHER_LEVEL,
    parse_fill,
    pool_rare_levels,
    recoding,
    spell_level,
)
from orebody.columns.outcomes import find_positive
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.learning.tallies import Tally
from orebody.workflow.regress.variables import Input, Target


def settle_target(
    name: str, labels: list[str], dtype: pl.DataType, y: Tally, choices: Choices, log: bool
) -> tuple[Target, float | None]:
    """The target, and if it has two classes, the value in its cells that is the event."""
    if y.low == y.high:
        raise InputError(
            f"The target {name!r} is {repr(labels[int(y.low)]) if labels else number(y.low)} in "
            "every usable row, so there is nothing to explain. Choose a column that varies."
        )
    n_high = round((y.total - y.n_rows * y.low) / (y.high - y.low))
    counts, has_two = [y.n_rows - n_high, n_high], len(y.values) == 2
    is_asked = choices.family == "binomial" or choices.positive is not None
    if is_asked and not has_two:
        option = (
            "family='binomial'" if choices.positive is None else f"positive={choices.positive!r}"
        )
        raise InputError(f"{option} needs a target with two values, and {name!r} has more.")
    # Where one row alone differs, other numbers than 0 and 1 are a quantity that barely varies.
    is_outcome = has_two and (is_asked or (y.low, y.high) == (0, 1) or min(counts) > 1)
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


def settle_category(
    column: Input, tally: Tally, n_rows: int, choices: Choices, given: dict[str, str], least: int
) -> tuple[Input, Array, Array]:
    """The input; the new code of each old one, and last of a missing value; each level's rows.

    `given` has the user's `fill` and `reference`, if any. Levels with fewer rows than `least` are
    pooled.
    """
    counts = Counter(dict(zip(column.levels, tally.counts, strict=True)))
    fill, n_missing = None, n_rows - tally.n_rows
    if "fill" in given:
        fill = spell_level(given["fill"], column.levels, column.exact_text)
    elif choices.fills_all:
        fill = MISSING_LEVEL if n_missing >= LEAST_SHARED else counts.most_common(1)[0][0]
    if fill is not None:
        counts[fill] += n_missing
    kept = pool_rare_levels(counts, least, LEAST_SHARED) or dict(counts.most_common(1))
    levels = sorted(kept, key=str.casefold)
    if column.has_reference:
        # By default the commonest level, so that no comparison rests on a few rows.
        first = given.get("reference", max(levels, key=kept.__getitem__))
        if (first := spell_level(first, levels, column.exact_text)) not in kept:
            raise InputError(
                f"The reference {first!r} is not a value of {column.name!r} in any usable row."
                f"{suggestion(first, levels)} Its values are {listed(map(repr, levels))}."
            )
        levels.sort(key=first.__ne__)
    unseen = (*levels, OTHER_LEVEL).index(OTHER_LEVEL) if choices.tune else None
    code = None if fill is None else levels.index(fill) if fill in kept else unseen
    settled = replace(column, levels=tuple(levels), fill=code, unseen=unseen)
    return settled, recoding(column.levels, levels), np.array([kept[level] for level in levels])


def settle_number(
    column: Input, tally: Tally, choices: Choices, fill: str | None, log: bool
) -> Input:
    if not tally.n_rows:
        raise InputError(f"{column.name!r} is empty in every usable row; leave it out.")
    origin, low, high = _origin(column, tally), tally.low, tally.high
    column = replace(column, origin=origin)
    if fill is not None:
        value = parse_fill(column.name, fill, is_time=column.kind != "number")
        column, low, high = replace(column, fill=value - origin), min(low, value), max(high, value)
    elif choices.fills_all:
        column = replace(column, fill=tally.total / tally.n_rows - origin)
    if log:
        column = replace(column, log_offset=_log_offset(column.name, low - origin))
    if choices.tune:
        bounds = rounded_range(low - origin, high - origin)
        if bounds[0] <= 0 < low - origin:  # A bound above zero leaves room for a logarithm.
            bounds = 10.0 ** math.floor(math.log10(low - origin)), bounds[1]
        column = replace(column, bounds=bounds)
    return column


def _origin(column: Input, tally: Tally) -> float:
    origin = math.floor(tally.low) if column.kind == "date" else 0
    if origin and tally.high - tally.low > 7 * tally.n_rows:
        # Among sparse dates, such as birthdays, the earliest is one row's own: use its New Year.
        origin = int(np.datetime64(origin, "D").astype("M8[Y]").astype("M8[D]").astype(int))
    return float(origin)
