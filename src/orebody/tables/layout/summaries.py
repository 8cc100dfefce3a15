"""Rows that summarise other rows: totals, subtotals, averages and the like.

Arithmetic decides, so a label may be in any language or absent. A known word only lowers the
evidence needed, and a row that has one but does not add up, such as the brand Total, is data.
`runs` are arrays of runs by figures by columns, from a table's digest.
"""

import re
import warnings
from collections import Counter

import numpy as np

from orebody._base.arrays import Array
from orebody.tables.layout.digest import (
    AVERAGE,
    EDGE,
    HIGH,
    LOW,
    STATISTICS,
    SUM,
    TERMS,
    TOTAL,
    Digest,
    says,
    sum_chain,
)

_MOST_RUNS, _MOST_MISSES = 100, 50  # These bound the time.
_FEWEST_TERMS = 4  # With no label: 10, 20, 30 is no sum.
_ODDS = 1e6  # Against a chance match, if there is no label; with one, its square root.


def find_summaries(table: Digest) -> list[int]:
    """The positions of a table's summary rows."""
    found, sizes = set(table.certain), table.sizes
    if table.figures and len(sizes) > 1:
        runs, starts = np.stack(list(table.figures.values()), -1), np.cumsum(sizes) - sizes
        last, run_of = len(sizes) - 1, {row: run for run, row in enumerate(starts.tolist())}
        labels = {run_of[row]: label for row, label in table.labels.items()}
        with warnings.catch_warnings(action="ignore"):  # Of empty columns.
            known = {run_of[row] for row in found} | (
                _subtotals(runs, sizes) or {last - r for r in _subtotals(runs[::-1], sizes[::-1])}
            )
            for _ in "down", "up":
                known = {last - run for run in _walk(runs, labels, known)}
                runs, labels = runs[::-1], {last - run: label for run, label in labels.items()}
            strangers = [run_of[row] for row in table.strangers]
            known |= _summaries_of_the_rest(runs, sizes, labels, strangers, known)
        found = set(starts[list(known)].tolist())
    # Where most rows of one label are data, the others fitted by chance.
    votes = Counter[str]()
    for row, label in table.labels.items():
        votes[label] += 1 if row in found else -1
    return sorted(row for row in found if row not in table.labels or votes[table.labels[row]] > 0)


def _last_places(values: Array) -> Array:
    """The unit of each value's last decimal: 0.01 for 2.25."""
    steps = values[..., None] * 10.0 ** np.arange(6)
    return 10.0 ** -(np.abs(steps - steps.round()) > 1e-6).sum(-1)


def _odds(values: Array) -> float:
    """Roughly, against sums of other numbers coming to just these."""
    return float(np.fmax(np.abs(values) / _last_places(values), 1).prod())


def _statistics(runs: Array) -> dict[str, Array]:
    """Of all the rows of these runs. The median is exact only if each run is one row."""
    total, _, count, squares = np.nansum(runs[:, :LOW], 0)
    variance = (squares - total**2 / count) / (count - 1)
    return {
        "sum": total,
        "mean": total / count,
        "median": np.nanmedian(runs[:, LOW], 0),
        "min": np.nanmin(runs[:, LOW], 0),
        "max": np.nanmax(runs[:, HIGH], 0),
        "count": count,
        "sd": np.sqrt(variance),
        "variance": variance,
    }


def _subtotals(runs: Array, sizes: Array) -> set[int]:
    """Rows all down the table whose numbers each sum the rows since the one before."""
    for start in 0, 1:  # A grand total may come before the first group.
        chain = sum_chain(runs[:, SUM], start, len(runs), sizes == 1)
        if len(chain) > 1 and sizes[: chain[-1] + 1].sum() >= max(3 * len(chain), sizes.sum() / 2):
            different = np.unique(np.nan_to_num(runs[chain, SUM]), axis=0)  # 1, 2, 3, 1, 2, 3.
            if _odds(different) >= _ODDS:
                return set(chain)
    return set()


