"""A sparse matrix as kernels read it: checked once, then cut into batches without a copy."""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array, require_finite
from orebody._base.errors import InputError


class Entries(NamedTuple):
    """Row i holds the entries from `starts[i]` to `starts[i + 1]`. A column may repeat in it."""

    starts: Array
    columns: Array
    values: Array


class SparseRows:
    """Consecutive rows of a CSR matrix. `dtype` is the type that its values were given in.

    `full`, if known, lists columns that every row stores once, which can be centred and stay
    sparse. It promises too that no other column has a mean that dwarfs its spread.
    """

    def __init__(
        self, entries: Entries, n_columns: int, dtype: Any, full: Array | None = None
    ) -> None:
        self._entries, self.dtype, self.full = entries, dtype, full
        self.shape = (len(entries.starts) - 1, n_columns)
        self.nnz = int(entries.starts[-1] - entries.starts[0])

    @property
    def entries(self) -> Entries:
        return self._entries

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        """A view of a SciPy CSR matrix, whose indices SciPy itself takes on trust."""
        n_rows, n_columns = matrix.shape
        starts, columns = kernel_array(matrix.indptr, np.intp), kernel_array(matrix.indices)
        columns = columns.view(f"u{columns.itemsize}")
        if not (
            len(starts) == n_rows + 1
            and 0 <= starts[0] <= starts[-1] <= min(len(columns), len(matrix.data))
            and (starts[:-1] <= starts[1:]).all()
            and columns[: starts[-1]].max(initial=0) < n_columns
        ):
            raise InputError("X is a sparse matrix whose indices do not fit its shape; rebuild it.")
        values = kernel_array(matrix.data[: starts[-1]], np.float64)
        return cls(Entries(starts, columns[: starts[-1]], values), n_columns, matrix.dtype)

    def __getitem__(self, rows: slice) -> "SparseRows":
        starts, columns, values = self.entries
        entries = Entries(starts[rows.start : rows.stop + 1], columns, values)
        return SparseRows(entries, self.shape[1], self.dtype, self.full)

    def __matmul__(self, slopes: Array) -> Array:
        return self.tocsr() @ slopes

    def stored(self) -> "SparseRows":
        """The same rows, for several passes, if a subclass works out its entries on demand."""
        return SparseRows(self.entries, self.shape[1], self.dtype, self.full)

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        starts, columns, values = self.entries
        own = slice(starts[0], starts[-1])
        return csr_array((values[own], columns[own], starts - starts[0]), self.shape)

    def toarray(self) -> Array:
        return self.tocsr().toarray().astype(self.dtype, copy=False)

    def require_finite(self, first_row: int = 0) -> None:
        starts, _, values = self.entries
        if not (finite := np.isfinite(values[starts[0] : starts[-1]])).all():
            row = int(np.searchsorted(starts, starts[0] + finite.argmin(), side="right")) - 1
            require_finite(self[row : row + 1].toarray(), "X", first_row + row)

    def largest(self) -> Array:
        """The greatest size in each column."""
        return abs(self.tocsr().copy()).max(axis=0).toarray()
