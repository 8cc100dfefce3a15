"""Checking and scaling sparse matrices, for the methods that take them."""

from typing import Any

import numpy as np

from orebody._base.arrays import require_finite
from orebody._base.errors import InputError
from orebody.distance.spaces import unit_rows


def as_csr(matrix: Any, name: str = "X") -> Any:
    """A sparse matrix as a float CSR array that kernels can trust. The input is left as it is."""
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a table of real numbers with a row and a column at least; "
            f"its shape is {matrix.shape} and its type {matrix.dtype}."
        )
    rows = csr_array(matrix, dtype=np.float32 if matrix.dtype == np.float32 else np.float64)
    try:
        rows.check_format()
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix ({error}).") from error
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    require_finite_rows(rows)
    return rows


def require_finite_rows(rows: Any, first_row: int = 0) -> None:
    """`require_finite` for a dense or a CSR matrix."""
    if isinstance(rows, np.ndarray):
        require_finite(rows, first_row=first_row)
    elif not (finite := np.isfinite(rows.data)).all():
        row = int(rows.indptr.searchsorted(finite.argmin(), "right")) - 1
        require_finite(rows[[row]].toarray(), first_row=first_row + row)


def unit_sparse_rows(rows: Any, first_row: int = 0) -> Any:
    """`spaces.unit_rows` for a CSR matrix."""
    counts, largest = np.diff(rows.indptr), abs(rows).max(axis=1).toarray().ravel()
    if not largest.all():
        row = int(largest.argmin())
        unit_rows(rows[[row]].toarray(), first_row=first_row + row)  # Raises the usual error.
    values = rows.data[: rows.nnz] / largest.repeat(counts)
    values /= np.sqrt(np.add.reduceat(values * values, rows.indptr[:-1])).repeat(counts)
    return type(rows)((values, rows.indices[: rows.nnz], rows.indptr), rows.shape)
