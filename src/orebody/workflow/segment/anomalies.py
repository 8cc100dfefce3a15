"""Which rows are far from their cluster, by that cluster's own spread.

A row's score is the root of its summed squared z-scores within the cluster, with each category
adding twice the log of how much rarer its value is there than the commonest. Every used column
counts in full and nothing is capped, so a wild value shows even where clustering played it down.
Dates in later files are later, so a date is too late only past a horizon.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.prepare.skew import resolution
from orebody.workflow.segment.profiles import median

_SAMPLE_ROWS = 10_000
_ORDINARY_SHARE = 0.995
_NORMAL_QUANTILE = 3.09  # One normal row in a thousand lies past the least limit.
_GROSS = 2.0  # Rows this many times past the limit are not ordinary, however many there are.
_TOO_FEW_TO_JUDGE = 8
_MOST_CAUSES = 3
_DAYS_AHEAD = 2 * 366


def _middle_and_spread(values: Array) -> tuple[float, float]:
    """The median, and a standard deviation about it that strays do not inflate."""
    if np.isnan(middle := median(values)):
        return np.nan, 0.0
    values = values[~np.isnan(values)]
    apart = np.sort(np.abs(values - middle))
    # Where most rows share one value, as with refunds of zero, the others are not strays.
    if apart[len(apart) // 2] > 0:
        apart = apart[apart <= 4 * apart[int(0.9 * (len(apart) - 1))]]
    if not apart[-1]:
        return middle, 0.0
    spread = apart[-1] * np.sqrt(((apart / apart[-1]) ** 2).sum() / len(apart))
    return middle, spread * (1 + 4 / len(values))


def _limit(scores: Array, n_columns: int) -> float:
    ninth = 2 / (9 * n_columns)  # Wilson and Hilferty's approximation to chi-squared.
    limit = np.sqrt(n_columns * (1 - ninth + _NORMAL_QUANTILE * np.sqrt(ninth)) ** 3)
    if len(scores):
        scores = np.sort(scores)
        low, high = (scores[int(share * (len(scores) - 1))] for share in (0.25, 0.75))
        limit = max(limit, high + (1.5 + 30 / len(scores)) * (high - low))
        limit = max(limit, np.quantile(scores[scores <= _GROSS * limit], _ORDINARY_SHARE))
    return float(limit)


@dataclass(frozen=True)
class Spreads:
    """What is ordinary in each cluster. Arrays have a column for each cluster."""

    middles: Array  # A row per numeric feature.
    spreads: Array
    surprises: list[Array]  # For each category, a row per label, then one for UNSEEN and MISSING.
    limits: Array
    horizons: Array  # For each numeric feature: up to this, no value is too high.

    @classmethod
    def learn(cls, steps: Preparation, cells: Cells, rows_of: Sequence[Array]) -> Self:
        """Measure each cluster from a sample of its rows."""
        members = [cells.take(rows[:: -(-len(rows) // _SAMPLE_ROWS) or 1]) for rows in rows_of]
        is_date = [feature.is_date and feature.asinh_scale is None for feature in steps.numeric]
        n_labels = [len(category.labels) for category in steps.categories]
        n_numeric, k = len(members[0].transformed), len(members)
        middles, spreads = np.empty((2, n_numeric, k))
        sizes = np.array([own.n_rows for own in members])
        horizons = np.full(n_numeric, -np.inf)
        for j in range(n_numeric):
            columns = [own.transformed[j][~np.isnan(own.transformed[j])] for own in members]
            middles[j], spreads[j] = np.transpose(
                [_middle_and_spread(m.transformed[j]) for m in members]
            )
            usual = (spreads[j] * sizes).sum() / sizes.sum()
            few = np.array([len(column) < _TOO_FEW_TO_JUDGE for column in columns])
            spreads[j, few] = np.maximum(spreads[j, few], usual)
            ordered = np.sort(np.concatenate(columns))
            spreads[j] = np.maximum(spreads[j], resolution(ordered) / 3 or 1.0)
            if is_date[j] and len(ordered):
                horizons[j] = ordered[int(0.99 * (len(ordered) - 1))] + _DAYS_AHEAD
        surprises = []
        for c, n in enumerate(n_labels):
            counts = [np.bincount(m.codes[c][m.codes[c] >= 0], minlength=n + 1) for m in members]
            smoothed = np.transpose(counts) + 0.5
            surprises.append(np.vstack([2 * np.log(smoothed.max(0) / smoothed), np.zeros(k)]))
        unlimited = cls(middles, spreads, surprises, np.ones(k), horizons)
        together = Cells(*map(np.hstack, zip(*members, strict=True)))
        scores = unlimited.scores(together, np.repeat(np.arange(k), sizes), n_jobs=1)
        n_columns = n_numeric + len(n_labels)
        limits = [_limit(own, n_columns) for own in np.split(scores, sizes.cumsum()[:-1])]
        return cls(middles, spreads, surprises, np.array(limits), horizons)

    def _terms(self, cells: Cells, rows: slice | Array, clusters: Array) -> Iterator[Array]:
        """Each column's part in the squared scores of `rows`; a missing value has none."""
        for j, values in enumerate(cells.transformed):
            apart = values[rows] - self.middles[j].take(clusters)
            if self.horizons[j] > -np.inf:
                apart = np.where(values[rows] > self.horizons[j], apart, np.minimum(apart, 0))
            with np.errstate(over="ignore"):
                term = (apart / self.spreads[j].take(clusters)) ** 2
            yield np.fmax(term, 0.0)
        for codes, surprises in zip(cells.codes, self.surprises, strict=True):
            yield surprises[codes[rows], clusters]

    def scores(self, cells: Cells, clusters: Array, n_jobs: int | None = None) -> Array:
        """Each row's score as a multiple of its cluster's limit: above 1 is an anomaly.

        Noise belongs to no cluster, so it is judged by the one that it fits best.
        """

        def against(rows: slice | Array, chosen: Array) -> Array:
            return np.sqrt(sum(self._terms(cells, rows, chosen))) / self.limits.take(chosen)

        def score(span: tuple[int, int]) -> Array:
            rows = slice(*span)
            return against(rows, clusters[rows].astype(np.intp))

        row_cost = 5 * (len(cells.transformed) + len(cells.codes))
        with Job("Checking for anomalies", n_jobs) as job:
            parts = job.map(score, spans(cells.n_rows, row_cost), cells.n_rows * row_cost)
        scores, noise = np.concatenate(parts), np.flatnonzero(clusters < 0)
        scores[noise] = np.inf
        for cluster in range(len(self.limits) if len(noise) else 0):
            scores[noise] = np.minimum(scores[noise], against(noise, np.full(len(noise), cluster)))
        return scores

    def causes(self, cells: Cells, rows: Array, clusters: Array) -> list[list[tuple[int, int]]]:
        """For each of `rows`, the columns most to blame, each with the side that it errs on."""
        if (noise := clusters < 0).any():
            odd, k = cells.take(rows[noise]), len(self.limits)
            fits = [self.scores(odd, np.full(odd.n_rows, cluster)) for cluster in range(k)]
            clusters = clusters.copy()
            clusters[noise] = np.argmin(fits, axis=0)
        terms = np.transpose(list(self._terms(cells, rows, clusters)))
        sides = np.zeros(terms.shape, int)
        above = cells.transformed[:, rows] > self.middles[:, clusters]
        sides[:, : len(cells.transformed)] = np.where(above, 1, -1).T
        worst = np.argsort(-terms, axis=1, kind="stable")[:, :_MOST_CAUSES]
        ranked = np.take_along_axis(terms, worst, axis=1)
        blamed = (ranked >= ranked[:, :1] / 3).tolist()
        sided = np.take_along_axis(sides, worst, axis=1).tolist()
        return [
            [(column, side) for column, side, keep in zip(*row, strict=True) if keep]
            for row in zip(worst.tolist(), sided, blamed, strict=True)
        ]

    @classmethod
    def from_state(cls, state: Any, k: int, n_numeric: int, n_labels: Sequence[int]) -> Self:
        tables = zip(state["surprises"], n_labels, strict=True)
        return cls(
            saved_array(state["middles"], np.float64, n_numeric, k),
            saved_array(state["spreads"], np.float64, n_numeric, k),
            [saved_array(table, np.float64, n + 2, k) for table, n in tables],
            saved_array(state["limits"], np.float64, k),
            saved_array(state["horizons"], np.float64, n_numeric),
        )
