import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import orebody as ob

_FOUR_ROWS = "Its four distinct rows cannot fill eight clusters."
_SHUFFLED = "It shuffles the rows, and clusters of equal size are numbered by their first row."
_AT_EIGHT_CLUSTERS = {
    "check_sample_weights_shape": _FOUR_ROWS,
    "check_sample_weights_not_overwritten": _FOUR_ROWS,
    "check_sample_weight_equivalence_on_dense_data": _SHUFFLED,
    "check_sample_weight_equivalence_on_sparse_data": _SHUFFLED,
}


@pytest.mark.filterwarnings("ignore:.*merged")
@parametrize_with_checks(
    [ob.KMeans(3), ob.KMeans(), ob.FuzzyCMeans(), ob.GaussianMixture(), ob.GaussianMixture(2)],
    expected_failed_checks=lambda e: _AT_EIGHT_CLUSTERS if repr(e) == "KMeans()" else {},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(6))
def test_a_weight_stands_for_that_many_rows(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.random((18, 30)), rng.integers(5, size=18)
    weighted, repeated = (
        ob.KMeans().fit(x, sample_weight=weights),
        ob.KMeans().fit(x.repeat(weights, 0)),
    )
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize("estimator", [ob.KMeans, ob.FuzzyCMeans])
def test_a_row_of_no_weight_does_not_number_the_clusters(estimator):
    fit = estimator(2).fit([[9], [0], [1], [8], [9]], sample_weight=[0, 1, 1, 1, 1])
    assert fit.labels_.tolist() == [1, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (ob.KMeans(n_init=np.arange(2)), "n_init"),
        (ob.GaussianMixture(precisions_init="wide"), "precisions_init"),
        (ob.GaussianMixture(reg_covar=[1, [2, 3]]), "reg_covar"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(estimator, name):
    with pytest.raises(ob.InputError, match=name):
        estimator.fit(np.eye(9))


@pytest.mark.parametrize("columns", [0, (0.0, 1.0), (0, 1, 1), (1, 1), (0, 9)])
def test_a_mixture_is_plotted_over_two_of_its_columns(columns):
    with pytest.raises(ob.InputError, match="columns"):
        ob.GaussianMixture().fit(np.eye(9)).plot(np.eye(9), columns)
