"""Time orebody beside its peers: `python -m benchmarks [AREA ...] [--match TEXT]`."""

import argparse
import dataclasses
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

# These would pin the peers' BLAS to slower kernels. They must go before NumPy loads.
for _setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_setting, None)

from benchmarks import grid, jobs  # noqa: E402
from benchmarks.harness import Benchmark, Outcome, Timing, Tool, run_benchmark  # noqa: E402


def _line(timing: Timing, remark: str = "") -> str:
    memory = "" if timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f} MB"
    return f"  {timing.tool:<34}{timing.seconds:>11.6f} s{memory:>11}  {remark}".rstrip()


def describe(outcome: Outcome) -> str:
    verdict = "" if outcome.ratio is None else f"{outcome.ratio:.2f}x the fastest peer"
    if outcome.ratio is not None and outcome.target is not None:
        met = "met" if outcome.ratio >= outcome.target else "MISSED"
        verdict += f" (target {outcome.target:g}x {met})"
    lines = [outcome.title, _line(outcome.ours, verdict)]
    for peer in outcome.peers:
        answer = "our answer is equal or better" if peer.agrees else "ANSWERS DIFFER"
        lines.append(_line(peer, f"{peer.seconds / outcome.ours.seconds:.1f}x, {answer}"))
    lines += [f"  {name} did not run: {why}" for name, why in outcome.failures.items()]
    return "\n".join(lines)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help="a module in jobs/ or in grid/")
    parser.add_argument("--grid", action="store_true", help="the sweeps in grid/, not jobs/")
    parser.add_argument("--rows", type=int, nargs="+", help="only these sizes of each sweep")
    parser.add_argument("--match", default="", help="only jobs whose name holds this text")
    parser.add_argument("--peer", default="", help="only peers whose name holds this; or 'none'")
    parser.add_argument("--targets", action="store_true", help="only jobs that have a target")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after the first")
    parser.add_argument("--patience", type=float, default=30, help="seconds to spend on a peer")
    parser.add_argument("--record", type=Path, help="append each outcome to this JSON Lines file")
    return parser.parse_args()


def _chosen(options: argparse.Namespace) -> Iterator[tuple[str, Benchmark]]:
    package = grid if options.grid else jobs
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    modules = {one.name.rpartition(".")[2]: one.name for one in found if not one.ispkg}
    for area in options.areas or modules:
        module = importlib.import_module(modules[area])
        listed = (
            [j for sweep in module.SWEEPS for j in sweep.jobs()] if options.grid else module.JOBS
        )
        for job in listed:
            if (
                options.match.lower() in job.name.lower()
                and (job.target or not options.targets)
                and (not options.rows or job.rows in options.rows)
            ):
                yield area, job


def main() -> int:
    options = _options()

    def wanted(peer: Tool) -> bool:
        return options.peer != "none" and options.peer.lower() in peer.name.lower()

    outcomes = []
    for area, job in _chosen(options):
        try:
            outcome = run_benchmark(job, wanted, options.repeats, options.patience)
        except FileNotFoundError as error:
            print(f"{job.name}\n  skipped: {error}")
            continue
        outcomes.append(outcome)
        print(describe(outcome), flush=True)
        if options.record:
            with options.record.open("a") as record:
                print(json.dumps({"area": area, **dataclasses.asdict(outcome)}), file=record)
    if ranked := sorted((outcome.ratio, outcome.title) for outcome in outcomes if outcome.ratio):
        print("\nLowest ratios", *(f"{r:7.2f}x  {title}" for r, title in ranked[:10]), sep="\n")
    return 0 if all(peer.agrees for outcome in outcomes for peer in outcome.peers) else 1


if __name__ == "__main__":
    sys.exit(main())
