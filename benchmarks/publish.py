"""Put recorded outcomes into the manual: `python -m benchmarks.publish outcomes.jsonl MACHINE`.

Jobs that were not run keep their rows.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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
_HEADER = "| Job | Seconds | Fastest peer | Ratio | Machine |\n|---|--:|---|--:|---|"


class Row(NamedTuple):
    job: str
    seconds: str
    peer: str
    ratio: str  # In bold if it is a loss.
    machine: str


Tables = dict[str, dict[str, Row]]  # By the area's title, then by the job.


def _published(results: str) -> Tables:
    tables: Tables = {title: {} for title in AREAS.values()}
    for section in results.split("### ")[1:]:
        title, _, _, _, *lines = section.strip().splitlines()
        rows = (Row(*line[2:-2].split(" | ")) for line in lines)
        tables[title] = {row.job: row for row in rows}
    return tables


def _row(outcome: Outcome, machine: str) -> Row:
    peer, ratio = outcome.fastest, f"{number(outcome.ratio, 2)}x"
    marks = "†" * (peer.runs < 3) + "‡" * any(not other.agrees for other in outcome.peers)
    shown = ratio if outcome.ratio >= 1 else f"**{ratio}**"
    return Row(outcome.name, number(outcome.ours.seconds, 2), peer.tool + marks, shown, machine)


def _update(tables: Tables, outcomes: Path, machine: str) -> None:
    """Give each job that had a peer its last outcome, or no row if neither side was a wait."""
    for record in map(json.loads, outcomes.read_text().splitlines()):
        ours, peers = Timing(**record["ours"]), [Timing(**peer) for peer in record["peers"]]
        if not peers:
            continue
        outcome, table = Outcome(record["name"], None, ours, peers), tables[AREAS[record["area"]]]
        if max(ours.seconds, outcome.fastest.seconds) >= _FAST_ENOUGH:
            table[outcome.name] = _row(outcome, machine)
        else:
            table.pop(outcome.name, None)


def _lines(tables: Tables) -> Iterator[str]:
    for title, rows in tables.items():
        yield f"### {title}\n\n{_HEADER}"
        yield from (f"| {' | '.join(row)} |" for row in rows.values())
        yield ""


def chart(tables: Tables) -> str:
    def draw(figure):
        axes = figure.subplots()
        for place, rows in enumerate(tables.values()):
            ratios = [float(row.ratio.strip("*x").replace(",", "")) for row in rows.values()]
            colours = [style.PRIMARY if ratio >= 1 else style.ACCENT for ratio in ratios]
            axes.scatter(ratios, [place] * len(ratios), c=colours, alpha=0.65, linewidths=0)
        axes.axvline(1, color=style.INK, linewidth=1)
        axes.axvline(5, color=style.MUTED, linewidth=1, linestyle=":")
        axes.set(xscale="log", xlabel="times as fast as the fastest peer (each point is a job)")
        axes.set_yticks(range(len(tables)), list(tables))
        axes.set_ylim(len(tables) - 0.4, -0.6)
        axes.grid(axis="y")
        style.plain_ticks(axes.xaxis)

    return figures.svg(Plot("ratios", "", draw, size=(8, 1 + len(tables) / 4)))


def main() -> None:
    outcomes, machine = sys.argv[1:]
    page = DOCS / "benchmarks.md"
    before, _, rest = page.read_text().partition(_START)
    results, _, after = rest.partition(_END)
    tables = _published(results)
    _update(tables, Path(outcomes), machine)
    page.write_text("\n".join([before + _START, "", *_lines(tables), _END + after]))
    (DOCS / "images" / "benchmarks.svg").write_text(chart(tables))


if __name__ == "__main__":
    main()
