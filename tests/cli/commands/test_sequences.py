import json

import polars as pl
import pytest

import orebody as ob

COLUMNS = ["--sequence", "user", "--time", "when", "--item", "event"]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text(
        "user,when,event\n"
        "1,2024-01-01,<b>\n1,2024-01-08,[red]$x$\n1,2024-01-09,buy\n"
        "2,2024-01-01,<b>\n2,2024-01-04,[red]$x$\n2,2024-01-20,buy\n"
        ",2024-01-01,buy\n"
    )
    return path


def test_the_terminal_leads_with_paths_and_their_waits(command, log):
    done = command("sequences", log, *COLUMNS, "--max-gap", "7d", "--min-count", 2)
    assert done.status == 0
    assert "The commonest path is <b> → [red]$x$, in 2 sequences" in done.out
    assert "5 days" in done.out and "→ buy" not in done.out
    assert "Left out 1 row for having no sequence id" in done.err


def test_json_and_out_hold_every_pattern(command, log, tmp_path):
    out = tmp_path / "patterns.csv"
    done = command("sequences", log, *COLUMNS, "--min-count", 2, "--json", "--out", out)
    answer = json.loads(done.out)
    assert answer["summary"]["patterns"] == len(answer["rows"]) == 7
    assert answer["rows"][-1] == {
        "pattern": [["<b>"], ["[red]$x$"], ["buy"]],
        "count": 2,
        "support": 1,
    }
    written = [json.loads(cell) for cell in pl.read_csv(out)["pattern"]]
    assert written == [row["pattern"] for row in answer["rows"]]


def test_a_confidence_asks_for_rules(command, log):
    done = command(
        "sequences", log, *COLUMNS, "--min-count=1", "--max-gap=7d", "--min-confidence=1", "--json"
    )
    (rule,) = json.loads(done.out)["rows"]
    assert (rule["antecedent"], rule["consequent"]) == ([["<b>"]], ["[red]$x$"])


@pytest.mark.parametrize("options", [[], ["--rules"]])
def test_the_report_draws_paths_and_keeps_names_as_text(command, log, tmp_path, options):
    report = tmp_path / "report.html"
    assert command("sequences", log, *COLUMNS, *options, "--report", report).status == 0
    html = report.read_text()
    assert "The main paths" in html and "<svg" in html and "<b>" not in html


def test_the_plot_gives_counts_shares_and_waits():
    data = ob.Sequences.from_lists([["a", "b"]] * 3 + [["a"]], [[0, 2], [0, 5], [0, 6], [0]])
    (axes,) = ob.frequent_sequences(data, min_count=1).plot("paths").axes
    assert {text.get_text() for text in axes.texts} == {"a", "4", "b", "3", "75%\nafter 5"}
    (axes,) = ob.frequent_sequences(data, min_count=1).plot("flow").axes
    assert {"a", "b", "3 · 5"} <= {text.get_text() for text in axes.texts}


def test_sessions_adjacent_steps_and_a_goal_are_options(command, log):
    options = ["--session-gap=7d", "--collapse-repeats", "--adjacent", "--ends-with=buy"]
    answer = json.loads(
        command("sequences", log, *COLUMNS, *options, "--min-count=1", "--json").out
    )
    assert answer["summary"]["sequences"] == 3
    assert [(len(row["pattern"]), row["count"]) for row in answer["rows"]] == [
        (1, 2),
        (2, 1),
        (3, 1),
    ]


@pytest.mark.parametrize("options", [[], ["--ends-with", "payment_done"]])
def test_the_shop_shows_that_card_payments_complete_more_often(command, data_dir, options):
    columns = ["--sequence=client_id", "--time=timestamp", "--item=event"]
    done = command("sequences", data_dir / "jobs" / "onlineshop.csv.gz", *columns, *options)
    text = " ".join(done.out.split())
    assert "91% of those that take payment_card reach payment_done, against 57%" in text
    assert "catalog → catalog" not in text


