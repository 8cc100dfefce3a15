"""`orebody regress`."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from orebody._base.errors import InputError
from orebody.cli.options import Explain, File, Output, Reading, Save, Seed, Threads, names, pairs


def _degree(values: list[str] | None) -> int | dict[str, int]:
    entries = names(values) or ["1"]
    try:
        if len(entries) == 1 and "=" not in entries[0]:
            return int(entries[0])
        return {name: int(power) for name, power in pairs("--degree", values).items()}
    except ValueError as error:
        raise InputError("--degree takes a whole number, or pairs such as age=2,size=3.") from error


def _interactions(values: list[str] | None) -> list[list[str]] | None:
    found = [[name.strip() for name in pair.split(":")] for pair in names(values) or ()]
    if any(len(pair) != 2 for pair in found):
        raise InputError("--interactions takes pairs of columns, such as bmi:smoker,age:sex.")
    return found or None


def regress(
    file: File,
    /,
    *,
    target: str,
    columns: list[str] | None = None,
    exclude: list[str] | None = None,
    tune: bool = False,
    family: Literal["auto", "gaussian", "binomial"] = "auto",
    positive: str | None = None,
    log: list[str] | None = None,
    interactions: list[str] | None = None,
    fill: list[str] | None = None,
    weights: str | None = None,
    penalty: float = 0.0,
    degree: list[str] | None = None,
    reference: list[str] | None = None,
    intercept: Annotated[bool, Parameter(negative="--no-intercept")] = True,
    level: float = 0.95,
    exact_text: bool = False,
    random_state: Seed = 0,
    n_jobs: Threads = None,
    save: Save = None,
    explain: Explain = False,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Fit a linear or logistic regression of one column on the others.

    Parameters
    ----------
    target
        The column to predict: numbers, or two values such as yes and no.
    columns
        The inputs, such as area,rooms. By default, all but ids, free text and constants.
    exclude
        Columns not to use.
    tune
        Choose logs, curves, interactions, filled values and a penalty by cross-validation.
    family
        Least squares (gaussian) or logistic (binomial); by default, logistic for two values.
    positive
        The target's value that is the event. By default 1, true or yes, or else the rarer.
    log
        Columns to take the logarithm of, the target included.
    interactions
        Pairs of inputs that act together, such as bmi:smoker.
    fill
        What to put for missing values: auto, or pairs such as age=40.
    weights
        A column of row weights.
    penalty
        The ridge penalty on standardised terms.
    degree
        The highest power of every numeric input, or of some, such as age=2.
    reference
        The level that a category's others are compared with, such as plan=Basic.
    intercept
        Whether to fit a constant term.
    level
        The confidence of intervals.
    exact_text
        Keep categories apart that differ only in letter case or outer spaces.
    """
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.distributed.data.inputs import in_parts, map_rows
    from orebody.workflow.regress.pipeline import regress

    check_destinations(output, save, inputs=[file])
    source = reading.open(file, n_jobs)
    result = regress(
        source,
        target,
        names(columns),
        names(exclude),
        tune=tune,
        family=family,
        positive=positive,
        log=names(log),
        interactions=_interactions(interactions),
        fill="auto" if fill == ["auto"] else pairs("--fill", fill),
        weights=weights,
        penalty=penalty,
        degree=_degree(degree),
        reference=pairs("--reference", reference) or None,
        fit_intercept=intercept,
        level=level,
        exact_text=exact_text,
        explain=explain,
        random_state=random_state,
        n_jobs=n_jobs,
    )

    scored = partial(result.predictor.scored, typed=output.has_types and not in_parts(source))
    deliver(result, output, partial(map_rows, source, scored, n_jobs), save)
