"""Turning drafts into features: their scales, and what is imputed for missing values."""

import dataclasses
import math
from collections import Counter

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted, number
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.kmeans.fit import kmeans
from orebody.columns.categories import Categories
from orebody.columns.encoding import (
    LEAST_SHARED,
    OTHER_LEVEL,
    parse_fill,
    pool_rare_levels,
    recoding,
    spell_level,
)
from orebody.workflow.segment.prepare import skew
from orebody.workflow.segment.prepare.choices import ColumnChoices
from orebody.workflow.segment.prepare.drafts import Draft
from orebody.workflow.segment.prepare.features import (
    CategoryFeature,
    Cells,
    NumericFeature,
    medians,
)
from orebody.workflow.segment.prepare.preparation import Preparation

SAMPLE_ROWS = 10_000
_CATEGORY_VARIANCE = 0.5  # Against 1 for a number: a category splits cleanly whatever it means.
_MOST_ONE_HOT_SCALE = 1.2  # Or a rare value would lie far enough out to win a cluster.
_MOST_CENTROIDS = 23
_LEAST_CENTROID_ROWS = 5


def _one_hot_scale(shares: Array, scale: str) -> float:
    """Half the squared distance between two different values is this, squared."""
    if scale == "auto":
        return min(
            math.sqrt(_CATEGORY_VARIANCE / max(1 - shares @ shares, 1e-9)), _MOST_ONE_HOT_SCALE
        )
    return 1.0 if scale in ("standard", "robust") else 0.5**0.5


def _centre_and_unit(
    draft: Draft, scale: str, rows: Array, exact: bool
) -> tuple[float, float, str]:
    if draft.unit:
        middle = 0.0 if scale == "none" else float(np.nanmean(draft.values.clip(*draft.bounds)))
        return middle, draft.unit, "measured as a distance on the Earth"
    if scale == "none":
        return 0.0, 1.0, "not scaled"
    values = draft.seen(rows)
    values = values[~np.isnan(values)]
    if scale != "auto" or len(values) < SAMPLE_ROWS / 10 or not np.ptp(values):
        values = draft.seen(np.flatnonzero(~np.isnan(draft.values)))
    low, span = values.min(), np.ptp(values)
    if scale == "minmax":
        low, high = (low, values.max()) if exact else skew.round_outwards(low, values.max())
        return low, high - low, "scaled to 0..1"
    if scale == "robust":
        first, middle, third = np.quantile(values, [0.25, 0.5, 0.75])
        if third > first:
            return middle, third - first, "scaled by its quartiles"
    shares = (values - low) / span  # Squares of these neither overflow nor vanish.
    if scale == "auto" and ((shares == 0) | (shares == 1)).all():
        one_hot = _one_hot_scale(np.array([shares.mean(), 1 - shares.mean()]), scale)
        return low + span * shares.mean(), span / (one_hot * 2**0.5), "scaled as a two-way category"
    return low + span * shares.mean(), span * shares.std(), "standardised"


def _note_missing(draft: Draft, n_missing: int, fill: object) -> None:
    if n_missing:
        how = "imputed from similar rows" if fill is None else f"filled with {fill}"
        draft.did(f"{counted(n_missing, 'missing value')} {how}")


def numeric_feature(
    draft: Draft, choices: ColumnChoices, rows: Array, exact: bool
) -> NumericFeature:
    given, fill = choices.fill.get(draft.name), None
    _note_missing(draft, int(np.isnan(draft.values).sum()), given)
    if given is not None:
        if (level := spell_level(given, draft.levels)) in draft.levels:
            given = draft.levels.index(level) + 1
        fill = parse_fill(draft.name, given, is_time=draft.role.name == "date")
        draft.values = np.where(np.isnan(draft.values), fill, draft.values)
    centre, unit, action = _centre_and_unit(draft, choices.scale, rows, exact)
    if not 0 < unit < np.inf:
        raise InputError(f"The range of {draft.name!r} is too wide or too narrow to scale.")
    draft.did(action)
    low, high = draft.bounds
    return NumericFeature(
        name=draft.name,
        format=draft.format,
        role=draft.role.name,
        asinh_scale=draft.asinh_scale,
        low=low,
        high=high,
        centre=float(centre),
        factor=float(draft.weight / unit),
        fill=fill,
        levels=draft.levels,
        wraps=draft.wraps,
    )


def category_feature(
    draft: Draft, found: Categories, choices: ColumnChoices, most: int
) -> CategoryFeature:
    n_missing = (draft.n_counted or len(draft.values)) - int(found.counts.sum())
    draft.did("matched by value")
    levels, fill, unseen = Counter(dict(zip(found.labels, found.counts, strict=True))), None, None
    if n_lone := int((found.counts < LEAST_SHARED).sum()):
        levels = pool_rare_levels(levels, LEAST_SHARED)
        draft.values = recoding(found.labels, levels).take(draft.values)
        unseen = [*levels].index(OTHER_LEVEL)
        draft.did(f"{counted(n_lone, 'one-row value')} pooled as {OTHER_LEVEL}")
    if (given := choices.fill.get(draft.name)) is not None:
        levels[level := spell_level(given, [*levels], found.exact)] += n_missing
        fill = [*levels].index(level)
    counts = np.array([*levels.values()])
    slots = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most - 1)
    scale = draft.weight * _one_hot_scale(np.bincount(slots, counts) / counts.sum(), choices.scale)
    if len(levels) == 2:  # One coordinate gives the same distances as two.
        slots, scale = slots - 1, scale * 2**0.5
    if (rare := len(levels) - most + 1) > 1:
        draft.did(f"the {number(rare)} rarest values share a coordinate")
    _note_missing(draft, n_missing, given)
    return CategoryFeature(
        name=draft.name,
        format=draft.format,
        slots=slots.tolist(),
        one_hot_scale=scale,
        levels=[*levels],
        exact_text=found.exact,
        fill=fill,
        unseen=unseen,
    )


def with_centroids(preparation: Preparation, sample: Cells, seed: int) -> Preparation:
    """Learn centroids to impute from: a column's middle often lies between its groups."""
    unfilled = preparation.coordinates(sample)
    n_numeric = preparation.n_continuous
    means = np.nansum(unfilled, 0) / np.count_nonzero(unfilled == unfilled, 0).clip(1)
    middle = np.nan_to_num(np.append(medians(unfilled.T[:n_numeric]), means[n_numeric:]))
    centroids = middle[:, None]
    # The second round sees rows that the first has filled.
    for _ in range(1 + int(np.isnan(unfilled).any())):
        filled = dataclasses.replace(preparation, centroids=centroids).coordinates(sample)
        k = len(distinct_rows(filled, min(_MOST_CENTROIDS, 2 + sample.n_rows // 20)))
        fit = kmeans(filled, k, n_init=1, max_iter=10, random_state=seed)
        typical = fit.centres[np.bincount(fit.labels, minlength=k) >= _LEAST_CENTROID_ROWS]
        centroids = np.vstack([middle, typical]).T
    return dataclasses.replace(preparation, centroids=centroids)
