"""An estimator's rows in parts: from a Dask array or frame, a memory map, or files of numbers."""

import contextlib
import itertools
import math
import mmap
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array, as_matrix, kernel_array, require_finite
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Part
from orebody._base.parallel.scale_out import is_dask, most_whole_bytes
from orebody._base.parallel.threads import Job
from orebody.distributed.data.table import delayed_blocks, open_parts
from orebody.distributed.runtime.lazy import (
    LazyPartitions,
    at_rows,
    current_client,
    lazy_parts,
    part_bytes,
    streamed_parts,
)
from orebody.tables.source import Source


class MatrixPart(NamedTuple):
    """Consecutive rows, and their share of each value that goes with the rows."""

    x: Array
    first_row: int
    beside: dict[str, Array]

    def finite(self) -> Array:
        """`x`, checked. Fits leave this to the passes that they make anyway."""
        require_finite(self.x, "X", self.first_row)
        return self.x

    def weights(self) -> Array | None:
        """Its `sample_weight`, which may be all zero."""
        if (weights := self.beside.get("sample_weight")) is None:
            return None
        if weights.shape[1] != 1:
            raise InputError("sample_weight needs one value for each row.")
        if weights.min() < 0:
            raise InputError(
                f"sample_weight is negative at row {self.first_row + weights.argmin()}."
            )
        return weights.ravel()


