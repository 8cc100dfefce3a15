"""The result of `recommender`."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError, warn
from orebody._base.parallel.threads import DONE, Job
from orebody._base.saveable import Saveable
from orebody._base.text import counted, number, percent
from orebody.association.baskets.new_baskets import as_one_basket, new_baskets
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.columns import described, item_lists
from orebody.patterns.grouping import offsets_of
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.result import PatternResult
from orebody.patterns.vocabulary import Item, Vocabulary
from orebody.recommend.baskets.model import BasketModel
from orebody.recommend.events.histories import as_one_history, checked_origin, new_histories
from orebody.recommend.events.model import EventModel
from orebody.recommend.model import Evaluation, OfferModel, Pairs, Recommendations
from orebody.sequential.sequences import Sequences
from orebody.tables.options import WriteOptions

_LIST_LENGTH = 10


@dataclass(frozen=True, repr=False, eq=False)
class Recommender(PatternResult, Saveable):
    """What else goes in a basket, or which event comes next, as `recommender` returns it.

    It holds no basket, history or id: only counts of what recurs in them.

    Attributes
    ----------
    n_learnt
        The number of baskets or sequences that it learnt from.
    descriptions
        Text to show beside an item, by item.
    """

    model: OfferModel
    vocabulary: Vocabulary
    origin: Any  # That of the `Transactions` or `Sequences`. New tables are read in the same way.
    trial: Evaluation
    n_learnt: int
    notes: list[str] = field(default_factory=list)
    descriptions: Mapping[Item, str] = field(default_factory=dict)
    n_jobs: int | None = None
    write_options: WriteOptions | None = None

    noun = "pair"
    view_name = "recommender"
    saved_kind = "recommender"

    def __len__(self) -> int:
        return len(self._pairs[0])

    @property
    def predicts_events(self) -> bool:
        """Whether it learnt from sequences, rather than baskets."""
        return isinstance(self.model, EventModel)

    @property
    def evaluation(self) -> pl.DataFrame:
        """How each `method` did on data that was held out while the settings were chosen.

        `hit_rate` is the share of `cases` in which a hidden item, or the next event, was among
        the first `n` offers.
        """
        return self.trial.to_polars()

    @property
    def settings(self) -> dict[str, float]:
        """The weight that was chosen for each feature by which candidates are ranked."""
        return dict(zip(self.model.features, self.model.weights[:-2].tolist(), strict=True))

    def recommend(self, items: Any, n: int = 5) -> Any:
        """The best `n` items for a basket or a history, as a list; fewer only if no more exist.

        Given many, it returns a frame with a row for each offer: `id`, `rank`, `item`, its
        probability as `score`, and `because`, the items or steps that it rests on.

        Parameters
        ----------
        items
            The items of one basket, or the events of one history in order. For many: a list of
            such lists, `Transactions`, `Sequences`, or a table or path to read as the first was.
        n
            How many to offer. A basket is offered nothing that it holds; an event may repeat.
        """
        n = whole_number("n", n)
        if isinstance(items, Mapping | (Transactions if self.predicts_events else Sequences)):
            wanted = "histories" if self.predicts_events else "baskets"
            raise InputError(f"This model takes {wanted} as lists, not as {type(items).__name__}.")
        if self.predicts_events:
            is_one, items = as_one_history(items, self.vocabulary)
            one = self.read([items])[0].parts.gather()[0] if is_one else None
        else:
            known, items = as_one_basket(items, self.vocabulary)
            codes = np.unique(np.array(known or [], np.int32))
            one = None if known is None else Lists(np.array([0, len(codes)]), codes)
        if one is not None:
            return self.vocabulary.decode(self.model.ranked(self.model.queries(one), n)[1][2])
        lists, notes = self.read(items)
        if not lists.in_memory:
            raise InputError("For data in parts, save the recommender and run `orebody apply`.")
        warn(notes)
        return self.offers_to(lists.parts.gather()[0], 0, n)

    def often_with(self, item: Item, n: int = 5) -> list[Item]:
        """Up to `n` items that are often bought with `item`, or that most often follow it.

        Unlike `recommend`, this does not fill the list with best-sellers.
        """
        pairs, codes = self.model.pairs, self.vocabulary.require([item], "item")
        start, stop = pairs.items.searchsorted([codes[0], codes[0] + 1])
        return self.vocabulary.decode(pairs.others[start:stop][: whole_number("n", n)])

    def to_polars(self) -> pl.DataFrame:
        """Each item's `often_with` list, up to ten long, with the commonest items first.

        The columns are `item`, `rank`, `bought_with` or `next`, and the pair's `count`,
        `confidence` and `lift`.
        """
        ranks, pairs = self._pairs
        other = "next" if self.predicts_events else "bought_with"
        labels = self.vocabulary.labels
        frame = pl.DataFrame(
            {
                "item": labels.gather(pairs.items),
                "rank": ranks,
                other: labels.gather(pairs.others),
                "count": pairs.counts,
                "confidence": pairs.confidences,
                "lift": pairs.lifts,
            }
        )
        return self._described(frame, {"item": "item_description", other: f"{other}_description"})

    def with_descriptions(self, descriptions: Mapping[Item, str]) -> Self:
        """The same recommender, with `descriptions`, `{item: text}`, in reports and frames."""
        return replace(self, descriptions=self.vocabulary.described(descriptions))

    def read(self, data: Any) -> tuple[PartitionedLists, list[str]]:
        """New baskets or histories in the model's codes, and notes on what it does not know."""
        if self.predicts_events:
            return new_histories(data, self.origin, self.vocabulary)
        baskets = new_baskets(data, self.origin, self.vocabulary, ())
        return baskets.lists, baskets.notes

    def offers_to(self, lists: Lists, first: int, n: int) -> pl.DataFrame:
        """`recommend` for one part that `read` gave, whose lists are numbered from `first`."""
        n, bare = whole_number("n", n), lists.bare()

        def serve(block: Array) -> Recommendations:
            offers = self.model.offers(bare.picked(block), n)
            job.signal[DONE] += len(block)  # Only for the progress bar, so a race does no harm.
            return offers._replace(queries=block[offers.queries])

        with Job("Recommending", self.n_jobs, total=lists.size) as job:
            blocks = job.map(serve, self.model.blocks(lists.size, n), cost=1e4 * lists.size)
        offers = Recommendations(*map(np.concatenate, zip(*blocks, strict=True)))
        reasons = offsets_of(offers.reason_counts), offers.reasons, self.vocabulary
        frame = pl.DataFrame(
            {
                "rank": offers.ranks,
                "item": self.vocabulary.labels.gather(offers.items),
                "score": offers.scores.astype(np.float64),
                "because": item_lists("because", *reasons),
            }
        )
        frame = self._described(frame, {"item": "description"})
        if lists.ids is None:
            return frame.insert_column(0, pl.Series("id", first + offers.queries))
        ids = lists.ids[offers.queries]
        names = {name: f"{name}_2" for name in ids.columns if name in frame.columns}
        return ids.rename(names if ids.width > 1 else {ids.columns[0]: "id"}).hstack(frame)

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        return {
            "events": self.predicts_events,
            "model": self.model.state(),
            "vocabulary": self.vocabulary.items,
            "loose": self.vocabulary.loose,
            "origin": self.origin if self.predicts_events else self.origin.state(),
            "trial": self.trial._asdict(),
            "n_learnt": self.n_learnt,
            "notes": self.notes,
            "descriptions": list(self.descriptions.items()),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model: OfferModel
        origin: Any
        vocabulary, codes = Vocabulary.of_values(list(state["vocabulary"]))
        vocabulary.loose = bool(state["loose"])
        if not len(codes) or not np.array_equal(codes, np.arange(len(codes))):
            raise ValueError("the saved items are out of order")
        if state["events"]:
            origin = checked_origin(state["origin"])
            model = EventModel.from_state(state["model"], len(codes))
        else:
            origin = Origin.from_state(state["origin"])
            model = BasketModel.from_state(state["model"], origin.groups(vocabulary))
        trial, notes = Evaluation.from_state(state["trial"]), list(map(str, state["notes"]))
        found = cls(model, vocabulary, origin, trial, int(state["n_learnt"]), notes)
        return found.with_descriptions(dict(state["descriptions"]))

    @functools.cached_property
    def _pairs(self) -> tuple[Array, Pairs]:
        pairs = self.model.pairs
        ranks = 1 + np.arange(len(pairs.items)) - pairs.items.searchsorted(pairs.items)
        kept = np.flatnonzero(ranks <= _LIST_LENGTH)
        kept = kept[np.argsort(-self.model.links.prior[pairs.items[kept]], kind="stable")]
        return ranks[kept], Pairs(*(column[kept] for column in pairs))

    def _described(self, frame: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
        texts = {name: described(pl.col(of), self.descriptions) for of, name in columns.items()}
        return frame.with_columns(**texts) if self.descriptions else frame

    def _headline(self) -> str:
        source, item = ("sequence", "event") if self.predicts_events else ("basket", "item")
        line = f"A recommender of {counted(len(self.vocabulary), item)}, from "
        line += counted(self.n_learnt, source)
        if not self.trial.n_cases:
            return line
        rates = (f"{name} {percent(rate or 0)}" for name, rate in self.trial.hit_rates.items())
        return f"{line}\nHeld-out hit rate in the top {self.trial.n}: {', '.join(rates)}"

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        frame = self.to_polars().filter(rank=1).head(n)
        rows: list[tuple[object, ...]] = [
            (item, other, count, percent(confidence), number(lift, 3))
            for item, _, other, count, confidence, lift, *_ in frame.iter_rows()
        ]
        return ["item", frame.columns[2].replace("_", " "), "count", "confidence", "lift"], rows
