import json
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import orebody as ob
from tests.naive import rfm as naive

pytestmark = pytest.mark.filterwarnings("ignore::orebody.OrebodyWarning")
SCHEMA = {"who": pl.String, "at": pl.Datetime, "paid": pl.Float64, "order": pl.Int64}
TIMES = st.integers(0, 12).map(lambda n: datetime(2024, 2, 27) + timedelta(hours=11 * n))
ROW = st.tuples(
    st.none() | st.sampled_from("abc"),
    st.none() | TIMES,
    st.none() | st.integers(-3, 6).map(lambda n: n / 2),
    st.none() | st.integers(1, 4),
)


@given(st.lists(ROW, max_size=25), st.none() | TIMES.map(datetime.date), st.booleans())
def test_rfm_follows_the_definitions(rows, as_of, has_orders):
    assume(any(row[1] for row in rows))
    expected = naive.rfm([(*r[:3], r[3] if has_orders else None) for r in rows], as_of)
    log = pl.DataFrame(rows, SCHEMA, orient="row")
    arguments = (log, "who", "at", "paid", "order" if has_orders else None, as_of)
    if expected:
        assert ob.rfm(*arguments).rows() == expected
    else:
        with pytest.raises(ob.InputError, match="No row"):
            ob.rfm(*arguments)


def shop_log():
    n = pl.int_range(600, eager=True)
    columns = {
        "InvoiceNo": 500 + n // 3,
        "InvoiceDate": (19_800 + n // 9).cast(pl.Date),
        "CustomerID": (n // 3 * 7 % 41).cast(pl.String).replace({"5": "NULL", "9": "09"}),
        "Quantity": n % 7 - 1,
        "UnitPrice": n % 11 + 0.5,
    }
    return pl.DataFrame(columns)


def test_parts_give_what_the_whole_does(tmp_path, engine):
    shop_log().write_csv(tmp_path / "all.txt")
    for number, part in enumerate(shop_log().iter_slices(100)):
        part.write_csv(tmp_path / f"{number}.csv")
    columns = ("CustomerID", "InvoiceDate", ["Quantity", "UnitPrice"], "InvoiceNo", "2024-05-01")
    with pytest.warns(ob.OrebodyWarning, match="Left out 15 rows with no customer"):
        whole = ob.rfm(tmp_path / "all.txt", *columns)
    assert whole.height == 40
    assert ob.rfm(tmp_path / "*.csv", *columns).equals(whole)


def test_day_numbers_and_bad_arguments():
    log = {"c": [1, 1], "day": [3, 10], "epoch": [1.7e9, 1.8e9], "x": [2, 5]}
    assert ob.rfm(log, "c", "day", "x", as_of=12).rows() == [(1, 2, 2, 7, 9)]
    with pytest.raises(ob.InputError, match="day number"):
        ob.rfm(log, "c", "day", "x", as_of=date(2024, 1, 1))
    with pytest.raises(ob.InputError, match="neither dates"):
        ob.rfm(log, "c", "epoch", "x")


def test_the_command_guesses_columns_and_cluster_points_to_it(tmp_path, command):
    shop_log().write_csv(log := tmp_path / "log.csv")
    done = command("rfm", log, "--out", out := tmp_path / "customers.csv", "--json")
    assert "--amount Quantity,UnitPrice --order InvoiceNo" in done.err
    expected = ob.rfm(log, "CustomerID", "InvoiceDate", ["Quantity", "UnitPrice"], "InvoiceNo")
    assert json.loads(done.out)["rows"] == expected.to_dicts()
    assert "orebody rfm log.csv" in command("cluster", log, "--k", "2").err
    assert "orebody rfm" not in command("cluster", out, "--k", "2").err
    assert "--time COLUMN" in command("rfm", out).err
