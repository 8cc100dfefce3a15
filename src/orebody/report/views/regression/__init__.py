"""A regression as findings, tables and plots."""

from orebody._base.display.view import Plot, Table, View
from orebody.report.views.regression import effect_plots, findings, plots, tables, tuned_findings
from orebody.workflow.regress.result import Regression

_FIGURES = (
    *("family", "positive", "n_rows", "n_dropped", "r_squared", "adjusted_r_squared", "auc"),
    *("f_statistic", "f_p_value", "model_df", "residual_df", "rmse", "residual_sd", "loo_rmse"),
    *("references", "left_out"),
)


def view(result: Regression, example_rows: bool = False) -> View:
    hidden = set() if example_rows else result.lone_terms
    notes = result.notes
    for term in hidden:
        notes = [n.replace(repr(term), "(a level of one row)") if term in n else n for n in notes]
    name = result.design.target.label if result.fit.is_logistic else result.target
    checks, drawn = tables.checks_of(result), plots.fit_plots(result)
    kind = "logistic regression" if result.fit.is_logistic else "linear regression"
    leading: list[Table | Plot]
    if result.predictor.is_tuned:
        kind, leading = f"tuned {kind}", [tables.steps(result), *effect_plots.panels(result)]
        sentences = tuned_findings.sentences(result)
    else:
        sentences, leading, drawn = findings.sentences(result, hidden), [*drawn[:1]], drawn[1:]
    return View(
        title=f"{kind.capitalize()} of {name}",
        findings=sentences,
        sections=[
            *leading,
            *tables.tables(result, checks, hidden),
            *drawn,
            *tables.influential(result) * example_rows,
        ],
        summary={
            "target": result.target,
            "equation": result.equation(),
            "r_squared_about": "mean" if result.design.intercept else "zero",
            **{name: getattr(result, name) for name in _FIGURES},
            "validation": result.validation.to_dicts(),
            "coefficients": result.coefficients.hstack(checks.drop("term")).to_dicts(),
        },
        settings={name: v for name, v in result.record.settings.items() if v is not None},
        notes=notes,
        trace=result.trace,
    )
