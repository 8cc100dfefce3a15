"""DBSCAN from its definition, on a full matrix of distances."""

import numpy as np


def dbscan(distances, eps, min_samples, weights=None, rows=None):
    """Labels and which rows are cores. Without `rows`, ties go to the earlier core."""
    n = len(distances)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    near = (np.asarray(distances) <= eps) | np.eye(n, dtype=bool)
    is_core = ((near * weights).sum(axis=1) >= min_samples) & (weights > 0)
    labels = np.full(n, -1)
    for seed in np.flatnonzero(is_core):
        pending = [seed] if labels[seed] < 0 else []
        labels[pending] = seed
        while pending:
            reached = np.flatnonzero(near[pending.pop()] & is_core & (labels < 0))
            labels[reached] = seed
            pending += list(reached)
    for i in np.flatnonzero(~is_core):
        cores = np.flatnonzero(near[i] & is_core)
        ranked = [(distances[i][j], () if rows is None else tuple(rows[j]), j) for j in cores]
        labels[i] = labels[min(ranked)[-1]] if ranked else -1
    order = sorted(
        set(labels) - {-1}, key=lambda c: (-weights[labels == c].sum(), np.argmax(labels == c))
    )
    return np.array([order.index(label) if label >= 0 else -1 for label in labels]), is_core
