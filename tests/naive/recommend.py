"""The recommenders' counts and scores, by their definitions."""

import math
from collections import Counter, defaultdict

import numpy as np


def basket_weight(basket):
    return math.ceil(1024 / math.sqrt(len(basket))) if len(basket) > 1 else 0


def neighbours(baskets, item, most):
    """The items of greatest damped cosine among those that share two baskets with `item`."""
    cosines = {}
    for other in set().union(*baskets) - {item}:
        shared = [basket for basket in baskets if {item, other} <= basket]
        own = sum(basket_weight(basket) for basket in baskets if other in basket)
        if len(shared) > 1:
            cosines[other] = np.float32(sum(map(basket_weight, shared)) / math.sqrt(own + 20480))
    return sorted(sorted(cosines, key=lambda other: (-cosines[other], other))[:most])


def ridge(baskets, item, predictors, penalty, dropout):
    """The weighted ridge regression of holding `item` on holding each of `predictors`."""
    weights = np.array([basket_weight(basket) for basket in baskets], float)
    entries = weights * [len(basket) for basket in baskets]
    weights /= entries @ weights / entries.sum()
    x = np.array([[other in basket for other in predictors] for basket in baskets], float)
    gram = x.T @ (weights[:, None] * x)
    gram += np.diag(penalty + dropout * gram.diagonal())
    return np.linalg.solve(gram, x.T @ (weights * [item in basket for basket in baskets]))


def shortlist(links, prior, cues, width, groups):
    """`links` is `{(cue, item): value}`. The best items, as (item, score, its links' values)."""
    rows = []
    for item in range(len(prior)):
        values = [links[cue, item] for cue in cues if (cue, item) in links]
        if groups[item] not in {groups[cue] for cue in cues}:
            rows.append((item, prior[item] + max(0, sum(values)), values))
    return sorted(rows, key=lambda row: (-row[1], row[0]))[:width]


def contexts(history, lags, memory):
    """Those of one kind, for a history that is a list of sorted tuples."""
    steps = tuple(history[-1 - lag] if lag < len(history) else () for lag in lags)
    events = [event for step in history for event in step]
    earlier = list(dict.fromkeys(event for step in history[:-1] for event in step))
    recalled = {
        "": [None],
        "first": [tuple(history[:1])],
        "set": [frozenset(events)],
        "tally": [tuple(sorted(events))],
        "one": earlier[-8:],
        "member": history[-1] if history else (),
    }
    return [(steps, one) for one in recalled[memory]]


def followers(sequences, lags, memory):
    """(item, count, all that followed its context) for what two sequences share, or one repeats."""
    counts, totals, holders = Counter(), Counter(), defaultdict(set)
    for number, sequence in enumerate(sequences):
        for length, step in enumerate(sequence):
            for context in contexts(sequence[:length], lags, memory):
                for item in step:
                    counts[context, item] += 1
                    totals[context] += 1
                    holders[context, item].add(number)
    return [
        (item, count, totals[context])
        for (context, item), count in counts.items()
        if (len(holders[context, item]) if len(sequences) > 1 else count) > 1
    ]
