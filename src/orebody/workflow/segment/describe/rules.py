"""A simple rule that picks out each segment, for people and systems that have no model."""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.association.subgroups.attributes import (
    Attribute,
    category_attribute,
    numeric_attribute,
)
from orebody.association.subgroups.rules import simple_rules
from orebody.columns.encoding import OTHER_LEVEL
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.prepare.features import Cells, NumericFeature

RULES = {"rule": pl.String, "precision": pl.Float64, "recall": pl.Float64}

_SAMPLE_ROWS = 20_000
_MOST_COLUMNS = 30
_LEAST_ROWS = 10  # A rule for fewer would point at people.


def _attribute(feature: NumericFeature, values: Array) -> Attribute:
    if feature.levels:
        codes = np.nan_to_num(values).astype(np.int16) - 1
        return Attribute(feature.name, codes, feature.levels[1:], ordered=True)
    column = pl.Series(feature.name, feature.as_given(values), nan_to_null=True)
    return numeric_attribute(
        column.floor().cast(pl.Int32).cast(pl.Date) if feature.is_date else column
    )


def _column_then_lower(condition: str) -> str:
    return condition.replace(" >= ", " 0").replace(" < ", " 1")


def segment_rules(
    profiles: Profiles, cells: Cells, labels: Array, n_jobs: int | None
) -> pl.DataFrame:
    """A row for each segment, which is null where no rule was found."""
    steps, rows = profiles.steps, np.arange(0, cells.n_rows, 1 + (cells.n_rows - 1) // _SAMPLE_ROWS)
    cells, n_numeric = cells.take(rows), len(steps.numeric)
    attributes = []
    for j in np.sort(np.argsort(-profiles.marks.max(1), kind="stable")[:_MOST_COLUMNS]):
        if j < n_numeric:
            attributes.append(_attribute(steps.numeric[j], cells.numbers[j]))
        else:
            category, codes = steps.categories[j - n_numeric], cells.codes[j - n_numeric]
            attributes.append(category_attribute(category.name, codes, category.levels))
    found = simple_rules(attributes, labels[rows], profiles.k, n_jobs=n_jobs) if attributes else []
    lines: list[tuple[object, ...]] = [(None, None, None)] * profiles.k
    for cluster, rule in enumerate(found):
        if rule and profiles.sizes[cluster] >= _LEAST_ROWS and OTHER_LEVEL not in rule.text:
            text = " and ".join(sorted(rule.conditions, key=_column_then_lower))
            lines[cluster] = text, rule.precision, rule.recall
    return pl.DataFrame(lines, RULES, orient="row")
