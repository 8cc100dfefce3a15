"""Times as whole numbers of ticks wherever the data allows, and lengths of time in those ticks.

Whole ticks make every comparison exact: 0.4 is within 0.3 of 0.1, because 4 - 1 <= 3.
"""

import contextlib
import datetime
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import flag
from orebody._base.errors import InputError
from orebody._base.text import number
from orebody.sequential.data.events import Ticks, Timing

Gap: TypeAlias = float | str | datetime.timedelta | np.timedelta64

_DAY = 86_400
_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_LONG_UNITS = {
    "w week weeks": 7 * _DAY,
    "d day days": _DAY,
    "h hr hour hours": 3600,
    "m min mins minute minutes": 60,
    "s sec secs second seconds": 1,
}
_SECONDS = {
    **{unit: Fraction(size) for units, size in _LONG_UNITS.items() for unit in units.split()},
    **{unit: Fraction(1, ticks) for unit, ticks in _PER_SECOND.items()},
}
_EPOCH_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_EPOCH_RANGE = 631_152_000, 4_102_444_800  # From 1990 to 2100, in seconds.
_AMOUNT = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_PART = re.compile(rf"\s*({_AMOUNT})\s*([A-Za-z]+)\s*")
_LONGEST = Fraction(10**300)  # A length that can still be added to a time.


class TimeScale(NamedTuple):
    """What a tick is: there are `rate` of them in a second if `dated`, else in the number 1.

    Times that were written as numbers of an `epoch_unit` since 1970 are dated. A length may
    still be a plain number of that unit.
    """

    rate: Fraction = Fraction(1)
    dated: bool = False
    whole: bool = True  # False if the ticks are floats.
    epoch_unit: str = ""

    def timing(
        self,
        min_gap: Gap | None = None,
        max_gap: Gap | None = None,
        window: Gap | None = None,
        max_span: Gap | None = None,
        adjacent: bool = False,
    ) -> Timing:
        """The user's constraints, checked and turned into ticks."""
        least, most = self._length("min_gap", min_gap), self._length("max_gap", max_gap)
        width, span = self._length("window", window), self._length("max_span", max_span)
        if least and most is not None and least >= most:
            raise InputError(
                f"No gap is longer than min_gap={min_gap} and at most max_gap={max_gap}; "
                "make min_gap the shorter."
            )
        return Timing(
            self._ticks(least or 0),
            None if most is None else self._ticks(most),
            self._ticks(width or 0),
            None if span is None else self._ticks(span),
            flag("adjacent", adjacent),
        )

    def ticks(self, name: str, length: Gap | None) -> Ticks | None:
        """The argument `name`, a length of time, checked and turned into ticks."""
        checked = self._length(name, length)
        return None if checked is None else self._ticks(checked)

    def _ticks(self, length: Fraction | int) -> Ticks:
        # Whole differences are above a length, or at most it, just when they are so for its floor.
        ticks = min(length * self.rate, _LONGEST)
        return math.floor(ticks) if self.whole or not ticks else float(ticks)

    def _length(self, name: str, value: Any) -> Fraction | int | None:
        is_infinite = isinstance(value, Real) and value == math.inf
        if value is None or (is_infinite and name.startswith("max")):
            return None
        seconds, plain = _as_seconds(value), _as_number(value)
        if self.epoch_unit and plain is not None:
            seconds = plain / Fraction(_EPOCH_UNITS[self.epoch_unit])
        length = plain if seconds is None else seconds
        if length is None or length < 0:
            wanted = "a length of time such as '7d', '12h' or '30m'" if self.dated else "a number"
            units = " The units are w, d, h, m (minutes), s, ms, us and ns." * self.dated
            raise InputError(f"{name}={value!r} must be {wanted}, and not negative.{units}")
        if length and self.dated and seconds is None:
            raise InputError(
                f"The times are dates, so {name}={value} needs a unit: '{value}d' for days, "
                f"'{value}h' for hours or '{value}m' for minutes."
            )
        if length and not self.dated and seconds is not None:
            raise InputError(
                f"The times are plain numbers, so {name}={value!r} cannot have a unit; "
                "give a number in the unit of the times."
            )
        return length

    def elapsed(self, ticks: float) -> float | datetime.timedelta:
        """A number of ticks in the user's terms."""
        amount = float(Fraction(ticks) / self.rate)
        return datetime.timedelta(seconds=amount) if self.dated else amount

    def moments(self, ticks: Array) -> pl.Series:
        """Times in the user's terms: timestamps, or numbers."""
        per_tick = (10**6 if self.dated else 1) / self.rate
        if not self.dated:
            return pl.Series("start", ticks if per_tick == 1 else ticks / float(self.rate))
        microseconds = ticks * per_tick.numerator // per_tick.denominator
        return pl.Series("start", microseconds.astype(np.int64), pl.Datetime("us"))


