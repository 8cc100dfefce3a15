"""HDBSCAN's condensed tree, on its own."""

from orebody._base.display.view import View
from orebody.cluster.hdbscan.condense import CondensedTree
from orebody.report.plots.condensed_tree import condensed_tree_plot


def view(tree: CondensedTree, example_rows: bool = False) -> View:
    return View("HDBSCAN's condensed tree", [], [condensed_tree_plot(tree)])
