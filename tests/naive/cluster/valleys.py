"""Valleys of density, by their definition."""

import math


def mutual_reachability_lengths(rows, neighbours):
    """The sorted edge lengths of the least tree, by Kruskal's method on all pairs."""
    n = len(rows)
    cores = [sorted(math.dist(a, b) for b in rows)[min(neighbours, n - 1)] for a in rows]
    pairs = [(i, j) for i in range(n) for j in range(i)]
    edges = sorted((max(math.dist(rows[i], rows[j]), cores[i], cores[j]), i, j) for i, j in pairs)
    groups, lengths = list(range(n)), []
    for length, i, j in edges:
        if groups[i] != groups[j]:
            groups = [groups[j] if group == groups[i] else group for group in groups]
            lengths.append(length)
    return lengths


def excess_masses(edges, radii):
    """For each (row, row, length), shortest first, the mass of its lighter side."""
    groups, masses = [{row} for row in range(len(edges) + 1)], []
    for i, j, length in edges:
        sides = [next(group for group in groups if end in group) for end in (i, j)]
        held = [sum(level[row] <= length for row in side for level in radii) for side in sides]
        masses.append(min(held))
        groups = [group for group in groups if group not in sides] + [sides[0] | sides[1]]
    return masses
