"""Ordered answers, vectors with their texts, and places on the Earth."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.columns.ordinal import find_levels

AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
GROUPS = np.arange(240) % 3
TOPICS = ["my parcel never arrived", "please refund the payment", "reset my password again"]


@pytest.mark.parametrize(
    "levels",
    [
        AGREE,
        ["Very Inaccurate", "Moderately Inaccurate", "Slightly Inaccurate", "Slightly Accurate"],
        ["Disagree strongly", "Disagree a little", "Neutral", "Agree a little", "Agree strongly"],
        ["Not at all likely", "Slightly likely", "Very likely", "Extremely likely"],
        ["very_dissatisfied", "somewhat_dissatisfied", "satisfied"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["poor", "fair", "good", "very good", "excellent"],
        ["Strongly oppose", "Oppose", "Neutral; no opinion", "Support"],
        ["Very difficult", "Difficult", "Easy", "Very easy"],
        ["Not at all", "A little", "Moderately", "Quite a bit", "Extremely"],
        ["1 - Strongly disagree", "2", "3", "4", "5 - Strongly agree"],
        ["Always (1)", "Now and then (2)", "Never (3)"],
    ],
)
def test_known_scales_are_put_in_order(levels):
    assert find_levels(sorted([*levels, "Don't know"])) == levels


def test_other_labels_have_no_order_unless_their_numbers_are_asked_for():
    bands = ["under 18", "18-24", "25-34", "100+"]
    assert find_levels(sorted(bands), insisted=True) == bands
    for labels in (bands, ["low", "high", "blue"], ["agree", "unlikely", "happy"], ["low", "high"]):
        assert find_levels(labels) is None
    assert find_levels(["1 - North", "2 - South", "3 - East"]) is None


def survey():
    rng = np.random.default_rng(0)
    means = np.array([[1.5, 4.5, 3], [4.5, 1.5, 3], [3, 3, 4.8]])[GROUPS]
    answers = rng.normal(means, 0.5).round().clip(1, 5).astype(int)
    answers[answers[:, 2] == 2, 2] = 1  # One answer that nobody gave.
    return pl.DataFrame(answers, ["a", "b", "c"]).with_columns(
        a=pl.when(pl.col("b") != 3).then("a")
    )


@pytest.mark.parametrize("words", [AGREE, ["nil", "few", "some", "many", "all"]])
def test_ordered_words_segment_as_their_numbers_do(words, tmp_path):
    numbers = survey()
    worded = numbers.select(pl.all().replace_strict(range(1, 6), words))
    roles = None if words is AGREE else dict.fromkeys("abc", words)
    expected, found = ob.segment(numbers, 3), ob.segment(worded, 3, roles=roles)
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert set(found.preparation["role"]) == {"ordinal"} and set(found.profile["b"]) <= set(words)
    found.save(tmp_path / "model")
    new = pl.DataFrame({"a": [words[0].upper(), "Maybe"], "b": words[4], "c": words[1]})
    with pytest.warns(ob.OrebodyWarning, match="'a' holds 'Maybe'"):
        placed = ob.load(tmp_path / "model").assign(new)
    as_numbers = expected.assign(pl.DataFrame({"a": [1, None], "b": 5, "c": 2}))
    assert_frame_equal(placed.drop("name", "note"), as_numbers.drop("name", "note"))


def test_an_order_that_is_unknown_or_incomplete_is_refused():
    table = pl.DataFrame({"size": ["S", "M", "L"] * 9, "x": range(27, 0, -1)})
    with pytest.raises(ob.InputError, match="order of 'L', 'M' and 'S'"):
        ob.segment(table, 2, roles={"size": "ordinal"})
    with pytest.raises(ob.InputError, match="lacks 1 value: 'L'"):
        ob.segment(table, 2, roles={"size": ["S", "M"]})
    declared = table.cast({"size": pl.Enum([*"SML"])})
    assert ob.segment(declared, 2, roles={"size": "ordinal"}).steps.numeric[0].levels == [*"SML"]


def test_a_type_that_declares_an_order_keeps_it(tmp_path):
    numbers, words = survey(), ["nil", "few", "some", "many", "all"]
    worded = numbers.select(pl.all().replace_strict(range(1, 6), words))
    declared, expected = worded.cast(pl.Enum(words)), ob.segment(numbers, 3).labels
    declared[:100].write_parquet(tmp_path / "1.parquet")
    declared[100:].write_parquet(tmp_path / "2.parquet")
    in_pandas = worded.to_pandas().astype(pd.CategoricalDtype(words, ordered=True))
    for table in (declared, in_pandas, tmp_path / "*.parquet"):
        found = ob.segment(table, 3)
        assert [feature.levels for feature in found.steps.numeric] == [words] * 3
        np.testing.assert_array_equal(found.labels, expected)
    alphabetical = worded.cast(pl.Enum(sorted(words)))
    alphabetical.write_parquet(tmp_path / "3.parquet")
    for table in (alphabetical, worded.to_pandas().astype("category"), tmp_path / "*.parquet"):
        assert set(ob.segment(table, 3).preparation["role"]) == {"category"}


def tickets():
    rng = np.random.default_rng(0)
    vectors = rng.normal(2 * rng.normal(size=(3, 24))[GROUPS]) * rng.lognormal(0, 2, (240, 1))
    texts = [f"hello, {TOPICS[group]} for case {n}" for n, group in enumerate(GROUPS)]
    return pl.DataFrame({"text": texts, "vector": vectors, "age": rng.normal(size=240)})


def test_vectors_are_one_feature_by_cosine_and_their_texts_give_words(tmp_path):
    table = tickets()
    found = ob.segment(table)
    assert adjusted_rand_score(GROUPS, found.labels) == 1
    assert found.descriptions[found.labels[1]] == "words: payment, refund"
    assert found.names[found.labels[2]] == "Again, password"
    found.report(tmp_path / "page.html")
    found.save(tmp_path / "model")
    found.write(tmp_path / "labelled.csv")
    placed = ob.load(tmp_path / "model").assign(tmp_path / "labelled.csv")
    np.testing.assert_array_equal(placed["cluster"], found.labels)
    with pytest.raises(ob.InputError, match="'vector' must hold 24 numbers"):
        found.assign(table.with_columns(vector=[1.0, 2.0, 3.0]))


def test_a_missing_vector_is_imputed():
    table = tickets().with_columns(vector=pl.when(pl.int_range(240) > 0).then("vector"))
    found = ob.segment(table, 3, columns=["vector"])
    assert adjusted_rand_score(GROUPS[1:], found.labels[1:]) == 1
    assert found.to_polars()["anomaly_score"].is_finite().all()


@pytest.mark.parametrize("columns", [None, ["text"]])
def test_free_text_alone_is_refused_with_how_to_embed_it(columns):
    with pytest.raises(ob.InputError, match=r"free text.*embed them"):
        ob.segment(tickets().select("text"), columns=columns)
    with pytest.raises(ob.InputError, match="embed them"):
        ob.segment(pl.DataFrame({"text": [f"item {n} broke" for n in range(40)]}), columns=columns)


def test_a_label_beside_free_text_is_clustered_only_on_request():
    table = tickets().select("text", topic=pl.Series([*"abc"]).gather(GROUPS))
    with pytest.raises(ob.InputError, match=r"Only 'topic'.*embed them"):
        ob.segment(table)
    assert ob.segment(table, 3, columns=["topic"]).k == 3


def places():
    centres = np.array([[60.0, -150.0], [60.0, -149.9], [60.05, -150.0]])[GROUPS]
    return pl.DataFrame(np.random.default_rng(0).normal(centres, 0.003), ["lat", "lon"])


@pytest.mark.parametrize("names", [("lon", "lat"), ("y", "x")])
def test_a_length_clusters_degrees_on_the_earth(names):
    table = places()
    radians = table.to_numpy() * np.pi / 180
    expected = DBSCAN(0.15 / 6371.0088, min_samples=5, metric="haversine").fit(radians).labels_
    table = table.select("lon", "lat").rename(dict(zip(("lon", "lat"), names, strict=True)))
    table = pl.concat([table, table.clear(9)]).with_columns(code=pl.int_range(249) % 7)
    found = ob.segment(table, eps="150m", min_samples=5)
    assert found.method == "dbscan" and set(found.labels[240:]) == {-1}
    np.testing.assert_array_equal(found.labels[:240] < 0, expected < 0)
    assert adjusted_rand_score(expected, found.labels[:240]) > 0.97
    assert found.profile[names[1]].is_between(59.9, 60.1).all()
    assert 0.1 < found.to_polars()["distance"].median() < 0.5  # In kilometres.
    axes = found.plot("map").axes[0]
    assert axes.get_ylabel() == names[1] and not axes.yaxis_inverted()


def test_named_coordinates_keep_their_proportions_under_any_method():
    found = ob.segment(places(), 3)
    north, east = (feature.factor for feature in found.steps.numeric)
    assert east / north == pytest.approx(np.cos(np.radians(60)), rel=0.01)
    assert found.descriptions[found.labels[2]].startswith("around 60.0")
    assert found.names[found.labels[2]] == "North-west"


def test_vectors_may_be_quantised_or_written_by_numpy():
    rng = np.random.default_rng(0)
    whole = rng.normal(20 * rng.normal(size=(3, 32))[GROUPS], 5).astype(int)
    for cells in (whole.tolist(), [str(row / 8) for row in whole]):
        found = ob.segment(pl.DataFrame({"vector": cells}), 3)
        assert adjusted_rand_score(GROUPS, found.labels) == 1


@pytest.mark.parametrize("options", [{"k": 3}, {"eps": "20km"}])
def test_places_lie_together_across_longitude_180(options, tmp_path):
    rng = np.random.default_rng(0)
    east = rng.normal(178 + 2 * GROUPS, 0.05)
    table = pl.DataFrame({"lat": rng.normal(-17, 0.05, 240), "lon": (east + 180) % 360 - 180})
    ob.segment(table, **options).save(tmp_path / "model", keep_rows=True)
    found = ob.load(tmp_path / "model")
    np.testing.assert_array_equal(found.assign(table)["cluster"], GROUPS)
    assert found.names[::2] == ["West", "East"]
    assert found.profile["lon"].abs().round().to_list() == [178, 180, 178]
    assert found.profile["lon"][2] < 0
