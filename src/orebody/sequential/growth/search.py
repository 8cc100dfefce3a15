"""Running the growth kernels on threads: to find frequent patterns, or to count given ones.

Stores hold steps (see `walk`) in place of items. A search lists its nodes in dictionary order of
their steps, so the searches of consecutive runs of first items join into the whole.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.threads import STOP as INTERRUPTED
from orebody._base.parallel.threads import Job
from orebody.patterns.grouping import equal_runs, grouped
from orebody.patterns.limits import MAX_RESULTS, TooManyResults, too_many
from orebody.patterns.store import ROOT, PatternStore, concatenate_stores
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.growth import prefixspan, timed_growth, walk
from orebody.sequential.growth.walk import CandidateTree, Goal, Walk

_UNLIMITED = 2**31 - 1
_NODES_A_FLUSH = 1 << 15
_FIRST_ARENA_WORDS = 1 << 18
_SPARE_PENDING_NODES = 1 << 10
_TASKS_A_THREAD = 12
_NO_CANDIDATES = CandidateTree(np.empty(0, np.int64), *np.empty((3, 0), np.int32))


class SequenceQuery(NamedTuple):
    """What a miner is asked for.

    With `closed`, it may leave out patterns that are not closed. With `anchored`, it finds only
    those that start with item 0.
    """

    min_count: int
    max_len: int | None = None
    closed: bool = False
    limit: int = MAX_RESULTS
    anchored: bool = False

    def overflow(self) -> TooManyResults:
        ways_out = "set max_gap or max_span" + ("" if self.closed else ", ask for kind='closed'")
        return too_many(self.limit, "sequential pattern", self.min_count, ways_out)


def find_frequent(
    events: Events,
    timing: Timing,
    query: SequenceQuery,
    first_items: Array | None = None,
    n_jobs: int | None = None,
) -> PatternStore:
    """The frequent patterns; with `first_items`, those that start with one of these codes."""
    counts = events.item_counts()
    frequent = counts >= min(query.min_count, _UNLIMITED)
    firsts = np.flatnonzero(frequent[:1] if query.anchored else frequent)
    if first_items is not None:
        firsts = np.intersect1d(firsts, first_items)
    max_len = min(query.max_len or _UNLIMITED, _UNLIMITED)
    goal = Goal(min(query.min_count, _UNLIMITED), max_len, query.closed, _NO_CANDIDATES)
    search = _Growth(
        events.needed_for(frequent, timing), None if timing.free else timing, goal, query
    )
    with Job("Mining sequences", n_jobs) as job:
        return concatenate_stores(search.run(search.roots(firsts, counts), job))


def count_store(
    events: Events,
    timing: Timing,
    store: PatternStore,
    n_jobs: int | None = None,
    *,
    complete: bool = False,
) -> Array:
    """The count of each node of `store` in `events`. Patterns that share a prefix share its work.

    `complete` promises that the store holds every subsequence of its patterns, as a union of
    frequent patterns does. Without constraints, that allows a faster search.
    """
    steps = kernel_array(store.items, np.int32)
    offsets, children = grouped(store.parents + 1, len(steps) + 1)
    candidates = CandidateTree(offsets[1:], children, steps, np.zeros(len(steps), np.int32))
    counts = events.item_counts()
    nodes = children[: offsets[1]]
    candidates.counts[nodes] = counts[steps[nodes] >> 1]
    nodes = nodes[candidates.counts[nodes] > 0]

    goal = Goal(1, _UNLIMITED, False, candidates)
    search = _Growth(
        events.needed_for(steps >> 1, timing), None if complete and timing.free else timing, goal
    )
    roots = search.roots(steps[nodes] >> 1, counts)
    roots[:, walk.CANDIDATE] = nodes
    with Job("Counting patterns", n_jobs) as job:
        search.run(roots, job)
    return candidates.counts


class _Growth:
    """One search, shared among threads by first item. With no `query` it only counts."""

    def __init__(
        self, events: Events, timing: Timing | None, goal: Goal, query: SequenceQuery | None = None
    ) -> None:
        self.layout: prefixspan.TokenStream | timed_growth.Timeline
        self.grow: Callable[[Walk, Array], None]
        if timing is None:
            self.layout = prefixspan.lay_out(events)
            self.grow = functools.partial(prefixspan.grow, self.layout, goal)
        else:
            self.layout = timed_growth.lay_out(events, timing)
            self.grow = functools.partial(timed_growth.grow, self.layout, goal)
        self.query, self.n_steps = query, 2 * events.n_items + 1
        offsets = goal.candidates.offsets
        self.most_children = int((offsets[1:] - offsets[:-1]).max(initial=self.n_steps))
        self.flushed: list[int] = []

    def roots(self, items: Array, counts: Array) -> Array:
        """A node for each one-item pattern."""
        nodes = np.zeros((len(items), walk.NODE_FIELDS), np.int32)
        nodes[:, walk.PARENT], nodes[:, walk.TOP] = ROOT, walk.ARENA_FLOOR
        nodes[:, walk.STEP], nodes[:, walk.COUNT] = 2 * items + walk.OPENS, counts[items]
        nodes[:, walk.LENGTH] = nodes[:, walk.WIDTH] = 1
        nodes[:, walk.START] = self.layout.starts[items]
        nodes[:, walk.STOP] = self.layout.stops[items]
        return nodes

    def run(self, roots: Array, job: Job) -> list[PatternStore]:
        """What grows from `roots`, in their order."""
        if not len(roots):
            return []
        counts = roots[:, walk.COUNT]
        job.total = int(counts.sum())
        runs = equal_runs(counts, 1 if job.threads == 1 else _TASKS_A_THREAD * job.threads)
        # The commonest items have by far the largest trees, so they must not start last.
        runs.sort(key=lambda run: -counts[run].max())
        parts = job.map(lambda run: self._walk(roots[run], job), runs)
        return [part for _, part in sorted(zip(runs, parts, strict=True), key=lambda x: x[0].start)]

    def _walk(self, roots: Array, job: Job) -> PatternStore:
        # The limit is checked at each flush, so a low one needs frequent flushes.
        n_found = min(_NODES_A_FLUSH, 1 + (self.query.limit // 8 if self.query else _UNLIMITED))
        buffers = _new_walk(roots, self.n_steps, self.most_children, n_found)
        registers = buffers.registers
        found = [buffers.found[:0]]
        while registers[walk.N_PENDING] and not job.signal[INTERRUPTED]:
            self.grow(buffers, job.signal)
            n = int(registers[walk.N_FOUND])
            registers[walk.N_FOUND] = 0
            if self.query is not None and n:
                registers[walk.N_FLUSHED] += n
                found.append(buffers.found[:n].copy())
                self.flushed.append(n)
                if sum(self.flushed) > self.query.limit:
                    raise self.query.overflow()
            buffers = _with_room(buffers, job.threads)
        return PatternStore(*np.concatenate(found).T)


def _with_room(buffers: Walk, n_threads: int) -> Walk:
    """`buffers`, enlarged to what the kernel last asked for."""
    registers, n_pending = buffers.registers, buffers.registers[walk.N_PENDING]
    if (rows := int(registers[walk.PENDING_NEEDED])) > len(buffers.pending):
        pending = np.empty((2 * rows, walk.NODE_FIELDS), np.int32)
        pending[:n_pending] = buffers.pending[:n_pending]
        buffers = buffers._replace(pending=pending)
    if (words := int(registers[walk.ARENA_NEEDED])) > len(buffers.arena):
        size = min(2 * words, walk.MOST_WORDS)
        if words > size or 4 * size * n_threads > memory_budget():
            raise TooManyResults(
                "The matches of these patterns do not fit in the memory budget, which "
                "OREBODY_MEMORY_MB sets. Set max_len, max_gap or max_span, raise min_support "
                "or min_count, or lower n_jobs."
            )
        arena, used = aligned_empty(size, np.int32), buffers.pending[n_pending - 1, walk.TOP]
        arena[:used] = buffers.arena[:used]
        buffers = buffers._replace(arena=arena)
    return buffers


def _new_walk(roots: Array, n_steps: int, most_children: int, n_found: int) -> Walk:
    registers = np.zeros(walk.N_REGISTERS, np.int64)
    registers[walk.N_PENDING] = len(roots)
    return Walk(
        registers=registers,
        node=np.zeros(walk.NODE_FIELDS, np.int32),
        pending=np.pad(roots[::-1], ((0, _SPARE_PENDING_NODES), (0, 0))),
        found=np.empty((n_found, 3), np.int32),
        arena=aligned_empty(_FIRST_ARENA_WORDS + walk.HEADROOM, np.int32),
        counters=np.zeros(n_steps, np.int64),
        stamps=np.zeros(n_steps, np.int64),
        cursors=np.zeros(n_steps, np.int32),
        columns=np.empty(n_steps // 2, np.int32),
        touched=np.empty(n_steps + 1, np.int32),
        chosen=np.empty(most_children + 1, np.int32),
    )
