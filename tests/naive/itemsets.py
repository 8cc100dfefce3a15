"""Frequent, closed and maximal itemsets, straight from their definitions."""

from collections import Counter
from itertools import combinations


def itemsets(baskets, min_count, kind="all"):
    counts = Counter(
        frozenset(subset)
        for basket in map(set, baskets)
        for size in range(1, len(basket) + 1)
        for subset in combinations(basket, size)
    )
    frequent = {items: count for items, count in counts.items() if count >= min_count}
    absorbed = {
        items - {item}
        for items, count in frequent.items()
        for item in items
        if kind == "maximal" or (kind == "closed" and frequent.get(items - {item}) == count)
    }
    return {items: count for items, count in frequent.items() if items not in absorbed}


def in_reading_order(found):
    rows = [(sorted(items), count) for items, count in found.items()]
    return sorted(rows, key=lambda row: (-row[1], len(row[0]), row[0]))
