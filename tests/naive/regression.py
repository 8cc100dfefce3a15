"""Regression by definition: exact fractions, refitting without each row, terms cell by cell."""

import itertools
import math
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


def factor_row(factor, cell):
    """One coded cell under a factor's basis."""
    column = factor.input
    if factor.basis == "missing":
        return [float(math.isnan(cell))]
    if factor.basis == "levels":
        place = {-1: column.fill, -2: column.unseen}.get(cell, cell)
        return [float(place == level) for level in range(column.has_reference, len(column.levels))]

    def transformed(value):
        value = min(max(value, column.bounds[0]), column.bounds[1]) if column.bounds else value
        return value if column.log_offset is None else math.log(value + column.log_offset)

    cell = column.fill if math.isnan(cell) else cell
    if factor.basis == "power":
        return [transformed(cell) ** power for power in range(1, factor.degree + 1)]
    units = np.eye(len(factor.knots))
    if factor.period:
        return [
            np.interp(cell + column.origin, factor.knots, u, period=factor.period) for u in units
        ]
    return [np.interp(transformed(cell), list(map(transformed, factor.knots)), u) for u in units]


def term_columns(term, coded):
    """A term's part of the design matrix, a row at a time."""
    rows = ([factor_row(f, cell) for cell in coded[f.input.name].tolist()] for f in term.factors)
    return np.array(
        [list(map(math.prod, itertools.product(*own))) for own in zip(*rows, strict=True)]
    )
