"""k-medoids from the definitions, on a matrix of distances."""

import itertools


def cost(matrix, medoids):
    return sum(min(row[medoid] for medoid in medoids) for row in matrix)


def build(matrix, k):
    medoids = []
    for _ in range(k):
        others = [row for row in reversed(range(len(matrix))) if row not in medoids]
        medoids.append(min(others, key=lambda row: cost(matrix, [*medoids, row])))
    return medoids


def swaps(medoids, row):
    return [[*medoids[:place], row, *medoids[place + 1 :]] for place in range(len(medoids))]


def pam(matrix, medoids):
    while True:
        medoids = sorted(medoids)
        every = [swap for row in range(len(matrix)) for swap in swaps(medoids, row)]
        best = min(every, key=lambda swap: cost(matrix, swap))
        if cost(matrix, best) >= cost(matrix, medoids):
            return medoids
        medoids = best


def fasterpam(matrix, medoids):
    fruitless = 0
    for row in itertools.cycle(range(len(matrix))):
        best = min(swaps(medoids, row), key=lambda swap: cost(matrix, swap))
        fruitless += 1
        if cost(matrix, best) < cost(matrix, medoids):
            medoids, fruitless = best, 0
        if fruitless == len(matrix):
            return sorted(medoids)


def exact(matrix, k):
    sets = itertools.combinations(range(len(matrix)), k)
    return list(min(sets, key=lambda medoids: cost(matrix, medoids)))
