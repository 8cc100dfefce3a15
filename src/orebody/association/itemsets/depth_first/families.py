"""From a search's log to a pattern store: each entry with every choice of its optional items."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.threads import Job
from orebody.patterns.store import ROOT, PatternStore


class SearchLog(NamedTuple):
    """What one run of first items found: pieces of `Stack.records`, and the nodes they make."""

    pieces: list[Array]
    n_nodes: int


def expand(
    logs: Sequence[SearchLog], codes: Array, lengths: tuple[int, int], n_jobs: int | None
) -> PatternStore:
    """The logged itemsets with `lengths[0]` to `lengths[1]` items; item i is coded `codes[i]`."""
    starts = [0, *itertools.accumulate(log.n_nodes for log in logs)]
    nodes = np.empty((3, starts[-1]), np.int32)

    def write(part: int) -> None:
        trail, optional = np.empty((len(codes), 3), np.int64), np.empty(len(codes), np.int32)
        trail[0], n, pieces = (ROOT, 0, 0), starts[part], logs[part].pieces
        while pieces:
            n = _expand(pieces.pop(0), codes, lengths, trail, optional, nodes, n)

    with Job("Listing itemsets", n_jobs) as job:
        job.map(write, range(len(logs)), cost=2 * starts[-1])
    store = PatternStore(nodes[0], nodes[1], nodes[2])
    return store if np.count_nonzero(store.counts) == starts[-1] else store.select(store.counts > 0)


@kernel
def _expand(
    records: Array,
    codes: Array,
    lengths: tuple[int, int],
    trail: Array,
    optional: Array,
    nodes: Array,
    n: int,
) -> int:
    """`trail[p]` holds the last node, the nodes and the optional items before path position p."""
    for record in range(len(records)):
        position, item, count = records[record, 0], records[record, 1], records[record, 2]
        node, size, n_optional = trail[position, 0], trail[position, 1], trail[position, 2]
        if item < 0:
            optional[n_optional] = codes[-item]
            n_optional += 1
        else:
            nodes[0, n], nodes[1, n], nodes[2, n] = node, codes[item], 0
            node, size, n = n, size + 1, n + 1
        trail[position + 1, 0], trail[position + 1, 1] = node, size
        trail[position + 1, 2] = n_optional
        if count == 0:
            continue
        least, most = lengths[0] - size, lengths[1] - size
        nodes[2, node] = count if least <= 0 else 0
        n = _add_picks(nodes, node, optional, n_optional, count, (least, most))
    return n


@inline
def _add_picks(
    nodes: Array, base: int, optional: Array, n_optional: int, count: int, sizes: tuple[int, int]
) -> int:
    """Add the picks of `sizes[0]` to `sizes[1]` items, level by level, and their prefixes."""
    level, n = base, base + 1
    for picked in range(1, min(n_optional, sizes[1]) + 1):
        lacking, level_end = max(0, sizes[0] - picked), n
        for parent in range(level, level_end):
            for index in range(0 if parent == base else nodes[1, parent] + 1, n_optional - lacking):
                nodes[0, n], nodes[1, n], nodes[2, n] = parent, index, 0 if lacking else count
                n += 1
        level = level_end
    for node in range(base + 1, n):
        nodes[1, node] = optional[nodes[1, node]]
    return n
