"""From a user's matrix to blocks of rows for k-means."""

from typing import Any, TypeVar

import numpy as np

from orebody._base.arrays import Array, as_matrix, require_finite
from orebody._base.partitions import LocalPartitions
from orebody._base.threads import Job
from orebody.cluster.blocks import Block, split
from orebody.distance.spaces import metric_name, unit_rows
from orebody.distance.sparse_rows import as_csr, unit_sparse_rows

Cost = TypeVar("Cost", float, Array)

_LEAST_SHARED_COST = 1e6  # Nanoseconds; a shorter pass is over before threads repay their start.


def centre_metric(metric: object) -> str:
    """The name of a metric under which clusters have centres."""
    return metric_name(metric, ("euclidean", "manhattan", "cosine"))


def as_rows(x: Any) -> Any:
    """A C-ordered float matrix, or a CSR matrix."""
    return as_csr(x) if hasattr(x, "tocsr") else as_matrix(x)


def in_blocks(whole: Block, k: int, job: Job) -> LocalPartitions[Block]:
    """Blocks long enough to outweigh the `k` sums that each one keeps."""
    rows, d = whole.rows, whole.rows.shape[1]
    stored = d if isinstance(rows, np.ndarray) else rows.nnz / whole.n_rows + 1
    per_centre = 0.04 + 0.004 * d if isinstance(rows, np.ndarray) else 1 + 0.2 * stored
    row_cost = 3 + 0.3 * stored + k * per_centre
    alone = whole.n_rows * row_cost < _LEAST_SHARED_COST
    shortest = whole.n_rows if alone else int(max(32 * k, 4 * k * d / stored))
    return split(whole, job, row_cost, shortest)


def unit_block(block: Block) -> Block:
    """The block with its rows scaled to length 1, as the cosine metric needs."""
    if not block.n_rows:
        return block
    if not isinstance(block.rows, np.ndarray):
        return block._replace(rows=unit_sparse_rows(block.rows, block.first_row))
    require_finite(block.rows, first_row=block.first_row)
    return block._replace(rows=unit_rows(block.rows, first_row=block.first_row))


def cost_from_raw(raw: Cost, metric: str) -> Cost:
    """What k-means lowers: squared Euclidean, Manhattan or cosine distance."""
    return raw / 2 if metric == "cosine" else raw
