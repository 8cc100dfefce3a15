"""Answers that have an order, such as "Strongly disagree" to "Strongly agree"."""

import re
from collections.abc import Mapping, Sequence

_LEAST_LEVELS = 3
# Each runs upwards. Words between two bars stand level.
_LADDERS = (
    "never | almost never, very rarely, hardly ever | rarely, seldom | occasionally | sometimes"
    " | fairly often | often, frequently | very often, very frequently, usually, most of the time"
    " | almost always | always, all the time",
    "never | yearly, annually | quarterly | monthly | weekly | daily",
    "terrible | very poor, very bad | poor, bad | below average | fair"
    " | average, neutral, ok, okay, acceptable | above average | good | very good | excellent",
    "none | very low | low | medium, med, moderate, average, normal | high | very high",
    "none | mild | moderate | severe | very severe",
    "much worse | worse | somewhat worse | same, the same, about the same, no change"
    " | somewhat better | better | much better",
    "not at all | several days | more than half the days | nearly every day",
    "definitely not | probably not | maybe, possibly, might or might not | probably, probably yes"
    " | definitely, definitely yes",
    "extra small, very small | small | medium | large | extra large, very large",
)
_DEGREES = (
    "not at all | not | not very, not so, not too | slightly, a little, a bit, mildly"
    " | somewhat, tend to, partly, partially | moderately, fairly, rather"
    " | mostly, quite, quite a bit | | very, very much, a lot, strongly, highly"
    " | extremely, completely, totally, entirely, definitely"
)
_ATTITUDE = re.compile(
    r"(?P<before>.*?) ?\b(?P<against>dis|un|in)?"
    r"(?P<stem>agree|satisfied|likely|accurate|important|happy|useful|helpful|confident|interested"
    r"|comfortable|familiar|concerned|effective|true|approve|like|characteristic|clear"
    r"|support|easy|positive)"
    r"\b ?(?P<after>.*)"
)
_OPPOSITES = {"oppose": "unsupport", "difficult": "uneasy", "negative": "unpositive"}
_MIDDLE = re.compile(r"(neutral|undecided|neither)\b.*")
_NUMBERED = re.compile(r"(\d)(?: ?[.):=\u2013]? \D+)?|\D+ \((\d)\)")  # "1 = Never"; "Never (1)".
_NO_ANSWER = re.compile(
    r"(i )?(don't|dont|do not) know|not sure|unsure|no opinion|no answer|not applicable|n/?a"
    r"|prefer not to (say|answer)|refused"
)
_NUMBER = re.compile(r"\d[\d,]*(\.\d+)?")
_BELOW = re.compile(r"<|\b(under|below|less|up to)\b")


def _ranks(ladder: str) -> dict[str, int]:
    rungs = enumerate(ladder.split("|"))
    return {word.strip(): rank for rank, words in rungs for word in words.split(",")}


_LADDER_RANKS, _DEGREE_RANKS = [*map(_ranks, _LADDERS)], _ranks(_DEGREES)


def _words(label: str) -> str:
    return " ".join(re.sub(r"[_-]", " ", label.casefold().replace("\u2019", "'")).split())


def is_no_answer(label: str) -> bool:
    """Whether a reply such as "Don't know" lies off every scale."""
    return bool(_NO_ANSWER.fullmatch(_words(label)))


def _attitude_ranks(answers: list[str]) -> dict[str, float]:
    """The ranks of answers that are degrees of one word, or of its opposite."""
    ranks: dict[str, float] = {}
    stems = set()
    for answer in answers:
        if _MIDDLE.fullmatch(answer):
            ranks[answer] = _DEGREE_RANKS["slightly"] - 0.5
        elif parts := _ATTITUDE.fullmatch(" ".join(_OPPOSITES.get(w, w) for w in answer.split())):
            stems.add(parts["stem"])
            if (degree := _DEGREE_RANKS.get(parts["before"] + parts["after"])) is not None:
                ranks[answer] = -degree if parts["against"] else degree
    return ranks if len(stems) == 1 else {}


def _in_order(labels: list[str], ranks: Sequence[float | None]) -> list[str] | None:
    """The labels by rank, if each has its own."""
    by_rank = {rank: label for rank, label in zip(ranks, labels, strict=True) if rank is not None}
    return [by_rank[rank] for rank in sorted(by_rank)] if len(by_rank) == len(labels) else None


def _numbered_levels(answers: list[str], words: list[str]) -> list[str] | None:
    """Labels such as "1 - Never", by their numbers, if the two ends lie on a known scale."""
    numbers = [_NUMBERED.fullmatch(own) for own in words]
    levels = _in_order(answers, [found and int(found[1] or found[2]) for found in numbers])
    ends = [re.sub(r"[\d\W]+", " ", levels[end]) for end in (0, -1)] if levels else []
    return levels if _known_order(ends) else None


def _known_order(answers: list[str]) -> list[str] | None:
    words = [*map(_words, answers)]
    scales: list[Mapping[str, float]] = [*_LADDER_RANKS, _attitude_ranks(words), _DEGREE_RANKS]
    orders = (_in_order(answers, [*map(ranks.get, words)]) for ranks in scales)
    return next(filter(None, orders), None)


def _number_rank(words: str) -> float | None:
    """Where a band such as `25-34` or `under 18` starts."""
    if not (found := _NUMBER.search(words)):
        return None
    return float(found[0].replace(",", "")) - 1e-6 * bool(_BELOW.search(words))


def find_levels(labels: Sequence[str], insisted: bool = False) -> list[str] | None:
    """The labels from lowest to highest, if they are the answers of a well-known scale.

    Where the user has `insisted` that there is an order, the numbers in the labels may give it.
    """
    answers = [label for label in labels if not is_no_answer(label)]
    if len(answers) < (2 if insisted else _LEAST_LEVELS):
        return None
    words = [*map(_words, answers)]
    if levels := _known_order(answers) or _numbered_levels(answers, words):
        return levels
    return _in_order(answers, [*map(_number_rank, words)]) if insisted else None
