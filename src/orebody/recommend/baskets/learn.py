"""From baskets to a `BasketModel`, with its weights chosen on held-out baskets."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.patterns.grouping import offsets_of, owners, places
from orebody.patterns.parts.lists import Lists
from orebody.recommend.baskets.model import TREND_RATES, BasketModel
from orebody.recommend.baskets.neighbours import cross_products, find_neighbourhoods, ridge_weights
from orebody.recommend.holdout import each_part, held_out, latest
from orebody.recommend.model import Cases, Evaluation, choose_weights
from orebody.recommend.ranking import usual_weights
from orebody.recommend.shortlist import Cues, Links, shortlist

_SAMPLE_ENTRIES = 10_000_000  # Neighbours and trends come from the latest baskets, up to this.
_MOST_CASES = 10_000
_LIST_LENGTH = 10

# Set on seven shops' baskets. The second stage rescales the weights, so others do as well.
_PENALTY, _DROPOUT = 30, 0.45


def learn_baskets(
    parts: Partitions[Lists], groups: Array, rng: np.random.Generator, n_jobs: int | None
) -> tuple[BasketModel, Evaluation]:
    """`groups` has a number for each item; a basket is offered no second item of a group."""
    sample = latest(parts.map(_in_order_of_appearance), _SAMPLE_ENTRIES)
    several = np.flatnonzero(np.diff(sample.offsets) > 1)
    held, last = held_out(len(several), _MOST_CASES, rng)
    rest = sample.picked(np.delete(np.arange(sample.size), several[held]))
    trained = _fit(sample.picked(several[~held]), [rest], groups, n_jobs)

    cases, baskets = _hide_items(sample.picked(several[held]), last[held], rng)
    n = max(1, min(_LIST_LENGTH, len(groups) // 4))  # A list of most items would always hit.
    rivals = {"best-sellers": _best_sellers(trained, baskets, n)}
    weights, trial = choose_weights(trained, cases, rivals, n, n_jobs)
    model = _fit(sample.picked(several), each_part(parts), groups, n_jobs)
    return replace(model, weights=weights), trial


def _in_order_of_appearance(part: Lists) -> Lists:
    order = None if part.firsts is None else pl.DataFrame({"first": part.firsts})
    return Lists(part.offsets, part.codes, ids=order, owners=part.owners)


def _fit(sample: Lists, parts: Iterable[Lists], groups: Array, n_jobs: int | None) -> BasketModel:
    """The weights of pairs come from all of `parts`. `sample` has the latest with two items."""
    n_items = len(groups)
    totals = cross_products(parts, find_neighbourhoods(sample, n_items, n_jobs), n_jobs)
    penalty = min(_PENALTY, (1 + totals.n_baskets) / _PENALTY)  # Let a small example speak.
    coefficients = ridge_weights(totals, penalty, _DROPOUT, n_jobs).ravel()
    cells = np.flatnonzero(coefficients)
    cues, targets = totals.members.ravel()[cells], cells // totals.members.shape[1]
    prior, traits = _describe_items(sample, totals.counts)
    links, kept = Links.strongest(cues, n_items, targets, coefficients[cells], prior)
    together = totals.together.ravel()[cells[kept]]
    weights = usual_weights(BasketModel.features)
    return BasketModel(links, weights, traits, groups, together, totals.counts, totals.n_baskets)


def _describe_items(sample: Lists, counts: Array) -> tuple[Array, Array]:
    """Each item's chance of being drawn from a random basket, and its `BasketModel.traits`."""
    sizes, n_items = np.diff(sample.offsets), len(counts)

    def draws(weights: Array | float) -> Array:
        return np.bincount(sample.codes, (weights / sizes).repeat(sizes), n_items)

    overall = draws(1.0)
    prior = overall + 0.1 + counts / max(1, counts.sum())  # Items bought alone are ordered too.
    prior /= prior.sum()
    traits = [(np.bincount(sample.codes, minlength=n_items) + 1) / (overall + 1 / 5)]
    for rate in TREND_RATES:
        recent = draws(np.exp(np.linspace(-rate, 0, sample.size)))
        traits.append((recent + 1) / (prior * recent.sum() + 1))
    return prior, np.log(traits).astype(np.float32)


def _hide_items(held: Lists, is_last: Array, rng: np.random.Generator) -> tuple[Cases, Lists]:
    """Cases that each lack one item of a basket. Where baskets are few, each gives several."""
    baskets, per_basket = owners(held.offsets), max(1, _MOST_CASES // max(1, held.size))
    shuffled = np.argsort(baskets + rng.random(len(baskets)))
    hidden = shuffled[places(held.offsets) < per_basket]
    sources = baskets[hidden]
    whole = held.picked(sources)
    rest = np.delete(whole.codes, whole.offsets[:-1] + hidden - held.offsets[sources])
    queries = Lists(offsets_of(np.diff(whole.offsets) - 1), rest)
    cases = Cases(
        lambda block: (queries.picked(block), is_last[sources[block]]),
        np.arange(len(hidden)) << 32 | held.codes[hidden],
        sources,
        1 / np.bincount(sources)[sources],
    )
    return cases, queries


def _best_sellers(model: BasketModel, baskets: Lists, n: int) -> Array:
    """The `n` items in the most baskets, of those that each basket may be offered."""
    none, counts = np.empty(0, np.int32), model.counts + 1
    links = Links.strongest(none, len(counts), none, none, counts / counts.sum())[0]
    return shortlist(links, Cues.of_items(baskets), n, groups=model.groups).items
