"""What `orebody apply` found in a new file."""

from dataclasses import replace
from typing import Any

import polars as pl

from orebody._base.display.view import Column, Table, View
from orebody._base.text import counted, listed, number, percent
from orebody.report.views import check
from orebody.tables.notes import Note
from orebody.workflow.applying import Applied

_BRIEF_ROWS = 8


def view(result: Applied, example_rows: bool = False) -> View:
    found = _VIEWS[result.model.saved_kind](result)
    *summaries, listing = found.sections
    assert isinstance(listing, Table)
    found = replace(found, sections=[*summaries, replace(listing, terminal_only=not example_rows)])
    if result.check is None:
        return found
    checked = check.view(result.check)
    first, second = (found, checked) if result.check.ok else (checked, found)
    return replace(
        found,
        findings=[*first.findings, *second.findings],
        sections=[*checked.sections, *found.sections],
        summary={**found.summary, "check": checked.summary},
    )


def _listing(title: str, shown: pl.DataFrame, total: int, caption: str) -> Table:
    def column(name: str, dtype: pl.DataType) -> Column:
        if dtype.is_nested():
            return Column(name, listed)
        return Column(name, number) if dtype.is_float() else Column(name)

    shown = shown.select(series for series in shown if series.null_count() < len(series))
    columns = [column(name, dtype) for name, dtype in shown.schema.items()]
    return Table(title, columns, shown.rows(), caption, total, _BRIEF_ROWS)


def _segments(result: Applied) -> View:
    model, n, digest = result.model, result.n_inputs, result.digest
    sizes = [digest.count(pl.col("cluster") == cluster) for cluster in range(-1, model.k)]
    fitted = model.profiles.sizes[:-1] / model.profiles.sizes[-1]
    rows: list[tuple[Any, ...]] = [
        (name, size, size / max(n, 1), before)
        for name, size, before in zip(model.names, sizes[1:], fitted.tolist(), strict=True)
    ]
    if sizes[0]:
        rows.append(("Noise", sizes[0], sizes[0] / n, 1 - fitted.sum()))
    columns = [
        Column("segment"),
        Column("rows", "{:,}".format),
        Column("share", percent),
        Column("when fitted", percent),
    ]
    n_unusual = digest.count("anomaly")
    flagged = counted(n_unusual, "row is", "rows are")
    return View(
        f"Segments of {result.file_name}",
        [f"Placed {counted(n, 'row')}; {flagged} unusual, far from the nearest segment."],
        [
            Table("Segments", columns, rows),
            _listing(
                "Unusual rows",
                digest.shown.select("row", pl.col("name").alias("segment"), "distance", "unusual"),
                n_unusual,
                "Rows count from 1, below the header.",
            ),
        ],
        {"rows": n, "sizes": sizes[1:], "noise": sizes[0], "anomalies": n_unusual},
        notes=result.notes,
    )


def _reason_notes(result: Applied) -> list[str]:
    """The commonest reasons. An unseen value is quoted only for whoever has the file."""
    unseen = r"(?s) is '(.*)', which"
    cell = pl.col("reason").str.extract(unseen).head(2).alias("cell")
    reason = pl.col("reason").str.replace(unseen, " has a value that")
    counts = result.digest.counts.drop_nulls().sort(-pl.col("len"), "reason")
    totals = counts.group_by(reason, "answered", maintain_order=True).agg(pl.sum("len"), cell)
    notes: list[str] = []
    for why, answered, n, cells in totals.sort(-pl.col("len"), maintain_order=True).head(5).rows():
        note = Note(f"{'In' if answered else 'No prediction for'} {counted(n, 'row')}: {why}.")
        notes.append(note.quoting(*zip(cells)))
    return notes


def _score(model: Any, score: dict[str, float]) -> str:
    rows = f"On the {counted(int(score['rows']), 'row')} with an actual {model.target},"
    shown = {name: number(value, 3) for name, value in score.items()}
    if "auc" in score:
        return f"{rows} the AUC is {shown['auc']} and the log loss {shown['log_loss']}."
    return (
        f"{rows} R² is {shown['r_squared']}, the RMSE {shown['rmse']} and the mean absolute error "
        f"{shown['mae']}; the {percent(model.level)} intervals hold {percent(score['coverage'])}."
    )


def _predictions(result: Applied) -> View:
    model, digest, n, score = result.model, result.digest, result.n_inputs, result.score
    n_predicted = digest.count("answered")
    is_number = model.family == "gaussian"
    what = "true value" if is_number else f"probability of {model.design.target.label}"
    caption = f"Each {what} lies between low and high with {percent(model.level)} confidence."
    findings = [f"Predicted {model.target} for {n_predicted:,} of {counted(n, 'row')}."]
    return View(
        f"Predictions for {result.file_name}",
        [*findings, _score(model, score)] if score else findings,
        [_listing("Predictions", digest.shown, n, caption)],
        {"rows": n, "predicted": n_predicted, "target": model.target, "score": score},
        notes=[*result.notes, *_reason_notes(result)],
    )


def _recommendations(result: Applied) -> View:
    digest, n = result.digest, result.n_inputs
    served, n_offers = digest.count(pl.col("rank") == pl.col("rank").min()), digest.count()
    caption = "Each item is offered by a rule whose antecedent is in the basket."
    noun = "sequence" if getattr(result.model, "predicts_events", False) else "basket"
    if result.model.saved_kind == "recommender":
        caption = (
            f"The score is the chance that the item is the next, if the {noun} gets another. "
            "`because` is empty where an offer is only common."
        )
    items, baskets = counted(n_offers, "item"), counted(n, noun)
    findings, shown = [f"Recommended {items} for {served:,} of {baskets}."], digest.shown
    if result.model.saved_kind == "rules":
        shown = shown.rename({"confidence": "rule's confidence"}, strict=False)
        tool = "regress" if result.model.origin.form == "table" else "recommend"
        findings.append(
            "A confidence is that of the best rule that applies, among the baskets that it was "
            f"found in. It is not this row's probability; `orebody {tool}` gives that."
        )
    return View(
        f"Recommendations for {result.file_name}",
        findings,
        [_listing("Recommendations", shown, n_offers, caption)],
        {f"{noun}s": n, f"{noun}s_served": served, "recommendations": n_offers},
        notes=result.notes,
    )


_VIEWS = {
    "segmentation": _segments,
    "regression": _predictions,
    "rules": _recommendations,
    "recommender": _recommendations,
}
