"""How many clusters there are: one fit for each k, measured in several ways, and a verdict.

Each method's `path` makes the fits, `curves.py` the measures, and `verdict.py` the choice.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import one_of, whole_number
from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody._base.trace import text_table
from orebody.cluster.choose_k.curves import measure_curves, with_gap
from orebody.cluster.choose_k.verdict import verdict
from orebody.cluster.common.distinct import distinct_rows, too_few_rows
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.methods.base import make_clusterer
from orebody.cluster.methods.table import METHODS
from orebody.cluster.quality.silhouette import silhouette_samples
from orebody.distance.metrics import Points, subset
from orebody.distance.registry import metric_of
from orebody.distance.spaces import as_points

if TYPE_CHECKING:
    import pandas as pd

MOST_KS = 1000
_PROBE = 3  # One fit at this multiple of the largest k shows whether the range stops short.


@dataclass(frozen=True, repr=False)
class KChoice(Reportable):
    """The result of `choose_k`.

    Attributes
    ----------
    k : int
        The pick, which is always one of `ks`.
    plausible : list of int
        The values of k that score nearly as well, the pick included.
    clear : bool
        False when the rows are hardly more clustered than noise, so that any k is arbitrary.
    more : bool
        True when a k beyond those that were tried may fit better.
    reason : str
        Why this k, in a sentence or two.
    rows, labels, silhouettes : array
        The row numbers that were used, and their clusters and silhouettes at the pick.
    notes : list of str
        What was sampled or left out.
    """

    view_name = "choose_k"

    k: int
    plausible: list[int]
    clear: bool
    more: bool
    reason: str
    rows: Array
    labels: Array
    silhouettes: Array
    notes: list[str]
    settings: dict[str, Any]
    _table: pl.DataFrame = field(repr=False)

    def to_polars(self) -> pl.DataFrame:
        """A row for each k: wsse, silhouette, calinski_harabasz, and gap and gap_error or bic."""
        return self._table.clone()

    def to_pandas(self) -> "pd.DataFrame":
        """`to_polars` as a pandas frame."""
        return self._table.to_pandas()

    def __repr__(self) -> str:
        table = text_table(self._table.columns, self._table.rows())
        return "\n".join([f"k = {self.k}. {self.reason}", *self.notes, "", table])


def choose_k(
    X: Any,
    ks: Iterable[int] = range(2, 11),
    method: str = "kmeans",
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    n_references: int = 5,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> KChoice:
    """Cluster `X` for each k, and say which k fits best and whether any fits well.

    Parameters
    ----------
    X : array or table
        The rows, already scaled. For a raw table use `segment`, which prepares it and calls this.
    ks : iterable of int
        The numbers of clusters to try.
    method : str
        Any method of `segment` that is given a k, such as kmeans, pam, agnes or gmm.
    metric : str
        Any metric that the method takes.
    sample_size : int, optional
        The most rows to use: by default 5,000 (2,000 for pam and diana, 20,000 for gmm), or 50
        for each cluster of the largest k if that is more.
    n_references : int
        Sets of uniform rows to cluster for the gap statistic; 0 leaves it out.
    random_state : int
        The seed for the sample, the references and the fits.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    **options
        Passed to the method: `linkage` for agnes, `m` for fuzzy, `covariance_type` for gmm.
    """
    asked = _checked(ks)
    one_of("method", method, [name for name, other in METHODS.items() if not other.by_density])
    if unknown := [name for name in options if name not in (known := METHODS[method].options)]:
        takes = f"takes only {listed(known)}" if known else "takes no further options"
        raise InputError(f"choose_k with method={method!r} {takes}, not {listed(unknown)}.")
    n_references = whole_number("n_references", n_references, least=0)
    every, rng = as_points(X, metric), generator(random_state, "choose_k")
    metric, seed = metric_of(every).name, int(rng.integers(2**31))
    clusterer = make_clusterer(method, metric, options, seed, False, n_jobs)
    if clusterer.chooses_k:
        raise InputError(f"method={method!r} has its own way to choose k; use `segment` with it.")
    usual = max(clusterer.choice_rows, 50 * asked[-1])
    size = usual if sample_size is None else whole_number("sample_size", sample_size, asked[-1] + 1)
    rows, notes = _sampled(every, size, asked[-1], rng)
    points = as_points(subset(every, rows))
    tried, fitted = _feasible(points, asked, notes, probes=not clusterer.has_bic)
    with Job("Choosing k", n_jobs) as job:
        fits = clusterer.path(points, fitted)
        curves = measure_curves(points, fits, job)
        if not clusterer.has_bic:
            curves = with_gap(curves, points, clusterer, n_references, rng, job)
    found = verdict(curves, tried, len(rows))
    labels, _ = number_by_size(fits[found.k].labels)
    widths = silhouette_samples(points, labels, n_jobs=n_jobs) if labels.any() else 0.0 * labels
    settings = {
        "ks": asked,
        "method": method,
        "metric": metric,
        "sample_size": size,
        "n_references": n_references,
        "random_state": random_state,
        **options,
    }
    table = curves.filter(pl.col("k").is_in(tried)).drop("noise_silhouette", strict=False)
    if found.more and found.k > tried[0] and fitted[-1] > tried[-1]:
        notes.append(f"{tried[-1]} is the largest k that was tried; a larger one may fit better.")
    return KChoice(*found, rows, labels, widths, notes, settings, table)


def _checked(ks: Any) -> list[int]:
    if not isinstance(ks, Iterable):
        raise InputError(
            f"ks={ks!r} must list the numbers of clusters to try, as range(2, 11) does."
        )
    asked: set[int] = set()
    for k in ks:
        asked.add(whole_number("k", k))
        if len(asked) > MOST_KS:
            raise LimitError(f"ks holds over {MOST_KS:,} values; give a range with a larger step.")
    if not asked:
        raise InputError("ks is empty; give the numbers of clusters to try, as range(2, 11) does.")
    return sorted(asked)


def _sampled(
    points: Points, size: int, most: int, rng: np.random.Generator
) -> tuple[Array, list[str]]:
    n = len(points.ids)
    if n <= size:
        return np.arange(n), []
    rows = np.sort(rng.choice(n, size, replace=False))
    if len(distinct_rows(points.rows[rows], most)) < most:  # Nearly all rows are copies of a few.
        rows = np.union1d(rows, distinct_rows(points.rows, most))
    return rows, [f"k was chosen on a seeded random sample of {len(rows):,} of the {n:,} rows."]


def _feasible(
    points: Points, asked: list[int], notes: list[str], probes: bool
) -> tuple[list[int], list[int]]:
    """The ks that the rows can fill; and those to fit, with both ends' neighbours and a probe."""
    most = len(distinct_rows(points.rows, _PROBE * asked[-1]))
    tried = [k for k in asked if k <= most]
    if not tried:
        raise too_few_rows(most, asked[0])
    if left_out := asked[len(tried) :]:
        notes.append(
            f"k = {listed(left_out, 3)} could not be tried: "
            f"the data has only {counted(most, 'distinct row')}."
        )
    fitted = {1, max(tried[0] - 1, 1), *tried, min(tried[-1] + 1, most)}
    if probes and (far := min(_PROBE * tried[-1], most, len(points.ids) // 20)) > max(fitted):
        fitted.add(far)
    return tried, sorted(fitted)
