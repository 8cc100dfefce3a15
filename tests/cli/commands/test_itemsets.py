import json

import pytest

from orebody.cli.main import run

ORDERS = "Invoice,Product,Qty\n1,tea,2\n1,jam,1\n2,Tea,1\n2,jam,-1\n3,tea,1\n3,jam,4\n"
PEOPLE = "sex,age\nF,20\nF,25\nM,60\nM,65\n"
COLUMNS = ["--transaction", "invoice", "--item", "product", "--quantity", "qty"]
TEA_AND_JAM = [(["tea"], 3), (["jam"], 2), (["jam", "tea"], 2)]


@pytest.fixture
def command(tmp_path, capsys):
    def call(text, *options, name="in.csv"):
        (tmp_path / name).write_text(text)
        status = run(["itemsets", str(tmp_path / name), *map(str, options)])
        return status, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (ORDERS, COLUMNS, TEA_AND_JAM),
        ("tea,jam\ntea\njam,tea,rye\n", [], TEA_AND_JAM),
        ("rye\ntea;jam\ntea\njam;tea\n", [], TEA_AND_JAM),
        ("tea,jam\n1,1\n1,0\n1,1\n", [], TEA_AND_JAM),
        ("who,tea,jam\nann,True,True\nbob,True,False\ncy,True,True\n", [], TEA_AND_JAM),
        ("tea,jam\n2,1\n3,\n1,5\n", ["--layout", "onehot"], TEA_AND_JAM),
        ("2 1\n2\n1 2 3\n", [], [([2], 3), ([1], 2), ([1, 2], 2)]),
        ("sex,plan\nF,a\nF,b\nM,c\n", [], [(["sex=F"], 2)]),
        (
            PEOPLE,
            ["--bins", "age=0,40,99", "--has", "age=[0, 40)"],
            [(["age=[0, 40)"], 2), (["age=[0, 40)", "sex=F"], 2)],
        ),
    ],
)
def test_each_layout_is_read(command, text, options, expected):
    status, out, _ = command(text, *options, "--min-count", 2, "--json")
    assert status == 0
    assert [(row["items"], row["count"]) for row in json.loads(out)["rows"]] == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ORDERS, [], "perhaps --transaction Invoice --item Product --quantity Qty"),
        (
            "Member,Date,Item\n" + "7,2024-01-02,tea\n" * 3,
            [],
            "perhaps --transaction Member,Date --item Item",
        ),
        (ORDERS, ["--item", "Product"], "perhaps --transaction Invoice"),
        (ORDERS, ["--transaction", "Invoice"], "--item Product"),
        (ORDERS, ["--transaction", "Invoice", "--item", "Prodct"], "Did you mean 'Product'"),
        (ORDERS, [*COLUMNS, "--bins", "3"], "different kinds of file"),
        (ORDERS, [*COLUMNS, "--min-support", "5"], "--min-count 5"),
        ("a,tea\na,jam\nb,tea\n", [], "--layout baskets"),
        (PEOPLE, ["--bins", "age=young"], "--bins age=young"),
    ],
)
def test_unclear_input_gets_a_hint(command, text, options, message):
    status, out, error = command(text, *options)
    assert (status, out) == (2, "")
    assert message in error


def test_the_terminal_leads_and_the_files_hold_everything(command, tmp_path):
    out, report = tmp_path / "out.csv", tmp_path / "out.html"
    text = ORDERS.replace("jam", "<b>[red]")
    status, shown, notes = command(text, *COLUMNS, "--explain", "--out", out, "--report", report)
    assert status == 0
    assert "<b>[red] + tea" in shown
    assert "Count each item" in shown
    assert "quantity of zero or less" in notes
    assert len(out.read_text().splitlines()) == 4
    assert "&lt;b&gt;[red] + tea" in report.read_text()
    assert "<b>[red]" not in report.read_text()
