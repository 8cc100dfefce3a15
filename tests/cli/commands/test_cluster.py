import json
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.cluster.methods.table import METHODS
from orebody.workflow.samples import customers

TABLE, TRUTH = customers(400)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("customers.csv")
    return "customers.csv"


def test_no_options_give_described_segments_and_every_decision(command, file):
    shown = command("cluster", file)
    assert shown.status == 0
    assert "The 400 rows fall into 4 segments" in shown.out and "high spend" in shown.out
    assert "named like an id" in shown.out and "Chose 4 segments." in shown.err


@pytest.mark.parametrize("option", ["--eps=5mı", "--eps=5 Mİ", "--k=2-" + "9" * 5000], ids=range(3))
def test_a_garbled_length_or_range_is_refused(command, file, option):
    shown = command("cluster", file, option)
    assert shown.status == 2 and "must be" in shown.err


def test_out_keeps_every_cell_as_it_was_typed(command, tmp_path):
    rows = [f"00{i};{1 + 9 * (i % 2)},50;=x{i % 2}; A" for i in range(30)]
    (tmp_path / "in.csv").write_text("\n".join(["code;price;cluster;plan", *rows]))
    command("cluster", tmp_path / "in.csv", "--k", 2, "--out", tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", separator=";", infer_schema=False)
    assert written.select("code", "price", "plan", "cluster_2").row(1) == (
        "001",
        "10,50",
        " A",
        "1",
    )
    assert not written["cluster"].str.starts_with("=").any()
    assert ob.read_table(tmp_path / "out.csv")["cluster"][1] == "=x1"


def test_json_is_one_object_with_the_summary_and_every_row(command, file):
    document = json.loads(command("cluster", file, "--k", 4, "--json", "--explain").out)
    assert sum(row["size"] for row in document["summary"]["profile"]) == 400
    assert adjusted_rand_score(TRUTH, [row["cluster"] for row in document["rows"]]) > 0.9
    assert document["rows"][0]["spend"] == TABLE["spend"][0]


def test_overrides_reach_the_preparation(command, file):
    options = "--no-log spend --weights age=2 --fill age=30 --roles visits=category --exclude plan"
    summary = json.loads(command("cluster", file, "-k", 2, *options.split(), "--json").out)[
        "summary"
    ]
    decided = {row["column"]: row for row in summary["preparation"]}
    assert "log" not in decided["spend"]["action"] and "with 30" in decided["age"]["action"]
    assert (decided["age"]["weight"], decided["visits"]["role"]) == (2, "category")
    assert decided["plan"]["role"] == "excluded"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_explains_itself_and_has_its_plot(command, file, method, tmp_path):
    shown = command("cluster", file, "--method", method, "--explain", "--report", "page.html")
    assert shown.status == 0 and "Result" in shown.out
    own_plot = {
        "agnes": "tree",
        "diana": "tree",
        "dbscan": "eps = ",
        "hdbscan": "How the dense groups part",
        "fuzzy": "How surely rows belong",
        "gmm": "The fitted components",
    }
    assert own_plot.get(method, "The evidence for each k") in (tmp_path / "page.html").read_text()


def test_the_report_leads_with_findings_and_keeps_names_as_text(command, file, browser, tmp_path):
    shown = command(
        "cluster", file, "--k", 4, "--names", "<b>$1 and $2,3=[red]", "--report", "p.html"
    )
    assert "<b>$1 and $2" in shown.out and "[red]" in shown.out
    tab = browser.new_page(viewport={"width": 375, "height": 700})
    tab.goto((tmp_path / "p.html").as_uri())
    assert "4 segments" in tab.inner_text(".findings")
    assert tab.locator("h2").all_inner_texts()[-1] == "Settings that reproduce this"
    assert "<b>$1 and $2" in tab.text_content("svg") and not tab.locator("b").count()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("columns", [["spend"], ["spend", "last_order"], ["plan"]])
@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_narrow_tables_and_loaded_models_have_reports(columns, method, tmp_path):
    found = ob.segment(TABLE, 3, method, columns)
    found.save(tmp_path / "model")
    for result in (found, ob.load(tmp_path / "model")):
        result.report(tmp_path / "page.html")
        assert "What sets each segment apart" in (tmp_path / "page.html").read_text()
        assert found.names[2] in result._repr_html_() and result.plot().axes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--k", "many"], "--k many"),
        (["--columns", "spned"], "Did you mean 'spend'"),
        (["--out", "customers.csv"], "would overwrite an input"),
        (["--out", "x.csv", "--save", "x.csv"], "same file"),
        (["--report", "nowhere/page.html"], "no folder nowhere"),
        (["--method", "kmeans", "--eps", "1"], "not an option of kmeans"),
        (["--k", "2", "--names", "a,b,c"], "no cluster 2"),
        (["--weights", "age"], "NAME=VALUE"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, file, arguments, cause):
    shown = command("cluster", file, *arguments)
    assert (shown.status, shown.out) == (2, "")
    assert cause in shown.err and shown.err.startswith("orebody: error:")
    assert pl.read_csv(file).columns == TABLE.columns


def test_raw_penguins_work_untouched(command, data_dir):
    shown = command("cluster", data_dir / "tables" / "penguins_raw.csv", "--k", 3)
    assert all(name in shown.out for name in ("Adelie", "Gentoo", "Chinstrap", "5,000"))


def test_cluster_and_apply_write_with_their_inputs_marks(command, tmp_path):
    rows = [f"{n % 7 + 40 * (n % 2)},5;{n % 5 + 9 * (n % 2)}" for n in range(60)]
    (file := tmp_path / "in.csv").write_text("\n".join(["price;visits", *rows]))
    model, out = tmp_path / "model", tmp_path / "out.csv"
    for arguments in (("cluster", file, "--k", 2, "--save", model), ("apply", model, file)):
        assert command(*arguments, "--out", out).status == 0
        assert out.read_text().splitlines()[1].startswith("0,5;0;")


def test_a_range_an_order_a_description_and_an_earlier_model(command, tmp_path):
    TABLE.write_csv(file := tmp_path / "in.csv")
    common = (
        "cluster",
        file,
        "--k",
        "3-5",
        "--roles",
        "plan=Free<Plus<Business",
        "--describe",
        "region",
    )
    assert command(*common, "--names", "0=Casual", "--save", tmp_path / "model").status == 0
    summary = json.loads(command(*common, "--like", tmp_path / "model", "--json").out)["summary"]
    assert [one["k"] for one in summary["alternatives"]] == [3, 4, 5]
    assert summary["profile"][0]["name"] == "Casual"
    assert summary["settings"]["roles"] == {"plan": ["Free", "Plus", "Business"]}
    assert {row["column"] for row in summary["outcomes"]} == {"region"}


def test_a_report_drawn_while_rows_are_written_is_the_same(command, file):
    command("cluster", file, "-k", 3, "--report", "alone.html")
    assert command("cluster", file, "-k", 3, "--report", "both.html", "--out", "o.csv").status == 0
    assert Path("both.html").read_text() == Path("alone.html").read_text()
    assert pl.read_csv("o.csv").height == TABLE.height
