"""Arithmetic as SQLGlot trees. Text only ever enters one as a literal or a quoted name."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

from sqlglot import exp

Sql: TypeAlias = Any  # An expression, or a Python value that stands for its literal.

_RUN = 50  # Operands in a row. SQLite limits the depth of a sum and the arguments of a function.


def literal(value: Sql) -> Sql:
    if isinstance(value, exp.Expr):
        return value
    if value is None or isinstance(value, str):
        return exp.convert(value)
    if isinstance(value, Integral):
        return exp.Literal(this=str(value), is_string=False)
    text = repr(float(value) + 0.0)  # Without an exponent, some databases would read a decimal.
    return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)


def _operator(kind: type, **options: bool) -> Callable[[Sql, Sql], Sql]:
    def operand(value: Sql) -> Sql:
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else literal(value)

    return lambda a, b: kind(this=operand(a), expression=operand(b), **options)


plus, minus, times = _operator(exp.Add), _operator(exp.Sub), _operator(exp.Mul)
divide = _operator(exp.Div, typed=True)
equal, less, at_most = _operator(exp.EQ), _operator(exp.LT), _operator(exp.LTE)


def call(function: str, *arguments: Sql) -> Sql:
    """A function that the dialect has under this very name."""
    return exp.Anonymous(this=function, expressions=[*map(literal, arguments)])


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def is_in(value: Sql, choices: Iterable[Sql]) -> Sql:
    return exp.In(this=value, expressions=[*map(literal, choices)])


def as_double(value: Sql) -> Sql:
    return exp.Cast(this=literal(value), to=exp.DataType.build("double"))


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql = None, of: Sql = None) -> Sql:
    """The value of the first branch whose condition holds, or which equals `of`."""
    ifs = [exp.If(this=literal(when), true=literal(then)) for when, then in branches]
    default = None if otherwise is None else literal(otherwise)
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else literal(otherwise)


def lookup(key: Sql, values: Mapping[Any, Sql] | Sequence[Sql], otherwise: Sql = None) -> Sql:
    pairs = values.items() if isinstance(values, Mapping) else enumerate(values)
    return case(pairs, otherwise, key)


def short_lookup(key: Sql, values: Mapping[int, float]) -> Sql:
    """For a key that is always listed, so that the commonest value can serve for ELSE."""
    ((usual, _),) = Counter(values.values()).most_common(1)
    return lookup(key, {at: value for at, value in values.items() if value != usual}, usual)


def clip(value: Sql, low: float, high: float) -> Sql:
    """NULL stays NULL, which LEAST and GREATEST would not give everywhere."""
    ends = [(less(value, low), low), (less(high, value), high)]
    return case([end for end in ends if abs(end[1]) < float("inf")], value)


def in_runs(combine: Callable[[list[Sql]], Sql], values: Iterable[Sql]) -> Sql:
    level = [*map(literal, values)]
    while len(level) > 1:
        runs = (level[start : start + _RUN] for start in range(0, len(level), _RUN))
        level = [combine(run) if len(run) > 1 else run[0] for run in runs]
    return level[0]


def _chain(kind: type, values: Iterable[Sql]) -> Sql:
    def join(run: list[Sql]) -> Sql:
        return exp.Paren(this=functools.reduce(lambda a, b: kind(this=a, expression=b), run))

    return in_runs(join, values)


def total(terms: Iterable[Sql]) -> Sql:
    return _chain(exp.Add, [*terms] or [0.0])


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _chain(exp.Or, conditions)


def dot(values: Sequence[Sql], weights: Iterable[float], constant: float = 0.0) -> Sql:
    terms = [times(v, weight) for v, weight in zip(values, weights, strict=True) if weight]
    return total([*terms, constant] if constant else terms)
