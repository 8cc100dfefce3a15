"""The update of k-medians: each column's median minimises a cluster's Manhattan distances."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import lean_kernel
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.common.numbering import members_of
from orebody.cluster.kmeans.assign.state import prefetch_listed
from orebody.cluster.kmeans.assigners import Assigner


def _members(part: Assigner) -> tuple[RowBlock, list[Array]]:
    return part.block, members_of(part.known_labels, part.k)


@lean_kernel
def _copy_columns(rows: Array, chosen: Array, columns: Array, start: int) -> None:
    fetched = 0
    for i in range(len(chosen)):
        fetched = prefetch_listed(rows, chosen, i, fetched)
        for j in range(rows.shape[1]):
            columns[j, start + i] = rows[chosen[i], j]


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
        members, like = [(block, rows[c]) for block, rows in grouped], grouped[0][0]
        starts = np.cumsum([0, *(len(rows) for _, rows in members)])
        columns = np.empty((centres.shape[1], starts[-1]), like.rows.dtype)
        for (block, rows), start in zip(members, starts, strict=False):
            _copy_columns(kernel_array(block.rows), rows, columns, start)
        weights = [block.weights[rows] for block, rows in members if block.weights is not None]
        if not starts[-1]:
            return centres[c]
        return _median(columns, np.concatenate(weights) if weights else None)

    cost = 5 * sum(block.rows.size for block, _ in grouped)
    return np.array(job.map(of_cluster, range(len(centres)), cost))
