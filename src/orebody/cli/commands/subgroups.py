"""`orebody subgroups`."""

from orebody.cli.options import File, Output, Reading, Seed, Threads, names


def subgroups(
    file: File,
    /,
    *,
    target: str,
    positive: str | None = None,
    max_len: int = 3,
    top_k: int = 10,
    columns: list[str] | None = None,
    exclude: list[str] | None = None,
    lowest: bool = False,
    random_state: Seed = 0,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find the kinds of row in which a rate or a mean is highest, such as who churns.

    Parameters
    ----------
    target
        A column of two values, whose rate is compared, or of numbers, whose mean is.
    positive
        The value to take the rate of. By default 1, True or yes, or else the rarer of two.
    max_len
        The most conditions in a subgroup. A range counts as two.
    top_k
        The most subgroups. There are fewer if no more hold up.
    columns
        The columns to form conditions from. By default, all but ids, free text and constants.
    exclude
        Columns not to use.
    lowest
        Find where the target is lowest instead.
    """
    from orebody.association.subgroups.discover import subgroups
    from orebody.cli.deliver import check_destinations, deliver

    check_destinations(output, inputs=[file])
    choices = target, positive, max_len, top_k, names(columns), names(exclude)
    source = reading.open(file, n_jobs)
    result = subgroups(source, *choices, lowest=lowest, random_state=random_state, n_jobs=n_jobs)
    deliver(result, output, result.to_polars)
