"""One SELECT of a table's columns and some answers, worked out in named steps."""

import functools
import math
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from orebody._base.checks import one_of
from orebody._base.errors import InputError, LimitError
from orebody.columns.categories import MISSING, UNSEEN
from orebody.columns.encoding import Encoding
from orebody.tables.layout.body import unused_name
from orebody.tables.types.column_format import ColumnFormat
from orebody.tables.types.conversion import BOOLEAN_WORDS
from orebody.workflow.sql import expressions as e
from orebody.workflow.sql.expressions import Sql


class SqlDialect(NamedTuple):
    """What differs between databases. In the templates, `x` stands for a column."""

    days: str  # Since 1970.
    steps: str  # Where the steps go, so that they are not in the result: see `select`.
    is_text: str
    fence: str = ""  # Keeps a step from being copied into each of its uses.
    number: str = "CAST(x AS DOUBLE)"  # From text, or else an error.
    most_bytes: float = math.inf
    least: str = "LEAST"
    greatest: str = "GREATEST"


# In SQLite any column may hold text, which would pass for 0 or NULL. Text with no digit is missing.
# Other text must stop the query, and a bad JSON path is the one error that a SELECT can word.
_SQLITE_VALUE = (
    "CASE WHEN NOT x GLOB '*[0-9]*' THEN NULL WHEN {test} THEN {value} "
    "ELSE JSON_TYPE('0', 'not a plain number or an ISO date: ' || x) END"
)

DIALECTS = {
    "postgres": SqlDialect(
        days="EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) / 86400",
        steps="lateral",
        is_text="PG_TYPEOF(x) IN ('text', 'varchar', 'char')",
        fence="OFFSET 0",
    ),
    "sqlite": SqlDialect(
        days=_SQLITE_VALUE.format(test="x GLOB '????-??-??*'", value="JULIANDAY(x) - 2440587.5"),
        steps="scalar",
        is_text="TYPEOF(x) = 'text'",
        fence="LIMIT -1 OFFSET 0",
        number=_SQLITE_VALUE.format(test="NOT x GLOB '*[^0-9.eE+-]*'", value="CAST(x AS REAL)"),
        least="MIN",
        greatest="MAX",
    ),
    "duckdb": SqlDialect(
        "EPOCH_US(CAST(x AS TIMESTAMP)) / 864e8", "except", "TYPEOF(x) = 'VARCHAR'"
    ),
    "snowflake": SqlDialect(
        days="DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP)) / 864e8",
        steps="except",
        is_text="IS_VARCHAR(TO_VARIANT(x))",
    ),
    "bigquery": SqlDialect(
        days="UNIX_MICROS(CAST(x AS TIMESTAMP)) / 864e8",
        steps="except",
        is_text="TYPEOF(x) = 'STRING'",
        number="CAST(x AS FLOAT64)",
        most_bytes=1_024_000,
    ),
}

_MOST_STEP_COLUMNS = 1600  # PostgreSQL's limit.
_TIE = 1e-12  # Scores this close, relative to their size, differ only by rounding.
_NO_NUMBERS = ("", "-", "?", "na", "n/a", "nan", "null", "inf", "-inf", "infinity", "-infinity")
_SPACES = " \t\u00a0"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def refuse(what: str, why: str) -> InputError:
    return InputError(f"SQL cannot express {what}: {why}. Use `orebody apply` for this model.")


