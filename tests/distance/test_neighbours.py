import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from orebody._base.parallel.threads import Job
from orebody.distance.duplicates import first_copies
from orebody.distance.neighbours import search
from orebody.distance.neighbours.kdtree import (
    FIRST,
    HIGH,
    LEAF,
    LOW,
    STOP,
    build_tree,
    choose_frame,
)
from orebody.distance.neighbours.search import RowIndex, weighted_radii
from orebody.distance.spaces import as_points


@given(n=st.integers(1, 900), width=st.integers(1, 4), values=st.sampled_from([1, 3, 1000]))
def test_every_row_is_in_one_leaf_and_inside_its_boxes(n, width, values):
    x = np.random.default_rng(n).integers(0, values, (n, width))
    tree = build_tree(as_points(x), Job("", 1))
    assert sorted(tree.order) == list(range(n))
    held = tree.coordinates.transpose(0, 2, 1).reshape(-1, width)[:n]
    np.testing.assert_array_equal(
        held - held[0], (x[tree.order] - x[tree.order[0]]) * tree.frame.scale
    )
    for node, box in zip(tree.nodes, tree.boxes, strict=True):
        rows = held[node[FIRST] * LEAF : node[STOP] * LEAF]
        assert (rows.min(axis=0) == box[LOW]).all() and (rows.max(axis=0) == box[HIGH]).all()


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("width", [1, 3, 21])
def test_the_nearest_row_is_the_first_of_those_that_tie(metric, width):
    rng = np.random.default_rng(width)
    fitted, new = rng.integers(0, 2 + 30 // width, (2, 2100, width)) * 1.0
    new[:50] = rng.normal(size=(50, width)).round(0) * 2.0**20
    positions, distances = RowIndex(as_points(fitted, metric)).nearest(as_points(new, metric))
    expected = cdist(new, fitted, metric)
    np.testing.assert_array_equal(positions, expected.argmin(axis=1))
    np.testing.assert_array_equal(distances, expected.min(axis=1))


@pytest.mark.parametrize("width", [20, 67, 300])
def test_wide_rows_with_long_tails_find_their_nearest(width):
    rng = np.random.default_rng(width)
    fitted = rng.standard_t(2, (2100, width))
    new = fitted[::-1] + rng.normal(size=fitted.shape) * rng.choice([0.001, 0.1, 3], (2100, 1))
    positions, _ = RowIndex(as_points(fitted)).nearest(as_points(new))
    np.testing.assert_array_equal(positions, cdist(new, fitted).argmin(axis=1))


@pytest.mark.parametrize("scale", [1, 2.0**-300])
def test_turning_onto_principal_axes_loses_no_tie(scale):
    rng = np.random.default_rng(0)
    mixing = rng.integers(-3, 4, (4, 40))
    fitted, new = (rng.integers(0, 9, (2, 2100, 4)) @ mixing + 1e9) * scale
    new[:50] += rng.integers(-9, 9, (50, 40)) * scale * 2.0**20
    assert len(build_tree(as_points(fitted), Job("", 1)).frame.axes) == 40
    positions, _ = RowIndex(as_points(fitted)).nearest(as_points(new))
    np.testing.assert_array_equal(positions, cdist(new, fitted, "sqeuclidean").argmin(axis=1))


@pytest.mark.parametrize("n_groups", [2, 50])
@pytest.mark.parametrize(("spread", "itemsize"), [(1e2, 4), (1e9, 8)])
def test_float64_is_kept_only_where_float32_would_blur_groups(n_groups, spread, itemsize):
    rng = np.random.default_rng(0)
    x = rng.choice(rng.normal(0, spread, (n_groups, 2)), 3000) + rng.normal(size=(3000, 2))
    assert choose_frame(as_points(x)).itemsize == itemsize


def test_copies_are_equal_values_not_equal_bits():
    rows = np.array([[0.0, 1], [1, 0], [-0.0, 1], [np.nan, 1], [np.nan, 1], [1, 0]])
    assert first_copies(rows).tolist() == [0, 1, 0, 3, 4, 1]


def test_a_search_for_many_neighbours_leaves_the_main_thread_to_hear_ctrl_c(monkeypatch):
    threads, n, job = set(), 20_000, Job("", 1)
    monkeypatch.setattr(search, "_find_radii", lambda *_: threads.add(threading.current_thread()))
    tree = build_tree(as_points(np.random.default_rng(0).normal(size=(n, 2))), job)
    weighted_radii(tree, np.ones(n, np.int64), n // 2, job)
    assert threads and threading.main_thread() not in threads
