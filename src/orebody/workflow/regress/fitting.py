"""Fitting a design to its rows, wherever they live: plainly, with a penalty, or after tuning."""

import math
from dataclasses import replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody._base.trace import Trace
from orebody.regression.batches import Batch, linear_predictor, split_batch
from orebody.regression.explain import explain_fit
from orebody.regression.influence import SAMPLE_ROWS, Influence, measure_influence, sampled_rows
from orebody.regression.metrics import Errors, Ranking, merge_scores
from orebody.regression.solvers.dependence import keep_most_telling
from orebody.regression.solvers.least_squares import Fit, require_room, solve
from orebody.regression.solvers.newton import fit_logistic, fit_ridge, input_moments
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.design import Design, designed
from orebody.workflow.regress.learning.learn import LearntDesign
from orebody.workflow.regress.predictor import Predictor
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.terms import DesignMatrix
from orebody.workflow.regress.tuning.steps import TUNING_ROWS, Tuned, tune

_LEAST_SAMPLE, _SAMPLE_CELLS = 5_000, 100_000
_TUNED_TOLERANCE = 1e-3  # No standard error needs the last digits.


def fit_rows(
    rows: Partitions[Batch], learnt: LearntDesign, choices: Choices, explain: bool, job: Job
) -> Regression:
    """`rows` are those of `fitted_rows`."""
    design, n_rows, tuned, penalty = learnt.design, sum(learnt.heights), None, None
    if choices.tune:
        sample = _sample(rows, n_rows, TUNING_ROWS)
        tuned = tune(sample, design, learnt.least_y, choices.random_state, job)
        design, penalty = tuned.design, tuned.penalty
    batches = rows.map(designed, design)
    if len(batches) == 1:
        batches = split_batch(batches.gather()[0], job)
    require_room(len(batches), len(design.names))
    if choices.penalty:
        _, variances = input_moments(batches)
        penalty = choices.penalty * np.where(variances > 0, variances, 1.0)
    fit, notes = _solve(batches, design, penalty, tuned)
    predictor, scores = Predictor(design, fit, choices.level), None
    if design.target.log_offset is not None:
        actual, predicted = np.sum(batches.collect(_totals, fit.estimates[0]), axis=0)
        predictor = replace(predictor, scale=float(actual / predicted))
    if tuned:
        limits, quantiles = tuned.limits, tuned.quantiles
        predictor = replace(predictor, limits=limits, quantiles=quantiles, is_tuned=True)
    if tuned or fit.is_logistic or design.target.log_offset is not None:
        scores = batches.reduce(_summarise_scores, merge_scores, predictor)
    if tuned:
        influence = Influence(np.full(1 + len(design.names), np.nan), math.nan, 0)
    elif (influence := measure_influence(batches, fit, design.full)).n_pinned:
        notes.append(
            f"{counted(influence.n_pinned, 'row')} alone decided a coefficient, as the only row of "
            "a category does. Such a row is not in the leave-one-out error, and that coefficient "
            "has no robust standard error."
        )
    steps = tuned.steps if tuned else [predictor.left_out_step(influence)]
    notes, figures = learnt.record.notes + notes, scores.figures() if scores else {}
    record = learnt.record._replace(notes=notes, steps=steps, figures=figures)
    result = Regression(predictor, influence, record)
    size = min(SAMPLE_ROWS, max(_LEAST_SAMPLE, _SAMPLE_CELLS // len(design.inputs)))
    sample = _sample(rows, n_rows, size)
    result.sample = sample._replace(x=DesignMatrix(design.terms, sample.x.columns))
    result.scores = scores
    if explain:
        result.trace = Trace(f"Linear regression of {design.target.label} by least squares")
        explain_fit(result.trace, batches, fit, [*design.names, design.target.label])
    return result


def _solve(
    batches: Partitions[Batch], design: Design, penalty: Array | None, tuned: Tuned | None
) -> tuple[Fit, list[str]]:
    names, notes = design.names, []
    if design.target.is_binomial:
        options = (tuned.estimates, _TUNED_TOLERANCE) if tuned else ()
        found = fit_logistic(batches, len(names), penalty, design.intercept, *options)
        fit = found.fit
        if len(found.separating):
            notes.append(
                f"Separation: {listed(repr(names[j]) for j in found.separating)} can tell the "
                "outcome of some rows without error, so the best odds ratio would be infinite. A "
                "weak prior keeps it finite: trust its direction more than its size or its test."
            )
        if not found.converged:
            notes.append(f"The fit had not converged after {found.n_passes} passes; try penalty=1.")
    elif penalty is not None:
        fit = fit_ridge(batches, penalty, design.intercept)
    else:
        fit = solve(batches, intercept=design.intercept, precision=design.precision)
    with serial_blas():
        fit = keep_most_telling(fit)
    return fit, notes if tuned else notes + _dependence_notes(names, fit)


def _sample(rows: Partitions[Batch], n_rows: int, size: int) -> Batch:
    """An even sample, which is the same however the rows are cut into parts."""
    parts = rows.collect(_sample_part, n_rows, size)
    if len(parts) == 1:
        return parts[0]
    xs, ys, weights, *_ = zip(*parts, strict=True)
    columns = {name: np.concatenate([x.columns[name] for x in xs]) for name in xs[0].columns}
    weight = None if weights[0] is None else np.concatenate(weights)
    return Batch(DesignMatrix(xs[0].terms, columns), np.concatenate(ys), weight)


def _sample_part(batch: Batch, n_rows: int, size: int) -> Batch:
    return batch.take(sampled_rows(n_rows, batch.first_row, len(batch.y), size))


@serial_blas()
def _totals(batch: Batch, estimates: Array) -> Array:
    """Of a logged target's actual values and its plainly retransformed predictions.

    Their ratio removes the bias (Snowdon, "A ratio estimator for bias correction in logarithmic
    regressions", 1991) and, unlike smearing, does so too where the scatter is uneven.
    """
    values = np.exp([batch.y[:, 0], linear_predictor(batch.x, estimates)])
    return values.sum(axis=1) if batch.weights is None else values @ batch.weights


@serial_blas()
def _summarise_scores(batch: Batch, predictor: Predictor) -> Errors | Ranking:
    fitted = linear_predictor(batch.x, predictor.fit.estimates[0])
    return predictor.score_fitted(batch.y[:, 0], fitted, batch.weights)


def _dependence_notes(terms: list[str], fit: Fit, most: int = 5) -> list[str]:
    # The widest spread first, which leaves rare levels to the closing list.
    order = np.argsort(-fit.spreads[fit.basis.dependent], kind="stable")
    dependent, notes = fit.basis.dependent[order], list[str]()
    for position, relation in zip(dependent[:most], fit.basis.relations[order], strict=False):
        name, others = terms[position - 1], [repr(terms[j]) for j in np.flatnonzero(relation[1:])]
        if others and any("separate effects" in note for note in notes):
            notes.append(f"{name!r} is likewise dependent on {listed(others)}, and was set to 0.")
        elif others:
            notes.append(
                f"{name!r} is linearly dependent on {listed(others)}, so their separate effects "
                f"cannot be estimated and have no standard errors. Its coefficient was set to 0, "
                "which does not change the fit; exclude one of these columns to test the rest."
            )
        else:
            notes.append(
                f"{name!r} is constant in the fitted rows, so its coefficient was set to 0."
            )
    if rest := [repr(terms[position - 1]) for position in dependent[most:]]:
        notes.append(f"Also dependent on other terms, and set to 0: {listed(rest)}.")
    return notes
