"""Fitting one recipe to some rows of a sample, and predicting them all."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.threads import Job
from orebody.columns.categories import MISSING
from orebody.regression.batches import Batch, is_very_sparse, linear_predictor, split_batch
from orebody.regression.metrics import binned, score_residuals
from orebody.regression.shrinkage import shrink
from orebody.workflow.regress.design import Design, designed
from orebody.workflow.regress.terms import DesignMatrix, Factor, Term
from orebody.workflow.regress.tuning.pairs import rank_pairs
from orebody.workflow.regress.tuning.priors import components, penalty_matrix, straight
from orebody.workflow.regress.tuning.shapes import Distribution, knot_count, log_offset
from orebody.workflow.regress.variables import Input

# These bound the time, and what a reader has to take in.
_PAIRS_AT_ONCE = 6
_MOST_SCREENED = 40
_MOST_PAIRED_LEVELS = 30
_MOST_PAIR_SIDE = 8


class Recipe(NamedTuple):
    """What a model may have beyond the plain fit."""

    fill: bool = False
    penalty: bool = False
    log_inputs: bool = False
    curves: bool = False
    log_target: bool = False
    pair_rounds: int = 0


class Trial(NamedTuple):
    design: Design
    estimates: Array
    variances: dict[Hashable, float]
    fitted: Array  # The linear predictor, for every row of the sample.


def _spread(values: Array) -> float:
    """The standard deviation, but enough that no far row lies many of them from the rest."""
    return float(max(values.std(), np.ptp(values) / 4)) or 1.0


def _stored(batch: Batch) -> Batch:
    if isinstance(batch.x, np.ndarray):
        return batch
    return batch._replace(x=batch.x.stored() if is_very_sparse(batch.x) else batch.x.toarray())


class TuningSample:
    """Rows in memory, under the plain design. A flag `used` for each says which a trial may see.

    Only knots and scales, which ignore the target, are learnt from all of them.
    """

    def __init__(self, rows: Batch, design: Design, least_y: float, job: Job) -> None:
        self.rows, self.design, self.job = rows, design, job
        self.columns, self.y = rows.x.columns, rows.y[:, 0]
        self.weights = np.ones(len(self.y)) if rows.weights is None else rows.weights
        numbers = [column for column in design.inputs if not column.levels]
        shapes = job.map(lambda c: Distribution(c, self.columns[c.name]), numbers, 30 * rows.x.nnz)
        self.shapes = {shape.column.name: shape for shape in shapes}
        self.logs = {shape.column.name: shape.logged for shape in shapes if shape.logged}
        self.spreads = {
            column: _spread(column.values(self.columns[column.name]))
            for column in (*numbers, *self.logs.values())
        }
        self.n_knots = knot_count(len(self.y), len(numbers))
        is_fixed = design.target.classes or design.target.log_offset is not None
        self.log_offset = None if is_fixed else log_offset(self.y, least_y)
        self.given_pairs = {term.inputs for term in design.terms if len(term.factors) > 1}
        self.is_complete = np.ones(len(self.y), bool)
        for coded in self.columns.values():
            self.is_complete &= ~np.isnan(coded) if coded.dtype.kind == "f" else coded != MISSING

    def fit(self, recipe: Recipe, used: Array, before: Trial | None = None) -> Trial:
        """`before` is the trial that this one is to improve on, for the same rows."""
        if recipe.pair_rounds and before:
            return self._with_pairs(before, used)
        design = self._design(recipe, self._logs(recipe, used, before))
        if before and design == before.design and recipe.log_inputs:
            return before
        if not recipe.fill and (used & self.is_complete).any():
            used = used & self.is_complete
        return self._fit(design, used, {} if recipe.penalty else None)

    def _fit(
        self,
        design: Design,
        used: Array,
        known: dict[Hashable, float] | None,
        start: Array | None = None,
    ) -> Trial:
        priors = components(design.terms, self.spreads)
        kept = [prior for prior in priors if not known or known.get(prior.key) != 0]
        # The plain fit, which has no penalty, extends its lines without limit.
        x = self.rows.x if known is None else self._clamped(used)
        whole = designed(Batch(x, self.rows.y, self.weights * used), design)
        batches = split_batch(whole, self.job).map(_stored)
        start = np.zeros(1 + whole.x.shape[1]) if start is None else start
        estimates, variances = shrink(batches, kept, start, design.target.is_binomial, known)
        fitted = batches.collect(lambda batch: linear_predictor(batch.x, estimates))
        return Trial(design, estimates, variances, np.concatenate(fitted))

    def _clamped(self, used: Array) -> DesignMatrix:
        """The rows, with each number kept within the range of those `used`.

        The finished model treats new rows so, and one far row could otherwise decide a step.
        """
        columns = dict(self.columns)
        for name in self.shapes:
            seen = columns[name][used]
            low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
            columns[name] = columns[name] if np.isnan(low) else columns[name].clip(low, high)
        return DesignMatrix(self.design.terms, columns)

    def _residuals(self, trial: Trial, used: Array) -> tuple[Array, Array]:
        target = trial.design.target
        y = target.transformed(self.y[used])
        return score_residuals(y, trial.fitted[used], self.weights[used], target.is_binomial)

    def _logs(self, recipe: Recipe, used: Array, before: Trial | None) -> dict[str, Input]:
        """The skewed inputs whose logarithm follows their partial residuals better than they do."""
        if not (recipe.log_inputs and self.logs):
            return {}
        design = self._design(recipe._replace(curves=False), {})
        line = before if before and before.design == design else self._fit(design, used, {})
        (residuals, weights), chosen = self._residuals(line, used), {}
        for name, logged in self.logs.items():
            both = [c.values(self.columns[name][used]) for c in (self.shapes[name].column, logged)]
            both = [x - weights @ x / weights.sum() for x in both]
            partial = residuals + weights * both[0] * line.estimates[design.groups[name,][0]]
            as_it_is, as_log = ((partial @ x) ** 2 / (weights @ x**2 + 1e-300) for x in both)
            if as_log > as_it_is:
                chosen[name] = logged
        return chosen

    def _design(self, recipe: Recipe, logs: dict[str, Input]) -> Design:
        terms, inputs = [], {column.name: column for column in self.design.inputs} | logs
        for term in self.design.terms:
            factor, *other = (replace(f, input=inputs[f.input.name]) for f in term.factors)
            if other:
                terms.append(self._pair(factor.input, other[0].input))
            elif recipe.curves and factor.basis == "power":
                shape = self.shapes[factor.input.name]
                is_cycle = shape.cycles and factor.input.kind != "date"
                curve = shape.curve(factor.input, self.n_knots)
                main = factor if is_cycle or curve.width < 3 else curve
                terms += map(Term.of, [main, *shape.cycles])
            else:
                terms.append(Term.of(factor))
        target = self.design.target
        target = replace(target, log_offset=self.log_offset) if recipe.log_target else target
        return Design(target, tuple(terms))

    def _pair(self, first: Input, second: Input) -> Term:
        """A surface of limited size, so an input gets more knots beside one with few values."""
        side = min(_MOST_PAIR_SIDE, max(3, self.n_knots // 2))

        def factor(column: Input, other: Input) -> Factor:
            if column.levels:
                return Factor.plain(column)
            across = len(other.levels) or min(side, len(self.shapes[other.name].distinct))
            n_knots = max(2, min(self.n_knots, side**2 // across))
            curve = self.shapes[column.name].curve(column, n_knots)
            return curve if curve.width > 1 else Factor.plain(column)

        return Term.of(factor(first, second), factor(second, first))

    def _with_pairs(self, before: Trial, used: Array) -> Trial:
        if not (new := self._likely_pairs(before, used)):
            return before
        old = before.design.terms
        known = {c.key: before.variances.get(c.key, 0.0) for c in components(old, self.spreads)}
        start = np.r_[before.estimates, np.zeros(sum(term.width for term in new))]
        return self._fit(replace(before.design, terms=(*old, *new)), used, known, start)

    def _likely_pairs(self, trial: Trial, used: Array) -> list[Term]:
        design, columns = trial.design, {name: own[used] for name, own in self.columns.items()}
        inputs = [c for c in design.inputs if len(c.levels) <= _MOST_PAIRED_LEVELS]

        def effect(column: Input) -> Array:
            terms = [term for term in design.terms if term.inputs == (column.name,)]
            return DesignMatrix(terms, columns) @ trial.estimates[design.groups[column.name,]]

        def bins(column: Input) -> Array:
            return binned(effect(column) if column.levels else column.impute(columns[column.name]))

        if len(inputs) > _MOST_SCREENED:
            inputs = sorted(inputs, key=lambda column: -effect(column).std())[:_MOST_SCREENED]
        if len(inputs) < 2:
            return []
        codes = np.array(self.job.map(bins, inputs, 30 * len(inputs) * len(used)))
        ranked = rank_pairs(codes, *self._residuals(trial, used))
        least = 1 + math.log(len(ranked)) / 2  # The more pairs, the better chance makes the best.
        pairs = [(inputs[i], inputs[j]) for i, j, evidence in ranked if evidence > least]
        taken = {frozenset(term.inputs) for term in design.terms}
        pairs = [(a, b) for a, b in pairs if {a.name, b.name} not in taken]
        return [self._pair(*pair) for pair in pairs[:_PAIRS_AT_ONCE]]

    def final(self, trial: Trial) -> tuple[Design, Array, Array]:
        """The trial's design, less the bends and pairs that it dropped; its penalty; estimates."""
        terms, estimates = [], [trial.estimates[:1].copy()]
        for term, positions in zip(trial.design.terms, trial.design.positions, strict=True):
            (factor, *other), own = term.factors, trial.estimates[positions]
            if term in trial.variances or term.inputs in self.given_pairs:
                terms.append(term)
                estimates.append(own)
            elif not (other or factor.period):
                ends = factor.input.values(np.array(factor.knots))[[0, -1]]
                terms.append(straight(term))
                estimates.append(np.diff(own[[0, -1]]) / np.diff(ends))
                estimates[0] += own[0] - estimates[-1] * ends[0]
        penalty = penalty_matrix(terms, self.spreads, trial.variances)
        return replace(trial.design, terms=tuple(terms)), penalty, np.concatenate(estimates)
