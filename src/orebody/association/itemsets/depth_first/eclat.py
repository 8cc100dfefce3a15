"""Eclat (Zaki, Parthasarathy, Ogihara and Li, 1997), and closed and maximal itemsets on top of it.

A depth-first search in which an itemset's baskets are the intersection of its items' baskets. A
step costs one AND and one bit count for each candidate and each 512 baskets. Beyond the input, it
needs memory for one first item's baskets a thread.

It departs from the paper in two ways. While an itemset's baskets are sparse, all its extensions
are counted in one pass over them, as in LCM's occurrence delivery (Uno, Kiyomi and Arimura, 2004).
Once bitsets are cheaper, they are built over those baskets alone, so they stay short. Dense data
starts from bitsets over all the baskets, in which equal ones are merged.

Closed and maximal itemsets need no table of earlier results, because each frame also tracks the
frequent items of earlier branches. If one is in every basket, the frame's closure was reached
before (LCM's prefix-preserving test). A set with no extension is maximal if none is frequent too.
Counting them shortens that list for the frames below, so is skipped where there can be few.
"""

from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd import lanes
from orebody.association.itemsets.depth_first.bitsets import (
    count_common,
    intersect,
    list_common,
    list_uncounted,
    set_bits,
    width_for,
)
from orebody.association.itemsets.depth_first.merged import MergedBitsets, merged_bitsets
from orebody.association.itemsets.depth_first.projection import (
    NO_PROJECTION,
    Projection,
    gather,
    index_rows,
    keep_listed,
    list_frequent,
    project_all,
)
from orebody.association.itemsets.depth_first.ranks import RankedBaskets
from orebody.association.itemsets.depth_first.search import Miner, doubled
from orebody.association.itemsets.depth_first.search_stack import (
    ALL,
    ARENA_FULL,
    DEPTH,
    END,
    FIRST,
    ITEM_BITS,
    LENGTH,
    MAXIMAL,
    NEXT,
    OWN,
    PAUSED,
    SIZE,
    START,
    TOP,
    Query,
    Stack,
    enter,
    log_family,
    next_step,
    worth_extending,
)

# A frame's own columns. WIDTH is that of its bitset, or 0 if it has occurrences instead.
# AT is the offset of the bitset, or of the next extension's occurrences.
# The first frame has a width only while the search runs on the merged, weighted bitsets.
WIDTH, AT = OWN, OWN + 1

_SPARE_WORDS = 1 << 13
_FIRST_ARENA = 1 << 18


class _Scratch(NamedTuple):
    arena: Array
    words: Array  # Bitsets. Only one frame's items have them at a time.


