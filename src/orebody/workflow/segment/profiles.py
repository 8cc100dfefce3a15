"""What each cluster is like, in the table's own units and in words."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.parallel.threads import Job
from orebody._base.text import listed, percent
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.preparation import Preparation

_NOTABLE = 0.4  # Standard deviations from the whole table.
_EXTREME = 1.5
_MOST_TRAITS = 3


class Trait(NamedTuple):
    """One way in which a cluster differs from the whole table."""

    column: str
    difference: float  # In standard deviations of the whole table.
    words: str
    inside: str
    overall: str


def median(values: Array) -> float:
    """The median of those that are not missing. A lone value among missing ones is not typical."""
    present = values[~np.isnan(values)]
    return (
        float(np.median(present)) if len(present) > 1 or len(values) == len(present) > 0 else np.nan
    )


def medians_of(cells: Cells, members: Sequence[Array], n_jobs: int | None) -> Array:
    """A row for each numeric feature; a column for each cluster, and one for all the rows."""

    def of_feature(values: Array) -> list[float]:
        return [*(median(values[rows]) for rows in members), median(values)]

    with Job("Describing segments", n_jobs) as job:
        found = job.map(of_feature, cells.numbers, 20 * cells.numbers.size)
    return np.reshape(found, (-1, len(members) + 1))


def middles_of(preparation: Preparation, cells: Cells) -> Array:
    """A value near each numeric feature's middle, about which its squares lose no digits."""
    pairs = zip(preparation.numeric, cells.transformed[:, :: 1 + cells.n_rows // 1000], strict=True)
    return np.nan_to_num([median(feature.coordinate(values)) for feature, values in pairs])


class Totals(NamedTuple):
    """Sums that add up over the parts of a table, laid out as in `Profiles`."""

    sizes: Array
    present: Array  # A row per numeric feature: the rows that have it.
    sums: Array  # About the feature's middle.
    squares: Array  # Over all the rows.
    counts: list[Array]

    @classmethod
    def of(
        cls,
        steps: Preparation,
        cells: Cells,
        members: Sequence[Array],
        middles: Array,
        n_jobs: int | None = None,
    ) -> Self:
        groups: list[Array | slice] = [*members, slice(None)]

        def of_numeric(j: int) -> list[list[float]]:
            seen = steps.numeric[j].coordinate(cells.transformed[j])
            present = ~np.isnan(seen)
            shifts = np.where(present, seen - middles[j], 0.0)
            squares = np.einsum("i,i", shifts, shifts)
            return [[present[rows].sum(), shifts[rows].sum(), squares] for rows in groups]

        def of_category(c: int) -> Array:
            n = len(steps.categories[c].labels) + 2
            return np.transpose([np.bincount(cells.codes[c][r] + 2, None, n)[2:] for r in groups])

        with Job("Describing segments", n_jobs) as job:
            found = job.map(of_numeric, range(len(cells.numbers)), 10 * cells.numbers.size)
            counts = job.map(of_category, range(len(cells.codes)), 10 * cells.codes.size)
        present, sums, squares = np.reshape(found, (-1, len(groups), 3)).transpose(2, 0, 1)
        sizes = np.array([*map(len, members), cells.n_rows])
        return cls(sizes, present, sums, squares[:, -1], counts)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        sizes, present, sums, squares, counts = zip(*parts, strict=True)
        add = functools.partial(np.sum, axis=0)
        by_category = [add(own) for own in zip(*counts, strict=True)]
        return cls(add(sizes), add(present), add(sums), add(squares), by_category)


@dataclass(frozen=True)
class Profiles:
    """Arrays have a column for each cluster, and a last one for the whole table."""

    sizes: Array
    medians: Array  # A row per numeric feature, in its own units.
    differences: Array  # A row per numeric feature: its mean's z-score in the whole table.
    counts: list[Array]  # For each category, a row per label.

    @classmethod
    def of(cls, totals: Totals, medians: Array) -> Self:
        n = np.maximum(totals.present, 1)
        means = totals.sums / n
        units = np.sqrt(np.maximum(totals.squares[:, None] / n[:, -1:] - means[:, -1:] ** 2, 0))
        differences = (means - means[:, -1:]) * (totals.present > 0) / np.where(units, units, 1)
        return cls(totals.sizes, medians, differences, totals.counts)

    def without_lone_rows(self) -> Self:
        """With nothing said of a cluster that is a single row."""
        shown = self.sizes > 1
        medians, counts = np.where(shown, self.medians, np.nan), [c * shown for c in self.counts]
        return replace(self, medians=medians, differences=self.differences * shown, counts=counts)

    def typical(self, preparation: Preparation) -> list[pl.Series]:
        """Each used column's median or commonest value, by cluster and then overall."""
        columns = [
            pl.Series(a.name, map(a.shown, medians), pl.Date if a.is_date else pl.Float64)
            for a, medians in zip(preparation.numeric, self.medians, strict=True)
        ]
        for category, counts in zip(preparation.categories, self.counts, strict=True):
            commonest = [category.labels[c.argmax()] if c.any() else None for c in counts.T]
            columns.append(pl.Series(category.name, commonest, pl.String))
        order = [decision.column for decision in preparation.decisions]
        return sorted(columns, key=lambda column: order.index(column.name))

    def shares(self, category: int) -> tuple[Array, Array]:
        """Each label's share of each cluster, and how far that is from its share of the table."""
        counts = self.counts[category]
        shares = counts / np.maximum(counts.sum(0), 1)
        overall = shares[:, -1:]
        apart = (shares - overall) * counts.any(0)
        return shares, apart / np.sqrt(np.maximum(overall * (1 - overall), 0.01))

    def traits(self, preparation: Preparation, cluster: int) -> list[Trait]:
        """What sets a cluster apart, most marked first."""
        traits = []
        for j, feature in enumerate(preparation.numeric):
            difference, medians = self.differences[j, cluster], self.medians[j]
            inside, overall = feature.text(medians[cluster]), feature.text(medians[-1])
            word = feature.directions[int(difference > 0)]
            words = f"{'very ' * int(abs(difference) >= _EXTREME)}{word} {feature.name} ({inside})"
            traits.append(Trait(feature.name, float(difference), words, inside, overall))
        for c, category in enumerate(preparation.categories):
            shares, differences = self.shares(c)
            best = differences[:, cluster].argmax()
            label, (inside, overall) = category.labels[best], shares[best, [cluster, -1]]
            traits.append(
                Trait(
                    category.name,
                    float(differences[best, cluster]),
                    f"{category.name} = {label} ({percent(inside)})",
                    f"{percent(inside)} {label}",
                    f"{percent(overall)} {label}",
                )
            )
        notable = [trait for trait in traits if abs(trait.difference) >= _NOTABLE]
        return sorted(notable, key=lambda trait: -abs(trait.difference))

    def description(self, preparation: Preparation, cluster: int) -> str:
        traits = self.traits(preparation, cluster)[:_MOST_TRAITS]
        plain = "a single row" if self.sizes[cluster] == 1 else "near the middle on every column"
        return listed(trait.words for trait in traits) or plain

    @classmethod
    def from_state(cls, state: Any, k: int, n_numeric: int, n_labels: Sequence[int]) -> Self:
        tables = zip(state["counts"], n_labels, strict=True)
        return cls(
            saved_array(state["sizes"], np.int64, k + 1),
            saved_array(state["medians"], np.float64, n_numeric, k + 1),
            saved_array(state["differences"], np.float64, n_numeric, k + 1),
            [saved_array(table, np.int64, n, k + 1) for table, n in tables],
        )
