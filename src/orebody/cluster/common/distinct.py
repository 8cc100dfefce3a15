"""Distinct rows, and the refusal to make more clusters than there are of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted

_LARGEST_BLOCK = 1 << 20  # Cells.


def _keys(block: Any) -> Iterable[bytes]:
    """Bytes that are equal exactly when the rows are. Adding zero turns -0.0 into 0.0."""
    if isinstance(block, np.ndarray):
        dense = np.ascontiguousarray(block + 0)
        return dense.view(f"V{dense.shape[1] * dense.itemsize}").ravel().tolist()
    block.sum_duplicates()
    block.eliminate_zeros()
    return (
        block.indices[start:stop].astype(np.int64).tobytes() + block.data[start:stop].tobytes()
        for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True)
    )


def distinct_rows(x: Any, enough: int, weights: Array | None = None) -> list[int]:
    """The first occurrences of up to `enough` distinct rows of a dense or CSR matrix.

    It reads only as far as it must. Rows of zero weight do not count.
    """
    n_rows, n_columns = x.shape
    found: dict[bytes, int] = {}
    start, length = 0, 2 * enough
    while start < n_rows and len(found) < enough:
        length = min(length, max(1024, _LARGEST_BLOCK // n_columns))
        rows = np.arange(start, min(start + length, n_rows))
        if weights is not None:
            rows = rows[weights[rows] > 0]
        for key, row in zip(_keys(x[rows]), rows.tolist(), strict=True):
            found.setdefault(key, row)
        start, length = start + length, 4 * length
    return list(found.values())[:enough]


def too_few_rows(n_distinct: int, n_clusters: int) -> InputError:
    """The error for data that cannot fill `n_clusters`."""
    return InputError(
        f"The data has {counted(n_distinct, 'distinct row')}, too few for "
        f"{counted(n_clusters, 'cluster')}; ask for at most {n_distinct:,}."
    )


def require_distinct_rows(x: Any, n_clusters: int, weights: Array | None = None) -> None:
    """Refuse a dense or CSR matrix that has fewer distinct rows than clusters."""
    if (n_distinct := len(distinct_rows(x, n_clusters, weights))) < n_clusters:
        error = too_few_rows(n_distinct, n_clusters)
        # scikit-learn's estimator checks look for these words when given a single row.
        raise InputError(f"{error} (n_samples=1)") if x.shape[0] == 1 else error
