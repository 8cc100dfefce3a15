import statistics

import numpy as np
import pytest

import orebody as ob
from tests.naive import sequences as naive
from tests.sequential.samples import TEXTBOOK, of_pairs, pattern, random_case, timed


@pytest.mark.parametrize(
    ("events", "wanted", "timing", "contained"),
    [
        ("a@1 b@3", "a b", {"min_gap": 2}, False),
        ("a@1 b@3", "a b", {"min_gap": 1, "max_gap": 2}, True),
        ("a@1 b@2 c@3", "a b c", {"max_gap": 1}, True),
        ("a@1 b@2 c@3", "a c", {"max_gap": 1}, False),
        ("a@1 b@2 b@3 c@5", "a b c", {"max_gap": 2}, True),
        ("b@1 a@3", "ab", {"window": 2}, True),
        ("b@1 a@3", "ab", {"window": 2, "max_span": 1}, False),
        ("b@1 a@3", "ab", {"window": 2, "max_gap": 1}, True),
        ("a@1 b@2 c@4", "ab c", {"window": 1, "max_gap": 2}, False),
        ("a@1 b@3 c@5", "a b c", {"max_gap": 2, "max_span": 3}, False),
        ("a@1 b@3 c@5", "a b c", {"max_gap": 2, "max_span": 4}, True),
        ("a@1 a@8 b@10", "a b", {"max_gap": 2}, True),
        ("a@1 a@8 b@10", "a b", {"max_gap": 1}, False),
        ("a@1 b@3 c@9", "ab c", {"window": 1}, False),
        ("a@1 b@3 c@9", "ab c", {"window": 2, "max_gap": 8}, True),
        ("a@1 b@3 c@9", "ab c", {"window": 2, "max_gap": 7}, False),
        ("a@1 b@3 c@9", "a b c", {"max_span": 8}, True),
        ("a@1 b@3 c@9", "a b c", {"max_span": 7}, False),
        ("a@1 b@3", "a z", {}, False),
    ],
)
def test_constraints_at_their_boundaries(events, wanted, timing, contained):
    data = timed(events)
    assert data.count(pattern(wanted), **timing) == contained
    assert data.count_each([pattern(wanted)], **timing).tolist() == [contained]
    found = ob.frequent_sequences(data, min_count=1, **timing).to_dict()
    assert (pattern(wanted) in found) == contained


def test_recounting_and_matching_agree_with_the_definition():
    for seed in range(300, 360):
        sequences, _, timing = random_case(seed)
        data = of_pairs(sequences)
        patterns = list(ob.frequent_sequences(data, min_count=1, window=2).to_dict())[::5][:40]
        expected = [naive.holders(sequences, wanted, **timing) for wanted in patterns]
        assert [data.matching(wanted, **timing) for wanted in patterns] == expected, seed
        assert data.count_each(patterns * 2, **timing).tolist() == [*map(len, expected)] * 2, seed


def test_typical_gaps_come_from_each_sequences_first_and_tightest_match():
    for seed in range(360, 420):
        sequences, _, timing = random_case(seed)
        timing.pop("window", None)
        found = ob.frequent_sequences(of_pairs(sequences), min_count=1, **timing)
        for wanted in list(found.to_dict())[::7]:
            gaps = []
            for events in sequences:
                if every := list(naive.matches(events, wanted, **timing)):
                    first = max(match for match in every if match[-1] == min(m[-1] for m in every))
                    gaps.append(np.diff([start for start, _ in first]))
            assert found.typical_gaps(wanted) == [*map(statistics.median, zip(*gaps, strict=True))]


def test_an_absent_pattern_has_no_typical_gaps():
    with pytest.raises(ob.InputError, match="No sequence contains 5 → 1"):
        ob.frequent_sequences(TEXTBOOK, min_count=3).typical_gaps([5, 1])


@pytest.mark.parametrize("bad", [[], [["a"], []], [[1.5]], [[["a"]]], None])
def test_a_malformed_pattern_is_refused(bad):
    with pytest.raises(ob.InputError, match="pattern"):
        timed("a@1").count(bad)
