"""What each cluster is like, in the table's own units and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.text import listed, percent
from orebody._base.threads import Job
from orebody.workflow.segments.features import Cells
from orebody.workflow.segments.preparation import Preparation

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


def _median(values: Array) -> float:
    present = values[~np.isnan(values)]
    return float(np.median(present, overwrite_input=True)) if len(present) else np.nan


@dataclass(frozen=True)
class Profiles:
    """Arrays have a column for each cluster, and a last one for the whole table."""

    sizes: Array
    medians: Array  # A row per amount, in its own units.
    differences: Array  # A row per amount: standard deviations between its mean and the table's.
    counts: list[Array]  # For each category, a row per label.

    @classmethod
    def learn(
        cls, preparation: Preparation, cells: Cells, members: Sequence[Array], job: Job
    ) -> Self:
        """Profile the clusters whose row numbers are `members`."""
        groups: list[Array | slice] = [*members, slice(None)]

        def of_amount(j: int) -> tuple[list[float], Array]:
            amount = preparation.amounts[j]
            seen = (cells.tamed[j].clip(amount.low, amount.high) - amount.centre) * amount.factor
            present = ~np.isnan(seen)
            mean, unit = seen.mean(where=present), seen.std(where=present)
            shifts = np.where(present, seen - mean, 0.0) / (unit or 1.0)
            means = [shifts[rows].sum() / max(present[rows].sum(), 1) for rows in groups]
            return [_median(cells.amounts[j][rows]) for rows in groups], np.array(means)

        def of_category(c: int) -> Array:
            n = len(preparation.categories[c].labels) + 2
            return np.transpose([np.bincount(cells.codes[c][r] + 2, None, n)[2:] for r in groups])

        found = job.map(of_amount, range(len(cells.amounts)), 30 * cells.amounts.size)
        medians, differences = np.reshape(found, (-1, 2, len(groups))).transpose(1, 0, 2)
        counts = job.map(of_category, range(len(cells.codes)), 10 * cells.codes.size)
        return cls(np.array([*map(len, members), cells.n_rows]), medians, differences, counts)

    def typical(self, preparation: Preparation) -> list[pl.Series]:
        """Each used column's median or commonest value, by cluster and then overall."""
        columns = [
            pl.Series(a.name, map(a.shown, medians), pl.Date if a.is_date else pl.Float64)
            for a, medians in zip(preparation.amounts, self.medians, strict=True)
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
        return shares, (shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 0.01))

    def traits(self, preparation: Preparation, cluster: int) -> list[Trait]:
        """What sets a cluster apart, most marked first."""
        traits = []
        for j, amount in enumerate(preparation.amounts):
            difference, medians = self.differences[j, cluster], self.medians[j]
            inside, overall = amount.text(medians[cluster]), amount.text(medians[-1])
            word = (("low", "high"), ("early", "late"))[amount.is_date][int(difference > 0)]
            words = f"{'very ' * int(abs(difference) >= _EXTREME)}{word} {amount.name} ({inside})"
            traits.append(Trait(amount.name, float(difference), words, inside, overall))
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
        return listed(trait.words for trait in traits) or "near the middle on every column"

    @classmethod
    def from_state(cls, state: Any, k: int, n_amounts: int, n_labels: Sequence[int]) -> Self:
        tables = zip(state["counts"], n_labels, strict=True)
        return cls(
            saved_array(state["sizes"], np.int64, k + 1),
            saved_array(state["medians"], np.float64, n_amounts, k + 1),
            saved_array(state["differences"], np.float64, n_amounts, k + 1),
            [saved_array(table, np.int64, n, k + 1) for table, n in tables],
        )
