"""Hierarchies and DBSCAN. Trees are compared by their heights, DBSCAN by its cores and noise."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist, squareform

import orebody as ob
from benchmarks.harness import Tool, close
from benchmarks.jobs.cluster import dbscan
from benchmarks.jobs.cluster.hierarchy import (
    QUITEFASTMST,
    R_DIANA,
    fastcluster_tool,
    heights,
    mixed_table,
)
from benchmarks.sweeps import FORMS, SIZES, Sweep, points

_SMALL = (10_000,)
_MEDIUM = (100_000,)
_FITTED_ROWS = 10_000
_flat = partial(points, d=2)


def _partition(labels, _=None):
    """Labels renamed by first row, so that equal partitions are equal arrays."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[inverse]


def _fastcluster(method, metric="euclidean"):
    return replace(fastcluster_tool(method, metric), most_rows=10_000)


def _linkage(variant, data, method, sizes, metric="euclidean", peers=None, **options):
    if peers is None:
        peers = [_fastcluster(method, metric)]
        if method == "single" and metric == "euclidean":
            peers.append(QUITEFASTMST)
    return Sweep(
        f"{method.capitalize()} linkage: {variant}",
        data,
        Tool("orebody", lambda x: ob.linkage(x, method, metric), heights),
        peers,
        close(1e-9),
        sizes,
        **options,
    )


def _from_condensed(method):
    def run(condensed):
        import fastcluster

        return fastcluster.linkage(condensed, method)

    peers = [
        Tool("fastcluster", run, heights),
        Tool("SciPy", lambda condensed: hierarchy.linkage(condensed, method), heights),
    ]
    sizes = (5000,)
    return _linkage("precomputed", lambda n: pdist(points(n)), method, sizes, "precomputed", peers)


def _ward_then_cut(x):
    return hierarchy.fcluster(_fastcluster("ward").run(x), 6, "maxclust")


def _predict(name, fit, anchors):
    """`anchors(model, x)` gives the rows that new ones join, their labels and the reach."""

    def data(n):
        x = points(_FITTED_ROWS + n)
        return fit(x[:_FITTED_ROWS]), x[:_FITTED_ROWS], x[_FITTED_ROWS:]

    def indexed(data):
        rows, labels, reach = anchors(*data[:2])
        return KDTree(rows), np.append(labels, -1), reach, data[2]

    def look_up(prepared):
        tree, labels, reach, new = prepared
        workers = -1 if len(new) > 1000 else 1
        return labels[tree.query(new, distance_upper_bound=reach, workers=workers)[1]]

    ours = Tool("orebody", lambda data: data[0].predict(data[2]), lambda labels, _: labels)
    peer = Tool("SciPy KDTree", look_up, ours.answer, indexed, most_rows=100_000)
    return Sweep(f"{name}: predict", data, ours, [peer], sizes=(*_MEDIUM, 1_000_000))


def _eps(x, metric="euclidean"):
    """About the eps at which half the rows are cores, copies aside, and clear of any tie."""
    if metric == "gower":
        distances = ob.pairwise_distances(x[:15], x, metric)
    else:
        x = np.asarray(x, float)
        distances = x[:15] if metric == "precomputed" else cdist(x[:15], x, metric)
    others = np.partition(np.where(distances > 1e-12, distances, np.inf), dbscan.MIN_SAMPLES)
    return 1.0001 * float(np.median(others[:, dbscan.MIN_SAMPLES]))


def _intelex(eps, x):
    from sklearnex.cluster import DBSCAN

    return DBSCAN(eps, min_samples=dbscan.MIN_SAMPLES).fit(x)


def _package(eps, x):
    return dbscan.package(eps, np.ascontiguousarray(x, float))


