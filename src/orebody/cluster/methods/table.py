"""The table of clustering methods. It imports nothing numeric, so that `--help` stays quick."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orebody.cluster.methods.base import Clusterer


@dataclass(frozen=True)
class Method:
    title: str  # As in "found by k-means".
    location: str  # Of its `Clusterer`, under `orebody.cluster`.
    options: Mapping[str, str] = field(default_factory=dict)  # With their help, for the command.
    tuning: tuple[str, ...] = ()  # Further options, which only `segment` takes.
    metrics: tuple[str, ...] | None = None  # Unless it takes any.
    by_density: bool = False  # Such a method finds its own k, and calls sparse rows noise.
    in_parts: bool = True
    has_probabilities: bool = False  # Whether its placer has `probabilities`.
    keeps_rows: str = ""  # The fitted rows that its model needs, if any.

    @property
    def clusterer(self) -> "type[Clusterer]":
        found: type[Clusterer] = pkgutil.resolve_name(f"orebody.cluster.{self.location}")
        return found

    def takes(self, metric: str, options: Iterable[str]) -> bool:
        takes_metric = self.metrics is None or metric in self.metrics
        return takes_metric and {*self.options, *self.tuning}.issuperset(options)


METHODS = {
    "auto": Method("whichever method fits", "methods.auto:AutoClusterer", metrics=("euclidean",)),
    "kmeans": Method(
        "k-means",
        "methods.kmeans:KMeansClusterer",
        tuning=("init", "n_init", "max_iter", "tol", "min_moved"),
        metrics=("euclidean", "manhattan", "cosine"),
    ),
    "pam": Method(
        "k-medoids",
        "methods.kmedoids:MedoidClusterer",
        tuning=("init", "sample_size"),
        keeps_rows="its medoids",
    ),
    "agnes": Method(
        "merging rows into a tree (AGNES)",
        "methods.hierarchical:AgnesClusterer",
        {"linkage": "ward, single, complete, average, weighted, centroid, median or medoid"},
        tuning=("distance_threshold",),
        in_parts=False,
        keeps_rows="the fitted rows",
    ),
    "diana": Method(
        "splitting rows into a tree (DIANA)",
        "methods.hierarchical:DianaClusterer",
        tuning=("distance_threshold",),
        in_parts=False,
        keeps_rows="the fitted rows",
    ),
    "dbscan": Method(
        "density (DBSCAN)",
        "methods.dbscan:DbscanClusterer",
        {
            "eps": "the reach of a neighbourhood, in prepared units or as 500m, or auto",
            "min_samples": "the rows in the neighbourhood of a core row",
        },
        by_density=True,
        in_parts=False,
        keeps_rows="its core rows",
    ),
    "hdbscan": Method(
        "density at every scale (HDBSCAN)",
        "methods.hdbscan:HdbscanClusterer",
        {
            "min_cluster_size": "the fewest rows that make a segment",
            "min_samples": "the rows in the neighbourhood of a core row",
            "cluster_selection_method": "eom for the most stable segments, or leaf for the finest",
        },
        tuning=("cluster_selection_epsilon", "max_cluster_size", "allow_single_cluster"),
        by_density=True,
        in_parts=False,
        keeps_rows="the fitted rows",
    ),
    "fuzzy": Method(
        "fuzzy c-means",
        "methods.fuzzy:FuzzyClusterer",
        {"m": "how soft the memberships are, above 1"},
        tuning=("init", "max_iter", "tol"),
        metrics=("euclidean",),
    ),
    "gmm": Method(
        "a Gaussian mixture",
        "methods.mixture:MixtureClusterer",
        {"covariance_type": "full, tied, diag or spherical"},
        tuning=("tol", "reg_covar", "max_iter", "n_init", "init_params"),
        has_probabilities=True,
        metrics=("euclidean",),
    ),
    "ellipses": Method(
        "a regularised Gaussian mixture",
        "methods.auto:EllipsesClusterer",
        metrics=("euclidean",),
        has_probabilities=True,
    ),
    "shapes": Method("valleys of density", "methods.auto:ShapesClusterer", metrics=("euclidean",)),
}
