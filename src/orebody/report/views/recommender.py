"""What to show about a recommender: how often it is right, and what goes with or follows what."""

from typing import Any

import polars as pl

from orebody._base.display import style
from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.text import counted, number, percent
from orebody.patterns.vocabulary import item_names
from orebody.recommend.result import Recommender

_PAGE_ROWS, _BRIEF_ROWS, _LISTED = 500, 10, 3


def view(
    model: Recommender, example_rows: bool = False, asked: tuple[list[str], int] | None = None
) -> View:
    """`asked` is a basket or a history to recommend for, and how many to offer."""
    trial, events = model.trial, model.predicts_events
    sources, item = ("sequence", "event") if events else ("basket", "item")
    n_items = len(model.vocabulary)
    findings = [f"Learnt from {counted(model.n_learnt, sources)} of {counted(n_items, item)}."]
    summary = {
        f"{sources}s": model.n_learnt,
        "items": n_items,
        "evaluation": model.evaluation.to_dicts(),
    }
    sections: list[Table | Plot] = []
    if asked:
        offers = model.offers_to(model.read([asked[0]])[0].parts.gather()[0], 0, asked[1])
        summary["offers"] = offers.drop("id").to_dicts()
        sections.append(_offers_table(model, asked[0], offers))
    if trial.n_cases:
        findings = [*_verdict(model), *findings]
        sections.append(_hit_rates_plot(model))
    sections += [_pairs_table(model, 0 if asked else _BRIEF_ROWS), _settings_table(model)]
    title = "The next event" if events else "What else goes in a basket"
    return View(title, findings, sections, summary, notes=model.notes)


def _verdict(model: Recommender) -> list[str]:
    trial = model.trial
    rates = {method: rate or 0.0 for method, rate in trial.hit_rates.items()}
    ours, best_sellers = rates.pop("recommender"), rates["best-sellers"]
    if model.predicts_events:
        sentences = [
            f"In held-out sequences, its first choice is the very next event {percent(ours)} of "
            f"the time. A first-order Markov chain manages {percent(rates['Markov chain'])}, and "
            f"the commonest event (best-sellers) {percent(best_sellers)}."
        ]
    else:
        place = f"among its {trial.n} offers" if trial.n > 1 else "its first offer"
        sentences = [
            f"An item hidden from a held-out basket is {place} in {percent(ours)} of cases. "
            f"Best-sellers manage {percent(best_sellers)}."
        ]
    if ours - rates[rival := max(rates, key=rates.__getitem__)] <= trial.margin:
        name = rival.replace("Markov", "the Markov")
        sentences.append(f"Over {counted(trial.n_cases, 'case')}, that is no clear gain on {name}.")
    return sentences


def _name(model: Recommender, item: Any) -> str:
    return item_names([item], model.descriptions)[0]


def _offers_table(model: Recommender, given: list[str], offers: pl.DataFrame) -> Table:
    mark = " → " if model.predicts_events else " + "
    rows = [
        (_name(model, item), score, mark.join(_name(model, x) for x in because) or "it is common")
        for item, score, because in offers.select("item", "score", "because").iter_rows()
    ]
    columns = [Column("item"), Column("probability", percent), Column("because")]
    caption = "If the sequence goes on." if model.predicts_events else "If one more item is added."
    return Table(
        f"{'After' if model.predicts_events else 'With'} {mark.join(given)}", columns, rows, caption
    )


def _hit_rates_plot(model: Recommender) -> Plot:
    trial = model.trial
    methods, rates = list(trial.hit_rates), [rate or 0.0 for rate in trial.hit_rates.values()]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        colours = [style.PRIMARY] + [style.MUTED] * (len(methods) - 1)
        axes.bar_label(
            axes.barh(methods, rates, 0.6, color=colours), [*map(percent, rates)], padding=4
        )
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.xaxis.set_major_formatter(lambda share, _: percent(share))
        axes.set_xlabel(f"hit rate in the top {trial.n}")

    caption = f"{counted(trial.n_cases, 'case')}, from data that none of the methods learnt from."
    return Plot("hit_rate", "How often it is right", draw, caption, (7.0, 0.9 + 0.5 * len(methods)))


def _pairs_table(model: Recommender, brief_rows: int) -> Table:
    frame = model.to_polars().filter(pl.col("rank") <= _LISTED)
    lists = frame.group_by("item", maintain_order=True).agg(frame.columns[2], "confidence")

    def described(others: list[Any], shares: list[float]) -> str:
        pairs = zip(others, shares, strict=True)
        return "; ".join(f"{_name(model, other)} {percent(share)}" for other, share in pairs)

    rows = [(_name(model, item), described(*rest)) for item, *rest in lists.head(_PAGE_ROWS).rows()]
    if model.predicts_events:
        title, columns = "What directly follows each event", [Column("event"), Column("next")]
        caption = "Shares are of the times that the event happens. Predictions look further back."
    else:
        title, columns = "Often bought with", [Column("item"), Column("bought with")]
        caption = "Shares are of the item's baskets. The closest tie comes first."
    return Table(title, columns, rows, caption, lists.height, brief_rows)


def _settings_table(model: Recommender) -> Table:
    columns = [Column("feature"), Column("weight", lambda weight: number(round(weight, 2)))]
    caption = "Candidates are ranked by these features. The weights were chosen on held-out data."
    return Table("Settings", columns, list(model.settings.items()), caption, brief_rows=0)
