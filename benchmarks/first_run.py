"""Each job's first run, with nothing compiled, and its second: `python -m benchmarks.first_run`.

Any further words choose the commands that hold one of them. With `--record`, it writes down the
kernels that each job calls, which lets a first run compile them on every core. Do that after adding
a kernel or changing its arguments.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orebody._base.compile.ahead import RECORD
from orebody.cli.commands.demo import among_samples
from orebody.cli.commands.warmup import EVERY_JOB, rehearsals
from orebody.workflow.samples import customers

# A large file needs more kernels than a small one.
_LARGE = (
    "cluster million_customers.csv --report report.html --out placed.csv",
    "cluster million_customers.csv --report report.html --method dbscan --columns spend,visits",
)

_RECORDED_RUN = """
import json, pathlib, sys
from orebody._base.compile.ahead import SCHEDULE
from orebody.cli.commands.warmup import rehearsals
rehearsals()[sys.argv[1]]()
pathlib.Path("calls.json").write_text(json.dumps(SCHEDULE.requested))
"""


def record() -> None:
    calls, alone = {}, {**os.environ, "OREBODY_COMPILERS": "1"}
    with among_samples():
        for line in rehearsals():
            command = [sys.executable, "-c", _RECORDED_RUN, line]
            subprocess.run(command, check=True, capture_output=True, env=alone)
            calls[line] = json.loads(Path("calls.json").read_text())
    kernels = sorted({call for own in calls.values() for call in own})
    jobs = {line: " ".join(str(kernels.index(call)) for call in calls[line]) for line in calls}
    RECORD.write_text(json.dumps({"jobs": jobs, "kernels": kernels}, indent=1) + "\n")


def _seconds(line: str, cache: str) -> float:
    command, start = [sys.executable, "-m", "orebody", *shlex.split(line)], time.perf_counter()
    settings = {**os.environ, "OREBODY_CACHE_DIR": cache}
    subprocess.run(command, check=True, capture_output=True, env=settings)
    return time.perf_counter() - start


def main(words: list[str]) -> None:
    print("| Command | First run, s | Second, s |\n|---|--:|--:|")
    with among_samples():
        customers(10**6)[0].write_csv("million_customers.csv")
        for line in (*EVERY_JOB, *_LARGE):
            if words and not any(word in line for word in words):
                continue
            with tempfile.TemporaryDirectory() as cache:
                first, second = _seconds(line, cache), _seconds(line, cache)
            print(f"| `{line}` | {first:.1f} | {second:.2f} |", flush=True)


if __name__ == "__main__":
    record() if sys.argv[1:] == ["--record"] else main(sys.argv[1:])
