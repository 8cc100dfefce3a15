"""Each test runs a copy of the base package, so that it can edit source and start cold."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import orebody
from orebody._base.compile.levels import LEVELS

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

    def start(self, program=PROGRAM, **settings):
        environment = {**os.environ, "OREBODY_CACHE_DIR": str(self.cache), **settings}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE)

    def run(self, **settings):
        """The kernel's answer, and whether it came from the cache."""
        return tuple(map(int, self.start(**settings).communicate()[0].split()))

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


@pytest.mark.skipif(not LEVELS["avx2"].runs_here, reason="needs AVX2")
def test_shipped_kernels_are_used_only_where_source_and_cpu_match(copy):
    def ship():
        cpu, features = LEVELS["avx2"]
        copy.run(NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features)
        shutil.copytree(copy.cache / "kernels", shipped, dirs_exist_ok=True)
        shutil.rmtree(copy.cache)

    shipped = copy.package / "_base" / "compile" / "shipped"
    asks = 'from orebody._base.compile.levels import has_feature\nhas_feature("avx512f")\n'
    copy.write("callee", asks + CALLEE.format(1))
    ship()
    assert copy.run(NUMBA_CPU_FEATURES="+avx2") == (2, True) and not copy.cache.exists()
    assert copy.run(NUMBA_CPU_NAME="generic") == (2, False)
    if LEVELS["avx512"].runs_here:
        assert copy.run() == (2, False)
    copy.write("callee", asks + CALLEE.format(20))
    assert copy.run(NUMBA_CPU_FEATURES="+avx2") == (21, False)


# The first kernel is compiled here. The program goes on once a helper has taken the last.
AHEAD = """
import time
from orebody._base.compile.ahead import SCHEDULE
from orebody.caller import entry
answers = [entry(1)]
while SCHEDULE._pending:
    time.sleep(0.01)
{meanwhile}
print(*answers, entry(True), entry(0.5), len(entry.stats.cache_hits))
"""


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_helper_compiles_what_is_coming_and_may_be_wrong_or_lost(copy, is_lost):
    calls = ["entry ['int64']", "gone []", "entry ['bool']", "entry ['float64']"]
    record = {"kernels": [f"orebody.caller {call}" for call in calls], "jobs": {"job": "0 1 2 3"}}
    (copy.package / "_base" / "compile" / "first_runs.json").write_text(json.dumps(record))
    program = AHEAD.format(meanwhile="SCHEDULE._stop_helpers()" * is_lost)
    *answers, hits = copy.start(program, OREBODY_COMPILERS="2").communicate(timeout=300)[0].split()
    assert answers == [b"2", b"2", b"1.5"] and int(hits) >= 2 - is_lost
