"""Put recorded outcomes into the manual: `python -m benchmarks.publish outcomes.jsonl`."""

import itertools
import json
import re
import sys
from pathlib import Path

from benchmarks.harness import Outcome, Timing
from orebody._base.text import number
from orebody.report import figures, style
from orebody.report.view import Plot

DOCS = Path(__file__).parents[1] / "docs"
AREAS = {
    "segments": "The cluster command",
    "kmeans": "k-means",
    "medoids": "k-medoids",
    "hierarchy": "Hierarchies",
    "dbscan": "DBSCAN",
    "mixtures": "Fuzzy c-means, mixtures",
    "quality": "Cluster quality",
    "itemsets": "Itemsets",
    "rules": "Rules",
    "sequences": "Sequences",
    "regression": "Regression",
    "tables": "Reading files",
    "scale": "Dask: numeric methods",
    "scale_patterns": "Dask: patterns",
}
_HEADING = """\
| Job | orebody, s | MB | Fastest peer | s | MB | Ratio | Target | Other peers, s |
|---|--:|--:|---|--:|--:|--:|--:|---|"""


def read(path: Path) -> dict[str, list[Outcome]]:
    """The last outcome of each job, by area."""
    latest = {record["name"]: record for record in map(json.loads, path.read_text().splitlines())}
    areas: dict[str, list[Outcome]] = {area: [] for area in AREAS}
    for record in latest.values():
        ours, peers = Timing(**record["ours"]), [Timing(**peer) for peer in record["peers"]]
        areas[record["area"]].append(Outcome(record["name"], record["target"], ours, peers))
    return {area: outcomes for area, outcomes in areas.items() if outcomes}


def _name(timing: Timing) -> str:
    return timing.tool + "†" * (timing.runs < 3) + "‡" * (not timing.agrees)


def _cost(timing: Timing) -> list[str]:
    megabytes = "" if timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f}"
    return [number(timing.seconds, 3), megabytes]


def _row(outcome: Outcome) -> str:
    cells, fastest = [outcome.name, *_cost(outcome.ours)], outcome.fastest
    if fastest is None or outcome.ratio is None:
        cells += [""] * 5
    else:
        short = outcome.ratio < (outcome.target or 1)
        ratio = f"{number(outcome.ratio, 3 if short else 2)}x"
        target = f"{outcome.target:.3g}x" if outcome.target else ""
        cells += [_name(fastest), *_cost(fastest), f"**{ratio}**" if short else ratio, target]
    others = [f"{_name(p)} {number(p.seconds, 3)}" for p in outcome.peers if p is not fastest]
    return f"| {' | '.join([*cells, '; '.join(others)])} |".replace("e+0", "e")


def tables(areas: dict[str, list[Outcome]]) -> str:
    sections = (
        [f"### {AREAS[area]}", "", _HEADING, *map(_row, outcomes), ""]
        for area, outcomes in areas.items()
    )
    return "\n".join(itertools.chain(*sections))


def chart(areas: dict[str, list[Outcome]]) -> str:
    def draw(figure):
        axes = figure.subplots()
        for row, outcomes in enumerate(areas.values()):
            ratios = [outcome.ratio for outcome in outcomes if outcome.ratio]
            colours = [style.PRIMARY if ratio >= 1 else style.ACCENT for ratio in ratios]
            axes.scatter(ratios, [row] * len(ratios), c=colours, alpha=0.65, linewidths=0)
        axes.axvline(1, color=style.INK, linewidth=1)
        axes.axvline(2, color=style.MUTED, linewidth=1, linestyle=":")
        axes.set(xscale="log", xlabel="times as fast as the fastest peer (each point is a job)")
        axes.set_yticks(range(len(areas)), [AREAS[area] for area in areas])
        axes.invert_yaxis()
        axes.grid(axis="y")
        style.plain_ticks(axes.xaxis)

    return figures.svg(Plot("ratios", "", draw, size=(8, 4.4)))


def main() -> None:
    areas, page = read(Path(sys.argv[1])), DOCS / "benchmarks.md"
    written = f"<!-- results -->\n\n{tables(areas)}\n<!-- end of results -->"
    pattern = re.compile("<!-- results -->.*<!-- end of results -->", re.DOTALL)
    page.write_text(pattern.sub(lambda _: written, page.read_text()))
    (DOCS / "images" / "benchmarks.svg").write_text(chart(areas))


if __name__ == "__main__":
    main()
