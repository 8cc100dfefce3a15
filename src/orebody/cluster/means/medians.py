"""The centres of the Manhattan metric: each column's median within each cluster."""

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.blocks import Block, joined


def _column_medians(columns: Array, weights: Array | None) -> Array:
    """Where the weight splits exactly in half, midway between the two values. Sorts in place."""
    if weights is None:
        columns.sort()
        count = columns.shape[1]
        low, high = columns[:, (count - 1) // 2], columns[:, count // 2]
    else:
        order, each = columns.argsort(), np.arange(len(columns))
        below = weights[order].cumsum(axis=1)
        half = below[:, -1:] / 2
        low = columns[each, order[each, (below < half * (1 - 1e-13)).sum(axis=1)]]
        high = columns[each, order[each, (below <= half * (1 + 1e-13)).sum(axis=1)]]
    return low + (high.astype(np.float64) - low) / 2


def _median(members: Block) -> Array:
    rows, weights = members.rows, members.weights
    if isinstance(rows, np.ndarray):
        return _column_medians(rows.T.copy(), weights)
    each = np.ones(members.n_rows) if weights is None else weights
    stored = np.bincount(rows.indices, each.repeat(np.diff(rows.indptr)), rows.shape[1])
    busy = np.flatnonzero(stored > 0.49 * each.sum())  # The other columns' medians are zero.
    median = np.zeros(rows.shape[1])
    median[busy] = _column_medians(rows[:, busy].toarray().T.copy(), weights)
    return median


def set_medians(labelled: list[tuple[Block, Array]], centres: Array) -> None:
    """Move each centre that has rows to their median. One cluster's rows are copied at a time."""
    grouped, narrow = [], np.min_scalar_type(len(centres))
    for block, labels in labelled:
        order = labels.astype(narrow).argsort(kind="stable")  # A radix sort, for narrow types.
        edges = np.bincount(labels + 1, minlength=len(centres) + 1).cumsum()
        grouped.append((block, order, edges))
    for c in range(len(centres)):
        members = joined([block.take(order[at[c] : at[c + 1]]) for block, order, at in grouped])
        if members.n_rows:
            centres[c] = _median(members)
