import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orebody import InputError
from orebody.columns.discretize import BINNINGS, NO_BIN, given_bins, learn_bins
from tests.naive import rules as naive


def labels(bins, values):
    found = bins.assign(np.array(values, float))
    return [None if index == NO_BIN else bins.label(index, index) for index in found]


def holds(label, value):
    if "," not in label:
        return float(label) == value
    low, high = map(float, label[1:-1].split(", "))
    return low < high and low <= value and (value <= high if label[-1] == "]" else value < high)


numbers = st.integers(-5, 5) | st.floats(-1e12, 1e12) | st.floats(1.7e9, 1.7e9 + 1)


@given(st.lists(numbers, min_size=1, max_size=30), st.integers(1, 6), st.sampled_from(BINNINGS))
def test_every_value_gets_a_bin_whose_label_is_true(values, n_bins, binning):
    bins = learn_bins(np.array(values, float), n_bins, binning)
    assert len(bins) <= n_bins
    assert all(map(holds, labels(bins, values), values))


@given(
    st.lists(st.integers(0, 40), min_size=4, max_size=11),
    st.integers(1, 4),
    st.sampled_from([0, 1_700_000_000]),
)
def test_kmeans_bins_have_the_least_squared_error(values, n_bins, offset):
    column = np.array(values) + offset
    found = learn_bins(column.astype(float), n_bins, "kmeans").assign(column)
    groups = [column[found == index].tolist() for index in set(found)]
    assert naive.squared_error(groups) == naive.least_squared_error(values, n_bins)


@pytest.mark.parametrize("outlier", [-1e13, 1e13])
def test_a_far_outlier_does_not_blur_kmeans_bins(outlier):
    values = np.array([outlier, 0, 1, 2, 10, 11, 12, 30, 31])
    found = learn_bins(values, 4, "kmeans").assign(values)
    assert (found[1:] - found[1]).tolist() == [0, 0, 0, 1, 1, 1, 2, 2]


def test_quantile_bins_are_equally_full():
    values = np.random.default_rng(0).lognormal(size=1000)
    assert np.bincount(learn_bins(values, 4, "quantile").assign(values)).tolist() == [250] * 4


def test_a_value_on_a_width_edge_falls_in_the_upper_bin():
    values = np.arange(11) / 10
    found = labels(learn_bins(values, 10, "width"), values)
    assert (found[3], found[7], found[10]) == ("[0.3, 0.4)", "[0.7, 0.8)", "[0.9, 1]")


def test_a_dominant_value_gets_a_bin_of_its_own():
    values = np.array([0.0] * 40 + [5, 6, 7, 8, 9])
    assert labels(learn_bins(values, 4, "quantile"), [0, 5, 9]) == ["[0, 5)", "[5, 9]", "[5, 9]"]


def test_new_values_join_the_outer_learnt_bins_and_gaps_join_none():
    bins = learn_bins(np.arange(9.0), 2, "width")
    assert labels(bins, [-3, np.nan, 99]) == ["[0, 4)", None, "[4, 8]"]


def test_values_beyond_given_edges_get_open_ended_bins():
    values = np.array([10, 30, 40, 70.0])
    found = labels(given_bins(values, [30, 40], "age"), values)
    assert found == ["(-inf, 30)", "[30, 40)", "[40, inf)", "[40, inf)"]
    assert labels(given_bins(values[1:3], [30, 40], "age"), [40, 41]) == ["[30, 40]", None]


@pytest.mark.parametrize("edges", [[], [3, 1], [1, 1], ["a"], [np.nan], [[1, 2]]])
def test_senseless_edges_are_refused(edges):
    with pytest.raises(InputError, match="'age'"):
        given_bins(np.ones(3), edges, "age")


def test_the_outer_edges_are_no_row_s_own_value():
    bins = learn_bins(np.array([21_350, 30_000, 41_000, 52_000, 60_500, 187_654.0]), 2, "quantile")
    assert (bins.lows[0], bins.highs[-1]) == (20_000, 190_000)
