"""The boundary between users' arrays and kernels, which check nothing."""

import contextlib
import io
import itertools
import math
import struct
import zlib
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from orebody._base.checks import whole_number
from orebody._base.errors import InputError

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def kernel_array(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """`values` in C order, copied only if need be, as the one array type that kernels compile for.

    Numba compiles afresh for read-only arrays, which frames and memory maps hand out, so such an
    array is viewed as writable. Kernels must therefore never write to their inputs.
    """
    array = np.asarray(values, dtype, order="C")
    if array.flags.behaved:
        return array
    if not array.flags.aligned:
        return array.copy()
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def aligned_empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line, so vector loads never straddle two."""
    count = math.prod(map(int, shape)) if isinstance(shape, tuple) else int(shape)
    raw = np.empty(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def packed_rows(values: Any) -> Any:
    """Equal lists of numbers as a matrix, faster than NumPy makes one; anything else as it is."""
    # Packing would read a dict's keys as a row, and make floats of NumPy's complex and time types.
    if type(values) is list and values and set(map(type, values)) <= {list, tuple} and values[0]:
        pack, packed = struct.Struct(f"{len(values[0])}d").pack, io.BytesIO()
        with contextlib.suppress(struct.error, TypeError, ValueError):
            if np.array(values[0]).dtype.kind in "biuf":
                packed.writelines(itertools.starmap(pack, values))
                return np.frombuffer(packed.getbuffer()).reshape(len(values), -1)
    return values


def as_matrix(values: Any, name: str = "X", *, keep_float32: bool = True) -> Array:
    """`values` as a non-empty float matrix for kernels. It may still hold NaN or infinity."""
    if hasattr(values, "tocsr"):
        raise InputError(f"{name} is sparse, and this method needs dense rows; pass .toarray().")
    values = packed_rows(values)
    try:
        array = np.ma.filled(values, np.nan) if np.ma.is_masked(values) else np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        single = keep_float32 and array.dtype == np.float32
        matrix = kernel_array(array, np.float32 if single else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a table of real numbers ({error}).") from error
    if matrix.ndim != 2:
        raise InputError(
            f"{name} has shape {matrix.shape}, but needs rows and columns; "
            "for one column, pass values.reshape(-1, 1)."
        )
    if matrix.size == 0:
        raise InputError(f"{name} has shape {matrix.shape}; it needs a row and a column at least.")
    return matrix


def require_finite(array: Array, name: str = "X", first_row: int = 0) -> None:
    """Refuse NaN and infinity, naming the first such cell.

    This reads the whole array. A method that sums every value anyway can call it only when
    that sum is not finite.
    """
    with np.errstate(all="ignore"):
        if np.isfinite(array.sum()):
            return
    bad = ~np.isfinite(array)
    if bad.any():
        cell = np.unravel_index(bad.argmax(), array.shape)
        kind = "NaN" if np.isnan(array[cell]) else "infinity"
        column = f", column {cell[1]}" if len(cell) > 1 else ""
        raise InputError(
            f"{name} holds {kind} at row {cell[0] + first_row}{column}; fill or drop such values."
        )


def as_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """One finite, non-negative float64 weight per row, or None when none were given."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers ({error}).") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; it needs {n_rows} values.")
    require_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise InputError(f"sample_weight is negative at row {weights.argmin()}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero; at least one weight must be above zero.")
    return kernel_array(weights)


def generator(random_state: Seed, stream: str = "") -> np.random.Generator:
    """The random numbers of one use, named by `stream`; None draws fresh entropy.

    One seed gives unrelated numbers to each stream, and to the user's own `default_rng(seed)`,
    which may have made the data. A `Generator` is drawn from as it is.
    """
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    seed, key = whole_number("random_state", random_state, least=0), zlib.crc32(stream.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))
