"""Deciding how to prepare each column, and saying why."""

import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed, number
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.kmeans.fit import kmeans
from orebody.cluster.methods.base import Clusterer
from orebody.distance.registry import find_metric
from orebody.distributed.data.inputs import Table
from orebody.tables.cells import require_workable_size
from orebody.tables.encoding.categories import MISSING, UNSEEN, Categories, match_labels, match_text
from orebody.tables.encoding.missing_values import fill_level, fill_number
from orebody.tables.encoding.roles import USED_ROLES, Role, find_role
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment.prepare import skew
from orebody.workflow.segment.prepare.choices import Choices
from orebody.workflow.segment.prepare.features import (
    OTHER,
    CategoryFeature,
    Cells,
    NumericFeature,
    finite_floats,
)
from orebody.workflow.segment.prepare.preparation import Decision, Preparation
from orebody.workflow.segment.prepare.relevance import Relevance, relevance

SAMPLE_ROWS = 10_000

_MOST_SLOTS = 20
_CATEGORY_VARIANCE = 0.5  # Against 1 for a number: a category splits cleanly whatever it means.
_MOST_ONE_HOT_SCALE = 1.2  # Or a rare value would lie far enough out to win a cluster.
_MOST_SPELLINGS = 50_000
_DENSITY_WEIGHT = 0.3
_MOST_CENTROIDS = 23
_LEAST_CENTROID_ROWS = 5


@dataclass
class _Draft:
    """A column on its way to becoming a feature."""

    name: str
    role: Role
    format: ColumnFormat = field(default_factory=ColumnFormat)
    values: Array = field(default_factory=lambda: np.empty(0))  # Floats, or a category's codes.
    asinh_scale: float | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    weight: float = 1.0
    n_counted: int = 0  # The rows behind a category's counts, if more than those of `values`.
    actions: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def did(self, action: str, reason: str = "") -> None:
        self.actions.append(action)
        self.reasons += [reason] if reason else []

    def seen(self, rows: Array) -> Array:
        """Some rows as clustering will see them, scale aside, with NaN where missing."""
        if self.role.categories:
            return np.where(self.values[rows] < 0, np.nan, self.values[rows])
        return skew.asinh(self.values[rows], self.asinh_scale).clip(*self.bounds)

    def decision(self) -> Decision:
        obvious = self.reasons and self.role.reason.startswith("it holds")
        reason = "; ".join(self.reasons if obvious else [self.role.reason, *self.reasons])
        if self.role.name not in USED_ROLES:
            return Decision(self.name, self.role.name, None, "left out", reason)
        return Decision(self.name, self.role.name, self.weight, ", ".join(self.actions), reason)


def _read(source: Source, name: str, choices: Choices) -> _Draft:
    if why := choices.why_not(name):
        return _Draft(name, Role("excluded", why))
    given = choices.roles.get(name)
    typed = {"number": source.as_numbers, "date": source.as_times}.get(given or "", source.column)
    values = typed(name)
    role = find_role(source, values, choices.insist_on(name), choices.exact_text)
    if given and role.name in USED_ROLES:
        if given == "date" != role.name:
            raise InputError(f"{name!r} cannot be used as a date: {role.reason}.")
        categories = match_text(values, choices.exact_text) if given == "category" else None
        role = Role(given, "you gave it this role", categories)
    if role.name not in USED_ROLES:
        return _Draft(name, role)
    format = source.format(name)
    if given in ("number", "date") and format.type == "text":
        format = ColumnFormat("datetime" if given == "date" else "number")
    if role.categories:
        return _Draft(name, role, format, role.categories.codes)
    floats = finite_floats(values)
    if not np.fmin.reduce(floats) < np.fmax.reduce(floats):
        return _Draft(name, Role("constant", "it has no two different finite values"))
    require_workable_size(floats, name)
    return _Draft(name, role, format, floats)


def _sample(values: Array, rng: np.random.Generator) -> Array:
    """Up to `SAMPLE_ROWS` of the values that are not NaN."""
    present = values[~np.isnan(values)]
    return present if len(present) <= SAMPLE_ROWS else rng.choice(present, SAMPLE_ROWS)


def _reduce_skew(draft: _Draft, choices: Choices, automatic: bool, seed: int) -> None:
    """Decide on the log scale and on winsorising."""
    rng = generator(seed, "skew")
    sample = _sample(draft.values, rng)
    if draft.role.name == "date":
        draft.did("counted in days")
    asked = choices.log.get(draft.name)
    may_log = automatic and asked is None and draft.role.name == "number"
    if asked or (may_log and skew.wants_log(sample, rng)):
        draft.asinh_scale = skew.asinh_scale(sample)
        draft.did("log scale", "you asked for logs" if asked else "larger values vary more widely")
    if automatic if choices.cap is None else choices.cap:
        bounds = skew.winsorising_bounds(skew.asinh(sample, draft.asinh_scale))
        draft.bounds = skew.round_outwards(*bounds)
        low, high = skew.undo_asinh(np.array(draft.bounds), draft.asinh_scale)
        if strays := int(np.count_nonzero((draft.values < low) | (draft.values > high))):
            draft.did(f"{counted(strays, 'extreme')} capped", "a stray row must not win a cluster")


