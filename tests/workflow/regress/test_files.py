"""Files as people export them give the clean table's fit, and leave no cell behind."""

import re
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import orebody as ob

X = [11 + 37 * n % 71 for n in range(60)]
PAIRS = [(x, 5 + 2 * x + n % 3) for n, x in enumerate(X)]


def fit_of(path, lines, target="y", **options):
    path.write_text("\n".join(lines) + "\n")
    return ob.regress(path, target, **options)


def assert_fits(result, pairs):
    slope, intercept = np.polyfit(*zip(*pairs, strict=True), 1)
    assert list(result.coefficients["estimate"]) == pytest.approx([intercept, slope])


@pytest.mark.parametrize("marker", ["..", "-999"])
def test_a_marker_among_numbers_is_a_missing_value(tmp_path, marker):
    rows = [f"{x if n % 9 else marker},{y}" for n, (x, y) in enumerate(PAIRS)]
    assert_fits(
        fit_of(tmp_path / "t.csv", ["age,y", *rows]), [p for n, p in enumerate(PAIRS) if n % 9]
    )


def test_one_padded_number_makes_no_category(tmp_path):
    rows = [f"{x},{y}" for x, y in PAIRS]
    assert_fits(fit_of(tmp_path / "t.csv", ["age,y", *rows, "09,24"]), [*PAIRS, (9, 24)])


def test_subtotals_are_not_fitted(tmp_path):
    def total(label, pairs):
        return f"{label} Total,{sum(x for x, _ in pairs)},{sum(y for _, y in pairs)}"

    lines = ["area,x,y"]
    for area, pairs in (("East", PAIRS[:30]), ("West", PAIRS[30:])):
        lines += [*(f"{area},{x},{y}" for x, y in pairs), total(area, pairs)]
    assert_fits(fit_of(tmp_path / "t.csv", [*lines, total("Grand", PAIRS)], columns="x"), PAIRS)


def test_thousands_dots_between_tabs_are_not_taken_for_decimals(tmp_path):
    rows = [f"{x}\t{10 * y:,}".replace(",", ".") for x, y in PAIRS]
    with pytest.raises(ob.InputError, match="--decimal"):
        fit_of(tmp_path / "t.tsv", ["x\ty", *rows])


def test_the_index_of_a_shuffled_frame_is_no_input(tmp_path):
    frame = pl.DataFrame(PAIRS, ["x", "y"], orient="row").to_pandas().sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        assert_fits(ob.regress(tmp_path / name, "y"), PAIRS)


def test_a_folders_name_is_an_input(tmp_path):
    for shift, area in enumerate(["east", "west"]):
        (tmp_path / f"area={area}").mkdir()
        frame = pl.DataFrame([(x, y + 40 * shift) for x, y in PAIRS], ["x", "y"], orient="row")
        frame.write_parquet(tmp_path / f"area={area}" / "0.parquet")
    for source in (tmp_path, tmp_path / "*" / "*.parquet"):
        assert ob.regress(source, "y").equation(3).endswith("+ 40 × [area=west]")


def workbook(path, cells, number_format):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 0, cells, book.add_format({"num_format": number_format}))
        sheet.write_column(1, 1, [y for _, y in PAIRS])
    return path


def test_elapsed_hours_count_in_days(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [x / 24 for x in X], "[h]:mm")
    assert_fits(ob.regress(path, "y"), [(x / 24, y) for x, y in PAIRS])


@pytest.mark.filterwarnings("ignore:.*percentages")
def test_percentages_mean_the_same_in_a_workbook_and_as_text(tmp_path):
    book = workbook(tmp_path / "t.xlsx", [x / 100 for x in X], "0%")
    of_text = fit_of(tmp_path / "t.csv", ["x,y", *(f"{x}%,{y}" for x, y in PAIRS)])
    assert of_text.score(book)["rmse"] < 1
    assert ob.regress(book, "y").score(tmp_path / "t.csv")["rmse"] < 1


@pytest.mark.parametrize("tune", [False, True])
def test_no_id_skipped_line_or_extreme_is_kept(tmp_path, tune):
    rows = [
        f"p{n}@clinic.example,{x},{y}" for n, (x, y) in enumerate([*PAIRS, (93.4375, 197.8125)])
    ]
    lines = [
        "Made by clerk@clinic.example",
        "",
        "email,age,y",
        *rows,
        "",
        "Ask desk@clinic.example",
    ]
    result = fit_of(tmp_path / "t.csv", lines, tune=tune)
    result.save(tmp_path / "model")
    result.report(tmp_path / "page.html")
    saved = zipfile.ZipFile(tmp_path / "model").read("model.json").decode()
    assert not re.search(
        r"@clinic|93\.4375|197\.8125", saved + (tmp_path / "page.html").read_text()
    )
