"""What to show about sequential patterns: the paths that stand out, and what follows what."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed, number, percent
from orebody.report.plots.path_tree import Path, Stop, draw_tree
from orebody.report.views.sequential.flow import flow_plot, fork_findings, next_table
from orebody.sequential.data.times import elapsed_text
from orebody.sequential.journeys.directly_follows import directly_follows
from orebody.sequential.mine import frequent_sequences
from orebody.sequential.patterns import Pattern, arrow_text
from orebody.sequential.result import FrequentSequences, pattern_rows
from orebody.sequential.rules import Mined, SequenceRules, rule_rows

PAGE_ROWS, BRIEF_ROWS = 500, 10
MOST_CONSIDERED = 5_000
_ENOUGH_HIGHLIGHTS = 6
_MOST_EVENTS_SEARCHED = 250_000  # For more highlights. It takes up to 1.5 s a million.
_PATHS_DRAWN, _ELEMENTS_DRAWN, _MOST_BRANCHES = 12, 4, 4

_CONSTRAINT_WORDS = {
    "min_gap": "steps more than {} apart",
    "max_gap": "at most {} from one step to the next",
    "window": "items within {} counting as one step",
    "max_span": "at most {} from first to last",
    "adjacent": "nothing between the steps",
}
_PLAIN = "These are too rare, or too short, to be among the patterns that were found."

COUNT, SUPPORT = Column("sequences", "{:,}".format), Column("support", percent)


def view(found: FrequentSequences, example_rows: bool = False) -> View:
    with_steps = np.flatnonzero(found.n_elements > 1)
    paths = found.select(with_steps[:MOST_CONSIDERED])
    findings = [scope(found)]
    sections: list[Table | Plot] = []
    if len(paths):
        best, graph = found.highlights(), directly_follows(found.data.database)
        plain = _plain_paths(found, best)
        shown = best or plain or paths.select(slice(BRIEF_ROWS))
        leading = paths_table(found, shown.patterns(), bool(best or plain))
        findings.append(leading_finding(found, leading, bool(best or plain), bool(best and plain)))
        findings += fork_findings(found, graph)
        sections.append(leading)
        if best and plain:
            table = paths_table(found, plain.patterns(), stands_out=True)
            sections.append(replace(table, title="Other paths that stand out", caption=_PLAIN))
        rules = paths.rules(min_lift=1)
        among = f", among the {len(paths):,} commonest paths" * (len(paths) < len(with_steps))
        sections += [
            flow_plot(found.data, graph),
            next_table(found.data, graph),
            paths_plot(best or plain or paths),
            *[rules_table(rules, 0, f" with a lift of 1 or more{among}")] * bool(len(rules)),
        ]
    elif len(found):
        findings.append("None has a second step. A lower support or looser timing may find some.")
    else:
        findings.append("A lower support may find some.")
    if len(found):
        sections.append(_patterns_table(found, 0 if len(paths) else BRIEF_ROWS))
    title = "Sequential patterns"
    return View(title, findings, sections, summary(found), found.settings, found.notes, found.trace)


def _plain_paths(found: FrequentSequences, best: FrequentSequences) -> FrequentSequences:
    """Where the highlights are few, the two-step paths that stand out but are no row of `found`.

    Common events in every order can fill the rows at a chosen support, and the plainest form of an
    idea is seldom closed.
    """
    settings, is_whole = found.settings, found.settings["kind"] == "all"
    is_large = found.data.database.n_events > _MOST_EVENTS_SEARCHED
    if is_large or len(best) >= _ENOUGH_HIGHLIGHTS or (is_whole and not found.chose_support):
        return best.select(slice(0))
    kept = {name: settings[name] for name in ("has", "ends_with") if name in settings}
    least = math.ceil(math.cbrt(len(found.data))) if found.chose_support else found.min_count
    pairs = frequent_sequences(
        found.data, min_count=least, max_len=2, top_k=MOST_CONSIDERED, **kept, **found.constraints
    ).highlights()
    told = [[*pair] for path in best.patterns() for pair in itertools.combinations(path, 2)]
    is_new = np.array([pair not in told for pair in pairs.patterns()], np.bool_)
    return pairs.select(is_new & ~(is_whole & (pairs.counts >= found.min_count)))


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
    found_text = counted(len(found), noun)
    if "ends_with" in settings:
        found_text += f" ending with {arrow_text([settings['ends_with']])}"
    share = f" ({percent(found.min_count / n)})" if found.min_count <= n else ""
    return (
        f"Found {found_text}{', the commonest of those' * ('top_k' in settings)} "
        f"in at least {found.min_count:,} of {counted(n, 'sequence')}{share}"
        f"{limits_text(settings)}."
    )


def limits_text(settings: Mapping[str, Any]) -> str:
    limits = [
        words.format(settings[name])
        for name, words in _CONSTRAINT_WORDS.items()
        if name in settings
    ]
    return f", with {listed(limits)}" if limits else ""


def later(found: Mined) -> str:
    return "directly" if found.timing.adjacent else "later"


def leading_finding(
    found: FrequentSequences, table: Table, stands_out: bool, has_others: bool = False
) -> str:
    """A sentence on the first row of `paths_table`."""
    path, count, support, chance, waits = table.rows[0]
    if not stands_out:
        return (
            f"The commonest path is {path}, in {counted(count, 'sequence')} ({percent(support)}); "
            f"the typical time between its steps is {waits}. None found is clearly commoner than "
            "its parts and the sequences' lengths predict."
        )
    if (goal := found.settings.get("ends_with")) is None:
        return (
            f"The path that stands out most{' among these' * has_others} is {path}, in "
            f"{counted(count, 'sequence')} ({percent(support)})."
        )
    overall = found.data.count([goal], **found.constraints) / len(found.data)
    return (
        f"Of all sequences, {percent(overall)} reach {arrow_text([goal])}. After "
        f"{path.rpartition(' → ')[0]}, {percent(chance)} reach it {later(found)}."
    )


def paths_table(found: FrequentSequences, patterns: list[Pattern], stands_out: bool) -> Table:
    data, prefixes = found.data, [pattern[:-1] for pattern in patterns]
    counts, before = (
        data.count_each(patterns + prefixes, **found.constraints).reshape(2, -1).tolist()
    )
    with Job("Timing the paths") as job:
        gaps = job.map(found.typical_gaps, patterns, 20 * len(patterns) * data.database.n_events)
    waits = [", then ".join(map(elapsed_text, own)) for own in gaps]
    title, caption = "Commonest paths", ""
    if stands_out and "ends_with" in found.settings:
        title = f"What most changes the chance of {arrow_text([found.settings['ends_with']])}"
    elif stands_out:
        title = "Highlights"
        caption = "These paths beat what their parts and the sequences' lengths predict. "
    return Table(
        title,
        [Column("path"), COUNT, SUPPORT, Column("go on", percent), Column("typical wait")],
        [
            (arrow_text(pattern), count, count / len(data), count / n_before, wait)
            for pattern, count, n_before, wait in zip(patterns, counts, before, waits, strict=True)
        ],
        f'{caption}→ means "{"directly after" if found.timing.adjacent else "later"}". "Go on" is '
        "the share that take the last step, of those that took the others. Waits are medians.",
    )


def rules_table(rules: SequenceRules, brief_rows: int, among: str = "") -> Table:
    measures = [Column("confidence", percent), Column("lift", lambda lift: number(lift, 3))]
    return Table(
        "Rules",
        [Column("after"), Column(f"{later(rules.source)} comes"), COUNT, *measures],
        rule_rows(rules, PAGE_ROWS),
        f"The most confident rules{among}. Confidence is the share of sequences that go on; "
        "lift divides it by the share of all sequences that contain the last step.",
        len(rules),
        brief_rows,
    )


def _patterns_table(found: FrequentSequences, brief_rows: int) -> Table:
    rows = pattern_rows(found, PAGE_ROWS)
    caption = "+ joins items that occur together, and → leads to a later step."
    return Table(
        "All patterns", [Column("pattern"), COUNT, SUPPORT], rows, caption, len(found), brief_rows
    )


def paths_plot(paths: FrequentSequences) -> Plot:
    """The tree of the main paths among patterns of two or more elements."""
    chosen, n_ends = _main_paths(paths)

    def draw(figure: Figure) -> None:
        waits = [paths.typical_gaps(path)[-1:] if len(path) > 1 else [] for path in chosen]
        counts = paths.data.count_each(chosen, **paths.constraints).tolist()
        stops = {
            path: Stop(count, "".join(map(elapsed_text, wait)))
            for path, count, wait in zip(chosen, counts, waits, strict=True)
        }
        draw_tree(figure, stops)

    caption = (
        "Each box counts the sequences that follow the path up to it. Each link gives the share "
        f"that {later(paths)} go on, and their typical wait. A sequence may follow several paths."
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
