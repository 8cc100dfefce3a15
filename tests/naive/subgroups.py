"""Subgroups by their definition: every conjunction is listed, and its rows are a set."""

import math
from itertools import combinations
from statistics import fmean, pvariance

import numpy as np


def evidence(n, excess, skew):
    lift = skew * max(excess, 0) / n
    return 2 * n * ((1 + lift) * math.log(1 + lift) - lift) / skew**2


def score(members, conditions, y, skew, critical, listed):
    """The squared z-score of a conjunction, or 0 if it is no subgroup. `y` is standardised."""
    rows = set.intersection(*(conditions[member] for member in members))
    n, excess = len(rows), sum(y[row] for row in rows)
    if n < 10 or evidence(n, excess, skew) < len(members) * critical:
        return 0
    own = excess**2 / n
    for length in range(1, len(members)):
        for fewer in combinations(members, length):
            wider = [y[row] for row in set.intersection(*(conditions[member] for member in fewer))]
            if own < 1.01 * max(sum(wider), 0) ** 2 / len(wider):
                return 0
            chance = pvariance(wider) * n * (len(wider) - n) / len(wider)
            if (excess - n * fmean(wider)) ** 2 < critical * chance:
                return 0
    for count, earlier in enumerate(listed, 1):
        if len(rows & earlier) > len(rows | earlier) / 2:
            return 0
        design = np.array([[1, *(row in one for one in listed[:count])] for row in range(len(y))])
        residuals = y - design @ np.linalg.lstsq(design, y)[0]
        if evidence(n, residuals[list(rows)].sum(), skew) < max(critical, own / 100):
            return 0
    return own


def ranking(conditions, y, max_len, skew, critical, listed=()):
    """Each subgroup's score, by its conditions' positions."""
    positions = range(len(conditions))
    every = (one for length in range(1, max_len + 1) for one in combinations(positions, length))
    scores = {one: score(one, conditions, y, skew, critical, listed) for one in every}
    return {one: own for one, own in scores.items() if own}
