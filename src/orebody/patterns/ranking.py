"""Putting patterns in order: by their measures, or by their items."""

import numpy as np
import pyarrow as pa

from orebody._base.arrays import Array


def ordered_rows(keys: Array, offsets: Array, codes: Array) -> Array:
    """Row numbers by rising key, then by the rows' codes."""
    import pyarrow.compute as pc

    buffers = [None, pa.py_buffer(4 * offsets), pa.py_buffer(codes.astype(">u4"))]
    spelt = pa.Array.from_buffers(pa.large_binary(), len(keys), buffers)
    table = pa.table({"key": keys, "codes": spelt})
    return pc.sort_indices(table, [("key", "ascending"), ("codes", "ascending")]).to_numpy()


def greatest_first(*keys: Array) -> Array:
    """Row numbers by falling `keys[0]`, ties by the later keys, then by row; NaN comes last."""
    order = _falling(keys[-1])
    for key in keys[-2::-1]:
        order = order[_falling(key[order])]
    return order


def _falling(values: Array) -> Array:
    """Sort one integer a row, which vector instructions do: the value's high bits, then the row."""
    negated = 0.0 - values.astype(np.float64, copy=False)
    negated[np.isnan(negated)] = np.nan  # One spelling of NaN, which sorts after infinity.
    packed = negated.view(np.int64)
    packed ^= (packed >> 63) & np.iinfo(np.int64).max  # Integers now order as the floats did.
    exact = packed.copy()
    row_bits = (1 << len(values).bit_length()) - 1
    packed &= ~row_bits
    packed |= np.arange(len(values))
    packed.sort()
    packed &= row_bits
    exact = exact[packed]
    if (exact[1:] < exact[:-1]).any():  # Some values differ only in the bits that were given up.
        return packed[np.argsort(exact, kind="stable")]
    return packed
