"""How well clusters agree with known classes.

BCubed is from Bagga and Baldwin, COLING-ACL (1998). The adjusted Rand index and normalised mutual
information are scikit-learn's.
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
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    classes = as_groups(known, name="known").codes + 1
    clusters = as_groups(labels, len(classes)).codes + 1
    of_class, of_cluster, shared = overlaps(classes, clusters)
    commonest = np.zeros(clusters.max() + 1, np.int64)
    np.maximum.at(commonest, of_cluster, shared)
    precision = float((shared**2 / np.bincount(clusters)[of_cluster]).sum()) / len(classes)
    recall = float((shared**2 / np.bincount(classes)[of_class]).sum()) / len(classes)
    return Agreement(
        float(adjusted_rand_score(classes, clusters)),
        float(normalized_mutual_info_score(classes, clusters)),
        float(commonest.sum()) / len(classes),
        precision,
        recall,
        2 * precision * recall / (precision + recall),
    )


def overlaps(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Each pair of codes, from 0 up, that some row has, and how many rows have it."""
    base = second.max(initial=0) + 1
    pairs, counts = np.unique(first * base + second, return_counts=True)
    return pairs // base, pairs % base, counts
