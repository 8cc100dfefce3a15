"""What sets each cluster apart, and a name for it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import percent, shortened
from orebody.columns.encoding import OTHER_LEVEL
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.prepare.features import COMPASS, CategoryFeature, Cells

MOST_TRAITS = 3
NAME_LENGTH = 38

_NOTABLE = 0.4  # Standard deviations from the whole table.
_EXTREME = 1.5
_STRONG, _MODERATE = 0.7, 0.3  # Correlations.
_SAMPLE_ROWS = 5000
_REPEATED_WORD = re.compile(r"^(high|low) ([^,]+), \1 (?=[^,]+$)")
_ONE_DIRECTION = 0.8
_YES, _NO = {"yes", "true"}, {"no", "false", "none"}
_SHORT_ANSWERS = ({"n", "y"}, {"0", "1"})  # Among other values, these are mere codes.


class Trait(NamedTuple):
    """One way in which a cluster differs from the whole table."""

    column: str
    difference: float  # In standard deviations of the whole table.
    words: str
    inside: str
    overall: str
    tag: str  # The fewest words, for a name.
    place: tuple[int, int | None]  # A numeric feature; or a category, and one of its labels.


def _numeric_trait(profiles: Profiles, j: int, cluster: int) -> Trait:
    feature, difference = profiles.steps.numeric[j], float(profiles.differences[j, cluster])
    statistic, name = profiles.statistic(j, [cluster]), feature.name
    inside, overall = (profiles.text(j, c, statistic) for c in (cluster, -1))
    direction = feature.directions[difference > 0]
    tag = words = direction if feature.role in COMPASS else f"{direction} {name}"
    if statistic == "share":
        share = profiles.means[j, cluster]
        tag = f"no {name}" if share < 0.1 and difference < 0 else name if share > 0.9 else tag
    elif abs(difference) >= _EXTREME:
        words = f"{'far' if feature.role in COMPASS else 'very'} {words}"
    if statistic == "mean":
        inside, overall = f"mean {inside}", f"mean {overall}"
    return Trait(name, difference, f"{words} ({inside})", inside, overall, tag, (j, None))


def _label_tag(category: CategoryFeature, label: str, share: float) -> str:
    name = category.name
    if {*map(str.lower, category.levels)} in _SHORT_ANSWERS:
        label = "no" if label.lower() in "n0" else "yes"
    if label.lower() in _YES | _NO:
        tag = f"no {name}" if label.lower() in _NO else name
    else:
        is_word = sum(map(str.isalpha, label)) > 3 and label != OTHER_LEVEL
        tag = f"{label} {name}" if is_word else f"{name} {label}"
        tag = label if is_word and len(tag) > NAME_LENGTH // 2 else tag
    return tag if share > 0.5 else f"often {tag}"


def _category_trait(profiles: Profiles, c: int, cluster: int) -> Trait:
    (shares, differences), category = profiles.shares(c), profiles.steps.categories[c]
    best = int(differences[:, cluster].argmax())
    label, (inside, overall) = category.levels[best], shares[best, [cluster, -1]]
    return Trait(
        category.name,
        float(differences[best, cluster]),
        f"{category.name} = {label} ({percent(inside)})",
        f"{percent(inside)} {label}",
        f"{percent(overall)} {label}",
        _label_tag(category, label, inside),
        (c, best),
    )


def traits_of(profiles: Profiles, cluster: int) -> Iterator[Trait]:
    """Every notable trait, the most marked first."""
    n_numeric, marks = len(profiles.medians), profiles.marks[:, cluster]
    for place in np.argsort(-marks, kind="stable").tolist():
        if marks[place] < _NOTABLE:
            return
        if place < n_numeric:
            yield _numeric_trait(profiles, place, cluster)
        else:
            yield _category_trait(profiles, place - n_numeric, cluster)


def _directions(profiles: Profiles, cells: Cells, labels: Array, trait: Trait) -> Array:
    """The trait over the rows, about the table's mean and about each cluster's.

    Both have length 1 or 0, so their products with others are correlations.
    """
    j, label = trait.place
    if label is None:
        values = profiles.steps.numeric[j].coordinate(cells.transformed[j])
    else:
        values = np.where(cells.codes[j] < 0, np.nan, cells.codes[j] == label)
    present, values = ~np.isnan(values), np.nan_to_num(values)
    sums, counts = np.bincount(labels + 1, values), np.bincount(labels + 1, present)
    own_means = (sums / np.maximum(counts, 1))[labels + 1]
    offsets = present * np.array([values - sums.sum() / max(counts.sum(), 1), values - own_means])
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    return np.asarray(offsets / np.where(lengths > 1e-9 * lengths[0], lengths, np.inf))


def _same_fact(first: Array, second: Array) -> bool:
    """Columns that go together only because the clusters differ in both are two facts."""
    overall, within = np.abs((first * second).sum(1))
    neither_varies = not (first[1].any() or second[1].any())
    return bool(overall > _STRONG and (within > _MODERATE or neither_varies))


def distinct_traits(profiles: Profiles, cells: Cells, labels: Array) -> list[list[str]]:
    """For each cluster, the columns of its leading traits, no two of which tell the same fact."""
    rows = np.arange(0, cells.n_rows, 1 + cells.n_rows // _SAMPLE_ROWS)
    cells, labels = cells.take(rows), labels[rows]

    def of_cluster(cluster: int) -> list[str]:
        told: dict[str, Array] = {}
        for trait in traits_of(profiles, cluster):
            own = _directions(profiles, cells, labels, trait)
            if not any(_same_fact(own, other) for other in told.values()):
                told[trait.column] = own
            if len(told) == MOST_TRAITS:
                break
        return list(told)

    return [*map(of_cluster, range(profiles.k))]


def name_from(tags: Sequence[str]) -> str:
    text = _REPEATED_WORD.sub(r"\1 \2 and ", ", ".join(shortened(tag, NAME_LENGTH) for tag in tags))
    return text[0].upper() + text[1:] if text.split(" ")[0].islower() else text


def first_unique(candidates: Sequence[Sequence[str]], kept: Sequence[str | None]) -> list[str]:
    """For each cluster, the name that it `kept`, or else its first that no other wants."""
    lists = [
        [own] if own else [*names, f"{names[0]} ({cluster})"]
        for cluster, (own, names) in enumerate(zip(kept, candidates, strict=True))
    ]
    for _ in range(sum(map(len, lists))):
        uses = Counter(names[0] for names in lists)
        if len(uses) == len(lists):
            break
        lists = [names[1:] if uses[names[0]] > 1 < len(names) else names for names in lists]
    return [names[0] for names in lists]


def differ_only_in_size(profiles: Profiles) -> bool:
    """Whether two clusters are little more than "low everything" and "high everything"."""
    if profiles.k != 2:
        return False
    apart = profiles.differences[:, 0] - profiles.differences[:, 1]
    apart *= [feature.role in ("number", "ordinal") for feature in profiles.steps.numeric]
    total = np.square(np.diff(profiles.differences[:, :2])).sum()
    for c in range(len(profiles.counts)):
        total += np.square(np.diff(profiles.shares(c)[1][:, :2])).max()
    return any(
        np.count_nonzero(side > _NOTABLE) >= MOST_TRAITS and side @ side >= _ONE_DIRECTION * total
        for side in (apart.clip(0), -apart.clip(None, 0))
    )
