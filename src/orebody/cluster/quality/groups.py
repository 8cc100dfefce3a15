"""Users' cluster labels, of any type, as numbers from 0."""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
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
    if isinstance(labels, np.ma.MaskedArray) and labels.mask.any():
        raise _missing_label(name, int(labels.mask.argmax()))
    # NumPy would turn a NaN or a -1 in a list of text into one more word.
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values) or n_rows not in (None, len(values)):
        wanted = "a label for each row" if n_rows is None else counted(n_rows, "label")
        raise InputError(f"{name} has shape {values.shape}, but must be a list of {wanted}.")
    if values.dtype.kind in "iu" and NOISE <= values.min() <= values.max() < len(values):
        return _from_small_integers(values)
    if values.dtype.kind in "OUT":
        return _from_objects(values.tolist(), name)
    if (missing := values != values).any():
        raise _missing_label(name, int(missing.argmax()))
    names = np.unique(values)
    numbers = np.array([value != NOISE for value in names.tolist()])
    codes = np.where(numbers, np.cumsum(numbers) - 1, NOISE).take(names.searchsorted(values))
    return _with_sizes(codes, names[numbers])


def _from_small_integers(values: Array) -> Groups:
    codes = kernel_array(values, np.int64)
    sizes = np.bincount(codes + 1)[1:]
    [names] = sizes.nonzero()
    if len(names) < len(sizes):
        codes = np.append(np.cumsum(sizes > 0) - 1, NOISE).take(codes)
    return Groups(codes, names.astype(values.dtype), sizes[names])


def _from_objects(labels: list[Any], name: str) -> Groups:
    try:
        distinct = dict.fromkeys(labels)  # In order, so that the first missing label is named.
        for label in distinct:
            if label is None or label != label:
                raise _missing_label(name, labels.index(label))
        ordered = sorted(label for label in distinct if label != NOISE)
        names = np.array(ordered)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be all numbers or all text, with none missing.") from error
    places = {NOISE: NOISE} | {label: place for place, label in enumerate(ordered)}
    codes = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
    return _with_sizes(codes, names)


def _with_sizes(codes: Array, names: Array) -> Groups:
    return Groups(codes, names, np.bincount(codes + 1)[1:])


def _missing_label(name: str, row: int) -> InputError:
    return InputError(f"{name} has a missing value at row {row}; mark noise as -1.")
