import _thread
import sys
import threading
import time

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.parallel.threads import Job
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.patterns.parts import search
from orebody.patterns.parts.medians import medians
from orebody.sequential.data.events import Timing
from orebody.sequential.journeys import hazards
from orebody.sequential.journeys.directly_follows import directly_follows
from tests.distributed.parted import write_parts

ITEMS = ["ale", "Ale ", "bun", "cod", "date", "egg", "fig", "gin", "ham", "ice"]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Rows sorted by item, so that every basket is cut up and no part resembles another."""
    rng, n = np.random.default_rng(0), 2400
    users = rng.integers(400, size=n)
    frame = pl.DataFrame(
        {
            "user": users,
            "day": rng.integers(6, size=n),
            "item": rng.choice(ITEMS, n, p=np.arange(10, 0, -1) / 55),
            "amount": rng.choice([1, 2, 3, 4, 5, -1], n),
        }
    )
    twins = frame.filter(item="cod").with_columns(item=pl.lit("chips"))
    frame = pl.concat([frame, twins]).sort("item")
    frame = frame.with_columns(user=pl.when(pl.int_range(pl.len()) % 211 > 0).then("user"))
    return write_parts(frame, tmp_path_factory.mktemp("log"))


@pytest.fixture(params=["first items", "batches", "levels"])
def way(request, monkeypatch):
    """Each way of searching, which otherwise follows from the sizes."""
    if request.param != "first items":
        monkeypatch.setattr(search, "n_batches", lambda *_: 3)
        monkeypatch.setattr(
            search, "_LEAST_BATCH_COUNT", 1 if request.param == "batches" else 10**9
        )


@pytest.fixture
def baskets(log, engine):
    return [ob.Transactions.from_long(path, "user", "item", "amount") for path in log]


@pytest.fixture
def sequences(log, engine):
    return [ob.Sequences.from_events(path, "user", "day", "item", "amount") for path in log]


def test_baskets_in_parts_have_the_items_notes_and_ids_of_the_whole(baskets):
    whole, parts = baskets
    assert (len(parts), parts.items, parts.notes) == (len(whole), whole.items, whole.notes)
    assert len(whole.notes) == 3
    assert parts.item_counts.tolist() == whole.item_counts.tolist()
    assert parts.matching(["ale", "gin"]) == whole.matching(["ale", "gin"]) != []
    with pytest.raises(ob.InputError, match="never brought together"):
        parts.to_lists()
    with pytest.raises(ob.InputError, match="explain needs all the rows"):
        ob.frequent_itemsets(parts, 0.1, explain=True)


def test_itemsets_match_those_of_the_whole(baskets, way):
    whole, parts = baskets
    for kind in ("all", "closed", "maximal"):
        for options in (
            {"min_count": 12},
            {"min_count": 12, "min_len": 2, "max_len": 3, "without": "bun"},
            {"min_count": 6, "has": "cod"},
            {"min_count": 6, "has": ["chips", "cod"], "max_len": 2},
        ):
            found, expected = (
                ob.frequent_itemsets(d, kind=kind, **options) for d in (parts, whole)
            )
            assert_frame_equal(found.to_polars(), expected.to_polars())
    for options in ({"top_k": 30}, {"min_count": 10**6}, {"min_count": 20, "algorithm": "apriori"}):
        found, expected = (ob.frequent_itemsets(d, **options) for d in (parts, whole))
        assert_frame_equal(found.to_polars(), expected.to_polars())
    n = len(ob.frequent_itemsets(whole, min_count=12))
    assert len(ob.frequent_itemsets(parts, min_count=12, max_results=n)) == n
    with pytest.raises(ob.LimitError, match=f"more than {n - 1} frequent itemsets"):
        ob.frequent_itemsets(parts, min_count=12, max_results=n - 1)


def test_rules_match_those_of_the_whole(baskets, way):
    expected, found = (ob.association_rules(data, 0.05) for data in baskets)
    assert_frame_equal(found.to_polars(), expected.to_polars())
    assert found.matching(3, exceptions=True) == expected.matching(3, exceptions=True)
    wanted = expected.to_polars()["consequent"][0].to_list()
    narrow = ob.association_rules(baskets[1], 0.05, consequent_has=wanted)
    assert_frame_equal(narrow.to_polars(), expected.filter(consequent_has=wanted).to_polars())


def test_sequential_patterns_match_those_of_the_whole(sequences, way):
    whole, parts = sequences
    for options in (
        {"min_count": 15},
        {"min_count": 15, "kind": "closed"},
        {"min_count": 15, "kind": "maximal", "max_gap": 2, "max_len": 3},
        {"min_count": 20, "window": 1, "min_gap": 1, "max_span": 4},
        {"min_count": 6, "has": "fig", "min_len": 2},
        {"min_count": 4, "adjacent": True, "max_len": 3},
        {"min_count": 6, "ends_with": "cod", "max_gap": 3},
        {"top_k": 25},
    ):
        found, expected = (ob.frequent_sequences(data, **options) for data in (parts, whole))
        assert len(expected) > 5
        assert_frame_equal(found.to_polars(), expected.to_polars())
        assert_frame_equal(found.rules().to_polars(), expected.rules().to_polars())
    n = len(ob.frequent_sequences(whole, min_count=15))
    with pytest.raises(ob.LimitError, match=f"more than {n - 1} sequential patterns"):
        ob.frequent_sequences(parts, min_count=15, max_results=n - 1)


def test_sequences_in_parts_answer_questions_about_one_pattern(sequences):
    whole, parts = sequences
    assert (repr(parts), parts.notes, parts.ids) == (repr(whole), whole.notes, whole.ids)
    path = ["ale", "bun", "cod"]
    assert parts.matching(path, max_gap=3) == whole.matching(path, max_gap=3) != []
    assert parts.count(path) == whole.count(path) == parts.count_each([path])[0]
    expected, found = (ob.frequent_sequences(data) for data in sequences)
    assert found.notes == expected.notes
    assert found.typical_gaps(path) == expected.typical_gaps(path)


@pytest.mark.parametrize(
    "shaping", [{"sequence": "user", "session_gap": 1, "collapse_repeats": True}, {}]
)
def test_journeys_in_parts_are_those_of_the_whole(log, engine, shaping, monkeypatch):
    monkeypatch.setattr(hazards, "_MOST_SAMPLE_EVENTS", 1500)
    answers = []
    for path in log:
        data = ob.Sequences.from_events(path, time="day", item="item", **shaping)
        graph, funnel = directly_follows(data.database), data.funnel(["ale", "bun"], by="amount")
        sample = hazards.Hazards(data.database, Timing(), 5)
        rates = [sample.of(((0,), (item,)))[1:] for item in range(5)]
        waits = graph.median_waits(data.database, data.scale, [(0, 1), (2, 0)])
        answers.append((data.ids, funnel.to_polars().rows(), graph.follows.tolist(), waits, rates))
    assert answers[0] == answers[1]


def test_data_past_the_budget_is_mined_in_batches(tmp_path, small_budget, monkeypatch):
    rng, n = np.random.default_rng(1), 60_000
    frame = pl.DataFrame({"id": rng.integers(8000, size=n), "item": rng.geometric(0.1, n)})
    frame = frame.with_columns(time=rng.integers(9, size=n)).sort("item")
    _, parts = write_parts(frame, tmp_path, "parquet")
    monkeypatch.setattr(search, "by_first_items", None)
    found = ob.frequent_itemsets(ob.Transactions.from_long(parts, "id", "item"), 0.02)
    paths = ob.frequent_sequences(ob.Sequences.from_events(parts, "id", "time", "item"), 0.03)
    monkeypatch.delenv("OREBODY_MEMORY_MB")
    assert found.algorithm == "eclat"
    expected = ob.frequent_itemsets(ob.Transactions.from_long(frame, "id", "item"), 0.02)
    assert found.to_dict() == expected.to_dict()
    expected = ob.frequent_sequences(ob.Sequences.from_events(frame, "id", "time", "item"), 0.03)
    assert paths.to_dict() == expected.to_dict()


def test_dask_bags_and_frames_give_the_patterns_of_lists(engine):
    rng = np.random.default_rng(2)
    lists = [rng.choice(4 + i // 20, rng.integers(6)).tolist() for i in range(100)] + [["x", 1]]
    bag = db.from_sequence(lists, npartitions=4)
    for mine in (ob.frequent_itemsets, ob.frequent_sequences):
        assert_frame_equal(mine(bag, 0.04).to_polars(), mine(lists, 0.04).to_polars())
    assert ob.Transactions.from_lists(bag).matching(5) == [i for i, b in enumerate(lists) if 5 in b]
    frame = pl.DataFrame({"id": range(100), "item": lists[:100]}).explode("item").drop_nulls()
    frame = frame.with_columns(shop=pl.col("id") % 2, id=pl.col("id") // 2).sample(
        fraction=1, shuffle=True, seed=0
    )
    lazy = dd.from_pandas(frame.to_pandas(), npartitions=3)
    whole, parts = (ob.Transactions.from_long(t, ["shop", "id"], "item") for t in (frame, lazy))
    assert parts.matching(2) == whole.matching(2)
    assert ob.frequent_itemsets(parts).to_dict() == ob.frequent_itemsets(whole).to_dict()


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        (["7,1,1", "7,2,2"], ["007,2.25,1", "7,2.3,02"], 0.3),
        (["u,1,a", "u,2,b"], ["u,2.1234567890123457,a", "u,3,c"], 0.5),
        (["u,2024-01-01,a", "u,2024-01-02,b"], ["u,2024-01-02 06:00,c", "u,2024-01-04,A"], "6h"),
        (["u,01/02/2024,a", "u,02/02/2024,b"], ["u,03/02/2024,c", "u,13/02/2024,a"], "1d"),
        (["u,,a", ",1,b"], ["u,1.5,a", "u,2,b"], 0.5),
    ],
)
def test_ids_items_and_times_are_read_as_in_the_joined_file(tmp_path, first, second, gap):
    for name, lines in {"part-0": first, "part-1": second, "all": first + second}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["who,when,what", *lines]))
    paths = tmp_path / "all.csv", tmp_path / "part-*.csv"
    whole, parts = (ob.Sequences.from_events(path, "who", "when", "what") for path in paths)
    assert (parts.ids, parts.items, parts.scale) == (whole.ids, whole.items, whole.scale)
    expected, found = (ob.frequent_sequences(d, min_count=1, max_gap=gap) for d in (whole, parts))
    assert max(expected.n_elements) > 1
    assert found.to_dict() == expected.to_dict()


@pytest.mark.parametrize("sizes", [[0, 0], [1], [3, 0, 4], [9000, 5, 20_001], [30_000, 30_000]])
@pytest.mark.parametrize("variety", [3, 10**9])
def test_medians_of_parts_are_exact(sizes, variety):
    rng = np.random.default_rng(3)
    matrices = [i * variety // 2 + rng.integers(variety, size=(2, n)) for i, n in enumerate(sizes)]
    expected = np.median(np.hstack(matrices), axis=1).tolist() if sum(sizes) else [None] * 2
    assert medians(lazy_parts([[*np.sort(own)] for own in matrices], Job("Testing"))) == expected


def test_baskets_on_a_lost_worker_are_rebuilt(log, client):
    whole, parts = (ob.Transactions.from_long(path, "user", "item") for path in log)
    holder = next(worker for worker, keys in client.has_what().items() if keys)
    client.restart_workers([holder])
    found, expected = (ob.frequent_itemsets(data, min_count=12) for data in (parts, whole))
    assert found.to_dict() == expected.to_dict()


def test_ctrl_c_stops_a_search_in_parts(engine, request):
    def is_searching():
        return any(frame.f_code.co_name == "_walk" for frame in sys._current_frames().values())

    def wait_until(wanted):
        for _ in range(6000):
            if any(run(is_searching).values()) == wanted:
                return True
            time.sleep(0.01)
        return False

    is_searching.__module__ = "__main__"  # So that it travels by value.
    on_cluster = engine == "cluster"
    run = request.getfixturevalue("client").run if on_cluster else lambda check: {"here": check()}
    histories = np.random.default_rng(0).integers(4, size=(4, 20_000)).tolist()
    data = ob.Sequences.from_lists(db.from_sequence(histories, npartitions=2))
    assert len(ob.frequent_sequences(data, 1.0, max_len=2, max_gap=500)) == 20
    threading.Thread(target=lambda: wait_until(True) and _thread.interrupt_main()).start()
    with pytest.raises(KeyboardInterrupt):
        ob.frequent_sequences(data, 1.0, max_len=30, max_gap=500)  # 4 ** 30 patterns.
    assert wait_until(False)
    assert len(ob.frequent_sequences(data, 1.0, max_len=1)) == 4
