import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orebody._base.parallel.threads import Job
from orebody.cluster.auto.axes import LinearMap
from orebody.cluster.auto.valleys import Valleys, excess_masses, fill_steps
from orebody.cluster.hierarchical.merges import Merges
from tests.naive.cluster import valleys as naive

small = st.integers(0, 6)


@given(st.lists(st.tuples(small, small), min_size=2, max_size=30))
def test_the_passes_are_the_least_tree_of_mutual_reachability(rows):
    valleys = Valleys.of(np.array(rows, float), LinearMap(np.zeros(2), np.eye(2)), Job("Test"))
    expected = naive.mutual_reachability_lengths(rows, neighbours=5)
    np.testing.assert_allclose(np.sort(valleys.passes.heights), expected, atol=1e-12)
    assert len(set(valleys.cut(2).labels)) == 2


@given(st.data(), st.integers(2, 14))
def test_excess_masses_match_their_definition(data, n):
    joins = [(row, data.draw(st.integers(0, row - 1)), data.draw(small)) for row in range(1, n)]
    edges = sorted(joins, key=lambda edge: edge[2])
    radii = data.draw(st.lists(st.lists(small, min_size=n, max_size=n), min_size=3, max_size=3))
    left, right, lengths = (np.array(column) for column in zip(*edges, strict=True))
    found = excess_masses(Merges(left, right, lengths.astype(float)), np.array(radii, float))
    np.testing.assert_allclose(found, naive.excess_masses(edges, radii), atol=0.01)


def test_dithering_fills_the_steps_of_a_count_but_not_a_true_gap():
    values = np.repeat([1.0, 2, 3, 20, 21], 400)[:, None]
    spread = np.sort(fill_steps(values, np.random.default_rng(0))[:, 0])
    assert np.count_nonzero(np.diff(spread) > 0.1) == 1
    assert np.diff(spread).max() > 14
