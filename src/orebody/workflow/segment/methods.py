"""Running any clustering method on prepared rows, with what was left out chosen from the data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.text import listed, number, suggestion
from orebody._base.trace import Trace
from orebody.cluster.common.numbering import members_of
from orebody.distance.metrics import Points, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.registry import METRICS, metric_of
from orebody.distance.spaces import Space, as_points, metric_name
from orebody.workflow.segment.model import METHODS, Model

_WITH_CENTRES = ("euclidean", "manhattan", "cosine")
_ANY_METRIC = [name for name in METRICS if name != "precomputed"]
_OPTIONS = {
    "kmeans": ("init", "n_init", "max_iter", "tol", "min_moved"),
    "pam": ("init", "sample_size"),
    "agnes": ("linkage", "distance_threshold"),
    "diana": ("distance_threshold",),
    "dbscan": ("eps", "min_samples"),
    "fuzzy": ("m", "init", "max_iter", "tol"),
    "gmm": ("covariance_type", "tol", "reg_covar", "max_iter", "n_init", "init_params"),
}
_KS, _MORE_KS = range(2, 13), range(2, 33)
_TREE_ROWS = 20_000  # A tree takes time quadratic in its rows, except in few dimensions.
_FLAT_TREE_ROWS = 500_000
_MEDOID_ROWS = 500


@dataclass(frozen=True)
class Request:
    """The method that was asked for. `k` is None when it is to be chosen."""

    method: str
    k: int | None
    metric: str
    options: dict[str, Any]
    seed: int
    explain: bool
    n_jobs: int | None

    @classmethod
    def checked(cls, method: str, k: Any, options: dict[str, Any], *rest: Any) -> Self:
        method, options = one_of("method", method, METHODS), dict(options)
        allowed = {"kmeans": _WITH_CENTRES, "fuzzy": ["euclidean"], "gmm": ["euclidean"]}
        metric = metric_name(
            options.pop("metric", "euclidean"),
            allowed.get(method, _ANY_METRIC),
            options.pop("p", None),
        )
        for name in options.keys() - _OPTIONS[method]:
            raise InputError(
                f"{name} is not an option of {method}, which takes metric, "
                f"{listed(_OPTIONS[method])}.{suggestion(name, _OPTIONS[method])}"
            )
        k = None if isinstance(k, str) and k == "auto" else whole_number("k", k)
        return cls(method, k, metric, options, *rest)

    @property
    def common(self) -> dict[str, Any]:
        return {"explain": self.explain, "n_jobs": self.n_jobs}


@dataclass
class Found:
    """What a method found among the rows that it was given."""

    labels: Array
    anchors: Points
    anchor_labels: Array | None = None  # Without them, each anchor is a cluster's centre.
    trace: Trace | None = None
    options: dict[str, Any] = field(default_factory=dict)  # Those that were chosen.
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Fit(NamedTuple):
    model: Model
    labels: Array  # Of every row, fitted or not.
    options: dict[str, Any]
    details: dict[str, Any]
    notes: list[str]
    trace: Trace | None


def _kmeans(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.kmeans.fit import kmeans

    options = {"metric": request.metric, "random_state": request.seed, **request.options}
    fit = kmeans(points.rows, k, **options, **request.common)
    return Found(fit.labels, as_points(fit.centres, request.metric), trace=fit.trace)


def _pam(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.kmedoids.fit import kmedoids

    fit = kmedoids(points, k, random_state=request.seed, **request.options, **request.common)
    return Found(fit.labels, fit.centres, trace=fit.trace)


def _tree(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.hierarchical.agnes import agnes
    from orebody.cluster.hierarchical.diana import diana

    build: Any = agnes if request.method == "agnes" else diana
    fit = build(points, k or None, metric=request.metric, **request.options, **request.common)
    return Found(fit.labels, points, fit.labels, fit.trace, details={"tree": fit.linkage_matrix})


def _dbscan(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.dbscan.fit import dbscan

    n, d = points.rows.shape
    usual = max(2, min(max(2 * d, round(2 * np.log(n))), 50, n // 12))
    options = {"eps": "auto", "min_samples": usual, **request.options}
    fit = dbscan(points, **options, **request.common)
    setting = f"eps={number(fit.eps)} and min_samples={options['min_samples']}"
    if not fit.is_core.any():
        raise InputError(f"With {setting} every row is noise; raise eps or lower min_samples.")
    notes = [f"DBSCAN used {setting}, with eps in prepared units."]
    if k:
        notes.append(f"k={k} was not used: DBSCAN finds its own number of clusters.")
    chosen, details = {**options, "eps": fit.eps}, {"k_distances": fit.k_distances}
    return Found(fit.labels, fit.cores, fit.core_labels, fit.trace, chosen, details, notes)


def _fuzzy(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.fuzzy.fit import choose_m, fuzzy_cmeans

    options, notes = dict(request.options), []
    if "m" not in options:
        options["m"] = choose_m(points.rows, k, request.seed, request.n_jobs)
        notes.append(f"m={options['m']:g} was chosen: the largest tried that keeps centres apart.")
    fit = fuzzy_cmeans(points.rows, k, random_state=request.seed, **options, **request.common)
    return Found(fit.labels, as_points(fit.centres), None, fit.trace, options, {"soft": fit}, notes)


def _gmm(request: Request, points: Points, k: int) -> Found:
    from orebody.cluster.mixture.fit import gaussian_mixture

    # The preparation has set the columns' scales, which the mixture's own start would undo.
    start = _kmeans(replace(request, options={}, explain=False), points, k).anchors.rows
    options: dict[str, Any] = {"reg_covar": variance_floors(points.rows), **request.options}
    if not options.keys() & {"n_init", "init_params"}:
        options["means_init"] = start
    fit = gaussian_mixture(points.rows, k, random_state=request.seed, **options, **request.common)
    details = {"soft": fit.gaussians}
    return Found(fit.labels, as_points(fit.gaussians.means), trace=fit.trace, details=details)


def variance_floors(rows: Array) -> Array:
    """A share of each column's variance: the chance that two rows tie in it.

    Without that, a component would shrink onto one value of a category or a count.
    """
    sample = rows[:: -(-len(rows) // _TREE_ROWS)]
    shares = [np.unique(column, return_counts=True)[1] / len(column) for column in sample.T]
    return np.array([max(share @ share, 1e-4) for share in shares])


_RUNNERS: dict[str, Callable[[Request, Points, int], Found]] = {
    "kmeans": _kmeans,
    "pam": _pam,
    "agnes": _tree,
    "diana": _tree,
    "dbscan": _dbscan,
    "fuzzy": _fuzzy,
    "gmm": _gmm,
}


def _chosen_k(request: Request, points: Points) -> Any:
    """Soft methods go by k-means: on categories and counts, BIC keeps asking for more."""
    from orebody.cluster.choose_k.choose import choose_k

    method = "kmeans" if request.method in ("fuzzy", "gmm") else request.method
    options = {"linkage": request.options["linkage"]} if method == "agnes" else {}
    for ks in (_KS, _MORE_KS):
        # A cluster needs a few rows, or the silhouette rewards pairs and lone rows.
        fillable = [k for k in ks if k == 2 or 3 * k <= len(points.ids)]
        choice = choose_k(
            points, fillable, method, random_state=request.seed, n_jobs=request.n_jobs, **options
        )
        if not choice.more or fillable[-1] < ks[-1]:
            break
    return choice


def _tree_rows(request: Request, points: Points, rows: Array) -> Array:
    flat = points.rows.shape[1] <= 3 and request.options.get("linkage") in ("ward", "single")
    most = _FLAT_TREE_ROWS if flat and request.metric == "euclidean" else _TREE_ROWS
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(request.seed).choice(rows, most, replace=False))


def _centres(points: Points, labels: Array, metric: str) -> Points:
    """Each cluster's mean; where a mean makes no sense, the medoid of a spread of its rows."""
    members = members_of(labels, int(labels.max()) + 1)
    if metric in ("euclidean", "sqeuclidean", "manhattan"):
        return as_points([points.rows[rows].mean(0) for rows in members], metric)
    medoids = []
    for rows in members:
        some = subset(points, rows := rows[:: -(-len(rows) // _MEDOID_ROWS)])
        medoids.append(rows[distance_matrix(some, some).sum(1).argmin()])
    return subset(points, medoids)


def _model(request: Request, found: Found, points: Points) -> Model:
    space = Space(request.metric, points.rows.shape[1] - metric_of(points).added_columns)
    if found.anchor_labels is not None:
        centres, eps = _centres(points, found.labels, request.metric), found.options.get("eps")
        return Model(request.method, space, found.anchors, found.anchor_labels, centres, eps)
    # A soft cluster that is no row's first choice is not a segment.
    claimed = np.flatnonzero(np.bincount(found.labels))
    if lost := len(found.anchors.ids) - len(claimed):
        found.notes.append(f"{lost} of the clusters fitted no row best, and so were dropped.")
    anchors = subset(found.anchors, claimed)
    mixture = found.details["soft"].take(claimed) if request.method == "gmm" else None
    return Model(request.method, space, anchors, np.arange(len(claimed)), anchors, None, mixture)


def fit_method(request: Request, every: Points, rows: Array) -> Fit:
    """Fit to `rows` of the points, and label them all."""
    notes, details, k = [], {}, request.k or 0
    if request.method == "agnes":
        linkage = "ward" if request.metric == "euclidean" else "average"
        request = replace(request, options={"linkage": linkage, **request.options})
    if request.method in ("agnes", "diana"):
        offered, rows = len(rows), _tree_rows(request, every, rows)
        if len(rows) < offered:
            notes.append(
                f"The tree was built on a seeded random sample of {len(rows):,} of the "
                f"{offered:,} rows; each other row joined the nearest of those."
            )
    whole = len(rows) == len(every.ids)
    points = every if whole else subset(every, rows)
    if not k and request.method != "dbscan" and "distance_threshold" not in request.options:
        details["choice"] = choice = _chosen_k(request, points)
        k = choice.k
        notes += [f"k={k} was chosen. {choice.reason}", *choice.notes]
    found = _RUNNERS[request.method](request, points, k)
    model = _model(request, found, points)
    if whole and found.anchor_labels is not None:
        labels = found.labels.astype(np.int64)
    else:
        labels = model.place(every, request.n_jobs)
    options = {"metric": request.metric, **request.options, **found.options}
    details |= {"rows": rows, **found.details}
    return Fit(model, labels, options, details, [*notes, *found.notes], found.trace)
