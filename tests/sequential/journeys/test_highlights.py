import numpy as np
import pytest

import orebody as ob
from orebody.sequential.journeys.hazards import Hazards
from tests.naive import sequences as naive
from tests.sequential.samples import of_pairs, random_case


def noise(seed):
    """Independent events, in sequences of very different lengths."""
    rng = np.random.default_rng(seed)
    return [(rng.zipf(1.3, int(n) + 1) % 30).tolist() for n in rng.lognormal(2, 0.9, 1200)], rng


@pytest.mark.parametrize("timing", [{}, {"max_gap": 3}, {"adjacent": True}, {"ends_with": 3}])
def test_lengths_alone_give_no_highlight(timing):
    found = ob.frequent_sequences(noise(0)[0], **timing)
    assert len(found) > 100 and len(found.highlights()) == len(found.rules().highlights()) == 0


def test_nothing_leads_to_an_event_that_merely_comes_last():
    assert len(ob.frequent_sequences([[*events, 99] for events in noise(0)[0]]).highlights()) == 0


def test_a_planted_path_is_one_highlight():
    sequences, rng = noise(1)
    for events in sequences[:200]:
        for place, item in zip(
            sorted(rng.integers(len(events), size=3))[::-1], (22, 21, 20), strict=True
        ):
            events.insert(place, item)
    for options in ({}, {"min_count": 30}):
        assert ob.frequent_sequences(sequences, **options).highlights().patterns() == [
            [[20], [21], [22]]
        ]


@pytest.mark.parametrize("order", [1, -1], ids=["early", "just before"])
def test_steps_to_a_goal_come_by_how_far_they_move_its_chance(order):
    sequences, rng = noise(2)
    chances = {"coupon": 0.95, "error": 0.1, "ad": 0.4}
    ways = rng.choice([*chances, "none"], len(sequences), p=[0.1, 0.15, 0.1, 0.65]).tolist()
    sequences = [
        [way, *map(str, events[:4])][::order] + ["buy"] * (rng.random() < chances.get(way, 0.4))
        for way, events in zip(ways, sequences, strict=True)
    ]
    best = ob.frequent_sequences(sequences, ends_with="buy").highlights().patterns()
    assert best == [[["coupon"], ["buy"]], [["error"], ["buy"]]]


def test_exposure_is_the_events_where_a_last_step_could_have_come():
    for seed in range(40):
        sequences, _, timing = random_case(seed)
        timing.pop("window", None)
        data = of_pairs(sequences)
        if len(data.items) < 2:
            continue
        first, last, exposure = {data.items[0]}, {data.items[1]}, 0
        for events in sequences:
            end = min((m[1][0] for m in naive.matches(events, [first, last], **timing)), default=99)
            exposure += sum(
                any(naive.matches([*events, (time, "x")], [first, {"x"}], **timing))
                for time, _ in set(events)
                if time <= end
            )
        hazards = Hazards(data.database, data.scale.timing(**timing), 1)
        assert hazards.of(((0,), (1,))).exposure == exposure, seed


@pytest.mark.parametrize("options", [{}, {"kind": "maximal", "min_count": 30, "max_gap": 1}])
def test_a_report_shows_a_plain_path_that_the_rows_leave_out(options, tmp_path):
    sequences = np.random.default_rng(0).choice([*"ab"], (1200, 12)).tolist()
    for events in sequences[:60]:
        events[4:4] = "a", "warning", "crash", "b"
    found = ob.frequent_sequences(sequences, **options)
    assert [["warning"], ["crash"]] not in found.patterns()
    found.report(tmp_path / "page.html")
    assert "stands out most is warning → crash" in (tmp_path / "page.html").read_text("utf-8")
