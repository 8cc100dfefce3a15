"""`orebody regress`."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from orebody._base.errors import InputError
from orebody.cli.options import Explain, File, Output, Reading, Save, Threads, names, pairs


def _degree(values: list[str] | None) -> int | dict[str, int]:
    entries = names(values) or ["1"]
    try:
        if len(entries) == 1 and "=" not in entries[0]:
            return int(entries[0])
        return {name: int(power) for name, power in pairs("--degree", values).items()}
    except ValueError as error:
        raise InputError("--degree takes a whole number, or pairs such as age=2,size=3.") from error


def regress(
    file: File,
    /,
    *,
    target: str,
    columns: list[str] | None = None,
    exclude: list[str] | None = None,
    degree: list[str] | None = None,
    reference: list[str] | None = None,
    intercept: Annotated[bool, Parameter(negative="--no-intercept")] = True,
    level: float = 0.95,
    exact_text: bool = False,
    n_jobs: Threads = None,
    save: Save = None,
    explain: Explain = False,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Fit a linear regression of one column on the others.

    Parameters
    ----------
    target
        The column of numbers to predict.
    columns
        The inputs, such as area,rooms. By default, all but ids, free text and constants.
    exclude
        Columns not to use.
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
    from orebody.workflow.regress.regress import regress

    check_destinations(output, save, inputs=[file])
    source = reading.open(file, n_jobs)
    result = regress(
        source,
        target,
        names(columns),
        names(exclude),
        degree=_degree(degree),
        reference=pairs("--reference", reference) or None,
        fit_intercept=intercept,
        level=level,
        exact_text=exact_text,
        explain=explain,
        n_jobs=n_jobs,
    )

    scored = partial(result.without_rows().scored, typed=output.has_types and not in_parts(source))
    deliver(result, output, partial(map_rows, source, scored, n_jobs), save)
