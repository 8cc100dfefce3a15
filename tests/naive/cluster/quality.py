"""Measures of clusterings, from their definitions."""

import math
from statistics import fmean


def silhouettes(matrix, labels):
    members = {name: [i for i, own in enumerate(labels) if own == name] for name in set(labels)}

    def width(row, own):
        if own == -1:
            return math.nan
        if len(members[own]) == 1:
            return 0.0
        within = fmean(matrix[row][other] for other in members[own] if other != row)
        between = min(
            fmean(matrix[row][other] for other in rows)
            for name, rows in members.items()
            if name not in (own, -1)
        )
        return (between - within) / (max(within, between) or 1)

    return [width(row, own) for row, own in enumerate(labels)]


def bcubed_precision(known, labels):
    pairs = list(zip(known, labels, strict=True))
    return fmean(pairs.count(pair) / labels.count(pair[1]) for pair in pairs)


def purity(known, labels):
    pairs = list(zip(known, labels, strict=True))
    commonest = (max(pairs.count((kind, name)) for kind in known) for name in set(labels))
    return sum(commonest) / len(pairs)
