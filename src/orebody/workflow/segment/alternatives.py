"""Other numbers of segments, and how well each holds when the rows are drawn again.

Stability is the adjusted Rand index between the segments and those found afresh in a subsample
(Ben-Hur, Elisseeff and Guyon, 2002), averaged over a few subsamples.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array, generator
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.methods.base import Clusterer, make_clusterer
from orebody.cluster.quality.agreement import compare_labels
from orebody.distance.metrics import Points, subset

STABLE = 0.75  # Hennig's (2008) mark for a cluster that can be relied on.

_SUBSAMPLES, _SUBSAMPLE_SHARE, _MOST_SUBSAMPLED = 4, 0.7, 1500
_N_KS = 5
_MOST_KS = 12


class Alternative(NamedTuple):
    k: int
    method: str
    stability: float | None
    smallest_share: float
    chosen: bool
    labels: Array  # Of one sample of the rows, the same for all the alternatives.


def as_frame(alternatives: Sequence[Alternative]) -> pl.DataFrame:
    schema = {"k": int, "method": str, "stability": float, "smallest_share": float, "chosen": bool}
    return pl.DataFrame([one[:-1] for one in alternatives], schema, orient="row")


def sensible_ks(k: int, asked: Sequence[int] | None, plausible: Sequence[int]) -> list[int]:
    """The range that was asked for; or else the neighbours of `k`, and its closest rivals."""
    if asked and len(asked) > 1:
        return sorted(sorted(asked, key=lambda other: abs(other - k))[:_MOST_KS])
    first = max(2, k - _N_KS // 2)
    rivals = sorted(plausible, key=lambda other: abs(other - k))[:3]
    return sorted({k, *range(first, first + _N_KS), *rivals})


def _stabilities(
    clusterer: Clusterer, points: Points, method: str, labels: dict[int, Array]
) -> dict[int, float]:
    """For each k, how alike its `labels` and those of subsamples are. A failed fit counts 0."""
    if method != clusterer.name:
        own = make_clusterer(method, clusterer.metric, {}, clusterer.seed, False, clusterer.n_jobs)
        clusterer = replace(own, axes=clusterer.axes)
    rng, n = generator(clusterer.seed, "stability"), len(points.ids)
    size = min(int(_SUBSAMPLE_SHARE * n) + 1, max(_MOST_SUBSAMPLED, 50 * max(labels)))
    totals = dict.fromkeys(labels, 0.0)
    for _ in range(_SUBSAMPLES):
        drawn = np.sort(rng.choice(n, size, replace=False))
        rows, divisions = clusterer.divide(subset(points, drawn), list(labels))
        for k, (_, refitted) in divisions.items():
            totals[k] += compare_labels(labels[k][drawn[rows]], refitted).adjusted_rand
    return {k: max(total, 0.0) / _SUBSAMPLES for k, total in totals.items()}


def compare_ks(
    clusterer: Clusterer, points: Points, ks: Sequence[int], chosen: Alternative
) -> list[Alternative]:
    """`chosen`, whose labels are those of all the `points`, among the others of `ks`."""
    if clusterer.finds_k:  # Fewer rows have another density, so a subsample is no test.
        return [chosen]
    clusterer = replace(clusterer, explain=False)
    rows, divisions = clusterer.divide(points, [k for k in ks if k != chosen.k])
    found = [chosen._replace(labels=chosen.labels[rows])]
    for k, (method, labels) in divisions.items():
        if len(sizes := np.unique_counts(labels).counts) == k:
            labels = number_by_size(labels)[0]
            found.append(Alternative(k, method, None, sizes.min() / len(rows), False, labels))
    sample, stabilities = subset(points, rows), dict[int, float]()
    for method in {one.method for one in found}:
        own = {one.k: one.labels for one in found if one.method == method}
        stabilities |= _stabilities(clusterer, sample, method, own)
    return sorted(one._replace(stability=stabilities[one.k]) for one in found)