def _as_number(value: Any) -> Fraction | int | None:
    """The decimal that `value` is written as."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return Fraction(value) if re.fullmatch(rf"\s*{_AMOUNT}\s*", value) else None
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with contextlib.suppress(ValueError):
            return Fraction(str(value))
    return None


def _as_seconds(value: Any) -> Fraction | None:
    if isinstance(value, datetime.timedelta):
        micro = Fraction((value.days * _DAY + value.seconds) * 10**6 + value.microseconds, 10**6)
        return micro + Fraction(getattr(value, "nanoseconds", 0), 10**9)
    if isinstance(value, np.timedelta64) and not np.isnat(value):
        unit, multiple = np.datetime_data(value.dtype)
        value = f"{int(value.astype(np.int64)) * multiple}{unit}"
    if not isinstance(value, str) or not value or _PART.sub("", value):
        return None
    parts = _PART.findall(value)
    if any(unit == "M" or unit.lower() not in _SECONDS for _, unit in parts):  # M may mean months.
        return None
    return sum((Fraction(amount) * _SECONDS[unit.lower()] for amount, unit in parts), Fraction(0))


def plain_length(length: Gap | None) -> str | float | None:
    """A length of time as text or a number, which JSON can hold."""
    if isinstance(length, datetime.timedelta | np.timedelta64):
        return f"{int((_as_seconds(length) or 0) * 10**9)}ns"
    return length if length is None or isinstance(length, str | int) else float(length)


def elapsed_text(length: float | datetime.timedelta) -> str:
    """`3.5 days`, `40 min`, or a plain number."""
    if not isinstance(length, datetime.timedelta):
        return number(length, 3)
    seconds = length.total_seconds()
    for unit, size in (("day", _DAY), ("h", 3600), ("min", 60)):
        if seconds >= size:
            amount = number(seconds / size, 2)
            return f"{amount} {unit}{'s' * (unit == 'day' and amount != '1')}"
    return f"{number(seconds, 2)} s"


def as_ticks(times: pl.Series, place: Callable[[int], str]) -> tuple[Array, TimeScale]:
    """Numbers, dates, timestamps or durations, none missing. `place` names a row for errors."""
    kind = times.dtype
    if kind.is_temporal():
        unit = getattr(kind, "time_unit", "ns")
        rate = Fraction(1, _DAY) if kind == pl.Date else Fraction(_PER_SECOND[unit])
        return times.to_physical().cast(pl.Int64).to_numpy(), TimeScale(rate, dated=True)
    if times.is_empty():
        return np.empty(0, np.int64), TimeScale()
    if not kind.is_numeric():
        raise InputError(f"Times must be numbers, dates or timestamps, not {kind} values.")
    if kind.is_float():
        values = times.to_numpy()
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            raise InputError(f"The time at {place(row)} is {values[row]}; correct or remove it.")
        return _decimal_ticks(values)
    ticks = times.to_physical().cast(pl.Int64, strict=False)
    if not ticks.has_nulls():
        return ticks.to_numpy(), TimeScale(Fraction(10 ** getattr(kind, "scale", 0)))
    if kind.is_decimal():
        return _decimal_ticks(times.cast(pl.Float64).to_numpy())
    raise InputError(f"The time at {place(ticks.is_null().arg_true()[0])} is too large to be one.")


def detect_epoch(scale: TimeScale, first: Ticks, last: Ticks) -> TimeScale:
    """`scale`, made dated if numbers from the ticks `first` to `last` can be Unix times."""
    for unit, per_second in () if scale.dated else _EPOCH_UNITS.items():
        rate = scale.rate * per_second
        if _EPOCH_RANGE[0] <= first / rate and last / rate < _EPOCH_RANGE[1]:
            return TimeScale(rate, True, scale.whole, unit)
    return scale


def common_scale(parts: Sequence[tuple[TimeScale, float]]) -> TimeScale:
    """The scale of times in parts, from each part's own and the largest magnitude of its ticks."""
    scales = {scale for scale, _ in parts} or {TimeScale()}
    if len({scale.dated for scale in scales}) > 1:
        raise InputError("The parts hold times that cannot be compared: dates and numbers.")
    finest = max(scales)
    if len(scales) == 1 or all(
        scale.whole and _has_room(largest / scale.rate, finest) for scale, largest in parts
    ):
        return finest
    return TimeScale(dated=finest.dated, whole=False)


def _has_room(largest: float, scale: TimeScale) -> bool:
    """Whether times up to `largest` have exact ticks. Decimal places pass through a float."""
    return largest * scale.rate < (2**51 if scale.rate > 1 and not scale.dated else 2**63)


def _decimal_ticks(values: Array) -> tuple[Array, TimeScale]:
    """Floats as whole numbers of the largest decimal place that spells every one exactly."""
    wide, largest = values.astype(np.float64), float(np.abs(values).max())

    for rate in (10**places for places in range(19)):
        if not _has_room(largest, scale := TimeScale(Fraction(rate))):
            break
        ticks = np.rint(wide * rate)
        if ((ticks / rate).astype(values.dtype) == values).all():
            return ticks.astype(np.int64), scale
    return wide, TimeScale(whole=False)
