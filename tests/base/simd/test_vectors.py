import os
import subprocess
import sys

import numpy as np
import pytest

from orebody._base import simd
from orebody._base.compile.jit import inline, kernel


@inline
def _blend(x, y):
    z = simd.fma(x, y, 2) - 1 / y
    z += simd.sqrt(simd.absolute(-x)) * 3
    return simd.where((x < y) & ~(x == 0), z, simd.maximum(simd.minimum(x, y), 0))


@kernel
def _arithmetic(x, y, out):
    for i in range(0, x.size, simd.lanes(x)):
        simd.store(out, i, _blend(simd.load(x, i), simd.load(y, i)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_matches_numpy(dtype):
    x, y = np.random.default_rng(0).normal(size=(2, 64)).astype(dtype)
    x[::5] = 0
    out = np.empty_like(x)
    _arithmetic(x, y, out)
    z = x * y + 2 - 1 / y + np.sqrt(np.abs(x)) * 3
    expected = np.where((x < y) & (x != 0), z, np.maximum(np.minimum(x, y), 0))
    np.testing.assert_allclose(out, expected, rtol=1e-5)


@kernel
def _reductions(x, n, rows):
    v = simd.load_first(x, 0, n)
    simd.prefetch(x, 1000)
    numbers = simd.convert(simd.lane_numbers(v), np.int32)
    kept = simd.store_where(rows, 0, numbers + 10, v > 0)
    return simd.total(v), simd.lowest(v), simd.highest(v), simd.bits(v < 0), kept, simd.lane(v, 1)


def test_partial_loads_reductions_and_compaction():
    rows = np.zeros(8, np.int32)
    assert _reductions(np.array([3.0, -1.0, 5.0, 99.0]), 3, rows) == (7, -1, 5, 0b10, 2, -1)
    assert rows[:3].tolist() == [10, 12, 0]


@kernel
def _integers(words, small, out):
    v = simd.load(words, 0)
    low, high = simd.interleave(v, simd.convert(simd.load_like(small, 0, v), v) << 1)
    simd.store(out, 0, low)
    simd.store(out, 8, high)
    one = simd.reinterpret(simd.splat_like(v, 0x3FF << 52), np.float64)
    word = words[4]
    return (
        simd.total(simd.lane_popcounts(v)),
        simd.total(one + simd.splat(0.5)),
        (simd.popcount(word), simd.trailing_zeros(word), simd.leading_zeros(word)),
        simd.exact_fma(0.1, 10.0, -1.0),
    )


def test_integer_lanes_and_bit_counts():
    words, out = np.arange(8, dtype=np.uint64), np.zeros(16, np.uint64)
    assert _integers(words, np.arange(8, dtype=np.uint8), out) == (12, 12, (1, 2, 61), 2.0**-54)
    assert out.tolist() == [value for i in range(8) for value in (i, 2 * i)]


def test_features_that_numba_is_told_to_avoid_are_not_claimed():
    program = "from orebody._base.simd.vector import *; print(has_feature('avx2'), REGISTERS)"
    settings = {**os.environ, "NUMBA_ENABLE_AVX": "0"}
    shown = subprocess.check_output([sys.executable, "-c", program], env=settings)
    assert shown.split() == [b"False", b"8"]
