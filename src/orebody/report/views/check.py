"""How a new table differs from the fitted one."""

from orebody._base.display.view import Column, Table, View
from orebody.workflow.check.compare import Problem
from orebody.workflow.check.result import Check


def view(result: Check, example_rows: bool = False) -> View:
    # The error for an unreadable column quotes a cell.
    rows = [
        one._replace(detail="A cell is not of the fitted type.")
        if one.problem == "unreadable" and not example_rows
        else one
        for one in result.problems
    ]
    problems = Table("Problems", [*map(Column, Problem._fields)], rows)
    summary = {"ok": result.ok, "problems": [row._asdict() for row in rows]}
    return View("A check of new rows", [result.verdict], [problems], summary, notes=result.notes)
