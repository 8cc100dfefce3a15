"""The assignment step for sparse rows, in time proportional to their entries times k."""

import math

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody.cluster.means.assign import Census, Ledger, count_move, count_row

_CANCELLED = 1e-6  # Distances below this share of a row's squared norm have lost too many digits.


@inline
def _two_least(scores: Array) -> tuple[int, float, float]:
    nearest, first, second = 0, math.inf, math.inf
    for c in range(len(scores)):
        if scores[c] < first:
            nearest, first, second = c, scores[c], first
        elif scores[c] < second:
            second = scores[c]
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
    """As `assign` and `take_census` together. `centres` is by column, with their squared norms."""
    (offsets, columns, values, weights), (by_column, norms), moved = data, centres, 0.0
    for row in range(len(offsets) - 1):
        if stopped(signal):
            break
        own, weight = 0.0, weights[row] if len(weights) else 1.0
        for c in range(len(norms)):
            scores[c] = norms[c]
        for entry in range(offsets[row], offsets[row + 1]):
            value, column = float(values[entry]), by_column[columns[entry]]
            own += value * value
            for c in range(len(norms)):
                scores[c] -= 2 * value * column[c]
        new, first, second = _two_least(scores)
        if own + second < _CANCELLED * own:
            entries = slice(offsets[row], offsets[row + 1])
            _measure_directly(columns[entries], values[entries], by_column, scores)
            own, (new, first, second) = 0.0, _two_least(scores)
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
