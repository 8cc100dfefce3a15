"""The assignment step for sparse rows, in time proportional to their entries times k."""

import math

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody.cluster.means.assign import Census, Ledger, count_move, count_row
from orebody.cluster.means.screen import LANES

_CANCELLED = 1e-6  # Distances below this share of a row's squared norm have lost too many digits.


@inline
def _score(columns: Array, values: Array, centres: tuple[Array, Array], scores: Array) -> float:
    """Fill in each squared distance less the row's squared norm, and return that."""
    (by_column, norms), own = centres, 0.0
    for c in range(0, len(norms), LANES):
        left, right, own = simd.splat(0.0), simd.splat(0.0), 0.0
        for entry in range(len(values)):
            value, at = values[entry], columns[entry] * len(norms) + c
            left = simd.fma(simd.load(by_column, at), value, left)
            right = simd.fma(simd.load(by_column, at + LANES // 2), value, right)
            own += value * value
        simd.store(scores, c, simd.load(norms, c) - left * 2)
        simd.store(scores, c + LANES // 2, simd.load(norms, c + LANES // 2) - right * 2)
    return own


@inline
def _two_least(scores: Array) -> tuple[int, float, float]:
    nearest, first, second = 0, math.inf, math.inf
    for c in range(len(scores)):
        nearest = c if scores[c] < first else nearest
        first, second = min(first, scores[c]), min(second, max(first, scores[c]))
    return nearest, first, second


@inline
def _measure_directly(columns: Array, values: Array, by_column: Array, scores: Array) -> None:
    entry = 0
    for c in range(len(scores)):
        scores[c] = 0.0
    for j in range(len(by_column)):
        stored = entry < len(columns) and columns[entry] == j
        value, entry = values[entry] if stored else 0.0, entry + stored
        for c in range(len(scores)):
            scores[c] += (by_column[j, c] - value) ** 2


@lean_kernel
def assign_sparse(
    data: tuple[Array, Array, Array, Array],
    centres: tuple[Array, Array],
    ledger: Ledger,
    census: Census,
    scores: Array,
    signal: Array,
) -> float:
    """`assign` and `take_census` in one. `centres` is padded, by column, with squared norms."""
    (offsets, columns, values, weights), by_column, k, moved = (
        data,
        centres[0],
        len(ledger.sums),
        0.0,
    )
    for row in range(len(offsets) - 1):
        if stopped(signal):
            break
        weight = weights[row] if len(weights) else 1.0
        entries = slice(offsets[row], offsets[row + 1])
        own = _score(columns[entries], values[entries], centres, scores)
        new, first, second = _two_least(scores[:k])
        if own + second < _CANCELLED * own:
            _measure_directly(columns[entries], values[entries], by_column, scores)
            own, (new, first, second) = 0.0, _two_least(scores[:k])
        count_row(row, new, max(own + first, 0.0), weight, census)
        if len(census.utilities):
            census.utilities[new] += weight * (second - first)
        old, ledger.labels[row] = ledger.labels[row], new
        if new != old:
            moved += weight
            count_move(old, new, weight, ledger)
            for entry in range(offsets[row], offsets[row + 1]):
                ledger.sums[new, columns[entry]] += weight * values[entry]
                if old >= 0:
                    ledger.sums[old, columns[entry]] -= weight * values[entry]
    return moved
