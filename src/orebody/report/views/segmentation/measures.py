"""The figures by which segments are compared, side by side: shares, means and medians."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.columns.column_names import names_amount, names_outcome
from orebody.workflow.segment.describe.portrait import Portrait
from orebody.workflow.segment.describe.profiles import Profiles

MOST_SEGMENTS = 20

_MOST_LABELS = 4
_TELLING = 0.3  # Standard deviations from the whole table.
_MOST_MEASURES = 200


class Measure(NamedTuple):
    """Arrays and lists have an entry for each segment, and a last one for all the rows."""

    title: str
    texts: list[str]
    differences: Array  # In standard deviations of the whole table.


class Total(NamedTuple):
    """Something that adds up over rows: an amount, or the rows with one value."""

    column: str
    title: str
    means: Array
    texts: list[str]
    shares: Array  # Of the whole table's total.
    is_rate: bool


def whole_percent(share: float) -> str:
    """A share to the nearest percent, which is never 0% or 100% unless it is."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return "" if np.isnan(share) else f"{share:.0%}"


def _numeric_measure(profiles: Profiles, j: int) -> Measure:
    name, statistic = profiles.steps.numeric[j].name, profiles.statistic(j, [*range(profiles.k)])
    texts = [profiles.text(j, cluster, statistic) for cluster in range(profiles.k + 1)]
    if statistic == "share":
        texts = [*map(whole_percent, profiles.means[j])]
    return Measure(name + " (mean)" * (statistic == "mean"), texts, profiles.differences[j])


def _label_measures(profiles: Profiles, c: int) -> Iterator[Measure]:
    category, (shares, differences) = profiles.steps.categories[c], profiles.shares(c)
    marks = np.abs(differences).max(1)
    count = np.clip(np.count_nonzero(marks > _TELLING), 1, _MOST_LABELS)
    labels = np.argsort(-marks, kind="stable")[:count].tolist()
    spelt = {category.levels[label].lower(): label for label in labels}
    if {"yes", "no"} <= spelt.keys():  # The one implies the other.
        labels.remove(spelt["no"])
    for label in [profiles.event(c)] if len(marks) == 2 else labels:
        title = f"{category.name}: {category.levels[label]}"
        yield Measure(title, [*map(whole_percent, shares[label])], differences[label])


def measures_of(profiles: Profiles) -> list[Measure]:
    """Those on which the segments differ most come first, and a column's stay together."""
    strongest = np.argsort(-np.square(profiles.differences).sum(1), kind="stable")[:_MOST_MEASURES]
    columns = [[_numeric_measure(profiles, j)] for j in strongest]
    columns += [[*_label_measures(profiles, c)] for c in range(len(profiles.counts))]
    columns.sort(key=lambda own: -max(one.differences**2 @ profiles.sizes for one in own))
    distinct: dict[tuple[float, ...], Measure] = {}  # Columns often repeat a value, such as "none".
    for own in columns:
        for measure in own:
            key = (*measure.differences.round(12), *(() if len(own) > 1 else [len(distinct)]))
            distinct.setdefault(key, measure)
    return list(distinct.values())[:_MOST_MEASURES]


def outcomes_of(portrait: Portrait) -> list[Total]:
    """Of the described columns, in the order asked for; or else of any named like an outcome."""
    if not (described := portrait.described):
        return list(_totals(portrait.profiles, names_outcome))
    order = [decision.column for decision in described.steps.decisions]
    return sorted(_totals(described, bool), key=lambda total: order.index(total.column))


def amounts_of(portrait: Portrait) -> list[Total]:
    """Of each shaping column that is named like an amount, largest first."""
    amounts = (total for total in _totals(portrait.profiles, names_amount) if not total.is_rate)
    return sorted(amounts, key=lambda total: -total.means[-1])


def _totals(profiles: Profiles, wanted: Callable[[str], bool]) -> Iterator[Total]:
    """Of each number and each yes/no column whose name is `wanted`."""
    for j, feature in enumerate(profiles.steps.numeric):
        means, sums, is_rate = profiles.means[j], profiles.sums[j], bool(profiles.is_flag[j])
        if feature.role == "number" and sums[-1] > 0 and wanted(feature.name):
            texts = [
                whole_percent(m) if is_rate else "" if np.isnan(m) else number(m) for m in means
            ]
            yield Total(feature.name, feature.name, means, texts, sums / sums[-1], is_rate)
    for c, category in enumerate(profiles.steps.categories):
        if len(category.levels) == 2 and wanted(category.name):
            counts, event = profiles.counts[c], profiles.event(c)
            rates = profiles.shares(c)[0][event]
            shares = np.where(np.isnan(rates), np.nan, counts[event] / max(counts[event, -1], 1))
            title = f"{category.name} = {category.levels[event]}"
            yield Total(category.name, title, rates, [*map(whole_percent, rates)], shares, True)
