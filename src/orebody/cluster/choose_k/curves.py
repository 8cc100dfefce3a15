"""The measures of each k's clustering, as a table.

The gap statistic is that of Tibshirani, Walther and Hastie (JRSS B 63, 2001). Its reference rows
are uniform in the box that holds the data, along its principal axes.
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.threads import Job
from orebody.cluster.methods.base import Candidate, Clusterer
from orebody.cluster.quality.groups import as_groups
from orebody.cluster.quality.scatter import scatter
from orebody.cluster.quality.silhouette import silhouette_score
from orebody.distance.metrics import Points, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.registry import metric_of, unit_rows

_BLOCK = 256  # Rows whose distances are held at once.
_NOISE_ROWS = 1000  # Uniform rows are alike, so this many give their silhouette closely enough.


def measure_curves(points: Points, fits: dict[int, Candidate], job: Job) -> pl.DataFrame:
    """A row for each k, in order, from k = 1."""
    ks, n = np.array(list(fits)), len(points.ids)
    squares = np.array([_wsse(points, fit.labels) for fit in fits.values()])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (squares[0] - squares) / (ks - 1) / (squares / (n - ks))
    # Methods other than k-means do not seek the least WSSE, and can raise it with k.
    least = np.minimum.accumulate(squares)
    columns = {"k": ks, "wsse": least, "silhouette": _silhouettes(points, fits, job)}
    columns["calinski_harabasz"] = ratios
    for name in fits[1].measures:
        columns[name] = np.array([fit.measures[name] for fit in fits.values()])
    return pl.DataFrame(columns).fill_nan(None)


def with_gap(
    curves: pl.DataFrame,
    points: Points,
    clusterer: Clusterer,
    count: int,
    rng: np.random.Generator,
    job: Job,
) -> pl.DataFrame:
    """Add the gap statistic, its error, and the silhouette that rows without clusters get."""
    ks, logs, widths = curves["k"].to_list(), [], []
    # With a cluster for each distinct row nothing is left to compare.
    for noise in _references(points, count if len(points.ids) > ks[-1] > 1 else 0, rng):
        fits = clusterer.path(noise, ks, rough=True)
        logs.append(np.log(np.minimum.accumulate([_wsse(noise, f.labels) for f in fits.values()])))
        few = np.arange(min(len(noise.ids), max(_NOISE_ROWS, 15 * ks[-1])))
        some = {k: Candidate(fit.labels[few]) for k, fit in fits.items()}
        widths.append(_silhouettes(subset(noise, few), some, job))
    if not logs:
        return curves
    return curves.with_columns(
        gap=np.mean(logs, axis=0) - curves["wsse"].log().to_numpy(),
        gap_error=np.std(logs, axis=0) * math.sqrt(1 + 1 / count),
        noise_silhouette=np.max(widths, axis=0),
    ).fill_nan(None)


def _references(points: Points, count: int, rng: np.random.Generator) -> Iterator[Points]:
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


def _silhouettes(points: Points, fits: dict[int, Candidate], job: Job) -> Array:
    widths = np.full(len(fits), np.nan)
    for index, fit in enumerate(fits.values()):
        if np.ptp(fit.labels):
            widths[index] = silhouette_score(points, fit.labels, n_jobs=job.threads)
        job.advance()
    return widths


def _wsse(points: Points, labels: Array) -> float:
    groups = as_groups(labels)
    if metric_of(points).has_means:
        return float(scatter(points.rows, groups).squares.sum())
    # Without means: a cluster's WSSE is its squared distances over ordered pairs, over 2n.
    summed = 0.0
    for code, size in enumerate(groups.sizes):
        rows = np.flatnonzero(groups.codes == code)
        for start in range(0, size, _BLOCK):
            block = subset(points, rows[start : start + _BLOCK])
            summed += np.square(distance_matrix(block, subset(points, rows), 1)).sum() / (2 * size)
    return summed
