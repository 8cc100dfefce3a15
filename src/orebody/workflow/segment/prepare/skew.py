"""Whether a column is better seen on a log scale, and where its extremes start.

The log scale is the asinh transform, `asinh(x / scale)`: a logarithm for values well above the
scale, which stays defined for zeros and refunds.

Skewness alone cannot make the choice: two groups spending about 20 and about 2,000 are symmetric,
and one small group far from the rest is skewed on any scale. So the test is the one that clustering
cares about: on which scale do a few equally wide groups describe the values better (Box and Cox's
likelihood, with groups in place of one mean)?
"""

import math
from itertools import pairwise

import numpy as np

from orebody._base.arrays import Array
from orebody.columns.roles import FEW_ROWS

_MOST_GROUPS = 5
_LLOYD_STEPS = 12
_LEAST_GAIN = 0.06  # Nats a row; a smaller gain is not worth leaving the user's own units for.
_LEAST_ROWS = 10
_LEAST_SCALE = 1e-150  # As a share of the largest value, whose ratio to it must not overflow.


def asinh(values: Array, scale: float | None) -> Array:
    return values if scale is None else np.arcsinh(values / scale)


def undo_asinh(values: Array, scale: float | None) -> Array:
    return values if scale is None else np.sinh(values) * scale


def resolution(ordered: Array) -> float:
    """The usual step between neighbouring distinct values: 1 for counts, tiny for measurements."""
    steps = ordered[1:] - ordered[:-1]
    steps = np.sort(steps[steps > 0])
    return float(steps[(len(steps) - 1) // 2] + steps[len(steps) // 2]) / 2 if len(steps) else 0.0


def dither(values: Array, rng: np.random.Generator) -> Array:
    """Each value spread over its step, so that counts and ratings do not look like peaks."""
    return values + resolution(np.sort(values)) * (rng.random(len(values)) - 0.5)


def asinh_scale(values: Array) -> float:
    """Where the log scale turns straight: below nearly all of the values that are not zero."""
    sizes = np.sort(np.abs(values[values != 0]))
    if not len(sizes):
        return 1.0
    scale = np.quantile(sizes, 0.01) / 2 if values.min() > 0 else np.quantile(sizes, 0.1)
    return float(max(scale, sizes[-1] * _LEAST_SCALE))


def _settled_groups(ordered: Array, sums: Array, means: list[float]) -> list[tuple[int, float]]:
    """The size and mean of each group, after Lloyd's steps from `means`. `sums` are cumulative."""
    for _ in range(_LLOYD_STEPS):
        borders = ordered.searchsorted([(a + b) / 2 for a, b in pairwise(means)])
        runs = list(pairwise(sorted({0, *borders.tolist(), len(ordered)})))
        before, means = means, [(sums.item(b) - sums.item(a)) / (b - a) for a, b in runs]
        if means == before:
            break
    return [(b - a, mean) for (a, b), mean in zip(runs, means, strict=True)]


def _grouped_likelihood(ordered: Array) -> float:
    """The best mean log-likelihood of sorted values as a few normal groups of one width."""
    centred = (ordered - ordered.mean()) / (unit := ordered.std())
    n, sums, best = len(centred), np.concatenate([[0], centred.cumsum()]), 0.0
    low, high = centred.item(0), centred.item(-1)
    for n_groups in range(2, _MOST_GROUPS + 1):
        middles = [(group + 0.5) / n_groups for group in range(n_groups)]
        by_rank = [centred.item(int(middle * n)) for middle in middles]
        for means in (by_rank, [low + middle * (high - low) for middle in middles]):
            groups = _settled_groups(centred, sums, means)
            variance = max(1 - sum(size * mean**2 for size, mean in groups) / n, 1e-12)
            entropy = -sum(size * math.log(size / n) for size, _ in groups) / n
            best = max(best, -math.log(variance) / 2 - entropy - (n_groups - 1) * math.log(n) / n)
    return best - float(np.log(unit))


def wants_log(values: Array, rng: np.random.Generator) -> bool:
    """Whether finite `values` fall into evenly wide groups more readily on the log scale."""
    ordered = np.sort(values)
    if len(values) < _LEAST_ROWS or np.count_nonzero(np.diff(ordered)) < _LEAST_ROWS - 3:
        return False
    # The extremes are capped later on either scale, so they must not decide this.
    ordered = ordered.clip(*winsorising_bounds(ordered))
    if ordered[-1] < 3 * ordered[0] or ordered[len(ordered) // 4] < 0 or not np.ptp(ordered):
        return False
    scale = asinh_scale(ordered)
    ordered = np.sort(dither(ordered, rng))
    stretch = -np.log(np.hypot(ordered, scale)).mean()
    gain = _grouped_likelihood(asinh(ordered, scale)) + stretch - _grouped_likelihood(ordered)
    return bool(gain > _LEAST_GAIN)


def winsorising_bounds(values: Array) -> tuple[float, float]:
    """Bounds a little outside the bulk of the values. Capped there, a stray row wins no cluster."""
    ordered = np.sort(values)
    strays = max(1 + (len(values) >= 50), len(values) // 200)
    if len(values) < 2 * _LEAST_ROWS or ordered[strays] == ordered[-1 - strays]:
        return -np.inf, np.inf
    low, high = float(ordered[strays]), float(ordered[-1 - strays])
    return low - (high - low) / 4, high + (high - low) / 4


def lone_value_bounds(values: Array) -> tuple[float, float]:
    """If all values but one agree, bounds that cap it at two digits of its distance from them.

    Otherwise a centre and a scale would give that row's value away.
    """
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    n_low, n_high = np.count_nonzero(values == low), np.count_nonzero(values == high)
    if len(values) <= FEW_ROWS or n_low + n_high != np.count_nonzero(values == values):
        return -np.inf, np.inf
    step = 10.0 ** (math.floor(math.log10(high - low)) - 1)
    inner = math.ceil(round(low / step, 6)) * step, math.floor(round(high / step, 6)) * step
    return inner[0] if n_low == 1 else -np.inf, inner[1] if n_high == 1 else np.inf


def round_outwards(low: float, high: float) -> tuple[float, float]:
    """Bounds to three digits of their distance apart, which then give away no row's value."""
    if not 0 < high - low < np.inf:
        return low, high
    step = 10.0 ** (math.floor(math.log10(high - low)) - 2)
    return math.floor(round(low / step, 6)) * step, math.ceil(round(high / step, 6)) * step
