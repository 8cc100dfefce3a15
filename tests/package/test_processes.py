"""Jobs on lists and arrays give the same answers from several threads, and after a fork."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import orebody as ob

CODES = np.random.default_rng(0).integers(30, size=(5000, 6)).tolist()
ROWS = np.random.default_rng(0).normal(size=(30_000, 6))
SPELLINGS = {
    "text": "item {}".format,
    "small": int,
    "large": lambda code: code * 10**12 - 7,
    "mixed": lambda code: code if code % 2 else f"item {code}",
}


def patterns(spelling):
    baskets = [[SPELLINGS[spelling](code) for code in basket] for basket in CODES]
    sets = ob.frequent_itemsets(baskets, min_support=0.01)
    rules = ob.association_rules(sets, min_confidence=0.2)
    sequences = ob.frequent_sequences(baskets, min_support=0.02)
    frames = [found.to_polars().rows() for found in (sets, rules, sequences)]
    return sets.to_dict(), sequences.to_dict(), frames, rules.recommend(baskets[0][:1])


def fits():
    line = ob.LinearRegression().fit(ROWS[:, 1:], ROWS[:, 0])
    clusterers = ob.KMeans(5), ob.GaussianMixture(3, max_iter=3), ob.DBSCAN(0.6)
    return line.coef_.tolist(), [model.fit(ROWS).labels_.tolist() for model in clusterers]


def everything(_=None):
    return [patterns(spelling) for spelling in SPELLINGS], fits()


@pytest.fixture(scope="module")
def expected():
    return everything()


def test_several_threads_at_once(expected):
    with ThreadPoolExecutor(3) as callers:
        assert all(found == expected for found in callers.map(everything, range(3)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork(expected):
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(everything).get(120) == expected
