"""The knee of a k-distance curve, which is the eps that DBSCAN chooses."""

import numpy as np

from orebody._base.arrays import Array

_FAR_SHARE = 0.01
_TINY = 1e-150  # Below any distance whose square can be summed.


def knee(curve: Array) -> float:
    """The positive height at which an ascending curve lies farthest below its chord.

    The highest hundredth is left out, or one stray row would move the knee to the very end.
    """
    kept = curve[: max(1, round(len(curve) * (1 - _FAR_SHARE)) - (len(curve) > 10))]
    below = np.linspace(kept[0], kept[-1], len(kept)) - kept
    height = kept[below.argmax()] if below.max() > 0 else kept[-1]
    positive = kept[kept > 0]  # With none, only identical rows are neighbours.
    return float(max(height, positive[0]) if len(positive) else _TINY)
