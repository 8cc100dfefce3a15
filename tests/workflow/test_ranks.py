import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orebody.workflow.segment.ranks import median, quantile


@given(st.lists(st.integers(-9, 9) | st.floats(-100, 100), min_size=1), st.floats(0, 1))
def test_medians_and_quantiles_are_those_of_numpy(numbers, share):
    values = np.array(numbers, float)
    assert median(values) == np.median(values)
    assert quantile(np.sort(values), share) == pytest.approx(np.quantile(values, share), abs=1e-9)
    assert values.tolist() == numbers


def test_no_values_have_no_median():
    assert np.isnan(median(np.empty(0)))
