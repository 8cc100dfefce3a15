"""k-medoids, matrices of distances, the measures of quality, and choosing k."""

import math

import numpy as np

import orebody as ob
from benchmarks.harness import Tool, close, no_higher
from benchmarks.jobs.cluster.quality import as_it_is, gower_by_numpy, mixed_table
from benchmarks.sweeps import FORMS, Sweep, points

K = 6  # The groups in `points`.
QUADRATIC = (3_000,)


def _by_scipy(x, metric):
    from scipy.spatial.distance import cdist

    if metric in ("gower", "precomputed"):
        return gower_by_numpy(x) if metric == "gower" else x
    return cdist(x, x, "cityblock" if metric == "manhattan" else metric)


def _by_sklearn(x, metric):
    from sklearn.metrics import pairwise_distances

    return pairwise_distances(x, metric=metric)


def _matrix_makers(metric):
    """SciPy has less to pay for a call, and scikit-learn for a long row."""
    makers = {} if metric == "haversine" else {"SciPy": _by_scipy}
    return makers if metric in ("gower", "precomputed") else makers | {"scikit-learn": _by_sklearn}


def _rows(metric):
    return {
        "gower": lambda n: mixed_table(points(n)),
        "haversine": lambda n: points(n, 2) / 10,
        "precomputed": lambda n: _by_scipy(points(n), "euclidean"),
    }.get(metric, points)


def _labels(n):
    x = points(n)
    return (np.square(x[:K]).sum(axis=1) - 2 * x @ x[:K].T).argmin(axis=1)


def _labelled(rows):
    return lambda n: (rows(n), _labels(n))


def _medoids(variant, data=None, metric="euclidean", method="auto", k=lambda n: K, **sweep):
    def peer(maker, matrix_of):
        def run(x):
            import kmedoids

            matrix = matrix_of(x, metric)
            if method == "pam":
                return kmedoids.fastpam1(matrix, k(len(x)), init="build")
            return kmedoids.fasterpam(matrix, k(len(x)), random_state=0)

        name = f"kmedoids {'FastPAM1' if method == 'pam' else 'FasterPAM'} + {maker}"
        return Tool(name, run, lambda result, _: result.loss, most_rows=10_000)

    def ours(x):
        return ob.KMedoids(k(len(x)), metric, method).fit(x)

    return Sweep(
        f"k-medoids: {variant}",
        data or _rows(metric),
        Tool("orebody", ours, lambda model, _: model.inertia_),
        [peer(*maker) for maker in _matrix_makers(metric).items()],
        # These two promise a good answer, not the best: FasterPAM's turns on its random start.
        no_higher(0.03 if method in ("fasterpam", "clara") else 1e-6),
        **{"sizes": QUADRATIC, **sweep},
    )


def _placing():
    def data(n):
        return points(n), ob.KMedoids(K).fit(points(500))

    def by_sklearn(data):
        from sklearn.metrics import pairwise_distances_argmin

        return pairwise_distances_argmin(data[0], data[1].cluster_centers_)

    def by_scipy(data):
        from scipy.cluster.vq import vq

        return vq(data[0], data[1].cluster_centers_)[0]

    return Sweep(
        "k-medoids: predict",
        data,
        Tool("orebody", lambda data: data[1].predict(data[0]), as_it_is),
        [Tool("scikit-learn", by_sklearn, as_it_is), Tool("SciPy vq", by_scipy, as_it_is)],
        growth=True,
    )


def _distances(metric):
    def row_sums(matrix, _):
        return matrix.sum(axis=1, dtype=np.float64)

    return Sweep(
        f"All distances: {metric}",
        _rows(metric),
        Tool("orebody", lambda x: ob.pairwise_distances(x, metric=metric), row_sums),
        [
            Tool(name, lambda x, make=make: make(x, metric), row_sums)
            for name, make in _matrix_makers(metric).items()
        ],
        close(1e-6),
        QUADRATIC,
    )


def _by_kmedoids(data):
    import kmedoids

    return kmedoids.silhouette(_by_scipy(data[0], "euclidean"), data[1])[0]


def _score(name, function, data, *peers, **sweep):
    def peer(data):
        from sklearn import metrics

        return getattr(metrics, function)(*data)

    ours = Tool("orebody", lambda data: getattr(ob, function)(*data), as_it_is)
    return Sweep(
        name, data, ours, [Tool("scikit-learn", peer, as_it_is), *peers], close(1e-7), **sweep
    )


