import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from orebody.recommend.baskets import learn
from orebody.workflow import samples


@pytest.fixture(scope="module")
def model():
    return ob.recommender(ob.Transactions.from_long(samples.orders(), "order", "product"))


def rates(model):
    return dict(model.evaluation.select("method", "hit_rate").rows())


def test_it_completes_a_meal_and_beats_best_sellers(model):
    assert set(model.recommend(["pasta", "basil"], n=2)) == {"tomato sauce", "parmesan"}
    assert set(model.often_with("jam")) == {"bread", "butter"}
    assert rates(model)["recommender"] > rates(model)["best-sellers"] + 0.2
    assert "best-sellers" in repr(model) and "bought with" in repr(model)


@pytest.mark.parametrize("basket", [[], ["pasta"], ["caviar"], ["jam", "jam", " Tea", "caviar"]])
def test_every_list_is_filled_and_longer_ones_continue_shorter_ones(model, basket):
    everything = model.recommend(basket, n=10**6)
    held = {item.strip().lower() for item in basket}
    assert sorted(everything) == sorted(set(model.vocabulary.items) - held)
    assert model.recommend(basket, n=7) == everything[:7]


def test_a_frame_has_the_lists_of_its_baskets_with_their_reasons(model):
    baskets = [["pasta", "soap"], [], ["coffee", "jam", "milk"]]
    frame = model.recommend(baskets, n=3)
    assert frame.columns == ["id", "rank", "item", "score", "because"]
    for number, basket in enumerate(baskets):
        own = frame.filter(id=number)
        assert own["item"].to_list() == model.recommend(basket, n=3)
        assert own["rank"].to_list() == [1, 2, 3] and own["score"].is_sorted(descending=True)
        assert all(set(because) <= set(basket) for because in own["because"].to_list())
    assert frame["because"][0][0] == "pasta"
    assert set(frame.filter(id=2, item="biscuits")["because"][0]) == {"coffee", "milk"}
    with pytest.warns(ob.OrebodyWarning, match="caviar"):
        model.recommend([["caviar", "tea"], ["tea"]])


def test_pairs_have_their_textbook_measures(model):
    baskets = ob.Transactions.from_long(samples.orders(), "order", "product").to_lists()
    for item, _, other, count, confidence, lift in model.to_polars().rows():
        assert count == sum(item in basket and other in basket for basket in baskets)
        assert confidence == pytest.approx(count / sum(item in basket for basket in baskets))
        assert lift == pytest.approx(confidence / np.mean([other in basket for basket in baskets]))


@pytest.mark.parametrize("copies", [(2, 2), (3, 50), (400, 100), (100, 400)])
def test_a_plain_pair_wins_in_a_small_or_sorted_file(copies):
    model = ob.recommender([["a", "b"]] * copies[0] + [["c", "d"]] * copies[1])
    assert [model.recommend([item], n=1) for item in "abcd"] == [["b"], ["a"], ["d"], ["c"]]


def test_it_follows_a_change_of_season():
    rng = np.random.default_rng(0)
    seasons = ["ice"] * 1500 + ["soup"] * 500
    model = ob.recommender([[f"item {rng.integers(30)}", season] for season in seasons])
    assert model.recommend(["item 3"], n=1) == ["soup"]


def test_noise_is_not_called_a_gain(tmp_path):
    rng = np.random.default_rng(0)
    model = ob.recommender([rng.choice(60, 4, replace=False).tolist() for _ in range(3000)])
    assert rates(model)["recommender"] == pytest.approx(10 / 57, abs=0.03)
    model.report(tmp_path / "page.html")
    assert "no clear gain" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("baskets", [[["a"]], [["a"], ["b"], []], [["a", "b"]]])
def test_too_little_to_hold_out_is_said(baskets, tmp_path):
    model = ob.recommender(baskets)
    assert model.recommend([]) == model.vocabulary.items and "untested" in model.notes[-1]
    assert rates(model) == {"recommender": None, "best-sellers": None}
    model.save(tmp_path / "model.orebody")
    ob.load(tmp_path / "model.orebody").report(tmp_path / "page.html")


def test_a_row_of_a_table_is_offered_no_second_value_of_a_column():
    table = pl.DataFrame({"plan": ["free", "gold"] * 40, "left": ["yes", "no"] * 40})
    model = ob.recommender(ob.Transactions.from_table(table))
    assert model.recommend(["plan=gold"]) == ["left=no", "left=yes"]


def test_older_baskets_than_the_sample_are_learnt_from(monkeypatch):
    monkeypatch.setattr(learn, "_SAMPLE_ENTRIES", 40)
    model = ob.recommender([["a", "b"], ["c", "d"]] * 100)
    assert model.to_polars()["count"].to_list() == [100] * 4


