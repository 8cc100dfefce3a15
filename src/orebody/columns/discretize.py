"""Cutting a column of numbers into bins.

k-means bins are optimal: the dynamic programme of Wang and Song (2011), with each layer filled by
halving, since its best splits never move left (Grønlund et al., 2017). For k bins over n distinct
values that takes O(k n log n) time and O(k n) memory. The other methods cost one sort.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job

BINNINGS = ("quantile", "width", "kmeans")
MOST_BINS = 1000
NO_BIN = -1


@dataclass(frozen=True)
class Bins:
    """Ascending intervals `[low, high)`. A bin whose ends are equal holds that one value."""

    lows: Array
    highs: Array
    closed: bool  # The last bin includes its upper end.
    stretches: bool = False  # New values beyond either end join the outermost bin.

    def __len__(self) -> int:
        return len(self.lows)

    def assign(self, values: Array) -> Array:
        """Each value's bin; `NO_BIN` for NaN and for values that no bin holds."""
        if not len(self):
            return np.full(len(values), NO_BIN, np.int32)
        if self.stretches:
            values = np.clip(values, self.lows[0], self.highs[-1])
        includes_high = self.lows == self.highs
        includes_high[-1] |= self.closed
        greatest = np.where(includes_high, self.highs, np.nextafter(self.highs, -np.inf))
        found = np.searchsorted(self.lows, values, side="right") - 1
        return np.where(values <= greatest[found], found, NO_BIN).astype(np.int32)

    def label(self, first: int, last: int) -> str:
        """The run of bins from `first` to `last`, as `[30, 40)`, or `7` for a single value."""
        low, high = self.lows[first], self.highs[last]
        if low == high:
            return _plain(low)
        closed = self.lows[last] == high or (self.closed and last == len(self) - 1)
        opening = "(" if math.isinf(low) else "["
        closing = "]" if closed and math.isfinite(high) else ")"
        return f"{opening}{_plain(low)}, {_plain(high)}{closing}"

    def state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        lows = saved_array(state["lows"], np.float64, None)
        highs = saved_array(state["highs"], np.float64, len(lows))
        if not ((lows <= highs).all() and (highs[:-1] <= lows[1:]).all()):
            raise ValueError("saved bins are out of order")
        return cls(lows, highs, bool(state["closed"]), bool(state["stretches"]))


def learn_bins(values: Array, n_bins: int, binning: str, repeats: Array | None = None) -> Bins:
    """At most `n_bins` bins that hold every finite value; ties can leave fewer.

    `repeats` says how many rows each value stands for.
    """
    finite = np.isfinite(values)
    ordered = np.sort(values[finite])
    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 0)
    distinct, weights = ordered[firsts], np.diff(firsts, append=len(ordered))
    if repeats is not None and len(firsts):
        weights = np.add.reduceat(repeats[finite][np.argsort(values[finite])], firsts)
    if len(distinct) <= (min(2, n_bins) if binning == "width" else n_bins):
        return Bins(distinct, distinct, closed=True)
    if binning == "quantile":
        cuts = _quantile_cuts(distinct, weights, n_bins)
    elif binning == "width":
        shares = np.arange(1, n_bins) / n_bins
        cuts = [_denoised(distinct[0] * (1 - s) + distinct[-1] * s) for s in shares]
    else:
        starts = optimal_starts(distinct, weights, n_bins)
        below, above = distinct[starts - 1], distinct[starts]
        cuts = list(np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf)))
    edges = _short_edges(cuts, distinct)
    return Bins(edges[:-1], edges[1:], closed=True, stretches=True)


def given_bins(values: Array, edges: Sequence[float], column: str) -> Bins:
    """The bins between `edges`, and an open-ended bin on each side where values lie beyond them."""
    try:
        bounds = np.array(edges, np.float64)
        usable = bounds.ndim == 1 and len(bounds) > 0 and (bounds[:-1] < bounds[1:]).all()
    except (TypeError, ValueError):
        usable = False
    if not usable or np.isnan(bounds).any() or len(bounds) > MOST_BINS + 1:
        raise InputError(
            f"The bin edges for {column!r} must be a list of at most {MOST_BINS + 1:,} rising "
            f"numbers, such as [0, 30, 60, 120]; got {edges!r}."
        )
    if (values < bounds[0]).any():
        bounds = np.insert(bounds, 0, -np.inf)
    if (values > bounds[-1]).any() or len(bounds) == 1:
        bounds = np.append(bounds, np.inf)
    return Bins(bounds[:-1], bounds[1:], closed=bool((values == bounds[-1]).any()))


