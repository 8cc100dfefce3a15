"""AGNES and DIANA from their definitions, on a full matrix of distances."""

import itertools
import math
from fractions import Fraction

import numpy as np


def _first_best(candidates, score):
    """The first candidate with the highest score, rounding aside."""
    scores = [score(candidate) for candidate in candidates]
    return next(c for c, s in zip(candidates, scores, strict=True) if s >= max(scores) - 1e-9)


def medoid(distances, cluster):
    return _first_best(sorted(cluster), lambda i: -sum(distances[i][j] for j in cluster if j != i))


def _squared_between_means(rows, a, b):
    def mean(cluster, column):
        return sum(Fraction(rows[i][column]) for i in cluster) / len(cluster)

    return sum((mean(a, column) - mean(b, column)) ** 2 for column in range(len(rows[0])))


def _priority(rows, distances, method, a, b, links):
    """What two clusters are ranked by: their distance or its square, then the tie rule."""
    firsts = sorted((min(a), min(b)))
    across = [(distances[i][j], *sorted((i, j))) for i in a for j in b if links[i][j]]
    if not across:
        return (math.inf,)
    if method == "single":
        return min(across)
    if method == "complete":
        return max(across)[0], *firsts
    if method == "average":
        return sum(Fraction(edge[0]) for edge in across) / len(across), *firsts
    if method == "medoid":
        return distances[medoid(distances, a)][medoid(distances, b)], *firsts
    factor = Fraction(2 * len(a) * len(b), len(a) + len(b)) if method == "ward" else 1
    return factor * _squared_between_means(rows, a, b), *firsts


def by_halves(distances, method):
    """Weighted and median linkage, whose distances depend on the order of the merges."""
    power, n, matrix = 1 + (method == "median"), len(distances), []
    clusters = {i: [i] for i in range(n)}
    known = {(a, b): distances[a][b] for a, b in itertools.combinations(range(n), 2)}
    known = {pair: round(d**2, 9) if power == 2 else d for pair, d in known.items()}
    while len(clusters) > 1:
        pairs = itertools.combinations(clusters, 2)
        a, b = min(pairs, key=lambda p: (known[p], *sorted(min(clusters[c]) for c in p)))
        merged, new = clusters.pop(a) + clusters.pop(b), n + len(matrix)
        for c in clusters:
            mean = (known[min(a, c), max(a, c)] + known[min(b, c), max(b, c)]) / 2
            known[c, new] = mean - (power == 2) * known[a, b] / 4
        clusters[new] = merged
        matrix.append([a, b, known[a, b] ** (1 / power), len(merged)])
    return np.array(matrix, float).reshape(-1, 4)


def agnes(rows, distances, method, links=None):
    links = np.ones((len(distances),) * 2, bool).tolist() if links is None else links
    if method in ("weighted", "median"):
        return by_halves(distances, method)
    clusters, matrix, known = {i: [i] for i in range(len(distances))}, [], {}
    while len(clusters) > 1:
        pairs = list(itertools.combinations(clusters, 2))
        for a, b in set(pairs) - set(known):
            known[a, b] = _priority(rows, distances, method, clusters[a], clusters[b], links)
        a, b = min(pairs, key=known.get)
        height = math.sqrt(known[a, b][0]) if method in ("ward", "centroid") else known[a, b][0]
        merged = clusters[len(distances) + len(matrix)] = clusters.pop(a) + clusters.pop(b)
        matrix.append([a, b, height, len(merged)])
    return np.array(matrix, float).reshape(-1, 4)


def _splinter(distances, cluster):
    def mean(i, others):
        return sum(distances[i][j] for j in others if j != i) / len(set(others) - {i})

    def margin(i):
        return mean(i, rest) - mean(i, group)

    rest = list(cluster)
    group = [_first_best(rest, lambda i: mean(i, rest))]
    rest.remove(group[0])
    while len(rest) > 1 and margin(best := _first_best(rest, margin)) > 1e-9:
        rest.remove(best)
        group.append(best)
    return tuple(sorted(group)), tuple(rest)


def diana(distances):
    def diameter(cluster):
        return max(distances[i][j] for i, j in itertools.combinations(cluster, 2))

    n = len(distances)
    clusters, splits = [tuple(range(n))], []
    while divisible := sorted(cluster for cluster in clusters if len(cluster) > 1):
        widest = max(divisible, key=diameter)
        splits.append((widest, _splinter(distances, widest)))
        clusters = [cluster for cluster in clusters if cluster != widest] + list(splits[-1][1])
    numbers, matrix = {(i,): i for i in range(n)}, []
    for cluster, parts in reversed(splits):
        numbers[cluster] = n + len(matrix)
        matrix.append([*sorted(numbers[part] for part in parts), diameter(cluster), len(cluster)])
    return np.array(matrix, float).reshape(-1, 4)
