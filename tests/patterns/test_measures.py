import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import hypergeom

from orebody import InputError
from orebody.patterns.fisher import log_p_values
from orebody.patterns.measures import MEASURES, RuleCounts, measure
from tests.naive import rules as naive


def small_tables(n):
    return [
        (both, left, right)
        for left in range(n + 1)
        for right in range(n + 1)
        for both in range(max(0, left + right - n), min(left, right) + 1)
    ]


@pytest.mark.parametrize("n", [1, 2, 7, 24])
def test_p_values_of_every_small_table_are_exact(n):
    tables = small_tables(n)
    expected = [float(naive.fisher(*table, n)) for table in tables]
    assert np.exp(log_p_values(*np.array(tables).T, n)) == pytest.approx(expected, rel=1e-13, abs=0)


def test_p_values_keep_their_digits_far_into_the_tail():
    rng, n = np.random.default_rng(0), 1500
    left, right = rng.integers(1, n, (2, 40))
    both = rng.integers(np.maximum(0, left + right - n), np.minimum(left, right) + 1)
    tables = [*zip(both.tolist(), left.tolist(), right.tolist(), strict=True), (750, 750, 750)]
    exact = [naive.fisher(*table, n) for table in tables]
    expected = [math.log(p.numerator) - math.log(p.denominator) for p in exact]
    assert min(expected) < -1000
    assert log_p_values(*np.array(tables).T, n) == pytest.approx(expected, abs=1e-11)


def test_p_values_hold_for_a_billion_baskets():
    n, left, right = 10**9, 2 * 10**8, 3 * 10**8
    both = 6 * 10**7 + np.array([-9000, 0, 1, 5000, 40_000])
    found = np.exp(log_p_values(both, np.full(5, left), np.full(5, right), n))
    assert found == pytest.approx(hypergeom.sf(both - 1, n, left, right), rel=1e-5, abs=0)


def test_a_p_value_does_not_depend_on_its_neighbours_or_the_threads():
    tables = np.array(small_tables(40)).T * 50
    alone = log_p_values(*tables, 2000, n_jobs=1)
    assert (log_p_values(*tables[:, ::-1], 2000, n_jobs=8)[::-1] == alone).all()


@pytest.mark.parametrize("name", MEASURES)
def test_each_measure_follows_its_definition(name):
    tables = [table for table in small_tables(9) if table[0]]
    found = measure(name, RuleCounts(*np.array(tables, float).T, 9))
    expected = [naive.measures(*table, 9)[name] for table in tables]
    if isinstance(expected[0], Fraction) and name != "p_value":
        assert found.tolist() == [float(value) for value in expected]
    assert found == pytest.approx([float(value) for value in expected])


def test_a_misspelt_measure_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'kulczynski'"):
        measure("kulczinsky", RuleCounts(*np.ones((3, 1)), 1))
