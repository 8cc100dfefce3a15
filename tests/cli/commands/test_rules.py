import json

import polars as pl
import pytest

import orebody as ob
from orebody.cli.main import run

ORDERS = """Invoice,Code,Description,Quantity
1,A10,Green [tea],2
1,B20,Plum jam,1
2,a10,Green [tea],1
2,B20,Plum jam,1
3,A10,smashed,-1
3,C30,Bun,1
4,A10,Green [tea],1
"""
COLUMNS = ["--transaction", "Invoice", "--item", "Code", "--quantity", "Quantity"]


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return str(tmp_path / "orders.csv")


def printed_json(capsys, *arguments):
    assert run(["rules", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_json_holds_every_rule_with_null_for_infinity(orders, capsys):
    printed = printed_json(capsys, orders, *COLUMNS, "--min-count", "2", "--sort", "confidence")
    rows = [(row["antecedent"], row["conviction"]) for row in printed["rows"]]
    assert rows == [(["B20"], None), (["A10"], 1.5)]
    assert (printed["summary"]["rules"], printed["summary"]["baskets"]) == (2, 4)
    assert any("--describe Description" in note for note in printed["summary"]["notes"])


def test_descriptions_reach_the_terminal_the_file_and_the_model(orders, tmp_path, capsys):
    out, model, page = (tmp_path / name for name in ("rules.parquet", "shop.model", "page.html"))
    files = ["--out", str(out), "--save", str(model), "--report", str(page)]
    assert run(["rules", orders, *COLUMNS, "--describe", "description", *files]) == 0
    assert "Green [tea] (A10)" in capsys.readouterr().out
    assert pl.read_parquet(out)["antecedent_description"].sort().to_list() == [
        ["Green [tea]"],
        ["Plum jam"],
    ]
    assert ob.load(model).descriptions["A10"] == "Green [tea]"
    assert page.read_text().count("<svg") == 2


def test_filters_narrow_what_is_written(tmp_path, capsys):
    file = tmp_path / "baskets.dat"
    file.write_text("1 2 3\n1 2 3\n1 3\n1 3\n2\n2\n")
    options = [file, "--min-count", "2", "--min-confidence", "1"]
    assert len(printed_json(capsys, *options)["rows"]) == 4
    narrowed = ["--non-redundant", "--consequent-has", "3", "--measures", "jaccard"]
    [row] = printed_json(capsys, *options, *narrowed)["rows"]
    assert (row["antecedent"], row["jaccard"]) == ([1], 1)
    assert printed_json(capsys, *options, "--significant")["rows"] == []


def test_an_ordinary_table_needs_no_options(data_dir, capsys):
    printed = printed_json(capsys, data_dir / "tables" / "penguins.csv")
    rules = {(*row["antecedent"], *row["consequent"]): row for row in printed["rows"]}
    assert rules["species=Gentoo", "island=Biscoe"]["confidence"] == 1


def test_a_raw_shop_export_gives_the_rules_that_its_rows_bear_out(data_dir, capsys):
    file = data_dir / "patterns" / "online_retail.csv.gz"
    columns = ["--transaction", "InvoiceNo", "--item", "StockCode", "--quantity", "Quantity"]
    best = printed_json(capsys, file, *columns, "--min-support", "0.01")["rows"][0]
    sold = pl.read_csv(file, infer_schema=False).filter(pl.col("Quantity").cast(int) > 0)
    items = [*best["antecedent"], *best["consequent"]]
    hits = sold.filter(pl.col("StockCode").is_in(items)).group_by("InvoiceNo").n_unique()
    assert best["count"] == (hits["StockCode"] == len(items)).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--describe", "Description"], "order file"),
        ([*COLUMNS, "--describe", "Descripton"], "Did you mean 'Description'"),
        ([*COLUMNS, "--sort", "lifts"], "Did you mean 'lift'"),
        ([*COLUMNS, "--min-confidence", "60"], "0.6"),
    ],
)
def test_bad_options_exit_with_the_cause(orders, capsys, options, message):
    assert run(["rules", orders, *options]) == 2
    assert message in capsys.readouterr().err


def test_sort_orders_the_terminal_too(tmp_path, capsys):
    (file := tmp_path / "baskets.csv").write_text("tea,jam\n" * 2 + "rye,ham\n" * 9)
    for by, first, second in (("lift", "tea", "rye"), ("count", "rye", "tea")):
        assert (
            run(["rules", str(file), "--min-count", "2", "--layout", "baskets", "--sort", by]) == 0
        )
        table = capsys.readouterr().out.partition("Lift")[2]
        assert table.index(first) < table.index(second)


def test_a_question_about_a_table_leads_with_that_consequent_alone(data_dir, capsys):
    file = data_dir / "jobs" / "titanic.csv.gz"
    leading = printed_json(capsys, file, "--consequent-has", "Survived=1")["summary"]["highlights"]
    assert leading[0]["antecedent"] == ["Sex=female"]
    assert all(rule["consequent"] == ["Survived=1"] for rule in leading)
    run(["rules", str(file), "--consequent-has", "Survived=1"])
    assert "orebody subgroups FILE --target Survived" in " ".join(capsys.readouterr().out.split())


def test_applied_rules_give_no_probability(orders, tmp_path, capsys):
    assert run(["rules", orders, *COLUMNS, "--save", str(tmp_path / "model")]) == 0
    assert run(["apply", str(tmp_path / "model"), orders]) == 0
    assert "not this row's probability" in " ".join(capsys.readouterr().out.split())


def test_no_column_of_a_wide_report_is_clipped(browser, tmp_path):
    items = [f"product_category={letter * 40}" for letter in "ABC"]
    rows = pl.DataFrame({"order": [n // 3 for n in range(600)], "item": items * 100 + ["x"] * 300})
    data = ob.Transactions.from_long(rows, "order", "item", customer="order", value="order")
    ob.association_rules(data).with_measures("jaccard").report(tmp_path / "page.html")
    page = browser.new_page(viewport={"width": 1300, "height": 900})
    page.goto((tmp_path / "page.html").as_uri())
    spare = page.eval_on_selector_all(".grid", "all => all.map(e => e.clientWidth - e.scrollWidth)")
    assert spare == [0, 0, 0]
