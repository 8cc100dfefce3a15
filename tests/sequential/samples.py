"""Sequences and patterns written briefly, and random ones."""

import itertools

import numpy as np
import polars as pl

import orebody as ob

TEXTBOOK = [
    [[1, 2, 4], [2, 3], [5]],
    [[1, 2], [2, 3, 4]],
    [[1, 2], [2, 3, 4], [2, 4, 5]],
    [[2], [3, 4], [4, 5]],
    [[1, 3], [2, 4, 5]],
]


def pattern(text):
    """`"ab c"` is a and b, then c. Digits are integer items."""
    return tuple(frozenset(int(c) if c.isdigit() else c for c in word) for word in text.split())


def counts(text):
    """`"a:3, a b:2"`."""
    pairs = (entry.split(":") for entry in text.split(","))
    return {pattern(written): int(count) for written, count in pairs}


def of_pairs(sequences):
    """`Sequences` from lists of (time, item)."""
    items = [[item for _, item in events] for events in sequences]
    return ob.Sequences.from_lists(items, [[time for time, _ in events] for events in sequences])


def timed(*texts):
    """`"a@1 b@3"` is a at time 1 and b at time 3."""
    return of_pairs([[(int(word[2:]), word[0]) for word in text.split()] for text in texts])


def random_case(seed):
    """Short sequences with ties, repeats, copies and empties, a min count and some constraints."""
    rng = np.random.default_rng(seed)
    n_items, n_times = rng.integers(2, 6), rng.integers(2, 12)
    sequences = [
        [(int(rng.integers(n_times)), int(rng.integers(n_items))) for _ in range(rng.integers(9))]
        for _ in range(rng.integers(1, 6))
    ]
    sequences += sequences[: rng.integers(3)]
    ranges = {"min_gap": (1, 3), "max_gap": (3, 6), "window": (1, 5), "max_span": (0, 9)}
    timing = {
        name: int(rng.integers(*span)) for name, span in ranges.items() if rng.random() < 0.35
    }
    if "max_gap" in timing and "min_gap" not in timing:
        timing["max_gap"] -= 2
    min_count = int(rng.integers(1, 4))
    return sequences, min_count, timing | ({"adjacent": True} if rng.random() < 0.35 else {})


def as_table(sequences):
    """A shuffled table of `id`, `time` and `item`, from lists of (time, item)."""
    rows = [(row, *event) for row, events in enumerate(sequences) for event in events]
    table = pl.DataFrame(rows, dict.fromkeys(["id", "time", "item"], pl.Int64), orient="row")
    return table.sample(fraction=1, shuffle=True, seed=0)


def as_pairs(data):
    """Lists of (time, item) from `Sequences`."""
    return [
        list(
            zip(events.times[a:b].tolist(), data.vocabulary.decode(events.items[a:b]), strict=True)
        )
        for events in data.database.parts.gather()
        for a, b in itertools.pairwise(events.starts)
    ]
