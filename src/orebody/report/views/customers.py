"""What `orebody rfm` made of an order log."""

import math

import numpy as np

from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.text import counted, number, percent
from orebody.workflow.rfm import MEASURES, Customers

_QUANTILES = {"10%": 0.1, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9}
_LARGEST = 8


def view(result: Customers, example_rows: bool = False) -> View:
    frame, columns, n = result.frame, result.columns, result.frame.height
    amount, unit = " × ".join(columns.amount), "order" if columns.order else "shopping day"
    money = np.sort(frame["monetary"].to_numpy())[::-1]
    total, n_orders = float(money.sum()), int(frame["frequency"].sum())
    day = f"day {result.as_of}" if isinstance(result.as_of, int) else result.as_of
    findings = [
        f"{counted(result.n_rows, 'row')} up to {day} make {counted(n, 'customer')}, with "
        f"{counted(n_orders, unit)} and {number(total)} in {amount}, net of returns.",
        f"{percent(len(frame.filter(frame['frequency'] > 1)) / n)} of them bought more than once.",
    ]
    if n >= 10 and total > 0:
        share = money[: math.ceil(n / 5)].sum() / total
        findings[-1] += f" The top fifth bring {percent(share)} of the money."
    meanings = ["days since the last order", f"{unit}s", amount, "days since the first order"]
    spread = [
        (name, meaning, *np.quantile(frame[name], [*_QUANTILES.values()]), frame[name].mean())
        for name, meaning in zip(MEASURES, meanings, strict=True)
    ]
    figures = [Column(title, number) for title in [*_QUANTILES, "mean"]]
    largest = frame.sort("monetary", descending=True, maintain_order=True).head(_LARGEST)
    return View(
        "Customers by recency, frequency and monetary value",
        findings,
        [
            Table("Across customers", [Column("column"), Column("meaning"), *figures], spread),
            Plot("concentration", "Who brings the money", lambda figure: _draw(figure, money)),
            Table(
                "The largest customers",
                [Column(columns.customer, str), *(Column(name, number) for name in MEASURES)],
                largest.rows(),
                total_rows=n,
                terminal_only=not example_rows,
            ),
        ],
        {"customers": n, "rows": result.n_rows, "orders": n_orders, "as_of": result.as_of},
        {**columns._asdict(), "amount": list(columns.amount), "as_of": str(result.as_of)},
        result.notes,
    )


def _draw(figure: Figure, money: np.ndarray) -> None:
    """The Lorenz curve, largest customers first, in steps too wide to show one of many."""
    shares = np.linspace(0, 1, 21)
    running = np.interp(shares * len(money), np.arange(len(money) + 1), [0, *np.cumsum(money)])
    axes = figure.subplots()
    axes.plot(100 * shares, 100 * running / (running[-1] or 1))
    axes.set(xlabel="customers, largest first (%)", ylabel="money (%)", xlim=(0, 100))
