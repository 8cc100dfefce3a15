"""Each cluster's medians, means and shares, in the table's own units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.text import percent
from orebody.columns.outcomes import find_positive
from orebody.workflow.segment.describe.totals import Totals
from orebody.workflow.segment.prepare.preparation import Preparation

_BY_FEATURE = ("medians", "means", "sums", "differences")
_AVERAGES = {
    "cluster": pl.Int64,
    "column": pl.String,
    "value": pl.String,
    **dict.fromkeys(("mean", "overall", "share_of_total"), pl.Float64),
}


@dataclass(frozen=True)
class Profiles:
    """Arrays have a column for each cluster, and a last one for the whole table."""

    steps: Preparation
    sizes: Array
    medians: Array  # A row per numeric feature, in its own units.
    means: Array  # Models in format 1 have NaN for these and the sums.
    sums: Array
    differences: Array  # Its coordinate's mean, as a z-score in the whole table.
    is_flag: Array  # Whether its values are all 0 or 1.
    counts: list[Array]  # For each category, a row per label.
    is_lone: Array | bool = False  # Whether a sum would give one row's value away.

    @classmethod
    def of(cls, steps: Preparation, totals: Totals, medians: Array) -> Self:
        n = np.maximum(totals.present, 1)
        shifts = totals.shifts / n
        units = np.sqrt(np.maximum(totals.squares / n - shifts**2, 0)[:, -1:])
        differences = (shifts - shifts[:, -1:]) * (totals.present > 0) / np.where(units, units, 1)
        sums = np.where(np.isnan(medians), np.nan, totals.sums)  # These would be one row's value.
        is_flag, is_lone = totals.not_binary[:, -1] == 0, totals.non_zero == 1
        has_lone = np.array([feature.has_lone_value for feature in steps.numeric], bool)
        is_lone |= has_lone[:, None] & ~np.isclose(sums / n, medians, equal_nan=True)
        sizes, counts = totals.sizes, totals.counts
        return cls(steps, sizes, medians, sums / n, sums, differences, is_flag, counts, is_lone)

    @property
    def k(self) -> int:
        return len(self.sizes) - 1

    @property
    def n_noise(self) -> int:
        return int(self.sizes[-1] - self.sizes[:-1].sum())

    @cached_property
    def marks(self) -> Array:
        """A row for each numeric feature, then each category: how it marks each cluster."""
        of_labels = (self.shares(c)[1].max(0) for c in range(len(self.counts)))
        return np.vstack([np.abs(self.differences), *of_labels])

    def without_lone_rows(self) -> Self:
        """With nothing said of a cluster that is a single row, and two digits of a lone value."""
        shown, sums = self.sizes > 1, self.sums.copy()
        lone = np.broadcast_to(self.is_lone, sums.shape)
        sums[lone] = [float(f"{value:.2g}") for value in sums[lone]]
        # Or the whole table's sum, less the others, would give the value back.
        sums[:, -1] = self.sums[:, -1] + np.nansum((sums - self.sums)[:, :-1], axis=1)
        means = self.means * (sums / np.where(self.sums, self.sums, 1))
        medians, means, sums = (np.where(shown, a, np.nan) for a in (self.medians, means, sums))
        differences, counts = self.differences * shown, [c * shown for c in self.counts]
        return replace(
            self, medians=medians, means=means, sums=sums, differences=differences, counts=counts
        )

    def shares(self, category: int) -> tuple[Array, Array]:
        """Each label's share of each cluster, and how far that is from its share of the table."""
        counts = self.counts[category]
        shares = counts / np.where(counts.any(0), counts.sum(0), np.nan)
        overall = shares[:, -1:]
        spreads = np.sqrt(np.maximum(overall * (1 - overall), 0.01))
        return shares, np.nan_to_num((shares - overall) / spreads)

    def statistic(self, j: int, clusters: list[int]) -> str:
        """What best tells some clusters apart on a numeric feature: its share, mean or median."""
        medians = self.medians[j]
        if np.isnan(self.means[j, -1]) or self.steps.numeric[j].role != "number":
            return "median"
        if self.is_flag[j]:
            return "share"
        tells = (medians[clusters] - medians[-1]) * self.differences[j, clusters] > 0
        return "median" if tells.any() and medians[[*clusters, -1]].all() else "mean"

    def text(self, j: int, cluster: int, statistic: str, digits: int = 4) -> str:
        feature, mean = self.steps.numeric[j], self.means[j, cluster]
        if statistic == "median":
            return feature.text(self.medians[j, cluster], digits)
        return percent(mean) if statistic == "share" and mean >= 0 else feature.text(mean, 3)

    def typical(self) -> list[pl.Series]:
        """Each column's median or commonest value, by cluster and then overall."""
        columns = []
        for feature, medians in zip(self.steps.numeric, self.medians, strict=True):
            dtype = pl.Date if feature.is_date else pl.String if feature.levels else pl.Float64
            columns.append(pl.Series(feature.name, map(feature.shown, medians), dtype))
        for category, counts in zip(self.steps.categories, self.counts, strict=True):
            commonest = [category.levels[c.argmax()] if c.any() else None for c in counts.T]
            columns.append(pl.Series(category.name, commonest, pl.String))
        order = {decision.column: place for place, decision in enumerate(self.steps.decisions)}
        return sorted(columns, key=lambda column: order[column.name])

    def event(self, c: int) -> int:
        """The label whose rate tells all, of a category that has two."""
        category, counts = self.steps.categories[c], self.counts[c][:, -1].tolist()
        return find_positive(category.name, category.levels, counts, None)

    def telling(self) -> list[pl.Series]:
        """`typical`, but with a mean or a rate where a median or commonest value says little."""
        better, clusters = {}, [*range(self.k)]
        for j, feature in enumerate(self.steps.numeric):
            if (statistic := self.statistic(j, clusters)) != "median":
                better[feature.name] = f"{feature.name} ({statistic})", self.means[j]
        for c, category in enumerate(self.steps.categories):
            if len(category.levels) == 2:
                title = f"{category.name} = {category.levels[self.event(c)]} (share)"
                better[category.name] = title, self.shares(c)[0][self.event(c)]
        return [
            pl.Series(*better[column.name], nan_to_null=True) if column.name in better else column
            for column in self.typical()
        ]

    def averages(self) -> pl.DataFrame:
        """Each number's mean and each value's share, by cluster."""
        lines: list[tuple[str, str | None, Array, Array]] = [
            (f.name, None, f.as_given(means), sums if f.role == "number" else sums * np.nan)
            for f, means, sums in zip(self.steps.numeric, self.means, self.sums, strict=True)
            if not f.is_date
        ]
        for c, category in enumerate(self.steps.categories):
            each = zip(category.levels, self.shares(c)[0], self.counts[c], strict=True)
            lines += [(category.name, *own) for own in each]
        rows = [
            (cluster, name, label, means[cluster], means[-1], sums[cluster] / (sums[-1] or np.nan))
            for cluster in range(self.k)
            for name, label, means, sums in lines
        ]
        return pl.DataFrame(rows, _AVERAGES, orient="row").fill_nan(None)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sizes", "is_flag", "counts", *_BY_FEATURE)}

    @classmethod
    def from_state(cls, state: Any, steps: Preparation, k: int) -> Self:
        tables, n_numeric = zip(state["counts"], steps.categories, strict=True), len(steps.numeric)
        return cls(
            steps,
            saved_array(state["sizes"], np.int64, k + 1),
            is_flag=saved_array(state["is_flag"], bool, n_numeric),
            counts=[saved_array(table, np.int64, len(c.levels), k + 1) for table, c in tables],
            **{
                name: saved_array(state[name], np.float64, n_numeric, k + 1) for name in _BY_FEATURE
            },
        )
