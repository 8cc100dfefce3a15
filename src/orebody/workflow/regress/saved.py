"""A regression's saved form, with a check on everything that a kernel will trust."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.checks import flag, one_of, real_number, whole_number
from orebody.regression.influence import Influence
from orebody.regression.intervals import NORMAL_SCORES, ErrorQuantiles
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.solvers.rank import Basis
from orebody.tables.cells import FIRST_DAY, LAST_DAY
from orebody.tables.types.column_format import ColumnFormat
from orebody.workflow.regress.choices import checked_level
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.predictor import Predictor
from orebody.workflow.regress.terms import BASES, DATE_CYCLES, MOST_DEGREE, Factor, Term
from orebody.workflow.regress.tuning.steps import TuningStep
from orebody.workflow.regress.variables import KINDS, Input, Target

State = dict[str, Any]


class Record(NamedTuple):
    """How a regression came from its table."""

    table_rows: int
    left_out: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]
    steps: list[TuningStep]
    figures: dict[str, float]  # Of the fitted rows, in the target's unit, if the fit's are not.


def to_state(predictor: Predictor, influence: Influence, record: Record) -> State:
    design, fit = predictor.design, predictor.fit
    terms = [[vars(f) | {"input": f.input.name} for f in term.factors] for term in design.terms]
    variances, squares, n_pinned, _, _ = influence
    return {
        "design": {
            "target": vars(design.target),
            "inputs": [column.fields() for column in design.inputs],
            "terms": terms,
            "intercept": design.intercept,
        },
        "fit": fit._asdict() | {"basis": fit.basis._asdict()},
        "answers": {
            name: getattr(predictor, name)
            for name in ("level", "scale", "limits", "quantiles", "is_tuned")
        },
        "influence": {"hc3_variances": variances, "squares": squares, "pinned": n_pinned},
        "record": record._asdict(),
    }


def migrate_format_1(state: State) -> State:
    """Format 1 had one term for each input, which held its degree, and least squares alone."""
    design, record = state["design"], state["record"]
    design["target"] = vars(Target(design["target"]))
    design["terms"] = []
    for column in design["inputs"]:
        factor = {"input": column["name"], "degree": column.pop("degree")}
        design["terms"].append([factor | {"basis": "levels" if column["levels"] else "power"}])
    state["answers"] = {"level": record["level"]}
    record |= {"settings": record["settings"] | state["answers"], "steps": [], "figures": {}}
    return state


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _number(value: object) -> float:
    return real_number("value", value, -math.inf)


def _input(fields: State) -> Input:
    made = replace(Input(**fields), format=ColumnFormat.from_json(fields["format"]))
    one_of("kind", made.kind, KINDS)
    _require(all(type(text) is str for text in (made.name, *made.levels)), "a name is not text")
    _require(type(made.has_reference) is type(made.exact_text) is type(made.single) is bool, "flag")
    _require((made.kind == "category") == bool(made.levels), "levels do not suit the kind")
    _require(FIRST_DAY <= made.origin <= LAST_DAY, "the origin is no day")
    fill, offset = (None if own is None else _number(own) for own in (made.fill, made.log_offset))
    if made.levels:
        places = (None, *range(len(made.levels) + 1))
        _require(fill in places and made.unseen in places, "a level does not exist")
        _require(made.bounds is offset is None, "a category has no scale")
        return replace(made, levels=tuple(made.levels))
    _require(made.unseen is None, "a number has no levels")
    bounds = None
    if made.bounds is not None:
        low, high = bounds = _number(made.bounds[0]), _number(made.bounds[1])
        _require(low <= high and (offset is None or low + offset > 0), "impossible bounds")
    return replace(made, levels=(), origin=float(made.origin), bounds=bounds)


def _factor(fields: State, inputs: dict[str, Input]) -> Factor:
    knots = tuple(map(_number, fields.get("knots", ())))
    made = replace(Factor(**fields), input=inputs[fields["input"]], knots=knots)
    column, basis = made.input, one_of("basis", made.basis, BASES)
    whole_number("degree", made.degree)
    _require(made.degree <= (MOST_DEGREE if basis == "power" else 1), "the degree is too high")
    _require((basis == "levels") == bool(column.levels), "the basis does not suit the input")
    _require((basis == "curve") == bool(knots) and len(knots) != 1, "knots do not suit the basis")
    if real_number("period", made.period):
        _require((np.diff([*knots, knots[0] + made.period]) > 0).all(), "knots are out of order")
        _require(column.kind != "date" or made.period in DATE_CYCLES, "no such cycle")
    elif knots:
        _require(column.bounds and (np.diff(column.values(np.array(knots))) > 0).all(), "knots")
    return made


def _design(fields: State) -> Design:
    inputs = {column.name: column for column in map(_input, fields["inputs"])}
    terms = tuple(Term.of(*(_factor(f, inputs) for f in factors)) for factors in fields["terms"])
    _require(terms and all(len(term.factors) in (1, 2) for term in terms), "misshapen terms")
    target = Target(**fields["target"])
    types = set(map(type, target.classes))
    one_of("family", target.family, ("gaussian", "binomial"))
    _require(type(target.name) is str, "a name is not text")
    if target.classes or target.is_binomial:
        _require(len(target.classes) == 2 and len(types) == 1, "there are not two classes")
        _require(types < {str, bool, int, float}, "a class is no plain value")
    offset = None if target.log_offset is None else _number(target.log_offset)
    target = replace(target, classes=tuple(target.classes), log_offset=offset)
    return Design(target, terms, flag("intercept", fields["intercept"]))


def _fit(fit: State, width: int) -> Fit:
    basis = fit["basis"]
    dependent = saved_array(basis["dependent"], np.int64, None)
    _require((np.diff([0, *dependent, width]) > 0).all(), "a dependent column does not exist")
    return Fit(
        saved_array(fit["coefficients"], np.float64, 1, width, 2),
        Basis(
            saved_array(basis["centre"], np.float64, width),
            saved_array(basis["inverse"], np.float64, width, width),
            dependent,
            saved_array(basis["relations"], np.float64, len(dependent), width),
        ),
        saved_array(fit["unit_errors"], np.float64, width),
        saved_array(fit["residual_norms"], np.float64, 1),
        saved_array(fit["means"], np.float64, width + 1),
        saved_array(fit["spreads"], np.float64, width + 1),
        whole_number("n_rows", fit["n_rows"]),
        str(fit["method"]),
        whole_number("corrections", fit["corrections"], least=0),
        _number(fit.get("saved_df", 0.0)),
    )


def _predictor(design: Design, fit: Fit, fields: State) -> Predictor:
    made = Predictor(design, fit, **fields)
    low, high = map(float, made.limits)
    flag("is_tuned", made.is_tuned)
    _require(low <= high, "impossible limits")
    quantiles = None
    if made.quantiles is not None:
        centres = saved_array(made.quantiles[0], np.float64, None)
        table = saved_array(made.quantiles[1], np.float64, len(centres), len(NORMAL_SCORES))
        _require(len(centres) and np.isfinite(centres).all() and np.isfinite(table).all(), "errors")
        quantiles = ErrorQuantiles(centres, table)
    level, scale = checked_level(made.level), real_number("scale", made.scale, above=True)
    return replace(made, level=level, scale=scale, limits=(low, high), quantiles=quantiles)


def from_state(state: State) -> tuple[Predictor, Influence, Record]:
    design, saved, record = _design(state["design"]), state["influence"], state["record"]
    width = 1 + sum(term.width for term in design.terms)
    fit = _fit(state["fit"], width)
    _require(fit.basis.has_intercept == design.intercept and fit.residual_df > 0, "another fit")
    _require(fit.is_logistic == design.target.is_binomial, "the fit is of another family")
    numbers = (fit.coefficients, fit.residual_norms, fit.spreads, fit.basis.inverse)
    estimable = 1 + np.flatnonzero(~np.isnan(fit.unit_errors[1:]))
    _require(all(np.isfinite(n).all() for n in numbers), "no data could give this fit")
    _require(fit.spreads[estimable].all() and fit.spreads[-1], "no data could give this fit")
    predictor = _predictor(design, fit, state["answers"])
    influence = Influence(
        saved_array(saved["hc3_variances"], np.float64, width),
        abs(float(saved["squares"])),
        whole_number("pinned", saved["pinned"], least=0),
    )
    _require(influence.n_pinned < fit.n_rows, "more rows are pinned than were fitted")
    steps = [TuningStep(str(a), float(b), bool(c), float(d)) for a, b, c, d in record["steps"]]
    steps = steps or [predictor.left_out_step(influence)]
    _require(steps[0].kept, "no model was chosen")
    checked = Record(
        whole_number("table_rows", record["table_rows"], least=fit.n_rows),
        {name: str(why) for name, why in record["left_out"].items()},
        [str(note) for note in record["notes"]],
        dict(record["settings"]),
        steps,
        {name: float(value) for name, value in record["figures"].items()},
    )
    return predictor, influence, checked
