"""The working of one EM step, for `explain=True`."""

from orebody._base.arrays import Array
from orebody._base.text import listed
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.common.blocks import Block
from orebody.cluster.common.explain import point_text
from orebody.cluster.soft.passes import SoftModel, answer


def record_memberships(
    trace: Trace,
    title: str,
    text: str,
    model: SoftModel,
    rows: Array,
    n_rows: int,
    objective: float,
) -> None:
    """The memberships that `model` gives to the first of `rows`."""
    shown = answer(Block(rows[:MOST_ROWS]), model, memberships=True).memberships
    table = [(row, point_text(rows[row]), *own[:12]) for row, own in enumerate(shown.tolist())]
    columns = ["row" if len(rows) == n_rows else "sampled row", "values"]
    columns += [f"cluster {c}" for c in range(shown.shape[1])][:12]
    trace.add(title, text, columns, table, n_rows, memberships=shown, objective=objective)


def relocation_text(empty: Array) -> str:
    moved = listed(empty.nonzero()[0])
    return f" Cluster {moved} had no rows left, and moved to the worst-served row." if moved else ""
