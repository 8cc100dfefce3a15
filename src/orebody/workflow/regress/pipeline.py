"""`regress`: from a raw table to a fitted, explained regression."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from orebody._base.arrays import Seed
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.distributed.data.inputs import InputTable, open_input
from orebody.workflow.check.baseline import sampler
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.fitting import fit_rows
from orebody.workflow.regress.learning.candidates import CandidateColumns, find_candidates
from orebody.workflow.regress.learning.coded_rows import CodedRows, read_rows
from orebody.workflow.regress.learning.learn import fitted_rows, learn_design
from orebody.workflow.regress.result import Regression


def regress(
    table: Any,
    target: str,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    *,
    tune: bool = False,
    family: str = "auto",
    positive: Any = None,
    log: Sequence[str] | None = None,
    interactions: Sequence[Sequence[str]] | None = None,
    fill: str | Mapping[str, Any] | None = None,
    weights: str | None = None,
    penalty: float = 0,
    degree: int | Mapping[str, int] = 1,
    reference: Mapping[str, str] | None = None,
    fit_intercept: bool = True,
    level: float = 0.95,
    exact_text: bool = False,
    explain: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Regression:
    """Fit a linear or logistic regression of one column of a table on the others.

    Text columns are coded as categories and dates as days. Unless they are filled, rows with
    missing values are left out of the fit, and counted in the result's `notes`.

    Parameters
    ----------
    table
        A path, a pandas or Polars frame, or an Arrow table; or a glob or a Dask frame, which
        is read in parts.
    target
        The column to predict: numbers, or two values such as yes and no.
    columns
        The inputs, all of which are used. By default, every other column but ids, free text,
        constants and empty columns.
    exclude
        Columns not to use.
    tune
        Whether to choose logs, curves, interactions, pooled levels, filled values and the
        penalty by cross-validation.
    family
        "gaussian" for least squares, or "binomial" for logistic regression, which "auto" takes
        for a target with two values.
    positive
        The target's value that is the event; by default 1, True or yes, or else the rarer.
    log
        Columns to take the logarithm of, the target included. Predictions keep its own unit.
    interactions
        Pairs of inputs whose products are terms too.
    fill
        `{column: value}` for missing values; or "auto" for a number's mean, with a term that
        flags it, and a level of their own in a category.
    weights
        A column of row weights: relative precisions or, in a logistic regression, counts.
    penalty
        The ridge penalty on the coefficients of the terms, each scaled to a variance of 1.
    degree
        The highest power of each numeric input, or `{column: power}` for some of them.
    reference
        `{column: value}`: the level that a category's others are compared with. By default it is
        the commonest.
    fit_intercept
        False forces the fit through the origin.
    level
        The confidence of intervals.
    exact_text
        Whether values that differ only in letter case or outer spaces are different categories.
    explain
        Whether to record the sums that give a least-squares fit in the result's `trace`.
    random_state
        The seed of the folds that `tune` draws.
    n_jobs
        Threads to use; by default, every core. The result does not depend on it.
    """
    given = locals()
    choices = Choices(**{option.name: given[option.name] for option in fields(Choices)})
    opened = open_input(table, n_jobs=n_jobs)
    found = find_candidates(opened, choices)
    return _fit(read_rows(opened, found, n_jobs), opened, found, choices, explain, n_jobs)


def _fit(
    coded: Partitions[CodedRows],
    table: InputTable,
    candidates: CandidateColumns,
    choices: Choices,
    explain: bool,
    n_jobs: int | None,
) -> Regression:
    learnt = learn_design(coded, table, candidates, choices)
    if explain and (choices.tune or choices.penalty or learnt.design.target.is_binomial):
        raise InputError(
            "explain=True works through ordinary least squares, and this fit is tuned, penalised "
            "or logistic. Leave it out."
        )
    firsts = np.cumsum([0, *learnt.heights[:-1]]).tolist()
    rows = coded.map_each(fitted_rows, firsts, learnt).only(np.flatnonzero(learnt.heights).tolist())
    with Job("Tuning" if choices.tune else "Fitting", n_jobs) as job:
        result = fit_rows(rows, learnt, choices, explain, job)
    result.write_options = table.outline.write_options
    result.sampler = sampler(table, result.used_columns)
    if len(strongest := result.influence.strongest["row"]):
        found = coded.map_each(CodedRows.locate, firsts, strongest, learnt.required).gather()
        result.rows = np.max(found, axis=0)
        result.places = table.places(result.rows)
    if learnt.lone:
        lone = ((candidates.inputs[name], codes) for name, codes in learnt.lone.items())
        result.lone_levels = {f"{c.name}={c.levels[i]}" for c, own in lone if c.levels for i in own}
        result.holds_rows = True
        result.refit = lambda: _fit(
            coded.map(CodedRows.without, learnt.lone), table, candidates, choices, False, n_jobs
        )
    return result
