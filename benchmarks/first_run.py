"""Each job's first run, with nothing compiled, and its second: `python -m benchmarks.first_run`."""

import os
import shlex
import subprocess
import sys
import tempfile
import time

from orebody.cli.commands.demo import among_samples
from orebody.cli.commands.warmup import EVERY_JOB
from orebody.workflow.samples import customers

# A large file needs more kernels than a small one.
_LARGE = (
    "cluster million_customers.csv --report report.html --out placed.csv",
    "cluster million_customers.csv --report report.html --method dbscan --columns spend,visits",
)


def _seconds(line: str, cache: str) -> float:
    command, start = [sys.executable, "-m", "orebody", *shlex.split(line)], time.perf_counter()
    settings = {**os.environ, "OREBODY_CACHE_DIR": cache}
    subprocess.run(command, check=True, capture_output=True, env=settings)
    return time.perf_counter() - start


def main() -> None:
    print("| Command | First run, s | Second, s |\n|---|--:|--:|")
    with among_samples():
        customers(10**6)[0].write_csv("million_customers.csv")
        for line in (*EVERY_JOB, *_LARGE):
            with tempfile.TemporaryDirectory() as cache:
                first, second = _seconds(line, cache), _seconds(line, cache)
            print(f"| `{line}` | {first:.1f} | {second:.2f} |", flush=True)


if __name__ == "__main__":
    main()
