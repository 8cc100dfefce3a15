"""A made-up shop, for the demo and for examples. Every value is generated from a seed."""

import datetime

import numpy as np
import polars as pl

_TODAY = np.datetime64(datetime.date(2025, 12, 31))

# Share of customers, yearly spend, visits, age, days since the last order, and usual plan.
_SEGMENTS = np.array(
    [
        (0.40, 90, 3, 27, 60, 0),
        (0.30, 650, 22, 41, 12, 1),
        (0.20, 60, 2, 58, 300, 0),
        (0.10, 5200, 40, 48, 6, 2),
    ]
)
_MEALS = (
    ("pasta", "tomato sauce", "parmesan", "basil"),
    ("bread", "butter", "jam"),
    ("tortillas", "beans", "salsa", "avocado"),
    ("coffee", "milk", "biscuits"),
)
_EXTRAS = ("apples", "eggs", "rice", "soap", "tea", "water", "yoghurt", "bananas")
# What a visitor may do next, each equally likely; None leaves the site.
_NEXT_EVENT = {
    "search": ("view product", "view product", "view product", "search", None),
    "view product": ("add to cart", "add to cart", "read reviews", "search", None),
    "read reviews": ("add to cart", "add to cart", None),
    "add to cart": ("pay", "pay", "view product", None),
    "pay": ("write review", "return item", None, None),
    "write review": (None,),
    "return item": ("search", None),
}


def customers(n: int = 2000, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """A table with ids, skewed money, dates, categories and missing values; and the segments."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(_SEGMENTS), n, p=_SEGMENTS[:, 0])
    _, spend, visits, age, idle, plan = _SEGMENTS[truth].T
    plan = np.where(rng.random(n) < 0.85, plan, rng.integers(3, size=n)).astype(int)
    table = pl.DataFrame(
        {
            "customer_id": np.arange(n) + 100_001,
            "age": rng.normal(age, 5, n).round().clip(18).astype(int),
            "spend": rng.lognormal(np.log(spend), 0.35, n).round(2),
            "visits": 1 + rng.poisson(visits),
            "last_order": _TODAY - rng.gamma(9, idle / 9).astype("timedelta64[D]"),
            "plan": pl.Series(["Free", "Plus", "Business"]).gather(plan),
            "region": pl.Series(["North", "South", "East", "West"]).gather(rng.integers(4, size=n)),
        }
    )
    known_age = pl.when(pl.Series(rng.random(n) > 0.03)).then("age")
    return table.with_columns(known_age), truth


def orders(n: int = 3000, seed: int = 0) -> pl.DataFrame:
    """A line for each product of each order. Shoppers buy parts of a meal, and a few extras."""
    rng = np.random.default_rng(seed)
    lines = []
    for order in range(1, n + 1):
        meal = _MEALS[rng.integers(len(_MEALS))]
        products = [p for rank, p in enumerate(meal) if rng.random() < 0.9 - 0.15 * rank]
        products += [extra for extra in _EXTRAS if rng.random() < 0.12]
        lines += [(order, product, int(rng.integers(1, 4))) for product in products]
    return pl.DataFrame(lines, ["order", "product", "quantity"], orient="row")


def events(n: int = 1500, seed: int = 0) -> pl.DataFrame:
    """What each of `n` users did on the shop's site, and when."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(1, n + 1):
        when = datetime.datetime(2025, 1, 1) + datetime.timedelta(days=int(rng.integers(300)))
        event: str | None = "search"
        while event:
            when += datetime.timedelta(minutes=1 + int(rng.exponential(2500)))
            rows.append((user, when, event))
            event = _NEXT_EVENT[event][rng.integers(len(_NEXT_EVENT[event]))]
    return pl.DataFrame(rows, ["user", "when", "event"], orient="row")


def deliveries(n: int = 500, seed: int = 0) -> pl.DataFrame:
    """Minutes that each delivery took: 8, plus 2.5 a kilometre and 0.6 an item; 6 more by bike."""
    rng = np.random.default_rng(seed)
    distance, items = rng.gamma(4, 1.2, n).round(1), 1 + rng.poisson(9, n)
    by_bike = rng.random(n) < 0.35
    minutes = 8 + 2.5 * distance + 0.6 * items + 6 * by_bike + rng.normal(0, 3, n)
    return pl.DataFrame(
        {
            "delivery_id": np.arange(1, n + 1),
            "distance_km": distance,
            "items": items,
            "vehicle": np.where(by_bike, "bike", "van"),
            "minutes": minutes.round(1),
        }
    )