class Matrix:
    """A matrix in `parts`, each of them `MatrixPart`, with none empty.

    `beside` are values for each row, such as `y`: arrays, Dask arrays or series, or None.
    """

    def __init__(self, X: Any, job: Job, **beside: Any) -> None:
        self.job, self.names = job, None
        self._is_mapped = isinstance(X, np.ndarray)
        self._is_lazy = is_dask(X) or (current_client() is not None and not self._is_mapped)
        beside = {name: values for name, values in beside.items() if values is not None}
        if is_dask(X) or isinstance(X, np.ndarray):
            if X.ndim != 2 or not (width := len(X.columns) if _is_frame(X) else X.shape[1]):
                raise InputError("X needs rows and columns; for one column, use reshape(-1, 1).")
            self.names = list(X.columns) if _is_frame(X) else None
        if is_dask(X):
            dtypes = list(X.dtypes) if _is_frame(X) else [X.dtype]
            heights = _heights(X, job)
            lazy = {
                n: _aligned_blocks(n, beside.pop(n), heights)
                for n in [*beside]
                if is_dask(beside[n])
            }
            parts = lazy_parts(_zip_blocks({"X": delayed_blocks(X), **lazy}), job)
        elif isinstance(X, np.ndarray):
            dtypes, step = [X.dtype], max(1, part_bytes() // (8 * width))
            heights = [min(step, len(X) - start) for start in range(0, len(X), step)]
            views = [X[start : start + step] for start in range(0, len(X), step)]
            parts = streamed_parts(views, job).map(_copy_rows)
        else:
            table = open_parts(X, n_jobs=job.threads)
            self.names, width = table.names, len(table.names)
            heights = np.diff(table.starts).tolist()
            dtypes, parts = [np.float64], table.parts.map(_numbers)

        self.dtype = np.dtype(np.float32 if all(d == np.float32 for d in dtypes) else np.float64)
        self.shape = (sum(heights), width)
        if not self.shape[0]:
            raise InputError("X has no rows.")
        edges = list(itertools.pairwise(np.cumsum([0, *heights]).tolist()))
        here = {
            name: _as_row_values(name, values, self.shape[0]) for name, values in beside.items()
        }
        extras = [(a, {name: values[a:b] for name, values in here.items()}) for a, b in edges]
        filled = np.flatnonzero(heights).tolist()
        self.heights = [heights[i] for i in filled]
        self.starts = np.cumsum([0, *self.heights])
        self.parts: LazyPartitions[MatrixPart] = parts.map_each(
            _matrix_part, extras, self.dtype
        ).only(filled)

    def example_row(self) -> Any:
        """One row with these columns, on which an estimator can record or check them."""
        row = np.ones((1, self.shape[1]), self.dtype)
        named = self.names is not None and all(isinstance(name, str) for name in self.names)
        return pl.DataFrame(row, self.names, orient="row") if named else row

    def take(self, rows: Array) -> Array:
        """The given rows, in the given order."""
        wanted, places = np.unique(rows, return_inverse=True)
        return np.concatenate(at_rows(self.parts, self.starts, wanted, _take))[places]

    def keep(self, parts: LazyPartitions[Part]) -> LazyPartitions[Part]:
        """`parts.keep()`. A memory map is already on disk, in the form that is quickest to read."""
        return parts.keep(spill=not self._is_mapped)

    def for_results(
        self, parts: LazyPartitions[Part], kept: LazyPartitions[Part]
    ) -> LazyPartitions[Part]:
        """Which to give `per_row`. A lazy result must not tie up the workers' memory."""
        return parts if self._is_lazy else kept

    def per_row(
        self, parts: LazyPartitions[Array], dtype: Any, *trailing: int, heights: Any = None
    ) -> Any:
        return joined_array(parts, heights or self.heights, dtype, trailing, lazy=self._is_lazy)


# Opening a matrix may read all of it, so a method first refuses what it cannot do in parts.
OpenMatrix: TypeAlias = Callable[[], Matrix]


def joined_array(
    parts: LazyPartitions[Array],
    heights: Sequence[int],
    dtype: Any,
    trailing: tuple[int, ...] = (),
    *,
    lazy: bool,
) -> Any:
    """One array from an array for each part: a Dask array if `lazy`, or else a NumPy array,
    which is mapped from a temporary file if it is too large to hold."""
    if lazy:
        import dask.array

        pairs = zip(parts.delayed(), heights, strict=True)
        blocks = [dask.array.from_delayed(part, (n, *trailing), dtype) for part, n in pairs]
        return dask.array.concatenate(blocks)
    shape, room = (sum(heights), *trailing), most_whole_bytes() // 2
    if (n_bytes := math.prod(shape) * np.dtype(dtype).itemsize) <= room:
        return np.concatenate(parts.gather(), dtype=dtype)
    with tempfile.TemporaryFile(prefix="orebody-") as file:
        for wave in np.array_split(np.arange(len(parts)), min(len(parts), n_bytes // room + 1)):
            for values in parts.only(wave.tolist()).gather():
                np.asarray(values, dtype).tofile(file)
        return np.memmap(file, dtype, "r", shape=shape)


def _take(rows: MatrixPart, wanted: Array) -> Array:
    return rows.finite()[wanted]


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _heights(collection: Any, job: Job) -> list[int]:
    if hasattr(collection, "chunks") and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return lazy_parts(delayed_blocks(collection), job).collect(len)


def _check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise InputError(f"X has {n_rows:,} rows and {name} has {length:,}; they must match.")


def _aligned_blocks(name: str, values: Any, heights: list[int]) -> list[Any]:
    """The blocks of a Dask array or series, cut where the matrix is."""
    own = _heights(values, Job("Counting rows"))
    _check_length(name, sum(own), sum(heights))
    if own == heights:
        return delayed_blocks(values)
    if hasattr(values, "chunks"):
        return delayed_blocks(values.copy().compute_chunk_sizes().rechunk({0: tuple(heights)}))
    return delayed_blocks(values.to_dask_array(lengths=own).rechunk({0: tuple(heights)}))


def _as_row_values(name: str, values: Any, n_rows: int) -> Array:
    if is_dask(values):
        raise InputError(f"{name} is a Dask collection, so X must be one too.")
    array = np.asarray(values)
    array = array if array.ndim else np.broadcast_to(array, n_rows)
    _check_length(name, len(array), n_rows)
    return array


def _zip_blocks(blocks: dict[str, list[Any]]) -> list[Any]:
    """For each part, a `Delayed` dict of its block of each collection."""
    import dask

    parts = zip(*blocks.values(), strict=True)
    return [dask.delayed(dict(zip(blocks, own, strict=True))) for own in parts]


def _copy_rows(view: np.memmap) -> Array:
    """A view's rows in memory, with the pages that they came from given back."""
    rows = np.array(view, order="C", subok=False)
    mapped = getattr(view, "_mmap", None)
    if mapped is not None and view.mode != "c":  # A private map would lose its changes.
        with contextlib.suppress(AttributeError):  # Windows has no such call.
            mapped.madvise(mmap.MADV_DONTNEED)
    return rows


def _numbers(part: Source) -> Array:
    return np.column_stack([part.as_numbers(name).to_numpy() for name in part.names])


def _matrix_part(block: Any, extra: tuple[int, dict[str, Array]], dtype: np.dtype) -> MatrixPart:
    first_row, beside = extra
    if isinstance(block, dict):
        beside = beside | block
        block = beside.pop("X")
    x = kernel_array(as_matrix(block), dtype)
    floats = {}
    for name, values in beside.items():
        floats[name] = as_matrix(np.asarray(values).reshape(len(x), -1), name, keep_float32=False)
        require_finite(floats[name], name, first_row)
    return MatrixPart(x, first_row, floats)
