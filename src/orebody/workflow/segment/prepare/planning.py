"""Deciding how to prepare each column, and saying why."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.cluster.auto.axes import principal_components
from orebody.cluster.methods.base import Clusterer
from orebody.columns.categories import match_labels
from orebody.columns.roles import FREE_TEXT, Role, find_role
from orebody.distance.registry import find_metric
from orebody.distributed.data.inputs import InputTable
from orebody.tables.source import Source
from orebody.workflow.segment.prepare import geography, skew
from orebody.workflow.segment.prepare.choices import ColumnChoices
from orebody.workflow.segment.prepare.drafts import (
    HOW_TO_EMBED,
    NUMERIC_ROLES,
    Draft,
    read_column,
    share_scales,
)
from orebody.workflow.segment.prepare.features import Cells, VectorFeature
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.prepare.relevance import Relevance, relevance
from orebody.workflow.segment.prepare.scaling import (
    SAMPLE_ROWS,
    category_feature,
    numeric_feature,
    with_centroids,
)

_FEWEST_SLOTS, _MOST_SLOTS = 4, 20  # The coordinates of one category.
_SLOTS_IN_ALL, _SLOT_CELLS = 600, 30_000_000  # Past both, many categories get fewer each.
_MOST_SPELLINGS = 50_000
_DENSITY_WEIGHT = 0.3
_VECTOR_COMPONENTS = 4


class Plan(NamedTuple):
    steps: Preparation
    cells: Cells  # The sample's.
    notes: list[str]
    texts: Sequence[str] = ()  # The columns whose words are to describe the segments.


def _sample(values: Array, rng: np.random.Generator) -> Array:
    """Up to `SAMPLE_ROWS` of the values that are not NaN."""
    present = values[~np.isnan(values)]
    return present if len(present) <= SAMPLE_ROWS else rng.choice(present, SAMPLE_ROWS)


def _reduce_skew(draft: Draft, choices: ColumnChoices, automatic: bool, seed: int) -> None:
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
        if np.isinf(bounds[0]):
            draft.bounds = skew.lone_value_bounds(skew.asinh(draft.values, draft.asinh_scale))
        low, high = skew.undo_asinh(np.array(draft.bounds), draft.asinh_scale)
        if strays := int(np.count_nonzero((draft.values < low) | (draft.values > high))):
            draft.did(f"{counted(strays, 'extreme')} capped", "a stray row must not win a cluster")


def _is_binary(values: Array) -> bool:
    """Whether no value lies between the least and the greatest."""
    return not ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any()


def _leading_components(vector: Draft, rows: Array, seed: int) -> list[Array]:
    """Columns that stand for a vector, and to which other columns may be related."""
    values = np.nan_to_num(vector.values[:, rows].T)
    every = np.ones(values.shape[1], bool)
    projection = principal_components(values, every, generator(seed, "vector components"))
    return list(projection(values).T[:_VECTOR_COMPONENTS])


def _weigh(used: list[Draft], choices: ColumnChoices, clusterer: Clusterer, rows: Array) -> None:
    vectors = [draft for draft in used if draft.role.name == "vector"]
    drafts = [draft for draft in used if draft.role.name != "vector"]
    found = [Relevance(1.0, [])] * len(drafts)
    for vector in vectors:
        vector.weight = choices.weights.get(vector.name, 1.0)
    if choices.scale == "auto" and drafts:
        columns = [draft.seen(rows) for draft in drafts]
        pairs = zip(drafts, columns, strict=True)
        kinds = [bool(draft.role.categories) or _is_binary(column) for draft, column in pairs]
        columns += [c for v in vectors for c in _leading_components(v, rows, clusterer.seed)]
        kinds += [False] * (len(columns) - len(drafts))
        found = relevance(columns, kinds, generator(clusterer.seed, "relevance"))[: len(drafts)]
    mixed = not all(draft.role.categories for draft in used)
    softened = clusterer.method.by_density and choices.scale == "auto" and mixed
    for draft, (weight, copies) in zip(drafts, found, strict=True):
        if draft.name in choices.weights:
            draft.weight = choices.weights[draft.name]
            draft.reasons.append("you set its weight")
            continue
        copies = [index for index in copies if index < len(drafts)]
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


def _recode_as_whole(drafts: list[Draft], table: InputTable, sample: Source, exact: bool) -> None:
    """Give categories the labels and counts of the whole table, which has rarer values."""
    coded = {draft.name: draft for draft in drafts if draft.role.categories}
    for name, found in table.categories(list(coded), exact, _MOST_SPELLINGS).items():
        if found is not None:
            coded[name].values = match_labels(sample.column(name), found.labels, found.exact)
            coded[name].role = coded[name].role._replace(categories=found)
            coded[name].n_counted = table.height


def _draft_columns(
    table: InputTable,
    sample: Source,
    choices: ColumnChoices,
    n_jobs: int | None,
    on_globe: bool = False,
) -> list[Draft]:
    if not on_globe:
        table.require(name for name in sample.names if not choices.why_not(name))

    def examine(name: str) -> Draft:
        try:
            draft = read_column(sample, name, choices)
        except InputError:
            if not on_globe or choices.insist_on(name):
                raise
            return Draft(name, Role("excluded", "distances on the Earth do not use it"))
        # A row counter shows in the outline, but not in a random sample.
        may_count = draft.role.name == "number" and sample.height < table.height
        if may_count and not choices.insist_on(name):
            role = find_role(table.outline, table.outline.column(name), False, choices.exact_text)
            draft = Draft(name, role) if role.name == "id" else draft
        return draft

    with Job("Examining columns", n_jobs) as job:
        drafts = job.map(examine, sample.names, 50 * sample.height * len(sample.names))
    if sample.height < table.height:
        _recode_as_whole(drafts, table, sample, choices.exact_text)
    share_scales(drafts, choices)
    return drafts


def _sampled_rows(n_rows: int, seed: int) -> Array:
    size = min(n_rows, SAMPLE_ROWS)
    return np.sort(generator(seed, "preparation").choice(n_rows, size, replace=False))


def _assemble(
    drafts: list[Draft],
    used: list[Draft],
    choices: ColumnChoices,
    clusterer: Clusterer,
    rows: Array,
) -> Plan:
    """Turn the drafts that are `used` into features."""
    ordered = [draft for draft in used if draft.role.name in NUMERIC_ROLES]
    vectors = [draft for draft in used if draft.role.name == "vector"]
    coded = [(draft, draft.role.categories) for draft in used if draft.role.categories]
    exact = bool(clusterer.method.keeps_rows)  # Then the range gives nothing more away.
    room = max(_SLOTS_IN_ALL, _SLOT_CELLS // used[0].values.shape[-1])
    widths = np.array([len(found.labels) for _, found in coded])
    fitting = (n for n in range(_MOST_SLOTS, _FEWEST_SLOTS, -1) if widths.clip(0, n).sum() <= room)
    most = next(fitting, _FEWEST_SLOTS)
    steps = Preparation(
        [numeric_feature(draft, choices, rows, exact) for draft in ordered],
        [VectorFeature(draft.name, len(draft.values), draft.weight) for draft in vectors],
        [category_feature(draft, found, choices, most) for draft, found in coded],
        np.empty((0, 0)),
        [draft.decision() for draft in drafts],
    )
    columns = [draft.values for draft in (*ordered, *vectors, *(draft for draft, _ in coded))]
    notes = [note for _, found in coded for note in found.notes]
    return Plan(steps, steps.cells(columns, clusterer.n_jobs), notes)


def _require_substance(drafts: list[Draft], used: list[Draft], choices: ColumnChoices) -> None:
    """Refuse a table with no column to use, or with only free text and a label for it."""
    why = "; ".join(f"{draft.name!r}: {draft.role.reason}" for draft in drafts[:10])
    has_text = any(draft.role.name == "text" for draft in drafts)
    if not used:
        advice = HOW_TO_EMBED if has_text else "Name the ones to use in `columns`."
        raise InputError(f"No column can be clustered ({why}). {advice}")
    only, *others = used
    if has_text and only.role.categories and not (others or choices.insist_on(only.name)):
        raise InputError(
            f"Only {only.name!r} can be clustered, which would just repeat its values ({why}). "
            f"{HOW_TO_EMBED}"
        )


def plan(
    table: InputTable,
    sample: Source,
    choices: ColumnChoices,
    clusterer: Clusterer,
    in_degrees: bool,
) -> Plan:
    """Decide the preparation. `in_degrees` says that the method was given a length on the Earth."""
    if sample.height < 2:
        raise InputError(f"The table has {counted(sample.height, 'row')}; segments need more.")
    seed, n_jobs, metric = clusterer.seed, clusterer.n_jobs, clusterer.metric
    automatic = choices.scale == "auto" and not find_metric(metric).keeps_units
    if choices.scale == "auto" and (metric == "gower" or not automatic):  # They bring their own.
        choices = dataclasses.replace(choices, scale="minmax" if automatic else "none")
    on_globe = metric == "haversine"
    drafts = _draft_columns(table, sample, choices, n_jobs, on_globe)
    order = {name: position for position, name in enumerate(choices.columns or sample.names)}
    used = sorted((draft for draft in drafts if draft.is_used), key=lambda draft: order[draft.name])
    _require_substance(drafts, used, choices)
    places = geography.find_places(used, on_globe, in_degrees)
    used = places[0] if on_globe else sorted(used, key=lambda draft: draft.role.name == "category")

    ordered = [draft for draft in used if draft.role.name in NUMERIC_ROLES]
    with Job("Examining columns", n_jobs) as job:
        cost = 50 * sample.height * len(ordered)
        job.map(lambda draft: _reduce_skew(draft, choices, automatic, seed), ordered, cost)
    rows = _sampled_rows(sample.height, seed)
    _weigh(used, choices, clusterer, rows)
    for pair in places if choices.scale == "auto" else ():
        geography.scale_alike(*pair)
        if not any(draft.name in choices.weights for draft in pair):
            pair[0].weight = pair[1].weight = max(draft.weight for draft in pair)
    texts = [draft for draft in drafts if draft.role == FREE_TEXT]
    has_vector = any(draft.role.name == "vector" for draft in used)
    for draft in texts if has_vector else ():
        draft.did("its words describe the segments")
    steps, cells, notes, _ = _assemble(drafts, used, choices, clusterer, rows)
    if texts and not has_vector and len(used) == 1:
        notes.append(f"{texts[0].name!r} was left out, as free text. {HOW_TO_EMBED}")
    names = [draft.name for draft in texts if has_vector]
    return Plan(with_centroids(steps, cells.take(rows), seed), cells, notes, names)


def plan_described(
    table: InputTable, sample: Source, choices: ColumnChoices, clusterer: Clusterer
) -> tuple[Plan | None, list[str], list[str]]:
    """The columns that only describe the segments: a plan, those of free text, and notes."""
    if not choices.describe:
        return None, [], []
    names = choices.describe
    choices = dataclasses.replace(choices, columns=names, exclude=[], describe=[], scale="standard")
    drafts = _draft_columns(table, sample, choices, clusterer.n_jobs)
    used = [draft for draft in drafts if draft.is_used and draft.role.name != "vector"]
    used.sort(key=lambda draft: names.index(draft.name))
    texts = [draft.name for draft in drafts if draft.role == FREE_TEXT]
    notes = [
        f"{draft.name!r} cannot describe the segments: {draft.role.reason}."
        for draft in drafts
        if draft.role.name != "excluded" and draft.name not in (*texts, *(d.name for d in used))
    ]
    if not used:
        return None, texts, notes
    found = _assemble(used, used, choices, clusterer, _sampled_rows(sample.height, clusterer.seed))
    steps = dataclasses.replace(found.steps, centroids=np.zeros((found.steps.width, 1)))
    return found._replace(steps=steps), texts, notes + found.notes
