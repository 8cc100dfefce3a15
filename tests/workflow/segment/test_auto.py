import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

import orebody as ob


def round_groups(n, seed):
    return make_blobs(n, centers=8 * np.eye(4), random_state=seed)


def thin_parallel_groups(n, seed):
    rng, truth = np.random.default_rng(seed), np.arange(n) % 3
    size, noise = rng.normal(size=(n, 1)), 0.06 * rng.normal(size=(n, 4))
    return size + noise + 0.3 * np.eye(4)[truth], truth


def moons(n, seed):
    return make_moons(n, noise=0.05, random_state=seed)


KINDS = {"kmeans": round_groups, "ellipses": thin_parallel_groups, "shapes": moons}


def table_of(method, n=600, seed=0):
    rows, truth = KINDS[method](n, seed)
    return pl.DataFrame(rows), truth


@pytest.mark.parametrize("method", KINDS)
def test_the_kind_of_groups_is_found_named_and_repeatable(method):
    table, truth = table_of(method)
    found = ob.segment(table)
    assert (found.method, found.k) == (method, truth.max() + 1)
    assert adjusted_rand_score(truth, found.labels) > 0.97
    for again in (found.settings, {"k": found.k}, {"n_jobs": 1}):
        np.testing.assert_array_equal(ob.segment(table, **again).labels, found.labels)


@pytest.mark.parametrize("method", KINDS)
def test_a_saved_model_places_new_rows_and_holds_none(method, tmp_path):
    table, _ = table_of(method)
    found = ob.segment(table)
    found.save(tmp_path / "m.orebody")
    loaded = ob.load(tmp_path / "m.orebody")
    np.testing.assert_array_equal(loaded.assign(table)["cluster"], found.labels)
    new, truth = table_of(method, seed=1)
    assert adjusted_rand_score(truth, loaded.assign(new)["cluster"]) > 0.95


def test_no_prototype_of_a_shape_is_a_row():
    found = ob.segment(table_of("shapes")[0])
    rows = found.model.placer.projection(found.run.points.rows)
    prototypes = found.model.placer.inner.anchors.rows
    assert np.linalg.norm(rows[:, None] - prototypes, axis=2).min() > 1e-6


@pytest.mark.parametrize("method", KINDS)
def test_rows_beyond_the_sample_are_placed_whole_and_in_parts(method, tmp_path, monkeypatch):
    monkeypatch.setattr("orebody.workflow.segment.pipeline.SAMPLE_ROWS", 2000)
    table, truth = table_of(method, 9000)
    for number, part in enumerate(table.iter_slices(3000)):
        part.write_parquet(tmp_path / f"part{number}.parquet")
    for source in (table, tmp_path / "part*.parquet"):
        found = ob.segment(source)
        assert found.method == method
        assert adjusted_rand_score(truth, found.assign(table)["cluster"]) > 0.97


@pytest.mark.parametrize("shape", [(40, 20), (300, 2), (1500, 6)])
@pytest.mark.parametrize("draw", ["uniform", "normal", "exponential", "correlated"])
def test_rows_without_groups_are_said_to_have_none(draw, shape):
    rng = np.random.default_rng(0)
    rows = getattr(rng, draw, rng.normal)(size=shape)
    if draw == "correlated":
        rows = rows @ rng.normal(size=(shape[1], shape[1]))
    assert "no clear groups" in " ".join(ob.segment(pl.DataFrame(rows)).notes)


@pytest.mark.parametrize("seed", [0, 1])
def test_small_groups_are_kept_beside_large_ones(seed):
    rows, truth = make_blobs([3000, 3000, 60, 60, 30], 6, random_state=seed)
    assert adjusted_rand_score(truth, ob.segment(pl.DataFrame(rows)).labels) > 0.99


def test_many_groups_are_counted():
    grid = 10.0 * np.indices((5, 8)).reshape(2, -1).T
    rows, truth = make_blobs(2000, centers=grid, random_state=0)
    assert adjusted_rand_score(truth, ob.segment(pl.DataFrame(rows)).labels) > 0.99


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"linkage": "average"}, "agnes"),
        ({"eps": 0.3}, "dbscan"),
        ({"m": 1.5}, "fuzzy"),
        ({"covariance_type": "diag"}, "gmm"),
        ({"n_init": 2}, "kmeans"),
        ({"metric": "manhattan"}, "kmeans"),
        ({"metric": "gower"}, "pam"),
        ({"weights": {"column_0": 2}}, "kmeans"),
    ],
)
def test_an_option_selects_the_method_that_takes_it(options, method):
    assert ob.segment(table_of("shapes", 100)[0], **options).method == method


def test_explain_shows_the_evidence_and_the_choice():
    steps = list(ob.segment(table_of("shapes")[0], explain=True).trace)
    assert [step.title for step in steps] == ["Valleys of density", "Ellipses", "Result"]
    assert steps[0].rows[0][::3] == (2, "yes") and "dense regions" in steps[2].text


def test_shapes_need_two_columns_of_numbers():
    with pytest.raises(ob.InputError, match="two columns of numbers"):
        ob.segment(table_of("shapes")[0][:, :1], 2, "shapes")


def test_groups_that_overlap_heavily_are_told_from_none():
    rng = np.random.default_rng(1)
    centres, noise = rng.normal(0, 0.5, (5, 50)), rng.normal(size=(500, 50))
    overlapping = ob.segment(centres[rng.integers(5, size=500)] + noise, scale="none")
    assert "no clear groups" in overlapping.notes[0] and "overlap" in overlapping.notes[0]
    assert "overlap" not in ob.segment(noise, scale="none").notes[0]
