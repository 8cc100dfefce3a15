"""Whether each cluster comes back when some rows are left out.

Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics and Data Analysis
52 (2007), with subsets drawn without replacement. It costs one fit for each resample.
"""

import copy
import os
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_parts
from orebody.cluster.quality.agreement import overlaps
from orebody.cluster.quality.groups import NOISE, Groups, as_groups
from orebody.distance.gower import MixedTable
from orebody.tables.read import read_table


class Stability(NamedTuple):
    """Above 0.75 a cluster is stable; below 0.5 it is not to be trusted."""

    mean: float
    clusters: Array  # The labels of the fit to all rows.
    jaccard: Array  # For each, its mean overlap with its best match in the resamples.


def stability(
    X: Any, clusterer: Any, n_resamples: int = 20, share: float = 0.8, random_state: Seed = 0
) -> Stability:
    """Refit on random subsets of the rows, and measure how well each cluster is found again.

    Parameters
    ----------
    X : array or table
        The rows.
    clusterer : estimator or function
        An object with `fit_predict`, which is copied, or a function from rows to labels.
    n_resamples : int
        The number of subsets.
    share : float
        The share of the rows in each subset.
    random_state : int
        The seed for the subsets.
    """
    refuse_parts(X, "Resampling")
    n_resamples = whole_number("n_resamples", n_resamples)
    share = real_number("share", share, 0, 1, above=True)
    if isinstance(clusterer, type) or not callable(getattr(clusterer, "fit_predict", clusterer)):
        raise InputError("clusterer must be an estimator, such as KMeans(3), or a function.")
    cluster = getattr(copy.deepcopy(clusterer), "fit_predict", clusterer)
    square = getattr(clusterer, "metric", None) == "precomputed"
    X = _in_memory(X)
    whole = as_groups(cluster(X), _height(X))
    if not len(whole.names):
        raise InputError("The clusterer found only noise, so there is no cluster to test.")
    n, scores, rng = len(whole.codes), [], generator(random_state, "stability")
    for _ in range(n_resamples):
        rows = np.sort(rng.choice(n, max(1, round(share * n)), replace=False))
        again = as_groups(cluster(_take_rows(X, rows, square)), len(rows))
        scores.append(_best_matches(whole.codes[rows], len(whole.names), again))
    jaccard = np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)
    return Stability(float(np.nanmean(jaccard)), whole.names, jaccard)


def _in_memory(X: Any) -> Any:
    """`X` with a file or a lazy frame read, once for all the fits."""
    if isinstance(X, MixedTable):
        return MixedTable(_in_memory(X.table), X.types)
    if isinstance(X, str | os.PathLike):
        return read_table(X)
    frame = nw.from_native(X, pass_through=True)
    return frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else X


def _height(X: Any) -> int:
    if isinstance(X, MixedTable):
        return _height(X.table)
    if not isinstance(X, list | tuple) and not getattr(X, "shape", ()):
        raise InputError(f"X must be an array, a table or a list of rows, not {type(X).__name__}.")
    return len(X) if isinstance(X, list | tuple) else int(X.shape[0])


def _take_rows(X: Any, rows: Array, square: bool) -> Any:
    if isinstance(X, MixedTable):
        return MixedTable(_take_rows(X.table, rows, square), X.types)
    if square:
        return np.asarray(X)[np.ix_(rows, rows)]
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return frame[rows].to_native()
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if hasattr(X, "tocsr") else X[rows]


def _best_matches(codes: Array, n_clusters: int, again: Groups) -> Array:
    """Each cluster's greatest Jaccard overlap with a new one; NaN if none of its rows was drawn."""
    sizes = np.bincount(codes + 1, minlength=n_clusters + 1)[1:]
    both = (codes != NOISE) & (again.codes != NOISE)
    old, new, shared = overlaps(codes[both], again.codes[both])
    best = np.where(sizes > 0, 0.0, np.nan)
    np.maximum.at(best, old, shared / (sizes[old] + again.sizes[new] - shared))
    return best
