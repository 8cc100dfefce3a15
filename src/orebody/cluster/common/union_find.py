"""Disjoint sets that threads can join at once, without locks.

Anderson and Woll, "Wait-free parallel algorithms for the union-find problem", STOC (1991). The
sets are an integer array of parents, at first `arange(n)`. A set's root is always its lowest
member, so the result does not depend on the order of the joins.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import atomic_load
from orebody._base.simd import element_pointer


@intrinsic
def _replace(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set `array[index]` to `new` if it still holds `old`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, array, *args[:2])
        return builder.extract_value(builder.cmpxchg(pointer, *args[2:], "monotonic"), 1)

    return types.boolean(array, types.intp, array.dtype, array.dtype), emit


@inline
def find(parents: Array, member: int) -> int:
    """The root of a member's set."""
    while True:
        parent = atomic_load(parents, member)
        above = atomic_load(parents, parent)
        if above == parent:
            return parent
        parents[member] = above  # Any ancestor is a valid parent, whatever other threads do.
        member = above


@inline
def unite(parents: Array, a: int, b: int) -> bool:
    """Join two members' sets, and say whether they were apart."""
    while True:
        a, b = find(parents, a), find(parents, b)
        if a == b:
            return False
        if _replace(parents, max(a, b), max(a, b), min(a, b)):
            return True


@kernel
def unite_pairs(parents: Array, firsts: Array, seconds: Array) -> None:
    for pair in range(len(firsts)):
        unite(parents, firsts[pair], seconds[pair])


@kernel
def number_sets(parents: Array) -> int:
    """Overwrite each parent with its set's number, in order of first member; count the sets."""
    count = 0
    for member in range(len(parents)):
        if parents[member] == member:
            parents[member] = count
            count += 1
        else:
            parents[member] = parents[parents[member]]
    return count
