import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.columns.roles import find_role, mixed_notes, unusable_role
from orebody.tables.source import open_table

RNG = np.random.default_rng(0)
X = RNG.uniform(10, 90, 60).round(1)
Y = (5 + 2 * X + RNG.normal(size=60)).round(1)
SAMPLED = RNG.permutation(80)[:60]


def role_of(name, values):
    source = open_table(pl.DataFrame({name: values}).with_columns(a=1.5, b=2.5))
    return unusable_role(source, source.column(name))


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("customer_id", [1000, 2000, 3000], True),
        ("CustomerID", ["a", "b", "c"], True),
        ("Sample Number", [1.0, 2.0, 3.0], True),
        ("income", [1000, 2000, 3000], False),
        ("paid", [1, 2, 3], False),
        ("region_id", [1, 2, 1, 2], False),
        ("price index", [1.5, 2.5, 3.5], False),
        ("Respondent", range(1, 30), True),
        ("week", range(1, 30), False),
        ("x", range(30), False),
        ("X", SAMPLED + 1, True),
        ("X", np.sort(SAMPLED) + 1, True),
        ("V1", RNG.permutation(400_000)[:50_000], True),
        ("visits", RNG.integers(80, size=60), False),  # They have ties.
        ("price", RNG.permutation(9000)[:60], False),  # They need have none.
        ("founded", 1900 + SAMPLED, False),
        ("length", 2 * RNG.permutation(200), False),
        ("depth", np.sort(RNG.permutation(900)[:200]), False),
        ("rank", RNG.permutation(60), False),
        ("customer_zip_code_prefix", [1003, 99990, 1003], True),
        ("Código Postal", [1, 2, 1], True),
        ("CAP", [20121, 80100, 20121], True),
        ("cp", [1, 4, 4], False),
        ("market cap", [20121, 80100, 20121], False),
        ("postal charge", [12, 950, 12], False),
    ],
)
def test_what_is_an_id(name, values, is_id):
    assert bool(role_of(name, values)) == is_id


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", SAMPLED),
        ("", np.arange(60) % 30),  # Two frames, one under the other.
        ("Unnamed: 0", SAMPLED),
        ("X", SAMPLED + 1),
        ("_c0", 7 * SAMPLED),
        ("CEP", 1_310_100 + 900_000 * (SAMPLED % 40)),
        ("Order", np.arange(1, 61)),
        ("Listing", np.arange(1, 61)),
        ("ZIP Code", 94100 + SAMPLED % 7),
        ("billing_postcode", 2000 + SAMPLED),
    ],
)
def test_every_job_leaves_out_the_same_bookkeeping(tmp_path, name, values):
    rows = (f"{value},{x},{y}" for value, x, y in zip(values, X, Y, strict=True))
    (path := tmp_path / "table.csv").write_text("\n".join([f"{name},x,y", *rows]))
    assert ob.regress(path, "y").terms == ["(Intercept)", "x"]
    assert ob.regress(str(tmp_path / "*.csv"), "y").terms == ["(Intercept)", "x"]
    assert ob.segment(path, k=2).preparation["role"].to_list() == ["id", "number", "number"]
    assert {item.partition("=")[0] for item in ob.Transactions.from_table(path).items} == {"x", "y"}


def test_the_first_column_of_a_file_with_no_header_is_data(tmp_path):
    rows = (f"{n},{x},{y}" for n, x, y in zip(SAMPLED, X, Y, strict=True))
    (path := tmp_path / "table.csv").write_text("\n".join(rows))
    assert ob.regress(path, "column_3").terms[1:] == ["column_1", "column_2"]


def test_the_second_column_of_a_frame_made_from_an_array_is_data():
    table = pl.DataFrame({"column_0": X, "column_1": SAMPLED})
    assert ob.regress(table, "column_0").terms[1:] == ["column_1"]


@pytest.mark.parametrize(
    ("others", "is_noted"),
    [([], False), (["unknown"], True), (["12.5 b", "7*"], True), (["a", "b", "c"], False)],
)
def test_numbers_never_become_categories_quietly(others, is_noted):
    numbers = ["1", "2", "03", "4", "5", "6", "7", "8"]
    assert bool(mixed_notes("size", [*numbers, *others])) == is_noted


def test_numbers_with_flags_are_not_called_an_id():
    source = open_table(pl.DataFrame({"x": X, "y": Y}))
    flagged = pl.Series("rate", [f"{x} {'b' * (n % 5 > 0)}" for n, x in enumerate(X)])
    assert find_role(source, flagged, insisted=False, exact_text=False).name == "mixed"


@pytest.mark.parametrize("usual", [0.0, 1e6, None])
def test_no_regression_holds_a_value_that_one_row_alone_has(tmp_path, usual):
    table = pl.DataFrame({"x": X, "y": Y, "bonus": [73_512.0, usual or 0.0, *[usual] * 58]})
    assert "bonus" in ob.regress(table, "y", tune=True).left_out
    fitted = ob.regress(table, "y", fill="auto")
    assert "bonus" in fitted.terms
    with pytest.warns(ob.OrebodyWarning, match="no other row has"):
        fitted.save(tmp_path / "model")
        assert '"bonus"' not in fitted.to_sql("t")
    saved = ob.load(tmp_path / "model")
    assert saved.terms == ["(Intercept)", "x"]
    assert saved.predict(table)["prediction"].null_count() == 0
    assert saved.predict(table[2:])["prediction"].to_list() == pytest.approx(
        fitted.predict(table[2:])["prediction"].to_list()
    )
