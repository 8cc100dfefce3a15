"""From an order log to a row for each customer: recency, frequency and monetary value.

Each part is summarised by customer and order, and the summaries are merged, so memory grows
with the number of orders and not with their lines.
"""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import polars as pl

from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.distributed.data.inputs import InputTable, WholeTable, open_input
from orebody.patterns.rows import label_column
from orebody.tables.notes import warn_of
from orebody.tables.options import WriteOptions
from orebody.tables.source import Source, open_table
from orebody.tables.types.column_format import ColumnFormat

MEASURES = ("recency", "frequency", "monetary", "tenure")
_MOST_DAYS = 3_000_000  # Julian day numbers stay below this, and seconds since 1970 above it.


class LogColumns(NamedTuple):
    """The columns of an order log. The amount is the product of its columns."""

    customer: str
    time: str
    amount: tuple[str, ...]
    order: str | None


@dataclass
class Customers(Reportable):
    """An order log rolled up, with what a reader should know of how."""

    view_name: ClassVar[str] = "customers"

    frame: pl.DataFrame
    columns: LogColumns
    as_of: dt.date | int
    n_rows: int
    notes: list[str]
    write_options: WriteOptions | None = None


def rfm(
    table: Any,
    customer: str,
    time: str,
    amount: str | Sequence[str],
    order: str | None = None,
    as_of: dt.date | str | int | None = None,
    *,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """Roll an order log up into a row for each customer, ready for `segment`.

    The frame has the customer column; `recency` and `tenure`, the calendar days from the last and
    the first order to `as_of`; `frequency`, the orders with a positive amount in some row; and
    `monetary`, the sum of the amounts, net of returns. Rows with no customer or no time are left
    out, with an `OrebodyWarning`.

    Parameters
    ----------
    table
        A path or a frame; or a glob, a very large file or a Dask frame, which are read in parts.
    customer
        The column that says who ordered.
    time
        The column of dates, timestamps or day numbers.
    amount
        The column of money, or a list of columns to multiply, such as quantity and price.
    order
        The column that says which order a row belongs to. Without it, a day is an order.
    as_of
        The day to count to; later rows are left out. By default, the log's last day.
    n_jobs
        Threads to use; by default, every core.
    """
    result = roll_up(open_input(table, n_jobs=n_jobs), customer, time, amount, order, as_of)
    warn_of(result.notes)
    return result.frame


def roll_up(
    table: InputTable,
    customer: str,
    time: str,
    amount: str | Sequence[str],
    order: str | None = None,
    as_of: dt.date | str | int | None = None,
) -> Customers:
    """`rfm`, with its notes."""
    outline = table.outline
    columns = _resolve(outline, customer, time, amount, order)
    if not table.height:
        raise InputError(f"{table.name or 'The table'} has no rows.")
    time_format = outline.time_format(columns.time)
    if not isinstance(table, WholeTable):
        _read_log(outline, columns, time_format)  # Raises what is wrong before any long work.
    is_dated = outline.column(columns.time, time_format).dtype.is_temporal()
    last_day = None if as_of is None else _day_number(as_of, is_dated)

    summaries = table.parts.collect(_summarise, columns, time_format, last_day)
    orders = pl.concat([orders for orders, _ in summaries], how="vertical_relaxed")
    counts = pl.concat([counts for _, counts in summaries])
    if orders.is_empty():
        raise InputError(
            f"No row has a customer ({columns.customer}) and a time ({columns.time})"
            f"{'' if as_of is None else f' up to {as_of}'}."
        )
    last_day = counts["last_day"].to_numpy().max() if last_day is None else last_day
    frame = _merge(orders, int(last_day)).rename({"customer": columns.customer})

    notes = [*table.notes, *_count_notes(counts, columns)]
    day = dt.date(1970, 1, 1) + dt.timedelta(int(last_day)) if is_dated else int(last_day)
    return Customers(frame, columns, day, int(orders["rows"].sum()), notes, outline.write_options)


def _resolve(
    source: Source, customer: str, time: str, amount: str | Sequence[str], order: str | None
) -> LogColumns:
    order = None if order is None else source.resolve(order)
    amounts = tuple(source.resolve_all(amount))
    columns = LogColumns(source.resolve(customer), source.resolve(time), amounts, order)
    if not amounts or len({columns.customer, columns.time, *amounts}) < 2 + len(amounts):
        raise InputError("customer, time and amount must each name a column of their own.")
    if columns.customer in MEASURES:
        raise InputError(f"The customer column cannot be called {customer!r}; rename it.")
    return columns


def _days(times: pl.Series) -> pl.Series:
    """The calendar day of each time, as a whole number."""
    if times.dtype in (pl.Date, pl.Datetime):
        return times.dt.date().cast(pl.Int64)
    if not times.dtype.is_numeric() or (times.abs() > _MOST_DAYS).any():
        raise InputError(
            f"{times.name!r} holds neither dates nor day numbers. If it holds dates in another "
            f"spelling, say so with types={{{times.name!r}: 'date'}} (--types)."
        )
    return times.cast(pl.Float64).floor().cast(pl.Int64)


def _day_number(as_of: object, is_dated: bool) -> int:
    try:
        times = open_table(pl.DataFrame({"as_of": [str(as_of)]})).as_times("as_of")
        if isinstance(as_of, dt.datetime):  # Its own day, whatever its zone.
            times = pl.Series([as_of.date()])
        if times.count() and times.dtype.is_temporal() == is_dated:
            return _days(times)[0]
    except InputError:
        pass
    wanted = "a date such as 2024-12-31" if is_dated else "a day number, as the times are"
    raise InputError(f"as_of={as_of!r} must be {wanted}.")


def _read_log(
    source: Source, columns: LogColumns, time_format: ColumnFormat | None
) -> pl.DataFrame:
    def ids(name: str) -> pl.Series:
        labels = label_column(source, name)
        return labels.str.strip_chars() if labels.dtype == pl.String else labels

    first, *others = map(source.as_amounts, columns.amount)
    amounts = math.prod(others, start=first)
    if amounts.is_infinite().any():
        place = source.place(amounts.is_infinite().arg_true()[0])
        raise InputError(f"The amount in {place} is infinite. Correct it, or empty the cell.")
    days = _days(source.column(columns.time, time_format))
    log = pl.DataFrame({"customer": ids(columns.customer), "day": days, "amount": amounts})
    return log.with_columns(order=ids(columns.order) if columns.order else pl.lit(None, pl.Int64))


def _summarise(
    part: Source, columns: LogColumns, time_format: ColumnFormat | None, last_day: int | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each customer, order and day; and one row of counts."""
    log, day, amount = _read_log(part, columns, time_format), pl.col("day"), pl.col("amount")
    is_whole = pl.col("customer").is_not_null() & day.is_not_null()
    is_kept = is_whole if last_day is None else is_whole & (day <= last_day)
    counts = log.select(
        no_customer=pl.col("customer").null_count(),
        no_time=(pl.col("customer").is_not_null() & day.is_null()).sum(),
        no_amount=(is_kept & amount.is_null()).sum(),
        no_order=(is_kept & pl.col("order").is_null()).sum(),
        last_day=day.max().fill_null(-_MOST_DAYS),
    )
    by_order = log.lazy().filter(is_kept).group_by("customer", "order", "day")
    return by_order.agg(amount.sum(), bought=amount.max() > 0, rows=pl.len()).collect(), counts


def _merge(orders: pl.DataFrame, last_day: int) -> pl.DataFrame:
    # Rows with no order count as one order a day.
    day, order = pl.col("day"), pl.col("order")
    n_orders = order.filter(pl.col("bought") & order.is_not_null()).n_unique()
    n_days = day.filter(pl.col("bought") & order.is_null()).n_unique()
    return (
        orders.group_by("customer")
        .agg(
            recency=last_day - day.max(),
            frequency=(n_orders + n_days).cast(pl.Int64),
            monetary=pl.col("amount").sum().round(6),  # So that the order of adding does not show.
            tenure=last_day - day.min(),
        )
        .sort("customer")
    )


def _count_notes(counts: pl.DataFrame, columns: LogColumns) -> list[str]:
    sentences = {
        "no_customer": ("Left out", f"with no customer ({columns.customer})"),
        "no_time": ("Left out", f"with no time ({columns.time})"),
        "no_amount": ("Counted nothing for", f"with no amount ({', '.join(columns.amount)})"),
    }
    if columns.order:
        sentences["no_order"] = ("Counted by day", f"with no order ({columns.order})")
    totals = {words: int(counts[name].sum()) for name, words in sentences.items()}
    return [f"{verb} {counted(n, 'row')} {why}." for (verb, why), n in totals.items() if n]
