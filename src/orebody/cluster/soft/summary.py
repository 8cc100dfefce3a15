"""The rows' moments, and a seeded sample from which centres start or restart."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import SAMPLE_ROWS, RowBlock, draw_sample, random_rows
from orebody.cluster.kmeans.fit import kmeans

_WIDEST = 1e280


class DataSummary(NamedTuple):
    n_rows: int
    weight: float
    variances: Array  # Of each column; exactly 0 for a constant one.
    sample: Array
    sample_weights: Array | None
    n_jobs: int

    def start(self, init: str, k: int, units: Array, rng: np.random.Generator) -> Array:
        """k distinct centres: random rows, or those of k-means with columns divided by `units`."""
        if init == "random":
            return self.sample[random_rows(RowBlock(self.sample, self.sample_weights), k, rng)]
        origin, seed = self.sample[0], int(rng.integers(2**31))
        scaled = (self.sample - origin) / units
        weights = self.sample_weights
        fit = kmeans(scaled, k, sample_weight=weights, n_jobs=self.n_jobs, random_state=seed)
        return fit.centres * units + origin

    def relocate_empty(self, centres: Array, empty: Array, units: Array) -> Array:
        """`centres`, with each `empty` one moved to the sampled row farthest from all others."""
        centres, nearest = centres.copy(), np.full(len(self.sample), np.inf)
        for cluster in np.argsort(empty, kind="stable"):
            if empty[cluster]:
                centres[cluster] = self.sample[nearest.argmax()]
            apart = (self.sample - centres[cluster]) / units
            nearest = np.minimum(nearest, np.einsum("ij,ij->i", apart, apart))
        return centres


def _moments(block: RowBlock) -> tuple[int, float, Array, Array]:
    """Rows, weight, mean and centred sum of squares."""
    rows, n = block.rows, len(block.rows)
    weights = np.ones(n) if block.weights is None else block.weights
    if not (weight := weights.sum()):
        require_finite(rows, first_row=block.first_row)
        return n, 0.0, np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    origin = rows[weights.argmax()].astype(np.float64)
    with np.errstate(all="ignore"):
        apart = rows - origin
        shift = np.einsum("i,ij->j", weights, apart) / weight
        apart -= shift
        squares = np.einsum("i,ij->j", weights, np.square(apart, out=apart))
    if not np.isfinite(squares).all():
        require_finite(rows, first_row=block.first_row)
    return n, weight, origin + shift, squares


def summarise_data(
    blocks: Partitions[RowBlock], k: int, rng: np.random.Generator, job: Job
) -> DataSummary:
    """Summarise the rows, and refuse data that cannot fill `k` clusters."""
    counts, weights, means, squares = map(np.array, zip(*blocks.collect(_moments), strict=True))
    n, weight = int(counts.sum()), float(weights.sum())
    with np.errstate(all="ignore"):
        shifts = means - means[weights.argmax()]
        shifts -= weights @ shifts / weight
        variances = (squares.sum(0) + weights @ shifts**2) / weight
    if not (variances < _WIDEST).all():
        raise InputError("X holds values too large to square; divide it by a constant.")
    drawn = draw_sample(blocks, n, max(SAMPLE_ROWS, 50 * k), k, rng)
    if n == 1:
        raise InputError("X has only 1 sample; it needs more rows.")
    if k > 1 and variances.max() < 1 / _WIDEST:
        raise InputError("The rows of X differ too little to square; multiply it by a constant.")
    rows = drawn.rows.astype(np.float64)
    return DataSummary(n, weight, variances, rows, drawn.weights, job.threads)
