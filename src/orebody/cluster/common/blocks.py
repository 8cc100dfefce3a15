"""Rows in blocks, which is how k-means, fuzzy c-means and mixtures see data of any size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, as_matrix, kernel_array, require_finite
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import LocalPartitions, Partitions, spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.distinct import distinct_rows, require_distinct_rows
from orebody.cluster.common.numbering import first_rows
from orebody.distance.duplicates import first_copies

SAMPLE_ROWS = 20_000

_PROBED_ROWS = 256
_MOST_WIDTHS = 10


class RowBlock(NamedTuple):
    """Consecutive rows: a C-ordered float matrix, or for k-means a CSR matrix."""

    rows: Any
    weights: Array | None = None
    signal: Array = Job("", 1).signal  # The default is never raised.
    first_row: int = 0
    lengths: Array | None = None  # For k-means: each dense row is to be divided by its own.

    @property
    def n_rows(self) -> int:
        return int(self.rows.shape[0])

    @property
    def span(self) -> slice:
        """Where its rows lie in the whole."""
        return slice(self.first_row, self.first_row + self.n_rows)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.rows, np.ndarray)

    def rows_at(self, chosen: Array | None = None) -> Any:
        """The values that the chosen rows, or all, stand for."""
        rows = self.rows
        if chosen is not None:  # NumPy's `take` is twice as fast as indexing.
            rows = rows.take(chosen, axis=0) if self.is_dense else rows[chosen]
        if self.lengths is None:
            return rows
        return rows / (self.lengths if chosen is None else self.lengths[chosen])[:, None]

    def take(self, chosen: Array) -> "RowBlock":
        """Some of the rows, less those that weigh nothing."""
        if self.weights is None:
            return RowBlock(self.rows_at(chosen))
        chosen = chosen[self.weights[chosen] > 0]
        return RowBlock(self.rows_at(chosen), self.weights[chosen])


def add_arrays(arrays: Sequence[Array]) -> Array:
    """The sum of the blocks' summaries, in order, so that it does not depend on threads."""
    total = arrays[0].copy()
    for array in arrays[1:]:
        total += array
    return total


def dense(rows: Any) -> Array:
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), np.float64)


def _view(rows: Any, start: int, stop: int) -> Any:
    if rows is None or (start, stop) == (0, rows.shape[0]):
        return rows
    if isinstance(rows, np.ndarray):
        return rows[start:stop]
    # SciPy copies the entries of a slice, and any views that its constructor is given.
    view, offsets = type(rows)((stop - start, rows.shape[1])), rows.indptr[start : stop + 1]
    entries = slice(offsets[0], offsets[-1])
    view.indptr, view.indices = offsets - offsets[0], rows.indices[entries]
    view.data = rows.data[entries]
    return view


def cut_into_blocks(
    whole: RowBlock, job: Job, row_cost: float, multiple: int
) -> LocalPartitions[RowBlock]:
    """Views of `whole` for a job's threads. `spans` describes the other arguments."""
    rows, weights, lengths = whole.rows, whole.weights, whole.lengths
    blocks = [
        RowBlock(
            _view(rows, *span), _view(weights, *span), job.signal, span[0], _view(lengths, *span)
        )
        for span in spans(whole.n_rows, row_cost, multiple)
    ]
    return LocalPartitions(blocks, job, whole.n_rows * row_cost)


def concatenate_blocks(blocks: list[RowBlock]) -> RowBlock:
    if len(blocks) == 1:
        return RowBlock(blocks[0].rows, blocks[0].weights)
    if blocks[0].is_dense:
        rows = np.concatenate([block.rows for block in blocks])
    else:
        from scipy import sparse

        rows = sparse.vstack([block.rows for block in blocks], format="csr")
    weights = [block.weights for block in blocks if block.weights is not None]
    return RowBlock(rows, np.concatenate(weights) if weights else None)


