"""The few sentences that head a segmentation."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from orebody._base.text import counted, listed, percent
from orebody.cluster.auto.search import Choice
from orebody.cluster.methods.table import METHODS
from orebody.columns.column_names import names_outcome
from orebody.report.views.segmentation.measures import Total, amounts_of, outcomes_of, whole_percent
from orebody.workflow.segment.alternatives import STABLE, Alternative
from orebody.workflow.segment.describe.traits import differ_only_in_size
from orebody.workflow.segment.result import Segmentation

# Kaufman and Rousseeuw's reading of the mean silhouette.
_SEPARATION = ((0.7, "very distinct"), (0.5, "distinct"), (0.25, "only loosely separated"))
_MOST_OUTCOMES = 3
_USEFUL_SHARE = 0.02


def findings(
    result: Segmentation, silhouette: float | None, alternatives: Sequence[Alternative]
) -> Iterator[str]:
    yield _extent(result)
    totals = outcomes_of(result.portrait)[:_MOST_OUTCOMES] or amounts_of(result.portrait)[:1]
    yield from (_outcome(result, total) for total in totals if result.k > 1)
    choice = result.run.details.get("choice") if result.run else None
    if result.run and result.run.is_unclear:
        yield "The rows form no clear groups, so these segments are one division among many."
    else:
        reason = choice.reason if isinstance(choice, Choice) and choice.clear else ""
        is_noted = any(reason in note for note in result.notes)
        sentences = [*_quality(result, silhouette, alternatives), *[reason] * (not is_noted)]
        if sentences:
            yield " ".join(sentences)
    if alternatives:
        yield from _other_ks(result, alternatives)
    elif result.run and result.run.k_was_chosen:
        nearby = f"{max(2, result.k - 2)}-{result.k + 3}"
        yield f"To compare other numbers of segments, give a range (--k {nearby}) or --report."
    if result.run and result.run.moves is not None:
        moves = result.moves
        n_moved = moves.filter(moves["earlier_name"] != moves["name"])["rows"].sum()
        share = percent(n_moved / result.profiles.sizes[-1])
        yield f"The earlier model would put {share} of these rows in another segment."
    if result.run and (n_odd := result.n_anomalies):
        share = percent(n_odd / result.profiles.sizes[-1])
        yield f"{counted(n_odd, 'row is', 'rows are')} unusual ({share}), and worth a look."


def _extent(result: Segmentation) -> str:
    n_rows, n_placed = result.profiles.sizes[-1], result.profiles.sizes[:-1].sum()
    found = (
        f"fall into {counted(result.k, 'segment')}, found by {METHODS[result.method].title} on "
        f"{counted(len(result.steps.names), 'column')}."
    )
    if n_placed == n_rows:
        return f"The {n_rows:,} rows {found}"
    rest = f"The other {n_rows - n_placed:,} ({percent(1 - n_placed / n_rows)})"
    return f"{n_placed:,} of the {n_rows:,} rows {found} {rest} are noise, in no dense region."


def _outcome(result: Segmentation, total: Total) -> str:
    """Where a rate or an amount is highest, among segments large enough to act on."""
    sizes = result.profiles.sizes / result.profiles.sizes[-1]
    means = np.where(sizes >= min(_USEFUL_SHARE, np.sort(sizes)[-3]), total.means, np.nan)[:-1]
    high = np.nan_to_num(means, nan=-np.inf).argmax()
    low = np.nan_to_num(means, nan=np.inf).argmin()
    holds = (
        f"holds {whole_percent(sizes[high])} of the rows and {whole_percent(total.shares[high])}"
    )
    caveat = ""
    if names_outcome(total.column) and total.column in result.steps.names:
        caveat = (
            f" That is partly circular, as {total.column} helped to shape the segments; "
            f"--describe {shlex.quote(total.column)} keeps it out."
        )
    return (
        f"{'' if total.is_rate else 'The mean of '}{total.title} runs from {total.texts[low]} in "
        f"“{result.names[low]}” to {total.texts[high]} in “{result.names[high]}”, which {holds} "
        f"of {'all such cases' if total.is_rate else 'the total'}.{caveat}"
    )


def _quality(
    result: Segmentation, silhouette: float | None, alternatives: Sequence[Alternative]
) -> Iterator[str]:
    if silhouette is not None and result.method != "shapes":  # A ring has a poor silhouette.
        words = next((w for least, w in _SEPARATION if silhouette > least), "not well separated")
        yield f"The segments are {words}: the mean silhouette is {silhouette:.2f}, where 1 is best."
    for one in alternatives:
        if one.chosen and one.stability is not None:
            verb = "come back" if one.stability >= STABLE else "shift"
            yield f"They {verb} when the rows are resampled (stability {one.stability:.2f})."


def _other_ks(result: Segmentation, alternatives: Sequence[Alternative]) -> Iterator[str]:
    others = [one for one in alternatives if not one.chosen and one.smallest_share >= _USEFUL_SHARE]
    if differ_only_in_size(result.profiles):
        offer = ""
        if finer := [one for one in others if one.k > result.k]:
            best = max(finer, key=lambda one: (min(one.stability or 0, STABLE), -one.k))
            offer = f" For a finer split, take k={best.k} (stability {best.stability:.2f})."
        yield f"The two differ mainly in overall size: one is higher on nearly everything.{offer}"
    elif stable := [one.k for one in others if (one.stability or 0) >= STABLE]:
        yield f"A division into {listed(stable, joiner='or')} segments would be stable."
