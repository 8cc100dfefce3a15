"""The update of k-medians: each column's median minimises a cluster's Manhattan distances."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import Partitions
from orebody._base.threads import Job
from orebody.cluster.blocks import Block, joined
from orebody.cluster.means.parts import Part


def _members(part: Part) -> tuple[Block, list[Array]]:
    labels, k = part.known_labels, len(part.ledger.sums)
    order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    return part.block, np.split(order, np.bincount(labels, minlength=k).cumsum()[:-1])


def _median(members: Block) -> Array:
    """Midway between the two middle values, as if each row were repeated by its weight."""
    columns, n = np.ascontiguousarray(members.rows.T), members.n_rows
    if members.weights is None:
        columns.partition(n // 2, axis=1)
        high = columns[:, n // 2]
        low = high if n % 2 else columns[:, : n // 2].max(1)
    else:
        order = np.argsort(columns, axis=1)
        below, own = members.weights[order].cumsum(1), np.arange(len(columns))
        half = below[:, -1:] / 2
        low, high = (columns[own, order[own, m.argmax(1)]] for m in (below >= half, below > half))
    return low.astype(np.float64) / 2 + high.astype(np.float64) / 2


def medians(parts: Partitions[Part], centres: Array, job: Job) -> Array:
    """Each cluster's median; an empty one keeps its centre."""
    grouped = parts.collect(_members)

    def of_cluster(c: int) -> Array:
        members = joined([block.take(rows[c]) for block, rows in grouped])
        return _median(members) if members.n_rows else centres[c]

    cost = 5 * sum(block.rows.size for block, _ in grouped)
    return np.array(job.map(of_cluster, range(len(centres)), cost))
