"""What the models of baskets and of events have in common: how they are chosen, and used."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.threads import Job
from orebody.patterns.parts.lists import Lists
from orebody.recommend.ranking import fit_weights, reranked
from orebody.recommend.shortlist import Links, Shortlist

_BLOCK_CELLS = 1 << 16  # Candidates in a block of queries, whose features then stay in cache.


class Recommendations(NamedTuple):
    """An entry for each item offered."""

    queries: Array
    ranks: Array  # From 1.
    items: Array
    scores: Array
    reason_counts: Array  # How many of `reasons` belong to each.
    reasons: Array  # Items of the query.


class Pairs(NamedTuple):
    """Each item with those that go with it or follow it, the closest first."""

    items: Array
    others: Array
    counts: Array
    confidences: Array
    lifts: Array


class OfferModel(ABC):
    """Links from cues to items, and the `weights` of the features that rank the candidates."""

    features: ClassVar[dict[str, float]]  # Each with its usual weight.
    width: ClassVar[int]  # How many candidates are ranked by their features.
    saved: ClassVar[tuple[str, ...]]  # The fields that `state` holds, beside the links.

    links: Links
    weights: Array

    @abstractmethod
    def queries(self, lists: Lists) -> Any:
        """New baskets or histories, as `candidates` takes them."""

    @abstractmethod
    def candidates(self, queries: Any, width: int) -> tuple[Shortlist, Array]:
        """The shortlist, and the `features` of its first `self.width` candidates."""

    @abstractmethod
    def offers(self, lists: Lists, n: int) -> Recommendations:
        """The best `n` items for each of some baskets or histories."""

    @property
    @abstractmethod
    def pairs(self) -> Pairs: ...

    def state(self) -> dict[str, Any]:
        return {"links": self.links.state(), **{name: getattr(self, name) for name in self.saved}}

    def ranked(self, queries: Any, n: int) -> tuple[Array, tuple[Array, Array, Array, Array]]:
        """A row of the best `n` items for each query, and four fields of `Recommendations`."""
        found, features = self.candidates(queries, min(max(n, self.width), len(self.links.prior)))
        places, scores = reranked(found.shares, features, self.weights, n)
        items = np.take_along_axis(found.items, places, axis=1)
        rows, ranks = np.nonzero(filled := items >= 0)
        return items, (rows, ranks + 1, items[filled], scores[filled])

    def blocks(self, n_queries: int, n: int = 0) -> Iterator[Array]:
        """The queries' numbers, a few at a time."""
        size = max(1, _BLOCK_CELLS // min(max(n, self.width), len(self.links.prior)))
        for start in range(0, max(1, n_queries), size):
            yield np.arange(start, min(start + size, n_queries))


class Cases(NamedTuple):
    """Held-out questions. Each has one right answer, or more where events share a time."""

    queries: Callable[
        [Array], Any
    ]  # Given some cases' numbers, what `OfferModel.candidates` takes.
    answers: Array  # `case << 32 | item`, rising.
    owners: Array  # By case: the basket or sequence that it came from.
    weights: Array

    def are_right(self, items: Array) -> Array:
        """For a row of items for each case, which of them answer it."""
        keys = np.arange(len(items))[:, None] << 32 | items
        return self.answers.take(self.answers.searchsorted(keys), mode="clip") == keys


class Evaluation(NamedTuple):
    """How the model and its rivals did on held-out cases."""

    hit_rates: dict[str, float | None]  # By method, the model's first; None with no cases.
    n: int  # The offers that a hit must be among.
    n_cases: int = 0
    margin: float = 0.0  # Two standard errors of the model's lead over the best rival.

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        n_cases, rates = int(state["n_cases"]), state["hit_rates"]
        rates = {method: float(rates[method]) if n_cases else None for method in rates}
        if not {"recommender", "best-sellers"} <= rates.keys():
            raise ValueError("a saved hit rate is missing")
        return cls(rates, int(state["n"]), n_cases, float(state["margin"]))

    def to_polars(self) -> pl.DataFrame:
        rows = [(method, rate, self.n, self.n_cases) for method, rate in self.hit_rates.items()]
        schema = {"method": pl.String, "hit_rate": pl.Float64, "n": pl.Int64, "cases": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")


def choose_weights(
    model: OfferModel, cases: Cases, rivals: dict[str, Array], n: int, n_jobs: int | None
) -> tuple[Array, Evaluation]:
    """The weights that suit `cases` best, and the hit rates beside those of `rivals`' offers.

    Each half of the cases is judged under the weights fitted to the other, so that choosing does
    not flatter the hit rate. The weights returned are the mean of the two.
    """
    n_cases, width = len(cases.owners), min(model.width, len(model.links.prior))
    if not n_cases:
        return model.weights, Evaluation(dict.fromkeys(["recommender", *rivals]), n)

    def candidates(block: Array) -> tuple[Array, Array, Array]:
        found, features = model.candidates(cases.queries(block), width)
        return found.items, found.shares, features

    def fit(half: Array) -> Array:
        own = shares[half], features.take(half, axis=1), right[half], cases.weights[half]
        return fit_weights(*own, model.weights)

    with Job("Choosing settings", n_jobs) as job, serial_blas():
        blocks = zip(*job.map(candidates, model.blocks(n_cases)), strict=True)
        items, shares, features = (np.concatenate(block, axis=-2) for block in blocks)
        right, owners = cases.are_right(items), np.unique(cases.owners, return_inverse=True)[1]
        halves = [np.flatnonzero(owners % 2 == side) for side in (0, 1)]
        fitted = job.map(fit, halves)
    hits: dict[str, Any] = {"recommender": np.zeros(n_cases, np.bool_)}
    for half, weights in zip(halves, fitted[::-1], strict=True):
        places = reranked(shares[half], features.take(half, axis=1), weights, n)[0]
        hits["recommender"][half] = np.take_along_axis(right[half], places, axis=1).any(axis=1)
    hits |= {method: cases.are_right(offers).any(axis=1) for method, offers in rivals.items()}

    share = cases.weights / cases.weights.sum()
    rates: dict[str, Any] = {
        method: float(np.average(own, weights=cases.weights)) for method, own in hits.items()
    }
    lead = hits["recommender"].astype(np.float64) - hits[max(rivals, key=rates.__getitem__)]
    errors = np.bincount(owners, share * (lead - (share * lead).sum()))
    return np.mean(fitted, axis=0), Evaluation(rates, n, n_cases, 2 * float(np.linalg.norm(errors)))
