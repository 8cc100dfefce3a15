"""The line of progress, as a terminal gets it."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")

ERASE = "\x1b[2K"
# Each wait lasts until the test has seen what it should show.
PROGRAM = """
import sys
from orebody._base.progress import report
from orebody.cli.progress import showing_progress

with showing_progress():
    sys.stdin.readline()
    report("Reading [red]\\x1b", 1, 4)
    report("Inner", 1, 2)
    sys.stdin.readline()
    print("the answer")
    print("a note", file=sys.stderr)
"""


def test_any_wait_shows_and_is_erased_before_the_output():
    screen, terminal = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], env=env, **pipes) as process:
        os.close(terminal)
        shown = ""
        for awaited in ("Working (", ": 25% ("):
            while awaited not in shown:
                shown += os.read(screen, 1000).decode()
            os.write(process.stdin.fileno(), b"\n")
        while "a note" not in shown:
            shown += os.read(screen, 1000).decode()
        assert process.stdout.read() == b"the answer\n"
    os.close(screen)
    assert "Reading [red]" in shown and "]\x1b:" not in shown and "Inner" not in shown
    assert shown.rpartition(ERASE)[2].strip() == "a note"


def test_nothing_is_drawn_into_a_pipe():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], input=b"\n\n", capture_output=True)
    assert (ended.stdout, ended.stderr) == (b"the answer\n", b"a note\n")
