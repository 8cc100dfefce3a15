"""The nearest centre of sparse rows, in time that follows their stored values.

A row's raw distance is the centre's own size, corrected at the row's stored columns. Where that
cancels most of its digits, as a large offset makes it do, it is taken again by direct differences.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped

_CANCELLED = 1e-4  # A raw distance under this share of the centre's size is taken again.


class SparseRows(NamedTuple):
    """A CSR matrix with sorted, distinct columns in each row."""

    starts: Array  # int64
    columns: Array  # int32
    values: Array  # float64


class CentreColumns(NamedTuple):
    """Centres side by side, padded to whole vectors, with their raw distances from zero."""

    values: Array  # (column, centre)
    sizes: Array
    manhattan: bool


def centre_columns(centres: Array, manhattan: bool) -> CentreColumns:
    k, d = centres.shape
    values = aligned_empty((d, -(-k // 8) * 8), np.float64)
    values[:, :k], values[:, k:] = centres.T, 0.0
    sizes = np.abs(centres).sum(axis=1) if manhattan else np.einsum("ij,ij->i", centres, centres)
    return CentreColumns(values, sizes, manhattan)


@inline
def _direct_raw(rows: SparseRows, i: int, centres: CentreColumns, c: int) -> float:
    summed, at = 0.0, rows.starts[i]
    for column in range(len(centres.values)):
        apart = centres.values[column, c]
        if at < rows.starts[i + 1] and rows.columns[at] == column:
            apart -= rows.values[at]
            at += 1
        summed += abs(apart) if centres.manhattan else apart * apart
    return summed


@lean_kernel
def all_raws(
    rows: SparseRows, picks: Array, centres: CentreColumns, out: Array, signal: Array
) -> None:
    """Set `out[r, c]` to row `picks[r]`'s raw distance to centre `c`. Its rows are padded."""
    width = centres.values.shape[1]
    for r in range(len(picks)):
        if stopped(signal):
            return
        i = picks[r]
        for block in range(0, width, 8):
            summed = simd.splat(0.0)
            for at in range(rows.starts[i], rows.starts[i + 1]):
                value = rows.values[np.uintp(at)]
                theirs = simd.load(centres.values, rows.columns[np.uintp(at)] * width + block)
                if centres.manhattan:
                    summed += simd.absolute(theirs - value) - simd.absolute(theirs)
                else:
                    summed = simd.fma(simd.fma(theirs, -2.0, value), value, summed)
            simd.store(out, r * width + block, summed)
        for c in range(len(centres.sizes)):
            out[r, c] += centres.sizes[c]
            if out[r, c] < _CANCELLED * centres.sizes[c]:
                out[r, c] = _direct_raw(rows, i, centres, c)


@lean_kernel
def choose(
    raws: Array, picks: Array, centres: CentreColumns, labels: Array, leads: Array, moves: Array
) -> int:
    """Label the rows `picks` from their `raws`, as `dense_search.search` does, with scale 1."""
    n_moves = 0
    for r in range(len(picks)):
        best, second, label = math.inf, math.inf, -1
        for c in range(len(centres.sizes)):
            second = min(second, max(raws[r, c], best))
            if raws[r, c] < best:
                best, label = raws[r, c], c
        if label < 0:
            return label
        if not centres.manhattan:
            best, second = math.sqrt(best), math.sqrt(second)
        row = picks[r]
        moves[n_moves, 0], moves[n_moves, 1] = row, labels[row]
        n_moves += label != labels[row]
        labels[row], leads[row] = label, min(second * (1 - 1e-6) - best - 1e-30, 1e30)
    return n_moves
