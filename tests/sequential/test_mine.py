import numpy as np
import pytest

import orebody as ob
from orebody.sequential.growth import search
from orebody.sequential.mining import threshold
from tests.naive import sequences as naive
from tests.sequential.samples import TEXTBOOK, counts, of_pairs, pattern, random_case, timed

ALGORITHMS = ["prefixspan", "gsp"]
KINDS = ["all", "closed", "maximal"]


def mined(data, **options):
    return ob.frequent_sequences(data, **options).to_dict()


@pytest.mark.parametrize("seeds", [range(start, start + 60) for start in (0, 60, 120)], ids=str)
def test_both_miners_agree_with_the_definitions(seeds):
    for seed in seeds:
        sequences, min_count, timing = random_case(seed)
        data, frequent = of_pairs(sequences), naive.frequent(sequences, min_count, **timing)
        for kind in KINDS:
            options = {"min_count": min_count, "kind": kind, **timing}
            expected = naive.condensed(
                frequent, kind, contiguous=timing.keys() & {"max_gap", "adjacent"}
            )
            grown = ob.frequent_sequences(data, **options)
            assert grown.to_dict() == expected, (seed, kind)
            joined = ob.frequent_sequences(data, algorithm="gsp", **options)
            assert joined.to_polars().equals(grown.to_polars()), (seed, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_lengths_and_required_items_filter_the_whole_result(kind):
    for seed in range(200, 240):
        sequences, min_count, timing = random_case(seed)
        data, options = of_pairs(sequences), {"min_count": min_count, "kind": kind, **timing}
        whole, required = mined(data, **options), data.items[:2]
        short = {p: count for p, count in whole.items() if 2 <= naive.n_items(p) <= 3}
        holding = {p: count for p, count in whole.items() if set().union(*p) >= set(required)}
        for algorithm in ALGORITHMS:
            assert mined(data, min_len=2, max_len=3, algorithm=algorithm, **options) == short
            assert mined(data, has=required, algorithm=algorithm, **options) == holding
            for last in (data.items[-1:], data.items[1:3]):
                ending = {p: count for p, count in whole.items() if p[-1] >= set(last)}
                found = mined(data, ends_with=last, algorithm=algorithm, **options)
                assert list(found.items()) == list(ending.items()), seed


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ends_with_spares_the_patterns_that_end_otherwise(algorithm):
    data = [[*range(60), 100 + row, 200 + row, "end"] for row in range(2)]
    found = mined(data, min_count=2, max_gap=2, ends_with="end", max_results=5, algorithm=algorithm)
    assert found == {(frozenset(["end"]),): 2}


def test_adjacent_steps_may_stretch_across_a_window():
    data = timed("a@1 x@2 b@3")
    assert pattern("a b") not in mined(data, min_count=1, adjacent=True)
    assert pattern("a b") in mined(data, min_count=1, adjacent=True, window=1)


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_top_k_is_the_head_of_the_whole_result(kind):
    for seed in range(240, 260):
        sequences, _, timing = random_case(seed)
        options = {"kind": kind, "min_len": 2, **timing}
        whole = ob.frequent_sequences(of_pairs(sequences), min_count=1, **options).to_polars()
        top = ob.frequent_sequences(of_pairs(sequences), top_k=7, **options).to_polars()
        assert top.equals(whole.head(7))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
class TestSmallExamples:
    def test_textbook_objects(self, algorithm):
        options = {"min_support": 0.5, "algorithm": algorithm}
        found = mined(TEXTBOOK, **options)
        assert (len(found), sum(found.values())) == (30, 102)
        maximal = counts("1 5:3, 4 5:3, 1 24:3, 2 34:3, 3 45:3, 2 3 5:3, 12 23:3")
        assert mined(TEXTBOOK, kind="maximal", **options) == maximal
        others = counts("2:5, 3:5, 4:5, 24:4, 1 2:4, 2 3:4, 3 5:4")
        assert mined(TEXTBOOK, kind="closed", **options) == maximal | others
        lost = {pattern("1 5"), pattern("2 5"), pattern("4 5")}
        assert mined(TEXTBOOK, max_gap=1, **options) == {p: found[p] for p in found.keys() - lost}

    def test_a_gap_limit_keeps_a_pattern_whose_subsequence_is_absent(self, algorithm):
        found = mined(timed("a@0 b@1 b@3 c@6"), min_count=1, max_gap=3, algorithm=algorithm)
        assert len(found) == 10 and pattern("a b c") in found and pattern("a c") not in found

    def test_sequences_count_once_and_may_skip_items(self, algorithm):
        data = [list("abab"), list("axb"), ["a"]]
        assert mined(data, min_count=2, algorithm=algorithm) == counts("a:3, b:2, a b:2")

    def test_closed_allows_no_extension_anywhere(self, algorithm):
        data, options = [list("abc"), list("bac"), list("abac")], {"algorithm": algorithm}
        assert len(mined(data, min_count=2, **options)) == 9
        longest = counts("a b c:2, b a c:2")
        assert mined(data, min_count=2, kind="closed", **options) == longest | counts(
            "a c:3, b c:3"
        )
        assert mined(data, min_count=2, kind="maximal", **options) == longest

    def test_under_max_gap_only_contiguous_patterns_beat_others(self, algorithm):
        data = [list("ad"), list("abcd")]
        found = mined(data, min_count=1, max_gap=1, kind="maximal", algorithm=algorithm)
        assert found == counts("a d:1, a b c d:1")

    def test_support_on_the_threshold_counts(self, algorithm):
        data = [["a", "b"]] * 7 + [["c"]] * 43
        assert mined(data, min_support=0.14, algorithm=algorithm) == counts("a:7, b:7, a b:7, c:43")

    @pytest.mark.parametrize("data", [[], [[]], [[[]], []], [["a"], ["b"]]])
    @pytest.mark.parametrize("kind", KINDS)
    def test_nothing_found_is_an_empty_result(self, algorithm, data, kind):
        found = ob.frequent_sequences(data, min_count=2, kind=kind, algorithm=algorithm, max_gap=2)
        assert found.to_polars().columns == ["pattern", "count", "support"]
        assert len(found) == len(found.to_dict()) == len(found.rules().to_polars()) == 0
        assert len(ob.frequent_sequences(data, kind=kind, algorithm=algorithm)) == 0

    def test_the_limit_is_on_rows_and_inclusive(self, algorithm):
        for kind, rows in (("all", 30), ("maximal", 7)):
            options = {"min_count": 3, "kind": kind, "algorithm": algorithm}
            assert len(mined(TEXTBOOK, max_results=rows, **options)) == rows
            with pytest.raises(ob.LimitError, match=f"more than {rows - 1} .*max_len"):
                mined(TEXTBOOK, max_results=rows - 1, **options)


def test_rows_are_commonest_first_then_shortest_then_alphabetical():
    frame = ob.frequent_sequences([[["b", "a"], "c"], ["c"]], min_count=1, max_len=2).to_polars()
    assert frame["pattern"].to_list() == [
        *([["c"]], [["a"]], [["b"]]),
        *([["a", "b"]], [["a"], ["c"]], [["b"], ["c"]]),
    ]
    assert frame["support"].to_list() == [1, 0.5, 0.5, 0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    ("sequence", "timing"),
    [
        (list(range(60)), {}),
        (list(range(60)), {"max_span": 100}),
        ([list(range(60))], {}),
        ([list(range(30)), list(range(30))], {"max_gap": 1}),
        ([list(range(30)), list(range(30, 60))], {"window": 0.5, "min_gap": 0.5}),
        (np.random.default_rng(0).integers(3, size=200).tolist(), {}),
    ],
)
def test_copies_of_a_long_sequence_explode_unless_condensed(sequence, timing):
    with pytest.raises(ob.LimitError, match="kind='closed'"):
        mined([sequence] * 2, min_count=2, max_results=100_000, **timing)
    whole = tuple(frozenset(np.ravel(element).tolist()) for element in sequence)
    for kind in ("closed", "maximal"):
        assert mined([sequence] * 2, min_count=2, kind=kind, **timing) == {whole: 2}


@pytest.mark.parametrize(
    ("length", "items_at_once"), [(12, 3), (33, 3), (64, 1), (65, 1), (66, 2), (90, 1)]
)
def test_projections_and_bitmaps_agree_with_gsp_on_longer_sequences(length, items_at_once):
    rng = np.random.default_rng(length)
    rare = rng.integers(1, 4 * length * items_at_once, size=(40, length, items_at_once))
    data = [
        [[0, *element] if rng.random() < 0.1 else element for element in row]
        for row in rare.tolist()
    ]
    data += [[2000 + step for step in range(length)]] * 5  # Fills a bitmap to its last bit.
    found = mined(data, min_count=4, max_len=3)
    assert found == mined(data, min_count=4, max_len=3, algorithm="gsp")
    for kind in ("closed", "maximal"):
        unpruned = mined(data[:40], min_count=4, kind=kind, algorithm="gsp")
        assert mined(data[:40], min_count=4, kind=kind) == unpruned


@pytest.mark.parametrize("length", [63, 64, 65, 128, 129, 200])
def test_bitmaps_carry_across_words_in_long_dense_sequences(length):
    rng = np.random.default_rng(length)
    steps = rng.integers(min(length // 6, 16), size=(13, length, 1)).tolist()
    data = [[element + [99] * (rng.random() < 0.02) for element in row] for row in steps]
    found = mined(data, min_count=12, max_len=3)
    assert len(found) > 300 and found == mined(data, min_count=12, max_len=3, algorithm="gsp")


def clickstreams(n, seed=0):
    rng = np.random.default_rng(seed)
    pages = rng.zipf(1.4, size=(n, 14)) % 300
    return ob.Sequences.from_lists(pages.tolist(), rng.integers(20, size=(n, 14)).tolist())


@pytest.mark.parametrize(
    "timing", [{}, {"max_gap": 5, "window": 1}, {"adjacent": True, "window": 4}]
)
def test_threads_and_buffer_sizes_change_nothing(timing, monkeypatch):
    data, options = clickstreams(1500), {"min_count": 12, "kind": "closed", **timing}
    expected = ob.frequent_sequences(data, n_jobs=1, **options).to_polars()
    assert len(expected) > 3000
    monkeypatch.setattr(search, "_FIRST_ARENA_WORDS", 8)
    monkeypatch.setattr(search, "_SPARE_PENDING_NODES", 0)
    monkeypatch.setattr(search, "_NODES_A_FLUSH", 50)
    for n_jobs in (1, 2, 8):
        assert ob.frequent_sequences(data, n_jobs=n_jobs, **options).to_polars().equals(expected)


def test_a_support_is_chosen_and_stated_when_none_is_given():
    data = clickstreams(500)
    found = ob.frequent_sequences(data, max_gap=4)
    assert f"({found.min_count} sequences) was chosen" in found.notes[-1]
    assert 400 < (found.n_elements > 1).sum() < 600
    assert found.to_dict() == mined(data, min_count=found.min_count, max_gap=4)


@pytest.mark.parametrize("options", [{}, {"top_k": 300}, {"kind": "closed"}])
def test_nearing_a_support_in_steps_chooses_the_same_one(options, monkeypatch):
    data = clickstreams(500)
    expected = ob.frequent_sequences(data, **options).settings
    monkeypatch.setattr(threshold, "_TRIAL_EVENTS", 0)
    assert ob.frequent_sequences(data, **options).settings == expected


def test_long_histories_of_few_items_get_a_length_limit_when_no_support_is_given():
    data = np.random.default_rng(0).integers(5, size=(8, 3000)).tolist()
    found = ob.frequent_sequences(data)
    assert len(found) == 5 + 5**2 + 5**3 + 5**4 and "limited to 4 items" in found.notes[-1]
    assert ob.frequent_sequences(data, top_k=40).patterns() == found.patterns()[:40]


def test_matches_past_the_memory_budget_are_refused(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "20")
    with pytest.raises(ob.LimitError, match=r"memory budget.*max_len"):
        mined([[0, 1] * 50_000] * 2, min_count=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 5}, "min_count=5"),
        ({"min_support": 0}, "above 0"),
        ({"kind": "close"}, "Did you mean 'closed'"),
        ({"algorithm": "spade"}, "prefixspan"),
        ({"max_len": 0}, "max_len"),
        ({"min_len": 3, "max_len": 2}, "above max_len"),
        ({"top_k": 0}, "top_k"),
        ({"has": 9}, "not an item"),
        ({"max_gap": -1}, "not negative"),
        ({"min_gap": 2, "max_gap": 2}, "make min_gap the shorter"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_senseless_arguments_are_refused(options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.frequent_sequences(TEXTBOOK, **options)


def public_sequences(path):
    if ".csv" in path.name:
        return ob.Sequences.from_events(path, "sequence", "time", "item")
    return ob.Sequences.read(path)


@pytest.mark.parametrize("group", ["sequences", "sequences_max_gap"])
def test_public_data_gives_the_confirmed_answers(group, pattern_answers, data_dir):
    for record in pattern_answers[group]:
        data = public_sequences(data_dir / "patterns" / record["file"])
        options = {"min_count": record["min_count"], "max_gap": record.get("max_gap")}
        runs = [
            (kind, "prefixspan") for kind in ("frequent", "closed", "maximal") if kind in record
        ]
        for kind, algorithm in [*runs, ("frequent", "gsp")]:
            asked = "all" if kind == "frequent" else kind
            found = ob.frequent_sequences(data, kind=asked, algorithm=algorithm, **options)
            expected = record[kind]["number"], record[kind]["sum_of_counts"]
            assert (len(found), found.counts.sum()) == expected, (record["file"], kind, algorithm)
