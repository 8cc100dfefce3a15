"""What to show about sequential rules."""

from typing import cast

from orebody._base.text import counted
from orebody.report.view import Plot, Table, View
from orebody.report.views import sequences
from orebody.sequential.result import FrequentSequences
from orebody.sequential.rules import SequenceRules


def view(rules: SequenceRules, example_rows: bool = False) -> View:
    found = cast(FrequentSequences, rules.source)
    findings = [
        f"{sequences.scope(found)} They give {counted(len(rules), 'rule')}.",
        *sequences.rule_findings(rules),
    ]
    sections: list[Table | Plot] = []
    if len(rules):
        paths = found.select(found.n_elements > 1).select(slice(sequences.MOST_CONSIDERED))
        sections = [sequences.rules_table(rules, sequences.BRIEF_ROWS), sequences.paths_plot(paths)]
    summary = {**sequences.summary(found), **rules.settings, "rules": len(rules)}
    title = "Sequential rules"
    return View(title, findings, sections, summary, rules.settings, rules.notes, rules.trace)
