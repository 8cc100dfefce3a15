"""mlxtend's one-hot pandas frames as baskets whose items are column positions."""

import numpy as np
import pandas as pd
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.grouping import grouped
from orebody.patterns.vocabulary import Vocabulary


def frame_baskets(frame: pd.DataFrame) -> Transactions:
    """The baskets of a dense or sparse frame with no missing cell."""
    if frame.size and all(isinstance(kind, pd.SparseDtype) for kind in frame.dtypes):
        return Transactions(*_sparse_cells(frame), Vocabulary(pl.Series(np.arange(frame.shape[1]))))
    return Transactions.from_onehot(_flags(frame.to_numpy()))


def present_and_missing(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Two boolean matrices, for a frame that may have missing cells."""
    missing = frame.isna().to_numpy(bool)
    return _flags(np.where(missing, 0, frame.to_numpy())), missing


def _sparse_cells(frame: pd.DataFrame) -> tuple[Array, Array]:
    # Private, but the same in pandas 2 and 3. `items` makes a Series of each column, which on a
    # shop's thousands of products takes several times as long as the mining.
    arrays = list(frame._iter_column_arrays())
    rows = [array.sp_index.indices for array in arrays]
    values = [array.sp_values for array in arrays]
    for position, array in enumerate(arrays):
        if array.fill_value == 1:
            rows[position], values[position] = np.arange(len(frame)), array.to_dense()
    present = _flags(np.concatenate(values))
    columns = np.repeat(np.arange(len(arrays), dtype=np.int32), list(map(len, rows)))
    return grouped(np.concatenate(rows)[present], len(frame), columns[present])


def _flags(values: Array) -> Array:
    if values.dtype == np.bool_:
        return values
    if values.dtype.kind not in "iu" and pd.isna(values).any():
        raise InputError(
            "The frame has missing cells; fill them, or pass null_values=True to fpgrowth."
        )
    present = values == 1
    if np.count_nonzero(present) + np.count_nonzero(values == 0) < values.size:
        raise InputError(
            "The allowed values for a one-hot frame are True, False, 0 and 1, but it holds "
            f"{values[~present & (values != 0)][0]}. For quantities, pass `frame > 0`."
        )
    return present
