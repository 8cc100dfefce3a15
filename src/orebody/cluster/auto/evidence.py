"""What a sample of the rows shows about each number of groups, gathered when first needed."""

import math
from functools import cached_property

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.parallel.threads import Job
from orebody.cluster.auto.axes import Axes, LinearMap, principal_components, tie_chances
from orebody.cluster.auto.ellipses import FEWEST_ROWS, Components, Ellipses
from orebody.cluster.auto.valleys import Cut, Valleys, fill_steps
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.kmeans.fit import kmeans

MOST_K = 100
# Thin shapes need more rows, and few columns make them cheap.
SEARCH_ROWS, FLAT_ROWS = 3000, 8000

_FLAT = 3  # In up to this many columns, a valley that is there can be seen.
_MOST_TIES = 0.4  # A flag ties in half of all pairs or more, and always has a valley.
_MOST_STRETCH = 16  # Past this ratio of spreads, columns are taken not to share a unit.
_THINNEST = 0.05  # A cloud that is this narrow for its length is a line.


class Evidence:
    def __init__(self, rows: Array, axes: Axes, seed: int, job: Job) -> None:
        self.all_rows, self.axes, self.seed, self.job = rows, axes, seed, job
        self.order = generator(seed, "searched rows").permutation(len(rows))
        drawn = rows[self.order[:SEARCH_ROWS]]
        self.informative = axes.informative(drawn)
        self.ties = tie_chances(drawn)
        self.continuous = self.informative & axes.numeric & (self.ties < _MOST_TIES)
        self.all_continuous = bool((self.continuous == self.informative).all())
        self.is_flat = self.all_continuous and self.continuous.sum() <= _FLAT
        self.rows = rows[self.order[:FLAT_ROWS]] if self.is_flat else drawn
        self.most_k = min(len(distinct_rows(self.rows, MOST_K)), len(self.rows) // FEWEST_ROWS)
        self._ellipses: dict[int, Ellipses | None] = {}
        self._cuts: dict[int, tuple[Cut, Ellipses | None]] = {}

    @cached_property
    def components(self) -> Components:
        return Components.of(self.rows, self.axes, self.ties, generator(self.seed, "components"))

    @cached_property
    def all_valleys(self) -> list[Valleys]:
        """The valleys as prepared, and in the columns' own unit if they may share one."""
        if self.continuous.sum() < 2:  # Along a line, chance alone opens wide gaps.
            return []
        rows, rng = self.rows.copy(), generator(self.seed, "valleys")
        rows[:, self.continuous] = fill_steps(rows[:, self.continuous], rng)
        projections = [principal_components(rows, self.continuous, rng)]
        widths = projections[0](rows).std(axis=0)
        if len(widths) < 2 or widths[1] < _THINNEST * widths[0]:
            return []
        spreads = (self.axes.units * rows.std(axis=0))[self.continuous]
        if self.is_flat and spreads.max() < _MOST_STRETCH * spreads.min():
            own_units = np.diag(np.nan_to_num(self.axes.units) / spreads.max())[:, self.continuous]
            projections.append(LinearMap(rows.mean(axis=0), own_units))
        return [Valleys.of(rows, projection, self.job) for projection in projections]

    @cached_property
    def shuffled(self) -> "Evidence | None":
        """The same for rows whose columns are unrelated, if there are two to relate."""
        if len(set(self.axes.columns[self.informative])) < 2:
            return None
        rows = self.axes.shuffle_columns(self.rows, generator(self.seed, "shuffled columns"))
        return Evidence(rows, self.axes, self.seed, self.job)

    def valleys(self, k: int) -> Valleys | None:
        """Those of `all_valleys` that show `k` groups best."""
        return max(self.all_valleys, key=lambda valleys: valleys.drop(k), default=None)

    def drop(self, k: int) -> float:
        valleys = self.valleys(k)
        return valleys.drop(k) if valleys else 0.0

    def cut(self, k: int) -> tuple[Cut, Ellipses | None]:
        """The `k` groups that `valleys(k)` parts, and EM from them."""
        if k not in self._cuts:
            valleys = self.valleys(k)
            assert valleys
            cut = valleys.cut(k)
            self._cuts[k] = cut, self.components.fit(cut.labels)
        return self._cuts[k]

    def kmeans_labels(self, rows: Array, k: int) -> Array:
        if len(distinct_rows(rows, k)) < k:
            return np.arange(len(rows)) % k
        return kmeans(rows, k, random_state=self.seed, n_jobs=1).labels

    def ellipses(self, k: int) -> Ellipses | None:
        """EM from k-means, or from k-means on whitened rows if that doubles the merit.

        Whitening finds thin, parallel groups. But it also finds splits that lie in one column,
        which say less than those that many columns share.
        """
        if k not in self._ellipses:
            components = self.components
            plain, whitened = self.job.map(
                lambda rows: components.fit(self.kmeans_labels(rows, k)),
                (components.rows, components.whitened),
            )
            wins = not plain or (whitened and whitened.merit > plain.merit + abs(plain.merit))
            self._ellipses[k] = whitened if wins else plain
        return self._ellipses[k]

    def merit(self, k: int) -> float:
        fit = self.ellipses(k)
        return fit.merit if fit else -math.inf
