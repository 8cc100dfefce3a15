"""The curve from which the automatic method read k."""

from orebody._base.display import style
from orebody._base.display.view import Figure, Plot
from orebody.cluster.auto.search import Choice

_MEANINGS = {
    "merit": "The merit is how much better k groups describe the rows than one, for their number.",
    "drop": "The drop is how much more the last cut between dense regions parts than the next.",
}


def evidence_plot(choice: Choice) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(*zip(*choice.scores.items(), strict=True), "o-", color=style.PRIMARY, ms=3.5)
        axes.plot(choice.k, choice.scores[choice.k], "o", markersize=8, color=style.ACCENT)
        axes.set(xlabel="Segments (k)", ylabel=choice.measure.capitalize())
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y")

    caption = f"{_MEANINGS[choice.measure]} The orange point is the choice."
    return Plot("choose_k", "The evidence for each k", draw, caption, (6.4, 3.1))
