"""Elliptical groups: a regularised Gaussian mixture on the leading principal components.

Each covariance is shrunk towards the pooled one, as in Friedman's regularised discriminant
analysis (JASA 84, 1989), so a small group borrows its shape from the others. Each row is also
blurred by the rounding of its columns, so no group gains by shrinking onto one value of a count
or a category. A step costs O(n k q²) for q components.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.auto.axes import Axes, LinearMap, principal_components
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.mixture.covariances import Gaussians, weighted_moments
from orebody.cluster.quality.silhouette import silhouette_samples
from orebody.cluster.soft import passes

FEWEST_ROWS = 3  # One or two stray rows are no group.

_PRIOR_ROWS = 5  # The pooled covariance's weight, for each component; set on the `groups` suite.
_PENALTY = 2  # Nats a parameter: twice Akaike's, which did best on the `groups` suite.
# Of a column's variance, so that a column that others nearly determine wins no group. On the
# `groups` suite 1e-6 is too little, and 3e-3 hides thin groups.
_LEAST_BLUR = 1e-3
_TOLERANCE = 2e-4  # Nats a row.
_MOST_STEPS = 60
_SILHOUETTE_ROWS = 1000


class Ellipses(NamedTuple):
    gaussians: Gaussians
    labels: Array
    gain: float  # In penalised classification log-likelihood a row, over one ellipse.
    silhouette: float

    @property
    def merit(self) -> float:
        """The gain, raised where the groups lie apart and lowered by their number.

        Real groups are never quite normal, so the gain itself rises without end. The cube root
        was set on the `groups` suite, where powers from 0.25 to 0.6 do about as well.
        """
        return self.gain * (1 + self.silhouette) / math.cbrt(len(self.gaussians.means))


@dataclass(frozen=True)
class Components:
    """Rows as the mixture sees them."""

    projection: LinearMap
    rows: Array
    blur: Array  # The covariance of a row's rounding error.

    @classmethod
    def of(cls, rows: Array, axes: Axes, ties: Array, rng: np.random.Generator) -> Self:
        projection = principal_components(rows, axes.informative(rows), rng)
        # A normal variable that is rounded until it ties with chance t errs by t of its spread.
        shares = (ties * axes.weights.max() / axes.weights) ** 2
        variances = np.maximum(shares, _LEAST_BLUR) * rows.var(axis=0)
        blur = (projection.matrix.T * variances) @ projection.matrix
        return cls(projection, projection(rows), blur)

    @property
    def whitened(self) -> Array:
        """The rows with equal spread in all directions, where thin, parallel groups stand out."""
        return self.rows / np.sqrt(self.rows.var(axis=0) + self.blur.diagonal())

    def fit(self, labels: Array) -> Ellipses | None:
        """EM from a partition; None if that leaves a group with too few rows."""
        if not (model := self._maximise_likelihood(labels)):
            return None
        labels, score = self._classify(model)
        if np.bincount(labels, minlength=len(model.means)).min() < FEWEST_ROWS:
            return None
        rows, shown = self.rows[:_SILHOUETTE_ROWS], labels[:_SILHOUETTE_ROWS]
        apart = silhouette_samples(rows, shown, n_jobs=1).mean() if np.ptp(shown) else 0
        return Ellipses(model, labels, score - self._single_score, float(apart))

    @cached_property
    def _single_score(self) -> float:
        return self._classify(self._of_partition(np.zeros(len(self.rows), int)))[1]

    def _of_partition(self, labels: Array) -> Gaussians:
        sizes = np.bincount(labels)
        groups = [self.rows[labels == group] for group in range(len(sizes))]
        means = np.array([group.mean(axis=0) for group in groups])
        offsets = [group - mean for group, mean in zip(groups, means, strict=True)]
        scatter = np.array([offset.T @ offset / len(offset) for offset in offsets])
        return self._regularised(sizes, means, scatter)

    def _maximise_likelihood(self, labels: Array) -> Gaussians | None:
        if not np.bincount(labels).all():
            return None
        model, block, before = self._of_partition(labels), RowBlock(self.rows), -np.inf
        for _ in range(_MOST_STEPS):
            sums = passes.summarise(block, model)
            if abs(sums.objective[0] - before) < _TOLERANCE * len(labels):
                break
            if sums.totals.min() < 1:
                return None
            sizes, before = sums.totals, sums.objective[0]
            model = self._regularised(sizes, *weighted_moments(sums, sizes, model))
        return model

    def _classify(self, model: Gaussians) -> tuple[Array, float]:
        """Each row's likeliest group, and the mean penalised log-likelihood of those."""
        answers = passes.answer(RowBlock(self.rows), model, memberships=True)
        n_free = self._n_free(answers.memberships.sum(axis=0))
        likelihood = (answers.scores + np.log(answers.memberships.max(axis=1))).sum()
        return answers.labels, float(likelihood - _PENALTY * n_free) / len(self.rows)

    def _own_shares(self, sizes: Array) -> Array:
        return sizes / (sizes + _PRIOR_ROWS * len(self.blur))

    def _regularised(self, sizes: Array, means: Array, scatter: Array) -> Gaussians:
        own, weights = self._own_shares(sizes)[:, None, None], sizes / sizes.sum()
        covariances = own * scatter + (1 - own) * np.tensordot(weights, scatter, 1) + self.blur
        # Blurring a row lowers its expected log-density by the same amount wherever it lies.
        losses = (np.linalg.inv(covariances) * self.blur).sum(axis=(1, 2)) / 2
        return Gaussians("full", weights * np.exp(-losses), means, covariances)

    def _n_free(self, sizes: Array) -> float:
        """The effective number of parameters, beyond the pooled covariance."""
        k, q = len(sizes), len(self.blur)
        return k * (q + 1) + q * (q + 1) / 2 * self._own_shares(sizes).sum() * (1 - 1 / k)