class SqlQuery:
    """`table` is a name, with dots between any schema and table, or a list of those parts."""

    def __init__(self, table: str | Sequence[str], dialect: str) -> None:
        self._name = one_of("dialect", dialect, DIALECTS)
        self.dialect = DIALECTS[self._name]
        parts = table.split(".") if isinstance(table, str) else table
        is_list = isinstance(parts, list | tuple) and 1 <= len(parts) <= 3
        if not is_list or not all(isinstance(part, str) and part for part in parts):
            raise InputError(f"table={table!r} must name a table, as 'shop.customers' does.")
        names = dict(zip(("table", "db", "catalog"), reversed(parts), strict=False))
        self._table = exp.table_(**names, quoted=True, alias="t")
        self._steps: list[list[Sql]] = []

    def step(self, name: str, values: Iterable[Sql]) -> list[Sql]:
        """Work the values out once, and return the columns that hold them."""
        taken = sum(map(len, self._steps))
        named = {f"ob_{name}{at}": value for at, value in enumerate(values, taken)}
        if taken + len(named) > _MOST_STEP_COLUMNS:
            raise LimitError(
                f"This model needs more than the {_MOST_STEP_COLUMNS:,} working columns that a "
                "SELECT may have. Fit it on fewer columns, or use `orebody apply`."
            )
        if named:
            self._steps.append([e.literal(v).as_(alias, copy=False) for alias, v in named.items()])
        return [*map(exp.column, named)]

    def _fill(self, template: str, value: Sql) -> Sql:
        tree = sqlglot.parse_one(template, self._name)
        return tree.transform(lambda node: value.copy() if node == exp.column("x") else node)

    def encode(self, column: Encoding) -> Sql:
        """`Encoding.encode`. Only the first step may use it."""
        return self._code(column) if column.levels else self._number(column.name, column.format)

    def _number(self, name: str, format: ColumnFormat) -> Sql:
        """A column as a float, dates being days since 1970."""
        column, markers = _column(name), format.missing or ()
        if format.type in ("date", "datetime"):
            value = e.as_double(self._fill(self.dialect.days, column))
            day = exp.Substring(this=_as_text(column), start=e.literal(1), length=e.literal(10))
            return e.case([(e.is_in(day, markers), None)], value) if markers else value
        if format.type not in ("integer", "number"):
            raise refuse(f"the column {name!r}", "databases store times and durations differently")
        stored, text = e.as_double(column), _as_text(column)
        branches = [
            (exp.not_(self._fill(self.dialect.is_text, column)), _if_finite(stored)),
            (e.is_in(_folded(text), dict.fromkeys([*_NO_NUMBERS, *map(str.lower, markers)])), None),
        ]
        value = e.case(branches, self._fill(self.dialect.number, _as_numeral(text, format)))
        sentinels = (number for number in map(_as_float, markers) if number is not None)
        return functools.reduce(functools.partial(e.call, "NULLIF"), sentinels, value)

    def _code(self, column: Encoding) -> Sql:
        """A category's place among its levels, `MISSING` or `UNSEEN`."""
        name, format, labels, exact = column.name, column.format, column.levels, column.exact_text
        codes: dict[Sql, int]
        if format.type in ("integer", "number"):
            key = e.call("COALESCE", self._number(name, format), 1e308)
            codes = {_as_float(label): at for at, label in enumerate(labels)} | {1e308: MISSING}
            return e.lookup(key, {n: code for n, code in codes.items() if n is not None}, UNSEEN)
        key = e.call("COALESCE", _as_text(_column(name)), "")
        key, codes = key if exact else _folded(key), {}
        missing = ((MISSING, marker) for marker in ("", *(format.missing or ())))
        for code, label in (*missing, *enumerate(labels)):
            spellings = [label] if exact else _lower_spellings(label)
            if format.type == "boolean":
                spellings = BOOLEAN_WORDS.get(label, spellings)
            codes = dict.fromkeys(spellings, code) | codes
        return e.lookup(key, dict(sorted(codes.items(), key=lambda pair: pair[1])), UNSEEN)

    def least(self, values: Iterable[Sql]) -> Sql:
        """Of values that are all NULL, or none."""
        return e.in_runs(lambda run: e.call(self.dialect.least, *run), values)

    def greatest(self, values: Iterable[Sql]) -> Sql:
        return e.in_runs(lambda run: e.call(self.dialect.greatest, *run), values)

    def first_least(self, name: str, scores: Iterable[Sql], answers: Iterable[Sql]) -> Sql:
        """The answer that goes with the least score; of equal ones, the first."""
        own = self.step(f"{name}_score", scores)
        (least,) = self.step(f"{name}_least", [self.least(own)])
        limit = e.plus(least, e.times(e.call("ABS", least), _TIE))
        branches = [(e.at_most(s, limit), answer) for s, answer in zip(own, answers, strict=True)]
        return self.step(name, [e.case(branches)])[0]

    def select(self, answers: Mapping[str, Sql], taken: Iterable[str]) -> str:
        """The table's columns and then the answers, with a suffix on any name that is `taken`."""
        folded = {name.casefold() for name in taken}
        named = {unused_name(name, folded): value for name, value in answers.items()}
        own = exp.Column(this=exp.Star(), table=exp.to_identifier("t", True))
        if self.dialect.steps == "scalar":
            each = (self._inner({n: v}).subquery(copy=False).as_(n, True) for n, v in named.items())
            query = exp.select(own, *each).from_(self._table, copy=False)
        elif self.dialect.steps == "lateral":
            inner = self._inner(named).subquery(copy=False)
            lateral = exp.Lateral(this=inner, alias=_alias("answers"))
            query = exp.select(own, "answers.*").from_(self._table)
            query = query.join(lateral, join_type="cross", copy=False)
        else:
            query = self._inner(named)
            steps = [exp.column(column.alias) for step in self._steps for column in step]
            query.set("expressions", [exp.Star(except_=steps), *query.expressions])
        sql = query.sql(self._name, pretty=True, pad=1, indent=1, max_text_width=10**6)
        if (size := len(sql.encode())) > self.dialect.most_bytes:
            raise LimitError(
                f"This model's SQL has {size:,} bytes, and {self._name} takes at most "
                f"{self.dialect.most_bytes:,}. Fit it on fewer columns, or use `orebody apply`."
            )
        return sql

    def _inner(self, answers: Mapping[str, Sql]) -> exp.Select:
        """The answers, from the steps. The first reads the table, or else the enclosing row.

        Steps are listed and not nested, since SQLite's parser has a shallow stack.
        """
        fence = sqlglot.parse_one(f"SELECT 1 {self.dialect.fence}", self._name).args
        source: Sql = self._table if self.dialect.steps == "except" else None
        listed = []
        for number, columns in enumerate(self._steps, 1):
            step = exp.Select(expressions=[exp.Star(), *columns] if source else columns)
            step = step.from_(source, copy=False) if source else step
            for clause in ("limit", "offset"):
                step.set(clause, fence.get(clause))
            listed.append(exp.CTE(this=step, alias=_alias(f"ob_step{number}")))
            source = exp.table_(f"ob_step{number}")
        last = exp.select("*").from_(source)
        last.set("with_", exp.With(expressions=listed))
        columns = [e.literal(value).as_(name, True, copy=False) for name, value in answers.items()]
        return exp.Select(expressions=columns).from_(last.subquery("ob_steps", False), copy=False)


