"""Least squares by definition: exact fractions, and refitting without each row."""

from fractions import Fraction

import numpy as np


def exact_least_squares(x, y, weights=None, intercept=True):
    """(intercept and slopes, sum of squared residuals, dependent inputs), with no rounding.

    A column that earlier ones determine gets a coefficient of zero.
    """
    weights = [Fraction(w) for w in (np.ones(len(y)) if weights is None else weights).tolist()]
    rows = [[int(intercept), *map(Fraction, row)] for row in np.column_stack([x, y]).tolist()]
    width = len(rows[0]) - 1
    system = [
        [sum(w * r[i] * r[j] for w, r in zip(weights, rows, strict=True)) for j in range(width + 1)]
        for i in range(width + 1)
    ]
    kept = []
    for pivot in range(width):
        if system[pivot][pivot]:
            kept.append(pivot)
            lead = system[pivot] = [cell / system[pivot][pivot] for cell in system[pivot]]
            for i, row in enumerate(system):
                if i != pivot:
                    system[i] = [a - row[pivot] * b for a, b in zip(row, lead, strict=True)]
    estimates = [float(system[i][-1]) if i in kept else 0.0 for i in range(width)]
    dependent = [i - 1 for i in range(1, width) if i not in kept]
    return np.array(estimates), float(system[-1][-1]), dependent


def without_each_row(design, y):
    """For each row left out: the error in predicting it, and the change in the coefficients."""
    whole = np.linalg.lstsq(design, y)[0]
    fits = [np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0] for i in range(len(y))]
    return y - np.sum(design * fits, axis=1), whole - fits
