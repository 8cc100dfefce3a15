import itertools

import numpy as np
import pytest

from orebody._base.parallel.threads import Job
from orebody.association.subgroups import selection
from orebody.association.subgroups.attributes import category_attribute, meeting
from orebody.association.subgroups.score import standardise
from tests.naive import subgroups as naive

TARGETS = {
    "flags": lambda rng, lift: rng.random(len(lift)) < 0.05 + 0.3 * lift,
    "ties": lambda rng, lift: rng.poisson(1 + 2 * lift),
    "skewed": lambda rng, lift: rng.lognormal(0.5 * lift, 0.4),
}


def problem(kind, seed):
    """Five columns with missing values, of which one repeats another; the target descends."""
    rng = np.random.default_rng(seed)
    n = [65, 512, 900, 1500][seed % 4]
    codes = rng.choice([-1, 0, 1], (5, n), p=[0.1, 0.5, 0.4])
    codes[4] = codes[0]
    a, b, c, d = codes[:4]
    lift = 1.0 * (a == b) + 2 * ((a == 1) & (c == 0) & (d == 0)) + (d == -1)
    y = TARGETS[kind](rng, lift).astype(float)
    order = np.argsort(-y, kind="stable")
    return [category_attribute(f"c{i}", own[order], "xy") for i, own in enumerate(codes)], y[order]


def rows_of(conditions, attributes):
    return set(np.flatnonzero(meeting(conditions, attributes)).tolist())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", TARGETS)
def test_each_subgroup_is_the_best_that_the_definition_allows(kind, seed, monkeypatch):
    monkeypatch.setattr(selection, "_BATCH", [1, 3, 500][seed % 3])
    (attributes, y), max_len = problem(kind, seed), 1 + seed
    (values, skew), listed = standardise(y), []
    sets = [
        set(np.flatnonzero(a.codes == code).tolist()) for a in attributes for code in (-1, 0, 1)
    ]
    sets = [rows for rows in sets if len(rows) >= 10]
    critical = max(2 * np.log(len(sets)), 6.63)
    with Job("", 2) as job:
        found = list(selection.SubgroupSearch(attributes, np.arange(len(y)), y, max_len, job))
    assert found or len(y) < 100
    for conditions in found:
        best = max(naive.ranking(sets, values, max_len, skew, critical, listed).values())
        own = [rows_of([condition], attributes) for condition in conditions]
        assert naive.score(range(len(own)), own, values, skew, critical, listed) == pytest.approx(
            best
        )
        listed.append(rows_of(conditions, attributes))
    assert not naive.ranking(sets, values, max_len, skew, critical, listed)


def test_threads_and_batches_change_nothing_even_among_ties(monkeypatch):
    codes = np.tile(np.array([*itertools.product([0, 1], repeat=9)]), (200, 1))
    y = (codes.sum(1) >= 6).astype(float)
    order = np.argsort(-y, kind="stable")
    attributes = [category_attribute(f"c{i}", own, "xy") for i, own in enumerate(codes.T)]
    found = []
    for n_jobs, batch in ((1, 500), (3, 500), (3, 2)):
        monkeypatch.setattr(selection, "_BATCH", batch)
        monkeypatch.setattr("orebody.association.subgroups.search._WORTH_THREADS", 0)
        with Job("", n_jobs) as job:
            ranking = selection.SubgroupSearch(attributes, order, y[order], 4, job)
            found.append(list(itertools.islice(ranking, 8)))
    assert len(found[0]) == 8 and found[0] == found[1] == found[2]