def _alias(name: str) -> Sql:
    return exp.TableAlias(this=exp.to_identifier(name))


def _column(name: str) -> Sql:
    """With its table, since SQLite would take a misspelt name alone for text."""
    return exp.column(name, table="t", quoted=True)


def _as_text(value: Sql) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build("text"))


def _folded(text: Sql) -> Sql:
    return e.call("LOWER", exp.Trim(this=text, expression=e.literal(_SPACES)))


def _if_finite(number: Sql) -> Sql:
    return e.case([(e.less(e.call("ABS", number), 1e308), number)])


def _as_numeral(text: Sql, format: ColumnFormat) -> Sql:
    """`5%` as `5e-2`, and `($1,200)` as `-1200`. A mark that sets off no thousands is left in."""
    point, group = (",", ".") if format.decimal == "," else (".", ",")
    digits = exp.Trim(this=text, expression=e.literal(f"{_SPACES}%(){format.unit or ''}"))
    has_groups = exp.DPipe(this=digits, expression=e.literal(point)).like(f"%_{group}___{point}%")
    changes = [(format.unit, ""), ("(", "-"), (")", "")] if format.unit else []
    changes += [(" ", ""), ("%", "e-2"), (e.case([(has_groups, group)], ""), "")]
    for old, new in changes + [("\u00a0", ""), (",", ".")] * (point == ","):
        text = e.call("REPLACE", text, old, new)
    return text


def _as_float(text: str) -> float | None:
    try:
        return number if abs(number := float(text)) < 1e308 else None
    except ValueError:
        return None


def _lower_spellings(label: str) -> list[str]:
    """What LOWER makes of it in its usual cases, given that some databases change only ASCII."""
    cases = label, label.upper(), label.title(), label.capitalize()
    return [label.lower(), *(spelling.translate(_ASCII_LOWER) for spelling in cases)]
