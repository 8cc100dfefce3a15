"""The working of Lloyd's steps, for `explain=True`."""

import numpy as np

from orebody._base.parallel.partitions import Step
from orebody._base.text import listed, number
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.common.blocks import RowBlock, dense
from orebody.cluster.common.explain import point_text, record_parameters
from orebody.cluster.kmeans.assigners import StepSums, nearest_centres
from orebody.cluster.kmeans.centroids import PackedCentroids

_MOST_CLUSTERS = 12
_MIDDLES = {"euclidean": "mean", "manhattan": "median", "cosine": "mean direction"}


def record_step(
    trace: Trace, sample: RowBlock, n_rows: int, step: Step[PackedCentroids, StepSums]
) -> None:
    """The assignment of the first rows of `sample`, and the update."""
    model, rows = step.before, dense(sample.rows[:MOST_ROWS])
    labels = nearest_centres(RowBlock(rows), model)
    apart = rows[:, None] - model.centres[:_MOST_CLUSTERS]
    distances = np.linalg.norm(apart, 1 if model.metric == "manhattan" else 2, axis=2)
    distances = distances**2 / 2 if model.metric == "cosine" else distances
    weights, counts = step.summary.totals
    trace.add(
        f"Step {step.number}: assign",
        f"Each row joins its nearest centre. Rows that moved: {number(step.summary.moved)}.",
        [
            "row" if sample.n_rows == n_rows else "sampled row",
            "values",
            *(f"to {c}" for c in range(distances.shape[1])),
            "cluster",
        ],
        [(r, point_text(rows[r]), *distances[r].tolist(), labels[r]) for r in range(len(rows))],
        n_rows,
        labels=labels,
        distances=distances,
    )
    text = f"Each centre moves to the {_MIDDLES[model.metric]} of its rows."
    if empty := listed(np.flatnonzero(counts == 0)):
        text += f" Cluster {empty} had none, and moved to the worst-served row."
    parameters = {"size": weights.copy(), "centre": step.after.centres}
    record_parameters(trace, f"Step {step.number}: update", text, parameters)
