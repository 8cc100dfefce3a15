"""A regression in SQL. Each step mirrors the one of `regress.terms` that it names."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.inference import relation_tests
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.predictor import Predictor
from orebody.workflow.regress.terms import Factor
from orebody.workflow.regress.variables import Input
from orebody.workflow.sql import expressions as e
from orebody.workflow.sql.expressions import Sql
from orebody.workflow.sql.query import SqlQuery

if TYPE_CHECKING:
    from orebody.workflow.regress.result import Regression

_MOST_EXPONENT = 700.0  # Past this, some databases stop with an error.


class _Stages(NamedTuple):
    """An input, after each of its methods."""

    coded: Sql
    filled: Sql
    value: Sql


class _Cell(NamedTuple):
    """A row has `value` in the factor's column `columns[key]`. None is 1, or the only key."""

    key: Sql
    columns: dict[int, int]
    value: Sql


def write_sql(result: "Regression", query: SqlQuery, keep_rows: bool) -> str:
    predictor = (result if keep_rows else result.without_lone_rows()).predictor
    design, fit = predictor.design, predictor.fit
    stages = _read_inputs(query, design.inputs)
    factors = list(dict.fromkeys(factor for term in design.terms for factor in term.factors))
    cells = _cells(query, factors, stages)
    refusals = [_is_unusable(column, stages[column.name].value) for column in design.inputs]
    for _, amounts, tolerance in () if predictor.is_tuned else relation_tests(fit):
        refusals.append(e.less(tolerance, e.call("ABS", _linear(design, cells, amounts))))
    linear = e.case([(e.any_of(refusals), None)], _linear(design, cells, fit.estimates[0]))
    (fitted,) = query.step("fitted", [e.as_double(linear)])
    answer = "probability" if design.target.is_binomial else "prediction"
    taken = [design.target.name, *(c.name for c in result.design.inputs), *result.left_out]
    return query.select({answer: _response(predictor, fitted)}, taken)


def _read_inputs(query: SqlQuery, inputs: Sequence[Input]) -> dict[str, _Stages]:
    def code(column: Input) -> Sql:
        coded = query.encode(column)
        return e.minus(coded, column.origin) if column.origin else coded

    def fill(column: Input, coded: Sql) -> Sql:
        if column.levels:
            return e.lookup(coded, column.imputed_codes, coded)
        return coded if column.fill is None else e.call("COALESCE", coded, column.fill)

    def transform(column: Input, filled: Sql) -> Sql:
        value = e.clip(filled, *column.bounds) if column.bounds else filled
        if column.log_offset is None:
            return value
        value = e.plus(value, column.log_offset)
        return e.case([(e.less(0, value), e.call("LN", value))])

    coded = query.step("input", map(code, inputs))
    filled = [*map(fill, inputs, coded)]
    values = query.step("value", map(transform, inputs, filled))
    return {c.name: _Stages(*own) for c, *own in zip(inputs, coded, filled, values, strict=True)}


def _is_unusable(column: Input, value: Sql) -> Sql:
    return e.less(value, 0) if column.levels else e.is_null(value)


def _cells(
    query: SqlQuery, factors: Sequence[Factor], stages: dict[str, _Stages]
) -> dict[Factor, list[_Cell]]:
    """`Factor.cells`."""
    curves = [factor for factor in factors if factor.basis == "curve"]
    places = query.step("place", (_place(f, stages[f.input.name]) for f in curves))
    cells = {}
    for factor, place in zip(curves, places, strict=True):
        n_spans = factor.width - (not factor.period)
        below = e.clip(e.call("FLOOR", place), 0, n_spans - 1)
        share, spans = e.minus(place, below), range(n_spans)
        cells[factor] = [
            _Cell(below, {at: at for at in spans}, e.minus(1, share)),
            _Cell(below, {at: (at + 1) % factor.width for at in spans}, share),
        ]
    for factor in factors:
        coded, _, value = stages[factor.input.name]
        if factor.basis == "missing":
            cells[factor] = [_Cell(None, {0: 0}, e.case([(e.is_null(coded), 1)], 0))]
        elif factor.basis == "levels":
            first = int(factor.input.has_reference)
            cells[factor] = [_Cell(value, {first + at: at for at in range(factor.width)}, None)]
        elif factor.basis == "power":
            powers = [value, *(e.call("POWER", value, n) for n in range(2, factor.degree + 1))]
            cells[factor] = [_Cell(None, {0: at}, power) for at, power in enumerate(powers)]
    return cells


def _place(factor: Factor, stages: _Stages) -> Sql:
    """Where a row lies along a curve: 2.5 is halfway from the knot at position 2 to the next."""
    knots, period = np.array(factor.knots), factor.period
    if period:
        since = e.plus(stages.filled, factor.input.origin - knots[0])
        value = e.minus(since, e.times(e.call("FLOOR", e.divide(since, period)), period))
        knots = np.r_[knots - knots[0], period]
    else:
        value, knots = stages.value, factor.input.values(knots)
    spans = [
        (e.less(value, high), e.plus(at, e.divide(e.minus(value, low), high - low)))
        for at, (low, high) in enumerate(pairwise(knots))
    ]
    return e.case([(e.less(value, knots[0]), 0.0), *spans], len(knots) - 1.0)


def _linear(design: Design, cells: dict[Factor, list[_Cell]], coefficients: Array) -> Sql:
    """The coefficients times 1 and the design's terms."""

    def combine(factors: Sequence[Factor], own: Array) -> Sql:
        if not factors:
            return float(own)
        terms = []
        for key, columns, value in cells[factors[0]]:
            weights = {
                k: combine(factors[1:], own[at]) for k, at in columns.items() if own[at].any()
            }
            if weights:
                weight = weights[0] if key is None else e.lookup(key, weights, 0.0)
                terms.append(weight if value is None else e.times(weight, value))
        return e.total(terms)

    terms = [
        combine(term.factors, coefficients[at].reshape([f.width for f in term.factors]))
        for term, at in zip(design.terms, design.positions, strict=True)
        if coefficients[at].any()
    ]
    return e.total([coefficients[0], *terms])


def _response(predictor: Predictor, fitted: Sql) -> Sql:
    """`Predictor.response`."""
    target = predictor.design.target
    power = e.call("EXP", e.clip(fitted, -_MOST_EXPONENT, _MOST_EXPONENT))
    if target.is_binomial:
        return e.divide(power, e.plus(1, power))
    if target.log_offset is not None:
        fitted = e.minus(e.times(predictor.scale, power), target.log_offset)
    return e.clip(fitted, *predictor.limits) if predictor.is_tuned else fitted
