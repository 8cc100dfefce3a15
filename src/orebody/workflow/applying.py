"""Any saved model, used on a new file."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from orebody._base.errors import OrebodyWarning
from orebody._base.parallel.scale_out import scaled
from orebody._base.reportable import Reportable
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table

SHOWN_ROWS = 200
TABLE_FORMS = ("long", "onehot", "table")


class Digest(NamedTuple):
    """What a report needs of a model's answers, in a form that adds up over parts.

    `counts` has the number of answers, `len`, of each sort; `shown` are the ones to list.
    """

    counts: pl.DataFrame
    shown: pl.DataFrame

    @classmethod
    def of(cls, answers: pl.DataFrame, kind: str, first_row: int = 0) -> Self:
        sorts: list[Any] = ["rank"]
        if kind != "rules":
            rows = pl.int_range(first_row + 1, first_row + 1 + answers.height, eager=True)
            answers, sorts = answers.select(rows.alias("row"), pl.all()), ["reason"]
        if kind == "segmentation":
            sorts = ["cluster", "anomaly", pl.col("note").is_not_null().alias("unseen")]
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
    digest: Digest
    notes: list[str]
    rows: Callable[[bool], Any]


def apply_model(
    model: Any,
    file: Path,
    options: ReadOptions,
    top: int,
    n_jobs: int | None,
    parted: bool = False,
) -> Applied:
    """`parted` says that the file is to be read in parts."""
    if model.saved_kind == "rules":
        if parted:
            return scaled().recommend_parts(model, file, options, top, n_jobs)
        return _recommended(model, file, options, top)
    if parted:
        return scaled().apply_parts(model, scaled().open_parts(file, options, n_jobs))
    source = open_table(file, options)
    answer = model.assign if model.saved_kind == "segmentation" else model.predict
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", OrebodyWarning)
        answers = answer(source, n_jobs=n_jobs)
    notes = [*source.notes, *(str(warning.message) for warning in caught)]
    digest, rows = Digest.of(answers, model.saved_kind), partial(source.with_columns, answers)
    return Applied(model, file.name, source.height, digest, notes, rows)


def read_baskets(file: Path, rules: Any, options: ReadOptions) -> Any:
    """A file with a basket on each line."""
    from orebody.association.baskets.transactions import Transactions

    return Transactions.read(
        file,
        separator=options.separator,
        encoding=options.encoding,
        header=options.header,
        exact_text=not rules.vocabulary.loose,
    )


def _recommended(rules: Any, file: Path, options: ReadOptions, top: int) -> Applied:
    is_table = rules.origin.form in TABLE_FORMS
    data = open_table(file, options) if is_table else read_baskets(file, rules, options)
    baskets = rules.baskets(data)
    answers = rules.recommendations(baskets, top)
    digest, notes = Digest.of(answers, "rules"), list(baskets.notes)
    return Applied(rules, file.name, len(baskets), digest, notes, lambda typed: answers)