def test_threads_change_nothing(model):
    baskets = ob.Transactions.from_long(samples.orders(), "order", "product")
    alone = ob.recommender(baskets, n_jobs=1)
    assert_frame_equal(alone.recommend(baskets), model.recommend(baskets), check_exact=True)


def test_a_saved_model_answers_alike_and_holds_no_basket(tmp_path):
    orders = samples.orders().select(pl.format("secret{}", "order"), "product")
    lone = pl.DataFrame({"order": ["secret"] * 3, "product": ["x", "y", "tea"]})
    model = ob.recommender(ob.Transactions.from_long(pl.concat([orders, lone]), "order", "product"))
    model.save(path := tmp_path / "model.orebody")
    saved = ob.load(path)
    assert_frame_equal(saved.recommend(orders), model.recommend(orders), check_exact=True)
    assert repr(saved) == repr(model) and b"secret" not in zipfile.ZipFile(path).read("model.json")
    assert saved.recommend(["x"]) == saved.recommend([]) and not saved.often_with("x")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("items", lambda items: items + 1000),
        ("items", lambda items: -1 - items),
        ("starts", lambda starts: starts[::-1]),
        ("values", lambda values: values * np.float32("nan")),
        ("prior", lambda prior: prior[1:]),
    ],
)
def test_damaged_links_are_refused(model, name, damage, tmp_path):
    model.save(path := tmp_path / "model.orebody")
    kind, state, _ = read_archive(path)
    state["model"]["links"][name] = damage(state["model"]["links"][name])
    write_archive(path, kind, state)
    with pytest.raises(ob.InputError, match="damaged"):
        ob.load(path)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: ob.recommender([[], []]), "no item"),
        (lambda model: ob.recommender(samples.orders()), "from_long"),
        (lambda model: model.recommend(["tea"], n=0), "n=0"),
        (lambda model: model.often_with("pastas"), "Did you mean 'pasta'"),
    ],
)
def test_bad_input_is_named(model, call, named):
    with pytest.raises(ob.InputError, match=named):
        call(model)


def test_a_product_lookup_gives_names_and_no_level_is_offered(tmp_path):
    sales = pl.DataFrame({"order": np.arange(300) // 2, "code": [1, 2, 3, 4, 1, 3] * 50})
    names, aisles = ["tea", "jam", "soap", "mop"], ["food", "food", "home", "home"]
    products = pl.DataFrame({"code": [1, 2, 3, 4], "name": names, "aisle": aisles})
    plain, model = (
        ob.recommender(ob.Transactions.from_long(sales, "order", "code", **options))
        for options in ({}, {"products": products, "levels": "aisle"})
    )
    model.save(tmp_path / "model.orebody")
    frame = ob.load(tmp_path / "model.orebody").recommend(sales)
    assert frame.drop("description").equals(plain.recommend(sales))
    assert frame["description"].to_list() == [names[code - 1] for code in frame["item"]]
    assert model.evaluation.equals(plain.evaluation)


def test_sequences_are_not_taken_for_a_basket():
    with pytest.raises(ob.InputError, match="takes baskets"):
        ob.recommender([["a", "b"]]).recommend(ob.Sequences.from_lists([["a"]]))


def test_one_customers_habit_is_not_kept_and_levels_are_not_offered():
    pairs = [("ann", "gin", "pills")] * 9 + [(name, "tea", "jam") for name in "bcdefghij"]
    rows = [(n, who, item) for n, (who, *items) in enumerate(pairs) for item in items]
    table = pl.DataFrame(rows, ["order", "who", "item"], orient="row")
    products = pl.DataFrame({"item": ["tea", "jam"], "aisle": "food", "name": ["Tea", "Jam"]})
    known = {"customer": "who", "products": products, "levels": ["aisle"], "describe": "name"}
    model = ob.recommender(ob.Transactions.from_long(table, "order", "item", **known))
    assert model.to_polars()["bought_with_description"].to_list() == ["Tea", "Jam"]
    assert model.recommend(["tea"]) == ["jam", "gin", "pills"]
    assert set(model.recommend(table)["item"]) == {"tea", "jam", "gin", "pills"}


def test_a_category_of_one_row_is_not_saved(tmp_path):
    table = pl.DataFrame({"plan": ["free", "gold"] * 40 + ["secret"], "left": [*"yn" * 40, "y"]})
    ob.recommender(ob.Transactions.from_table(table)).save(path := tmp_path / "model.orebody")
    assert b"secret" not in zipfile.ZipFile(path).read("model.json")
    assert ob.load(path).recommend(table.select("plan")[:2], n=1)["item"].to_list() == [
        "left=y",
        "left=n",
    ]
