"""Medians and quantiles of values without NaN.

NumPy's own take tens of microseconds a call and select without vectors, and planning needs dozens.
"""

import numpy as np

from orebody._base.arrays import Array


def median(values: Array) -> float:
    """The median of values in any order; NaN if there are none."""
    if not len(values):
        return np.nan
    half, is_odd = divmod(len(values), 2)
    parted = np.partition(values, half)
    return float(parted[half] if is_odd else (parted[:half].max() + parted[half]) / 2)


def quantile(ordered: Array, share: float) -> float:
    """A quantile of sorted values, on the line between the two that it falls between."""
    rank, fraction = divmod(share * (len(ordered) - 1), 1)
    low = float(ordered[int(rank)])
    return low + (float(ordered[int(rank) + 1]) - low) * fraction if fraction else low
