"""Deciding how to prepare each column, and saying why."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed, number
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.kmeans.fit import kmeans
from orebody.tables.cells import require_workable_size
from orebody.tables.encoding.categories import Categories, match_text
from orebody.tables.encoding.missing_values import fill_level, fill_number
from orebody.tables.encoding.roles import USED_ROLES, Role, find_role
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment import skew
from orebody.workflow.segment.choices import Choices
from orebody.workflow.segment.features import Amount, Category, Cells, finite_floats
from orebody.workflow.segment.preparation import Decision, Preparation
from orebody.workflow.segment.ranks import median
from orebody.workflow.segment.relevance import Relevance, relevance

SAMPLE_ROWS = 10_000

_MOST_SLOTS = 20
_CATEGORY_VARIANCE = 0.5  # Against 1 for an amount: a category splits cleanly whatever it means.
_MOST_HEIGHT = 1.2  # Or a rare value would lie far enough out to win a cluster.
_DENSITY_WEIGHT = 0.3
_MOST_STAND_INS = 23
_LEAST_BEHIND_STAND_IN = 5


@dataclass
class _Draft:
    """A column on its way to becoming a feature."""

    name: str
    role: Role
    format: ColumnFormat = field(default_factory=ColumnFormat)
    values: Array = field(default_factory=lambda: np.empty(0))  # Floats, or a category's codes.
    knee: float | None = None
    fences: tuple[float, float] = (-np.inf, np.inf)
    weight: float = 1.0
    actions: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def did(self, action: str, reason: str = "") -> None:
        self.actions.append(action)
        self.reasons += [reason] if reason else []

    def seen(self, rows: Array) -> Array:
        """Some rows as clustering will see them, scale aside, with NaN in gaps."""
        if self.role.categories:
            return np.where(self.values[rows] < 0, np.nan, self.values[rows])
        return skew.tamed(self.values[rows], self.knee).clip(*self.fences)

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


def _tame(draft: _Draft, choices: Choices, seed: int) -> None:
    rng, automatic = np.random.default_rng(seed), choices.tames
    sample = _sample(draft.values, rng)
    if draft.role.name == "date":
        draft.did("counted in days")
    asked = choices.log.get(draft.name)
    may_log = automatic and asked is None and draft.role.name == "number"
    if asked or (may_log and skew.wants_log(sample, rng)):
        draft.knee = skew.knee_of(sample)
        draft.did("log scale", "you asked for logs" if asked else "larger values vary more widely")
    if automatic if choices.cap is None else choices.cap:
        draft.fences = skew.fences(skew.tamed(sample, draft.knee))
        low, high = skew.untamed(np.array(draft.fences), draft.knee)
        if strays := int(np.count_nonzero((draft.values < low) | (draft.values > high))):
            draft.did(f"{counted(strays, 'extreme')} capped", "a stray row must not win a cluster")


def _is_binary(values: Array) -> bool:
    """Whether no value lies between the least and the greatest."""
    return not ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any()


def _weigh(drafts: list[_Draft], choices: Choices, rows: Array, seed: int) -> None:
    found = [Relevance(1.0, [])] * len(drafts)
    if choices.scaling == "auto":
        columns = [draft.seen(rows) for draft in drafts]
        pairs = zip(drafts, columns, strict=True)
        kinds = [bool(draft.role.categories) or _is_binary(column) for draft, column in pairs]
        found = relevance(columns, kinds, np.random.default_rng(seed))
    mixed = not all(draft.role.categories for draft in drafts)
    softened = choices.method == "dbscan" and choices.scaling == "auto" and mixed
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


def _height(shares: Array, scale: str) -> float:
    """Half the squared distance between two different values is this, squared."""
    if scale == "auto":
        return min(float(np.sqrt(_CATEGORY_VARIANCE / (1 - shares @ shares))), _MOST_HEIGHT)
    return 1.0 if scale in ("standard", "robust") else 0.5**0.5


def _centre_and_unit(draft: _Draft, scale: str, rows: Array) -> tuple[float, float, str]:
    if scale == "none":
        return 0.0, 1.0, "not scaled"
    values = draft.seen(rows)
    values = values[~np.isnan(values)]
    if scale != "auto" or len(values) < SAMPLE_ROWS / 10 or not np.ptp(values):
        values = draft.seen(np.flatnonzero(~np.isnan(draft.values)))
    low, span = values.min(), np.ptp(values)
    if scale == "minmax":
        return low, span, "scaled to 0..1"
    if scale == "robust":
        first, middle, third = np.quantile(values, [0.25, 0.5, 0.75])
        if third > first:
            return middle, third - first, "scaled by its quartiles"
    shares = (values - low) / span  # Squares of these neither overflow nor vanish.
    if scale == "auto" and ((shares == 0) | (shares == 1)).all():
        height = _height(np.array([shares.mean(), 1 - shares.mean()]), scale)
        return low + span * shares.mean(), span / (height * 2**0.5), "scaled as a two-way category"
    return low + span * shares.mean(), span * shares.std(), "standardised"


def _note_gaps(draft: _Draft, n_gaps: int, fill: object) -> None:
    if n_gaps:
        how = "from similar rows" if fill is None else f"with {fill}"
        draft.did(f"{counted(n_gaps, 'gap')} filled {how}")


def _amount(draft: _Draft, choices: Choices, rows: Array) -> Amount:
    given, fill = choices.fill.get(draft.name), None
    _note_gaps(draft, int(np.isnan(draft.values).sum()), given)
    if given is not None:
        fill = fill_number(draft.name, given, is_time=draft.role.name == "date")
        draft.values = np.where(np.isnan(draft.values), fill, draft.values)
    centre, unit, action = _centre_and_unit(draft, choices.scaling, rows)
    if not 0 < unit < np.inf:
        raise InputError(f"The range of {draft.name!r} is too wide or too narrow to scale.")
    draft.did(action)
    low, high = draft.fences
    return Amount(
        name=draft.name,
        format=draft.format,
        is_date=draft.role.name == "date",
        knee=draft.knee,
        low=low,
        high=high,
        centre=float(centre),
        factor=float(draft.weight / unit),
        fill=fill,
    )


def _category(draft: _Draft, found: Categories, choices: Choices) -> Category:
    labels, counts, fill = list(found.labels), found.counts, None
    n_gaps = len(draft.values) - int(counts.sum())
    if (given := choices.fill.get(draft.name)) is not None:
        fill, labels = fill_level(given, labels, found.exact)
        counts = np.pad(counts, (0, len(labels) - len(counts)))
        counts = counts + n_gaps * (np.arange(len(counts)) == fill)
    slots = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_SLOTS - 1)
    height = draft.weight * _height(np.bincount(slots, counts) / counts.sum(), choices.scaling)
    if len(labels) == 2:  # One coordinate gives the same distances as two.
        slots, height = slots - 1, height * 2**0.5
    draft.did("matched by value")
    if (rare := len(labels) - _MOST_SLOTS + 1) > 1:
        draft.did(f"the {number(rare)} rarest values pooled")
    _note_gaps(draft, n_gaps, given)
    return Category(draft.name, draft.format, labels, found.exact, slots.tolist(), height, fill)


def _with_stand_ins(preparation: Preparation, sample: Cells, seed: int) -> Preparation:
    """Learn typical rows to fill gaps from: a column's middle often lies between its groups."""
    with_gaps = preparation.coordinates(sample)
    n_amounts = len(preparation.amounts)
    present = [column[~np.isnan(column)] for column in with_gaps.T]
    middle = [
        (median if j < n_amounts else np.mean)(column) if len(column) else 0.0
        for j, column in enumerate(present)
    ]
    stand_ins = np.array(middle)[:, None]
    # The second round sees rows that the first has filled.
    for _ in range(1 + int(np.isnan(with_gaps).any())):
        filled = dataclasses.replace(preparation, stand_ins=stand_ins).coordinates(sample)
        k = len(distinct_rows(filled, min(_MOST_STAND_INS, 2 + sample.n_rows // 20)))
        fit = kmeans(filled, k, n_init=1, max_iter=10, random_state=seed)
        typical = fit.centres[np.bincount(fit.labels, minlength=k) >= _LEAST_BEHIND_STAND_IN]
        stand_ins = np.vstack([middle, typical]).T
    return dataclasses.replace(preparation, stand_ins=stand_ins)


def plan(
    source: Source,
    choices: Choices,
    seed: int,
    n_jobs: int | None,
    amend: Callable[[dict[str, Role]], dict[str, Role]] | None = None,
) -> tuple[Preparation, Cells, list[str]]:
    """Decide the preparation; return it with the table's cells and notes on merged spellings.

    If `source` is a sample, `amend` gives the roles that its whole table would change.
    """
    if source.height < 2:
        raise InputError(f"The table has {counted(source.height, 'row')}; segments need more.")

    def examine(name: str) -> _Draft:
        draft = _read(source, name, choices)
        if draft.role.name in ("number", "date"):
            _tame(draft, choices, seed)
        return draft

    with Job("Examining columns", n_jobs) as job:
        drafts = job.map(examine, source.names, 100 * source.height * len(source.names))
    amended = amend({draft.name: draft.role for draft in drafts}) if amend else {}
    for position, draft in enumerate(drafts):
        if role := amended.get(draft.name):
            codes = role.categories.codes if role.categories else draft.values
            drafts[position] = _Draft(draft.name, role, draft.format, codes)
    used = [draft for draft in drafts if draft.role.name in USED_ROLES]
    if not used:
        why = "; ".join(f"{draft.name!r}: {draft.role.reason}" for draft in drafts[:10])
        raise InputError(f"No column can be clustered ({why}). Name the ones to use in `columns`.")
    order = choices.columns or source.names
    used.sort(key=lambda draft: (draft.role.name == "category", order.index(draft.name)))

    rows = np.random.default_rng(seed).choice(source.height, min(source.height, SAMPLE_ROWS), False)
    rows.sort()
    _weigh(used, choices, rows, seed)
    amounts = [_amount(draft, choices, rows) for draft in used if not draft.role.categories]
    coded = [(draft, draft.role.categories) for draft in used if draft.role.categories]
    categories = [_category(draft, found, choices) for draft, found in coded]
    decisions = [draft.decision() for draft in drafts]
    preparation = Preparation(amounts, categories, np.empty((0, 0)), decisions)
    cells = preparation.cells([draft.values for draft in used], n_jobs)
    notes = [note for _, found in coded for note in found.notes]
    return _with_stand_ins(preparation, cells.take(rows), seed), cells, notes