class Eclat(Miner):
    def __init__(self, items: RankedBaskets, query: Query) -> None:
        super().__init__(items, query)
        self.merged = merged_bitsets(items)
        self.rows = NO_PROJECTION
        if (self.counts[1:] < self.merged.least_count).any():
            self.rows = project_all(items, self.numbers, whole=query.kind != ALL)

    def for_one_thread(self) -> Self:
        miner = super().for_one_thread()
        miner.scratch = self._scratch(np.empty(_FIRST_ARENA, np.uint32))
        return miner

    def advance(self, steps: int, signal: Array) -> int:
        return _search(
            (self.rows, self.merged), self.query, self.stack, self.scratch, steps, signal
        )

    def grow_arena(self) -> None:
        self.scratch: _Scratch = self._scratch(doubled(self.scratch.arena))

    def _scratch(self, arena: Array) -> _Scratch:
        n_words = max(len(arena) // 2 + _SPARE_WORDS, 2 * len(self.merged.words))
        return _Scratch(arena, aligned_empty(n_words, np.uint64))


@kernel
def _search(
    data: tuple[Projection, MergedBitsets],
    query: Query,
    stack: Stack,
    scratch: _Scratch,
    steps: int,
    signal: Array,
) -> int:
    frames, (rows, merged) = stack.frames, data
    for _ in range(steps):
        status = next_step(stack)
        if status >= 0:
            return status
        if stopped(signal):
            break
        depth = stack.state[DEPTH]
        count, gathered = stack.lists[frames[depth, NEXT]] >> 32, 0
        if depth == 0:
            _choose_start(merged, stack, scratch.words, count)
        if query.kind == ALL and frames[depth, SIZE] + 1 == query.max_len:
            first = end = frames[depth, END]
        elif frames[depth, WIDTH]:
            first, end = _extend_by_bits(query, stack, scratch.words)
        else:
            gathered, first, end = _extend_by_rows(rows, query, stack, scratch.arena)
            if gathered < 0:
                return ARENA_FULL
        reached_before = _reached_before(stack, frames[depth, END], first, count)
        enter(stack, first, first if reached_before else end, query.kind == ALL)
        if reached_before:
            continue
        child, width = depth + 1, frames[depth, WIDTH]
        frames[child, WIDTH], frames[child, AT] = width, frames[depth, AT] + width
        if query.kind != MAXIMAL or _is_maximal(query, stack, scratch.words):
            log_family(stack, query, count)
        if not worth_extending(stack, query):
            continue
        if not width:
            _prepare_frame(query, stack, scratch, gathered)
        if query.kind == MAXIMAL and frames[child, WIDTH]:
            _look_ahead(query, stack, scratch.words)
    return PAUSED


@inline
def _reached_before(stack: Stack, start: int, first: int, count: int) -> bool:
    """Whether an item of an earlier branch is in all `count` baskets."""
    highest = 0
    for index in range(start, first):
        highest = max(highest, stack.lists[index])
    return highest >> 32 == count


@inline
def _choose_start(merged: MergedBitsets, stack: Stack, words: Array, count: int) -> None:
    """Start a first item of this count from the merged bitsets, or else from its own baskets."""
    frames = stack.frames
    if count < merged.least_count:
        frames[0, WIDTH] = 0
    elif not frames[0, WIDTH]:
        for word in range(len(merged.words)):
            words[word] = merged.words[word]
        for rank in range(len(stack.place)):
            stack.place[rank] = rank * merged.width
        frames[0, WIDTH], frames[0, AT] = merged.width, len(merged.words) - merged.width


@inline
def _extend_by_bits(query: Query, stack: Stack, words: Array) -> tuple[int, int]:
    """List what is frequent together with the top frame's next extension."""
    frames, depth = stack.frames, stack.state[DEPTH]
    index, end, width = frames[depth, NEXT], frames[depth, END], frames[depth, WIDTH]
    entry, earlier, later = stack.lists[index], (frames[depth, START], index), (index + 1, end)
    rank = entry & ITEM_BITS
    if depth == 0:  # That frame lists only this task's first items, so list them all after it.
        n_ranks = len(stack.place) - 2
        for other in range(n_ranks):
            stack.lists[end + other] = other + 1
        earlier, later = (end, end + rank - 1), (end + rank, end + n_ranks)
    if query.kind == ALL and later[0] == later[1]:
        return end, end
    own = (frames[depth, AT] + width, width, frames[0, WIDTH] != 0)
    intersect(words, frames[depth, AT], wide(stack.place[rank]), own[0], width)
    first = end
    if query.kind != ALL:
        if width <= lanes(words) << min(later[1] - later[0], 32):  # The most frames below.
            first = list_common(stack, words, own, earlier, query.min_count, end)
        else:
            first = list_uncounted(stack, words, (own[0], width, entry >> 32), earlier, end)
        if _reached_before(stack, end, first, entry >> 32):
            return first, first
    return first, list_common(stack, words, own, later, query.min_count, first)


@inline
def _extend_by_rows(
    rows: Projection, query: Query, stack: Stack, arena: Array
) -> tuple[int, int, int]:
    """The same by a pass over the extension's baskets. First comes their end, or -1 if no room."""
    frames, depth = stack.frames, stack.state[DEPTH]
    entry, top = stack.lists[frames[depth, NEXT]], frames[depth, TOP]
    rank, count = entry & ITEM_BITS, entry >> 32
    entries, occurrences, at = arena, arena, frames[depth, AT]
    if depth == 0:
        entries, occurrences, at = rows.entries, rows.occurrences, rows.starts[rank]
    gathered = gather(entries, occurrences, (at, at + count), arena, top)
    if gathered < 0:
        return gathered, 0, 0
    frames[depth, AT] += count
    first, end = list_frequent(stack, arena[top:gathered], rank, query, frames[depth, END])
    return gathered, first, end


@inline
def _prepare_frame(query: Query, stack: Stack, scratch: _Scratch, gathered: int) -> None:
    """Turn the top frame's baskets into bitsets or occurrences, whichever will cost less."""
    frames, depth, arena = stack.frames, stack.state[DEPTH], scratch.arena
    start, first, end = frames[depth, START], frames[depth, FIRST], frames[depth, END]
    if query.kind == ALL and (end - first == 1 or frames[depth, SIZE] + 1 == query.max_len):
        frames[depth, WIDTH] = 1  # Its extensions have none of their own, and nothing is read.
        return
    top = frames[depth, TOP]
    kept, n_rows = keep_listed(stack, arena, (top, gathered), (start, end))
    width, n_items, n_entries = width_for(n_rows), end - start, kept - top
    # Nanoseconds to count one level down, for each extension.
    by_bits = n_items * (1.0 + width / 8)
    by_rows = 60.0 + n_entries / n_items * (12.0 + 2.0 * n_entries / n_rows)
    if by_bits < by_rows and (2 * n_items + 2) * width <= n_entries + _SPARE_WORDS:
        frames[depth, WIDTH] = width
        frames[depth, AT] = set_bits(stack, arena, (top, kept), (start, end), scratch.words, width)
    else:
        frames[depth, WIDTH], frames[depth, AT] = 0, kept
        frames[depth, TOP] = index_rows(stack, arena, (top, kept), (first, end), query.kind != ALL)


@inline
def _is_maximal(query: Query, stack: Stack, words: Array) -> bool:
    frame = stack.frames[stack.state[DEPTH]]
    if frame[START] == frame[END]:
        return True
    is_extended = frame[FIRST] < frame[END] or stack.lists[frame[START]] >> 32 != 0
    return not (is_extended or _is_frequent_with_earlier(query, stack, words, frame[AT]))


@inline
def _is_frequent_with_earlier(query: Query, stack: Stack, words: Array, at: int) -> bool:
    """Whether a bitset is frequent with an earlier item of the top frame, which gets that count."""
    frame, weighted = stack.frames[stack.state[DEPTH]], stack.frames[0, WIDTH] != 0
    for index in range(frame[FIRST] - 1, frame[START] - 1, -1):  # The commonest are last.
        rank = stack.lists[index] & ITEM_BITS
        count = count_common(words, at, wide(stack.place[rank]), frame[WIDTH], weighted)
        if count >= query.min_count:
            stack.lists[index] = count << 32 | rank
            return True
    return False


@inline
def _look_ahead(query: Query, stack: Stack, words: Array) -> None:
    """If the top frame is frequent with all its extensions at once, only that can be maximal."""
    frames, lists, depth = stack.frames, stack.lists, stack.state[DEPTH]
    first, end, width = frames[depth, FIRST], frames[depth, END], frames[depth, WIDTH]
    so_far, joint, count = frames[depth, AT], frames[depth, AT] + width, 0
    weighted = frames[0, WIDTH] != 0
    for index in range(first, end):
        place = wide(stack.place[lists[index] & ITEM_BITS])
        count = count_common(words, so_far, place, width, weighted)
        if count < query.min_count:
            return
        intersect(words, so_far, place, joint, width)
        so_far = joint
    frames[depth, NEXT] = end
    if _is_frequent_with_earlier(query, stack, words, joint):
        return
    for index in range(first, end):
        stack.path[frames[depth, LENGTH]] = lists[index] & ITEM_BITS
        frames[depth, LENGTH] += 1
    frames[depth, SIZE] = frames[depth, LENGTH]
    log_family(stack, query, count)
