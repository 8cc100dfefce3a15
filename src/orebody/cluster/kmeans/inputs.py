"""Users' dense and sparse matrices as k-means reads them, copied only where they must be."""

from typing import Any, NoReturn

import numpy as np

from orebody._base.arrays import Array, as_matrix, as_weights, require_finite
from orebody._base.errors import InputError
from orebody._base.parallel.memory import memory_budget, require_memory
from orebody.cluster.common.blocks import RowBlock
from orebody.distance.registry import unit_rows

_NARROW = 32  # Sparse rows with no more columns than this are faster made dense.
_SAFE_SQUARES = 1e30  # A squared length within this factor of 1 is exact enough, in float32 too.


def as_block(X: Any, metric: str, sample_weight: Any = None, first_row: int = 0) -> RowBlock:
    """`X` as a dense or CSR block; under cosine, one whose rows read as having length 1.

    Other values may still be NaN or infinite, which the first pass over them finds.
    """
    lengths = None
    if hasattr(X, "tocsr") and _stays_sparse(X, metric):
        rows = _csr(X)
        rows = _sparse_directions(rows, first_row) if metric == "cosine" else rows
    else:
        rows = as_matrix(_csr(X).toarray() if hasattr(X, "tocsr") else X)
        if metric == "cosine":
            rows, lengths = _directions(rows, first_row)
    weights = as_weights(sample_weight, rows.shape[0])
    return RowBlock(rows, weights, first_row=first_row, lengths=lengths)


def require_finite_rows(block: RowBlock) -> None:
    if block.is_dense:
        require_finite(block.rows, first_row=block.first_row)
    elif (bad := ~np.isfinite(block.rows.data)).any():
        row = int(block.rows.indptr.searchsorted(bad.argmax(), "right")) - 1
        require_finite(block.rows[[row]].toarray(), first_row=block.first_row + row)


def refuse_unsquarable(*blocks: RowBlock) -> NoReturn:
    """Name the reason that a distance came out as NaN or infinity."""
    for block in blocks:
        require_finite_rows(block)
    raise InputError("X holds values too large to square; divide it by a constant.")


def _stays_sparse(X: Any, metric: str) -> bool:
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X has shape {X.shape}; it needs a row and a column at least.")
    n, d = X.shape
    if metric == "manhattan":
        require_memory(8 * n * d, "k-medians of sparse rows", "Use the cosine metric.")
        return False
    return (d > _NARROW and X.nnz < n * d / 4) or 8 * n * d > memory_budget() / 2


def _csr(X: Any) -> Any:
    """A float64 matrix with sorted, unique columns in each row. It may share the arrays of `X`."""
    from scipy import sparse

    try:
        given = X.tocsr()
        rows = sparse.csr_array(given, dtype=np.float64)
        rows.check_format()  # Kernels check no bounds.
    except ValueError as error:
        raise InputError(f"X is not a valid sparse matrix ({error}); build it again.") from error
    if not given.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _with_values(rows: Any, values: Array) -> Any:
    return type(rows)((values, rows.indices, rows.indptr), rows.shape)


def _directions(rows: Array, first_row: int) -> tuple[Array, Array | None]:
    """The rows and their lengths; or, where some are too long or short to square, a unit copy."""
    squares = np.einsum("ij,ij->i", rows, rows)
    if 1 / _SAFE_SQUARES < squares.min() <= squares.max() < _SAFE_SQUARES:
        return rows, np.sqrt(squares, out=squares)
    return unit_rows(rows, first_row=first_row), None


def _sparse_directions(rows: Any, first_row: int) -> Any:
    with np.errstate(over="ignore"):
        squares = _with_values(rows, rows.data**2) @ np.ones(rows.shape[1])
    if (bad := ~np.isfinite(squares) | (squares == 0)).any():  # The dense checks name the cause.
        row = int(bad.argmax())
        _directions(rows[[row]].toarray(), first_row + row)
        raise InputError(f"X holds values too large or small to square at row {first_row + row}.")
    lengths = np.sqrt(squares).repeat(np.diff(rows.indptr))
    return _with_values(rows, np.divide(rows.data, lengths, out=lengths))
