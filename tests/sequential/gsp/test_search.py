import itertools

import pytest

import orebody as ob
from tests.naive import sequences as naive
from tests.sequential.samples import TEXTBOOK, pattern

FREQUENT = [pattern(text) for text in ("1 2 3", "1 25", "1 5 3", "2 3 4", "25 3", "3 4 5", "5 34")]


def lists(*texts):
    return [[sorted(element) for element in pattern(text)] for text in texts]


@pytest.mark.parametrize(
    ("first", "second", "results"),
    [
        ("1 23 4", "23 45", ["1 23 45"]),
        ("1 23 4", "23 4 5", ["1 23 4 5"]),
        ("1 26 4", "1 2 45", []),
        ("1 26 4", "26 45", ["1 26 45"]),
        ("12", "2 1", ["12 1"]),
        ("a", "b", ["ab", "a b"]),
        ("b", "a", ["b a"]),
        ("a", "a", ["a a"]),
    ],
)
def test_join(first, second, results):
    assert ob.gsp_join(pattern(first), pattern(second)) == lists(*results)


def test_pruning_spares_more_candidates_under_a_gap_limit():
    candidates = ob.gsp_candidates(FREQUENT[::-1])
    assert sorted(candidates) == sorted(lists("1 2 3 4", "1 25 3", "1 5 34", "2 3 4 5", "25 34"))
    assert ob.gsp_prune(candidates, FREQUENT) == lists("1 25 3")
    assert ob.gsp_prune(candidates, FREQUENT, contiguous=True) == lists(
        "1 2 3 4", "1 25 3", "2 3 4 5"
    )


def test_long_patterns_join_and_prune():
    run = list(range(300, 340))
    assert ob.gsp_candidates([run[1:], run[:-1]]) == [[[item] for item in run]]
    assert ob.gsp_prune([run], [run[1:], run[:-1]]) == []
    assert len(ob.gsp_prune([run], [run[1:], run[:-1]], contiguous=True)) == 1


def test_patterns_of_unequal_length_are_refused():
    with pytest.raises(ob.InputError, match="must have 2 items"):
        ob.gsp_join([1, 2], [2])
    with pytest.raises(ob.InputError, match="same number"):
        ob.gsp_candidates([[1, 2], [2]])


@pytest.mark.parametrize(
    ("whole", "expected"),
    [("1 23", True), ("12 2 3", True), ("34 12 23 4", True), ("1 3 2", False), ("2 1 3 2", False)],
)
def test_contiguous_subsequences(whole, expected):
    assert ob.is_contiguous_subsequence(pattern("1 2"), pattern(whole)) is expected


def test_contiguous_subsequences_are_those_that_deletions_reach():
    words = itertools.chain(*(itertools.product(["a", "b", "ab"], repeat=n) for n in (1, 2, 3)))
    patterns = [pattern(" ".join(elements)) for elements in words]
    for whole in patterns:
        reached = {part for part in patterns if ob.is_contiguous_subsequence(part, whole)}
        assert reached == naive.subsequences(whole, contiguous=True) | {whole}


def test_explaining_shows_candidates_prunings_and_counts():
    trace = ob.frequent_sequences(TEXTBOOK, min_support=0.5, explain=True).trace
    steps = {step.title: step for step in trace}
    assert steps["Pass 2: join and prune"].values == {"candidates": 35, "pruned": 0}
    assert ("<{1,2,3}>", "<{1,3}>") in steps["Pass 3: join and prune"].rows
    assert ("<{2,5}>", 2, "eliminated") in steps["Pass 2: count and eliminate"].rows
    assert [step.values["frequent"] for step in trace if "frequent" in step.values] == [5, 16, 8, 1]
    assert sum(count for _, count in steps["Result"].rows) == 102


def test_explaining_a_gap_limit_keeps_a_candidate_with_an_infrequent_subsequence():
    trace = ob.frequent_sequences(TEXTBOOK, min_count=3, max_gap=1, explain=True).trace
    rows = [row for step in trace for row in step.rows]
    assert {("<{1}{5}>", 1, "eliminated"), ("<{2}{5}>", 2, "eliminated")} <= set(rows)
    assert ("<{2}{3}{5}>", 3, "frequent") in rows
    assert "contiguous" in str(trace)


def test_pattern_growth_explains_each_prefix():
    trace = ob.frequent_sequences(TEXTBOOK, min_count=3, algorithm="prefixspan", explain=True).trace
    steps = {step.title: step.rows for step in trace}
    assert steps["Grow <{1,2}>"] == [("<{1,2}{2}>", 3), ("<{1,2}{3}>", 3)]
    assert len(steps["Frequent items"]) == 5


def test_too_many_candidates_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "50")
    with pytest.raises(ob.LimitError, match=r"Pass 2 of GSP.*prefixspan"):
        ob.frequent_sequences([[item] for item in range(5000)], min_count=1, algorithm="gsp")
