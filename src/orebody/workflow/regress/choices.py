"""What the caller of `regress` asked for, checked, as plain data that can be saved."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from orebody._base.checks import flag, one_of, real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.tables.source import Source
from orebody.workflow.regress.terms import MOST_DEGREE
from orebody.workflow.regress.variables import Input


@dataclass
class Choices:
    """The keywords of `regress` that shape the model."""

    target: str
    columns: Any = None
    exclude: Any = None
    tune: bool = False
    family: str = "auto"
    positive: Any = None
    log: Any = None
    interactions: Any = None
    fill: Any = None
    weights: str | None = None
    penalty: float = 0.0
    degree: Any = 1
    reference: Any = None
    fit_intercept: bool = True
    exact_text: bool = False
    level: float = 0.95
    random_state: Any = 0

    def __post_init__(self) -> None:
        self.target = str(self.target)
        for name in ("tune", "fit_intercept", "exact_text"):
            setattr(self, name, flag(name, getattr(self, name)))
        for name in ("columns", "exclude", "log"):
            setattr(self, name, _names(getattr(self, name)))
        for name in ("positive", "weights"):
            setattr(self, name, None if getattr(self, name) is None else str(getattr(self, name)))
        one_of("family", self.family, ("auto", "gaussian", "binomial"))
        self.penalty = real_number("penalty", self.penalty)
        self.level = checked_level(self.level)
        self.degree, self.interactions = _degrees(self.degree), _pairs(self.interactions)
        self.reference = _by_column("reference", self.reference, "map column names to values")
        if not (isinstance(self.fill, str) and self.fill == "auto"):
            self.fill = _by_column("fill", self.fill, "be 'auto', or map column names to values")
        chosen = {"degree": 1, "penalty": 0, "reference": None, "fit_intercept": True}
        for name, default in chosen.items():
            if self.tune and getattr(self, name) != default:
                raise InputError(f"tune=True chooses {name} itself; leave one of the two out.")

    @property
    def fills_all(self) -> bool:
        return self.tune or self.fill == "auto"

    @property
    def fill_values(self) -> dict[str, str]:
        return self.fill if isinstance(self.fill, dict) else {}

    @property
    def common_degree(self) -> int:
        """Of the numeric inputs that `degree` does not name."""
        return 1 if isinstance(self.degree, dict) else self.degree

    def applied_to(self, source: Source, inputs: Sequence[Input]) -> Self:
        """With names spelt as in the table, each checked to be of an input that its option fits."""
        names, target = [column.name for column in inputs], source.resolve(self.target)
        numbers = [column.name for column in inputs if not column.levels]

        def spelt(option: str, given: Any, allowed: list[str]) -> Any:
            if not isinstance(given, list | dict):
                return given
            found = [*map(source.resolve, given)]
            for name in set(found) - set(allowed):
                choice = listed(allowed) or "no input"
                raise InputError(f"{option} names {name!r}, but can apply only to: {choice}.")
            if isinstance(given, list):
                return found
            return dict(zip(found, given.values(), strict=True))

        return replace(
            self,
            target=target,
            fill=spelt("fill", self.fill, names),
            log=spelt("log", self.log or [], [target, *numbers]),
            reference=spelt("reference", self.reference, [c.name for c in inputs if c.levels]),
            degree=spelt("degree", self.degree, numbers),
            interactions=[spelt("interactions", pair, names) for pair in self.interactions or ()],
        )

    def settings(self) -> dict[str, Any]:
        """Those that differ from the defaults, and the level."""
        default, own = vars(Choices("")), vars(self)
        if not isinstance(self.random_state, int):
            own = own | {"random_state": 0}
        return {name: v for name, v in own.items() if v != default[name] or name == "level"}


def checked_level(level: object) -> float:
    if (checked := real_number("level", level, 0, 1, above=True)) == 1:
        raise InputError("level=1 would make every interval endless; pass one such as 0.95.")
    return checked


def _names(given: Any) -> list[str] | None:
    if given is None:
        return None
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return [*map(str, given if is_several else [given])]


def _pairs(given: Any) -> list[list[str]] | None:
    if given is None:
        return None
    pairs = list(given) if isinstance(given, Iterable) else [given]
    if isinstance(given, tuple) and all(isinstance(name, str) for name in pairs):
        pairs = [pairs]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise InputError(f"interactions={given!r} must be pairs of columns, such as [('a', 'b')].")
    return [list(map(str, pair)) for pair in pairs]


def _by_column(option: str, given: object, must: str) -> dict[str, str] | None:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option}={given!r} must {must}.")
    return {str(name): str(value) for name, value in given.items()} if given else None


def _degrees(given: object) -> int | dict[str, int]:
    def checked(degree: object) -> int:
        if (power := whole_number("degree", degree)) > MOST_DEGREE:
            raise InputError(
                f"degree={power} is above the limit of {MOST_DEGREE}; choose a lower one."
            )
        return power

    if isinstance(given, Mapping):
        return {str(name): checked(degree) for name, degree in given.items()}
    return checked(given)
