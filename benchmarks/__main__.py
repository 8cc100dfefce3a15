"""Time orebody beside its peers: `python -m benchmarks [AREA ...] [--match TEXT]`."""

import argparse
import dataclasses
import importlib
import json
import os
import pkgutil
import sys
from pathlib import Path

# These would pin the peers' BLAS to slower kernels. They must go before NumPy loads.
for _setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_setting, None)

from benchmarks import jobs  # noqa: E402
from benchmarks.harness import Outcome, Timing, Tool, run_benchmark  # noqa: E402


def _line(timing: Timing, remark: str = "") -> str:
    memory = "" if timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f} MB"
    return f"  {timing.tool:<34}{timing.seconds:>10.4f} s{memory:>11}  {remark}".rstrip()


def describe(outcome: Outcome) -> str:
    verdict = "" if outcome.ratio is None else f"{outcome.ratio:.2f}x the fastest peer"
    if outcome.ratio is not None and outcome.target is not None:
        met = "met" if outcome.ratio >= outcome.target else "MISSED"
        verdict += f" (target {outcome.target:g}x {met})"
    lines = [outcome.name, _line(outcome.ours, verdict)]
    for peer in outcome.peers:
        answer = "our answer is equal or better" if peer.agrees else "ANSWERS DIFFER"
        lines.append(_line(peer, f"{peer.seconds / outcome.ours.seconds:.1f}x, {answer}"))
    lines += [f"  {name} did not run: {why}" for name, why in outcome.failures.items()]
    return "\n".join(lines)


def main() -> int:
    areas = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(areas)}")
    parser.add_argument("--match", default="", help="only jobs whose name holds this text")
    parser.add_argument("--peer", default="", help="only peers whose name holds this; or 'none'")
    parser.add_argument("--targets", action="store_true", help="only jobs that have a target")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs after the first")
    parser.add_argument("--patience", type=float, default=30, help="seconds to spend on a peer")
    parser.add_argument("--record", type=Path, help="append each outcome to this JSON Lines file")
    options = parser.parse_args()

    def wanted(peer: Tool) -> bool:
        return options.peer != "none" and options.peer.lower() in peer.name.lower()

    all_agree = True
    for area in options.areas or areas:
        for job in importlib.import_module(f"benchmarks.jobs.{area}").JOBS:
            if options.match.lower() not in job.name.lower() or (
                options.targets and not job.target
            ):
                continue
            try:
                outcome = run_benchmark(job, wanted, options.repeats, options.patience)
            except FileNotFoundError as error:
                print(f"{job.name}\n  skipped: {error}")
                continue
            print(describe(outcome), flush=True)
            all_agree &= all(peer.agrees for peer in outcome.peers)
            if options.record:
                with options.record.open("a") as record:
                    print(json.dumps({"area": area, **dataclasses.asdict(outcome)}), file=record)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
