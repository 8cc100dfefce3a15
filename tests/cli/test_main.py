"""The command as a process: what it imports, and how it ends."""

import os
import subprocess
import sys
import tempfile

import pytest

import orebody
from orebody.cli.main import COMMANDS, dispatch
from orebody.tables.write import ENDINGS
from orebody.workflow import samples


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "orebody", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_imports_no_numeric_library():
    assert not imports_of("cluster", "--help") & {"numpy", "polars", "numba"}


def test_a_job_imports_no_slow_library(tmp_path):
    samples.customers(200)[0].write_csv(tmp_path / "in.csv")
    imported = imports_of("cluster", tmp_path / "in.csv")
    assert "polars" in imported
    assert not imported & {"sklearn", "pandas", "matplotlib", "dask", "scipy.stats"}


def test_every_public_name_can_be_imported():
    assert all(getattr(orebody, name).__doc__ for name in orebody.__all__)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    shown = command(name, "--help")
    assert shown.status == 0 and f"orebody {name}" in shown.out


def test_a_closed_pipe_and_an_ascii_terminal_end_quietly(tmp_path):
    (tmp_path / "in.csv").write_text("café,thé\ncafé,thé\ncafé,jus\n", encoding="utf-8")
    command = [sys.executable, "-m", "orebody", "rules", tmp_path / "in.csv", "--layout", "baskets"]
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    shown = subprocess.run(command, capture_output=True, env=ascii_only, check=True)
    assert rb"caf\xe9" in shown.stdout

    reader, writer = os.pipe()
    os.close(reader)
    out = tmp_path / "rules.csv"
    ended = subprocess.run([*command, "--out", out], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert b"Traceback" not in ended.stderr and b"Exception" not in ended.stderr
    assert out.exists()


def test_the_demo_runs_every_job_and_can_keep_its_files(command, tmp_path):
    shown = command("demo", "--folder", tmp_path / "tour")
    assert shown.status == 0 and "generates its data" in shown.out
    assert all(
        found in shown.out for found in ("parmesan", "4 segments", "add to cart", "minutes =")
    )
    assert len(list((tmp_path / "tour").glob("*.html"))) == 4
    assert command("demo", "--folder", tmp_path / "tour").status == 2


def test_warmup_reports_each_step(command):
    shown = command("warmup")
    steps = shown.out.splitlines()
    assert shown.status == 0 and steps[-1].startswith(f"{len(steps)} of {len(steps)}:")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("ending", "status"), [("> /dev/full", 2), (">&-", 0), ("| true", 141)])
def test_output_that_goes_nowhere_ends_without_a_traceback(tmp_path, ending, status):
    samples.deliveries(50).write_csv(tmp_path / "in.csv")
    line = f"'{sys.executable}' -m orebody regress in.csv --target minutes {ending}"
    ended = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, capture_output=True
    )
    assert ended.returncode == status and b"Error" not in ended.stderr


@pytest.mark.parametrize(
    ("option", "name"),
    [("--out", f"out{ending}") for ending in ENDINGS] + [("--report", "r.html"), ("--save", "m")],
)
def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, option, name):
    resource = pytest.importorskip("resource")
    samples.deliveries().write_csv(tmp_path / "in.csv")
    (tmp_path / name).write_text("old")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, usual[1]))
    try:
        with pytest.raises(orebody.InputError, match=f"Cannot write {name}: File too large"):
            dispatch(["regress", "in.csv", "--target", "minutes", option, name])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", name}
    assert (tmp_path / name).read_text() == "old"


_CTRL_C_IN_A_FINALISER = """
import signal, time
from orebody.cli import main

class Finalised:
    def __del__(self):
        raise KeyboardInterrupt

def dispatch(arguments):
    Finalised()
    for _ in range(1000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
main.dispatch = dispatch
main.main()
"""


def test_ctrl_c_in_a_finaliser_still_ends_the_command():
    command = [sys.executable, "-c", _CTRL_C_IN_A_FINALISER]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "orebody: interrupted\n")


_TERMINATED_WHILE_WRITING = """
import signal
from orebody._base.files import replacing
from orebody.cli import main

def dispatch(arguments):
    with replacing("out.csv"):
        signal.raise_signal(signal.SIGTERM)

main.dispatch = dispatch
main.main()
"""


def test_sigterm_leaves_no_temporary_file(tmp_path):
    ended = subprocess.run([sys.executable, "-c", _TERMINATED_WHILE_WRITING], cwd=tmp_path)
    assert ended.returncode == 143 and not list(tmp_path.iterdir())
