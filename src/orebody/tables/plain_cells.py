"""Kernels that read one cell, if it is spelt as a program writes it.

Each takes the bytes of a text and the offset of a cell, and returns where the value ends, or
`UNREAD`, with the value as 64 bits. They decide nothing about a column: any other spelling, and
any value that they cannot be sure of, is left to `formats`. They read up to `MARGIN` bytes ahead.
"""

from fractions import Fraction

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline
from orebody._base.simd import exact_fma, lane, load, reinterpret, trailing_zeros

UNREAD = -1
MARGIN = 128

_MINUS, _PLUS, _POINT, _COLON, _ZERO, _SPACE, _T, _E = b"-+.:0 Te"
_EACH_BYTE = 0x0101010101010101
_MOST_DIGITS = 18
_TENS = 10 ** np.arange(_MOST_DIGITS + 1)
_LEAST_POWER, _MOST_POWER = -250, 15
# Each power of ten as the sum of two floats, which is right to 106 bits.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** k for k in range(_LEAST_POWER, _MOST_POWER + 1))
    ]
)
_MONTH_STARTS = np.cumsum(  # In a common year and in a leap year.
    [[0, 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] for february in (28, 29)], axis=1
)
_DAYS_TO_1970 = 719_162


@inline
def word_at(text: Array, at: int) -> int:
    """Eight bytes as an integer, the first lowest."""
    return lane(reinterpret(load(text, at), np.int64), 0)


@inline
def first_bytes(word: int, n: int) -> int:
    """The lowest `n` bytes of a word, for `n` from 0 to 8. No shift may be by 64 bits."""
    return word & ~(-1 << 4 * n << 4 * n)


@inline
def _above_nine(word: int) -> int:
    """A word with some bit set in each byte that is above 9, and none in the others."""
    low = 15 * _EACH_BYTE
    return (word | ((word & low) + 6 * _EACH_BYTE)) & ~low


@inline
def _digits(text: Array, at: int, value: int) -> tuple[int, int]:
    """Append a run of digits to `value`, eight at a time. Stops on a digit if there is no room."""
    while True:
        word = word_at(text, at) ^ (_ZERO * _EACH_BYTE)
        n = trailing_zeros(_above_nine(word)) >> 3
        if value >= _TENS[_MOST_DIGITS - n]:
            return at, value
        word = word << (32 - 4 * n) << (32 - 4 * n)
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
        value = value * _TENS[n] + ((word * 10_000 + (word >> 32)) & 0xFFFFFFFF)
        at += n
        if n < 8:
            return at, value


@inline
def _unsigned(text: Array, at: int) -> tuple[int, int]:
    """Digits without a leading zero, which would make them a code."""
    end, value = _digits(text, at, 0)
    is_plain = (end > at) & ((text[at] != _ZERO) | (end == at + 1))
    return (end if is_plain else UNREAD), value


@inline
def read_integer(text: Array, at: int) -> tuple[int, int]:
    """`-120`."""
    negative = text[at] == _MINUS
    end, value = _unsigned(text, at + negative)
    return end, -value if negative else value


@inline
def read_decimal(text: Array, at: int, mark: int) -> tuple[int, int]:
    """`-120`, `1.25` or `1.25e-07` as the bits of the nearest float, if that is below 2**53."""
    negative = text[at] == _MINUS
    end, value = _unsigned(text, at + negative)
    if end == UNREAD:
        return UNREAD, 0
    power = 0
    if text[end] == mark:
        first = end + 1
        end, value = _digits(text, first, value)
        power = first - end
        if end == first:
            return UNREAD, 0
    if text[end] | 32 == _E:
        sign = text[end + 1]
        first = end + 1 + ((sign == _MINUS) | (sign == _PLUS))
        end, exponent = _digits(text, first, 0)
        power += -exponent if sign == _MINUS else exponent
        if not first < end <= first + 3:
            return UNREAD, 0
    if not _LEAST_POWER <= power <= _MOST_POWER:
        return UNREAD, 0
    nearest = _scaled(value, power)
    if not nearest < 2.0**53:
        return UNREAD, 0
    return end, np.float64(nearest).view(np.int64) | (np.int64(negative) << 63)


@inline
def _scaled(value: int, power: int) -> float:
    """The float nearest to `value * 10**power`; NaN if that is too near a tie to tell."""
    high, low = _POWERS[power - _LEAST_POWER, 0], _POWERS[power - _LEAST_POWER, 1]
    rounded = np.float64(value)
    product = rounded * high
    rest = exact_fma(rounded, high, -product) + rounded * low + (value - np.int64(rounded)) * high
    doubt = product * 2.0**-90  # Far more than the error of `product + rest`.
    nearest = product + (rest + doubt)
    return nearest if nearest == product + (rest - doubt) else np.nan


@inline
def _three_pairs(text: Array, at: int, mark: int) -> tuple[int, int, int]:
    """The numbers in `12:30:45`, with `mark` between them; the first is `UNREAD` on a misfit."""
    marks = 0x0000010000010000
    word = word_at(text, at) ^ (_ZERO * (_EACH_BYTE - marks) + mark * marks)
    if _above_nine(word) | (word & (255 * marks)):
        return UNREAD, 0, 0
    word = word * 10 + (word >> 8)
    return word & 255, (word >> 24) & 255, (word >> 48) & 255


@inline
def read_day(text: Array, at: int) -> tuple[int, int]:
    """`2024-04-03` as days since 1970."""
    year, month, day = _three_pairs(text, at + 2, _MINUS)
    millennium, century = np.int64(text[at]) - _ZERO, np.int64(text[at + 1]) - _ZERO
    if year == UNREAD or not (1 <= millennium <= 9 and 0 <= century <= 9 and 1 <= month <= 12):
        return UNREAD, 0
    centuries = 10 * millennium + century
    leap = np.int64(((year if year else centuries) & 3) == 0)
    before = _MONTH_STARTS[leap, month - 1]
    if not 1 <= day <= _MONTH_STARTS[leap, month] - before:
        return UNREAD, 0
    years = 100 * centuries + year
    leap_days = (years >> 2) - centuries + (centuries >> 2) - leap
    return at + 10, 365 * (years - 1) + leap_days + before + day - 1 - _DAYS_TO_1970


@inline
def read_clock(text: Array, at: int, days: int) -> tuple[int, int]:
    """` 13:05:09` or `T13:05:09.25`, after a day, as microseconds since 1970."""
    hours, minutes, seconds = _three_pairs(text, at + 1, _COLON)
    if text[at] not in (_SPACE, _T) or not (0 <= hours < 24 and minutes < 60 and seconds < 60):
        return UNREAD, 0
    moment = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1_000_000
    if text[at + 9] != _POINT:
        return at + 9, moment
    end, fraction = _digits(text, at + 10, 0)
    if not at + 10 < end <= at + 16:
        return UNREAD, 0
    return end, moment + fraction * _TENS[at + 16 - end]
