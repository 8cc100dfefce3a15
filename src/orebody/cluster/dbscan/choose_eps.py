"""Choosing eps: from the knee of the k-distance curve, upwards until the clusters are whole.

At the knee, the rows that are clearly in clusters are cores. But chance breaks still cut thin
clusters, and leave fragments around wide ones, the more so the more rows there are. A larger eps
mends those, until it joins clusters that should stay apart or makes new ones out of noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array

_FAR_SHARE = 0.01
_TINY = 1e-150  # Below any distance whose square can be summed.

# The multiples of the knee that are tried: in small steps up to 4, then in larger ones up to 64.
_MULTIPLES = (*(2 ** (step / 4) for step in range(8)), *(2 ** (step / 2) for step in range(4, 13)))
_STEPS_TO_SETTLE = 3

# In effective clusters: below the first, one has swallowed nearly every core. Below the second,
# the others may be pieces cut off by chance, unless they last for another step.
_DIVIDED, _CLEARLY_DIVIDED = 1.1, 1.8


class _Trial(NamedTuple):
    eps: float
    cores: float  # Their total weight.
    clusters: int
    effective: float  # One over the chance that two cores share a cluster.


def knee(curve: Array) -> float:
    """The positive height at which an ascending curve lies farthest below its chord.

    The highest hundredth is left out, or one stray row would move the knee to the very end.
    """
    kept = curve[: max(1, round(len(curve) * (1 - _FAR_SHARE)) - (len(curve) > 10))]
    below = np.linspace(kept[0], kept[-1], len(kept)) - kept
    height = kept[below.argmax()] if below.max() > 0 else kept[-1]
    first_positive = kept.searchsorted(0.0, "right")  # With none, only copies are neighbours.
    return float(max(height, kept[first_positive]) if first_positive < len(kept) else _TINY)


def choose_eps(curve: Array, min_samples: int, sizes_at: Callable[[float], Array]) -> float:
    """The best multiple of the knee. `sizes_at(eps)` gives the weight of each cluster's cores."""
    start, counts, n_cores = knee(curve), [], 0
    trials: list[_Trial] = []
    settled = divided = False
    for eps in (start * multiple for multiple in _MULTIPLES):
        if not len(sizes := sizes_at(eps)):
            continue
        shares = sizes / sizes.sum()
        effective = 1 / float(np.square(shares).sum())
        if divided and effective < _DIVIDED:
            break
        was_divided = bool(trials) and trials[-1].effective >= _DIVIDED
        divided |= effective >= (_DIVIDED if was_divided else _CLEARLY_DIVIDED)
        trials.append(_Trial(eps, float(sizes.sum()), len(sizes), effective))
        # On rounded values a step may reach no new row, which is no sign of having settled.
        n_cores, before = int(curve.searchsorted(eps, "right")), n_cores
        if n_cores > before or n_cores == len(curve):
            counts.append(len(sizes))
        if counts[-_STEPS_TO_SETTLE:] == [len(sizes)] * _STEPS_TO_SETTLE:
            settled = True
            if sizes.min() >= 2 * min_samples:  # Otherwise new fragments may replace old ones.
                break
    trials = [trial for trial in trials if trial.effective >= _DIVIDED or not divided]
    return max(trials, key=lambda trial: _merit(trial, settled)).eps if trials else start


def _merit(trial: _Trial, settled: bool) -> float:
    """Fragments raise the count but hardly the effective count; joining real clusters lowers both.

    The power is above 1 so that of two tidy clusterings the finer wins. It is higher if the count
    never settled, since the clusters then touch, and are easily joined.
    """
    return trial.cores * trial.effective ** (1.25 if settled else 1.5) / trial.clusters