def _is_binary(values: Array) -> bool:
    """Whether no value lies between the least and the greatest."""
    return not ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any()


def _weigh(drafts: list[_Draft], choices: Choices, clusterer: Clusterer, rows: Array) -> None:
    found = [Relevance(1.0, [])] * len(drafts)
    if choices.scale == "auto":
        columns = [draft.seen(rows) for draft in drafts]
        pairs = zip(drafts, columns, strict=True)
        kinds = [bool(draft.role.categories) or _is_binary(column) for draft, column in pairs]
        found = relevance(columns, kinds, generator(clusterer.seed, "relevance"))
    mixed = not all(draft.role.categories for draft in drafts)
    softened = clusterer.method.by_density and choices.scale == "auto" and mixed
    for draft, (weight, copies) in zip(drafts, found, strict=True):
        if draft.name in choices.weights:
            draft.weight = choices.weights[draft.name]
            draft.reasons.append("you set its weight")
            continue
        share = 1 / np.sqrt(1 + len(copies)).item()
        if draft.role.categories and softened:
            share = _DENSITY_WEIGHT
            draft.reasons.append("at full weight, an unusual value would make its row noise")
        draft.weight = round(weight * share, 2) or 0.01
        if copies:
            twins = listed(repr(drafts[index].name) for index in copies)
            draft.reasons.append(f"it says the same as {twins}, so they share one weight")
        if weight < 0.995:
            sign = "little" if weight < 0.4 else "less"
            draft.reasons.append(f"it shows {sign} sign of groups, so it counts for less")


def _one_hot_scale(shares: Array, scale: str) -> float:
    """Half the squared distance between two different values is this, squared."""
    if scale == "auto":
        return min(
            math.sqrt(_CATEGORY_VARIANCE / max(1 - shares @ shares, 1e-9)), _MOST_ONE_HOT_SCALE
        )
    return 1.0 if scale in ("standard", "robust") else 0.5**0.5


def _centre_and_unit(
    draft: _Draft, scale: str, rows: Array, exact: bool
) -> tuple[float, float, str]:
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


def _note_missing(draft: _Draft, n_missing: int, fill: object) -> None:
    if n_missing:
        how = "imputed from similar rows" if fill is None else f"filled with {fill}"
        draft.did(f"{counted(n_missing, 'missing value')} {how}")


def _numeric(draft: _Draft, choices: Choices, rows: Array, exact: bool) -> NumericFeature:
    given, fill = choices.fill.get(draft.name), None
    _note_missing(draft, int(np.isnan(draft.values).sum()), given)
    if given is not None:
        fill = fill_number(draft.name, given, is_time=draft.role.name == "date")
        draft.values = np.where(np.isnan(draft.values), fill, draft.values)
    centre, unit, action = _centre_and_unit(draft, choices.scale, rows, exact)
    if not 0 < unit < np.inf:
        raise InputError(f"The range of {draft.name!r} is too wide or too narrow to scale.")
    draft.did(action)
    low, high = draft.bounds
    return NumericFeature(
        name=draft.name,
        format=draft.format,
        is_date=draft.role.name == "date",
        asinh_scale=draft.asinh_scale,
        low=low,
        high=high,
        centre=float(centre),
        factor=float(draft.weight / unit),
        fill=fill,
    )


def _category(draft: _Draft, found: Categories, choices: Choices) -> CategoryFeature:
    labels, counts, fill, unseen = list(found.labels), found.counts, None, UNSEEN
    n_missing = (draft.n_counted or len(draft.values)) - int(counts.sum())
    draft.did("matched by value")
    if (alone := counts == 1).any():  # Such a value marks no group, and could identify its row.
        labels = [label for label, n in zip(labels, counts, strict=True) if n > 1] + [OTHER]
        counts, unseen = np.append(counts[~alone], alone.sum()), len(labels) - 1
        codes = np.where(alone, unseen, (~alone).cumsum() - 1)
        draft.values = np.append(codes, [UNSEEN, MISSING]).take(draft.values)
        draft.did(f"{counted(alone.sum(), 'one-row value')} pooled as {OTHER}")
    if (given := choices.fill.get(draft.name)) is not None:
        fill, labels = fill_level(given, labels, found.exact)
        counts = np.pad(counts, (0, len(labels) - len(counts)))
        counts = counts + n_missing * (np.arange(len(counts)) == fill)
    slots = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_SLOTS - 1)
    scale = draft.weight * _one_hot_scale(np.bincount(slots, counts) / counts.sum(), choices.scale)
    if len(labels) == 2:  # One coordinate gives the same distances as two.
        slots, scale = slots - 1, scale * 2**0.5
    if (rare := len(labels) - _MOST_SLOTS + 1) > 1:
        draft.did(f"the {number(rare)} rarest values share a coordinate")
    _note_missing(draft, n_missing, given)
    name, format = draft.name, draft.format
    return CategoryFeature(name, format, labels, found.exact, slots.tolist(), scale, fill, unseen)


