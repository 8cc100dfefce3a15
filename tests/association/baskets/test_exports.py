"""Baskets as shops and tools export them give the clean file's itemsets, whole and in parts."""

import json

import pytest
import xlsxwriter

import orebody as ob
from tests.naive import itemsets as naive

KINDS = ["flour yeast", "yeast flour salt", "oats honey", "salt honey figs oats", "figs"]
CARTS = [kind.split() for kind in KINDS] * 8
GOODS = sorted({item for cart in CARTS for item in cart})
COUNTS = naive.itemsets(CARTS, 1)
ORDER = ["--transaction", "order", "--item", "item"]


def order_lines(id_of=lambda number, place: f"A{number}", noise=()):
    rows = [
        f"{id_of(n, place)},{item}" for n, c in enumerate(CARTS) for place, item in enumerate(c)
    ]
    return ["order,item", *rows[:50], *noise, *rows[50:]]


def listed(spell):
    return ["order,item", *(f'{700 + n},"{spell(cart)}"' for n, cart in enumerate(CARTS))]


def marked(present, absent):
    rows = (",".join(present if good in cart else absent for good in GOODS) for cart in CARTS)
    return [",".join(GOODS), *rows]


ORDER_FILES = {
    "id on the first line": order_lines(lambda number, place: "" if place else f"A{number}"),
    "ids with spaces": order_lines(
        lambda number, place: f"{' ' * (place // 2)}A{number}{' ' * place}"
    ),
    "NULL ids": order_lines(noise=["NULL,pen", "NULL,ink", "?,pen", "NA,ink"]),
    "NULL among numbers": order_lines(lambda number, _: number, ["NULL,pen", "NULL,ink"]),
    "NULL items": order_lines(noise=["A3,NULL", "A4,?", "A5,NA"]),
    "commas": listed(", ".join),
    "bars": listed("|".join),
    "lines": listed("\n".join),
    "Python lists": listed(str),
    "ampersands": listed(" & ".join),
    "NULL in a list": listed(lambda cart: "; ".join([*cart, "NULL"])),
}
BASKET_FILES = {
    "row numbers": [",".join([str(n), *cart]) for n, cart in enumerate(CARTS, 1)],
    "pandas' index": [",0,1,2,3", *(",".join([str(n), *cart]) for n, cart in enumerate(CARTS))],
    "ids and a header": ["id,items", *(",".join([f"T{7 * n}", *c]) for n, c in enumerate(CARTS))],
    "item counts": [",".join([str(len(cart)), *cart]) for cart in CARTS],
    "padding": [",".join([*cart, "NA", "NULL", "?"][:4]) for cart in CARTS],
    "blank lines": [line for cart in CARTS for line in ("\t".join(cart), "")],
    "one cell": [f'"{", ".join(cart)}"' for cart in CARTS],
    "question marks": marked("t", "?"),
    "crosses": marked("x", ""),
}


@pytest.fixture
def mined(command):
    def run(path, *options):
        ran = command("itemsets", path, "--min-count", 1, "--json", *options)
        assert ran.status == 0, ran.err
        return {frozenset(row["items"]): row["count"] for row in json.loads(ran.out)["rows"]}

    return run


@pytest.mark.parametrize("name", ORDER_FILES)
def test_order_files(name, mined, tmp_path):
    header, *rows = ORDER_FILES[name]
    for file, lines in {"all": rows, "part-0": rows[:21], "part-1": rows[21:]}.items():
        (tmp_path / f"{file}.csv").write_text("\n".join([header, *lines]) + "\n")
    assert mined(tmp_path / "all.csv", *ORDER) == COUNTS
    assert mined(tmp_path / "part-*.csv", *ORDER) == COUNTS


@pytest.mark.parametrize("name", BASKET_FILES)
def test_files_with_a_basket_a_line(name, mined, tmp_path):
    for file in ("a.csv", "b.csv"):
        (tmp_path / file).write_text("\n".join(BASKET_FILES[name]) + "\n")
    assert mined(tmp_path / "a.csv") == COUNTS
    assert mined(tmp_path / "*.csv") == {items: 2 * count for items, count in COUNTS.items()}


@pytest.mark.parametrize("separator", " \t,;")
def test_a_blank_line_is_no_basket_and_a_row_number_no_item(separator, tmp_path):
    lines = [separator.join(str(900 + GOODS.index(item)) for item in cart) for cart in CARTS]
    (path := tmp_path / "carts.txt").write_text("\n\n".join(lines))
    plain = ob.Transactions.read(path)
    path.write_text("\n".join(f"{n}{separator}{line}" for n, line in enumerate(lines, 1)))
    assert len(plain) == len(CARTS)
    assert ob.Transactions.read(path).to_lists() == plain.to_lists()


