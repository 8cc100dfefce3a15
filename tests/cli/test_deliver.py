"""What every command does with the files that it is asked to write."""

import pytest

import orebody as ob
from orebody.distributed.data.inputs import map_rows

PEOPLE = "x;y\n" + "".join(f"{n % 7},5;{n % 5 + 40 * (n % 2)},25\n" for n in range(60))


@pytest.fixture
def people(tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    return tmp_path / "people.csv"


@pytest.mark.parametrize("option", ["--out", "--save", "--report"])
def test_no_output_replaces_the_input(command, people, tmp_path, option):
    (tmp_path / "link.csv").symlink_to(people)
    for source, name in [(people, "link.csv"), (tmp_path / "p*.csv", "people.csv")]:
        shown = command("regress", source, "--target", "y", option, tmp_path / name)
        assert shown.status == 2 and "overwrite an input" in shown.err
    assert people.read_text() == PEOPLE


@pytest.mark.parametrize("name", ["other.csv", "other.xlsx", "other.parquet"])
def test_a_model_or_a_report_never_replaces_a_table(command, people, tmp_path, name):
    other, fit = tmp_path / name, ob.regress(people, "y")
    assert command("regress", people, "--target", "y", "--out", other).status == 0
    before = other.read_bytes()
    for option, method in [("--save", fit.save), ("--report", fit.report)]:
        assert command("regress", people, "--target", "y", option, other).status == 2
        with pytest.raises(ob.InputError, match="overwrite"):
            method(other)
    assert other.read_bytes() == before


def test_a_model_or_a_report_replaces_its_own_kind_under_any_name(people, tmp_path):
    fit = ob.regress(people, "y")
    for _ in range(2):
        fit.save(tmp_path / "model.zip")
        fit.report(tmp_path / "page")
    assert ob.load(tmp_path / "model.zip").coefficients.equals(fit.coefficients)


def test_parts_are_joined_under_one_byte_order_mark(tmp_path):
    for name, town in [("a.txt", "Bonn"), ("b.txt", "Köln"), ("c.txt", "Jülich")]:
        (tmp_path / name).write_text(f"x;town\n1,5;{town}\n", encoding="utf-8")
    rows = map_rows(tmp_path / "*.txt", lambda part: part.columns())
    rows.write(tmp_path / "out.csv")
    expected = "\ufeffx;town\n1,5;Bonn\n1,5;Köln\n1,5;Jülich\n"
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == expected
