import collections
import itertools
import statistics

from orebody.sequential.journeys.directly_follows import directly_follows
from tests.sequential.samples import of_pairs, random_case


def test_counts_and_waits_are_those_of_adjacent_elements():
    for seed in range(30):
        sequences, waits = random_case(seed)[0], collections.defaultdict(list)
        for events in map(set, sequences):
            steps = set(itertools.pairwise(sorted({time for time, _ in events})))
            for (start, a), (end, b) in itertools.product(events, repeat=2):
                if (start, end) in steps:
                    waits[a, b].append(end - start)
        data = of_pairs(sequences)
        graph = directly_follows(data.database)
        edges, names = (
            list(zip(*graph.follows.nonzero(), strict=True)),
            data.vocabulary.decode(graph.codes),
        )
        found = zip(edges, graph.median_waits(data.database, data.scale, edges), strict=True)
        assert {(names[a], names[b]): (graph.follows[a, b], wait) for (a, b), wait in found} == {
            edge: (len(own), statistics.median(own)) for edge, own in waits.items()
        }
