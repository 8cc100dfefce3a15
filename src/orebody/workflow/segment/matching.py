"""Giving a refit's segments the numbers and names of the earlier ones that they continue."""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import listed
from orebody.tables.source import Source
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.describe.totals import medians_of
from orebody.workflow.segment.scoring import Scorer

_LEAST_OVERLAP = 0.2  # Jaccard's index, which a segment that splits evenly in four still reaches.


class Earlier(NamedTuple):
    """What a refit needs of the segmentation that it is to be `like`."""

    scorer: Scorer
    profiles: Profiles
    settings: dict[str, Any]


class Match(NamedTuple):
    order: Array  # The present number of each segment, in the new numbering.
    names: list[str | None]  # In the new numbering; None for a segment that is new.
    notes: list[str]


def cross_counts(before: Array, after: Array, k_before: int, k_after: int) -> Array:
    """The rows with each pair of labels. Noise takes the first row and the first column."""
    pairs = (before + 1) * (k_after + 1) + after + 1
    return np.bincount(pairs, minlength=(k_before + 1) * (k_after + 1)).reshape(k_before + 1, -1)


def _labels_then(earlier: Earlier, source: Source, members: list[Array]) -> Array:
    """Where the earlier model would place the rows, had no time passed since it was fitted.

    Otherwise every date is late to it, and those who have lapsed since would pass for recent.
    """
    scorer, steps = earlier.scorer, earlier.scorer.steps
    cells = steps.read(source)
    medians = medians_of(cells._replace(numbers=cells.numbers[steps.dates]), members, 1)
    for j, now in zip(steps.dates, medians, strict=True):
        elapsed = np.nan_to_num(np.fmax.reduce(now) - np.fmax.reduce(earlier.profiles.medians[j]))
        cells.transformed[j] = steps.numeric[j].transform(cells.numbers[j] - elapsed)
    return scorer.place(cells, steps.points(cells, scorer.model.space.metric))


def match(earlier: Earlier, source: Source, labels: Array, members: list[Array]) -> Match:
    """Pair the segments one to one, so that the pairs overlap most."""
    from scipy.optimize import linear_sum_assignment

    old_names, k = earlier.scorer.names, len(members)
    shared = cross_counts(_labels_then(earlier, source, members), labels, len(old_names), k)
    either = shared.sum(0) + shared.sum(1, keepdims=True) - shared
    overlaps = (shared / np.maximum(either, 1))[1:, 1:]
    overlaps[overlaps < _LEAST_OVERLAP] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    heirs = {int(old): int(new) for old, new in pairs if overlaps[old, new]}
    # Numbers run from 0 to k - 1, so an heir to a higher one takes a number that is free.
    others = iter(sorted({*range(k)} - {new for old, new in heirs.items() if old < k}))
    order = [heirs[number] if number in heirs else next(others) for number in range(k)]
    inherited = {new: old_names[old] for old, new in heirs.items()}
    notes = [f"{len(heirs)} of the {k} segments continue earlier ones, whose names they keep."]
    if lost := [repr(name) for old, name in enumerate(old_names) if old not in heirs]:
        notes.append(f"No new segment continues {listed(lost, joiner='or')}.")
    for old, new in heirs.items():
        if old >= k:
            notes.append(f"{old_names[old]!r} was number {old}, and is now {order.index(new)}.")
    return Match(np.array(order), [*map(inherited.get, order)], notes)
