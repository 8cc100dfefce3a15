"""`orebody apply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orebody._base.errors import InputError
from orebody.cli.options import File, Output, Reading, Threads

_CHECK_FAILED = 3


def apply(
    model: Annotated[Path, Parameter(help="A file written by --save.")],
    file: File,
    /,
    *,
    top: int = 5,
    strict: bool = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> int:
    """Use a saved model on a new file.

    A segmentation places each row, a regression predicts for each row, and a recommender or rules
    make offers for each basket or history. Columns are matched by name. The first two also
    check that the file is like the fitted one.

    Parameters
    ----------
    top
        The most offers for each basket or history.
    strict
        Exit with status 3 if the check finds a problem.
    """
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.distributed.data.inputs import open_input
    from orebody.workflow.applying import apply_model, apply_offers
    from orebody.workflow.saved import load

    check_destinations(output, inputs=[model, file])
    loaded = load(model)
    if loaded.saved_kind in ("rules", "recommender"):
        if strict:
            raise InputError("--strict is for a segmentation or a regression, which have a check.")
        reading.connect(file, n_jobs)
        result = apply_offers(loaded, file, reading.options(), top, n_jobs, reading.in_parts(file))
    else:
        result = apply_model(loaded, open_input(reading.open(file, n_jobs), n_jobs=n_jobs), n_jobs)
    deliver(result, output, rows=lambda: result.rows(output.has_types))
    return _CHECK_FAILED if strict and result.check and not result.check.ok else 0
