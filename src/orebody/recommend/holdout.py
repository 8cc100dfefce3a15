"""The lists that settings are chosen on, and those of them that are held out."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.patterns.parts.lists import Lists, concatenated

_SHARE = 10  # One in this many is held out from the end, and as many from all over.


def each_part(parts: Partitions[Lists]) -> Iterator[Lists]:
    """The parts, brought here one at a time."""
    for position in range(len(parts)):
        yield from parts.only([position]).gather()


def latest(parts: Partitions[Lists], most_entries: int) -> Lists:
    """The newest lists, oldest first, until they pass `most_entries`.

    They are ordered by the columns of their `ids`, and otherwise as they come.
    """
    kept: list[Lists] = []
    for part in each_part(parts):
        kept.append(part)
        if sum(len(lists.codes) for lists in kept) > 2 * most_entries:
            kept = [_newest(concatenated(kept), most_entries)]
    return _newest(concatenated(kept), most_entries)


def _newest(lists: Lists, most_entries: int) -> Lists:
    order = np.arange(lists.size)
    if lists.ids is not None:
        by_ids = pl.arg_sort_by(lists.ids.columns, maintain_order=True)
        order = lists.ids.select(by_ids).to_series().to_numpy()
    sizes = np.diff(lists.offsets)[order]
    return lists.picked(order[sizes.sum() - sizes.cumsum() < most_entries])


def held_out(n_lists: int, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Masks of the lists to hold out, and of those among them that come after all the others.

    The last lists show how a model does on what comes later. The random ones keep it right for
    the whole of a file that is in some other order, such as by store.
    """
    size = min(n_lists // _SHARE, most // 2)
    last = np.arange(n_lists) >= n_lists - size
    held = last.copy()
    held[rng.choice(n_lists - size, size, replace=False)] = True
    return held, last
