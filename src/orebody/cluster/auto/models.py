"""The models of ellipses and of dense shapes. Each places a row after a linear map."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.cluster.auto.axes import LinearMap
from orebody.cluster.auto.ellipses import FEWEST_ROWS
from orebody.cluster.auto.evidence import Evidence
from orebody.cluster.auto.search import best_ellipses
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.common.numbering import members_of
from orebody.cluster.kmeans.fit import kmeans
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.soft.passes import answer_all

FITTED_ROWS = 30_000  # Past this, more rows no longer move an ellipse.
_MOST_PROTOTYPES = 1000
_ROWS_A_PROTOTYPE = 4


class Prototypes(NamedTuple):
    """Points strewn over each group, so that the nearest one tells a row's group."""

    projection: LinearMap
    rows: Array
    labels: Array


def fit_ellipses(evidence: Evidence, k: int, rows: Array) -> tuple[LinearMap, Gaussians]:
    """The sample's ellipses, carried on over more of the `rows` that it was drawn from."""
    components = evidence.components
    if not (fit := best_ellipses(evidence, k)):
        raise InputError(f"The rows do not fill {k} ellipses; try a smaller k, or k-means.")
    if len(rows) > len(evidence.rows):
        more = components.projection(rows[evidence.order[:FITTED_ROWS]])
        labels = answer_all(more, fit.gaussians, 1).labels
        fit = replace(components, rows=more).fit(labels) or fit
    return components.projection, fit.gaussians


def fit_shapes(evidence: Evidence, k: int) -> Prototypes:
    """Cut the sample at its valleys, and cover each group with the means of nearby rows."""
    if not (valleys := evidence.valleys(k)):
        raise InputError("Dense shapes need two columns of numbers that are not one column twice.")
    rows = valleys.projection(evidence.rows)
    rows_each = max(_ROWS_A_PROTOTYPE, len(rows) / _MOST_PROTOTYPES)

    def cover(members: Array) -> Array:
        count = len(distinct_rows(rows[members], max(1, int(len(members) / rows_each))))
        fit = kmeans(rows[members], count, n_init=1, max_iter=10, random_state=evidence.seed)
        sizes = np.bincount(fit.labels, minlength=count)
        return fit.centres[sizes >= min(FEWEST_ROWS, sizes.max())]  # Or it could give a row away.

    covers = evidence.job.map(cover, members_of(valleys.cut(k).labels, k))
    labels = np.arange(k).repeat([len(means) for means in covers])
    return Prototypes(valleys.projection, np.vstack(covers), labels)
