"""Whether each cluster comes back when some rows are left out.

Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics and Data Analysis
52 (2007), with subsets drawn without replacement. It costs one fit for each resample.
"""

import copy
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError
from orebody.cluster.quality.agreement import overlaps
from orebody.cluster.quality.groups import NOISE, Groups, as_groups
from orebody.cluster.quality.subsets import count_rows, rows_in_memory, take_rows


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
    n_resamples = whole_number("n_resamples", n_resamples)
    share = real_number("share", share, 0, 1, above=True)
    if isinstance(clusterer, type) or not callable(getattr(clusterer, "fit_predict", clusterer)):
        raise InputError("clusterer must be an estimator, such as KMeans(3), or a function.")
    cluster = getattr(copy.deepcopy(clusterer), "fit_predict", clusterer)
    square = getattr(clusterer, "metric", None) == "precomputed"
    X = rows_in_memory(X)
    whole = as_groups(cluster(X), count_rows(X))
    if not len(whole.names):
        raise InputError("The clusterer found only noise, so there is no cluster to test.")
    n, scores, rng = len(whole.codes), [], generator(random_state, "stability")
    for _ in range(n_resamples):
        rows = np.sort(rng.choice(n, max(1, round(share * n)), replace=False))
        again = as_groups(cluster(take_rows(X, rows, square)), len(rows))
        scores.append(_best_matches(whole.codes[rows], len(whole.names), again))
    jaccard = np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan)
    return Stability(float(np.nanmean(jaccard)), whole.names, jaccard)


def _best_matches(codes: Array, n_clusters: int, again: Groups) -> Array:
    """Each cluster's greatest Jaccard overlap with a new one; NaN if none of its rows was drawn."""
    sizes = np.bincount(codes + 1, minlength=n_clusters + 1)[1:]
    both = (codes != NOISE) & (again.codes != NOISE)
    old, new, shared = overlaps(codes[both], again.codes[both])
    best = np.where(sizes > 0, 0.0, np.nan)
    np.maximum.at(best, old, shared / (sizes[old] + again.sizes[new] - shared))
    return best
