"""Batches of rows: the parts that every least-squares pass runs over.

A pass is a module-level `summarise(batch, ...)` and a `merge(summaries)`, so the batches may be
views of one array, chunks of files or partitions on other machines.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.parallel.partitions import LocalPartitions, spans
from orebody._base.parallel.threads import Job
from orebody.regression.sparse_rows import SparseRows

Summary = TypeVar("Summary")

_PIECE_CELLS = 1 << 18
_SPARSE = 0.15  # The share of cells in use below which skipping the zeros is quicker.


class Batch(NamedTuple):
    """Consecutive rows of a regression.

    `x` is a float32 or float64 matrix in any layout, or anything with a `shape` whose row slices
    have `toarray()`, such as `SparseRows`. `y` is a float64 matrix with a column for each target.
    """

    x: Any
    y: Array
    weights: Array | None = None
    first_row: int = 0
    signal: Array = Job("", 1).signal  # Unless a job lends its own, one that is never raised.

    def take(self, rows: slice | Array, first_row: int = 0) -> "Batch":
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.x[rows], self.y[rows], weights, first_row, self.signal)

    def between(self, start: int, stop: int) -> "Batch":
        return self.take(slice(start, stop), self.first_row + start)


def is_very_sparse(x: Any) -> bool:
    return isinstance(x, SparseRows) and x.nnz < _SPARSE * x.shape[0] * x.shape[1]


def split_batch(whole: Batch, job: Job, *, square: bool = True) -> LocalPartitions[Batch]:
    """Views of `whole` for the job's threads. Their boundaries depend only on the data.

    `square` says that a pass will pair every column with every other.
    """
    x, (n_rows, n_inputs) = whole.x, whole.x.shape
    width = 1 + n_inputs + whole.y.shape[1]
    row_cost = width / 2 + square * width**2 / 100
    if is_very_sparse(x):
        row_cost = min(row_cost, 10 + (x.nnz / n_rows) ** 2)
    elif not isinstance(x, np.ndarray) and n_rows * n_inputs <= _PIECE_CELLS:
        x = x.toarray()  # Once, and not in every pass.
    whole = Batch(x, whole.y, whole.weights, whole.first_row, job.signal)
    ranges = spans(n_rows, row_cost)
    # A square summary of fewer rows would cost more to hold and merge than to compute.
    least_rows = max(min(16 * width, 4096), width) if square else 1
    if square and is_very_sparse(x):
        least_rows = max(least_rows, int(16 * width**2 / row_cost))
    while len(ranges) > 1 and n_rows < least_rows * len(ranges):
        edges = [start for start, _ in ranges[::2]] + [n_rows]
        ranges = list(itertools.pairwise(edges))
    return LocalPartitions([whole.between(*rows) for rows in ranges], job, n_rows * row_cost)


def linear_predictor(x: Any, estimates: Array) -> Array:
    """`estimates[0] + x @ estimates[1:]`, in ordinary precision."""
    values = x @ estimates[1:]
    values += estimates[0]
    return values


def dense_pieces(batch: Batch) -> Iterator[Batch]:
    """`batch` itself if it is dense; otherwise its rows, made dense a few at a time."""
    if isinstance(batch.x, np.ndarray):
        yield batch
        return
    n_rows, n_columns = batch.x.shape
    step = max(_PIECE_CELLS // (n_columns + 1), 4 * n_columns)
    for start in range(0, max(n_rows, 1), step):
        piece = batch.between(start, start + step)
        yield piece._replace(x=piece.x.toarray())


def require_finite_rows(batch: Batch) -> None:
    """Refuse NaN and infinity, naming the first."""
    if isinstance(batch.x, SparseRows):
        batch.x.require_finite(batch.first_row)
    else:
        for piece in dense_pieces(batch):
            require_finite(piece.x, "X", piece.first_row)
    require_finite(batch.y, "y", batch.first_row)


def over_pieces(
    batch: Batch,
    summarise: Callable[..., Summary],
    merge: Callable[[list[Summary]], Summary],
    *args: Any,
) -> Summary:
    """The merged `summarise(piece, *args)` of a batch's dense pieces."""
    pieces = dense_pieces(batch)
    summary = summarise(next(pieces), *args)
    for piece in pieces:
        summary = merge([summary, summarise(piece, *args)])
    return summary
