"""Reading each column for the first time, and settling its role."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted, listed
from orebody.columns.categories import Categories, match_labels, match_text
from orebody.columns.ordinal import find_levels, is_no_answer
from orebody.columns.roles import FREE_TEXT, USED_ROLES, Role, find_role, is_free_text
from orebody.columns.vectors import unit_vectors, vector_width
from orebody.tables.cells import as_floats, require_workable_size
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.segment.prepare import skew
from orebody.workflow.segment.prepare.choices import ColumnChoices
from orebody.workflow.segment.prepare.features import COMPASS, ordered_numbers
from orebody.workflow.segment.prepare.preparation import Decision

NUMERIC_ROLES = ("number", "date", "ordinal", *COMPASS)
HOW_TO_EMBED = (
    "To segment texts by their meaning, embed them first, as with sentence-transformers' "
    "SentenceTransformer('all-MiniLM-L6-v2').encode(texts), and add the vectors as one column. "
    "The text beside it then gives each segment's distinctive words."
)
_MOST_LEVELS = 12


@dataclass
class Draft:
    """A column on its way to becoming a feature."""

    name: str
    role: Role
    format: ColumnFormat = field(default_factory=ColumnFormat)
    # Floats, a category's codes, or a row for each of a vector's dimensions.
    values: Array = field(default_factory=lambda: np.empty(0))
    levels: list[str] = field(default_factory=list)
    asinh_scale: float | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    weight: float = 1.0
    unit: float | None = None  # If it is not to come from this column's spread alone.
    wraps: bool = False  # As in `NumericFeature`.
    n_counted: int = 0  # The rows behind a category's counts, if more than those of `values`.
    actions: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    @property
    def is_used(self) -> bool:
        return self.role.name in (*NUMERIC_ROLES, "vector", "category")

    def did(self, action: str, reason: str = "") -> None:
        self.actions.append(action)
        self.reasons += [reason] if reason else []

    def seen(self, rows: Array) -> Array:
        """Some rows as clustering will see them, scale aside, with NaN where missing."""
        if self.role.categories:
            return np.where(self.values[rows] < 0, np.nan, self.values[rows])
        return skew.asinh(self.values[rows], self.asinh_scale).clip(*self.bounds)

    def decision(self) -> Decision:
        if not self.is_used:
            action = ", ".join(self.actions) or "left out"
            return Decision(self.name, self.role.name, None, action, self.role.reason)
        obvious = self.reasons and self.role.reason.startswith("it holds")
        reason = "; ".join(self.reasons if obvious else [self.role.reason, *self.reasons])
        return Decision(self.name, self.role.name, self.weight, ", ".join(self.actions), reason)


def read_column(source: Source, name: str, choices: ColumnChoices) -> Draft:
    if why := choices.why_not(name):
        described = name in choices.describe
        return Draft(name, Role("excluded", why), actions=["described"] * described)
    if width := vector_width(cells := source.cells(name)):
        role = Role("vector", f"it holds vectors of {width:,} numbers")
        return Draft(
            name, role, values=unit_vectors(cells, width).T, actions=["compared by cosine"]
        )
    given = choices.roles.get(name)
    kind = "ordinal" if isinstance(given, list) else given
    typed = dict.fromkeys(("number", *COMPASS), source.as_numbers) | {"date": source.as_times}
    values = typed.get(kind or "", source.column)(name)
    if not given and is_free_text(values):
        return Draft(name, FREE_TEXT)
    role = find_role(source, values, choices.insist_on(name), choices.exact_text)
    if role.name not in USED_ROLES:
        return Draft(name, role)
    if kind == "date" != role.name:
        raise InputError(f"{name!r} cannot be used as a date: {role.reason}.")
    if given == "ordinal" and (values.dtype.is_numeric() or values.dtype.is_temporal()):
        kind = "date" if role.name == "date" else "number"  # These have their order already.
    if kind:
        by_value = kind in ("category", "ordinal")
        found = match_text(values, choices.exact_text) if by_value else None
        role = Role(kind, "you gave it this role", found)
    format = source.format(name)
    if not role.categories and format.type == "text":
        format = ColumnFormat("datetime" if kind == "date" else "number")
    if found := role.categories:
        declared = _declared_levels(cells.dtype, bool(given)) if given in (None, "ordinal") else []
        if not (levels := declared or _levels(name, found, given)):
            return Draft(name, role, format, found.codes)
        reason = "its type gives their order" if declared else "they are answers on a scale"
        reason = role.reason if given else f"its values count as numbers, since {reason}"
        numbers = ordered_numbers(match_labels(values, levels))
        return Draft(name, Role("ordinal", reason), format, numbers, levels)
    floats = ordered_numbers(as_floats(values))
    if not np.fmin.reduce(floats) < np.fmax.reduce(floats):
        return Draft(name, Role("constant", "it has no two different finite values"))
    require_workable_size(floats, name)
    return Draft(name, role, format, floats)


def _declared_levels(dtype: pl.DataType, insisted: bool) -> list[str]:
    """An Enum's values, if their order was chosen: one that is alphabetical need mean nothing."""
    values = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []
    levels = [value for value in values if value.strip() and not is_no_answer(value)]
    is_chosen = 2 < len(levels) <= _MOST_LEVELS and values != sorted(values)
    return levels if insisted or is_chosen else []


def _levels(name: str, found: Categories, given: str | list[str] | None) -> list[str] | None:
    """A category's values from lowest to highest, if it is ordinal."""
    if isinstance(given, list):
        codes = match_labels(pl.Series(found.labels), given)
        pairs = zip(found.labels, codes, strict=True)
        if lacking := [
            repr(label) for label, code in pairs if code < 0 and not is_no_answer(label)
        ]:
            raise InputError(
                f"The order given for {name!r} lacks {counted(len(lacking), 'value')}: "
                f"{listed(lacking, 5)}."
            )
        return given
    if given == "category" or (not given and len(found.labels) > _MOST_LEVELS):
        return None
    levels = find_levels(found.labels, insisted=bool(given))
    if given and not levels:
        raise InputError(
            f"The order of {listed(map(repr, found.labels), 5)} in {name!r} is not known. List "
            f"them from lowest to highest, as in roles={{{name!r}: ['low', 'high']}} "
            f"(--roles '{name}=low<high')."
        )
    return levels


def share_scales(drafts: list[Draft], choices: ColumnChoices) -> None:
    """Give each question the whole of its scale, though nobody gave it some of the answers."""
    ordinal = [draft for draft in drafts if draft.levels]
    scales = sorted({tuple(draft.levels) for draft in ordinal}, key=lambda s: (-len(s), s))
    for draft in ordinal:
        if not isinstance(choices.roles.get(draft.name), list):
            whole = next(s for s in scales if draft.levels == [v for v in s if v in draft.levels])
            numbers = np.array([np.nan, *(whole.index(level) + 1 for level in draft.levels)])
            draft.values = numbers[np.nan_to_num(draft.values).astype(int)]
            draft.levels = list(whole)
        draft.did(
            f"numbered from {draft.levels[0]} (1) to {draft.levels[-1]} ({len(draft.levels)})"
        )
