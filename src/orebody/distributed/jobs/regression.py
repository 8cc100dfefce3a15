"""Least squares on rows in parts. Each pass sends back one square summary for each part."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.trace import Trace
from orebody.distributed.data.arrays import Matrix, MatrixPart
from orebody.distributed.data.table import open_parts
from orebody.regression import scoring
from orebody.regression.blocks import Block
from orebody.regression.linear_model import LinearModel, fit_blocks
from orebody.workflow.regress.inputs import (
    MOST_SPELLINGS,
    Cells,
    Choices,
    find_candidates,
    read_part,
)
from orebody.workflow.regress.learning import fitted_block, learn_design, table_rows
from orebody.workflow.regress.regress import fit_design
from orebody.workflow.regress.result import Record, Regression


def regress_parts(
    data: Any, choices: Choices, level: float, explain: bool, n_jobs: int | None
) -> Regression:
    """`regress` for a table in parts."""
    table = open_parts(data, n_jobs=n_jobs)
    categories = partial(table.categories, exact_text=choices.exact_text, most=MOST_SPELLINGS)
    found = find_candidates(table.outline, choices, categories, n_jobs)
    starts = table.starts[:-1].tolist()
    cells = table.parts.map_each(read_part, starts, found.target, found.inputs).keep()
    learnt = learn_design(cells, table.outline, found, choices)

    firsts = np.cumsum([0, *learnt.heights])
    blocks = cells.map_each(fitted_block, firsts[:-1].tolist(), learnt._replace(heights=[]))
    record = Record(table.height, learnt.left_out, learnt.notes, vars(choices), level)
    filled = np.flatnonzero(learnt.heights).tolist()
    result = fit_design(blocks.only(filled), learnt.design, record, explain)

    fitted = result.influence.strongest["row"]
    numbers = np.searchsorted(firsts, fitted, side="right") - 1
    own = cells.only(numbers.tolist()).map_each(_table_row, fitted - firsts[numbers], learnt.used)
    rows: Array = np.array(own.gather(), np.int64)
    result.place_rows(rows, table.places(rows))
    return result


def _table_row(cells: Cells, position: int, used: Sequence[int]) -> int:
    return int(table_rows(cells, used, np.array(position)))


def fit_linear(estimator: Any, X: Any, y: Any, weights: Any, trace: Trace | None) -> LinearModel:
    """`LinearRegression.fit` for rows in parts. Most fits take one pass, so nothing is kept."""
    if y is None:
        raise InputError("LinearRegression requires y to be passed, but the target y is None.")
    matrix = estimator._fit_matrix(X, y=y, sample_weight=weights)
    blocks = matrix.parts.map(_block)
    return fit_blocks(blocks, matrix.shape[1] + 1, bool(estimator.fit_intercept), trace)


def _block(rows: MatrixPart) -> Block:
    return Block(rows.x, rows.beside["y"], rows.weights(), rows.first_row)


def r_squared(estimator: Any, X: Any, y: Any, weights: Any) -> float:
    """`LinearRegression.score` for rows in parts, of which only four sums come back."""
    matrix = Matrix(X, Job("Scoring", estimator.n_jobs), y=y, sample_weight=weights)
    estimator.predict(matrix.example_row())
    return scoring.r_squared(matrix.parts.collect(_scatter, estimator._lean_copy()))


def _scatter(rows: MatrixPart, estimator: Any) -> scoring.Scatter:
    block = _block(rows)
    predicted = estimator.predict(rows.finite()).reshape(len(block.y), -1)
    return scoring.summarise_scatter(block._replace(x=predicted))
