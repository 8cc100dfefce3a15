"""What to show about sequential rules."""

from typing import cast

from orebody._base.display.view import Plot, Table, View
from orebody._base.text import counted
from orebody.report.views.sequential import patterns
from orebody.sequential.result import FrequentSequences
from orebody.sequential.rules import SequenceRules


def view(rules: SequenceRules, example_rows: bool = False) -> View:
    found = cast(FrequentSequences, rules.source)
    findings = [f"{patterns.scope(found)} They give {counted(len(rules), 'rule')}."]
    sections: list[Table | Plot] = []
    if len(best := rules.highlights()):
        leading = patterns.paths_table(found, best.patterns(), stands_out=True)
        findings.append(patterns.leading_finding(found, leading, stands_out=True))
        sections.append(leading)
    elif len(rules):
        findings.append(
            "None is clearly stronger than its parts and the sequences' lengths predict."
        )
    if len(rules):
        paths = found.select(found.n_elements > 1).select(slice(patterns.MOST_CONSIDERED))
        sections.append(patterns.rules_table(rules, 0 if len(best) else patterns.BRIEF_ROWS))
        sections.append(patterns.paths_plot(paths))
    summary = {**patterns.summary(found), **rules.settings, "rules": len(rules)}
    title = "Sequential rules"
    return View(title, findings, sections, summary, rules.settings, rules.notes, rules.trace)
