"""All that is said of the segments, in a form that holds no row."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.text import listed
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.describe.traits import (
    MOST_TRAITS,
    NAME_LENGTH,
    Trait,
    first_unique,
    name_from,
    traits_of,
)
from orebody.workflow.segment.prepare.features import COMPASS
from orebody.workflow.segment.prepare.preparation import Preparation


@dataclass(frozen=True)
class Portrait:
    profiles: Profiles  # Of the columns that shaped the segments.
    described: Profiles | None  # Of those that only describe them.
    leading: list[list[str]] | None  # Each one's distinct traits; models in format 1 have none.
    words: list[list[str]]

    @property
    def all_profiles(self) -> list[Profiles]:
        return [self.profiles, self.described] if self.described else [self.profiles]

    @property
    def _is_map(self) -> bool:
        """Whether a place is all that the segments go by."""
        steps = self.profiles.steps
        return len(steps.names) == 2 and {feature.role for feature in steps.numeric} == {*COMPASS}

    def without_lone_rows(self) -> Self:
        described = self.described.without_lone_rows() if self.described else None
        return replace(self, profiles=self.profiles.without_lone_rows(), described=described)

    def leading_traits(self, cluster: int) -> list[Trait]:
        traits = traits_of(self.profiles, cluster)
        if self.leading is None:
            return list(itertools.islice(traits, MOST_TRAITS))
        wanted = self.leading[cluster]
        return list(itertools.islice((t for t in traits if t.column in wanted), len(wanted)))

    def description(self, cluster: int) -> str:
        phrases = [trait.words for trait in self.leading_traits(cluster)]
        if words := self.words[cluster]:
            return "; ".join([f"words: {', '.join(words)}", *phrases])
        if self._is_map and not np.isnan(self.profiles.medians[:, cluster]).any():
            return "around " + ", ".join(self.profiles.text(j, cluster, "median") for j in (0, 1))
        if self.profiles.sizes[cluster] == 1:
            return listed(phrases) or "a single row"
        if vectors := self.profiles.steps.vectors:
            return listed(phrases) or f"alike in {listed(vector.name for vector in vectors)}"
        return listed(phrases) or "near the middle on every column"

    def names(self, kept: Sequence[str | None]) -> list[str]:
        """A different name for each cluster, which is suggested unless it has `kept` one."""
        return first_unique([*map(self._candidate_names, range(self.profiles.k))], kept)

    def _candidate_names(self, cluster: int) -> list[str]:
        """From the shortest that says enough, to longer ones for when two clusters share that."""
        if self.profiles.sizes[cluster] == 1:
            return ["Single row"]
        traits = self.leading_traits(cluster)
        if self._is_map:
            tags = [trait.tag for trait in traits_of(self.profiles, cluster)]
            name = name_from(["-".join(sorted(tags, key=len, reverse=True)) or "central"])
            return [name, f"{name}, {self.description(cluster)}"]
        if not (tags := self.words[cluster] or [trait.tag for trait in traits]):
            return [f"Segment {cluster}" if self.profiles.steps.vectors else "Typical"]
        fewest = 1 + (len(name_from(tags[:2])) <= NAME_LENGTH)
        names = [name_from(tags[:count]) for count in range(fewest, MOST_TRAITS + 1)]
        return names + [name_from([trait.words]) for trait in traits[:1]]

    def table(self, names: list[str], rates: bool = False) -> pl.DataFrame:
        k, sizes = self.profiles.k, self.profiles.sizes
        own = {
            "cluster": range(k),
            "name": names,
            "size": sizes[:-1],
            "share": sizes[:-1] / sizes[-1],
            "description": [*map(self.description, range(k))],
        }
        typical = [
            column.head(k).alias(f"{column.name} (typical)" if column.name in own else column.name)
            for profiles in self.all_profiles
            for column in (profiles.telling() if rates else profiles.typical())
        ]
        *before, description = pl.DataFrame(own)
        return pl.DataFrame([*before, *typical, description])

    def traits(self) -> pl.DataFrame:
        rows = [
            (cluster, trait.column, trait.difference, trait.inside, trait.overall)
            for cluster in range(self.profiles.k)
            for trait in traits_of(self.profiles, cluster)
        ]
        schema = {"cluster": int, "column": str, "difference": float, "inside": str, "overall": str}
        return pl.DataFrame(rows, schema, orient="row")

    def averages(self) -> pl.DataFrame:
        frames = [profiles.averages() for profiles in self.all_profiles]
        return pl.concat(frames).sort("cluster", maintain_order=True)

    def state(self) -> dict[str, Any]:
        described = self.described and self.described.state()
        return {
            "profiles": self.profiles.state(),
            "described": described,
            "described_columns": self.described and self.described.steps.state(),
            "leading": self.leading,
            "words": self.words,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], steps: Preparation, k: int) -> Self:
        def by_cluster(lists: list[list[str]]) -> list[list[str]]:
            return [[*map(str, lists[cluster])] for cluster in range(k)]

        described = None
        if state["described"] is not None:
            columns = Preparation.from_state(state["described_columns"])
            described = Profiles.from_state(state["described"], columns, k)
        leading = None if state["leading"] is None else by_cluster(state["leading"])
        profiles = Profiles.from_state(state["profiles"], steps, k)
        return cls(profiles, described, leading, by_cluster(state["words"]))
