import pytest

from orebody.tables.source import open_table

HEAD = "region,units,takings\n"
GROUPS = {name: "".join(f"{name},{n},{7 * n % 11}\n" for n in range(12)) for name in ("N", "S")}
BODY = "".join(GROUPS.values())


@pytest.mark.parametrize(
    "rows",
    [
        "".join(f"{name} region,,\n{rows}" for name, rows in GROUPS.items()),
        "Response,,\n" + BODY,
        "Response,Open-Ended Response,Open-Ended Response\n" + BODY,
        BODY + "Confidential,,\n",
        BODY + "Made by Ann, 3 March 2024\n",
        "===,===,===\n" + BODY + ",---,---\n",
    ],
)
def test_headings_remarks_and_rules_are_skipped(saved, rows):
    source = open_table(saved(HEAD + rows))
    assert source.height == 24
    assert source.notes[0].startswith("Skipped")


def test_a_known_category_with_no_values_is_data(saved):
    assert open_table(saved(HEAD + BODY + "S,,\n")).height == 25


def test_headings_among_names_are_pointed_out(saved):
    shops = [f"Shop {n},{n},{n % 3}\n" for n in range(8)]
    source = open_table(saved("".join([HEAD, "North,,\n", *shops[:4], "South,,\n", *shops[4:]])))
    assert source.height == 10
    assert "only a first cell" in source.notes[0]


def test_columns_as_wide_as_their_underlines(read):
    text = "town       n\n---------- ---\nSão Paulo   12\nRio        NULL\n\n(2 rows affected)\n"
    assert read(text) == {"town": ["São Paulo", "Rio"], "n": [12, None]}
    assert read("a    b\n---  --\nx y  1\nz    2\n") == {"a": ["x y", "z"], "b": [1, 2]}
