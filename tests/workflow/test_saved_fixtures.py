"""Models saved by earlier code must open, and give the answers that they gave then.

`python -m tests.workflow.test_saved_fixtures` adds the files of a new format version. It never
replaces one, since they stand for files that users hold.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.archive import VERSION
from orebody.cluster.methods.table import METHODS
from orebody.workflow import samples

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
NAMES = {*METHODS, "gower", "described", "regression", "tuned", "logistic", "basket_rules"}
NAMES |= {"table_rules", "retail_rules", "basket_offers", "next_event"}


def answers(model, table):
    use = {ob.Segmentation: "assign", ob.Regression: "predict", ob.Rules: "recommendations"}
    return getattr(model, use.get(type(model), "recommend"))(table)


def contents(model):
    if isinstance(model, ob.Segmentation):
        return model.profile
    return model.coefficients if isinstance(model, ob.Regression) else model.to_polars()


def test_the_present_format_has_a_fixture_of_every_kind():
    assert {path.stem for path in FIXTURES.glob(f"{VERSION}/**/*.orebody")} == NAMES


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("**/*.orebody")), ids=lambda path: f"{path.parts[-4]}-{path.stem}"
)
def test_a_saved_model_opens_whole_and_answers_as_it_did(path):
    model = ob.load(path)
    found = {"contents": contents(model), "answers": answers(model, path.with_suffix(".csv"))}
    for name, frame in found.items():
        expected = pl.read_parquet(path.with_suffix(f".{name}.parquet"))
        assert expected.height
        assert_frame_equal(frame.select(expected.columns), expected, rel_tol=1e-9)


def fitted_models():
    customers, later = samples.customers(80)[0], samples.customers(10, seed=1)[0]
    for method in METHODS:
        yield method, ob.segment(customers, 4, method).rename({0: "Café"}), later
    yield "gower", ob.segment(customers, 4, "pam", metric="gower"), later
    ordered = {"plan": ["Free", "Plus", "Business"]}
    yield "described", ob.segment(customers, describe=["region"], roles=ordered), later
    yield "regression", ob.regress(customers, "spend"), later
    tuned = ob.regress(samples.customers(600)[0], "spend", tune=True)
    yield "tuned", tuned, later
    busy = customers.with_columns(busy=pl.col("visits") > pl.col("visits").median())
    yield "logistic", ob.regress(busy, "busy", columns=["age", "region"]), later
    baskets = ob.Transactions.from_long(samples.orders(200), "order", "product")
    yield "basket_rules", ob.association_rules(baskets, 0.1), samples.orders(8, seed=1)
    yield "basket_offers", ob.recommender(baskets), samples.orders(8, seed=1)
    orders = samples.orders(200).with_columns(buyer=pl.col("order").hash() % 60, paid=2.5)
    aisles = orders.select("product", aisle=pl.col("product").str.head(1)).unique("product")
    retail = {"customer": "buyer", "value": "paid", "products": aisles, "levels": ["aisle"]}
    baskets = ob.Transactions.from_long(orders, "order", "product", **retail)
    yield "retail_rules", ob.association_rules(baskets, 0.1), samples.orders(8, seed=1)
    visits = ob.Sequences.from_events(samples.events(200), "user", "when", "event")
    yield "next_event", ob.recommender(visits), samples.events(8, seed=1)
    rules = ob.association_rules(ob.Transactions.from_table(customers), 0.15)
    yield "table_rules", rules, later.with_columns(plan=pl.lit(None, str))


if __name__ == "__main__":
    for name, model, table in fitted_models():
        (folder := FIXTURES / str(VERSION) / model.saved_kind / name).mkdir(parents=True)
        model.save(path := folder / f"{name}.orebody", keep_rows=True)
        table.write_csv(path.with_suffix(".csv"))
        contents(model).write_parquet(path.with_suffix(".contents.parquet"))
        answers(model, table).write_parquet(path.with_suffix(".answers.parquet"))
