import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import orebody as ob

ESTIMATORS = [
    ob.AgglomerativeClustering(linkage="average"),
    ob.DivisiveClustering(),
    ob.DBSCAN(eps=0.3, min_samples=2),
    ob.HDBSCAN(3, 2),
]
ROWS = np.array([0, 1, 2, 10, 11, 12, 13.0])[:, None] / 10
LABELS = [1, 1, 1, 0, 0, 0, 0]


@parametrize_with_checks(
    [ob.AgglomerativeClustering(), ob.DivisiveClustering(), ob.DBSCAN(), ob.HDBSCAN()]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_precomputed_distances_place_new_rows(estimator):
    model = clone(estimator).set_params(metric="precomputed").fit(ob.pairwise_distances(ROWS))
    assert model.labels_.tolist() == LABELS
    assert model.predict(ob.pairwise_distances([[0.3], [1.4]], ROWS)).tolist() == [1, 0]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_mixed_tables_place_new_rows(estimator):
    table = pd.DataFrame({"size": ROWS.ravel(), "kind": list("aaabbbb")})
    model = clone(estimator).set_params(metric="gower").fit(table)
    assert model.labels_.tolist() == LABELS
    assert model.predict(pd.DataFrame({"size": [None, 1.2], "kind": ["a", None]})).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_changing_the_input_later_does_not_change_the_model(estimator):
    rows = ROWS.copy()
    model = clone(estimator).fit(rows)
    rows[:] = 0
    assert model.predict(ROWS).tolist() == LABELS


@pytest.mark.parametrize("estimator", [ob.AgglomerativeClustering(4), ob.DBSCAN(0.1)])
def test_the_tree_that_predict_keeps_is_not_pickled(estimator):
    rows = np.random.default_rng(0).normal(size=(2500, 2))
    model = clone(estimator).fit(rows)
    size = len(pickle.dumps(model))
    for _ in range(2):
        np.testing.assert_array_equal(model.predict(rows), model.labels_)
    saved = pickle.dumps(model)
    assert len(saved) < size + rows.nbytes
    np.testing.assert_array_equal(pickle.loads(saved).predict(rows), model.labels_)


def test_a_threshold_replaces_the_default_count_but_not_a_chosen_one():
    model = ob.AgglomerativeClustering(linkage="single", distance_threshold=5).fit(ROWS)
    assert model.n_clusters_ == 1
    with pytest.raises(ob.InputError, match="not both"):
        model.set_params(n_clusters=3).fit(ROWS)


def test_dbscan_names_its_cores_and_its_eps():
    model = ob.DBSCAN(eps=2, min_samples=3).fit([[0], [2], [4], [9]])
    assert model.point_types_.tolist() == ["border", "core", "border", "noise"]
    assert (model.core_sample_indices_.tolist(), model.components_.tolist()) == ([1], [[2]])
    assert model.set_params(eps="auto").fit(ROWS).eps_ == pytest.approx(0.2)
    assert model.k_distances_ == pytest.approx([0.1] * 3 + [0.2] * 4)