@pytest.mark.parametrize("options", [["--min-count", 3], ["--max-len", 1], ["--min-lift", 9]])
def test_finding_no_path_still_writes_and_reports(command, log, tmp_path, options):
    files = ["--out", tmp_path / "x.xlsx", "--report", tmp_path / "x.html"]
    assert command("sequences", log, *COLUMNS, *options, *files).status == 0
    assert files[1].exists() and files[3].exists()


def test_an_spmf_file_needs_no_columns_and_can_be_explained(command, tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("1 2 -1 3 -1 -2\n1 -1 3 -1 -2\n")
    done = command("sequences", path, "--min-support", 1, "--max-gap", 1, "--explain")
    assert "Pass 2: join and prune" in done.out and "<{1}{3}>" in done.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "perhaps --sequence user --time when --item event"),
        ([*COLUMNS, "--max-gap", "7"], "needs a unit"),
        (["--sequence", "user", "--time", "event", "--item", "when"], "'event'"),
        ([*COLUMNS, "--has", "bay"], "Did you mean 'buy'"),
    ],
)
def test_bad_input_gets_one_message(command, log, options, message):
    done = command("sequences", log, *options)
    assert (done.status, done.out) == (2, "") and message in done.err


def test_online_retail_customers_within_thirty_days(command, data_dir):
    path = data_dir / "patterns" / "online_retail.csv.gz"
    columns = [
        "--sequence=CustomerID",
        "--time=InvoiceDate",
        "--item=StockCode",
        "--quantity=Quantity",
    ]
    done = command("sequences", path, *columns, "--max-gap=30d", "--min-count=60", "--json")
    assert "135,080 rows" in done.err and "8,905 rows" in done.err
    rows = pl.read_csv(path, infer_schema=False).filter(pl.col("Quantity").cast(int) > 0)
    events = rows.select(
        id="CustomerID", time=pl.col("InvoiceDate").str.to_datetime(), item="StockCode"
    )
    check_pairs(json.loads(done.out)["rows"], events.drop_nulls())


def test_groceries_members_with_day_first_dates(command, data_dir):
    path = data_dir / "patterns" / "Groceries_dataset.csv.gz"
    columns = ["--sequence=Member_number", "--time=Date", "--item=itemDescription"]
    done = command("sequences", path, *columns, "--max-gap=30d", "--min-count=15", "--json")
    time, item = pl.col("Date").str.to_date("%d-%m-%Y"), pl.col("itemDescription").str.strip_chars()
    check_pairs(
        json.loads(done.out)["rows"],
        pl.read_csv(path).select(id="Member_number", time=time, item=item),
    )


def check_pairs(rows, events):
    """The count of each "x, then y within 30 days" is what a join of the table gives."""
    pairs = [row for row in rows if list(map(len, row["pattern"])) == [1, 1]]
    assert len(pairs) > 10
    for row in pairs:
        first, second = (events.filter(item=element[0]) for element in row["pattern"])
        gap = pl.col("time_right") - pl.col("time")
        within = first.join(second, on="id").filter(
            gap > pl.duration(days=0), gap <= pl.duration(days=30)
        )
        assert within["id"].n_unique() == row["count"]


def test_what_comes_next_is_each_events_likeliest_successor(command, tmp_path):
    (path := tmp_path / "log.spmf").write_text("1 -1 1 -1 1 -1 2 -1 3 -1 -2\n" * 2)
    text = " ".join(command("sequences", path).out.split())
    assert "1 1 4 66.7% 2 (33.3%) 2 3 2 100%" in text and "right 75% of the time" in text


def test_a_window_shorter_than_the_timing_is_pointed_out(command, log):
    options = "sequences", log, "--time=when", "--item=event", "--period=2d"
    assert "No path leaves its window of 2d" in command(*options, "--max-span=3d").err
    assert "No path leaves" not in command(*options, "--max-span=2d").err
