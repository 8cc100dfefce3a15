"""The anomaly score."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import orebody as ob
from orebody.workflow.samples import customers
from orebody.workflow.segment.anomalies.remoteness import MASS


def test_remoteness_is_the_mean_distance_to_the_nearest_twentieth():
    found = ob.segment(customers(500)[0], 4)
    model, cells = found.detector.remoteness, found.run.scored.cells
    expected = []
    for values, codes in zip(cells.transformed.T, cells.codes.T, strict=True):
        apart = np.abs(np.minimum(values, model.ceilings) - model.centres.T) * model.factors
        distances = np.nansum(apart, 1) + sum(
            t[c + 2] for t, c in zip(model.mismatches, codes, strict=True)
        )
        order = np.argsort(distances)
        taken = np.diff(np.minimum(model.masses[order].cumsum(), MASS), prepend=0)
        expected.append(taken @ distances[order] / MASS / model.limit)
    np.testing.assert_allclose(model.scores(cells), expected)


@pytest.mark.parametrize("n_odd", [3, 25])
def test_a_group_of_outliers_cannot_hide_as_its_own_segment(n_odd, tmp_path):
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [12, 0], [6, 60]], [600, 400, n_odd], axis=0)
    is_odd = centres[:, 1] > 0
    table = pl.DataFrame(rng.normal(centres, np.where(is_odd, 0.1, 1)[:, None]), ["x", "y"])
    found = ob.segment(table, 3, "kmeans", scale="none")
    assert found.profile["size"][2] == n_odd
    found.save(tmp_path / "model")
    for rows in (found.to_polars(), ob.load(tmp_path / "model").assign(table)):
        assert roc_auc_score(is_odd, rows["anomaly_score"]) == 1
        assert rows["anomaly"].equals(rows["anomaly_score"] > 1)
        assert set(rows.filter(is_odd)["unusual"]) == {"high y"}


def test_a_segment_that_is_small_but_no_sliver_is_ordinary():
    centres = np.repeat([[0, 0], [12, 0], [6, 60]], [600, 340, 60], axis=0)
    found = ob.segment(pl.DataFrame(np.random.default_rng(0).normal(centres)), 3)
    assert found.n_anomalies <= 5
