"""Users' cluster labels, of any type, as numbers from 0."""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted

NOISE = -1


class Groups(NamedTuple):
    codes: Array  # Each row's position in `names`, or NOISE.
    names: Array  # The distinct labels, sorted, without noise.
    sizes: Array

    def require_two(self, measure: str) -> None:
        if len(self.names) < 2:
            found = "only one cluster" if len(self.names) else "no cluster, only noise"
            raise InputError(f"{measure} compares clusters, but the labels hold {found}.")


def as_groups(labels: Any, n_rows: int | None = None, name: str = "labels") -> Groups:
    """Number the labels in sorted order. The number -1 marks noise."""
    values = np.asarray(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values) or n_rows not in (None, len(values)):
        wanted = "a label for each row" if n_rows is None else counted(n_rows, "label")
        raise InputError(f"{name} has shape {values.shape}, but must be a list of {wanted}.")
    try:
        gaps = (values != values) | (values.dtype == object and np.equal(values, np.array(None)))
        names = np.unique(values[~gaps])
    except TypeError as error:
        raise InputError(f"{name} must be all numbers or all text, with no gaps.") from error
    if gaps.any():
        raise InputError(f"{name} has a gap at row {gaps.argmax()}; mark noise as -1.")
    numbers = np.array([value != NOISE for value in names.tolist()])
    codes = np.where(numbers, np.cumsum(numbers) - 1, NOISE).take(names.searchsorted(values))
    return Groups(codes, names[numbers], np.bincount(codes + 1)[1:])