def _walk(runs: Array, labels: dict[int, str], known: set[int]) -> set[int]:
    """The `known` rows, and the labelled or last rows that summarise the rows right above them."""
    found, n, repeats = set(known), len(runs), Counter(labels.values())
    data, start, misses = runs.copy(), 0, 0
    after_found = group_start = 0
    data[list(known)] = np.nan
    footer = next((row for row in range(n, 0, -1) if row - 1 not in labels), 0)
    marks = [np.zeros_like(runs[0, : TERMS + 1])]  # The sums and terms up to each start.
    for row in sorted({*labels, *known, *range(max(0, n - 3), n)}):
        if misses > _MOST_MISSES + len(found) and row < n - EDGE:
            continue
        values, label = runs[row, SUM], labels.get(row, "")
        above = marks[-1] + np.nansum(data[start:row, : TERMS + 1], 0)
        group_start = after_found if after_found < row else group_start
        is_placed = row + 1 >= footer or row - 1 in found or repeats[label] > 1
        groups = [data[group_start:row], data[:row]] * (is_placed or row >= n - EDGE or bool(label))
        stretches = above - np.array([marks[0], *marks[-_MOST_RUNS:]] if label else marks[:1])
        is_closing = row >= footer >= EDGE and repeats[label] == 1
        is_series = repeats[label] < EDGE and _doubles(runs[: row + 1, SUM])
        if (
            row in known
            or (_is_sum(values, stretches, label) and not is_series)
            or any(_is_statistic(values, group, label, is_placed) for group in groups)
            or (is_closing and _is_roughly_summary(values, data[:footer], runs[footer:], label))
        ):
            found.add(row)
            data[row], after_found = np.nan, row + 1
        else:
            misses += 1
            above += np.nan_to_num(runs[row, : TERMS + 1])
        start = row + 1
        marks.append(above)
    return found


def _summaries_of_the_rest(
    runs: Array, sizes: Array, labels: dict[int, str], strangers: list[int], known: set[int]
) -> set[int]:
    """Rows that summarise all the others from among them, as World does in a list of countries."""
    others, found = np.setdiff1d(np.arange(len(runs)), list(known)), set()
    if len(rows := others[sizes[others] == 1]) < EDGE:
        return set()
    largest = int(rows[np.nan_to_num(runs[rows, SUM, -1]).argmax()])
    suspects = {*[row for row in labels if row not in known][:EDGE], *strangers} - known
    for row in {largest, *suspects}:
        values, rest, label = runs[row, SUM], runs[others[others != row]], labels.get(row, "")
        is_telling = _odds(values) >= _ODDS and not _doubles(runs[: row + 1, SUM])
        is_total = is_telling and _is_sum(values, np.nansum(rest, 0)[None], "")
        if is_total or (row in suspects and _is_statistic(values, rest, label, is_placed=False)):
            found.add(row)
    return found


def _is_sum(values: Array, runs: Array, label: str) -> bool:
    """Whether values total one of the runs."""
    sums, terms, places = runs[:, SUM], runs[:, TERMS], _last_places(values)
    slack = np.fmin(places * (terms + 1) / 2, np.abs(values) / 1000)  # Each term was rounded.
    agree = (np.abs(sums - values) <= slack * (terms > 1)) & (values != 0)
    rest = np.isnan(values) | (np.abs(sums / terms.clip(1) - values) <= places / 2)
    is_whole = (agree | rest).all(1)
    if says(f"{TOTAL}|all|overall", label):
        return bool((agree & ((terms > 1) | is_whole[:, None])).any())
    return bool((is_whole & (agree & (terms >= _FEWEST_TERMS)).any(1)).any())


def _doubles(rows: Array) -> bool:
    """Whether the last rows go like 4, 8, 16, where each is about the sum of all before it."""
    return len(rows) > _FEWEST_TERMS and np.allclose(rows[-2:], 2 * rows[-3:-1])


def _is_statistic(values: Array, runs: Array, label: str, is_placed: bool) -> bool:
    """Whether values are the statistic of `runs` that the label names; by default, means."""
    if not len(runs):
        return False
    name = next((name for name, words in STATISTICS.items() if says(words, label)), "mean")
    of_runs, places = _statistics(runs), _last_places(values)
    low, high = of_runs["min"], of_runs["max"]
    telling = ~np.isnan(values) & (high > low)
    agree = (np.abs(of_runs[name] - values) <= places * 0.501)[telling]
    if label and is_placed:
        return 2 * agree.sum() > len(agree)
    # An even series has its mean in the middle, and so has an experiment's centre point.
    odds = ((high - low) / places)[telling & ~np.isclose(2 * values, low + high)].prod()
    is_name = name in ("min", "max")  # Max may tie for the top.
    return bool(agree.all() and not is_name and odds >= _ODDS ** (0.5 if label else 1))


def _is_roughly_summary(values: Array, runs: Array, footer: Array, label: str) -> bool:
    """Whether a closing row is too like its label for data.

    It may be a weighted mean, a total of some rows, or a formula that was never calculated.
    """
    of_runs = _statistics(runs)
    if says(TOTAL, label):
        is_large = values > 2 * np.fmax(of_runs["max"], -of_runs["min"])
        is_void = not np.nan_to_num(values).any() and re.fullmatch(TOTAL, label.strip(), re.I)
        return bool(
            is_void or (is_large & (2 * np.nansum(footer[:, SUM], 0) > of_runs["sum"])).any()
        )
    distance = np.nanmax(np.abs(values - of_runs["mean"]) / of_runs["sd"])
    # No median is further than one standard deviation from the mean.
    return bool(distance < (1 if says("median", label) else 0.5 * says(AVERAGE, label)))
