import numpy as np

from orebody._base import simd
from orebody._base.compile.jit import kernel
from orebody._base.simd.exp import exp


@kernel
def exponentiate(values):
    for at in range(0, len(values), simd.lanes(values)):
        simd.store(values, at, exp(simd.load(values, at)))


def test_exponentials_agree_with_numpy_and_vanish_below_their_range():
    values = np.r_[np.linspace(-600, 700, 800), np.linspace(-1, 1, 797), -601, -1e300, -np.inf]
    expected = np.where(values < -600, 0, np.exp(values))
    exponentiate(values)
    np.testing.assert_allclose(values, expected, rtol=1e-15)
