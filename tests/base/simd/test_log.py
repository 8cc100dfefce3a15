import numpy as np
import pytest

from orebody._base import simd
from orebody._base.compile.jit import kernel
from orebody._base.simd.log import log, log1p


@kernel
def logs_of(values, out):
    for at in range(0, len(values), simd.lanes(values)):
        simd.store(out, at, log(simd.load(values, at)))
        simd.store(out, len(values) + at, log1p(simd.load(values, at)))


def test_logarithms_agree_with_numpy_at_every_scale():
    rng = np.random.default_rng(0)
    values = np.concatenate([10 ** rng.uniform(-300, 300, 800), rng.uniform(0.5, 2, 799), [1]])
    out = np.empty((2, len(values)))
    logs_of(values, out)
    assert out == pytest.approx(np.array([np.log(values), np.log1p(values)]), rel=1e-15, abs=0)
