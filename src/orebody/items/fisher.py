"""Fisher's one-sided exact test (1935), for many two-by-two tables at once.

A table's own probability comes from Stirling's series about the expected counts, after Loader
(2000), which stays accurate where differences of log-factorials would not. The tail is then summed
by the ratios of successive terms, a vector of tables at a time: about eight terms for each standard
deviation, and fewer the stronger the association.
"""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, kernel_array
from orebody._base.jit import inline, lean_kernel
from orebody._base.partitions import spans
from orebody._base.signals import stopped
from orebody._base.threads import Job

_LANES = simd.VECTOR_BYTES // 8
_BATCH = 32 * _LANES
_TABLE_COST = 60
_NEGLIGIBLE = 1e-15
_TABULATED = 128

# m! / (m / e)^m, which is near the square root of 2 pi m.
_STIRLING = np.array([math.factorial(m) / m**m * math.exp(m) for m in range(_TABULATED)])


def log_p_values(
    both: Array, left: Array, right: Array, n: int, n_jobs: int | None = None
) -> Array:
    """The natural log of the chance that independent sides would meet at least `both` times.

    `left` and `right` count each side among `n` cases. Logs keep their meaning below 1e-308.
    """
    both, left, right = (kernel_array(counts, np.float64) for counts in (both, left, right))
    logs = np.empty(len(both))
    with Job("Testing rules", n_jobs) as job:

        def test(span: tuple[int, int]) -> None:
            part, cells = slice(*span), np.empty((5, _BATCH))
            _test(both[part], left[part], right[part], float(n), cells, logs[part], job.signal)

        job.map(test, spans(len(both), _TABLE_COST, _BATCH), len(both) * _TABLE_COST)
    return logs


@inline
def _stirling(m: float) -> float:
    if m < _TABULATED:
        return _STIRLING[int(m)]
    x = 1.0 / m
    series = 1 + x * (1 / 12 + x * (1 / 288 - x * (139 / 51840 + x * (571 / 2488320))))
    return math.sqrt(2 * math.pi * m) * series


@inline
def _deviance(cell: float, excess: float, expected: float) -> float:
    return cell * math.log1p(excess / expected) if cell else 0.0


@inline
def _probability(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The chance of exactly this table given its margins, as `factor * exp(exponent)`."""
    top, bottom, left, right = a + b, c + d, a + c, b + d
    excess = a * d - b * c  # This and the expected counts below are scaled by the total.
    exponent = -(
        _deviance(a, excess, top * left)
        + _deviance(b, -excess, top * right)
        + _deviance(c, -excess, bottom * left)
        + _deviance(d, excess, bottom * right)
    )
    margins = _stirling(top) * _stirling(bottom) * _stirling(left) * _stirling(right)
    inside = _stirling(a) * _stirling(b) * _stirling(c) * _stirling(d)
    return margins / (inside * _stirling(top + bottom)), exponent


@inline
def _sum_tails(cells: Array, at: int) -> None:
    """For a vector of tables, the chance of each or a more extreme one, over its own chance."""
    a, b = simd.load(cells, at), simd.load(cells, _BATCH + at)
    c, d = simd.load(cells, 2 * _BATCH + at), simd.load(cells, 3 * _BATCH + at)
    term = tail = simd.splat(1.0)
    while simd.bits(term > 0.0):
        for _ in range(4):
            a, d = a + 1.0, d + 1.0
            term = term * (b * c / (a * d))
            b, c = b - 1.0, c - 1.0
            tail = tail + term
        # Each lane stops by itself, so that a result does not depend on its neighbours.
        term = simd.where(term > tail * _NEGLIGIBLE, term, 0.0)
    simd.store(cells, 4 * _BATCH + at, tail)


@lean_kernel
def _test(
    both: Array, left: Array, right: Array, n: float, cells: Array, logs: Array, signal: Array
) -> None:
    for start in range(0, len(both), _BATCH):
        if stopped(signal):
            return
        size = min(_BATCH, len(both) - start)
        for slot in range(-(-size // _LANES) * _LANES):
            row = start + min(slot, size - 1)
            a, b, c = both[row], left[row] - both[row], right[row] - both[row]
            d = n - a - b - c
            if a == 0 or d == 0:
                a = b = c = d = 0.0
            elif a * d <= b * c:  # Terms fall only away from the mean, so sum the other tail.
                a, b, c, d = b + 1, a - 1, d - 1, c + 1
            cells[0, slot], cells[1, slot], cells[2, slot], cells[3, slot] = a, b, c, d
        for at in range(0, size, _LANES):
            _sum_tails(cells, at)
        for slot in range(size):
            row = start + slot
            a, b, c, d = cells[0, slot], cells[1, slot], cells[2, slot], cells[3, slot]
            factor, exponent = _probability(a, b, c, d)
            factor *= cells[4, slot]
            if a == 0:
                logs[row] = 0.0
            elif both[row] * n > left[row] * right[row]:
                logs[row] = math.log(factor) + exponent
            else:
                logs[row] = math.log1p(-factor * math.exp(exponent))
