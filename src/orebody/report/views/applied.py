"""What `orebody apply` found in a new file."""

from dataclasses import replace
from typing import Any

import polars as pl

from orebody._base.text import counted, listed, number, percent
from orebody.report.view import Column, Table, View
from orebody.workflow.applying import Applied

_BRIEF_ROWS = 8


def view(result: Applied, example_rows: bool = False) -> View:
    found = _VIEWS[result.model.saved_kind](result)
    *summaries, listing = found.sections
    assert isinstance(listing, Table)
    return replace(found, sections=[*summaries, replace(listing, terminal_only=not example_rows)])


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


def _predictions(result: Applied) -> View:
    model, digest, n = result.model, result.digest, result.n_inputs
    n_predicted = digest.count(pl.col("reason").is_null())
    reasons = digest.counts.drop_nulls().sort(-pl.col("len"), "reason")
    notes = [
        f"No prediction for {counted(count, 'row')}: {why}."
        for why, count in reasons.head(5).rows()
    ]
    caption = f"Each true value lies between low and high with {percent(model.level)} confidence."
    return View(
        f"Predictions for {result.file_name}",
        [f"Predicted {model.target} for {n_predicted:,} of {counted(n, 'row')}."],
        [_listing("Predictions", digest.shown, n, caption)],
        {"rows": n, "predicted": n_predicted, "target": model.target},
        notes=[*result.notes, *notes],
    )


def _recommendations(result: Applied) -> View:
    digest, n = result.digest, result.n_inputs
    served, n_offers = digest.count(pl.col("rank") == pl.col("rank").min()), digest.count()
    caption = "Each item is offered by a rule whose antecedent is in the basket."
    noun = "sequence" if getattr(result.model, "predicts_events", False) else "basket"
    if result.model.saved_kind == "recommender":
        caption = "The score is a probability; `because` is empty where an offer is only common."
    items, baskets = counted(n_offers, "item"), counted(n, noun)
    return View(
        f"Recommendations for {result.file_name}",
        [f"Recommended {items} for {served:,} of {baskets}."],
        [_listing("Recommendations", digest.shown, n_offers, caption)],
        {f"{noun}s": n, f"{noun}s_served": served, "recommendations": n_offers},
        notes=result.notes,
    )


_VIEWS = {
    "segmentation": _segments,
    "regression": _predictions,
    "rules": _recommendations,
    "recommender": _recommendations,
}
