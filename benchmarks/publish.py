"""Put recorded outcomes into the manual: `python -m benchmarks.publish outcomes.jsonl`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Outcome, Timing
from orebody._base.display import figures, style
from orebody._base.display.view import Plot
from orebody._base.text import number

DOCS = Path(__file__).parents[1] / "docs"
AREAS = {
    "segments": "The cluster command",
    "kmeans": "k-means",
    "medoids": "k-medoids",
    "hierarchy": "Hierarchies",
    "dbscan": "DBSCAN",
    "hdbscan": "HDBSCAN",
    "mixtures": "Fuzzy c-means, mixtures",
    "quality": "Cluster quality",
    "itemsets": "Itemsets",
    "rules": "Rules",
    "recommend": "Recommenders",
    "sequences": "Sequences",
    "regression": "Regression",
    "subgroups": "Subgroups",
    "prediction": "Logistic and tuned regression",
    "tables": "Reading files",
    "scale": "Dask: numeric methods",
    "scale_patterns": "Dask: patterns",
}
_START, _END = "<!-- results -->", "<!-- end of results -->"
_FAST_ENOUGH = 0.005  # Seconds.


def read(path: Path) -> dict[str, list[Outcome]]:
    """The last outcome of each job that had a peer and a wait, by the title of its area."""
    records = map(json.loads, path.read_text().splitlines())
    areas: dict[str, list[Outcome]] = {title: [] for title in AREAS.values()}
    for name, record in {record["name"]: record for record in records}.items():
        ours, peers = Timing(**record["ours"]), [Timing(**peer) for peer in record["peers"]]
        if peers and max(ours.seconds, min(peer.seconds for peer in peers)) >= _FAST_ENOUGH:
            areas[AREAS[record["area"]]].append(Outcome(name, None, ours, peers))
    return {title: outcomes for title, outcomes in areas.items() if outcomes}


def _row(outcome: Outcome) -> str:
    peer, ratio = outcome.fastest, f"{number(outcome.ratio, 2)}x"
    marks = "†" * (peer.runs < 3) + "‡" * any(not other.agrees for other in outcome.peers)
    shown = ratio if outcome.ratio >= 1 else f"**{ratio}**"
    return f"| {outcome.name} | {number(outcome.ours.seconds, 2)} | {peer.tool}{marks} | {shown} |"


def _lines(areas: dict[str, list[Outcome]]) -> Iterator[str]:
    for title, outcomes in areas.items():
        yield f"### {title}\n\n| Job | Seconds | Fastest peer | Ratio |\n|---|--:|---|--:|"
        yield from map(_row, outcomes)
        yield ""


def chart(areas: dict[str, list[Outcome]]) -> str:
    def draw(figure):
        axes = figure.subplots()
        for row, outcomes in enumerate(areas.values()):
            ratios = [outcome.ratio for outcome in outcomes]
            colours = [style.PRIMARY if ratio >= 1 else style.ACCENT for ratio in ratios]
            axes.scatter(ratios, [row] * len(ratios), c=colours, alpha=0.65, linewidths=0)
        axes.axvline(1, color=style.INK, linewidth=1)
        axes.axvline(5, color=style.MUTED, linewidth=1, linestyle=":")
        axes.set(xscale="log", xlabel="times as fast as the fastest peer (each point is a job)")
        axes.set_yticks(range(len(areas)), list(areas))
        axes.set_ylim(len(areas) - 0.4, -0.6)
        axes.grid(axis="y")
        style.plain_ticks(axes.xaxis)

    return figures.svg(Plot("ratios", "", draw, size=(8, 1 + len(areas) / 4)))


def main() -> None:
    areas, page = read(Path(sys.argv[1])), DOCS / "benchmarks.md"
    before, after = page.read_text().partition(_START)[0], page.read_text().partition(_END)[2]
    page.write_text("\n".join([before + _START, "", *_lines(areas), _END + after]))
    (DOCS / "images" / "benchmarks.svg").write_text(chart(areas))


if __name__ == "__main__":
    main()
