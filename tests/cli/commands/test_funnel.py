import json

import pytest

OPTIONS = ["--sequence=user", "--time=when", "--item=event"]


@pytest.fixture
def log(tmp_path):
    steps = {"<b>": ["view", "cart", "buy"], "phone": ["view", "cart"]}
    rows = [
        f"{device}{n},2024-01-01 09:{10 * at:02},{step},{device}"
        for device, own in steps.items()
        for n in range(30)
        for at, step in enumerate(own)
    ]
    (path := tmp_path / "events.csv").write_text("\n".join(["user,when,event,device", *rows]))
    return path


def test_the_funnel_says_where_sequences_drop_out_and_which_group_does(command, log, tmp_path):
    page = tmp_path / "funnel.html"
    done = command(
        "funnel", log, *OPTIONS, "--steps=view,cart,buy", "--by=device", "--report", page
    )
    assert "from cart to buy, which loses 50%" in done.out and "10 min" in done.out
    assert "device is <b> (100%), and lowest where it is phone (0%)." in " ".join(done.out.split())
    assert page.read_text().count("<svg") == 2 and "<b>" not in page.read_text()


def test_json_and_out_hold_the_rows(command, log, tmp_path):
    options = [*OPTIONS, "--steps=view,buy", "--max-gap=20m"]
    rows = json.loads(command("funnel", log, *options, "--json").out)["rows"]
    assert [(row["step"], row["sequences"]) for row in rows] == [("view", 60), ("buy", 30)]
    for ending in ("csv", "xlsx", "parquet"):
        assert command("funnel", log, *options, "--out", tmp_path / f"out.{ending}").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--steps=view,bay"], "Did you mean 'buy'"), (["--steps=view", "--by=devise"], "'device'")],
)
def test_a_misspelt_name_is_refused(command, log, options, message):
    done = command("funnel", log, *OPTIONS, *options)
    assert done.status == 2 and message in done.err
