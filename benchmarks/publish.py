"""Put recorded outcomes into the manual: `python -m benchmarks.publish outcomes.jsonl`."""

import bisect
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Outcome, Timing
from benchmarks.sweeps import SIZES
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
    "hdbscan": "HDBSCAN",
    "mixtures": "Fuzzy c-means, mixtures",
    "quality": "Cluster quality",
    "itemsets": "Itemsets",
    "rules": "Rules",
    "recommend": "Recommenders",
    "sequences": "Sequences",
    "regression": "Regression",
    "tables": "Reading files",
    "scale": "Dask: numeric methods",
    "scale_patterns": "Dask: patterns",
}
GRID_AREAS = {
    "commands": "The commands",
    "segments": "Segmentation",
    "centres": "k-means, fuzzy c-means, mixtures",
    "distance": "k-medoids, distances, cluster quality",
    "trees": "Hierarchies, DBSCAN",
    "patterns": "Itemsets, rules",
    "sequences": "Sequences",
    "regression": "Regression",
    "tables": "Reading and writing",
}
_GRID_HEADING = """\
| Job | 10,000 rows | 1,000,000 | Tenfold rows | Fastest peers |
|---|--:|--:|--:|---|"""
_HEADING = """\
| Job | orebody, s | MB | Fastest peer | s | MB | Ratio | Target | Other peers, s |
|---|--:|--:|---|--:|--:|--:|--:|---|"""


def read(path: Path, *, grid: bool) -> dict[str, list[Outcome]]:
    """The last outcome of each job, or of each size of each sweep, by the title of its area."""
    records = map(json.loads, path.read_text().splitlines())
    latest = {(record["name"], record["rows"]): record for record in records}
    titles = GRID_AREAS if grid else AREAS
    areas: dict[str, list[Outcome]] = {title: [] for title in titles.values()}
    for (name, rows), record in latest.items():
        if (rows is not None) == grid:
            ours, peers = Timing(**record["ours"]), [Timing(**peer) for peer in record["peers"]]
            outcome = Outcome(name, record["target"], ours, peers, rows=rows)
            areas[titles[record["area"]]].append(outcome)
    return {title: outcomes for title, outcomes in areas.items() if outcomes}


def _name(timing: Timing) -> str:
    return timing.tool + "†" * (timing.runs < 3) + "‡" * (not timing.agrees)


def _cost(timing: Timing) -> list[str]:
    megabytes = "" if timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f}"
    return [number(timing.seconds, 3), megabytes]


def _ratio(outcome: Outcome) -> str:
    short = outcome.ratio < (outcome.target or 1)
    ratio = f"{number(outcome.ratio, 3 if short and outcome.ratio > 0.5 else 2)}x"
    return f"**{ratio}**" if short else ratio


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |".replace("e+0", "e")


def _job_lines(outcomes: list[Outcome]) -> Iterator[str]:
    yield _HEADING
    for outcome in outcomes:
        cells, fastest = [outcome.name, *_cost(outcome.ours)], outcome.fastest
        if fastest is None:
            cells += [""] * 5
        else:
            target = f"{outcome.target:.3g}x" if outcome.target else ""
            cells += [_name(fastest), *_cost(fastest), _ratio(outcome), target]
        others = [f"{_name(p)} {number(p.seconds, 3)}" for p in outcome.peers if p is not fastest]
        yield _line([*cells, "; ".join(others)])


def _band(outcome: Outcome) -> int:
    """The first of the usual sizes that is not below its own."""
    return bisect.bisect_left(SIZES, outcome.rows)


def _grid_cell(outcome: Outcome) -> str:
    size = "" if outcome.rows in SIZES else f"{outcome.rows:,}: "
    marks = "‡" * any(not peer.agrees for peer in outcome.peers)
    ratio = f", {_ratio(outcome)}{marks}" if outcome.fastest else ""
    return f"{size}{number(1000 * outcome.ours.seconds, 2)} ms{ratio}"


def _growth(small: Timing, large: Timing) -> str:
    """Memory is left out where there was too little of it to measure."""
    ratios = [large.seconds / small.seconds]
    if large.peak_bytes and (small.peak_bytes or 0) > 1e6:
        ratios.append(large.peak_bytes / small.peak_bytes)
    return ", ".join(f"{number(ratio, 2)}x" for ratio in ratios)


def _grid_lines(outcomes: list[Outcome]) -> Iterator[str]:
    yield _GRID_HEADING
    for name in dict.fromkeys(outcome.name for outcome in outcomes):
        runs = {outcome.rows: outcome for outcome in outcomes if outcome.name == name}
        largest, tenth = runs[max(runs)], runs.get(max(runs) // 10)
        bands: list[list[str]] = [[] for _ in SIZES]
        for rows, outcome in sorted(runs.items()):
            if outcome is not tenth or outcome.peers or rows in SIZES:
                bands[_band(outcome)].append(_grid_cell(outcome))
        growth = _growth(tenth.ours, largest.ours) if tenth else ""
        peers = dict.fromkeys(run.fastest.tool for run in runs.values() if run.fastest)
        yield _line([name, *map("<br>".join, bands), growth, "; ".join(peers)])


def tables(areas: dict[str, list[Outcome]], lines: Callable[[list[Outcome]], Iterator[str]]) -> str:
    sections = ([f"### {title}", "", *lines(outcomes), ""] for title, outcomes in areas.items())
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
        axes.set_yticks(range(len(areas)), list(areas))
        axes.set_ylim(len(areas) - 0.4, -0.6)
        axes.grid(axis="y")
        style.plain_ticks(axes.xaxis)

    return figures.svg(Plot("ratios", "", draw, size=(8, 1 + len(areas) / 4)))


def _by_size(areas: dict[str, list[Outcome]]) -> dict[str, list[Outcome]]:
    every = list(itertools.chain(*areas.values()))
    return {
        f"Up to {size:,} rows": [outcome for outcome in every if _band(outcome) == band]
        for band, size in enumerate(SIZES)
    }


def _between_marks(text: str, mark: str, written: str) -> str:
    start, end = f"<!-- {mark} -->", f"<!-- end of {mark} -->"
    return f"{text.partition(start)[0]}{start}\n\n{written}\n{end}{text.partition(end)[2]}"


def main() -> None:
    source, page = Path(sys.argv[1]), DOCS / "benchmarks.md"
    if jobs := read(source, grid=False):
        page.write_text(_between_marks(page.read_text(), "results", tables(jobs, _job_lines)))
        (DOCS / "images" / "benchmarks.svg").write_text(chart(jobs))
    if sweeps := read(source, grid=True):
        page.write_text(_between_marks(page.read_text(), "grid", tables(sweeps, _grid_lines)))
        (DOCS / "images" / "grid.svg").write_text(chart(_by_size(sweeps)))


if __name__ == "__main__":
    main()
