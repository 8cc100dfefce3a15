"""`orebody warmup`."""

import contextlib
import io
import shlex
import time
from collections.abc import Callable
from functools import partial

from orebody.cli.commands.demo import TOUR, among_samples

_ORDERS = "orders.csv --transaction order --item product"
_EVENTS = "events.csv --sequence user --time when --item event --min-support 0.2"
EVERY_JOB = (
    *(command for _, command, _ in TOUR),
    *(f"cluster customers.csv --method {m}" for m in ("pam", "agnes", "diana", "dbscan")),
    *(f"cluster customers.csv --method {m}" for m in ("hdbscan", "fuzzy", "gmm")),
    "cluster customers.csv --metric manhattan",
    "regress deliveries.csv --target vehicle",
    "regress customers.csv --target spend --tune --json",
    "regress orders.csv --target order --columns product",
    *(f"itemsets {_ORDERS} --kind {kind} --json" for kind in ("all", "closed", "maximal")),
    *(f"itemsets {_ORDERS} --algorithm {name}" for name in ("fpgrowth", "apriori")),
    f"rules {_ORDERS} --significant --json --save rules.orebody",
    "subgroups deliveries.csv --target minutes",
    f"rules {_ORDERS} --customer order",
    "apply rules.orebody orders.csv",
    f"recommend {_ORDERS} --given basil",
    "recommend events.csv --sequence user --time when --item event",
    f"sequences {_EVENTS} --kind closed --json",
    f"sequences {_EVENTS} --algorithm gsp --rules",
    "sequences events.csv --time when --item event",
    "funnel events.csv --sequence user --time when --item event --steps search,pay",
)


def rehearsals() -> dict[str, Callable[[], object]]:
    """Calls, by name, that reach the kernels of every job. Run them `among_samples`."""
    from orebody.cli.main import dispatch
    from orebody.cli.rehearsal import rehearse_matrices, rehearse_patterns

    return {line: partial(dispatch, shlex.split(line)) for line in EVERY_JOB} | {
        "baskets and sequences in other forms": rehearse_patterns,
        "matrices of other shapes and types": rehearse_matrices,
    }


def warmup() -> None:
    """Compile the kernels of every command now, by running each on generated data.

    Otherwise a job compiles what it needs on its first run. Rarely used options, such as another
    metric, may still compile a little of their own.
    """
    from orebody._base.compile.ahead import SCHEDULE

    steps = rehearsals()
    with among_samples(), SCHEDULE.expecting([*steps]):
        for position, (name, step) in enumerate(steps.items(), 1):
            print(f"{position:>2} of {len(steps)}: {name}", end="", flush=True)
            start, unseen = time.monotonic(), io.TextIOWrapper(io.BytesIO(), "utf-8")
            with contextlib.redirect_stdout(unseen), contextlib.redirect_stderr(unseen):
                step()
            print(f" ({time.monotonic() - start:.1f} s)")
