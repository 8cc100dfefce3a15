"""Any saved model, used on a new file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError
from orebody._base.files import input_files
from orebody._base.text import counted
from orebody.distributed.data.inputs import InputTable, in_parts, map_rows
from orebody.distributed.data.rows import PartitionedRows
from orebody.distributed.data.table import open_parts
from orebody.distributed.runtime.lazy import LazyPartitions
from orebody.tables.notes import Note
from orebody.tables.options import ReadOptions, WriteOptions
from orebody.tables.source import Source, open_table
from orebody.workflow.check.result import Check

SHOWN_ROWS = 200


class AnswerSummary(NamedTuple):
    """What a report needs of a model's answers, in a form that adds up over parts.

    `counts` has the number of answers, `len`, of each sort; `shown` are the ones to list.
    """

    counts: pl.DataFrame
    shown: pl.DataFrame

    @classmethod
    def of(cls, answers: pl.DataFrame, first_row: int, kind: str) -> Self:
        sorts: list[Any] = ["rank"]
        if kind != "rules":
            rows = pl.int_range(first_row + 1, first_row + 1 + answers.height, eager=True)
            answers = answers.select(rows.alias("row"), pl.all())
        if kind == "regression":
            sorts = ["reason", pl.col("prediction").is_not_null().alias("answered")]
        if kind == "segmentation":
            sorts = ["cluster", "anomaly", "note"]
        counts = answers.group_by(sorts).len().cast({"len": pl.Int64})
        return cls(counts, _listed(answers, kind))

    @classmethod
    def merge(cls, digests: Sequence[Self], kind: str) -> Self:
        counts, shown = (pl.concat(frames) for frames in zip(*digests, strict=True))
        return cls(counts.group_by(pl.exclude("len")).sum(), _listed(shown, kind))

    def count(self, *conditions: Any) -> int:
        return int(self.counts.filter(*conditions or [pl.lit(True)])["len"].sum())


def _listed(answers: pl.DataFrame, kind: str) -> pl.DataFrame:
    if kind == "segmentation":
        answers = answers.filter("anomaly").sort("distance", descending=True, maintain_order=True)
    return answers.head(SHOWN_ROWS)


@dataclass(frozen=True)
class Applied(Reportable):
    """A model's answers: one for each input row, or for rules, several for each basket.

    `rows(typed)` gives them all, after the input's own cells where there is one for each row.
    """

    view_name = "applied"

    model: Any
    file_name: str
    n_inputs: int
    digest: AnswerSummary
    notes: list[str]
    rows: Callable[[bool], Any]
    write_options: WriteOptions | None = None
    score: dict[str, float] | None = None  # A regression's, if the file holds the target.
    check: Check | None = None


def apply_model(model: Any, table: InputTable, n_jobs: int | None) -> Applied:
    """A segmentation's or a regression's answer for each row, and its check of the table."""
    model.require_filled(table)
    kind, answer = model.saved_kind, partial(model.without_rows().answers, n_jobs=n_jobs)
    answers = table.parts.map(answer)  # In parts, each use works them out afresh.

    def rows(typed: bool) -> Any:
        if in_parts(table):
            return map_rows(table, partial(_with_answers, answer))
        return table.outline.with_columns(answers.gather()[0], typed)

    digests = answers.map_each(AnswerSummary.of, table.starts[:-1].tolist(), kind).gather()
    digest, sizes = AnswerSummary.merge(digests, kind), None
    if kind == "segmentation":
        sizes = np.array([digest.count(pl.col("cluster") == c) for c in range(-1, model.k)])
    check = model.check_table(table, sizes, n_jobs)
    notes = [*check.notes, *(_unseen_notes(digest) if kind == "segmentation" else ())]
    score = None
    if kind == "regression" and table.outline.find(model.target):
        try:
            score = model.score_table(table, n_jobs)
        except InputError:  # A column that is still to be filled in must not cost the answers.
            notes.append(f"{model.target!r} has no usable values here, so nothing was scored.")
    written = table.outline.write_options
    return Applied(model, table.name, table.height, digest, notes, rows, written, score, check)


def _unseen_notes(digest: AnswerSummary) -> list[str]:
    remarks = digest.counts.drop_nulls("note").group_by("note").agg(pl.sum("len"))
    commonest = remarks.sort(-pl.col("len"), "note").head(2).rows()
    held = counted(int(remarks["len"].sum()), "row holds", "rows hold")
    note = Note(f"{held} a value that the model does not know; `note` names each.")
    return [note.quoting(*([remark] for remark, _ in commonest))] if commonest else []


def _with_answers(answer: Callable[[Source], pl.DataFrame], part: Source) -> pl.DataFrame:
    return part.with_columns(answer(part))


def apply_offers(
    model: Any, file: Path, options: ReadOptions, top: int, n_jobs: int | None, parted: bool
) -> Applied:
    """Up to `top` offers, by rules or by a recommender, for each basket or history."""
    from orebody.association.baskets.files.read import read_basket_files
    from orebody.association.baskets.transactions import Transactions

    data: Any
    if model.origin is None:  # Sequences that came from no table are read from an SPMF file.
        data = file
    elif getattr(model.origin, "form", None) == "lists":
        exact = not model.vocabulary.loose
        data = Transactions.from_parts(*read_basket_files(file, options, exact, parted=parted))
    else:
        data = open_parts(file, options, n_jobs) if parted else open_table(file, options)
    (lists, notes), model = model.read(data), replace(model, n_jobs=n_jobs)
    frames = lists.parts.map_each(model.offers_to, lists.starts[:-1].tolist(), top).keep()
    digest = AnswerSummary.merge(frames.collect(AnswerSummary.of, 0, "rules"), "rules")
    written = getattr(data, "write_options", None) or WriteOptions(input_files(file))
    if isinstance(frames, LazyPartitions):
        rows: Any = PartitionedRows(frames, frames.collect(len), digest.shown, written)
    else:
        (rows,) = frames.gather()
    return Applied(model, file.name, lists.n_lists, digest, notes, lambda _: rows, written)
