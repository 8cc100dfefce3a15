import random
import statistics

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.distributed.data import table as in_parts
from orebody.tables.layout.digest import digest
from orebody.tables.layout.summaries import find_summaries
from orebody.tables.source import open_table
from orebody.tables.types.column_format import Context

SHOPS = ["Leeds", "York", "Hull"]


def sales(size):
    rng = random.Random(size)
    return [
        [(shop, rng.randint(3, 90), round(rng.uniform(20, 900), 2)) for _ in range(size)]
        for shop in SHOPS
    ]


def summary(label, rows, statistic=sum):
    return (label, *(round(statistic([row[i] for row in rows]), 2) for i in (1, 2)))


def text(rows):
    return "shop,units,takings\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def layouts(groups):
    every = [row for group in groups for row in group]

    def under(label, statistic=sum):
        return [r for g in groups for r in [*g, summary(label.format(g[0][0]), g, statistic)]]

    def over(label):
        return [r for g in groups for r in [summary(label.format(g[0][0]), g), *g]]

    def halfway(row):
        return [*every[: len(every) // 2], row, *every[len(every) // 2 :]]

    mean = statistics.mean
    figures = {"Min": min, "Max": max, "Median": statistics.median, "StdDev": statistics.stdev}
    return {
        "total": [*every, summary("TOTAL:", every)],
        "average": [*every, summary("Average", every, mean)],
        "total and average": [*every, summary("Sum", every), summary("Mean", every, mean)],
        "subtotals": under("Subtotal"),
        "grand total": [*under("{} Total"), summary("Grand Total", every)],
        "German": [*under("{} Ergebnis"), summary("Gesamtergebnis", every)],
        "unknown word": [*every, summary("Yhteensä", every)],
        "no label": [*every, summary("", every)],
        "on top": [summary("All shops", every), *every],
        "on top, unknown word": [summary("England", every), *every],
        "above each group": [summary("Total", every), *over("Total {}")],
        "on top and below groups": [summary("Total", every), *under("{} total")],
        "group means": under("{} Average", mean),
        "unlabelled subtotals": [*under(""), summary("", every)],
        "subtotals named as groups": under("{}"),
        "unknown word for a mean": [*every, summary("Keskiarvo", every, mean)],
        "statistics": [*every, *(summary(word, every, f) for word, f in figures.items())],
        "stale total": [*every, summary("Total", every[2:])],
        "weighted mean": [*every, summary("Average", every, lambda x: mean(x) * 1.02)],
        "unlabelled, above each group": [*over(""), summary("", every)],
        "among the rows": [*every[:5], summary("World", every), *every[5:]],
        "mean among the rows": [*every[:5], summary("UK average", every, mean), *every[5:]],
        "mean halfway": halfway(summary("Average", every, mean)),
        "mean of the rows above": halfway(summary("Average", every[: len(every) // 2], mean)),
        "mean halfway, unknown word": halfway(summary("Keskiarvo", every, mean)),
        "mean halfway, no label": halfway(summary("", every, mean)),
        "subtotals at the end": [*every, *(summary(f"Total {g[0][0]}", g) for g in groups)],
        "never calculated": [*every, ("Total", 0, 0)],
        "sum beside mean": [*every, ("Firm", summary("", every)[1], summary("", every, mean)[2])],
    }


@pytest.mark.parametrize("name", layouts(sales(2)))
def test_summaries_are_skipped_wherever_they_stand(saved, name):
    groups = sales(8)
    source = open_table(saved(text(layouts(groups)[name])))
    assert source.columns().rows() == [row for group in groups for row in group]
    assert "summary row" in source.notes[0]


@pytest.mark.parametrize("name", layouts(sales(2)))
def test_summaries_of_a_long_table(saved, name):
    assert open_table(saved(text(layouts(sales(1100))[name]))).height == 3300


@pytest.mark.parametrize("name", layouts(sales(2)))
def test_summaries_of_a_table_in_parts(saved, monkeypatch, name):
    monkeypatch.setattr(in_parts, "part_bytes", lambda: 2500)
    table = in_parts.open_parts(saved(text(layouts(sales(200))[name])))
    assert len(table.parts) > 3
    assert table.height == 600


@pytest.mark.parametrize("size", [7, 90, 1500])
@pytest.mark.parametrize("is_above", [False, True])
def test_unlabelled_subtotals_whole_and_in_parts(saved, monkeypatch, size, is_above):
    groups = [group for n in range(max(1, 500 // size)) for group in sales(size + n)]
    rows = [r for g in groups for r in ([summary("", g), *g] if is_above else [*g, summary("", g)])]
    path = saved(text([*rows, summary("", [row for group in groups for row in group])]))
    monkeypatch.setattr(in_parts, "part_bytes", lambda: path.stat().st_size // 4)
    assert open_table(path).height == in_parts.open_parts(path).height == sum(map(len, groups))


@pytest.mark.parametrize("name", ["shop {}", "{}"], ids=["names", "numbers"])
def test_a_mean_halfway_down_a_long_column_of_ids(saved, name):
    rows = [(name.format(n), *row[1:]) for n, row in enumerate(sales(3000)[0])]
    mean = summary("Average", rows, statistics.mean)
    assert open_table(saved(text([*rows[:1500], mean, *rows[1500:]]))).height == 3000


def test_all_rows_keeps_what_looks_like_a_summary_or_a_remark(saved):
    path = saved("brand,pumps\nAvia,4\nJet,9\nTotal,13\nNote: unknown,\n")
    assert ob.read_table(path, all_rows=True)["pumps"].to_list() == [4, 9, 13, None]


def test_formatted_amounts_and_labels_among_dates(read):
    rows = "Jan;1.200,50 €\nFeb;800,00 €\nMär;2.000,25 €\nSumme;4.000,75 €\n"
    assert read("Monat;Umsatz\n" + rows)["Umsatz"] == [1200.5, 800, 2000.25]
    assert read("year,n\n2021,4\n2022,5\n2023,7\nTotal,40\n")["year"] == [2021, 2022, 2023]


@pytest.mark.parametrize(
    "rows",
    [
        [("Esso", 10, 7), ("Shell", 25, 9), ("Total", 31, 4)],
        [("a", 10, 100), ("b", 20, 200), ("c", 30, 300)],
        [("Total", 3, 1), ("Esso", 5, 2), ("Total", 4, 9), ("BP", 7, 7), ("Total", 2, 8)],
        [("Poor", 1, 1), ("Good", 3, 3), ("Average", 2, 2), ("Average", 2, 2), ("Good", 4, 3)],
        [("Ann", 31, 60), ("Bo", 45, 72), ("Max", 45, 72), ("Cy", 28, 81)],
        [(name, n, n) for n in range(1000, 1020) for name in "ab"],
        [("a", n, n) for n in [1, 2, 3] * 50],
        [("a", 2**n, 3 * 2**n) for n in range(13)],
        [(word, n, 10 * n) for n, word in enumerate(["Bad", "Poor", "Average", "Good"], 1)],
        [*[("a", x, y) for x in (1500, 9500) for y in (1200, 1800)], ("a", 5500, 1500)],
    ],
)
def test_rows_that_only_look_like_summaries_are_data(saved, rows):
    assert open_table(saved(text(rows))).columns().rows() == rows


def test_random_tables_have_no_summaries():
    rng = np.random.default_rng(0)
    for _ in range(100):
        shape = (rng.integers(3, 40), rng.integers(2, 4))
        numbers = rng.poisson(rng.choice([0.3, 2, 50]), shape) / rng.choice([1, 100])
        assert not find_summaries(digest(pl.DataFrame(numbers).cast(pl.String), Context()))


def test_the_warning_says_which_lines_were_skipped(saved):
    path = saved("brand,pumps\nAvia,4\n,\nJet,9\nTotal,13\n")
    with pytest.warns(ob.OrebodyWarning) as caught:
        ob.read_table(path)
    assert [str(warning.message) for warning in caught] == [
        "Skipped 1 empty row (line 3).",
        "Skipped 1 summary row (line 5); all_rows=True (--all-rows) keeps such rows. "
        "See 'Total, 13'.",
    ]
    assert "Total" not in " ".join(open_table(path).notes)
