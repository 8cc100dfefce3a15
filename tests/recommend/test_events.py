import numpy as np
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody.workflow import samples


@pytest.fixture(scope="module")
def model():
    return ob.recommender(ob.Sequences.from_events(samples.events(), "user", "when", "event"))


def learnt(sequences):
    return ob.recommender(ob.Sequences.from_lists(sequences))


def test_scores_are_the_probabilities_of_the_next_event(model):
    frame = model.recommend([["search", "view product", "add to cart"]], n=100)
    assert frame["item"][:2].to_list() == ["pay", "view product"] and frame.height == 7
    assert frame["score"][:2].to_list() == pytest.approx([2 / 3, 1 / 3], abs=0.06)
    assert frame["score"].sum() == pytest.approx(1, abs=1e-4)
    assert frame["because"][0].to_list() == ["add to cart"]
    assert model.recommend([], n=1) == ["search"] and model.often_with("return item") == ["search"]
    assert model.evaluation["method"].to_list() == ["recommender", "Markov chain", "best-sellers"]


def test_a_pair_is_a_share_of_all_the_times_that_its_first_event_happens():
    model = learnt([["a", "b"]] * 3 + [["a", ["b", "c"]]] * 2 + [["a"]] * 5)
    pairs = model.to_polars().select("item", "next", "count", "confidence")
    assert pairs.rows() == [("a", "b", 5, 0.5), ("a", "c", 2, 0.2)]
    assert model.often_with("b") == []  # Events of one time do not follow each other.


def test_it_sees_past_a_skipped_step():
    rng = np.random.default_rng(0)
    noise = rng.integers(300, size=(1000, 2)).tolist()
    model = learnt(
        [[a, key, b, key.upper()] for (a, b), key in zip(noise, "xy" * 500, strict=True)]
    )
    assert [model.recommend([5, key, "unheard of"], n=1) for key in "xy"] == [["X"], ["Y"]]


def test_it_recalls_what_happened_long_before():
    rng = np.random.default_rng(0)

    def visit(key):
        before, after = rng.integers(6, size=rng.integers(1, 4)), rng.integers(6, size=9)
        return [*before.tolist(), key, *after.tolist(), "till"]

    model = learnt([[*visit(key), key.upper()] for key in "xy" * 300])
    frame = model.recommend([visit(key) for key in "xy" * 20], n=1)
    assert frame["item"].to_list() == [*"XY" * 20]
    assert frame["because"].to_list() == [["x", "till"], ["y", "till"]] * 20


def test_one_long_log_is_learnt_and_tested():
    rates = dict(learnt([[*"abac" * 200]]).evaluation.select("method", "hit_rate").rows())
    assert rates["recommender"] == 1 and 0.6 < rates["Markov chain"] < 0.9


def test_one_persons_history_cannot_be_read_back():
    model = learnt([[*"abc"]] * 60 + [[*"pqr" * 5]])
    assert model.recommend([*"pq"], n=1) != ["r"] and model.often_with("p") == []


def test_a_saved_model_reads_a_log_as_it_read_the_first(model, tmp_path):
    model.save(tmp_path / "model.orebody")
    log = samples.events(40, seed=1)
    frame = ob.load(tmp_path / "model.orebody").recommend(log.reverse(), n=2).sort("id", "rank")
    assert_frame_equal(frame, model.recommend(log, n=2), check_exact=True)
    for (user,), events in log.group_by("user"):
        assert frame.filter(id=user)["item"].to_list() == model.recommend(events["event"], n=2)


@pytest.mark.parametrize("sequences", [[["a"]], [[], ["a", "b"]], [["a"]] * 80])
def test_next_to_nothing_still_fills_a_list(sequences):
    model = learnt(sequences)
    assert sorted(model.recommend(["a"])) == model.vocabulary.items
    assert model.recommend([["a"], []], n=1).height == 2 and "untested" in model.notes[-1]


def test_a_set_is_no_history(model):
    with pytest.raises(ob.InputError, match="no order"):
        model.recommend({"search", "pay"})


def test_a_few_logs_with_nothing_in_common_are_each_learnt():
    model = learnt([[*"abc" * 50], [*"xyz" * 50]])
    assert [model.recommend([event], n=1) for event in "ay"] == [["b"], ["z"]]


def test_a_history_is_collapsed_as_the_log_was():
    log = ob.Sequences.from_events(samples.events(), "user", "when", "event", collapse_repeats=True)
    frame = ob.recommender(log).recommend([["search"], ["search"] * 3, []], n=2).drop("id")
    assert_frame_equal(frame[:2], frame[2:4])


def test_a_tie_with_the_markov_chain_is_admitted(tmp_path):
    learnt([[*"abc"]] * 100).report(tmp_path / "page.html")
    assert "no clear gain on the Markov chain" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("given", [{"ann": ["search"]}, ob.Transactions.from_lists([["pay"]])])
def test_other_kinds_of_data_are_not_taken_for_a_history(model, given):
    with pytest.raises(ob.InputError, match="takes histories"):
        model.recommend(given)
