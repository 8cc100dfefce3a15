"""The result of mining association rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.saveable import Saveable
from orebody._base.text import counted, number, percent
from orebody._base.trace import Trace
from orebody.association.baskets.new_baskets import UNKNOWN_ITEMS, as_one_basket, new_baskets
from orebody.association.baskets.origin import InputFile, Origin
from orebody.association.baskets.transactions import Transactions
from orebody.association.rules import saving
from orebody.association.rules.evidence.comparison import compare_rules
from orebody.association.rules.evidence.highlights import pick_highlights
from orebody.association.rules.evidence.redundancy import are_redundant
from orebody.association.rules.evidence.significance import (
    log_critical_values,
    log_p_beyond_chance,
    log_p_productive,
    log_p_significant,
)
from orebody.association.rules.lookup import RuleIndex
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT, WHOLE
from orebody.association.rules.table import RULE_MEASURES, SIDES, RuleTable
from orebody.patterns.columns import described
from orebody.patterns.measures import STANDARD_MEASURES
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.ranking import greatest_first
from orebody.patterns.result import PatternResult
from orebody.patterns.vocabulary import Item, Vocabulary, as_items, braced, item_names

Items: TypeAlias = Item | Iterable[Item] | None

N_HIGHLIGHTS = 12
_STRENGTH = ("lift", "confidence", "count")


@dataclass(frozen=True, repr=False, eq=False)
class Rules(PatternResult, Saveable):
    """Rules X -> Y, highest lift first, as `association_rules` returns them.

    Methods that filter or sort return new `Rules`; so does `rules[rows]`, for a slice, a mask or
    row numbers.

    Attributes
    ----------
    settings
        The thresholds and limits of the search, with the `min_count` that was used.
    origin
        How a table became the baskets. New tables are read in the same way.
    transactions
        The baskets that were counted. A saved file does not hold them.
    descriptions
        Text to show beside an item, by item.
    recounted
        Whether the counts are from other baskets, where the thresholds need not hold.
    order
        The measures that `sort` was last given.
    """

    table: RuleTable
    vocabulary: Vocabulary
    settings: Mapping[str, Any]
    origin: Origin = field(default_factory=Origin)
    transactions: Transactions | None = None
    descriptions: Mapping[Item, str] = field(default_factory=dict)
    measures: tuple[str, ...] = STANDARD_MEASURES
    notes: list[str] = field(default_factory=list)
    trace: Trace | None = None
    n_jobs: int | None = None
    recounted: bool = False
    n_unsaved_items: int = 0
    order: tuple[str, ...] = ()
    _indexes: dict[str, RuleIndex] = field(default_factory=dict, init=False)

    noun = "rule"
    view_name = "rules"
    saved_kind = "rules"

    def __post_init__(self) -> None:
        file = InputFile() if self.transactions is None else self.transactions.file
        object.__setattr__(self, "write_options", file.write_options)

    def __len__(self) -> int:
        return len(self.table.nodes)

    def __getitem__(self, rows: Any) -> Self:
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else np.empty(0, np.int64)
            if rows.ndim > 1 or rows.dtype.kind not in "biu":
                raise InputError(
                    "Rules are picked by a slice, a mask or row numbers; for a column, use "
                    "measure(name) or to_polars()."
                )
        return replace(self, table=self.table.select(rows))

    @property
    def n_baskets(self) -> int:
        """The number of baskets that supports are shares of."""
        return self.table.n_baskets

    @property
    def n_items(self) -> int:
        """The number of distinct items in the baskets that the rules were found in."""
        return len(self.vocabulary) + self.n_unsaved_items

    @property
    def min_count(self) -> int:
        """The count that a rule needed, however it was given or chosen."""
        return int(self.settings["min_count"])

    @property
    def counts(self) -> Array:
        """How many baskets hold both sides of each rule."""
        return self.measure("count")

    def measure(self, name: str) -> Array:
        """One measure for each rule.

        Parameters
        ----------
        name
            count, support, confidence, lift, leverage, conviction, p_value, antecedent_support,
            consequent_support, kulczynski, jaccard, zhang, imbalance_ratio, cosine, certainty,
            adjusted_lift, customers, revenue or extra_revenue.
        """
        return self.table.measure(name, self.n_jobs)

    def with_measures(self, *names: str) -> Self:
        """The same rules, with a further column in frames and files for each measure in `names`."""
        return replace(self, measures=tuple(dict.fromkeys(self.measures + self._named(names))))

    def with_descriptions(self, descriptions: Mapping[Item, str]) -> Self:
        """The same rules, with `descriptions`, `{item: text}`, in reports and two more columns."""
        return replace(self, descriptions=self.vocabulary.described(descriptions))

    def to_polars(self) -> pl.DataFrame:
        """A frame of `antecedent` and `consequent` (sorted lists), then the measures.

        `p_value` is Fisher's, one-sided and uncorrected. `conviction` is infinite at confidence 1.
        """
        sides = [self.table.side_items(name, self.vocabulary, self.n_jobs) for name in SIDES]
        values = self.table.measures(self.measures, self.n_jobs)
        undefined = not self.table.store.counts.all()
        columns = [
            pl.Series(name, column, nan_to_null=undefined)
            for name, column in zip(self.measures, values, strict=True)
        ]
        if self.descriptions:
            texts = described(pl.element(), self.descriptions)
            columns += [side.list.eval(texts).alias(f"{side.name}_description") for side in sides]
        return pl.DataFrame([*sides, *columns])

    def sheets(self) -> dict[str, pl.DataFrame]:
        """The highlights, which follow the rules in a workbook."""
        frame = self.highlights().to_polars()
        return {"Highlights": frame.select("^.*_description$", pl.exclude("^.*_description$"))}

    def sort(self, *by: str, descending: bool | None = None) -> Self:
        """The same rules, best first by the measures named; by default lift, confidence, count.

        Best is least for `p_value` and `imbalance_ratio` and greatest for the others, unless
        `descending` says which. Ties keep their order.
        """
        order = self._named(by) or _STRENGTH
        keys = self.table.sort_keys(order, self.n_jobs, descending)
        return replace(self[greatest_first(*keys)], order=order)

    def top(self, n: int = 10, *by: str) -> Self:
        """The first `n` rows of `sort(*by)`, found without sorting the rest."""
        if whole_number("n", n, least=0) >= len(self):
            return self.sort(*by)
        (key,) = self.table.sort_keys((self._named(by) or _STRENGTH)[:1], self.n_jobs)
        key = -np.nan_to_num(key, nan=-np.inf)
        return self[key <= np.partition(key, n)[n]].sort(*by)[:n]

    def filter(
        self,
        *,
        antecedent_has: Items = None,
        consequent_has: Items = None,
        antecedent_lacks: Items = None,
        consequent_lacks: Items = None,
        max_len: int | None = None,
        max_consequent_len: int | None = None,
        **bounds: float,
    ) -> Self:
        """The rules that meet every condition.

        Parameters
        ----------
        antecedent_has, consequent_has
            An item, or items, all of which that side must hold.
        antecedent_lacks, consequent_lacks
            An item, or items, none of which that side may hold.
        max_len, max_consequent_len
            The most items in a rule, and in its consequent.
        **bounds
            Inclusive limits on any `measure`, such as `min_lift=2` or `max_p_value=0.001`.
        """
        kept = np.ones(len(self), np.bool_)
        items = (antecedent_has, antecedent_lacks), (consequent_has, consequent_lacks)
        for (name, column), (has, lacks) in zip(SIDES.items(), items, strict=True):
            if len(codes := self.vocabulary.require(has, f"{name}_has")):
                kept &= self.table.side(column).row_hits(codes) == len(codes)
            if len(codes := self.vocabulary.require(lacks, f"{name}_lacks")):
                kept &= self.table.side(column).row_hits(codes) == 0
        lengths = (
            ("max_len", WHOLE, max_len),
            ("max_consequent_len", CONSEQUENT, max_consequent_len),
        )
        for name, column, most in lengths:
            if most is not None:
                kept &= self.table.side(column).row_lengths() <= whole_number(name, most)
        for name, bound in bounds.items():
            kept &= self.table.within(name, bound, self.n_jobs)
        return self[kept]

    def non_redundant(self) -> Self:
        """Without each X -> Y where a proper subset of X gives Y at least the same confidence."""
        return self[~are_redundant(self.table.store, self.table.nodes, self.n_jobs)]

    def significant(self, alpha: float = 0.05) -> Self:
        """The rules whose sides meet too often for chance, by Fisher's one-sided test.

        The test is corrected for every rule that the items could form, frequent or not. So with
        probability `1 - alpha`, no rule between independent sides is kept.
        """
        return self[log_p_significant(self.table, self.n_jobs) <= self._critical_values(alpha)]

    def productive(self, alpha: float = 0.05) -> Self:
        """The rules in which each item of either side matters, given the rest of that side.

        Each item gets Fisher's test (Webb, 2007), corrected as for `significant`.
        """
        critical = self._critical_values(alpha)
        return self[log_p_productive(self.table, critical, self.n_jobs) <= critical]

    def beyond_chance(self, alpha: float = 0.05) -> Self:
        """The productive rules that large baskets and repeat customers do not explain.

        Those with the strongest evidence come first.
        """
        found = self.non_redundant().productive(alpha).significant(alpha)
        critical = found._critical_values(alpha)
        logs = log_p_beyond_chance(found.table, critical, self.n_jobs)
        rows = np.flatnonzero(logs <= critical)
        return replace(found[rows[greatest_first(-logs[rows])]], order=())

    def highlights(self, n: int = N_HIGHLIGHTS) -> Self:
        """The rules that the terminal and the report lead with; none, if none holds up.

        They are the simplest of those `beyond_chance`, and up to `n` that differ from each other.
        The strongest evidence comes first or, with values, the most extra revenue.
        """
        return self.beyond_chance().simplest_unlike(n)

    def as_asked(self) -> Self:
        """If the search was given `consequent_has`, the rules that predict nothing else."""
        return self.filter(max_consequent_len=len(self.settings.get("consequent_has", [])) or None)

    def simplest_unlike(self, n: int) -> Self:
        """`highlights`, for rules that are `beyond_chance` already."""
        asked = [*self.settings.get("antecedent_has", []), *self.settings.get("consequent_has", [])]
        given = frozenset(code for code in map(self.vocabulary.code, asked) if code is not None)
        n, found = whole_number("n", n, least=0), self.as_asked()
        found = found[pick_highlights(found.table, n, given, self.origin, self.vocabulary)]
        more = ["adjusted_lift"] * (self.table.null_model is not None)
        return found.with_measures(*more, *["extra_revenue"] * ("revenue" in self.table.totals))

    def compare(self, other: Any) -> pl.DataFrame:
        """Each rule here and in other baskets, with the clearest differences first.

        `other` is as for `recount`; or `Rules`, and then each one's rules are counted in the
        other's baskets, which saved rules lack. `p_value` is for a change in confidence either
        way, by Fisher's test with Holm's correction. The other columns are the sides, and `count`,
        `confidence` and `lift`, each also with `_other`.
        """
        if not isinstance(other, Rules):
            return compare_rules((self.vocabulary, self.table, self.recount(other).table))
        both = []
        if (baskets := other.transactions) is not None:
            both.append((self.vocabulary, self.table, self.recount(baskets).table))
        if (baskets := self.transactions) is not None:
            both.append((other.vocabulary, other.recount(baskets).table, other.table))
        if not both:
            raise InputError("Saved rules hold no baskets; pass the other baskets, not rules.")
        return compare_rules(*both)

    def matching(self, row: int, data: Any = None, *, exceptions: bool = False) -> list[Any]:
        """The ids of the baskets behind one rule.

        Parameters
        ----------
        row
            The rule's row number.
        data
            Baskets, as `recount` takes them; by default, those that were counted.
        exceptions
            Give the baskets that hold the antecedent but not the consequent instead.
        """
        if whole_number("row", row, least=-len(self)) >= len(self):
            raise InputError(f"row={row} is past the last of {counted(len(self), 'rule')}.")
        rule = self[row]
        baskets = self.transactions if data is None else rule._baskets(data, WHOLE)
        if baskets is None:
            raise InputError("These rules do not hold their baskets; pass them as `data`.")
        found = baskets.holding(rule.table.side(WHOLE).paths()[1])
        if exceptions:
            found = np.setdiff1d(baskets.holding(rule.table.side(ANTECEDENT).paths()[1]), found)
        return baskets.ids_of(found)

    def recount(self, data: Any) -> Self:
        """The same rules in the same order, measured on other baskets. None is dropped.

        `data` is `Transactions`, lists, or a table or path that is read as the first was. A measure
        is null where a side that never occurs leaves it undefined.
        """
        baskets, table = self._baskets(data, WHOLE), self.table.trimmed()
        counts = baskets.count(table.store, self.n_jobs)
        table = RuleTable.of(table.store._replace(counts=counts), table.nodes, baskets, self.n_jobs)
        measures = tuple(name for name in self.measures if table.has(name))
        notes = ["The rules were recounted, and need not meet any threshold."]
        notes += [f"{UNKNOWN_ITEMS}." if n.startswith(UNKNOWN_ITEMS) else n for n in baskets.notes]
        recounted = replace(self, table=table, transactions=baskets, recounted=True)
        return replace(recounted, measures=measures, notes=notes, trace=None)

    def recommend(self, basket: Any, n: int = 5, *, by: str = "confidence") -> Any:
        """Up to `n` items that are not in the basket, best first, as a list.

        An item stands as high as the best rule that offers it: by the measure `by`, then by
        confidence, lift and count. Items that the rules do not know are ignored. Given many
        baskets, this returns the frame of `recommendations`.
        """
        known, basket = as_one_basket(basket, self.vocabulary)
        if known is None:
            return self.recommendations(basket, n, by=by)
        levels = (level for item in basket for level in self.origin.taxonomy.levels(item))
        known += [code for code in map(self.vocabulary.code, levels) if code is not None]
        offsets, codes = np.array([0, len(known)]), np.array(known, np.int32)
        return self.vocabulary.decode(self._index(by).offers(offsets, codes, n, 1).items)

    def recommendations(self, data: Any, n: int = 5, *, by: str = "confidence") -> pl.DataFrame:
        """`recommend` for every basket, with a row for each item offered.

        `data` is as for `recount`. The columns are the basket's id, `rank`, `item`, and the
        `antecedent`, `confidence` and `lift` of the rule that offers it.
        """
        baskets = self.baskets(data)
        if not baskets.lists.in_memory:
            raise InputError("For baskets in parts, save the rules and run `orebody apply`.")
        return self.offers_to(baskets.whole(), 0, n, by)

    def offers_to(self, baskets: Lists, first: int, n: int, by: str = "confidence") -> pl.DataFrame:
        """`recommendations` for one part, whose baskets are numbered from `first`."""
        offers = self._index(by).offers(baskets.offsets, baskets.codes, n, self.n_jobs)
        reasons, items = (
            self.table.select(offers.rules),
            self.vocabulary.labels.gather(offers.items),
        )
        found = pl.DataFrame({"rank": offers.ranks, "item": items})
        if self.descriptions:
            found = found.with_columns(description=described(pl.col("item"), self.descriptions))
        found = found.with_columns(
            reasons.side_items("antecedent", self.vocabulary, self.n_jobs),
            **{name: reasons.measure(name, self.n_jobs) for name in ("confidence", "lift")},
        )
        if baskets.ids is None:
            return found.insert_column(0, pl.Series("basket", first + offers.baskets))
        taken = baskets.ids.columns
        found = found.rename(lambda name: f"{name}_2" if name in taken else name)
        return baskets.ids[offers.baskets].hstack(found)

    def read(self, data: Any) -> tuple[PartitionedLists, list[str]]:
        """What `offers_to` takes a part of, and the notes of `baskets`."""
        baskets = self.baskets(data)
        return baskets.lists, baskets.notes

    def baskets(self, data: Any) -> Transactions:
        """New data as `recommendations` reads it. Its `notes` name what the rules do not know."""
        return self._baskets(data, ANTECEDENT)

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        return {
            **saving.items_state(self.table, self.vocabulary, self.origin, self.descriptions),
            "n_items": self.n_items,
            "settings": dict(self.settings),
            "measures": self.measures,
            "notes": self.notes,
            "recounted": self.recounted,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The rules that `save` wrote."""
        rules = cls(**saving.checked_fields(state)).with_measures(*state["measures"])
        return rules.with_descriptions(dict(state["descriptions"]))

    @classmethod
    def migrate_format_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return saving.from_format_1(state)

    def _critical_values(self, alpha: float) -> Array:
        """For each rule, the log of the greatest p-value that is significant."""
        lengths = self.table.side(WHOLE).row_lengths()
        limits = self.settings.get("max_len"), self.settings.get("max_consequent_len")
        alpha, longest = real_number("alpha", alpha, 0, 1, above=True), int(lengths.max(initial=0))
        return log_critical_values(alpha, longest, self.n_items, *limits)[lengths]

    def _named(self, measures: Iterable[Any]) -> tuple[str, ...]:
        """Each argument is the name of a measure, or several."""
        return tuple(self.table.require(name) for given in measures for name in as_items(given))

    def _baskets(self, data: Any, needed_side: int) -> Transactions:
        needed = np.empty(0, np.int32)
        if self.origin.form == "table":
            side = self.table.store.select(np.unique(self.table.nodes[:, needed_side]))
            needed = np.unique(side.paths(self.n_jobs)[1])
        return new_baskets(data, self.origin, self.vocabulary, needed.tolist())

    def _index(self, by: str) -> RuleIndex:
        if one_of("by", by, RULE_MEASURES) not in self._indexes:
            groups = self.origin.groups(self.vocabulary)
            self._indexes[by] = RuleIndex(self.table, by, groups, self.n_jobs)
        return self._indexes[by]

    def _headline(self) -> str:
        link = "recounted on" if self.recounted else "in"
        return f"{counted(len(self), 'rule')} {link} {counted(self.n_baskets, 'basket')}"

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        """The highest lifts are mostly the splits of one itemset, so a long list has highlights."""
        leading, heading = self[:n], "rule"
        if len(self) > N_HIGHLIGHTS and not self.order:
            found = self.highlights(n)
            leading, heading = (found, "highlight") if found else (leading, "rule (none holds up)")
        rows: list[tuple[object, ...]] = [
            (
                " -> ".join(braced(item_names(rule[side], self.descriptions)) for side in SIDES),
                rule["count"],
                None if rule["confidence"] is None else percent(rule["confidence"]),
                None if rule["lift"] is None else number(rule["lift"], 3),
            )
            for rule in leading.to_polars().iter_rows(named=True)
        ]
        return [heading, "count", "confidence", "lift"], rows
