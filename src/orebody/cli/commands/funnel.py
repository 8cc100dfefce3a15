"""`orebody funnel`."""

from orebody.cli.basket_input import named_items
from orebody.cli.commands.sequences import EventFile, EventInput, lengths, read_events
from orebody.cli.options import Output, Reading, Threads


def funnel(
    file: EventFile,
    /,
    *,
    steps: list[str],
    by: str | None = None,
    max_gap: str | None = None,
    max_span: str | None = None,
    log: EventInput = EventInput(),
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Count how many sequences reach each of some steps, and how long they wait.

    orebody funnel events.csv --sequence user --time when --item event --steps search,cart,buy

    Parameters
    ----------
    steps
        The steps in order, with commas between them.
    by
        A column that splits the sequences, each by its first value there.
    max_gap
        The most time from one step to the next: a number, or 7d, 12h, 30m.
    max_span
        The most time from the first step to the last.
    """
    from orebody.cli.deliver import check_destinations, deliver

    check_destinations(output, inputs=[file])
    data = read_events(file, log, reading, n_jobs)
    path = named_items(steps, data) or []
    data.vocabulary.require(path, "--steps")
    result = data.funnel(path, by=by, n_jobs=n_jobs, **lengths(max_gap=max_gap, max_span=max_span))
    deliver(result, output, rows=result.to_polars)
