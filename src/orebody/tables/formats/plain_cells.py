"""Kernels that read one cell, if it is spelt as a program writes it.

Each takes the bytes of a text, a cell's offset and its length, and returns the value as 64 bits,
or `UNREAD`. They decide nothing about a column: any other spelling, and any value that they cannot
be sure of, is left to `formats`. They read up to `MARGIN` bytes ahead.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody._base.simd import (
    bits,
    convert,
    exact_fma,
    lane,
    load,
    reinterpret,
    splat_like,
    trailing_zeros,
    where,
)
from orebody.tables.cells import FIRST_DAY

UNREAD = -(2**63) + 1  # As a float, too small to be read; as a number or a date, too large.
MARGIN = 128
NO_MARK = 0

_MINUS, _PLUS, _POINT, _COLON, _ZERO, _SPACE, _T, _E = b"-+.:0 Te"
_EACH_BYTE = 0x0101010101010101
_MOST_DIGITS, _EXACT_DIGITS = 18, 15  # That an integer and a float always hold.
_TENS = 10 ** np.arange(_MOST_DIGITS + 1)
_LEAST_POWER, _MOST_POWER = -250, 15
# Each power of ten as the sum of two floats, which is right to 106 bits.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** k for k in range(_LEAST_POWER, _MOST_POWER + 1))
    ]
)
_MONTH_ENDS = np.cumsum(  # From 0 to 365, and then for a leap year.
    [[0, 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] for february in (28, 29)], axis=1
).ravel()


@inline
def word_at(text: Array, at: int) -> int:
    """Eight bytes as an integer, the first lowest."""
    return lane(reinterpret(load(text, at), np.int64), 0)


@inline
def byte_at(text: Array, at: int) -> int:
    """`text[at]`, without the test for a negative index."""
    return int(np.int64(text[np.uintp(at)]))


@inline
def first_bytes(word: int, n: int) -> int:
    """The lowest `n` bytes of a word, for `n` from 0 to 8. No shift may be by 64 bits."""
    return word & ~(-1 << 4 * n << 4 * n)


@inline
def _non_digits(text: Array, at: int) -> int:
    """A bit for each of the next 64 bytes that is no digit."""
    return bits(load(text, at) - _ZERO > 9)


@inline
def _joined(digits: Any) -> Any:
    """The number whose digits are a word's bytes, joined in pairs, in fours, then as a whole."""
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF
    return (digits * 10_000 + (digits >> 32)) & 0xFFFFFFFF


@inline
def _up_to_eight(text: Array, at: int, n: int) -> int:
    return _joined((word_at(text, at) & (15 * _EACH_BYTE)) << (64 - 8 * n))


@inline
def _appended(value: int, text: Array, at: int, n: int) -> int:
    """`value` followed by `n` digits, at least one. Negative if it was, or if that is too long."""
    end, some = at + n, ((n - 1) & 7) + 1
    while np.uint64(value) < np.uint64(_TENS[np.uintp(_MOST_DIGITS - some)]):
        value = value * _TENS[np.uintp(some)] + _up_to_eight(text, at, some)
        at, some = at + some, 8
        if at == end:
            return value
    return -1


@inline
def _unsigned(text: Array, at: int, n: int) -> int:
    """The value of `n` digits; negative if there are none, or if a zero first makes them a code."""
    if n < 1 or (byte_at(text, at) == _ZERO) & (n > 1):
        return -1
    return _appended(0, text, at, n)


@inline
def read_integer(text: Array, at: int, length: int) -> int:
    """`-120`, spelt just as its value prints."""
    negative = int(byte_at(text, at) == _MINUS)
    at, length = at + negative, length - negative
    value = _unsigned(text, at, length) if trailing_zeros(_non_digits(text, at)) == length else -1
    return UNREAD if value < negative else (value ^ -negative) + negative


@inline
def read_decimal(text: Array, at: int, length: int, mark: int) -> int:
    """`-120`, `1.25` or `1.25e-07` as the bits of the nearest float, if that is below 2**53."""
    negative = int(byte_at(text, at) == _MINUS)
    at, length = at + negative, length - negative
    others = _non_digits(text, at)
    whole = trailing_zeros(others)
    value, end, power = _unsigned(text, at, whole), whole, 0
    if whole < length and byte_at(text, at + whole) == mark:
        end = trailing_zeros(others ^ (others & -others))
        power = whole + 1 - end
        value = _appended(value, text, at + whole + 1, -power) if power < 0 else -1
    if value < 0 or end >= 64:
        return UNREAD
    if end == length and length <= _EXACT_DIGITS:
        nearest = value / _TENS[np.uintp(-power)]  # Both are exact, so this rounds once.
    else:
        power += _exponent(text, at + end, length - end) if end < length else 0
        nearest = _scaled(value, power) if _LEAST_POWER <= power <= _MOST_POWER else np.nan
    signed = int(np.float64(nearest).view(np.int64)) | (negative << 63)
    return signed if nearest < 2.0**53 else UNREAD


