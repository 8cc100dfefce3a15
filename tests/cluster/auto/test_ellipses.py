import numpy as np
import pytest
from scipy.stats import multivariate_normal

from orebody.cluster.auto.axes import Axes, principal_components, tie_chances
from orebody.cluster.auto.ellipses import Components


def components_of(rows):
    return Components.of(
        rows, Axes.plain(rows.shape[1]), tie_chances(rows), np.random.default_rng(0)
    )


def test_each_row_joins_its_likeliest_ellipse():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 3)) * np.repeat([[1, 1, 1], [3, 0.2, 1]], 150, axis=0)
    rows[150:] += 2
    components = components_of(rows)
    fit = components.fit(np.arange(300) // 150)
    model = zip(fit.gaussians.weights, fit.gaussians.means, fit.gaussians.covariances, strict=True)
    densities = [w * multivariate_normal(m, c).pdf(components.rows) for w, m, c in model]
    np.testing.assert_array_equal(fit.labels, np.argmax(densities, axis=0))


def test_the_gain_of_two_distant_groups_is_what_their_variances_say():
    rows = np.random.default_rng(0).normal(size=(20_000, 1)) + np.repeat([[-10], [10]], 10_000, 0)
    fit = components_of(rows).fit(np.arange(20_000) // 10_000)
    whole, own, blur = 101, 1, 0.101
    expected = np.log((whole + blur) / (own + blur)) / 2 - np.log(2)
    assert fit.gain == pytest.approx(expected, abs=0.02)


def test_splitting_on_a_flag_gains_nothing():
    rng = np.random.default_rng(0)
    flags = np.arange(1000) % 2
    assert components_of(np.column_stack([flags, rng.normal(size=1000)])).fit(flags).gain < 0.2


def test_a_stray_row_is_no_group():
    rows = np.append(np.random.default_rng(0).normal(size=50), 1000)[:, None]
    assert components_of(rows).fit(np.arange(51) // 50) is None


@pytest.mark.parametrize("width", [30, 400])
def test_principal_components_keep_the_variance_that_the_svd_does(width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, width)) * 0.9 ** np.arange(width) + 5
    found = principal_components(rows, np.ones(width, bool), rng)(rows)
    expected = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)[:20]
    np.testing.assert_allclose(np.linalg.norm(found, axis=0), expected, 1e-6)
