from datetime import date

import pytest

import orebody as ob
from tests.naive import sequences as naive
from tests.sequential.samples import of_pairs, random_case

VISITS = [list("abc")] * 3 + [list("ad")] + [list("ef")] * 2


@pytest.mark.parametrize("kind", ["all", "closed"])
@pytest.mark.parametrize("required", [0, 1])
def test_rules_follow_their_definition(kind, required):
    for seed in range(500, 530):
        sequences, min_count, timing = random_case(seed)
        data, n = of_pairs(sequences), len(sequences)
        options = {"min_count": min_count, "kind": kind, "has": data.items[:required], **timing}
        found = ob.frequent_sequences(data, **options)
        expected = {}
        for whole, count in found.to_dict().items():
            if len(whole) > 1:
                before = len(naive.holders(sequences, whole[:-1], **timing))
                after = len(naive.holders(sequences, whole[-1:], **timing))
                expected[whole] = [count, count / n, count / before, count * n / (before * after)]
        frame = found.rules().to_polars()
        rows = {
            tuple(map(frozenset, [*antecedent, consequent])): measures
            for antecedent, consequent, *measures in frame.iter_rows()
        }
        assert rows == expected, seed
        assert frame["confidence"].is_sorted(descending=True)


def test_thresholds_are_inclusive():
    found = ob.frequent_sequences(VISITS, min_count=1, max_gap=1)
    assert [["a"], ["b"]] in found.rules(min_confidence=0.75, min_lift=1.5).patterns()
    assert [["a"], ["b"]] not in found.rules(min_confidence=0.751).patterns()
    assert [["a"], ["b"]] not in found.rules(min_lift=1.501).patterns()
    with pytest.raises(ob.InputError, match="min_confidence"):
        found.rules(min_confidence=75)


def test_suggestions_rank_items_by_their_best_rule():
    found = ob.frequent_sequences(VISITS, min_count=1)
    assert found.suggest(["a"]) == ["b", "c", "d"]
    assert found.suggest(["a", "unseen", "e"], n=2) == ["f", "b"]
    assert found.suggest(["c"]) == found.suggest([]) == found.suggest(["unseen"]) == []


def test_suggestions_lapse_when_the_constraints_leave_no_time():
    assert ob.frequent_sequences(VISITS, min_count=1, max_gap=1).suggest(["a", "b"]) == ["c"]
    spanned = ob.frequent_sequences(VISITS, min_count=1, max_span=2)
    assert spanned.suggest(["a", "x"]) == ["b", "c", "d"]
    assert spanned.suggest(["a", "x", "x"]) == []


def test_suggestions_on_dates_need_dates():
    data = ob.Sequences.from_lists([["a", "b"]], [[date(2024, 1, 1), date(2024, 1, 5)]])
    found = ob.frequent_sequences(data, min_count=1, max_gap="7d")
    assert found.suggest(["a", "x"], [date(2025, 1, 1), date(2025, 1, 7)]) == ["b"]
    assert found.suggest(["a", "x"], [date(2025, 1, 1), date(2025, 1, 9)]) == []
    with pytest.raises(ob.InputError, match="give times"):
        found.suggest(["a"])
