"""How well clusters agree with known classes.

The adjusted Rand index is Hubert and Arabie's, Journal of Classification 2 (1985), and BCubed is
from Bagga and Baldwin, COLING-ACL (1998). Mutual information is normalised by the mean of the two
entropies, as in scikit-learn. All come from one table of overlaps.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.quality.groups import as_groups


class Agreement(NamedTuple):
    """Each measure is 1 when the clusters are the classes."""

    adjusted_rand: float
    nmi: float
    purity: float
    bcubed_precision: float
    bcubed_recall: float
    bcubed_f: float


def compare_labels(known: Any, labels: Any) -> Agreement:
    """Adjusted Rand, normalised mutual information, purity and BCubed.

    Parameters
    ----------
    known : array
        Each row's true class.
    labels : array
        Each row's cluster. Noise (-1) counts as one more group, in both arguments.
    """
    classes = as_groups(known, name="known").codes + 1
    n = len(classes)
    of_class, of_cluster, shared = overlaps(classes, as_groups(labels, n).codes + 1)
    class_sizes, cluster_sizes = np.bincount(of_class, shared), np.bincount(of_cluster, shared)
    commonest = np.zeros(len(cluster_sizes), np.int64)
    np.maximum.at(commonest, of_cluster, shared)
    precision = float((shared**2 / cluster_sizes[of_cluster]).sum()) / n
    recall = float((shared**2 / class_sizes[of_class]).sum()) / n
    return Agreement(
        _adjusted_rand(n, *map(_pairs_within, (shared, class_sizes, cluster_sizes))),
        _mutual_information(shared, class_sizes[of_class], cluster_sizes[of_cluster]),
        float(commonest.sum()) / n,
        precision,
        recall,
        2 * precision * recall / (precision + recall),
    )


def overlaps(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Each pair of codes, from 0 up, that some row has, and how many rows have it."""
    base = second.max(initial=0) + 1
    keys = first * base + second
    if keys.max(initial=0) < 4 * len(keys):
        counts = np.bincount(keys)
        [pairs] = counts.nonzero()
        counts = counts[pairs]
    else:
        pairs, counts = np.unique(keys, return_counts=True)
    return pairs // base, pairs % base, counts


def _pairs_within(sizes: Array) -> int:
    sizes = sizes.astype(np.int64)
    return int(sizes @ (sizes - 1)) // 2


def _adjusted_rand(n: int, in_both: int, in_classes: int, in_clusters: int) -> float:
    """From counts of pairs of rows, as Python's integers, which cannot overflow."""
    if in_both == in_classes == in_clusters:
        return 1.0
    pairs, by_chance = n * (n - 1) // 2, in_classes * in_clusters
    return 2 * (in_both * pairs - by_chance) / ((in_classes + in_clusters) * pairs - 2 * by_chance)


def _mutual_information(shared: Array, in_class: Array, in_cluster: Array) -> float:
    """From the size of each overlap, and of its class and its cluster."""
    n, sizes = float(shared.sum()), in_class * in_cluster
    mutual = (shared * np.log(shared * n / sizes)).sum()
    entropies = (shared * (np.log(n / in_class) + np.log(n / in_cluster))).sum()
    alike = (shared == in_class).all() and (shared == in_cluster).all()
    return 1.0 if alike else max(2 * float(mutual / entropies), 0.0)
