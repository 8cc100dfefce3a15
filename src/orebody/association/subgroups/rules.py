"""One short rule for each class of a labelling, such as the segments of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.parallel.threads import Job
from orebody.association.subgroups.attributes import Attribute, meeting
from orebody.association.subgroups.selection import SubgroupSearch

_SEARCHED_ROWS = 5000  # These fix a precision to within about two points.
_SEARCHED_COLUMNS = 10


class SimpleRule(NamedTuple):
    """`precision` is the share of its rows in the class, and `recall` that of the class in it."""

    conditions: list[str]
    precision: float
    recall: float

    @property
    def text(self) -> str:
        return " and ".join(self.conditions)


def simple_rules(
    attributes: Sequence[Attribute],
    labels: Array,
    n_classes: int,
    max_len: int = 3,
    n_jobs: int | None = None,
) -> list[SimpleRule | None]:
    """For each class, its best subgroup on a sample, measured on every row; None if it has none.

    Only the columns that best tell the class apart on their own are combined.
    """
    rows = generator(0, "rule rows").choice(len(labels), min(len(labels), _SEARCHED_ROWS), False)
    sampled = labels[rows]
    strengths = np.array([_strengths(one.take(rows), sampled, n_classes) for one in attributes])

    def find(label: int, job: Job) -> SimpleRule | None:
        columns = np.argsort(-strengths[:, label], kind="stable")[:_SEARCHED_COLUMNS]
        used = [attributes[at] for at in columns]
        order = np.argsort(sampled != label, kind="stable")
        y = (sampled[order] == label).astype(np.float64)
        if not (conditions := SubgroupSearch(used, rows[order], y, max_len, job).best()):
            return None
        inside, members = meeting(conditions, used), labels == label
        hits, texts = np.count_nonzero(inside & members), [one.text(used) for one in conditions]
        return SimpleRule(texts, hits / np.count_nonzero(inside), hits / np.count_nonzero(members))

    with Job("Describing segments", n_jobs) as job:
        return [find(label, job) if attributes else None for label in range(n_classes)]


def _strengths(attribute: Attribute, labels: Array, n_classes: int) -> Array:
    """For each class, the highest squared correlation with it of a category or a threshold."""
    n_codes, n = len(attribute.labels) + 2, len(labels)
    cells = (labels.astype(np.int64) + 1) * n_codes + attribute.codes + 1
    table = np.bincount(cells, minlength=(n_classes + 1) * n_codes).reshape(-1, n_codes)
    table = table.cumsum(1) if attribute.ordered else table
    sizes, shares = table.sum(0), np.bincount(labels + 1, minlength=n_classes + 1) / n
    excess = table - np.outer(shares, sizes)
    return (excess**2 / np.maximum(sizes * (n - sizes), 1)).max(1)[1:]
