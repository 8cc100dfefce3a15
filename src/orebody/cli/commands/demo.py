"""`orebody demo`."""

import contextlib
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from orebody._base.errors import InputError

# Each stop of the tour: a question, the command that answers it, and the name of its report.
TOUR = (
    (
        "What do shoppers buy together?",
        "rules orders.csv --transaction order --item product --min-support 0.05",
        "rules",
    ),
    (
        "What kinds of customer are there?",
        "cluster customers.csv --save segments.orebody",
        "segments",
    ),
    ("Which kind is each new customer?", "apply segments.orebody new_customers.csv", None),
    (
        "What do visitors do next, within three days?",
        "sequences events.csv --sequence user --time when --item event --max-gap 3d "
        "--min-support 0.2",
        "paths",
    ),
    ("What makes a delivery slow?", "regress deliveries.csv --target minutes", "deliveries"),
)


@contextlib.contextmanager
def among_samples(folder: Path | None = None) -> Iterator[None]:
    """Work in a folder that holds the generated files; by default, a temporary one."""
    from orebody.tables.write import write_table
    from orebody.workflow import samples

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder or scratch):
        write_table(samples.orders(), "orders.csv")
        write_table(samples.customers()[0], "customers.csv")
        write_table(samples.customers(300, seed=1)[0], "new_customers.csv")
        write_table(samples.events(), "events.csv")
        write_table(samples.deliveries(), "deliveries.csv")
        yield


def demo(*, folder: Path | None = None) -> None:
    """Take the whole tour on a made-up shop, whose data is generated from a seed.

    Parameters
    ----------
    folder
        A new folder in which to keep the data, the saved model and an HTML report of each job.
    """
    from orebody._base.compile.ahead import SCHEDULE
    from orebody._base.display.terminal import console, plain
    from orebody.cli.main import dispatch

    if folder is not None:
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"Cannot make the new folder {folder}: {error.strerror}.") from error
    screen = console()
    screen.print("A tour of a made-up shop. orebody generates its data; none of it is real.")
    with among_samples(folder), SCHEDULE.expecting([command for _, command, _ in TOUR]):
        for stop, (question, command, page) in enumerate(TOUR, 1):
            line = f"{command} --report {page}.html" if folder and page else command
            screen.print()
            screen.rule(plain(f"{stop} of {len(TOUR)}: {question}", "bold"), align="left")
            screen.print(plain(f"$ orebody {line}\n", "cyan"), soft_wrap=True)
            dispatch(shlex.split(line))
    screen.print(
        f"\nThe data, the model and the reports are in {folder}."
        if folder
        else "\nTo keep the data and see each job's report, run: orebody demo --folder tour"
    )
