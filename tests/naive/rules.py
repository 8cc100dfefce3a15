"""Association rules, their measures and their uses, straight from the definitions."""

import itertools
import math
from fractions import Fraction


def fisher(both, left, right, n):
    ways = sum(
        math.comb(left, k) * math.comb(n - left, right - k)
        for k in range(both, min(left, right) + 1)
    )
    return Fraction(ways, math.comb(n, right))


def measures(both, left, right, n):
    xy, x, y = Fraction(both, n), Fraction(left, n), Fraction(right, n)
    confidence = xy / x
    zhang_scale = max(xy * (1 - x), x * (y - xy))
    return {
        "count": both,
        "support": xy,
        "confidence": confidence,
        "lift": confidence / y,
        "leverage": xy - x * y,
        "conviction": math.inf if confidence == 1 else (1 - y) / (1 - confidence),
        "p_value": fisher(both, left, right, n),
        "antecedent_support": x,
        "consequent_support": y,
        "kulczynski": (xy / x + xy / y) / 2,
        "jaccard": xy / (x + y - xy),
        "zhang": (xy - x * y) / zhang_scale if zhang_scale else 0,
        "imbalance_ratio": abs(x - y) / (x + y - xy),
        "cosine": xy / math.sqrt(x * y),
        "certainty": (confidence - y) / (1 - y) if y < 1 else 0,
    }


def count(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def proper_subsets(items):
    for size in range(1, len(items)):
        yield from map(frozenset, itertools.combinations(items, size))


def rules(baskets, min_count, min_confidence):
    """{(antecedent, consequent): (count of both, of the antecedent, of the consequent)}."""
    items = frozenset(itertools.chain(*baskets))
    found = {}
    for whole in [*proper_subsets(items), items]:
        if (both := count(baskets, whole)) >= min_count:
            for left in proper_subsets(whole):
                if Fraction(both, count(baskets, left)) >= min_confidence:
                    right = whole - left
                    found[left, right] = (both, count(baskets, left), count(baskets, right))
    return found


def is_redundant(baskets, left, right):
    def confidence(items):
        return Fraction(count(baskets, items | right), count(baskets, items))

    return any(confidence(fewer) >= confidence(left) for fewer in proper_subsets(left))


def recommendation_scores(found, basket):
    """{item: (confidence, lift up to a factor, count) of the best rule that offers it}."""
    best = {}
    for (left, right), (both, n_left, n_right) in found.items():
        if left <= set(basket):
            score = (Fraction(both, n_left), Fraction(both, n_left * n_right), both)
            for item in right - set(basket):
                best[item] = max(score, best.get(item, score))
    return best


def squared_error(groups):
    return sum(
        sum((value - Fraction(sum(group), len(group))) ** 2 for value in group) for group in groups
    )


def least_squared_error(values, n_bins):
    ordered = sorted(values)
    return min(
        squared_error([ordered[a:b] for a, b in itertools.pairwise((0, *cuts, len(ordered)))])
        for cuts in itertools.combinations(range(1, len(ordered)), n_bins - 1)
    )


def productive_p_value(baskets, left, right):
    """The greatest p-value of an item, among the baskets with the rest of its side."""
    p_values = []
    for side, other in ((left, right), (right, left)):
        for item in side:
            among = [basket for basket in baskets if side - {item} <= set(basket)]
            counts = (count(among, items) for items in (other | {item}, {item}, other))
            p_values.append(fisher(*counts, len(among)))
    return max(p_values)


def sales(rows, items):
    """The baskets, customers and money behind `items`, from (basket, customer, item, value)."""
    holding = {
        row[0] for row in rows if items <= {other[2] for other in rows if other[0] == row[0]}
    }
    own = [row for row in rows if row[0] in holding]
    owners = {row[1] or ("nobody", row[0]) for row in own}
    return len(holding), len(owners), sum(row[3] for row in own if row[2] in items)