def _dbscan(variant, rows, sizes, metric="euclidean", most_rows=10_000, **options):
    """`most_rows` is for the dbscan package, which takes up to 20 Euclidean columns."""

    def tool(name, run, answer=dbscan.of_estimator, most_rows=10_000):
        return Tool(name, lambda data: run(*data), answer, most_rows=most_rows)

    def agree(ours, theirs):
        answer, (eps, x) = ours
        return dbscan.agree(eps, metric, (answer, x), theirs)

    peers = [tool("scikit-learn", lambda eps, x: dbscan.scikit_learn(eps, metric, x))]
    if metric == "euclidean":
        peers.append(tool("scikit-learn-intelex", _intelex))
        if variant != "wide":
            peers[0] = tool(
                "dbscan package",
                _package,
                lambda out, x: dbscan.cores_and_noise(*out, x),
                most_rows,
            )
    return Sweep(
        f"DBSCAN: {variant}",
        lambda n: (_eps(x := rows(n), metric), x),
        tool("orebody", lambda eps, x: ob.DBSCAN(eps, dbscan.MIN_SAMPLES, metric).fit(x)),
        [] if metric == "gower" else peers,
        agree,
        sizes,
        **options,
    )


SWEEPS = [
    *(_linkage(form, FORMS[form], "single", _MEDIUM) for form in ("NumPy", "skewed")),
    _linkage("wide", FORMS["wide"], "single", _SMALL),
    _linkage("2 columns", _flat, "single", SIZES[1:], growth=True),
    _from_condensed("single"),
    _linkage("NumPy", points, "complete", _SMALL, growth=True),
    _linkage("NumPy", points, "average", _SMALL, growth=True),
    _linkage("duplicated", FORMS["duplicated"], "average", (5000,)),
    _linkage("manhattan", points, "average", (5000,), "cityblock"),
    _linkage("gower", mixed_table, "average", (5000,), "gower", []),
    _from_condensed("average"),
    _linkage("NumPy", points, "centroid", _SMALL, growth=True),
    _linkage("NumPy", points, "medoid", _SMALL, peers=[], growth=True),
    _linkage("NumPy", points, "ward", (*_SMALL, 100_000), growth=True),
    _linkage("skewed", FORMS["skewed"], "ward", _SMALL),
    _linkage("wide", FORMS["wide"], "ward", (5000,)),
    Sweep(
        "AgglomerativeClustering: fit",
        points,
        Tool("orebody", lambda x: ob.AgglomerativeClustering(6).fit(x).labels_, _partition),
        [Tool("fastcluster and SciPy", _ward_then_cut, _partition)],
        sizes=_SMALL,
    ),
    _predict(
        "AgglomerativeClustering",
        lambda x: ob.AgglomerativeClustering(6).fit(x),
        lambda model, x: (x, model.labels_, np.inf),
    ),
    Sweep(
        "cut_tree: 6 clusters",
        lambda n: ob.linkage(_flat(n)),
        Tool("orebody", lambda tree: ob.cut_tree(tree, 6), _partition),
        [Tool("SciPy", lambda tree: hierarchy.fcluster(tree, 6, "maxclust"), _partition)],
        growth=True,
    ),
    Sweep(
        "DivisiveClustering: fit",
        points,
        Tool("orebody", lambda x: ob.DivisiveClustering().fit(x).linkage_matrix_, heights),
        [replace(R_DIANA, most_rows=1000)],
        close(1e-9),
        (1000, 10_000),
        growth=True,
    ),
    _dbscan("NumPy", points, (*_MEDIUM, 1_000_000), most_rows=100_000, growth=True),
    _dbscan("duplicated", FORMS["duplicated"], _MEDIUM, most_rows=100_000),
    _dbscan("skewed", FORMS["skewed"], _MEDIUM, most_rows=100_000),
    _dbscan("wide", FORMS["wide"], _SMALL),
    _dbscan("2 columns", _flat, SIZES[1:], most_rows=1_000_000, growth=True),
    _dbscan("gower", mixed_table, _SMALL, "gower"),
    _dbscan("precomputed", lambda n: squareform(pdist(points(n))), (5000,), "precomputed"),
    Sweep(
        "DBSCAN: eps auto",
        _flat,
        Tool("orebody", lambda x: ob.DBSCAN("auto").fit(x), dbscan.of_estimator),
    ),
    _predict(
        "DBSCAN",
        lambda x: ob.DBSCAN(_eps(x), dbscan.MIN_SAMPLES).fit(x),
        lambda model, _: (model.components_, model.labels_[model.core_sample_indices_], model.eps),
    ),
]
