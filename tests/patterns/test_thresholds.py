import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.patterns.limits import TooManyResults, count_giving
from orebody.patterns.thresholds import required_count


@given(st.integers(1, 10**6), st.integers(0, 10**6), st.integers(1, 10**6))
def test_a_float_stands_for_the_fraction_that_was_typed(top, rest, n):
    support = Fraction(top, top + rest)
    for baskets in (n, top + rest):
        assert required_count(baskets, float(support), None) == math.ceil(support * baskets)


@pytest.mark.parametrize(
    ("n", "support", "count"),
    [
        (100, 0.07, 7),
        (50, 0.14, 7),
        (100, np.float32(0.07), 7),
        (5, 0.5, 3),
        (5, 1, 5),
        (0, 0.5, 1),
    ],
)
def test_support_rounds_up_exactly(n, support, count):
    assert required_count(n, support, None) == count


@pytest.mark.parametrize(
    ("support", "count", "message"),
    [
        (0, None, "above 0 and at most 1"),
        (float("nan"), None, "above 0 and at most 1"),
        ("5%", None, "must be a number"),
        (5, None, "min_count=5"),
        (None, 0.5, "whole number"),
        (0.5, 2, "not both"),
    ],
)
def test_senseless_thresholds_are_refused(support, count, message):
    with pytest.raises(ob.InputError, match=message):
        required_count(10, support, count)


@given(st.lists(st.integers(1, 60)), st.integers(1, 12), st.integers(0, 5))
def test_the_count_that_gives_enough_patterns(counts, wanted, spare):
    def trial(min_count, limit):
        found = np.array([count for count in counts if count >= min_count])
        if len(found) > wanted + spare:
            raise TooManyResults
        return found

    expected = sorted(counts)[-wanted] if len(counts) >= wanted else 1
    assert count_giving(wanted, trial, highest=60) == expected
