"""How often each event follows each context."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import LocalPartitions, Partitions
from orebody._base.parallel.threads import Job
from orebody.patterns.parts.lists import one_part
from orebody.patterns.parts.workers import in_waves
from orebody.recommend.events.contexts import KINDS, Steps

_CHUNK = 1 << 15  # Pairs of an event and one of the next step whose contexts are held at once.
_SLICE = 20_000_000  # Past this many events, contexts are counted a slice of their keys at a time.
_SEVERAL = -1
_FEW_SEQUENCES = 10  # Fewer are taken for the logs of machines, which may have nothing in common.

# Keys, their counts, and for each the one sequence that holds it, or `_SEVERAL`.
_Tally: TypeAlias = tuple[Array, Array, Array]


class Examples(NamedTuple):
    """The steps of one part to learn from. Its sequences are numbered from `first_sequence`."""

    steps: Steps
    chosen: Array
    first_sequence: int = 0


class Followers(NamedTuple):
    """An entry for each context and an item that follows it, rising by both."""

    keys: Array
    items: Array
    counts: Array
    totals: Array  # All the events that follow the context, those too rare to keep included.


def item_bits(n_items: int) -> int:
    """The low bits of a context's key, which are dropped to make room for an item's code."""
    return n_items.bit_length()


def count_followers(
    parts: Partitions[Examples],
    recent: Examples,
    sizes: tuple[int, int, int],
    n_jobs: int | None = None,
) -> Followers:
    """What two sequences or more have in common; so no one sequence can be read back from it.

    Of a few sequences, what happens twice. `sizes` counts the items, events and sequences.
    """
    n_items, n_events, n_sequences = sizes
    bits, n_slices = item_bits(n_items), n_events // _SLICE + 1

    def count(task: tuple[int, ...]) -> tuple[Array, Array, Array]:
        source = one_part(recent) if KINDS[task[0]].lately else parts
        each = itertools.chain.from_iterable(in_waves(source, _count, *task, n_slices, bits))
        pairs, counts, holders = _tallied(each) if len(source) > 1 else next(each)
        kept = np.flatnonzero(counts > 1 if n_sequences < _FEW_SEQUENCES else holders == _SEVERAL)
        contexts, totals, _ = _tallied([(pairs >> bits, counts, holders)])
        order = np.flatnonzero(totals > 1)
        order = order[contexts[order].argsort()]
        kept = kept[pairs[kept].argsort()]
        job.advance()
        own_contexts = order[contexts[order].searchsorted(pairs[kept] >> bits)]
        return pairs[kept], counts[kept], totals[own_contexts]

    tasks = [*np.ndindex(len(KINDS), n_slices)][::-1]  # The slowest first.
    with Job("Counting contexts", n_jobs, total=len(tasks)) as job:
        # Parts that are not in memory share out their own work.
        found = job.map(count, tasks, 1e3 * n_events * isinstance(parts, LocalPartitions))
    pairs, counts, totals = map(np.concatenate, zip(*found, strict=True))
    order = pairs.argsort(kind="stable")
    items = (pairs[order] & (1 << bits) - 1).astype(np.int32)
    return Followers(pairs[order] >> bits, items, counts[order], totals[order])


def _count(part: Examples, kind: int, own_slice: int, n_slices: int, bits: int) -> _Tally:
    steps = part.steps

    def occurrences(at: Array) -> _Tally:
        numbers, keys, _ = steps.contexts(kind, at)
        at, keys = at[numbers], keys >> bits
        if n_slices > 1:
            at, keys = at[mine := keys % n_slices == own_slice], keys[mine]
        sequences = steps.sequences[at].astype(np.int64) + part.first_sequence
        numbers, items = steps.events(at + 1)
        pairs = keys[numbers] << bits | items.astype(np.uint64)
        return pairs, np.ones(len(pairs), np.int64), sequences[numbers]

    sizes = np.diff(steps.starts).clip(1)
    loads = np.cumsum(sizes[part.chosen] * sizes[part.chosen + 1]) // _CHUNK
    return _tallied(map(occurrences, np.split(part.chosen, np.flatnonzero(np.diff(loads)) + 1)))


def _tallied(tallies: Iterable[_Tally]) -> _Tally:
    """One entry for each key, with the sum of its counts."""
    table, size = np.zeros((1, 3), np.int64), 0
    for keys, counts, holders in tallies:
        if 3 * (size + len(keys)) > 2 * len(table):
            n_slots = 1 << (3 * (size + len(keys)) // 2).bit_length()
            old, table = _entries(table), np.zeros((n_slots, 3), np.int64)
            _add(*old, table)
        size += _add(kernel_array(keys), counts, holders, table)
    return _entries(table)


def _entries(table: Array) -> _Tally:
    keys, counts, holders = np.ascontiguousarray(
        table.take(np.flatnonzero(table[:, 1] > 0), axis=0).T
    )
    return keys.view(np.uint64), counts, holders


@kernel
def _add(keys: Array, counts: Array, holders: Array, table: Array) -> int:
    """Add to a hash table whose length is a power of two; return how many keys were new."""
    mask, n_new = len(table) - 1, 0
    for entry in range(len(keys)):
        key = np.int64(keys[entry])
        slot = (key * 0x2545F4914F6CDD1D >> 24) & mask
        while table[slot, 1] and table[slot, 0] != key:
            slot = (slot + 1) & mask
        is_new = table[slot, 1] == 0
        n_new += is_new
        table[slot, 0] = key
        table[slot, 1] += counts[entry]
        table[slot, 2] = holders[entry] if is_new or table[slot, 2] == holders[entry] else _SEVERAL
    return n_new