def _wsse_by_numpy(data):
    x, labels = data
    sums = np.stack([np.bincount(labels, column) for column in x.T], axis=1)
    offsets = x - (sums / np.bincount(labels)[:, None]).take(labels, axis=0)
    return np.vdot(offsets, offsets)


def _agreement(variant, data, **sweep):
    def peer(data):
        from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

        return adjusted_rand_score(*data), normalized_mutual_info_score(*data)

    return Sweep(
        f"Comparing labels: {variant}",
        data,
        Tool("orebody", lambda data: ob.compare_labels(*data), lambda found, _: found[:2]),
        [Tool("scikit-learn", peer, as_it_is)],
        close(1e-9),
        **sweep,
    )


def _two_labellings(n):
    return np.digitize(points(n)[:, 0], [-2, -1, 0, 1]), _labels(n)


def _words(labels):
    return np.char.add("group ", labels.astype(str)).tolist()


def _hopkins_by_tree(x):
    """The same draws as `ob.hopkins`, with neighbours from SciPy's k-d tree."""
    from scipy.spatial import KDTree

    rng, size = np.random.default_rng(0), min(len(x) // 10, 1000)
    drawn = rng.choice(len(x), size, replace=False)
    probes = rng.uniform(x.min(axis=0), x.max(axis=0), (size, x.shape[1]))
    tree = KDTree(np.delete(x, drawn, axis=0), balanced_tree=False, compact_nodes=False)
    volumes = tree.query(np.vstack([probes, x[drawn]]))[0] ** x.shape[1]
    return volumes[:size].sum() / volumes.sum()


def _k_by_silhouette(x):
    """The usual loop, on as many rows as `choose_k` samples."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    x = x[:5000]
    fits = {k: KMeans(k, random_state=0).fit_predict(x) for k in range(2, 11)}
    return max(fits, key=lambda k: silhouette_score(x, fits[k]))


def _choosing(method, peers=(), **sweep):
    ours = Tool("orebody", lambda x: ob.choose_k(x, method=method), lambda c, _: abs(c.k - K))
    return Sweep(f"Choosing k: {method}", points, ours, peers, no_higher(0), **sweep)


SWEEPS = [
    _medoids("NumPy", sizes=(5_000, 1_000_000), growth=True),
    *(_medoids(form, FORMS[form]) for form in ("pandas", "duplicated", "skewed", "wide")),
    *(_medoids(name, metric=name) for name in ("manhattan", "cosine", "gower", "precomputed")),
    *(_medoids(name, method=name, growth=True) for name in ("pam", "fasterpam")),
    _medoids("clara", method="clara", sizes=(6_000,)),
    _medoids("a medoid for every five rows", k=lambda n: math.ceil(n / 5)),
    _placing(),
    *map(_distances, ("haversine", "gower")),
    _score(
        "Silhouette: NumPy",
        "silhouette_score",
        _labelled(points),
        Tool("kmedoids + SciPy", _by_kmedoids, as_it_is),
        sizes=(10_000,),
        growth=True,
    ),
    Sweep(
        "WSSE: NumPy",
        _labelled(points),
        Tool("orebody", lambda data: ob.wsse(*data), as_it_is),
        [Tool("NumPy", _wsse_by_numpy, as_it_is)],
        close(1e-9),
        growth=True,
    ),
    _score(
        "Calinski-Harabasz: Fortran order",
        "calinski_harabasz_score",
        _labelled(FORMS["Fortran order"]),
    ),
    _score("Davies-Bouldin: NumPy", "davies_bouldin_score", _labelled(points)),
    _agreement("lists of text", lambda n: tuple(map(_words, _two_labellings(n))), sizes=(100_000,)),
    Sweep(
        "Hopkins: NumPy",
        points,
        Tool("orebody", lambda x: ob.hopkins(x), as_it_is),
        [Tool("SciPy KDTree", _hopkins_by_tree, as_it_is)],
        close(1e-9),
        growth=True,
    ),
    Sweep(
        "Stability: k-means, 5 resamples",
        points,
        Tool("orebody", lambda x: ob.stability(x, ob.KMeans(K), 5), as_it_is),
        sizes=(100_000,),
        growth=True,
    ),
    _choosing(
        "kmeans", [Tool("scikit-learn", _k_by_silhouette, lambda k, _: abs(k - K))], growth=True
    ),
    *(_choosing(method, sizes=(2_000,)) for method in ("pam", "agnes", "gmm")),
]
