"""`regress`: from a raw table to a fitted, explained linear regression."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from orebody._base.checks import flag, real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody._base.trace import Trace
from orebody.distributed.data.inputs import Table, open_input
from orebody.regression.blocks import Block, local_blocks
from orebody.regression.explain import explain_fit
from orebody.regression.influence import measure_influence
from orebody.regression.solvers.least_squares import Fit, require_room, solve
from orebody.workflow.regress.design import MOST_DEGREE, Design
from orebody.workflow.regress.inputs import Candidates, Cells, Choices, find_candidates, read_cells
from orebody.workflow.regress.learning import (
    Lone,
    fitted_block,
    learn_design,
    table_rows,
    without_levels,
)
from orebody.workflow.regress.result import Record, Regression


def regress(
    table: Any,
    target: str,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    *,
    degree: int | Mapping[str, int] = 1,
    reference: Mapping[str, str] | None = None,
    fit_intercept: bool = True,
    level: float = 0.95,
    exact_text: bool = False,
    explain: bool = False,
    n_jobs: int | None = None,
) -> Regression:
    """Fit a linear regression of one column of a table on the others.

    Text columns are coded as categories and dates as days. Rows with missing values are left
    out of the fit, and counted in the result's `notes`.

    Parameters
    ----------
    table
        A path, a pandas or Polars frame, or an Arrow table; or a glob or a Dask frame, which
        is read in parts.
    target
        The column of numbers to predict.
    columns
        The inputs, all of which are used. By default, every other column but ids, free text,
        constants and empty columns.
    exclude
        Columns not to use.
    degree
        The highest power of each numeric input, or `{column: power}` for some of them.
    reference
        `{column: value}`: the level that a category's others are compared with. By default it is
        the first in alphabetical order.
    fit_intercept
        False forces the fit through the origin.
    level
        The confidence of intervals.
    exact_text
        Whether values that differ only in letter case or outer spaces are different categories.
    explain
        Whether to record the sums that give the coefficients in the result's `trace`.
    n_jobs
        Threads to use; by default, every core. The result does not depend on it.
    """
    if real_number("level", level, 0, 1, above=True) == 1:
        raise InputError("level=1 would make every interval endless; pass one such as 0.95.")
    if not isinstance(reference, Mapping | None):
        raise InputError(f"reference={reference!r} must map column names to values.")
    choices = Choices(
        str(target),
        _names(columns),
        _names(exclude),
        _degrees(degree),
        reference and {str(name): str(value) for name, value in reference.items()},
        flag("fit_intercept", fit_intercept),
        flag("exact_text", exact_text),
    )
    opened = open_input(table, n_jobs=n_jobs)
    found = find_candidates(opened, choices)
    request = _Request(opened, found, choices, float(level), n_jobs)
    return _fit_cells(read_cells(opened, found), request, explain)


class _Request(NamedTuple):
    table: Table
    candidates: Candidates
    choices: Choices
    level: float
    n_jobs: int | None


def _fit_cells(cells: Partitions[Cells], request: _Request, explain: bool = False) -> Regression:
    table, candidates, choices, level, n_jobs = request
    learnt = learn_design(cells, table.outline, candidates, choices)
    record = Record(table.height, learnt.left_out, learnt.notes, vars(choices), level)
    firsts = np.cumsum([0, *learnt.heights[:-1]]).tolist()
    blocks = cells.map_each(fitted_block, firsts, learnt).only(
        np.flatnonzero(learnt.heights).tolist()
    )
    with Job("Fitting", n_jobs) as job:
        if len(blocks) == 1:
            blocks = local_blocks(blocks.gather()[0], job)
        result = _fit_design(blocks, learnt.design, record, explain)
    fitted = result.influence.strongest["row"]
    rows = np.max(cells.map_each(table_rows, firsts, fitted, learnt.used).gather(), axis=0)
    result.rows, result.places = rows, table.places(rows)
    if learnt.lone:
        result.lone_terms = learnt.lone_terms(candidates)
        result.refit = partial(_without_lone_rows, cells, request, learnt.lone)
    return result


def _without_lone_rows(cells: Partitions[Cells], request: _Request, lone: Lone) -> Regression:
    return _fit_cells(cells.map(without_levels, lone), request)


def _names(given: object) -> list[str] | str | None:
    if given is None or isinstance(given, str):
        return given
    return list(map(str, given)) if isinstance(given, Iterable) else str(given)


def _degrees(given: object) -> int | dict[str, int]:
    def checked(degree: object) -> int:
        if (power := whole_number("degree", degree)) > MOST_DEGREE:
            raise InputError(
                f"degree={power} is above the limit of {MOST_DEGREE}; choose a lower one."
            )
        return power

    if isinstance(given, Mapping):
        return {str(name): checked(degree) for name, degree in given.items()}
    return checked(given)


def _fit_design(
    blocks: Partitions[Block], design: Design, record: Record, explain: bool = False
) -> Regression:
    """Fit blocks of a design's terms, wherever they live. Their `first_row`s must run on."""
    require_room(len(blocks), len(design.terms))
    fit = solve(blocks, intercept=design.intercept, precision=design.precision)
    influence = measure_influence(blocks, fit)
    notes = [*record.notes, *_dependence_notes(design, fit)]
    if influence.n_pinned:
        notes.append(
            f"{counted(influence.n_pinned, 'row')} alone decided a coefficient, as the only row of "
            "a category does. Such a row is not in the leave-one-out error, and that coefficient "
            "has no robust standard error."
        )
    trace = None
    if explain:
        trace = Trace(f"Linear regression of {design.target} by least squares")
        explain_fit(trace, blocks, fit, [*design.terms, design.target])
    return Regression(design, fit, influence, record._replace(notes=notes), trace)


def _dependence_notes(design: Design, fit: Fit, most: int = 5) -> list[str]:
    terms, notes = design.terms, []
    for position, relation in zip(fit.basis.dependent[:most], fit.basis.relations, strict=False):
        name, others = terms[position - 1], [repr(terms[j]) for j in np.flatnonzero(relation[1:])]
        if others:
            notes.append(
                f"{name!r} is linearly dependent on {listed(others)}, so their separate effects "
                f"cannot be estimated and have no standard errors. Its coefficient was set to 0, "
                "which does not change the fit; exclude one of these columns to test the rest."
            )
        else:
            notes.append(
                f"{name!r} is constant in the fitted rows, so its coefficient was set to 0."
            )
    if rest := [repr(terms[position - 1]) for position in fit.basis.dependent[most:]]:
        notes.append(f"Also dependent on other terms, and set to 0: {listed(rest)}.")
    return notes