def _plain(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _denoised(cut: float) -> float:
    """0.3 for 0.30000000000000004, so that a value on a computed edge falls in the upper bin."""
    return float(f"{cut:.15g}")


def _quantiles(distinct: Array, weights: Array, shares: Array) -> list[float]:
    """`np.quantile` of the values, each repeated as its weight says."""
    ends = np.cumsum(weights)
    ranks, fractions = np.divmod(shares * (ends[-1] - 1), 1)
    pairs = distinct.take(np.searchsorted(ends, ranks[:, None] + [0, 1], "right"), mode="clip")
    return list(map(np.quantile, pairs, fractions))


def _quantile_cuts(distinct: Array, weights: Array, n_bins: int) -> list[float]:
    cuts: list[float] = []
    taken = 0  # The distinct values below the last cut.
    for quantile in _quantiles(distinct, weights, np.arange(1, n_bins) / n_bins):
        cut = _denoised(quantile)
        below = int(np.searchsorted(distinct, cut))
        if below > taken:
            cuts.append(cut)
            taken = below
        elif below == taken and below + 1 < len(distinct):
            # One value spans two quantiles: it gets a bin of its own.
            taken += 1
            cuts.append(distinct[taken])
    return cuts


def _short_edges(cuts: Sequence[float], distinct: Array) -> Array:
    """Edges with few digits that part the values as `cuts` do, so labels are short and true."""
    low, high = float(distinct[0]), float(distinct[-1])

    def shortest_cut(cut: float) -> float:
        above, scale = np.searchsorted(distinct, cut), min(abs(cut) or math.inf, high - low, 1e308)
        start = max(0, 3 - math.floor(math.log10(scale)))
        rounded = (round(float(cut), decimals) for decimals in range(start, start + 17))
        return next((e for e in rounded if distinct[above - 1] < e <= distinct[above]), cut)

    inner = sorted({shortest_cut(cut) for cut in cuts if low < cut <= high})
    first, last = rounded_range(low, high)
    return np.array([first, *inner, high if inner[-1:] == [high] else last])


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """The ends, moved outwards to two digits of their distance, so that they are no row's own."""
    decimals = 1 - math.floor(math.log10(min(high - low, 1e308) or 1))

    def rounded_up(end: float) -> float:
        near = np.round(end, decimals) if abs(end) < 1e300 else end
        return float(near if near >= end else np.round(near + 10.0**-decimals, decimals))

    return min(low, 0.0 - rounded_up(-low)), max(high, rounded_up(high))


def optimal_starts(distinct: Array, weights: Array, n_bins: int) -> Array:
    """Where the second and later bins start among sorted values, for the least squared error."""
    n = len(distinct)
    require_memory(4 * n * (n_bins + 12), f"Finding {n_bins} k-means bins", "Use fewer bins.")
    middle = n // 2
    centred = distinct / 2 - distinct[middle] / 2
    centred /= 2.0 ** (math.frexp(np.abs(centred).max())[1] - 1)
    terms = weights[:, None] * centred[:, None] ** np.arange(3)
    # Sums run outwards from the middle, so that a far outlier does not drown the others' digits.
    sums = np.zeros((n + 1, 3))
    sums[middle + 1 :] = terms[middle:].cumsum(axis=0)
    sums[:middle] = -terms[:middle][::-1].cumsum(axis=0)[::-1]

    weight, first, second = (sums[1:] - sums[0]).T
    errors = np.concatenate([[np.inf], second - first * first / weight])
    errors[1] = 0.0
    splits = np.zeros((n_bins, n + 1), np.int32)
    with Job("Finding bins", 1) as job:

        def add_bin(n_before: int, before: Array) -> Array:
            after = np.full(n + 1, np.inf)
            fill = (sums, before, n_before, after, splits[n_before], job.signal)
            job.run(lambda: _add_bin(*fill), cost=50 * n)
            return after

        for n_before in range(1, n_bins):
            errors = add_bin(n_before, errors)
    starts = [n]
    for layer in splits[:0:-1]:
        starts.append(layer[starts[-1]])
    return np.array(starts[:0:-1], np.int64)


@kernel
def _add_bin(
    sums: Array, before: Array, n_before: int, after: Array, splits: Array, signal: Array
) -> None:
    """The least error of each prefix with one more bin, and where that bin starts."""
    n = len(before) - 1
    stride = 1
    while 2 * stride <= n - n_before:
        stride *= 2
    while stride and not stopped(signal):
        for stop in range(n_before + stride, n + 1, 2 * stride):
            left = splits[stop - stride] if stop - stride > n_before else n_before
            right = splits[stop + stride] if stop + stride <= n else n
            least, best = np.inf, left
            for start in range(left, min(right + 1, stop)):
                first = sums[stop, 1] - sums[start, 1]
                spread = sums[stop, 2] - sums[start, 2]
                spread -= first * first / (sums[stop, 0] - sums[start, 0])
                error = before[start] + (spread if stop - start > 1 else 0.0)
                if error < least:
                    least, best = error, start
            after[stop], splits[stop] = least, best
        stride //= 2
