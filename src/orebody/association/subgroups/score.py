"""What makes a conjunction a subgroup, and how subgroups are ranked.

For n rows whose standardised targets add up to `excess`, the score is the squared z-score,
excess² / n (Klösgen, 1996). Tests use `evidence` instead, since with a skewed target a few rare
events or large amounts give a high z-score by chance.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody.association.itemsets.depth_first.bitsets import count_common

MIN_ROWS = 10  # Of those searched, so that about five held-out rows can test them.
LEAST_GAIN = 0.01  # Of a score. In a large table, a trifle is significant.
MOST_OVERLAP = 0.5  # Rows in both of two subgroups, over rows in either.

LANES = simd.VECTOR_BYTES // 8
_LEAST_SKEW = 0.01  # As good as none, and it can be divided by.


class Scoring(NamedTuple):
    """What a conjunction is judged by."""

    values: Array  # The standardised target, descending, padded to whole vectors of bits.
    skew: float
    critical: float  # The squared z-score that counts as significant.
    sizes: Array  # Of the subgroups listed so far, the first being the whole table.
    effects: Array  # Row j is the least-squares fit of `values` on the first j + 1 of them.


def evidence(n: float, excess: float, skew: float) -> float:
    """The likelihood-ratio statistic of a Poisson law with this skew (Bennett, 1962).

    Without skew it is the squared z-score, and it is never more.
    """
    lift = skew * max(excess, 0.0) / n
    return 2 * n * ((1 + lift) * math.log1p(lift) - lift) / (skew * skew)


_evidence = inline(evidence)


def standardise(y: Array) -> tuple[Array, float]:
    """The values with mean 0 and variance 1, and the skew that `evidence` takes."""
    centred = y - y.mean()
    centred /= np.abs(centred).max() or 1
    centred /= centred.std() or 1
    return centred, max(float((centred * centred * centred).mean()), _LEAST_SKEW)


def p_value(values: Array, skew: float, inside: Array) -> float:
    """The chance that as many rows drawn at random would have as high a mean as those `inside`."""
    n, total, excess = int(np.count_nonzero(inside)), len(values), (values * inside).sum()
    if not 0 < n < total or excess <= 0:
        return 1.0
    squared = max(evidence(n, excess, skew), 0) * (total - 1) / (total - n)
    return math.erfc(math.sqrt(squared / 2)) / 2


@kernel
def judge(words: Array, members: Array, length: int, scoring: Scoring, shared: Array) -> float:
    """The score of the conjunction of the first `length` members, or 0 if it is no subgroup.

    `words` holds a bitset to work in, then one for each listed subgroup; `members` are the offsets
    of conditions' bitsets further on. `shared` has room for a number for each listed subgroup.
    """
    width = len(scoring.values) // 64
    _meet(words, members[:length], 0, width)
    n, excess, _ = _add_up(words, scoring.values)
    if n < MIN_ROWS or _evidence(n, excess, scoring.skew) < length * scoring.critical:
        return 0.0
    score, shared[0] = excess * excess / n, n

    for j in range(1, len(scoring.sizes)):  # It must be higher than earlier subgroups explain.
        shared[j], unexplained = count_common(words, wide(0), (j + 1) * width, width, False), excess
        if shared[j] > MOST_OVERLAP * (n + scoring.sizes[j] - shared[j]):
            return 0.0
        for i in range(j + 1):
            unexplained -= scoring.effects[j, i] * shared[i]
        if _evidence(n, unexplained, scoring.skew) < max(scoring.critical, LEAST_GAIN * score):
            return 0.0

    for dropped in range(1, (1 << length) - 1):  # Each condition must matter.
        _meet(words, members[:length], dropped, width)
        n_wider, wider, squares = _add_up(words, scoring.values)
        if wider > 0 and score < (1 + LEAST_GAIN) * wider * wider / n_wider:
            return 0.0
        mean = wider / n_wider
        variance = (squares / n_wider - mean * mean) * n * (n_wider - n) / n_wider
        if (excess - n * mean) ** 2 < scoring.critical * variance:
            return 0.0
    return score


@inline
def _meet(words: Array, members: Array, dropped: int, width: int) -> None:
    """Make the first bitset the rows that meet the members. Bit 0 of `dropped` omits the last."""
    for word in range(0, width, LANES):
        rows = ~simd.splat_like(words, 0)
        for back in range(len(members)):
            if not dropped >> back & 1:
                rows &= simd.load(words, members[len(members) - 1 - back] + word)
        simd.store(words, word, rows)


@inline
def _add_up(words: Array, values: Array) -> tuple[float, float, float]:
    """The number, sum and sum of squares of the values in the first bitset."""
    n = total = squares = 0.0
    for start in range(0, len(values) // 64, LANES):
        count, first = simd.total(simd.lane_popcounts(simd.load(words, start))), values[64 * start]
        n += count
        if first == values[64 * (start + LANES) - 1]:
            total, squares = total + count * first, squares + count * first * first
            continue
        for word in range(start, start + LANES):
            bits = words[word]
            while bits:
                value = values[64 * word + simd.trailing_zeros(bits)]
                total, squares = total + value, squares + value * value
                bits &= bits - np.uint64(1)
    return n, total, squares
