"""What to show about sequential patterns: the main paths, and what tends to come next."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed, number, percent
from orebody.report.plots.path_tree import Path, Stop, draw_tree
from orebody.report.view import Column, Plot, Table, View
from orebody.sequential.data.times import elapsed_text
from orebody.sequential.patterns import Pattern, arrow_text
from orebody.sequential.result import FrequentSequences
from orebody.sequential.rules import SequenceRules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_ROWS, BRIEF_ROWS = 500, 10
MOST_CONSIDERED = 5_000
_PATHS_DRAWN, _ELEMENTS_DRAWN, _MOST_BRANCHES = 12, 4, 4

_CONSTRAINT_WORDS = {
    "min_gap": "steps more than {} apart",
    "max_gap": "at most {} from one step to the next",
    "window": "items within {} counting as one step",
    "max_span": "at most {} from first to last",
}

COUNT, SUPPORT = Column("sequences", "{:,}".format), Column("support", percent)


def view(found: FrequentSequences, example_rows: bool = False) -> View:
    with_steps = np.flatnonzero(found.n_elements > 1)
    paths = found.select(with_steps[:MOST_CONSIDERED])
    findings = [scope(found)]
    sections: list[Table | Plot] = []
    if len(paths):
        leading, rules = _leading_paths(paths, len(with_steps)), paths.rules()
        text, count, support, waits = leading.rows[0]
        findings.append(
            f"The commonest path is {text}, in {counted(count, 'sequence')} ({percent(support)}); "
            f"the typical time between its steps is {waits}."
        )
        findings += rule_findings(rules)
        among = f", among the {len(paths):,} commonest paths" * (len(paths) < len(with_steps))
        sections += [paths_plot(paths), leading, rules_table(rules, 5, among)]
    elif len(found):
        findings.append("None has a second step. A lower support or looser timing may find some.")
    else:
        findings.append("A lower support may find some.")
    if len(found):
        sections.append(_patterns_table(found, 0 if len(paths) else BRIEF_ROWS))
    title = "Sequential patterns"
    return View(title, findings, sections, summary(found), found.settings, found.notes, found.trace)


def summary(found: FrequentSequences) -> dict[str, Any]:
    n = len(found.data)
    return {
        "sequences": n,
        "events": found.data.database.n_events,
        "items": len(found.data.vocabulary),
        "patterns": len(found),
        "min_support": found.min_count / max(n, 1),
        **found.settings,
    }


def scope(found: FrequentSequences) -> str:
    """A sentence on what was searched for, and how much was found."""
    settings, n = found.settings, len(found.data)
    noun = "pattern" if settings["kind"] == "all" else f"{settings['kind']} pattern"
    limits = [
        words.format(settings[name])
        for name, words in _CONSTRAINT_WORDS.items()
        if name in settings
    ]
    share = f" ({percent(found.min_count / n)})" if found.min_count <= n else ""
    return (
        f"Found {counted(len(found), noun)}{', the commonest of those' * ('top_k' in settings)} "
        f"in at least {found.min_count:,} of {counted(n, 'sequence')}{share}"
        f"{', with ' * bool(limits)}{listed(limits)}."
    )


def rule_findings(rules: SequenceRules) -> list[str]:
    """A sentence on the most confident rule whose consequent is likelier than usual, if any."""
    telling = rules.select(rules.measure("lift") > 1).select(slice(1))
    return [
        f"After {before}, {percent(confidence)} of sequences go on to {after}, "
        f"which {percent(confidence / lift)} of all sequences contain."
        for before, after, _, confidence, lift in _rule_rows(telling)
    ]


def rules_table(rules: SequenceRules, brief_rows: int, among: str = "") -> Table:
    measures = [Column("confidence", percent), Column("lift", lambda lift: number(lift, 3))]
    return Table(
        "What comes next",
        [Column("after"), Column("comes"), COUNT, *measures],
        _rule_rows(rules.select(slice(PAGE_ROWS))),
        f"The most confident rules{among}. Confidence is the share of sequences that go on; "
        "lift divides it by the share of all sequences that contain the last step.",
        len(rules),
        brief_rows,
    )


def _rule_rows(rules: SequenceRules) -> list[tuple[Any, ...]]:
    measures = (rules.measure(name).tolist() for name in ("count", "confidence", "lift"))
    return [
        (arrow_text(pattern[:-1]), arrow_text(pattern[-1:]), *values)
        for pattern, *values in zip(rules.patterns(), *measures, strict=True)
    ]


def _pattern_rows(found: FrequentSequences) -> list[tuple[str, int, float]]:
    rows = zip(found.patterns(), found.counts.tolist(), strict=True)
    return [(arrow_text(pattern), count, count / len(found.data)) for pattern, count in rows]


def _leading_paths(paths: FrequentSequences, total: int) -> Table:
    shown = paths.select(slice(BRIEF_ROWS))
    with Job("Timing the commonest paths") as job:
        cost = 20 * len(shown) * paths.data.database.n_events
        gaps = job.map(shown.typical_gaps, shown.patterns(), cost)
    waits = [", then ".join(map(elapsed_text, own)) for own in gaps]
    return Table(
        "Commonest paths",
        [Column("path"), COUNT, SUPPORT, Column("typical wait")],
        [(*row, wait) for row, wait in zip(_pattern_rows(shown), waits, strict=True)],
        "Other events may come between the steps. A typical wait is the median.",
        total,
    )


def _patterns_table(found: FrequentSequences, brief_rows: int) -> Table:
    rows = _pattern_rows(found.select(slice(PAGE_ROWS)))
    caption = "+ joins items that occur together, and → leads to a later step."
    return Table(
        "All patterns", [Column("pattern"), COUNT, SUPPORT], rows, caption, len(found), brief_rows
    )


def paths_plot(paths: FrequentSequences) -> Plot:
    """The tree of the main paths among patterns of two or more elements."""
    chosen, n_ends = _main_paths(paths)

    def draw(figure: "Figure") -> None:
        waits = [paths.typical_gaps(path)[-1:] if len(path) > 1 else [] for path in chosen]
        counts = paths.data.count_each(chosen, **paths.constraints).tolist()
        stops = {
            path: Stop(count, "".join(map(elapsed_text, wait)))
            for path, count, wait in zip(chosen, counts, waits, strict=True)
        }
        draw_tree(figure, stops)

    caption = (
        "Each box counts the sequences that follow the path up to it. Each link gives the share "
        "that go on, and their typical wait. A sequence may follow several paths."
    )
    return Plot("paths", "The main paths", draw, caption, size=(10.0, 0.3 + 0.52 * n_ends))


def _main_paths(paths: FrequentSequences) -> tuple[list[Path], int]:
    """The paths that cover the most steps taken, with their beginnings, and how many end a branch.

    No stop gets more than a few branches, so that one very common item cannot fill the picture.
    """
    covered = paths.counts * (np.minimum(paths.n_elements, _ELEMENTS_DRAWN) - 1)
    ranked: list[Pattern] = paths.select(np.argsort(-covered, kind="stable")[:PAGE_ROWS]).patterns()
    branches: dict[Path, int] = {}
    n_ends = 0
    for pattern in ranked:
        beginnings = list(itertools.accumulate((tuple(e),) for e in pattern[:_ELEMENTS_DRAWN]))
        new = [path for path in beginnings if path not in branches]
        if not new or (forks := branches.get(new[0][:-1], 1)) >= _MOST_BRANCHES:
            continue
        if forks and n_ends == _PATHS_DRAWN:  # No row is left, but ends may still grow longer.
            continue
        n_ends += forks > 0
        for path in new:
            branches[path] = 0
            if len(path) > 1:
                branches[path[:-1]] += 1
    return list(branches), n_ends
