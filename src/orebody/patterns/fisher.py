"""Fisher's one-sided exact test (1935), for many two-by-two tables at once.

A table's own probability comes from Stirling's series about the expected counts, after Loader
(2000), which stays accurate where differences of log-factorials would not. The tail is then summed
by the ratios of successive terms, a vector of tables at a time: about eight terms for each standard
deviation, and fewer the stronger the association.
"""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd.log import log, log1p

_LANES = simd.VECTOR_BYTES // 8
_TABLE_COST = 20
_NEGLIGIBLE = 1e-15
_TABULATED = 16

# What `_stirling_error` gives below the counts for which its series is exact.
_SMALL_ERRORS = tuple(
    math.log(math.factorial(m) / m**m * math.exp(m) / math.sqrt(2 * math.pi * max(m, 1)))
    for m in range(_TABULATED)
)


def log_p_values(
    both: Array, left: Array, right: Array, n: Array | float, n_jobs: int | None = None
) -> Array:
    """The natural log of the chance that independent sides would meet at least `both` times.

    `left` and `right` count each side among `n` cases. Logs keep their meaning below 1e-308.
    """
    tables = both, left, right, np.broadcast_to(n, len(both))
    both, left, right, totals = (kernel_array(counts, np.float64) for counts in tables)
    logs = np.empty(len(both) + _LANES)

    def test(span: tuple[int, int]) -> None:
        rows = slice(*span)
        _log_tails(
            both[rows], left[rows], right[rows], totals[rows], logs[rows.start :], job.signal
        )
        below_mean = rows.start + np.flatnonzero(
            both[rows] * totals[rows] <= left[rows] * right[rows]
        )
        logs[below_mean] = np.log1p(-np.exp(logs[below_mean]))

    with Job("Testing rules", n_jobs) as job:
        job.map(test, spans(len(both), _TABLE_COST, _LANES), len(both) * _TABLE_COST)
    return logs[: len(both)]


@inline
def _stirling_error(m: Any) -> Any:
    """The log of m! over (m / e)^m times the square root of 2 pi max(m, 1)."""
    x = 1.0 / m
    xx = x * x
    error = x * (1 / 12 - xx * (1 / 360 - xx * (1 / 1260 - xx * (1 / 1680 - xx * (1 / 1188)))))
    if simd.bits(m < _TABULATED):
        for small in range(_TABULATED):
            error = simd.where(m == small, _SMALL_ERRORS[small], error)
    return error


@inline
def _cell_term(cell: Any, excess: Any, expected: Any) -> Any:
    return simd.where(cell > 0.0, cell * log1p(excess / expected), 0.0) + _stirling_error(cell)


@inline
def _log_probability(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The log of the chance of exactly this table, given its margins. Only b or c may be zero."""
    top, bottom, left, right = a + b, c + d, a + c, b + d
    excess = a * d - b * c  # This and the expected counts below are scaled by the total.
    cells = _cell_term(a, excess, top * left) + _cell_term(d, excess, bottom * right)
    cells += _cell_term(b, -excess, top * right) + _cell_term(c, -excess, bottom * left)
    margins = _stirling_error(top) + _stirling_error(bottom) - _stirling_error(top + bottom)
    margins += _stirling_error(left) + _stirling_error(right)
    inside = a * d * simd.maximum(b, 1.0) * simd.maximum(c, 1.0) * (top + bottom) * (2 * math.pi)
    return 0.5 * log(top * bottom * left * right / inside) + margins - cells


@inline
def _tail_ratio(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The chance of this table or a more extreme one, over its own chance."""
    term = tail = simd.splat(1.0)
    while simd.bits(term > 0.0):
        for _ in range(4):
            a, d = a + 1.0, d + 1.0
            term = term * (b * c / (a * d))
            b, c = b - 1.0, c - 1.0
            tail = tail + term
        # Each lane stops by itself, so that a result does not depend on its neighbours.
        term = simd.where(term > tail * _NEGLIGIBLE, term, 0.0)
    return tail


@kernel
def _log_tails(
    both: Array, left: Array, right: Array, n: Array, logs: Array, signal: Array
) -> None:
    """Terms fall only away from the mean, so at or below it, sum the tail that is left out."""
    for row in range(0, len(both), _LANES):
        if stopped(signal):
            return
        a = simd.load_first(both, row, len(both) - row)
        b = simd.load_first(left, row, len(both) - row) - a
        c = simd.load_first(right, row, len(both) - row) - a
        d = simd.load_first(n, row, len(both) - row) - a - b - c
        above, certain = a * d > b * c, a * d == 0.0
        a, b = simd.where(above, a, b + 1.0), simd.where(above, b, simd.maximum(a - 1.0, 0.0))
        d, c = simd.where(above, d, c + 1.0), simd.where(above, c, simd.maximum(d - 1.0, 0.0))
        tail = _log_probability(a, b, c, d) + log(_tail_ratio(a, b, c, d))
        simd.store(logs, row, simd.where(certain, -np.inf, tail))
