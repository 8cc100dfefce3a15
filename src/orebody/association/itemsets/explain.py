"""The worked solution of an itemset run, written from the miners' own state as they go."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, listed
from orebody._base.trace import Trace
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.apriori import search as apriori
from orebody.association.itemsets.apriori import tree_arrays
from orebody.association.itemsets.depth_first import fpgrowth
from orebody.association.itemsets.depth_first import search_stack as slots
from orebody.association.itemsets.depth_first.search import Miner, Watcher
from orebody.association.itemsets.result import ADJECTIVES, Itemsets
from orebody.patterns.vocabulary import braced

_MOST_SEARCH_STEPS = 40
_MOST_TREE_LINES = 40
_MOST_LISTED = 12

Entry = tuple[int, int]  # An item's code and its count.


class ItemsetTracer:
    def __init__(self, data: Transactions, kind: str) -> None:
        self.data, self._kind, self._items = data, kind, data.vocabulary.items
        self._required: list[int] = []
        self._steps_watched = 0
        self.trace = Trace(
            f"{ADJECTIVES[kind].capitalize()} itemsets in {counted(len(data), 'basket')}"
        )

    def _set(self, codes: Iterable[int]) -> str:
        return braced(self._items[code] for code in sorted([*self._required, *codes]))

    def _entries(self, entries: Iterable[Entry]) -> str:
        return listed((f"{self._items[code]} {count:,}" for code, count in entries), _MOST_LISTED)

    def count_items(self, counts: Array, min_count: int, required: Array) -> None:
        text = f"An itemset needs a count of {min_count:,}."
        if len(required):
            text += f" Only the baskets that hold {self._set(required)} are searched."
            self._required = required.tolist()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        rows = ((self._items[i], counts[i], _verdict(counts[i], min_count)) for i in order)
        text += f" Frequent: {(counts >= min_count).sum():,} of {counted(len(order), 'item')}."
        self.trace.add("Count each item", text, ["item", "count", "verdict"], rows, len(order))

    def lattice(self, counts: Array, min_count: int) -> None:
        n_items = len(self._items)
        sets = (itertools.combinations(range(n_items), size + 1) for size in range(n_items))
        found = ((s, counts[sum(1 << code for code in s)]) for s in itertools.chain(*sets))
        rows = ((self._set(codes), count, _verdict(count, min_count)) for codes, count in found)
        text = f"{counted(n_items, 'item')} make {counted(len(counts) - 1, 'itemset')}."
        columns = ["itemset", "count", "verdict"]
        self.trace.add("Count the whole lattice", text, columns, rows, len(counts) - 1)

    def conclude(self, found: Itemsets) -> Trace:
        sizes = np.bincount(found.lengths)
        parts = [f"{n:,} with {counted(size, 'item')}" for size, n in enumerate(sizes) if n]
        text = counted(len(found), f"{ADJECTIVES[self._kind]} itemset")
        text += f": {listed(parts, 20)}." if parts else "."
        top = found.top(60).to_polars()
        rows = zip(map(braced, top["items"].to_list()), top["count"], strict=True)
        self.trace.add("Result", text, ["itemset", "count"], rows, len(found), always=True)
        return self.trace

    # Apriori

    def apriori_pass(
        self, below: apriori.ItemsetLevel, done: apriori.LevelPass, codes: Array
    ) -> None:
        size, n = done.candidates.sets.shape[1], len(done.candidates.sets)
        if 0 < n <= apriori.FEW_CANDIDATES:
            self._hash_tree(done.tree, codes)
        causes = ["subset"] * (size > 2) + ["hash bucket"] * done.hashed
        why = f"for an infrequent {' or '.join(causes)}"
        text = (
            f"Joining itemsets that differ only in their last item gives "
            f"{counted(done.n_joins, 'candidate')}: {done.n_joins - n:,} pruned {why}, {n:,} "
            f"counted, {len(done.frequent.sets):,} frequent.\nAfter trimming, the pass reads "
            f"{counted(done.n_entries, 'item')} in {counted(done.n_baskets, 'basket')}."
        )
        if n > apriori.FEW_CANDIDATES:
            text += f" The hash tree has {counted(len(done.tree.nodes), 'node')}."
        rows = (self._candidate_row(join, below, done, codes) for join in _joins(below))
        columns = ["candidate", "count", "verdict"]
        self.trace.add(f"Level {size}", text, columns, rows, done.n_joins, size=size)

    def _hash_tree(self, tree: tree_arrays.TreeArrays, codes: Array) -> None:
        rows = [
            (", ".join(map(str, path)) or "root", " ".join(self._set(codes[s]) for s in sets))
            for path, sets in tree_arrays.leaves(tree)
        ]
        text = (
            f"Depth d branches on the d-th item modulo {apriori.FEW_BRANCHES} (text counts as its "
            f"place among the frequent items, from 0). A leaf splits past {apriori.LEAF_SIZE}."
        )
        title = f"Hash tree for level {tree.candidates.shape[1]}"
        self.trace.add(title, text, ["path", "candidates"], rows)

    def _candidate_row(
        self, join: list[int], below: apriori.ItemsetLevel, done: apriori.LevelPass, codes: Array
    ) -> tuple[str, int | None, str]:
        name = self._set(codes[join])
        if (row := _row_of(done.candidates, join)) is not None:
            is_frequent = _row_of(done.frequent, join) is not None
            return name, done.candidates.counts[row], "frequent" if is_frequent else "infrequent"
        for subset in map(list, itertools.combinations(join, len(join) - 1)):
            if _row_of(below, subset) is None:
                return name, None, f"pruned: {self._set(codes[subset])} is infrequent"
        return name, None, "pruned: its hash bucket is infrequent"

    # Eclat and FP-growth

    def watcher(self, miner: Miner) -> Watcher:
        if isinstance(miner, fpgrowth.FPGrowth):
            entries = sorted(miner.first_entries[1:].tolist(), reverse=True)
            order = self._entries(_decoded(miner, entries))
            tree = self._tree(miner, miner.tree.nodes[: miner.n_nodes], 0)
            text = f"Items go in by falling count, ties alphabetically: {order or 'none'}.\n{tree}"
            self.trace.add(f"FP-tree: {counted(miner.n_nodes - 1, 'node')}", text)
        return self._watch

    def _watch(self, miner: Miner) -> bool:
        if self._steps_watched == _MOST_SEARCH_STEPS:
            self.trace.add("The search goes on in the same way")
            return False
        self._steps_watched += 1
        step = _Step(miner)
        if isinstance(miner, fpgrowth.FPGrowth):
            lines = self._conditional_tree(miner, step)
        else:
            lines = self._intersections(step)
        if self._kind == "all":
            lines += self._produced(miner.query, step)
        else:
            lines.append(self._judgement(miner, step))
        self.trace.add(f"{self._set(step.chosen)}: count {step.count:,}", "\n".join(lines))
        return True

    def _intersections(self, step: "_Step") -> list[str]:
        lines = []
        if len(self.data) <= 2 * _MOST_LISTED:
            holders = self.data.ids_of(self.data.holding([*self._required, *step.chosen]))
            heading = "Baskets, numbered from 0" if self.data.ids is None else "Baskets"
            lines.append(f"{heading}: {', '.join(map(str, holders))}")
        if step.perfect:
            lines.append(f"In every one of its baskets: {self._entries(step.perfect)}")
        return [*lines, f"Extensions to try: {self._entries(step.extensions) or 'none'}"]

    def _conditional_tree(self, miner: fpgrowth.FPGrowth, step: "_Step") -> list[str]:
        if step.parent[fpgrowth.SINGLE_PATH]:
            return ["The tree is a single path, so the items above combine with no more counting."]
        if step.frame[slots.SIZE] == miner.query.max_len:
            return []
        paths = [
            f"{'-'.join(str(self._items[miner.codes[item]]) for item in path)} {weight:,}"
            for path, weight in itertools.islice(miner.prefix_paths(step.count), _MOST_LISTED + 1)
        ]
        shown = ", ".join([*paths[:_MOST_LISTED], *["..."] * (len(paths) > _MOST_LISTED)])
        frequent = self._entries([*step.perfect, *step.extensions[::-1]])
        lines = [f"Prefix paths: {shown or 'none'}", f"Frequent among them: {frequent or 'none'}"]
        root, end = step.parent[slots.TOP], step.frame[slots.TOP]
        if step.perfect or end > root:
            tree = self._tree(miner, miner.scratch.nodes[:end], root, step.perfect)
            lines.append(f"Conditional tree:\n{tree}")
        return lines

    def _tree(self, miner: Miner, nodes: Array, root: int, stem: Iterable[Entry] = ()) -> str:
        """A drawing of the tree at `root`, below the items that all its baskets hold."""
        lines, indent = ["root"], ""
        for entry in stem:
            lines.append(f"{indent}└─ {self._entries([entry])}")
            indent += "   "

        def entry_of(node: int) -> Entry:
            return miner.codes[nodes[node, fpgrowth.ITEM]], nodes[node, fpgrowth.COUNT]

        def children(node: int) -> list[int]:
            below = np.flatnonzero(nodes[node + 1 :, fpgrowth.PARENT] == node) + node + 1
            return sorted(below.tolist(), key=entry_of)

        drawn = _drawn(root, indent, children, lambda node: self._entries([entry_of(node)]))
        lines += itertools.islice(drawn, _MOST_TREE_LINES + 1)
        if len(lines) > _MOST_TREE_LINES:
            lines[_MOST_TREE_LINES:] = ["..."]
        return "\n".join(lines)

    def _produced(self, query: slots.Query, step: "_Step") -> list[str]:
        least, most = query.min_len - len(step.chosen), query.max_len - len(step.chosen)
        sizes = range(max(0, least), min(most, len(step.optional)) + 1)
        picks = itertools.chain.from_iterable(
            itertools.combinations(step.optional, size) for size in sizes
        )
        shown = [
            f"{self._set([*step.chosen, *pick])} {step.count:,}"
            for pick in itertools.islice(picks, _MOST_LISTED)
        ]
        more = f" and {step.n_results - len(shown):,} more" if step.n_results > len(shown) else ""
        return [f"Itemsets: {', '.join(shown)}{more}"] if shown else []

    def _judgement(self, miner: Miner, step: "_Step") -> str:
        if step.n_results:
            count = miner.stack.records[miner.stack.state[slots.N_RECORDS] - 1, 2]
            return f"{self._kind.capitalize()}: {self._set(step.whole)} {count:,}"
        if covering := [code for code, count in step.earlier if count == step.count]:
            return f"Skipped: all its baskets hold {self._items[covering[0]]}, an earlier branch."
        if self._kind == "maximal" and (larger := step.extensions or step.earlier):
            return f"Not maximal: it is still frequent with {self._items[larger[0][0]]}."
        return "Its length is outside the limits."


class _Step:
    """The frame that a miner has just opened, in item codes."""

    def __init__(self, miner: Miner) -> None:
        stack, depth = miner.stack, miner.stack.state[slots.DEPTH]
        self.parent, self.frame = stack.frames[depth - 1], stack.frames[depth]
        start, first, end = self.frame[[slots.START, slots.FIRST, slots.END]]
        self.count = int(stack.lists[self.parent[slots.NEXT] - 1] >> 32)
        self.n_results = int(stack.state[slots.RESULTS])
        self.earlier = _decoded(miner, [e for e in stack.lists[start:first].tolist() if e >> 32])
        self.extensions = _decoded(miner, stack.lists[first:end].tolist())
        path, own = stack.path[: self.frame[slots.LENGTH]], self.parent[slots.LENGTH] + 1
        self.whole = miner.codes[np.abs(path)].tolist()
        self.chosen = miner.codes[path[:own][path[:own] > 0]].tolist()
        self.optional = miner.codes[-path[path < 0]].tolist()
        looked_ahead = {code for code, _ in self.extensions}
        self.perfect = [(code, self.count) for code in self.whole[own:] if code not in looked_ahead]


def _verdict(count: int, min_count: int) -> str:
    return "frequent" if count >= min_count else "infrequent"


def _decoded(miner: Miner, entries: list[int]) -> list[Entry]:
    return [(int(miner.codes[entry & slots.ITEM_BITS]), entry >> 32) for entry in entries]


def _drawn(
    node: int, indent: str, children: Callable[[int], list[int]], name: Callable[[int], str]
) -> Iterator[str]:
    below = children(node)
    for child in below:
        fork, bar = ("└─ ", "   ") if child == below[-1] else ("├─ ", "│  ")
        yield indent + fork + name(child)
        yield from _drawn(child, indent + bar, children, name)


def _joins(level: apriori.ItemsetLevel) -> Iterator[list[int]]:
    for row, first in enumerate(level.sets):
        for second in level.sets[row + 1 :]:
            if (second[:-1] != first[:-1]).any():
                break
            yield [*first.tolist(), int(second[-1])]


def _row_of(level: apriori.ItemsetLevel, items: list[int]) -> int | None:
    row = bisect.bisect_left(level.sets, items, key=lambda found: found.tolist())
    return row if row < len(level.sets) and level.sets[row].tolist() == items else None
