"""The command as a process: what it imports, and how it ends."""

import os
import subprocess
import sys

import pytest

import orebody
from orebody.cli.main import COMMANDS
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
