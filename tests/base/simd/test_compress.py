import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orebody._base import simd
from orebody._base.compile.jit import kernel
from orebody._base.simd.compress import store_lanes


@kernel
def keep(values, word, out):
    return store_lanes(out, 1, simd.load(values, 0), word)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@given(word=st.integers(-(2**63), 2**63 - 1))
def test_chosen_lanes_are_stored_in_order_within_one_vector(dtype, word):
    values = np.arange(1, 1 + 64 // np.dtype(dtype).itemsize, dtype=dtype)
    out = np.zeros(len(values) + 2, dtype)
    count = keep(values, word, out)
    assert out[1 : 1 + count].tolist() == [v for i, v in enumerate(values) if word >> i & 1]
    assert out[0] == out[-1] == 0
