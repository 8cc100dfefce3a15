"""`orebody apply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orebody.cli.options import File, Output, Reading, Threads


def apply(
    model: Annotated[Path, Parameter(help="A file written by --save.")],
    file: File,
    /,
    *,
    top: int = 5,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Use a saved model on a new file.

    A segmentation places each row, a regression predicts for each row, and rules recommend items
    for each basket. Columns are matched by name.

    Parameters
    ----------
    top
        With rules, the most items to recommend for a basket.
    """
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.workflow.applying import apply_model
    from orebody.workflow.saved import load

    check_destinations(output, inputs=[model, file])
    loaded, parted = load(model), reading.in_parts(file)
    reading.connect(file, n_jobs)
    result = apply_model(loaded, file, reading.options(), top, n_jobs, parted)
    deliver(result, output, rows=lambda: result.rows(output.has_types))
