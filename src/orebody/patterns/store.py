"""Patterns as a prefix tree in three int32 arrays: 12 bytes a pattern, whatever its length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.threads import Job

ROOT = -1

_ROWS_A_TASK = 1 << 15


class PatternStore(NamedTuple):
    """Node i stands for the pattern of node `parents[i]` (or `ROOT`) followed by `items[i]`.

    A parent comes before its children. `rows` lists the nodes that are results, in the order
    that users see; the others are only their prefixes. None means every node, in order.
    """

    parents: Array
    items: Array
    counts: Array
    rows: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.counts if self.rows is None else self.rows)

    def row_nodes(self) -> Array:
        """The node of each row."""
        return np.arange(len(self.counts), dtype=np.int32) if self.rows is None else self.rows

    def row_counts(self) -> Array:
        return self.counts if self.rows is None else self.counts.take(self.rows)

    def row_lengths(self) -> Array:
        """The number of items in each row's pattern."""
        lengths = path_totals(self, np.broadcast_to(1, len(self.parents)))
        return lengths if self.rows is None else lengths.take(self.rows)

    def row_hits(self, codes: Array) -> Array:
        """How many of each row's items are among `codes`."""
        hits = path_totals(self, np.isin(self.items, codes))
        return hits if self.rows is None else hits.take(self.rows)

    def row_offsets(self) -> Array:
        """Where each row starts when the patterns are laid end to end, and where the last ends."""
        offsets = np.zeros(self.n_rows + 1, np.int64)
        offsets[1:] = self.row_lengths()
        return offsets.cumsum(out=offsets)

    def select(self, which: Array | slice) -> "PatternStore":
        """The rows that a mask, row numbers or a slice picks. The nodes are shared."""
        return self._replace(rows=kernel_array(self.row_nodes()[which], np.int32))

    def paths(self, n_jobs: int | None = None) -> tuple[Array, Array]:
        """Offsets, and the items of every row from the root down, laid end to end."""
        offsets, nodes = self.row_offsets(), self.row_nodes()
        items = np.empty(offsets[-1], np.int32)

        def write(rows: slice) -> None:
            _write_paths(self.parents, self.items, nodes[rows], offsets[1:][rows], items)

        with Job("Listing patterns", n_jobs) as job:
            job.map(write, row_blocks(len(nodes)), cost=2.0 * len(items))
        return offsets, items


def row_blocks(n_rows: int) -> list[slice]:
    """Runs of rows, each enough work for a thread's turn."""
    return [slice(start, start + _ROWS_A_TASK) for start in range(0, n_rows, _ROWS_A_TASK)]


def concatenate_stores(parts: Sequence[PatternStore]) -> PatternStore:
    """The stores one after another. Each numbers its own nodes from 0."""
    parents, items, counts = np.empty((3, sum(len(part.parents) for part in parts)), np.int32)
    every_node = all(part.rows is None for part in parts)
    rows, start = [], 0
    for part in parts:
        span = slice(start, start + len(part.parents))
        parents[span] = part.parents + np.int32(start) * (part.parents != ROOT)
        items[span], counts[span] = part.items, part.counts
        if not every_node:
            rows.append(part.row_nodes() + np.int32(start))
        start = span.stop
    return PatternStore(parents, items, counts, None if every_node else np.concatenate(rows))


def path_totals(store: PatternStore, values: Array) -> Array:
    """For each node, the sum of its own value and those of its ancestors."""
    totals = values.astype(np.int32)
    _add_down_paths(kernel_array(store.parents), totals)
    return totals


def keep_nodes(store: PatternStore, kept: Array) -> PatternStore:
    """The nodes in the mask `kept`, which holds their parents too."""
    numbers = np.append(np.cumsum(kept, dtype=np.int32) - 1, np.int32(ROOT))
    return PatternStore(numbers[store.parents[kept]], store.items[kept], store.counts[kept])


def at_least(tree: PatternStore, min_count: int) -> PatternStore:
    """The tree without the nodes below `min_count`. Counts must not rise from parent to child."""
    return keep_nodes(tree, tree.counts >= min_count)


def merged_paths(offsets: Array, steps: Array) -> PatternStore:
    """A store, not yet counted, of patterns laid end to end. Any two share their common prefix."""
    lengths, n_steps = np.diff(offsets), int(steps.max(initial=0)) + 1
    nodes, rows = np.full(len(lengths), ROOT, np.int64), np.arange(len(lengths))
    keys, n_nodes = [np.empty(0, np.int64)], 0
    for depth in range(lengths.max(initial=0)):
        rows = rows[lengths[rows] > depth]
        wanted = nodes[rows] * n_steps + steps[offsets[rows] + depth]
        distinct, places = np.unique(wanted, return_inverse=True)
        nodes[rows] = n_nodes + places
        n_nodes += len(distinct)
        keys.append(distinct)
    parents, node_steps = np.array(np.divmod(np.concatenate(keys), n_steps), np.int32)
    return PatternStore(parents, node_steps, np.zeros(n_nodes, np.int32), nodes.astype(np.int32))


@kernel
def _add_down_paths(parents: Array, values: Array) -> None:
    for node in range(len(parents)):
        values[node] += 0 if parents[node] == ROOT else values[parents[node]]


@kernel
def _write_paths(parents: Array, items: Array, nodes: Array, ends: Array, out: Array) -> None:
    for row in range(len(nodes)):
        node, position = nodes[row], ends[row]
        while node != ROOT:
            position -= 1
            out[position] = items[node]
            node = parents[node]
