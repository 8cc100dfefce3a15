"""A counting sort: the rows of each key, in two passes."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import lean_kernel


def grouped(keys: Array, n_keys: int, values: Array | None = None) -> tuple[Array, Array]:
    """Offsets for each key from 0 to `n_keys`, and each key's rows, or their `values`, as int32."""
    values = np.arange(len(keys), dtype=np.int32) if values is None else values
    offsets, out = np.zeros(n_keys + 2, np.int64), np.empty(len(keys), np.int32)
    _counting_sort(kernel_array(keys, np.int32), kernel_array(values, np.int32), offsets, out)
    return offsets[:-1], out


@lean_kernel
def _counting_sort(keys: Array, values: Array, offsets: Array, out: Array) -> None:
    """`offsets[k + 1]` first holds where key k starts, and ends up where it ends."""
    for key in keys:
        offsets[np.uint64(key + 2)] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in range(len(keys)):
        cursor = np.uint64(keys[row] + 1)
        out[np.uint64(offsets[cursor])] = values[row]
        offsets[cursor] += 1