def baskets_in(lines, tmp_path):
    (path := tmp_path / "orders.csv").write_text("\n".join(lines) + "\n")
    return ob.Transactions.from_long(path, "order", "item").to_lists()


@pytest.mark.parametrize(
    ("header", "first", "further"),
    [("order,day,item", "{0},Mon,{1}", ",,{1}"), ("item,order,day", "{1},{0},Mon", "{1},,")],
)
def test_an_order_s_further_lines_are_no_remarks(header, first, further, tmp_path):
    carts = [["figs", "oats"], ["oats"], ["figs"]] * 10 + [["oats", "sea salt in flakes"]]
    lines = [
        (further if place else first).format(f"A{n}", item)
        for n, cart in enumerate(carts)
        for place, item in enumerate(cart)
    ]
    assert baskets_in([header, *lines], tmp_path) == carts


def test_a_brand_called_total_is_no_sum_of_the_order_number_above(tmp_path):
    carts = [["figs", "oats"], ["Total cereal", "oats"], *[["figs", "salt"]] * 9]
    lines = [f"{5000 + n},{';'.join(cart)}" for n, cart in enumerate(carts)]
    assert baskets_in(["order,item", *lines], tmp_path) == carts


def test_every_order_s_total_is_skipped_though_its_quantities_double(tmp_path):
    lines = ["order,item,quantity"]
    for n in range(12):
        lines += [f"A{n},figs,1", f"A{n},oats,1", f"A{n},salt,{2 + n}", f"A{n},Total,{4 + n}"]
    assert baskets_in(lines, tmp_path) == [["figs", "oats", "salt"]] * 12


def test_an_apostrophe_stays_within_a_quoted_list(tmp_path):
    lines = ["order,item", """1,"[""'nduja"", 'figs']\"""", """2,"[""kids'"", 'oats']\""""]
    assert baskets_in(lines, tmp_path) == [["'nduja", "figs"], ["kids'", "oats"]]


def test_order_numbers_in_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx") as book:
        sheet, row = book.add_worksheet(), 1
        sheet.write_row(0, 0, ["order", "item"])
        for number, cart in enumerate(CARTS):
            if len(cart) > 1:
                sheet.merge_range(row, 0, row + len(cart) - 1, 0, "")
            sheet.write(row, 0, f"A{number}")
            sheet.write_column(row, 1, cart)
            row += len(cart)
    data = ob.Transactions.from_long(tmp_path / "orders.xlsx", "order", "item")
    assert ob.frequent_itemsets(data, min_count=1).to_dict() == COUNTS


def test_an_export_with_order_fields_on_the_first_line_is_an_order_file(command, mined, tmp_path):
    lines = ["Name,Email,Status,Paid at,Lineitem quantity,Lineitem name,Lineitem price,City,Id"]
    for n, cart in enumerate(CARTS):
        for place, item in enumerate(cart):
            paid, tail = (",", ",") if place else (f"paid,{n}.5", f"Town {n % 5},{977 * n + 10**9}")
            lines.append(f"#{1001 + n},c{n % 17}@example.com,{paid},1,{item},{len(item)}.5,{tail}")
    (path := tmp_path / "orders_export.csv").write_text("\n".join(lines))
    assert mined(path, "--transaction", "Name", "--item", "Lineitem name") == COUNTS
    assert "--transaction Name --item 'Lineitem name'" in command("rules", path).err


def test_listed_items_are_not_taken_for_categories(command, tmp_path):
    (path := tmp_path / "orders.csv").write_text("\n".join(ORDER_FILES["commas"]))
    assert "--transaction order --item item" in command("rules", path).err


def test_names_that_hold_a_comma_or_an_apostrophe_stay_whole(tmp_path):
    names = ["nuts, salted", "'-quoted-'", "rice, brown", "jam"]
    rows = [f'{n // 2},"{names[n % 4]}"' for n in range(40)]
    (path := tmp_path / "orders.csv").write_text("\n".join(["order,item", *rows]))
    assert ob.Transactions.from_long(path, "order", "item").items == sorted(names)
    path.write_text(('"' + '","'.join(names) + '"\n') * 3)
    assert ob.Transactions.read(path).items == sorted(names)
