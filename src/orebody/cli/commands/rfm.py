"""`orebody rfm`."""

import shlex

from orebody.cli.options import File, Output, Reading, Threads, names


def rfm(
    file: File,
    /,
    *,
    customer: str | None = None,
    time: str | None = None,
    amount: list[str] | None = None,
    order: str | None = None,
    as_of: str | None = None,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Roll an order log up into a row for each customer, ready for `orebody cluster`.

    Columns that are not named are guessed.

    Parameters
    ----------
    customer
        The column that says who ordered.
    time
        The column of dates.
    amount
        The column of money, or columns to multiply, such as quantity,price.
    order
        The column that says which order a row belongs to; without one, a day is an order. It is
        guessed only along with another column.
    as_of
        The day to count to, such as 2024-12-31; later rows are left out. By default, the last.
    """
    from orebody.cli.basket_input import columns_wanted
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.distributed.data.inputs import open_input
    from orebody.workflow.order_logs import likely_log
    from orebody.workflow.rfm import roll_up

    check_destinations(output, inputs=[file])
    table, amounts = open_input(reading.open(file, n_jobs), n_jobs=n_jobs), names(amount)
    notes = []
    if not (customer and time and amounts):
        likely = likely_log(table.outline)
        customer, time = customer or likely.customer, time or likely.time
        amounts, order = amounts or likely.amount, likely.order if order is None else order
        used = {"customer": customer, "time": time, "amount": ",".join(amounts)}
        if not (customer and time and amounts):
            guesses = {role: name or "COLUMN" for role, name in used.items()} | {"order": order}
            raise columns_wanted(table.outline, "the customer, the time and the amount", guesses)
        chosen = (f"--{k} {shlex.quote(v)}" for k, v in (used | {"order": order}).items() if v)
        notes.append(f"The columns were guessed from their names: {' '.join(chosen)}.")
    result = roll_up(table, customer, time, amounts, order or None, as_of)
    result.notes[:0] = notes
    if output.out is None and not output.json:
        result.notes.append("--out customers.csv writes every customer, for orebody cluster.")
    deliver(result, output, rows=lambda: result.frame)
