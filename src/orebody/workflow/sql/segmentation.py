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
from orebody.distance.registry import metric_of
from orebody.workflow.segment.prepare.features import CategoryFeature, NumericFeature
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.scoring import NOISE
from orebody.workflow.sql import expressions as e
from orebody.workflow.sql.expressions import Sql
from orebody.workflow.sql.query import SqlQuery, refuse

if TYPE_CHECKING:
    from orebody.workflow.segment.result import Segmentation

_METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
_ANGLES = ("cosine", "correlation")
_UNKNOWN = -2  # The slot of a category that is still to be imputed.


def write_sql(result: "Segmentation", query: SqlQuery, keep_rows: bool) -> str:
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

    row = _coordinates(query, steps)
    scores, labels = _scores(query, model.placer, row), model.anchor_labels.tolist()
    clusters = list(dict.fromkeys(labels))
    anchors = (np.flatnonzero(model.anchor_labels == cluster) for cluster in clusters)
    best = [query.least(scores[at] for at in own) for own in anchors]
    cluster = query.first_least("cluster", best, clusters)
    answers = {"cluster": cluster, "name": e.lookup(cluster, result.names, NOISE)}
    return query.select(answers, (decision.column for decision in steps.decisions))


def _coordinates(query: SqlQuery, steps: Preparation) -> list[Sql]:
    """`Preparation.coordinates`. A missing value comes from the centroid nearest in the others.

    Until then a category is one slot, and not a run of coordinates, which keeps the SQL short.
    """
    numbers = [_read_number(query, feature) for feature in steps.numeric]
    values = query.step("value", [*numbers, *map(query.encode, steps.categories)])
    scaled = [*map(_scale, steps.numeric, values)]
    row = query.step("scaled", [*scaled, *map(_slot, steps.categories, values[len(scaled) :])])
    numbers, slots = row[: len(scaled)], row[len(scaled) :]
    ends = np.cumsum([len(scaled), *(category.width for category in steps.categories)])
    centres, *runs, _ = np.split(steps.centroids, ends)
    # Most centroids have none of a rare level, but for rounding.
    scales, runs = [c.one_hot_scale for c in steps.categories], [run.round(14) for run in runs]
    categories = [*zip(scales, slots, runs, strict=True)]
    unknowns = [*map(e.is_null, numbers), *(e.equal(slot, _UNKNOWN) for slot in slots)]
    (is_partial,) = query.step("partial", [e.any_of(unknowns)])

    def distance(at: int) -> Sql:
        squares = map(_square, map(e.minus, numbers, centres[:, at]))
        terms = [e.call("COALESCE", square, 0) for square in squares]
        terms += [_slot_distance(scale, slot, run[:, at]) for scale, slot, run in categories]
        return e.case([(is_partial, e.total(terms))])

    centroids = range(steps.centroids.shape[1])
    donor = query.first_least("donor", map(distance, centroids), centroids)

    def imputed(values: Array) -> Sql:
        return e.short_lookup(donor, dict(enumerate(values.tolist())))

    filled = [e.call("COALESCE", x, imputed(own)) for x, own in zip(numbers, centres, strict=True)]
    filled += [
        e.as_double(e.lookup(slot, {at: scale, _UNKNOWN: imputed(own)}, 0.0))
        for scale, slot, run in categories
        for at, own in enumerate(run)
    ]
    return query.step("filled", filled)


def _read_number(query: SqlQuery, feature: NumericFeature) -> Sql:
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


def _slot(feature: CategoryFeature, code: Sql) -> Sql:
    slots = dict(enumerate(feature.slots))
    slots |= {mark: slots[level] for mark, level in feature.imputed_codes.items()}
    return e.lookup(code, slots, _UNKNOWN)


def _slot_distance(scale: float, slot: Sql, centroid: Array) -> Sql:
    """The squared distance of a category's run of coordinates from a centroid's."""
    at_zero = float(centroid @ centroid)
    squares = dict(enumerate((at_zero + scale * (scale - 2 * centroid)).tolist()))
    return e.short_lookup(slot, squares | {-1: at_zero, _UNKNOWN: 0.0})


def _square(value: Sql) -> Sql:
    return e.call("POWER", value, 2)


def _scores(query: SqlQuery, placer: Placer, row: Sequence[Sql]) -> list[Sql]:
    """A number for each anchor, which is least for the one that the placer picks."""
    if isinstance(placer, Projected):
        origin, matrix = placer.projection
        projected = [e.dot(row, column, -origin @ column) for column in matrix.T]
        return _scores(query, placer.inner, query.step("projected", projected))
    if isinstance(placer, LikeliestComponent):
        mixture, scores = placer.gaussians, []
        components = zip(mixture.weights, mixture.means, mixture.whiteners, strict=True)
        for weight, mean, own in components:
            whitener = own if mixture.is_square else np.diag(own)
            squares = [_square(e.dot(row, column, -mean @ column)) for column in whitener.T]
            scores.append(e.total([*squares, -2 * np.log([weight, *whitener.diagonal()]).sum()]))
        return scores
    assert isinstance(placer, NearestAnchor)
    metric = metric_of(placer.anchors)
    if metric.name in _ANGLES:  # The anchors have length 1, and a row's own length ranks none.
        return [e.dot(row, -anchor) for anchor in placer.anchors.rows]
    return [*map(functools.partial(_distance, query, row, metric.p), placer.anchors.rows)]


def _distance(query: SqlQuery, row: Sequence[Sql], p: float, anchor: Array) -> Sql:
    """Minkowski's, without its root."""
    differences = map(e.minus, row, anchor)
    if p == 2:
        return e.total(map(_square, differences))
    sizes = (e.call("ABS", difference) for difference in differences)
    if p == np.inf:
        return query.greatest(sizes)
    return e.total(sizes if p == 1 else (e.call("POWER", size, p) for size in sizes))
