import numpy as np
import pytest

import orebody as ob
from orebody.patterns.store import concatenate_stores
from orebody.sequential.data.events import Timing
from orebody.sequential.growth.search import SequenceQuery, count_store, find_frequent
from tests.naive import sequences as naive
from tests.sequential.samples import TEXTBOOK, of_pairs, random_case


@pytest.mark.parametrize("timing", [Timing(), Timing(max_gap=1, window=1)])
def test_searches_by_first_item_join_into_the_whole(timing):
    (events,) = ob.Sequences.from_lists(TEXTBOOK).database.parts.gather()
    whole = find_frequent(events, timing, SequenceQuery(2))
    parts = [
        find_frequent(events, timing, SequenceQuery(2), np.array(run))
        for run in ([0], [1, 2], [3, 4])
    ]
    np.testing.assert_array_equal(concatenate_stores(parts)[:3], whole[:3])


@pytest.mark.parametrize("complete", [False, True])
def test_a_union_of_stores_is_counted_in_other_data(complete):
    for seed in range(420, 450):
        sequences, _, _ = random_case(seed)
        data = of_pairs(sequences)
        (events,) = data.database.parts.gather()
        owners = events.rows().repeat(np.diff(events.starts))
        halves = [events.where(owners % 2 == side) for side in (0, 1)]
        union = concatenate_stores(
            [find_frequent(half, Timing(), SequenceQuery(1)) for half in halves]
        )
        counts = count_store(events, Timing(), union, complete=complete)
        found = ob.FrequentSequences(data, union._replace(counts=counts), Timing(), {}, [])
        assert found.to_dict() == naive.frequent(sequences, 1)
        assert found.counts.tolist() == data.count_each(found.patterns()).tolist()
