"""Rows with no clusters, against which real ones are judged.

Tibshirani, Walther and Hastie, "Estimating the number of clusters in a data set via the gap
statistic", JRSS B 63 (2001): uniform in the box that holds the data, along its principal axes.
"""

from collections.abc import Iterator

import numpy as np

from orebody._base.arrays import kernel_array
from orebody.distance.metrics import Points
from orebody.distance.registry import metric_of, unit_rows


def references(points: Points, count: int, rng: np.random.Generator) -> Iterator[Points]:
    """`count` sets the size of `points`; none for a metric whose rows lie in no box."""
    if not metric_of(points).has_means or not count:
        return
    mean = points.rows.mean(axis=0)
    centred = points.rows - mean
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    along = centred @ axes.T
    low, high = along.min(axis=0), along.max(axis=0)
    for _ in range(count):
        rows = rng.uniform(low, high, along.shape) @ axes + mean
        on_sphere = metric_of(points).on_sphere
        yield points._replace(rows=kernel_array(unit_rows(rows) if on_sphere else rows))