@inline
def _exponent(text: Array, at: int, length: int) -> int:
    """`e-07`; for anything else, a power that is out of range."""
    sign = byte_at(text, at + 1)
    first = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
    n = trailing_zeros(_non_digits(text, first))
    if byte_at(text, at) | 32 != _E or first + n != at + length or not 1 <= n <= 3:
        return _LEAST_POWER - 1
    return _up_to_eight(text, first, n) * (-1 if sign == _MINUS else 1)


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
def read_short_numbers(words: Any, lengths: Any, mark: int) -> tuple[Any, int]:
    """Vectors of cells at once, as `read_decimal` or with `NO_MARK` as `read_integer` reads them.

    Returns the values, and a bit for each that was read. None longer than its word is.
    """
    negative = (words & 255) == _MINUS
    words, n = where(negative, words >> 8, words), where(negative, lengths - 1, lengths)
    digits = (words ^ (_ZERO * _EACH_BYTE)) << ((64 - 8 * n) & 63)
    each = reinterpret(digits, np.uint8)
    others = reinterpret(where(each > 9, splat_like(each, 255), 0), np.int64)
    point = others & -others  # The lowest bit of the first byte that is no digit.
    is_whole = others == 0
    is_marked = ((digits ^ ((mark ^ _ZERO) * _EACH_BYTE)) & others) == 0
    is_inner = (others == 255 * point) & (others > 0) & ((words & 255) != mark)
    is_code = ((words & 255) == _ZERO) & (n > 1) & (((words >> 8) & 255) != mark)
    read = bits(is_whole) | (0 if mark == NO_MARK else bits(is_marked & is_inner))
    read &= bits((n >= 1) & (lengths <= 8) & ~is_code)

    before = where(is_whole, 0, point - 1)
    values = _joined(((digits & before) << 8) | (digits & ~(before | others)))
    if mark == NO_MARK:
        return where(negative, -values, values), read & ~bits(negative & (values == 0))
    scales = where(is_whole, 1, _joined(point))
    # Through 32 bits, since few processors convert vectors of 64. Dividing rounds just once.
    floats = convert(convert(values, np.int32), np.float64)
    floats /= convert(convert(scales, np.int32), np.float64)
    return reinterpret(where(negative, -floats, floats), np.int64), read


@inline
def _three_pairs(text: Array, at: int, mark: int) -> tuple[int, int, int]:
    """The numbers in `12:30:45`, if `mark` is between them; otherwise the first is over 99."""
    marks = 0x0000010000010000
    word = word_at(text, at) ^ (_ZERO * (_EACH_BYTE - marks) + mark * marks)
    pairs = word & 0x0F0F000F0F000F0F
    pairs = (pairs & 0x000F00000F00000F) * 10 + (pairs >> 8)
    first = 100 if word & (255 * marks) else pairs & 255
    return first, (pairs >> 24) & 255, (pairs >> 48) & 255


@inline
def read_day(text: Array, at: int, length: int) -> int:
    """`2024-04-03` as days since 1970."""
    year, month, day = _three_pairs(text, at + 2, _MINUS)
    centuries = 10 * (byte_at(text, at) - _ZERO) + byte_at(text, at + 1) - _ZERO
    is_spelt = length == 10 and _non_digits(text, at) & 0x3FF == 0b0010010000 and year < 100
    if not (is_spelt and centuries >= 10 and 1 <= month <= 12):
        return UNREAD
    leap = int(((year if year else centuries) & 3) == 0)
    entry = np.uintp(13 * leap + month)
    before = _MONTH_ENDS[entry - np.uintp(1)]
    if not 1 <= day <= _MONTH_ENDS[entry] - before:
        return UNREAD
    years = 100 * centuries + year
    leap_days = (years >> 2) - centuries + (centuries >> 2) - leap
    return 365 * (years - 1) + leap_days + before + day - 1 + FIRST_DAY


@inline
def read_moment(text: Array, at: int, length: int) -> int:
    """`2024-04-03 13:05:09` or `2024-04-03T13:05:09.25` as microseconds since 1970."""
    days, (hours, minutes, seconds) = read_day(text, at, 10), _three_pairs(text, at + 11, _COLON)
    others, joint = _non_digits(text, at + 11), byte_at(text, at + 10)
    is_spelt = length >= 19 and others & 255 == 0b00100100 and joint in (_SPACE, _T)
    if days == UNREAD or not (is_spelt and hours < 24 and minutes < 60 and seconds < 60):
        return UNREAD
    moment = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1_000_000
    if length == 19:
        return moment
    n = length - 20
    if byte_at(text, at + 19) != _POINT or not 1 <= n <= 6 or trailing_zeros(others >> 9) != n:
        return UNREAD
    return moment + _up_to_eight(text, at + 20, n) * _TENS[6 - n]