def _draw_rows(block: RowBlock, wanted: Array, n_distinct: int) -> RowBlock:
    """The block's share of the rows `wanted`; with `n_distinct`, that many distinct rows too."""
    first, stop = wanted.searchsorted([block.first_row, block.first_row + block.n_rows])
    if stop - first == block.n_rows and block.weights is None:
        return RowBlock(block.rows_at())
    own = wanted[first:stop] - block.first_row
    if n_distinct and block.n_rows:
        distinct = distinct_rows(block.rows_at(), n_distinct, block.weights)
        own = np.union1d(own, distinct).astype(int)
    return block.take(own)


def draw_sample(
    blocks: Partitions[RowBlock], n_rows: int, size: int, k: int, rng: np.random.Generator
) -> RowBlock:
    """About `size` random rows, at least `k` of them distinct, however the blocks are cut."""
    wanted = np.arange(n_rows) if n_rows <= size else np.sort(rng.choice(n_rows, size, False))
    drawn = concatenate_blocks(blocks.collect(_draw_rows, wanted, 0))
    if not drawn.n_rows or len(distinct_rows(drawn.rows, k)) < k:  # Nearly all are copies of a few.
        drawn = concatenate_blocks(blocks.collect(_draw_rows, wanted, k))
        require_distinct_rows(drawn.rows, k)
    return drawn


def merge_copies(block: RowBlock) -> RowBlock:
    """A small, dense sample with equal rows merged into one of their summed weight."""
    firsts = first_copies(kernel_array(block.rows, np.float64))
    weights = np.bincount(firsts, block.weights, block.n_rows).astype(np.float64)
    return RowBlock(block.rows[weights > 0], weights[weights > 0])


def random_rows(block: RowBlock, k: int, rng: np.random.Generator) -> Array:
    """The positions of `k` distinct rows, each as likely as its weight."""
    waits = rng.exponential(size=block.n_rows)
    order = np.argsort(waits if block.weights is None else waits / block.weights)
    found = distinct_rows(block.rows[order[: 2 * k]], k)  # Nearly always enough, and spares a copy.
    return order[found if len(found) == k else distinct_rows(block.rows[order], k)]


def robust_variances(variances: Array, rows: Array) -> Array:
    """Columns' variances, reduced where an outlier or an empty range causes nearly all of one.

    A column's width is its median step between distinct values, times their number. That is about
    three deviations of a normal column, so an ordinary variance is left as it is.
    """
    probed = np.sort(rows[:: len(rows) // _PROBED_ROWS + 1].T.astype(np.float64), axis=1)
    if probed.shape[1] < 2:
        return variances
    steps = np.sort(probed[:, 1:] - probed[:, :-1], axis=1)
    counts = (steps > 0).sum(1)
    widths = steps[np.arange(len(steps)), -1 - counts // 2 * (counts > 1)] * counts
    inflated = (counts > 0) & (variances > (_MOST_WIDTHS * widths) ** 2)
    return np.where(inflated, np.maximum((widths / 3) ** 2, variances * 1e-24), variances)


def given_centres(name: str, value: Any, n_columns: int, k: int | None = None) -> Array:
    """A checked copy of a user's centres: `k` of them, or any number."""
    centres = as_matrix(value, name, keep_float32=False).copy()
    k = k or len(centres)
    if centres.shape != (k, n_columns):
        raise InputError(f"{name} has shape {centres.shape}, but needs ({k}, {n_columns}).")
    require_finite(centres, name)
    return centres


def given_weights(name: str, value: Any, k: int) -> Array:
    """A user's weights for `k` components."""
    [weights] = given_centres(name, [value], k)
    if weights.min() <= 0 or abs(weights.sum() - 1) > 1e-6:
        raise InputError(f"{name} must be above 0, and sum to 1.")
    return weights


def cluster_sizes(block: RowBlock, labels: Array, k: int) -> tuple[Array, Array]:
    """The weight of the block's rows in each cluster, and the first that weighs anything."""
    first = first_rows(labels if block.weights is None else np.where(block.weights, labels, -1), k)
    first = np.where(first < len(labels), first + block.first_row, np.inf)
    return np.bincount(labels, block.weights, k), first


def order_by_size(found: list[tuple[Array, Array]]) -> Array:
    """From each block's `cluster_sizes`, the clusters from largest down, ties by first row."""
    sizes, first = zip(*found, strict=True)
    return np.lexsort((np.min(first, axis=0), -np.sum(sizes, axis=0)))
