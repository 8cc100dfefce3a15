"""The working of one EM step, for `explain=True`."""

from typing import Any

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Step
from orebody._base.text import listed
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.common.explain import point_text, record_parameters
from orebody.cluster.soft.passes import answer
from orebody.cluster.soft.summary import DataSummary
from orebody.cluster.soft.tile import Sums


def record_e_step(trace: Trace, step: Step[Any, Sums], text: str, data: DataSummary) -> None:
    """The memberships that the step gives to the first rows of the sample."""
    rows, objective = data.sample, float(step.summary.objective[0])
    shown = answer(RowBlock(rows[:MOST_ROWS]), step.before, memberships=True).memberships
    table = [(row, point_text(rows[row]), *own[:12]) for row, own in enumerate(shown.tolist())]
    columns = ["row" if len(rows) == data.n_rows else "sampled row", "values"]
    columns += [f"cluster {c}" for c in range(shown.shape[1])][:12]
    title = f"E-step {step.number}"
    trace.add(title, text, columns, table, data.n_rows, memberships=shown, objective=objective)


def record_m_step(trace: Trace, number: int, text: str, empty: Array, shown: Any) -> None:
    if moved := listed(empty.nonzero()[0]):
        text += f" Cluster {moved} had no rows left, and moved to the worst-served row."
    record_parameters(trace, f"M-step {number}", text, shown)
