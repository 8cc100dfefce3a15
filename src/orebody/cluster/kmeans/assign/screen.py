"""A quick float32 pass over every centre, which gives a row's three nearest and safe bounds.

Centres lie across the vector lanes, so any rows can be screened in any order with no repacking.
Nothing is decided here that rounding could have changed: `hamerly` settles such rows in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline
from orebody.cluster.kmeans.assign.state import DenseRows, load_columns

LANES = 16
BATCH = 32
_UNREACHABLE = 1e38  # The score of the lanes that round the centres up to whole vectors.
_LARGEST_NORM = 1e30

_WIDE = simd.REGISTERS >= 32
_INDEXLESS = np.int32(2**31 - 1)


class Centres(NamedTuple):
    """Centres, laid out for kernels. Points are padded to whole vectors.

    Screening and bounds use `(x - origin) * scale`, which keeps float32 from losing large offsets.
    """

    at: Array
    panels: Array  # float32 [vector, column, lane]: -2 * centre, or under Manhattan the centre.
    norms: Array
    travel: Array  # How far each has moved in all; then the summed greatest move of each step.
    origin: Array
    scale: float
    manhattan: bool

    @classmethod
    def of(cls, points: Array, n_columns: int, origin: Array, manhattan: bool) -> "Centres":
        """Centres that have not yet travelled. `move_to` fills in their panels."""
        k, n_panels = len(points), -(-len(points) // LANES)
        exponent = math.frexp((points.max(0) - points.min(0)).max())[1]
        scale = math.ldexp(1.0, -min(max(exponent, -480), 480))
        panels = aligned_empty((n_panels, n_columns, LANES), np.float32)
        panels.fill(0)
        norms = np.full(n_panels * LANES, _UNREACHABLE, np.float32)
        return cls(points.copy(), panels, norms, np.zeros(k + 1), origin, scale, manhattan)


class Batch(NamedTuple):
    """Work space for `BATCH` rows."""

    rows: Array
    norms: Array
    scores: Array
    tops: Array  # int32 [3, row]: the three least scores, each with its centre in the low bits.
    bounds: Array  # [3, row]: at most the nearest's distance, at least the second's and third's.

    @classmethod
    def of(cls, centres: Centres) -> "Batch":
        return cls(
            np.zeros((BATCH, centres.at.shape[1]), np.float32),
            np.zeros(BATCH, np.float32),
            aligned_empty((BATCH, len(centres.norms)), np.float32),
            np.zeros((3, BATCH), np.int32),
            np.zeros((3, BATCH), np.float32),
        )


@inline
def move_to(places: Array, centres: Centres) -> None:
    k, greatest, trusted = len(centres.at), 0.0, True
    for c in range(k):
        norm = squares = absolutes = 0.0
        for j in range(centres.panels.shape[1]):
            move = (places[c, j] - centres.at[c, j]) * centres.scale
            centres.at[c, j] = places[c, j]
            value = (places[c, j] - centres.origin[0, j]) * centres.scale
            centres.panels[c // LANES, j, c % LANES] = value if centres.manhattan else -2 * value
            norm, squares, absolutes = norm + value**2, squares + move**2, absolutes + abs(move)
        centres.norms[c] = 0.0 if centres.manhattan else norm
        trusted &= norm < _LARGEST_NORM
        move = (absolutes if centres.manhattan else math.sqrt(squares)) * (1 + 1e-9)
        centres.travel[c] += move
        greatest = max(greatest, move)
    centres.travel[k] += greatest
    if not trusted:
        centres.norms[0] = math.nan


@inline
def _gather(rows: DenseRows, chosen: Array, centres: Centres, batch: Batch) -> None:
    for r in range(len(chosen)):
        norm = simd.convert(simd.splat_like(rows.values, 0), np.float32)
        for j in range(0, rows.values.shape[1], simd.lanes(rows.values)):
            values = load_columns(rows, chosen[r], j)
            values = (values - simd.load_like(centres.origin, j, values)) * centres.scale
            narrow = simd.convert(values, np.float32)
            simd.store(batch.rows, r * batch.rows.shape[1] + j, narrow)
            norm = simd.fma(narrow, narrow, norm)
        batch.norms[r] = simd.total(norm)


@inline
def _add_row_norms(norms: Any, batch: Batch, r: int) -> Any:
    own = batch.norms
    return norms + own[r], norms + own[r + 1], norms + own[r + 2], norms + own[r + 3]


@inline
def _products(sums: Any, column: Any, rows: Array, r: int, j: int) -> Any:
    return (
        simd.fma(column, rows[r, j], sums[0]),
        simd.fma(column, rows[r + 1, j], sums[1]),
        simd.fma(column, rows[r + 2, j], sums[2]),
        simd.fma(column, rows[r + 3, j], sums[3]),
    )


@inline
def _keep(sums: Any, scores: Array, r: int, panel: int) -> None:
    at, stride = r * scores.shape[1] + panel * LANES, scores.shape[1]
    simd.store(scores, at, sums[0])
    simd.store(scores, at + stride, sums[1])
    simd.store(scores, at + 2 * stride, sums[2])
    simd.store(scores, at + 3 * stride, sums[3])


@inline
def _squared_distances(centres: Centres, batch: Batch, count: int) -> None:
    n_panels, d = centres.panels.shape[0], centres.panels.shape[1]
    paired, rows = n_panels // 2 * 2 * _WIDE, batch.rows
    for p in range(0, paired, 2):
        left, right = simd.load(centres.norms, p * LANES), simd.load(centres.norms, (p + 1) * LANES)
        for r in range(0, count, 8):
            a, b = _add_row_norms(left, batch, r), _add_row_norms(left, batch, r + 4)
            c, e = _add_row_norms(right, batch, r), _add_row_norms(right, batch, r + 4)
            for j in range(d):
                one = simd.load(centres.panels, (p * d + j) * LANES)
                two = simd.load(centres.panels, ((p + 1) * d + j) * LANES)
                a, c = _products(a, one, rows, r, j), _products(c, two, rows, r, j)
                b, e = _products(b, one, rows, r + 4, j), _products(e, two, rows, r + 4, j)
            _keep(a, batch.scores, r, p)
            _keep(b, batch.scores, r + 4, p)
            _keep(c, batch.scores, r, p + 1)
            _keep(e, batch.scores, r + 4, p + 1)
    for p in range(paired, n_panels):
        for r in range(0, count, 4):
            a = _add_row_norms(simd.load(centres.norms, p * LANES), batch, r)
            for j in range(d):
                a = _products(a, simd.load(centres.panels, (p * d + j) * LANES), rows, r, j)
            _keep(a, batch.scores, r, p)


@inline
def _manhattan_distances(centres: Centres, batch: Batch, count: int) -> None:
    n_panels, d, rows = centres.panels.shape[0], centres.panels.shape[1], batch.rows
    for p in range(n_panels):
        for r in range(0, count, 4):
            a = b = c = e = simd.load(centres.norms, p * LANES)
            for j in range(d):
                column = simd.load(centres.panels, (p * d + j) * LANES)
                a += simd.absolute(column - rows[r, j])
                b += simd.absolute(column - rows[r + 1, j])
                c += simd.absolute(column - rows[r + 2, j])
                e += simd.absolute(column - rows[r + 3, j])
            _keep((a, b, c, e), batch.scores, r, p)


@inline
def index_mask(centres: Centres) -> int:
    return (1 << (64 - simd.leading_zeros(len(centres.norms) - 1))) - 1


@inline
def _three_least(batch: Batch, count: int, mask: int) -> None:
    """Floats that are not negative order as their bits do, so each carries its index along."""
    width = batch.scores.shape[1]
    for r in range(count):
        first = second = third = simd.splat(_INDEXLESS)
        for at in range(0, width, LANES):
            score = simd.reinterpret(simd.load(batch.scores, r * width + at), np.int32)
            score = (simd.maximum(score, 0) & ~mask) | (simd.lane_numbers(score) + at)
            first, score = simd.minimum(first, score), simd.maximum(first, score)
            second, score = simd.minimum(second, score), simd.maximum(second, score)
            third = simd.minimum(third, score)
        batch.tops[0, r] = least = simd.lowest(first)
        taken = first == least
        first, second = simd.where(taken, second, first), simd.where(taken, third, second)
        batch.tops[1, r] = least = simd.lowest(first)
        batch.tops[2, r] = simd.lowest(simd.where(first == least, second, first))


@inline
def _bound(centres: Centres, batch: Batch, mask: int) -> None:
    """A score errs by at most e (|x| + |c|)², and |c| is at most |x| plus the distance."""
    d = centres.panels.shape[1]
    unit = (d + 16) * 2.0**-24
    relative = 2 * unit + (mask + 1) * 2.0**-22
    for r in range(0, BATCH, LANES):
        norms = simd.load(batch.norms, r)
        slack = (simd.sqrt(norms * d) * 2 if centres.manhattan else norms * 8) * unit
        slack += 1e-18 if centres.manhattan else 1e-35
        trusted = (norms < _LARGEST_NORM) & (simd.splat(centres.norms[0]) < _LARGEST_NORM)
        for place in range(3):
            score = simd.reinterpret(simd.load(batch.tops, place * BATCH + r), np.float32)
            error = simd.fma(score, relative, slack)
            bound = simd.maximum(score - error, 0) if place else score + error
            bound = bound if centres.manhattan else simd.sqrt(bound)
            simd.store(batch.bounds, place * BATCH + r, simd.where(trusted, bound, 0))


@inline
def screen_batch(rows: DenseRows, chosen: Array, centres: Centres, batch: Batch) -> None:
    """Fill `batch.tops` and `batch.bounds` for up to `BATCH` rows; all bounds are 0 if unsure."""
    _gather(rows, chosen, centres, batch)
    if centres.manhattan:
        _manhattan_distances(centres, batch, len(chosen))
    else:
        _squared_distances(centres, batch, len(chosen))
    _three_least(batch, len(chosen), index_mask(centres))
    _bound(centres, batch, index_mask(centres))
