"""How a model's linear predictor moves with one input, or a pair, the others being as usual."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.batches import Batch
from orebody.regression.inference import t_multiplier
from orebody.workflow.regress.predictor import Predictor
from orebody.workflow.regress.terms import DesignMatrix, Factor, Term

_GRID = 60
_TAIL = 0.01  # Of the rows at each end, where an effect rests on too few to be worth drawing.


class Effect(NamedTuple):
    """At each coded value in `grid`, the change from the average row, and its interval's reach."""

    factor: Factor
    grid: Array
    changes: Array
    margins: Array


def grid_of(factor: Factor, sample: Batch | None) -> Array:
    """Coded values across a tuned model's input, or across its cycle."""
    column, knots = factor.input, np.array(factor.knots)
    if column.levels:
        return np.arange(len(column.levels))
    if _is_date_cycle(factor):
        return knots - column.origin
    low, high = column.bounds or (0.0, 1.0)
    if sample is not None:
        coded = sample.x.columns[column.name]
        values = np.sort(column.impute(coded) if np.isnan(coded).all() else coded[~np.isnan(coded)])
        if len(distinct := np.unique(values)) <= _GRID // 2 < len(values) / 2:
            return distinct
        ends = values[[int(_TAIL * len(values)), -1 - int(_TAIL * len(values))]]
        low, high = ends if ends[0] < ends[1] and len(values) > 1 / _TAIL else (low, high)
    return np.union1d(np.linspace(low, high, _GRID), knots[(knots > low) & (knots < high)])


def _is_date_cycle(factor: Factor) -> bool:
    return factor.subject != factor.input.name


def _basis(factor: Factor, grid: Array) -> Array:
    return DesignMatrix([Term.of(factor)], {factor.input.name: grid}).toarray()


def effect_of(predictor: Predictor, factor: Factor, sample: Batch | None) -> Effect:
    """The effect of a factor's subject, with its interactions averaged over the other input."""
    design, fit, grid = predictor.design, predictor.fit, grid_of(factor, sample)
    positions, contrasts = [], []
    for term, own in zip(design.terms, design.positions, strict=True):
        means = fit.means[own].reshape([f.width for f in term.factors])
        for axis, mine in enumerate(term.factors):
            if mine.subject != factor.subject or mine.basis == "missing":
                continue
            if len(term.factors) == 1:
                contrast = _basis(mine, grid) - means
            else:  # A pair's bases each add up to 1, so its means give both inputs' own.
                contrast = _basis(mine, grid) - means.sum(1 - axis)
                product = "gi,j->gji" if axis else "gi,j->gij"
                contrast = np.einsum(product, contrast, means.sum(axis))
            positions.append(own)
            contrasts.append(contrast.reshape(len(grid), -1))
    own, contrast = np.concatenate(positions), np.hstack(contrasts)
    errors = np.linalg.norm(contrast @ fit.basis.inverse[own], axis=1) * fit.residual_sd[0]
    margins = errors * t_multiplier(fit, predictor.level)
    return Effect(factor, grid, contrast @ fit.estimates[0, own], margins)


def subjects(predictor: Predictor, name: str) -> list[Factor]:
    """A factor for each effect that an input has: itself, and each cycle of a date."""
    own = (term.factors[0] for term in predictor.design.terms if term.inputs == (name,))
    return list({f.subject: f for f in own if f.basis != "missing"}.values())


def joint_effect(predictor: Predictor, columns: dict[str, Array]) -> Array:
    """The change from the average row, for coded values of some inputs together."""
    design, fit, total = predictor.design, predictor.fit, 0.0
    for term, own in zip(design.terms, design.positions, strict=True):
        factor = term.factors[0]
        is_wanted = factor.basis != "missing" and not _is_date_cycle(factor)
        if is_wanted and columns.keys() >= set(term.inputs):
            estimates = fit.estimates[0, own]
            total = total + DesignMatrix([term], columns) @ estimates - fit.means[own] @ estimates
    return np.asarray(total)


def is_ratio(predictor: Predictor) -> bool:
    """Whether effects multiply: the odds, or a target that was logged as it is."""
    return predictor.fit.is_logistic or predictor.design.target.log_offset == 0


def in_own_unit(predictor: Predictor, changes: Array) -> Array:
    """Changes in the linear predictor as ratios, or else as changes in an average row's target."""
    target, mean = predictor.design.target, predictor.fit.means[-1]
    with np.errstate(over="ignore"):
        if is_ratio(predictor):
            return np.exp(changes)
        if target.log_offset is None:
            return changes
        return predictor.scale * np.exp(mean) * np.expm1(changes)
