"""Recommenders. An answer is the hit rate on later data, which ours must equal or beat."""

import functools
import gzip
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import orebody as ob
from benchmarks.harness import Benchmark, Tool
from benchmarks.inputs import public_file

Split = tuple[ob.Transactions, list[list[int]], list[int]]


def _lists(name: str) -> list[list[int]]:
    with gzip.open(public_file(f"scoreboard/{name}.txt.gz"), "rt") as file:
        return [[int(word) for word in line.split()] for line in file]


def _split(name: str) -> Split:
    """Four fifths of the baskets; and the later ones, each with an item taken out."""
    baskets, rng = _lists(f"baskets/{name}"), np.random.default_rng(0)
    known = len(baskets) * 4 // 5
    later = [rng.permutation(basket).tolist() for basket in baskets[known:] if len(basket) > 1]
    return (
        ob.Transactions.from_lists(baskets[:known]),
        [b[1:] for b in later],
        [b[0] for b in later],
    )


def _our_hit_rate(model: ob.Recommender, split: Split) -> float:
    known = set(model.vocabulary.items)
    offers = model.recommend([[x for x in basket if x in known] for basket in split[1]], n=10)
    return (offers["item"].to_numpy() == np.take(split[2], offers["id"])).sum() / len(split[2])


def _ease(split: Split) -> Any:
    """Steck (2019), with a penalty of 200."""
    x = csr_array((np.ones(len(split[0].codes)), split[0].codes, split[0].offsets))
    inverse = np.linalg.inv((x.T @ x).toarray() + 200 * np.eye(x.shape[1]))
    return inverse / -inverse.diagonal()


def _ease_hit_rate(weights: Any, split: Split) -> float:
    code_of, hits = {item: code for code, item in enumerate(split[0].items)}, 0
    for basket, hidden in zip(*split[1:], strict=True):
        codes = [code_of[item] for item in basket if item in code_of]
        scores = weights[codes].sum(axis=0)
        scores[codes] = -np.inf
        hits += hidden in code_of and (scores >= scores[code_of[hidden]]).sum() <= 10
    return hits / len(split[2])


def _against_ease(name: str, target: float | None) -> Benchmark:
    return Benchmark(
        f"Recommender, learning and choosing: {name}",
        functools.partial(_split, name),
        Tool("orebody", lambda split: ob.recommender(split[0]), _our_hit_rate),
        [Tool("EASE by NumPy's inverse", _ease, _ease_hit_rate)],
        lambda ours, theirs: ours >= theirs,
        target,
    )


def _large_shop() -> ob.Transactions:
    """Baskets of ten items on average: half from one aisle of 100, and half by Zipf's law."""
    rng, n_items = np.random.default_rng(0), 100_000
    sizes = rng.geometric(0.1, 1_000_000)
    aisles = rng.integers(n_items // 100, size=len(sizes)).repeat(sizes)
    common, near = n_items ** rng.random(len(aisles)) - 1, rng.random(len(aisles)) ** 2 * 100
    codes = np.where(rng.random(len(aisles)) < 0.5, common, 100 * aisles + near).astype(int)
    cells = np.ones(len(codes), bool), codes, np.append(0, sizes.cumsum())
    return ob.Transactions.from_onehot(csr_array(cells, (len(sizes), n_items)))


def _alone(name: str, data: Any, run: Any = ob.recommender) -> Benchmark:
    return Benchmark(name, data, Tool("orebody", run, lambda *_: 0))


def _text() -> ob.Sequences:
    return ob.Sequences.from_lists(_lists("events/leviathan"))


def _fitted(data: Any) -> tuple[ob.Recommender, Any]:
    return ob.recommender(data), data


JOBS = [
    _against_ease("online-retail", target=2),
    _alone("Recommender, learning and choosing: 1M baskets of 100k items", _large_shop),
    _alone("Next event, learning and choosing: leviathan", _text),
    _alone(
        "Ten offers for every basket: online-retail",
        lambda: _fitted(_split("online-retail")[0]),
        lambda fitted: fitted[0].recommend(fitted[1], n=10),
    ),
]