def _with_centroids(preparation: Preparation, sample: Cells, seed: int) -> Preparation:
    """Learn centroids to impute from: a column's middle often lies between its groups."""
    unfilled = preparation.coordinates(sample)
    n_numeric = len(preparation.numeric)
    present = [column[~np.isnan(column)] for column in unfilled.T]
    middle = [
        (np.median if j < n_numeric else np.mean)(column) if len(column) else 0.0
        for j, column in enumerate(present)
    ]
    centroids = np.array(middle)[:, None]
    # The second round sees rows that the first has filled.
    for _ in range(1 + int(np.isnan(unfilled).any())):
        filled = dataclasses.replace(preparation, centroids=centroids).coordinates(sample)
        k = len(distinct_rows(filled, min(_MOST_CENTROIDS, 2 + sample.n_rows // 20)))
        fit = kmeans(filled, k, n_init=1, max_iter=10, random_state=seed)
        typical = fit.centres[np.bincount(fit.labels, minlength=k) >= _LEAST_CENTROID_ROWS]
        centroids = np.vstack([middle, typical]).T
    return dataclasses.replace(preparation, centroids=centroids)


def _recode_as_whole(drafts: list[_Draft], table: Table, sample: Source, exact: bool) -> None:
    """Give categories the labels and counts of the whole table, which has rarer values."""
    coded = {draft.name: draft for draft in drafts if draft.role.categories}
    for name, found in table.categories(list(coded), exact, _MOST_SPELLINGS).items():
        if found is not None:
            coded[name].values = match_labels(sample.column(name), found.labels, found.exact)
            coded[name].role = coded[name].role._replace(categories=found)
            coded[name].n_counted = table.height


def plan(
    table: Table, sample: Source, choices: Choices, clusterer: Clusterer
) -> tuple[Preparation, Cells, list[str]]:
    """Decide the preparation; return it with the sample's cells and notes on its categories."""
    if sample.height < 2:
        raise InputError(f"The table has {counted(sample.height, 'row')}; segments need more.")
    seed, n_jobs, metric = clusterer.seed, clusterer.n_jobs, clusterer.metric
    automatic = choices.scale == "auto" and not find_metric(metric).keeps_units
    if choices.scale == "auto" and (metric == "gower" or not automatic):  # They bring their own.
        choices = dataclasses.replace(choices, scale="minmax" if automatic else "none")

    def examine(name: str) -> _Draft:
        draft = _read(sample, name, choices)
        # A row counter shows in the outline, but not in a random sample.
        may_count = draft.role.name == "number" and sample.height < table.height
        if may_count and not choices.insist_on(name):
            role = find_role(table.outline, table.outline.column(name), False, choices.exact_text)
            draft = _Draft(name, role) if role.name == "id" else draft
        if draft.role.name in ("number", "date"):
            _reduce_skew(draft, choices, automatic, seed)
        return draft

    with Job("Examining columns", n_jobs) as job:
        drafts = job.map(examine, sample.names, 100 * sample.height * len(sample.names))
    if sample.height < table.height:
        _recode_as_whole(drafts, table, sample, choices.exact_text)
    used = [draft for draft in drafts if draft.role.name in USED_ROLES]
    if not used:
        why = "; ".join(f"{draft.name!r}: {draft.role.reason}" for draft in drafts[:10])
        raise InputError(f"No column can be clustered ({why}). Name the ones to use in `columns`.")
    order = {name: position for position, name in enumerate(choices.columns or sample.names)}
    used.sort(key=lambda draft: (draft.role.name == "category", order[draft.name]))

    n_rows = min(sample.height, SAMPLE_ROWS)
    rows = np.sort(generator(seed, "preparation").choice(sample.height, n_rows, replace=False))
    _weigh(used, choices, clusterer, rows)
    exact = bool(clusterer.method.keeps_rows)  # Then the range gives nothing more away.
    numeric = [_numeric(draft, choices, rows, exact) for draft in used if not draft.role.categories]
    coded = [(draft, draft.role.categories) for draft in used if draft.role.categories]
    categories = [_category(draft, found, choices) for draft, found in coded]
    decisions = [draft.decision() for draft in drafts]
    preparation = Preparation(numeric, categories, np.empty((0, 0)), decisions)
    cells = preparation.cells([draft.values for draft in used], n_jobs)
    notes = [note for _, found in coded for note in found.notes]
    return _with_centroids(preparation, cells.take(rows), seed), cells, notes
