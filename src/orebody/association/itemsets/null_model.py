"""How often items would meet if the baskets kept their sizes and the items their counts.

Large baskets hold everything, so this is more often than independence says. Each item and each size
gets a factor, fitted to those margins, and their product r gives the chance that a basket holds
the item. That is 1 - exp(-r) if items are dealt at random, and r / (1 + r) if they are swapped
between baskets (Gionis et al., 2007). An item takes a place that another then cannot, which
Hájek's (1964) formula allows for.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.workers import sum_counts
from orebody.patterns.store import ROOT, PatternStore

_SIZE_CLASSES = np.unique(np.ceil(1.2 ** np.arange(120)))  # The least size in each.
_MOST_STEPS = 40
_SURE_RATE = 30.0
_TOLERANCE = 0.01  # Of a margin, in standard deviations.
_NODES_AT_ONCE = 2048


def _dealt(rates: Array) -> tuple[Array, Array]:
    absent = np.exp(-np.minimum(rates, _SURE_RATE))
    return 1 - absent, rates * absent


def _swapped(rates: Array) -> tuple[Array, Array]:
    return rates / (1 + rates), rates / (1 + rates) ** 2


# Each gives the chances for some rates, and their slopes against the log of the rate.
SHUFFLES = {"dealt": _dealt, "swapped": _swapped}


@dataclass(frozen=True)
class NullModel:
    """The margins: how many baskets have about each size, and how many items have each count."""

    sizes: Array
    n_baskets: Array
    counts: Array
    n_items: Array

    @classmethod
    def of(cls, data: Transactions) -> Self | None:
        """None for an ordinary table, whose rows have no sizes to keep."""
        if data.origin.form == "table" or not data.lists.n_entries:
            return None
        n, entries = sum_counts(data.lists.parts, _size_classes)
        counts, n_items = np.unique(data.item_counts[data.item_counts > 0], return_counts=True)
        margins = entries[n > 0] / n[n > 0], n[n > 0], counts, n_items
        return cls(*(margin.astype(np.float64) for margin in margins))

    @functools.cached_property
    def _shares(self) -> dict[str, Array]:
        return {}

    def shares(self, shuffle: str) -> Array:
        """For an item of each count, the share of the baskets of each size that hold it."""
        if shuffle not in self._shares:
            self._shares[shuffle] = self._fit(SHUFFLES[shuffle])
        return self._shares[shuffle]

    def _fit(self, link: Callable[[Array], tuple[Array, Array]]) -> Array:
        """Damped Newton steps on the logs of the items' factors, and of the sizes', in turn."""
        rates = np.outer(self.counts, self.sizes) / (self.counts @ self.n_items)
        turns = (rates, self.n_baskets, self.counts), (rates.T, self.n_items, self.sizes)
        for _ in range(_MOST_STEPS):
            misfit = 0.0
            for own, weights, margins in turns:
                totals, slopes = (values @ weights for values in link(own))
                own *= np.exp(np.clip((margins - totals) / slopes, -0.5, 0.5))[:, None]
                misfit = max(misfit, np.max(np.abs(margins - totals) / np.sqrt(1 + slopes)))
            if misfit < _TOLERANCE:
                break
        return link(rates)[0]

    def expected_counts(
        self, store: PatternStore, nodes: Array, item_counts: Array, shuffle: str = "dealt"
    ) -> Array:
        """How many baskets would hold the itemset of each of `nodes`."""
        fitted = self.shares(shuffle)
        rows = self.counts.searchsorted(item_counts)
        shares = np.vstack([fitted, np.ones(len(self.n_baskets))]).astype(np.float32)
        variances = self.n_items @ (fitted * (1 - fitted))  # Of each size, were it free.
        crowding = (1 / np.maximum(variances, 1e-9)).astype(np.float32)
        expected, is_wanted = np.zeros(len(store.items)), np.zeros(len(store.items), np.bool_)
        is_wanted[nodes] = True
        wanted = np.flatnonzero(is_wanted)
        for start in range(0, len(wanted), _NODES_AT_ONCE):
            own = steps = wanted[start : start + _NODES_AT_ONCE]
            held = shares[rows[store.items[own]]].astype(np.float64)
            places_taken = (1 - held).astype(np.float32)
            while ((steps := np.where(steps == ROOT, ROOT, store.parents[steps])) != ROOT).any():
                share = shares[np.where(steps == ROOT, -1, rows[store.items[steps]])]
                held *= share * np.maximum(0, 1 - (1 - share) * places_taken * crowding)
                places_taken += 1 - share
            expected[own] = held @ self.n_baskets
        return expected[nodes]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        lengths = {"n_baskets": len(state["sizes"]), "n_items": len(state["counts"])}
        margins = [saved_array(state[f.name], np.float64, lengths.get(f.name)) for f in fields(cls)]
        in_range = all(len(own) and ((own >= 1) & (own < 2**31)).all() for own in margins)
        if not in_range or len(margins[0]) > len(_SIZE_CLASSES):
            raise ValueError("the saved margins are out of range")
        return cls(*margins)


def _size_classes(part: Lists) -> Array:
    """For each class, its baskets and their entries. Empty baskets are in none."""
    sizes = np.diff(part.offsets)
    classes = _SIZE_CLASSES.searchsorted(sizes, "right")
    n = len(_SIZE_CLASSES) + 1
    return np.array([np.bincount(classes, minlength=n), np.bincount(classes, sizes, n)])[:, 1:]
