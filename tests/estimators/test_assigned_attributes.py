"""What a user assigns to a fitted estimator is what it predicts with."""

import numpy as np
import pytest
from scipy.stats import norm

import orebody as ob

ROWS = np.array([[0.0], [1], [2], [10], [11]])


@pytest.mark.parametrize("method", [ob.KMeans, ob.KMedoids, ob.FuzzyCMeans])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_centres(method, dtype):
    model = method(2).fit(ROWS.astype(dtype))
    assert model.predict(ROWS).tolist() == [0, 0, 0, 1, 1]
    model.cluster_centers_[1] = 2
    assert model.predict(ROWS).tolist() == [0, 0, 1, 1, 1]
    model.cluster_centers_ = [[11], [10], [1]]
    assert model.predict(ROWS).tolist() == [2, 2, 2, 1, 0]
    assert model.score([[10], [11]]) == 0
    model.cluster_centers_ = np.ones((2, 3))
    with pytest.raises(ob.InputError, match="cluster_centers_"):
        model.predict(ROWS)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(
    ("spread", "value"), [("covariances_", 4), ("precisions_", 0.25), ("precisions_cholesky_", 0.5)]
)
def test_a_mixtures_parameters(kind, spread, value):
    model = ob.GaussianMixture(2, kind).fit(ROWS)
    model.weights_, model.means_ = [0.1, 0.9], [[9], [3]]
    getattr(model, spread)[:] = value
    density = 0.1 * norm.pdf(ROWS[:, 0], 9, 2) + 0.9 * norm.pdf(ROWS[:, 0], 3, 2)
    np.testing.assert_allclose(model.score_samples(ROWS), np.log(density))
