"""Patterns as users write them, as steps, as text and as frame columns."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.text import counted
from orebody.patterns.columns import item_lists, list_column
from orebody.patterns.grouping import offsets_of
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.store import ROOT, PatternStore, merged_paths, path_totals
from orebody.patterns.vocabulary import Item, Vocabulary, as_items
from orebody.sequential.growth.walk import OPENS

Pattern: TypeAlias = list[list[Item]]
PatternLike: TypeAlias = Iterable[Item | Iterable[Item]]

_BYTES_AN_ITEM = 40


def as_pattern(pattern: Any) -> Pattern:
    """A user's pattern as a list of elements; a bare item is an element of its own."""
    elements = [as_items(element) for element in as_items(pattern)]
    if not elements or not all(elements):
        raise InputError(
            f"The pattern {pattern!r} is or holds an empty list; write it as [['a'], ['b', 'c']]."
        )
    for item in (item for element in elements for item in element):
        if not isinstance(item, str | int | np.integer):
            raise InputError(f"The pattern {pattern!r} holds {item!r}; items are str or int.")
    return [[item if isinstance(item, str) else int(item) for item in own] for own in elements]


def as_patterns(patterns: Any) -> list[Pattern]:
    if isinstance(patterns, str) or not np.iterable(patterns):
        raise InputError(f"Expected a list of patterns, such as [['a', 'b']], not {patterns!r}.")
    return list(map(as_pattern, patterns))


def select_rows(store: PatternStore, rows: Any) -> PatternStore:
    """`store.select` for a user's choice of rows."""
    try:
        picked = store.select(rows)
        if picked.row_nodes().ndim == 1:
            return picked
    except (IndexError, TypeError, ValueError):
        pass
    raise InputError(
        f"rows must be a mask, row numbers or a slice for {counted(store.n_rows, 'row')}."
    )


def steps_of(pattern: Pattern, vocabulary: Vocabulary) -> list[int] | None:
    """The steps that spell `pattern`, or None if it holds an item that the vocabulary lacks."""
    steps: list[int] = []
    for element in pattern:
        codes = {vocabulary.code(item) for item in element}
        if None in codes:
            return None
        first, *others = sorted(2 * code for code in codes if code is not None)
        steps += [first + OPENS, *others]
    return steps


def elements_of(steps: Iterable[int]) -> list[list[int]]:
    """The codes in each element."""
    elements: list[list[int]] = []
    for step in steps:
        if step & OPENS:
            elements.append([])
        elements[-1].append(int(step) >> 1)
    return elements


def coded_elements(pattern: Any, vocabulary: Vocabulary) -> list[list[int]]:
    """The codes in each element of a user's pattern; empty if the vocabulary lacks an item."""
    return elements_of(steps_of(as_pattern(pattern), vocabulary) or ())


def decoded_pattern(steps: Iterable[int], vocabulary: Vocabulary) -> Pattern:
    return [vocabulary.decode(element) for element in elements_of(steps)]


def row_steps(store: PatternStore) -> list[Array]:
    """The steps of each row, for a few rows: nodes that they do not use are never read."""
    rows = []
    for node in store.row_nodes():
        steps = []
        while node != ROOT:
            steps.append(store.items[node])
            node = store.parents[node]
        rows.append(np.array(steps[::-1]))
    return rows


def bracket_text(pattern: Sequence[Sequence[Item]]) -> str:
    """`<{a,b}{c}>`, as textbooks write it."""
    return "<" + "".join("{" + ",".join(map(str, element)) + "}" for element in pattern) + ">"


def arrow_text(pattern: Sequence[Sequence[Item]]) -> str:
    """`a + b → c`."""
    return " → ".join(" + ".join(map(str, element)) for element in pattern)


def pattern_column(name: str, store: PatternStore, vocabulary: Vocabulary) -> pl.Series:
    """The store's rows as lists of elements, each a list of items."""
    require_memory(
        _BYTES_AN_ITEM * int(store.row_lengths().sum(dtype=np.int64)),
        f"A table of {counted(store.n_rows, 'pattern')}",
        "Raise min_support or min_count, set max_len or top_k, or ask for kind='closed'.",
    )
    rows, elements, codes = _flatten(store)
    return list_column(name, rows, item_lists("", elements, codes, vocabulary))


def pattern_lists(store: PatternStore, vocabulary: Vocabulary) -> list[Pattern]:
    """`pattern_column` as Python lists."""
    rows, elements, codes = _flatten(store)
    with collector_paused():
        lists = list(made_lists(elements, codes, vocabulary.items))
        return list(made_lists(rows, np.arange(len(lists)), lists))


def pattern_keys(store: PatternStore, vocabulary: Vocabulary) -> Iterator[tuple[Any, ...]]:
    """The store's rows as tuples of frozensets. Equal elements are one object."""
    rows, elements, codes = _flatten(store)
    firsts, numbers = Vocabulary.of_integers(codes.take(elements[:-1]))
    sets = [frozenset([item]) for item in vocabulary.decode(firsts.labels.to_list())]
    sizes = np.diff(elements)
    several = sizes > 1
    numbers[several] = len(sets) + np.arange(np.count_nonzero(several))
    offsets = offsets_of(sizes[several])
    lists = made_lists(offsets, codes[several.repeat(sizes)], vocabulary.items)
    sets += map(functools.cache(frozenset), map(tuple, lists))
    return map(tuple, made_lists(rows, numbers, sets))


def _flatten(store: PatternStore) -> tuple[Array, Array, Array]:
    """Where each row's elements start, where each element's items start, and the items' codes."""
    offsets, steps = store.paths()
    elements = np.append(np.flatnonzero(steps & OPENS), len(steps))
    return elements.searchsorted(offsets), elements, steps >> 1


def row_elements(store: PatternStore) -> Array:
    """The number of elements in each row's pattern."""
    return path_totals(store, store.items & OPENS).take(store.row_nodes())


def split_last_elements(tree: PatternStore) -> tuple[Array, PatternStore]:
    """For each row, the node before its last element; and a store whose rows are those elements."""
    nodes = tree.row_nodes().copy()
    widths = np.zeros(len(nodes), np.int64)
    backwards, rows = [], np.arange(len(nodes))
    while len(rows):
        steps = tree.items[nodes[rows]]
        backwards.append((rows, steps))
        nodes[rows] = tree.parents[nodes[rows]]
        widths[rows] += 1
        rows = rows[steps & OPENS == 0]

    offsets = offsets_of(widths)
    flat = np.empty(offsets[-1], np.int32)
    for from_end, (rows, steps) in enumerate(backwards, 1):
        flat[offsets[rows + 1] - from_end] = steps
    return nodes, merged_paths(offsets, flat)
