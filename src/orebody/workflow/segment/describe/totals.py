"""The sums behind the profiles, which add up over the parts of a table, and the medians."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.workflow.segment.prepare.features import Cells, medians
from orebody.workflow.segment.prepare.preparation import Preparation


def medians_of(cells: Cells, members: Sequence[Array], n_jobs: int | None) -> Array:
    """A row for each numeric feature; a column for each cluster, and one for all the rows."""

    def of_features(span: tuple[int, int]) -> Array:
        own = cells.numbers[slice(*span)]
        return np.transpose([*(medians(own.take(rows, axis=1)) for rows in members), medians(own)])

    with Job("Describing segments", n_jobs) as job:
        runs = spans(len(cells.numbers), 20 * cells.n_rows)
        return np.vstack(job.map(of_features, runs, 20 * cells.numbers.size))


def middles_of(steps: Preparation, cells: Cells) -> Array:
    """A value near each numeric feature's middle, about which its squares lose no digits."""
    middles = medians(cells.transformed[: len(steps.numeric), :: 1 + cells.n_rows // 1000])
    return np.nan_to_num([f.coordinate(m) for f, m in zip(steps.numeric, middles, strict=True)])


class Totals(NamedTuple):
    """Arrays have a column for each cluster, and a last one for all the rows."""

    sizes: Array
    present: Array  # A row per numeric feature: the rows that have it.
    sums: Array  # In its own units.
    non_zero: Array  # The rows that add to those sums.
    not_binary: Array  # The rows in which it is neither 0 nor 1; only for the whole.
    shifts: Array  # The sums of its coordinate, about the middle.
    squares: Array  # Only for the whole.
    counts: list[Array]  # For each category, a row per label.

    @classmethod
    def of(
        cls,
        steps: Preparation,
        cells: Cells,
        labels: Array,
        k: int,
        middles: Array,
        n_jobs: int | None = None,
    ) -> Self:
        places = np.where(labels < 0, k, labels).astype(np.intp)  # Noise counts only in the whole.

        def with_whole(by_place: Array) -> Array:
            by_place[..., k] = by_place.sum(-1)
            return by_place

        sizes = np.bincount(places, minlength=k + 1)

        def of_numeric(j: int) -> Array:
            numbers, own, found = cells.numbers[j], places, np.zeros((6, k + 1))
            shifts = steps.numeric[j].coordinate(cells.transformed[j]) - middles[j]
            if (missing := np.isnan(numbers)).any():
                numbers, own, shifts = numbers[~missing], own[~missing], shifts[~missing]
            found[0] = sizes - np.bincount(places[missing], minlength=k + 1)
            found[1], found[4] = np.bincount(own, numbers, k + 1), np.bincount(own, shifts, k + 1)
            found[2] = found[0] - np.bincount(own[numbers == 0], minlength=k + 1)
            found[3, k] = found[2].sum() - np.count_nonzero(numbers == 1)
            found[5, k] = np.einsum("i,i", shifts, shifts)
            return found

        def of_category(c: int) -> Array:
            n_codes = len(steps.categories[c].levels) + 2
            counts = np.bincount((cells.codes[c] + 2) * (k + 1) + places, None, n_codes * (k + 1))
            return with_whole(counts.reshape(n_codes, k + 1)[2:])

        with Job("Describing segments", n_jobs) as job:
            found = job.map(of_numeric, range(len(cells.numbers)), 10 * cells.numbers.size)
            counts = job.map(of_category, range(len(cells.codes)), 10 * cells.codes.size)
        sums = with_whole(np.reshape(found, (-1, 6, k + 1))).transpose(1, 0, 2)
        return cls._make([with_whole(sizes), *sums, counts])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        add = functools.partial(np.sum, axis=0)
        *arrays, counts = zip(*parts, strict=True)
        return cls._make([*map(add, arrays), [*map(add, zip(*counts, strict=True))]])
