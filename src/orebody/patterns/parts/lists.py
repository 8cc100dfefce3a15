"""Baskets or sequences as lists of item codes, each list whole in one part."""

import itertools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody._base.parallel.partitions import LocalPartitions, Part, Partitions
from orebody._base.parallel.threads import Job
from orebody.patterns.grouping import grouped, kept_entries, offsets_of, take_runs
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.vocabulary import Vocabulary

_MOST_LISTS = 2**31 - 1  # Counts are int32.


class Lists(NamedTuple):
    """List i is the entries `offsets[i]:offsets[i + 1]` of `codes` and, if timed, of `times`.

    Lists from a table have `ids`, and `firsts` that rise with the row where each first appears.
    """

    offsets: Array
    codes: Array
    times: Array | None = None
    ids: pl.DataFrame | None = None
    firsts: Array | None = None
    counts: Array | None = None  # Each item's number of entries, where that is already known.
    values: Array | None = None  # The money on each entry.
    owners: Array | None = None  # For each list, a hash of its customer, or 0 for none.

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def picked(self, rows: Array) -> "Lists":
        """Some of the lists, in the order given."""
        starts = self.offsets.take(rows)
        offsets = offsets_of(self.offsets[1:].take(rows) - starts)
        return Lists(
            offsets,
            take_runs(self.codes, starts, offsets),
            None if self.times is None else take_runs(self.times, starts, offsets),
            None if self.ids is None else self.ids[rows],
            None if self.firsts is None else self.firsts.take(rows),
            values=None if self.values is None else take_runs(self.values, starts, offsets),
            owners=None if self.owners is None else self.owners.take(rows),
        )

    def of_items(self, wanted: Array) -> "Lists":
        """The bare entries of the items that a mask picks, in the lists that have any."""
        offsets, codes, times = kept_entries(*self[:3], wanted.take(self.codes))
        return Lists(offsets[np.append(True, offsets[1:] > offsets[:-1])], codes, times)

    def bare(self) -> "Lists":
        """Without the ids, which a search has no use for."""
        return Lists(*self[:3])

    def recoded(self, code_of: Array) -> "Lists":
        """The lists in other codes, without the items whose new code is negative."""
        new = self._replace(codes=code_of.take(self.codes), counts=None)
        if code_of.min(initial=0) == 0:
            return new
        offsets, codes, times = kept_entries(*new[:3], kept := new.codes >= 0)
        values = None if self.values is None else self.values[kept]
        return new._replace(offsets=offsets, codes=codes, times=times, values=values)

    def dealt(self, groups: Array, n_groups: int) -> list["Lists"]:
        """The lists of each group, in order."""
        if n_groups == 1:
            return [self]
        offsets, order = grouped(groups, n_groups)
        return [self.picked(rows) for rows in np.split(order, offsets[1:-1])]


def concatenated(pieces: Sequence[Lists]) -> Lists:
    if len(pieces) == 1:
        return pieces[0]
    starts = itertools.accumulate((len(piece.codes) for piece in pieces), initial=0)
    ends = (piece.offsets[1:] + start for piece, start in zip(pieces, starts, strict=False))
    fields = dict(zip(Lists._fields, zip(*pieces, strict=True), strict=True))
    merged: dict[str, Any] = {
        name: (pl.concat if name == "ids" else np.concatenate)(own)
        for name, own in fields.items()
        if own[0] is not None and name not in ("offsets", "counts")
    }
    return Lists(np.concatenate([[0], *ends]), **merged)


def one_part(part: Part) -> Partitions[Part]:
    """Data in memory, as the only part. It is worked on by the caller's thread."""
    return LocalPartitions([part], Job("Reading"), cost=0)


class PartitionedLists:
    """Lists in parts, numbered from the first part's to the last's."""

    def __init__(self, parts: Partitions[Lists]) -> None:
        self.parts, self.in_memory = parts, isinstance(parts, LocalPartitions)
        self._entries: Array | None = None
        shapes = np.array(parts.collect(_shape), np.int64)
        self.starts = offsets_of(shapes[:, 0])
        self.n_lists, self.n_entries = int(self.starts[-1]), int(shapes[:, 1].sum())
        if self.n_lists > _MOST_LISTS:
            raise LimitError(f"There are more than {_MOST_LISTS:,} baskets or sequences.")

    def entries(self, n_items: int) -> Array:
        """How many entries each item has."""
        if self._entries is None:
            self._entries = sum_counts(self.parts, _entries, n_items)
        return self._entries

    def positions(self, find: Callable[..., Array], *args: Any) -> Array:
        """The numbers of the lists that `find(part, *args)` picks in each part."""
        found = zip(self.parts.collect(find, *args), self.starts, strict=False)
        return np.concatenate([rows.astype(np.int64) + start for rows, start in found])

    def ids_at(self, positions: Array) -> list[Any]:
        """The ids of the lists at rising `positions`, in order of first appearance."""
        edges = itertools.pairwise(np.searchsorted(positions, self.starts))
        rows = [positions[a:b] - start for (a, b), start in zip(edges, self.starts, strict=False)]
        ids, firsts = zip(*self.parts.map_each(_ids_at, rows).gather(), strict=True)
        if ids[0] is None:
            return positions.tolist()
        found = pl.concat(ids)
        if len(ids) > 1:
            found = found[np.argsort(np.concatenate(firsts))]
        return found.rows() if found.width > 1 else found.to_series().to_list()


def _entries(part: Lists, n_items: int) -> Array:
    return np.bincount(part.codes, minlength=n_items) if part.counts is None else part.counts


def _shape(part: Lists) -> tuple[int, int]:
    return part.size, len(part.codes)


def _ids_at(part: Lists, rows: Array) -> tuple[pl.DataFrame | None, Array | None]:
    ids = None if part.ids is None else part.ids[rows]
    return ids, None if part.firsts is None else part.firsts[rows]


def by_part(codes: Array, sizes: Sequence[int]) -> list[Array]:
    """The codes of all the parts' own items, laid end to end, as a table for each part."""
    return np.split(codes, np.cumsum(sizes)[:-1])


def with_one_vocabulary(
    parts: Partitions[tuple[Lists, Vocabulary]],
) -> tuple[Partitions[Lists], Vocabulary]:
    """Recode parts that each have a vocabulary of their own, whose items are taken as they are."""
    parts = parts.keep()
    items = parts.collect(_items)
    vocabulary, codes = Vocabulary.of_values([*itertools.chain(*items)])
    tables = by_part(codes, list(map(len, items)))
    return parts.map(itemgetter(0)).map_each(Lists.recoded, tables), vocabulary


def _items(part: tuple[Lists, Vocabulary]) -> list[Any]:
    return part[1].items
