"""Growing patterns from their last item, by running time backwards.

Every constraint reads the same in both directions. An element takes its items in order of code, so
the last item also trades codes with item 0. The patterns that end with it then start with item 0.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.grouping import owners
from orebody.patterns.parts.lists import Lists
from orebody.patterns.store import PatternStore, merged_paths
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.growth.walk import OPENS


def reverse_events(events: Events, last_item: int) -> Events:
    times = -events.times if events.times.dtype.kind == "f" else ~events.times  # ~ cannot overflow.
    items = _swap(events.items, last_item)
    lists = Lists(events.n_events - events.starts[::-1], items[::-1].copy(), times[::-1].copy())
    return sorted_events(lists, events.n_items)


def restore_patterns(tree: PatternStore, last_item: int) -> PatternStore:
    """The patterns of reversed events, read forwards. Their other prefixes have a count of 0."""
    offsets, steps = tree.paths()
    rows, items = owners(offsets), _swap(steps >> 1, last_item)
    elements = np.cumsum(steps & OPENS)
    order = np.lexsort((items, -elements, rows))
    opens = np.diff(elements[order], prepend=0) != 0
    store = merged_paths(offsets, 2 * items[order] + opens)
    store.counts[store.row_nodes()] = tree.row_counts()
    return store._replace(rows=None)


def _swap(items: Array, code: int) -> Array:
    return np.where(items == 0, np.int32(code), items * (items != code))
