import numpy as np
import pytest

from orebody._base.compile.jit import kernel
from orebody.distance import tiles
from orebody.distance.metrics import raw_distance, subset, true_distance_array
from orebody.distance.pairwise import distance_matrix, nearest
from orebody.distance.registry import METRICS
from orebody.distance.spaces import as_points
from tests.naive import distances as naive


@kernel
def one_at_a_time(points, i, by_pair):
    for j in range(len(points.ids)):
        by_pair[j] = raw_distance(points, i, points, j)


def points_and_matrix(metric, n=75):
    x = np.random.default_rng(0).uniform(-1.5, 1.5, (n, 2 if metric == "haversine" else 5))
    if metric == "precomputed":
        return as_points(naive.matrix(x), metric), naive.matrix(x)
    return as_points(x, metric), naive.matrix(x, metric)


@pytest.mark.parametrize("metric", [*METRICS, "minkowski:3"])
def test_every_route_gives_the_same_bits(metric):
    points, expected = points_and_matrix(metric)
    chosen = [*range(20, 60), 3, 3, 74, 9, 1]
    points, n = subset(points, chosen), len(chosen)
    packed, matrix = tiles.pack(points), distance_matrix(points, points)
    np.testing.assert_allclose(matrix, expected[np.ix_(chosen, chosen)], atol=1e-12)
    for i in (0, 41, n - 1):
        by_pair, by_row = np.full((2, len(packed.ids)), np.inf)
        one_at_a_time(points, i, by_pair)
        tiles.fill_row(points, i, packed, 0, n, by_row)
        np.testing.assert_array_equal(by_row, by_pair)
        np.testing.assert_allclose(true_distance_array(points.metric, by_row)[:n], matrix[i], 1e-15)
        tiles.finish(points.metric, by_row, 0, len(by_row))
        np.testing.assert_array_equal(by_row[:n], matrix[i])
        assert np.isinf(by_row[n:]).all()


@pytest.mark.parametrize("metric", [*METRICS, "minkowski:3"])
def test_nearest_is_the_earliest_of_the_closest(metric):
    points, expected = points_and_matrix(metric)
    chosen = [*range(40)] * 12
    positions, distances = nearest(points, subset(points, chosen))
    assert positions.tolist() == expected[:, :40].argmin(axis=1).tolist()
    np.testing.assert_allclose(distances, expected[:, :40].min(axis=1), atol=1e-12)
