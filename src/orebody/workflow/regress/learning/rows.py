"""The rows that a design is fitted to, and where they are in the table."""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.blocks import Block
from orebody.workflow.regress.learning.candidates import Cells, Coded
from orebody.workflow.regress.learning.learn import Learnt, Lone
from orebody.workflow.regress.learning.tallies import complete_rows
from orebody.workflow.regress.terms import DesignMatrix


def table_rows(cells: Cells, first: int, fitted: Array, required: Sequence[int]) -> Array:
    """Where some fitted rows are in the table; -1 for those of other parts."""
    complete = complete_rows(cells, required)
    own, rows = fitted - first, np.full(len(fitted), -1)
    here = (own >= 0) & (own < len(cells.y.values if complete is None else complete))
    rows[here] = cells.first_row + (own[here] if complete is None else complete[own[here]])
    return rows


def without_levels(cells: Cells, levels: Lone) -> Cells:
    """The cells with the target missing in each row that has one of the levels."""
    found = np.any([np.isin(cells.columns[i].values, codes) for i, codes in levels.items()], axis=0)
    return cells._replace(y=Coded.of(np.where(found, np.nan, cells.y.values)))


def fitted_rows(cells: Cells, first_row: int, learnt: Learnt) -> Block:
    """The rows to fit, the target not yet transformed; `first_row` counts those before them."""
    complete = complete_rows(cells, learnt.required)
    rows, coded = slice(None) if complete is None else complete, {}
    for position, column in zip(learnt.used, learnt.design.inputs, strict=True):
        values = cells.columns[position].values[rows]
        if column.levels:
            values = learnt.renumberings[column.name][values]
        coded[column.name] = values - column.origin if column.origin else values
    y = cells.y.values[rows]
    y = y if learnt.event is None else (y == learnt.event).astype(np.float64)
    weights = None if cells.weights is None else cells.weights[rows] / learnt.weight_unit
    return Block(DesignMatrix(learnt.design.terms, coded), y[:, None], weights, first_row)
