"""What a user may decide about the preparation, checked against the table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from orebody._base.checks import one_of, real_number
from orebody._base.errors import InputError
from orebody.columns.roles import USED_ROLES
from orebody.tables.source import Source

SCALES = ("auto", "standard", "minmax", "robust", "none")
_ROLES = (*USED_ROLES, "ordinal", "latitude", "longitude")


def _checked_role(name: str, role: Any) -> str | list[str]:
    if isinstance(role, str) or not isinstance(role, Iterable):
        return one_of(f"roles[{name!r}]", role, _ROLES)
    levels = [*map(str, role)]
    if not 2 <= len(levels) == len({level.strip().lower() for level in levels}):
        raise InputError(f"roles[{name!r}] must list two or more values in order, each once.")
    return levels


@dataclass(frozen=True)
class ColumnChoices:
    """The preparation options of `segment`, with every column name spelt as in the table."""

    columns: list[str] | None = None
    exclude: list[str] = field(default_factory=list)
    scale: str = "auto"
    roles: dict[str, str | list[str]] = field(default_factory=dict)
    log: dict[str, bool] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    fill: dict[str, Any] = field(default_factory=dict)
    cap: bool | None = None
    exact_text: bool = False
    describe: list[str] = field(default_factory=list)

    @classmethod
    def checked(cls, source: Source, **given: Any) -> Self:
        def by_column(option: str) -> dict[str, Any]:
            value = given[option] or {}
            if not isinstance(value, Mapping):
                raise InputError(f"{option}={value!r} must map column names to settings.")
            return {source.resolve(name): setting for name, setting in value.items()}

        return cls(
            None if given["columns"] is None else source.resolve_all(given["columns"]),
            source.resolve_all(given["exclude"]),
            one_of("scale", given["scale"], SCALES),
            {name: _checked_role(name, role) for name, role in by_column("roles").items()},
            {name: bool(wanted) for name, wanted in by_column("log").items()},
            {
                name: real_number(f"weights[{name!r}]", weight, above=True)
                for name, weight in by_column("weights").items()
            },
            by_column("fill"),
            given["cap"],
            bool(given["exact_text"]),
            source.resolve_all(given["describe"]),
        )

    def following(self, settings: Mapping[str, Any], source: Source) -> Self:
        """With an earlier model's `settings` for the columns of which these choices say nothing."""
        decided = {*(self.columns or ()), *self.exclude, *self.describe}

        def by_column(option: str) -> dict[str, Any]:
            earlier = settings.get(option, {}).items()
            return {found: v for name, v in earlier if (found := source.find(name))}

        def names(option: str) -> list[str]:
            found = filter(None, map(source.find, settings.get(option, ())))
            return [name for name in found if name not in decided and not self.insist_on(name)]

        listed = [*filter(None, map(source.find, settings.get("columns", ())))]
        return replace(
            self,
            columns=self.columns or listed or None,
            exclude=self.exclude + names("exclude"),
            describe=self.describe + names("describe"),
            scale=settings.get("scale", "auto") if self.scale == "auto" else self.scale,
            cap=settings.get("cap") if self.cap is None else self.cap,
            exact_text=self.exact_text or bool(settings.get("exact_text")),
            **{o: by_column(o) | getattr(self, o) for o in ("roles", "log", "weights", "fill")},
        )

    def why_not(self, name: str) -> str | None:
        """Why the user's choices leave a column out, if they do."""
        if name in self.describe:
            return "you asked that it describe the segments without shaping them"
        if name in self.exclude:
            return "you excluded it"
        if self.columns is not None and name not in self.columns:
            return "it is not among the columns that you listed"
        return None

    def insist_on(self, name: str) -> bool:
        return name in (self.columns or ()) or name in self.roles or name in self.weights
