"""The model of baskets: each item's score is its popularity plus a weight from each item held."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody.patterns.parts.lists import Lists
from orebody.recommend.model import OfferModel, Pairs, Recommendations
from orebody.recommend.shortlist import Cues, Links, Shortlist, keep_best, shortlist

# Recent popularity is measured at three rates of forgetting, over the span of the baskets.
TREND_RATES = (4, 16, 64)

_MOST_REASONS = 3
_LEAST_WEIGHT = 0.004  # Weights below this rank alike. Half or twice it does as well.


@dataclass(frozen=True, eq=False)
class BasketModel(OfferModel):
    """`links` lead from an item to those that it helps to predict."""

    features: ClassVar = {  # The usual weights are about the median of eight shops'.
        "first score": 1.4,
        "popularity": -0.1,
        "size of its usual baskets": -0.6,
        "first score, in larger baskets": 0.1,
        "popularity, in larger baskets": -0.1,
        "size of its usual baskets, in larger baskets": 0.15,
        "sum of the links": 0.1,
        "strongest link": 0.05,
        "share of the basket that is linked": 0.15,
        **{f"trend over the last 1/{rate}": 0.0 for rate in TREND_RATES},
    }
    width = 40
    saved = "weights", "traits", "together", "counts", "n_baskets"

    links: Links
    weights: Array
    traits: Array  # A row for the usual size of an item's baskets, then one for each trend.
    groups: Array  # A basket is offered nothing from a group that it holds.
    together: Array  # By link: how many baskets hold both items.
    counts: Array  # By item: how many baskets hold it.
    n_baskets: int

    def queries(self, lists: Lists) -> tuple[Lists, Array]:
        return lists, np.ones(lists.size, np.bool_)

    def candidates(self, queries: tuple[Lists, Array], width: int) -> tuple[Shortlist, Array]:
        """`queries` are baskets, and whether each comes after those that the trends are of."""
        baskets, is_later = queries
        found = shortlist(self.links, Cues.of_items(baskets), width, groups=self.groups)
        items, shares, (n_links,), (sums,), (strongest,) = (x[..., : self.width] for x in found)
        sizes = np.diff(baskets.offsets).clip(1).astype(np.float32)[:, None]
        usual_size, *trends = self.traits.take(items, axis=1)
        main = np.log(shares + 1e-30), np.log(self.links.prior.take(items)), usual_size
        features = [
            *main,
            *(feature * np.log(sizes) for feature in main),
            np.log(sums.clip(0) + _LEAST_WEIGHT),
            np.log(strongest + _LEAST_WEIGHT),
            n_links / sizes,
            *(trend * is_later[:, None] for trend in trends),
        ]
        return found, np.stack(features)

    def offers(self, lists: Lists, n: int) -> Recommendations:
        best, offered = self.ranked(self.queries(lists), n)
        reasons = np.full((*best.shape, _MOST_REASONS), -1, np.int32)
        baskets = kernel_array(lists.offsets, np.int64), kernel_array(lists.codes, np.int32)
        scratch = np.full(len(self.counts) + 1, -1, np.int32), np.zeros(reasons.shape, np.float32)
        _find_reasons(self.links, self._are_cross_sells, *baskets, best, *scratch, reasons)
        reasons = reasons[best >= 0]
        return Recommendations(*offered, (reasons >= 0).sum(axis=1), reasons[reasons >= 0])

    @functools.cached_property
    def _lifts(self) -> Array:
        expected = self.counts[self.links.rows()] / self.n_baskets * self.counts[self.links.items]
        return self.together / expected

    @functools.cached_property
    def _are_cross_sells(self) -> Array:
        return (self.links.values > 0) & (self._lifts > 1)

    @functools.cached_property
    def pairs(self) -> Pairs:
        """Pairs that are two standard errors above chance, by the part of their weight that is."""
        excess = 1 - 1 / self._lifts
        is_clear = self._are_cross_sells & (excess * np.sqrt(self.together * self._lifts) > 2)
        items, kept = self.links.rows(), np.flatnonzero(is_clear)
        kept = kept[np.lexsort((-(excess * self.links.values)[kept], items[kept]))]
        items, together = items[kept], self.together[kept]
        confidences = together / self.counts[items]
        return Pairs(items, self.links.items[kept], together, confidences, self._lifts[kept])

    @classmethod
    def from_state(cls, state: dict[str, Any], groups: Array) -> Self:
        links = Links.from_state(state["links"], len(groups), len(groups))
        weights = saved_array(state["weights"], np.float64, len(cls.features) + 2)
        traits = saved_array(state["traits"], np.float32, 1 + len(TREND_RATES), len(groups))
        together = saved_array(state["together"], np.int64, len(links.items))
        counts = saved_array(state["counts"], np.int64, len(groups))
        if not (np.isfinite(weights).all() and np.isfinite(traits).all()):
            raise ValueError("the saved weights are not finite")
        return cls(links, weights, traits, groups, together, counts, int(state["n_baskets"]))


@kernel
def _find_reasons(
    links: Links,
    usable: Array,
    offsets: Array,
    codes: Array,
    candidates: Array,
    place_of: Array,
    strengths: Array,
    reasons: Array,
) -> None:
    """The items of each basket with the greatest weights on each of its candidates."""
    for basket in range(len(candidates)):
        for place in range(candidates.shape[1]):
            place_of[candidates[basket, place]] = place
        for item in codes[offsets[basket] : offsets[basket + 1]]:
            for link in range(links.starts[item], links.starts[item + 1]):
                place = place_of[np.uint32(links.items[link])]
                if place >= 0 and usable[link]:
                    best = reasons[basket, place], strengths[basket, place]
                    keep_best(*best, _MOST_REASONS, item, links.values[link])
        for candidate in candidates[basket]:
            place_of[candidate] = -1
