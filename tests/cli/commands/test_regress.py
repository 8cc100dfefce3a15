import json
import subprocess
import sys

import polars as pl
import pytest

import orebody as ob
from orebody.cli.main import run


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "line.csv"
    path.write_text("x,y,low\n1,2,a\n2,4,a\n3,5,a\n4,4,a\n5,5,a\n6.00,,a\n,1,a\n")
    return str(path)


def test_the_terminal_shows_the_working_the_equation_and_the_table(file, capsys):
    assert run(["regress", file, "--target", "y", "--explain"]) == 0
    out, err = capsys.readouterr()
    for expected in ("Sxy / Sxx = 6 / 10", "y = 2.2 + 0.6 × x", "(Intercept)", "0.1240"):
        assert expected in out
    assert "2 of 7 rows" in err


def test_every_row_is_written_with_its_prediction(file, tmp_path):
    out, model = tmp_path / "out.csv", tmp_path / "model"
    assert run(["regress", file, "--target", "y", "--out", str(out), "--save", str(model)]) == 0
    rows = pl.read_csv(out, infer_schema=False)
    assert rows.columns == ["x", "y", "low", "prediction", "low_2", "high", "residual", "reason"]
    assert rows["x", "prediction", "residual"].row(5) == ("6.00", "5.8", None)
    assert float(rows["residual"][0]) == pytest.approx(-0.8)
    assert rows["reason"][6] == "'x' is missing"
    assert ob.load(model).r_squared == pytest.approx(0.6)


def test_json_says_what_r_squared_is_about(file, capsys):
    options = ["--json", "--no-intercept", "--degree", "x=2"]
    assert run(["regress", file, "--target", "y", *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["summary"]["r_squared_about"] == "zero"
    assert [row["term"] for row in printed["summary"]["coefficients"]] == ["x", "x^2"]
    assert len(printed["rows"]) == 7


@pytest.mark.parametrize("options", [["--target", "low"], ["--target", "y", "--degree", "two"]])
def test_bad_input_exits_with_one_message(file, capsys, options):
    assert run(["regress", file, *options]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_the_command_imports_no_slow_library(file):
    script = (
        "import sys; from orebody.cli.main import run;"
        f"assert run(['regress', {file!r}, '--target', 'y']) == 0;"
        "assert not {'sklearn', 'pandas', 'scipy.stats', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_options_shape_the_model_and_apply_scores_it(tmp_path, command):
    n, (data, model, out) = pl.int_range(60), (tmp_path / f for f in ("t.csv", "model", "out.xlsx"))
    columns = {
        "a": pl.when(n % 9 > 0).then(1 + n % 7),
        "g": pl.format("g{}", n % 2),
        "w": 1 + n % 3,
    }
    pl.select(
        **columns, y=pl.when(n % 5 < 2).then(pl.lit("lost")).otherwise(pl.lit("won"))
    ).write_csv(data)
    options = ["--log", "a", "--interactions", "a:g", "--fill", "a=2", "--weights", "w"]
    options += ["--penalty", "1", "--positive", "won", "--save", model, "--out", out]
    assert command("regress", data, "--target", "y", *options).status == 0
    terms = ["(Intercept)", "log(a)", "g=g1", "log(a):g=g1"]
    assert ob.read_table(out, sheet="Coefficients")["term"].to_list() == terms
    score = ob.load(model).score(data)
    assert json.loads(command("apply", model, data, "--json").out)["summary"]["score"] == score
    assert "the AUC is" in command("apply", model, data).out
    assert "What each step gained" in command("regress", data, "--target", "y", "--tune").out
