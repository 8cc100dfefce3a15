"""Each test runs a copy of the base package, so that it can edit source and start cold."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import orebody

CALLEE = "from orebody._base.compile.jit import inline\n@inline\ndef step(x):\n    return x + {}\n"
CALLER = """from orebody import callee
from orebody._base.compile.jit import kernel
@kernel
def entry(x):
    return callee.step(x)
"""
PROGRAM = "from orebody.caller import entry; print(entry(1), len(entry.stats.cache_hits))"


class Copy:
    def __init__(self, folder):
        self.folder, self.package, self.cache = folder, folder / "orebody", folder / "cache"
        shutil.copytree(Path(orebody.__file__).parent / "_base", self.package / "_base")
        self.write("__init__", "")
        self.write("caller", CALLER)
        self.write("callee", CALLEE.format(1))

    def write(self, module, source):
        (self.package / f"{module}.py").write_text(source)

    def start(self, program=PROGRAM):
        environment = {**os.environ, "OREBODY_CACHE_DIR": str(self.cache)}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE)

    def run(self):
        """The kernel's answer, and whether it came from the cache."""
        return tuple(map(int, self.start().communicate()[0].split()))

    def entries(self):
        return list(self.cache.glob("kernels/*/*"))


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_only_an_edit_to_reachable_source_recompiles(copy):
    first_runs = [copy.start(), copy.start()]
    assert [run.communicate()[0].split()[0] for run in first_runs] == [b"2", b"2"]
    copy.write("unrelated", "x = 1")
    assert copy.run() == (2, True)
    copy.write("callee", CALLEE.format(20))
    assert copy.run() == (21, False)


def test_damaged_or_exposed_entries_are_not_run(copy):
    copy.run()
    (entry,) = copy.entries()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert copy.run() == (2, False)
    (copy.cache / "kernels").chmod(0o777)
    assert copy.run() == (2, False)


def test_an_unwritable_cache_is_done_without(copy):
    copy.cache.write_text("a file where the folder should be")
    assert copy.run() == (2, False)


def test_long_unused_folders_are_pruned(copy):
    (copy.cache / "kernels").mkdir(0o700, parents=True)
    old, recent = (copy.cache / "kernels" / f"orebody.gone-{name}" for name in "ab")
    old.mkdir()
    recent.mkdir()
    os.utime(old, (0, 0))
    copy.run()
    assert (old.exists(), recent.exists()) == (False, True)


def test_an_upgrade_under_a_live_process_stores_no_old_code_under_the_new_key(copy):
    upgrade = f"open('orebody/callee.py', 'w').write({CALLEE.format(20)!r})"
    live = copy.start(f"from orebody.caller import entry; {upgrade}; print(entry(1))")
    assert live.communicate()[0].split() == [b"2"]
    assert copy.run() == (21, False)
