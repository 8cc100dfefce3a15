"""The update of k-medians: each column's median minimises a cluster's Manhattan distances."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import RowBlock, concatenate_blocks
from orebody.cluster.common.numbering import members_of
from orebody.cluster.kmeans.assigners import Assigner


def _members(part: Assigner) -> tuple[RowBlock, list[Array]]:
    return part.block, members_of(part.known_labels, part.k)


def _median(columns: Array, weights: Array | None) -> Array:
    """Midway between the two middle values, as if each row were repeated by its weight."""
    n = columns.shape[1]
    if weights is None:
        columns.partition(n // 2, axis=1)
        high = columns[:, n // 2]
        low = high if n % 2 else columns[:, : n // 2].max(1)
    else:
        order = np.argsort(columns, axis=1)
        below, own = weights[order].cumsum(1), np.arange(len(columns))
        half = below[:, -1:] / 2
        low, high = (columns[own, order[own, m.argmax(1)]] for m in (below >= half, below > half))
    return low.astype(np.float64) / 2 + high.astype(np.float64) / 2


def cluster_medians(parts: Partitions[Assigner], centres: Array, job: Job) -> Array:
    """Each cluster's median; an empty one keeps its centre."""
    grouped = parts.collect(_members)

    def of_cluster(c: int) -> Array:
        own = concatenate_blocks([block.take(rows[c]) for block, rows in grouped])
        return _median(own.rows.T.copy(), own.weights) if own.n_rows else centres[c]

    cost = 5 * sum(block.rows.size for block, _ in grouped)
    return np.array(job.map(of_cluster, range(len(centres)), cost))
