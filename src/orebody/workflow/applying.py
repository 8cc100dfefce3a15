"""Any saved model, used on a new file."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from orebody._base.errors import OrebodyWarning
from orebody._base.reportable import Reportable
from orebody.tables.options import ReadOptions
from orebody.tables.source import Source, open_table


@dataclass(frozen=True)
class Applied(Reportable):
    """A model's answers: one for each row of `source`, or for rules, several for each basket."""

    view_name = "applied"

    model: Any
    file_name: str
    n_inputs: int
    answers: pl.DataFrame
    notes: list[str]
    source: Source | None = None

    def to_polars(self, typed: bool) -> pl.DataFrame:
        return (
            self.answers if self.source is None else self.source.with_columns(self.answers, typed)
        )


def apply_model(
    model: Any, file: Path, options: ReadOptions, top: int, n_jobs: int | None
) -> Applied:
    if model.view_name == "rules":
        return _recommended(model, file, options, top)
    source = open_table(file, options)
    answer = model.assign if model.view_name == "segmentation" else model.predict
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", OrebodyWarning)
        answers = answer(source, n_jobs=n_jobs)
    notes = [*source.notes, *(str(warning.message) for warning in caught)]
    return Applied(model, file.name, source.height, answers, notes, source)


def _recommended(rules: Any, file: Path, options: ReadOptions, top: int) -> Applied:
    from orebody.association.transactions import Transactions

    data: Transactions | Source
    if rules.origin.form in ("long", "onehot", "table"):
        data = open_table(file, options)
    else:
        data = Transactions.read(
            file,
            separator=options.separator,
            encoding=options.encoding,
            header=options.header,
            exact_text=not rules.vocabulary.loose,
        )
    baskets = rules.baskets(data)
    answers = rules.recommendations(baskets, top)
    return Applied(rules, file.name, len(baskets), answers, list(baskets.notes))
