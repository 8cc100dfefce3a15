"""Which rows are far from their cluster, by that cluster's own spread.

A row's score is the root of its summed squared z-scores within the cluster, with each category
adding twice the log of how much rarer its value is there than the commonest. Every used column
counts in full and nothing is capped, so a wild value shows even where clustering played it down.
Dates in later files are later, so a date is too late only past a horizon.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.workflow.segment.prepare.features import Cells, medians
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.prepare.skew import resolution

_ORDINARY_SHARE = 0.995
_NORMAL_QUANTILE = 3.09  # One normal row in a thousand lies past the least limit.
_GROSS = 2.0  # Rows this many times past the limit are not ordinary, however many there are.
_TOO_FEW_TO_JUDGE = 8
_DAYS_AHEAD = 2 * 366


def _middles_and_spreads(values: Array) -> tuple[Array, Array, Array]:
    """Each row's median, a standard deviation about it that strays do not inflate, and count."""
    middles, each = medians(values), np.arange(len(values))
    n = np.count_nonzero(values == values, axis=1)
    if not values.shape[1]:
        return middles, np.zeros(len(values)), n
    apart = np.sort(np.abs(values - middles[:, None]), axis=1)
    # Where most rows share one value, as with refunds of zero, the others are not strays.
    reach = np.where(apart[each, n // 2] > 0, 4 * apart[each, (0.9 * (n - 1)).astype(int)], np.inf)
    kept = apart <= reach[:, None]
    apart = np.where(kept, apart, 0)
    largest = apart.max(1)
    shares = apart / np.where(largest, largest, 1)[:, None]  # Their squares cannot overflow.
    spreads = largest * np.sqrt(np.einsum("ij,ij->i", shares, shares) / kept.sum(1).clip(1))
    return middles, spreads * (1 + 4 / n.clip(1)), n


def _normal_limit(n_columns: int) -> float:
    ninth = 2 / (9 * n_columns)  # Wilson and Hilferty's approximation to chi-squared.
    return float(np.sqrt(n_columns * (1 - ninth + _NORMAL_QUANTILE * np.sqrt(ninth)) ** 3))


def ordinary_limit(scores: Array, limit: float) -> float:
    """The score, `limit` at least, past which a row is unlike those that have these `scores`."""
    if len(scores):
        scores = np.sort(scores)
        low, high = (scores[int(share * (len(scores) - 1))] for share in (0.25, 0.75))
        limit = max(limit, high + (1.5 + 30 / len(scores)) * (high - low))
        limit = max(limit, np.quantile(scores[scores <= _GROSS * limit], _ORDINARY_SHARE))
    return float(limit)


@dataclass(frozen=True)
class Spreads:
    """What is ordinary in each cluster. Arrays have a column for each cluster."""

    middles: Array  # A row per continuous coordinate.
    spreads: Array
    surprises: list[Array]  # For each category, a row per label, then one for UNSEEN and MISSING.
    limits: Array
    horizons: Array  # For each such coordinate: up to this, no value is too high.

    @classmethod
    def learn(cls, steps: Preparation, members: Sequence[Cells]) -> Self:
        """Measure each cluster from a sample of its rows."""
        dates = [j for j in steps.dates if steps.numeric[j].asinh_scale is None]
        n_labels = [len(category.levels) for category in steps.categories]
        n_numeric, k = len(members[0].transformed), len(members)
        measured = (_middles_and_spreads(own.transformed) for own in members)
        middles, spreads, n_present = map(np.column_stack, zip(*measured, strict=True))
        sizes = np.array([own.n_rows for own in members])
        usual = (spreads @ sizes / sizes.sum())[:, None]
        spreads = np.where(n_present < _TOO_FEW_TO_JUDGE, np.maximum(spreads, usual), spreads)
        together = Cells(*map(np.hstack, zip(*members, strict=True)))
        horizons = np.full(n_numeric, -np.inf)
        for j, values in enumerate(together.transformed):
            ordered = np.sort(values[~np.isnan(values)])
            spreads[j] = np.maximum(spreads[j], resolution(ordered) / 3 or 1.0)
            if j in dates and len(ordered):
                horizons[j] = ordered[int(0.99 * (len(ordered) - 1))] + _DAYS_AHEAD
        surprises = []
        for c, n in enumerate(n_labels):
            counts = [np.bincount(m.codes[c][m.codes[c] >= 0], minlength=n + 1) for m in members]
            smoothed = np.transpose(counts) + 0.5
            surprises.append(np.vstack([2 * np.log(smoothed.max(0) / smoothed), np.zeros(k)]))
        unlimited = cls(middles, spreads, surprises, np.ones(k), horizons)
        scores = unlimited.scores(together, np.repeat(np.arange(k), sizes), n_jobs=1)
        least = _normal_limit(n_numeric + len(n_labels))
        limits = [ordinary_limit(own, least) for own in np.split(scores, sizes.cumsum()[:-1])]
        return cls(middles, spreads, surprises, np.array(limits), horizons)

    def terms(self, cells: Cells, rows: slice, clusters: Array) -> Array:
        """A row for each column: its part in the squared scores. A missing value has none."""
        values, n = cells.transformed[:, rows], len(cells.transformed)
        terms = np.empty((n + len(cells.codes), len(clusters)))
        apart = np.subtract(values, self.middles.take(clusters, axis=1), out=terms[:n])
        for j in np.flatnonzero(self.horizons > -np.inf):
            apart[j] = np.where(values[j] > self.horizons[j], apart[j], np.minimum(apart[j], 0))
        with np.errstate(over="ignore"):
            apart /= self.spreads.take(clusters, axis=1)
            np.fmax(np.square(apart, out=apart), 0.0, out=apart)
        for c, surprises in enumerate(self.surprises):
            terms[n + c] = surprises[cells.codes[c, rows], clusters]
        return terms

    def scores(self, cells: Cells, clusters: Array, n_jobs: int | None = None) -> Array:
        """Each row's score as a multiple of its cluster's limit."""

        def score(span: tuple[int, int]) -> Array:
            own = clusters[rows := slice(*span)].astype(np.intp)
            return np.sqrt(sum(self.terms(cells, rows, own))) / self.limits.take(own)

        row_cost = 5 * (len(cells.transformed) + len(cells.codes))
        with Job("Checking for anomalies", n_jobs) as job:
            parts = job.map(score, spans(cells.n_rows, row_cost), cells.n_rows * row_cost)
        return np.concatenate(parts)

    @classmethod
    def from_state(cls, state: Any, steps: Preparation, k: int) -> Self:
        tables = zip(state["surprises"], steps.categories, strict=True)
        n_numeric = steps.n_continuous
        return cls(
            saved_array(state["middles"], np.float64, n_numeric, k),
            saved_array(state["spreads"], np.float64, n_numeric, k),
            [saved_array(table, np.float64, len(c.levels) + 2, k) for table, c in tables],
            saved_array(state["limits"], np.float64, k),
            saved_array(state["horizons"], np.float64, n_numeric),
        )
