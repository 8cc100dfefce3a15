"""A segmentation in SQL: scale the columns, impute missing values, and place the row."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.cluster.methods.auto import Projected
from orebody.cluster.methods.base import NearestAnchor, Placer
from orebody.cluster.methods.mixture import LikeliestComponent
from orebody.cluster.methods.table import METHODS
from orebody.columns.categories import MISSING, UNSEEN
from orebody.distance.registry import metric_of
from orebody.workflow.segment.prepare.features import CategoryFeature, NumericFeature
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.scoring import NOISE
from orebody.workflow.sql import expressions as e
from orebody.workflow.sql.expressions import Sql
from orebody.workflow.sql.query import Query, refuse

if TYPE_CHECKING:
    from orebody.workflow.segment.result import Segmentation

_METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
_ANGLES = ("cosine", "correlation")


def write_sql(result: "Segmentation", query: Query, keep_rows: bool) -> str:
    model, steps = result.model, result.steps
    inner = model.placer.inner if isinstance(model.placer, Projected) else model.placer
    if type(inner) not in (NearestAnchor, LikeliestComponent):
        why = f"it places a row by searching {METHODS[model.method].keeps_rows or 'fitted rows'}"
        raise refuse(f"a segmentation by {model.method}", why)
    if (metric := model.space.metric.partition(":")[0]) not in _METRICS + _ANGLES:
        raise refuse(f"the {metric} metric", f"it has only {', '.join(_METRICS + _ANGLES)}")
    for vector in steps.vectors:
        raise refuse(f"the column {vector.name!r}", "it holds vectors")
    if (kept := METHODS[model.method].keeps_rows) and not keep_rows:
        raise InputError(
            f"The SQL of a {model.method} model holds the coordinates of {kept}, from which their "
            "values can be worked out. Pass keep_rows=True to write it anyway."
        )

    row = _impute(query, _coordinates(query, steps), steps.centroids)
    scores, labels = _scores(query, model.placer, row), model.anchor_labels.tolist()
    clusters = list(dict.fromkeys(labels))
    best = [
        query.least(scores[at] for at in np.flatnonzero(model.anchor_labels == c)) for c in clusters
    ]
    cluster = query.first_least("cluster", best, clusters)
    answers = {"cluster": cluster, "name": e.lookup(cluster, result.names, NOISE)}
    return query.select(answers, (decision.column for decision in steps.decisions))


def _coordinates(query: Query, steps: Preparation) -> list[Sql]:
    """As `Preparation.coordinates`, but with NULL for what is still to be imputed."""
    numbers = [_read_number(query, feature) for feature in steps.numeric]
    codes = [*map(query.encode, steps.categories)]
    values = query.step("value", numbers + codes)
    row = [*map(_scale, steps.numeric, values)]
    for feature, code in zip(steps.categories, values[len(numbers) :], strict=True):
        row += _one_hot(feature, code)
    return query.step("scaled", row)


def _read_number(query: Query, feature: NumericFeature) -> Sql:
    value = query.encode(feature)
    if feature.levels:
        value = e.as_double(e.lookup(value, range(1, len(feature.levels) + 1)))
    if feature.fill is not None:
        value = e.call("COALESCE", value, feature.fill)
    if feature.wraps:
        value = e.case([(e.less(value, 0), e.plus(value, 360))], value)
    scale = feature.asinh_scale
    return value if scale is None else e.call("ASINH", e.divide(value, scale))


def _scale(feature: NumericFeature, value: Sql) -> Sql:
    centred = e.minus(e.clip(value, feature.low, feature.high), feature.centre)
    return e.times(centred, feature.factor)


def _one_hot(feature: CategoryFeature, code: Sql) -> list[Sql]:
    slots = dict(enumerate(feature.slots))
    slots |= {mark: slots[level] for mark, level in feature.imputed_codes.items()}
    unknown = {mark: None for mark in (MISSING, UNSEEN) if mark not in slots}
    ones = ([c for c, slot in slots.items() if slot == own] for own in range(feature.width))
    scale = feature.one_hot_scale
    return [e.as_double(e.lookup(code, unknown | dict.fromkeys(own, scale), 0.0)) for own in ones]


def _square(value: Sql) -> Sql:
    return e.call("POWER", value, 2)


def _impute(query: Query, row: list[Sql], centroids: Array) -> list[Sql]:
    """A NULL takes the value of the centroid that is nearest in the other coordinates."""
    (is_partial,) = query.step("partial", [e.any_of(map(e.is_null, row))])

    def distance(centroid: Array) -> Sql:
        squares = map(_square, map(e.minus, row, centroid))
        return e.case([(is_partial, e.total(e.call("COALESCE", one, 0) for one in squares))])

    donor = query.first_least("donor", map(distance, centroids.T), range(centroids.shape[1]))
    pairs = zip(row, centroids.tolist(), strict=True)
    return query.step("filled", (e.call("COALESCE", x, e.lookup(donor, own)) for x, own in pairs))


def _scores(query: Query, placer: Placer, row: Sequence[Sql]) -> list[Sql]:
    """A number for each anchor, which is least for the one that the placer picks."""
    if isinstance(placer, Projected):
        origin, matrix = placer.projection
        projected = [e.dot(row, column, -origin @ column) for column in matrix.T]
        return _scores(query, placer.inner, query.step("projected", projected))
    if isinstance(placer, LikeliestComponent):
        mixture, scores = placer.gaussians, []
        for weight, mean, own in zip(
            mixture.weights, mixture.means, mixture.whiteners, strict=True
        ):
            whitener = own if mixture.is_square else np.diag(own)
            squares = [_square(e.dot(row, column, -mean @ column)) for column in whitener.T]
            scores.append(e.total([*squares, -2 * np.log([weight, *whitener.diagonal()]).sum()]))
        return scores
    assert isinstance(placer, NearestAnchor)
    metric = metric_of(placer.anchors)
    if metric.name in _ANGLES:  # The anchors have length 1, and a row's own length ranks none.
        return [e.dot(row, -anchor) for anchor in placer.anchors.rows]
    return [*map(functools.partial(_distance, query, row, metric.p), placer.anchors.rows)]


def _distance(query: Query, row: Sequence[Sql], p: float, anchor: Array) -> Sql:
    """Minkowski's, without its root."""
    differences = map(e.minus, row, anchor)
    if p == 2:
        return e.total(map(_square, differences))
    sizes = (e.call("ABS", difference) for difference in differences)
    if p == np.inf:
        return query.greatest(sizes)
    return e.total(sizes if p == 1 else (e.call("POWER", size, p) for size in sizes))
