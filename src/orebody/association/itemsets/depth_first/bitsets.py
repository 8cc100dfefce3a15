"""Sets of baskets as bits. A bitset is one word or whole vectors, at an offset in one array."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline
from orebody._base.simd import bits, lane_popcounts, lanes, load, popcount, splat_like, store, total
from orebody.association.itemsets.depth_first.search_stack import ITEM_BITS, Stack


@inline
def width_for(n_rows: int) -> int:
    """The words in a bitset over `n_rows` baskets."""
    return 1 if n_rows <= 64 else (n_rows + 511) // 512 * 8


@inline
def set_bits(
    stack: Stack,
    arena: Array,
    span: tuple[int, int],
    listed: tuple[int, int],
    words: Array,
    width: int,
) -> int:
    """Make a bitset over the baskets of `arena[span]` for each item of `lists[listed]`.

    One of all the baskets follows them; return its offset.
    """
    for index in range(listed[0], listed[1]):
        stack.place[stack.lists[index] & ITEM_BITS] = (index - listed[0]) * width
    everything = (listed[1] - listed[0]) * width
    stack.place[0] = everything
    for word in range(everything + width):
        words[word] = 0
    row, one = np.uint64(0), np.uint64(1)
    for position in range(np.uint64(span[0]), np.uint64(span[1])):
        rank = arena[position]
        words[stack.place[rank] + (row >> np.uint64(6))] |= one << (row & np.uint64(63))
        row += np.uint64(rank == 0)
    return everything


@inline
def intersect(words: Array, a: int, b: int, target: int, width: int) -> None:
    if width == 1:
        words[target] = words[a] & words[b]
        return
    for word in range(0, width, lanes(words)):
        store(words, target + word, load(words, a + word) & load(words, b + word))


@inline
def count_common(words: Array, a: int, b: int, width: int, weighted: bool) -> int:
    """The baskets in both bitsets. If they are `weighted`, `words` opens with each word's shift."""
    if width == 1:
        return popcount(words[np.uint64(a)] & words[np.uint64(b)])
    counts = splat_like(words, 0)
    if weighted:
        for word in range(0, width, lanes(words)):
            both = load(words, a + word) & load(words, b + word)
            counts += lane_popcounts(both) << load(words, word)
    else:
        for word in range(0, width, lanes(words)):
            counts += lane_popcounts(load(words, a + word) & load(words, b + word))
    return wide(total(counts))


@inline
def list_common(
    stack: Stack,
    words: Array,
    bitset: tuple[int, int, bool],
    listed: tuple[int, int],
    min_count: int,
    end: int,
) -> int:
    """From `lists[end]` on, list the items of `lists[listed]` that are frequent within a bitset.

    `bitset` is its offset, its width and whether it is weighted. Return the new end.
    """
    lists, free = stack.lists, np.uint64(end)
    at, width, weighted = bitset
    for index in range(np.uint64(listed[0]), np.uint64(listed[1])):
        rank = np.uint32(lists[index])
        count = count_common(words, at, wide(stack.place[rank]), width, weighted)
        lists[free] = count << 32 | rank
        free += np.uint64(count >= min_count)
    return wide(free)


@inline
def list_uncounted(
    stack: Stack, words: Array, own: tuple[int, int, int], listed: tuple[int, int], end: int
) -> int:
    """The same with every item kept, and a count of 0 unless it is in all the bitset's baskets.

    `own` is that bitset's offset, width and count. The first basket that lacks an item settles it.
    """
    at, width, count = own
    for index in range(listed[0], listed[1]):
        rank = np.uint32(stack.lists[index])
        word, other = 0, wide(stack.place[rank])
        while word < width and not bits(load(words, at + word) & ~load(words, other + word) != 0):
            word += lanes(words)
        stack.lists[end] = (count if word == width else 0) << 32 | rank
        end += 1
    return end
