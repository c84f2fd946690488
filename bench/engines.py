#!/usr/bin/python3
"""Times workloads unconfined and under each engine, with start-up apart. For scripts/guest."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import ratios, spread
from workloads import WORKLOADS, Workload

ENGINES = ["unconfined", "broker", "lsm"]
# Times the command from inside the run, and prints the microseconds last.
STOPWATCH = 'from=${EPOCHREALTIME/./}; "$@" || exit; echo $((${EPOCHREALTIME/./} - from))'
# The kernel takes a while to detach the programs, which would slow whatever is timed next.
SETTLE_SECONDS = 3


def time_once(
    engine: str, workload: Workload, workspace: Path, options: argparse.Namespace
) -> tuple[float, float]:
    """The seconds that the command took, and those that starting and ending the run added."""
    policy = ["-p", options.policy.resolve()] if options.policy else []
    confine = ["remit", "run", "--quiet", "--engine", engine, *policy, "--"]
    prefix = [] if engine == "unconfined" else confine
    env = {"PATH": os.environ["PATH"], "HOME": f"{workspace.parent}/home"}
    (workspace / "out").mkdir()
    os.sync()

    started = time.perf_counter()
    command = [*prefix, "bash", "-c", STOPWATCH, "-", *workload.command]
    result = subprocess.run(command, cwd=workspace, env=env, capture_output=True, text=True)
    elapsed = time.perf_counter() - started

    if result.returncode != 0 or not workload.succeeded(workspace, result.stdout, options.scale):
        sys.exit(f"{workload.title} failed under {engine}:\n{result.stderr}")
    shutil.rmtree(workspace / "out")
    time.sleep(SETTLE_SECONDS if engine == "lsm" else 0)
    inside = int(result.stdout.split()[-1]) / 1e6
    return inside, elapsed - inside


def contenders(turn: int, broker_rounds: int) -> list[str]:
    """The two that are close run back to back, and take turns to go first."""
    close = ["lsm", "unconfined"] if turn % 2 else ["unconfined", "lsm"]
    return [*close, "broker"] if turn < broker_rounds else close


def measure(workload: Workload, options: argparse.Namespace) -> list[str]:
    inside: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    around: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        workspace = Path(scratch, "workspace")
        workspace.mkdir()
        Path(scratch, "home").mkdir()
        workload.prepare(workspace, options.scale)
        time_once("unconfined", workload, workspace, options)  # Warms up.
        for turn in range(options.rounds):
            for engine in contenders(turn, options.broker_rounds):
                seconds, overhead = time_once(engine, workload, workspace, options)
                inside[engine].append(seconds)
                around[engine].append(overhead)

    baseline = inside["unconfined"]
    return [
        spread(baseline, 2, " s"),
        *(ratios(inside[engine], baseline) for engine in ENGINES[1:]),
        *(spread(around[engine], 1, " s") for engine in ENGINES[1:]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["grep", "build"], help="(grep build)")
    parser.add_argument("--rounds", type=int, default=9, help="timed runs of each (9)")
    parser.add_argument("--broker-rounds", type=int, default=3, help="at most, of the broker (3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the file counts (1)")
    parser.add_argument("--policy", type=Path, help="in place of the default one")
    parser.add_argument("--scratch", default="/scratch", help="where to work (/scratch)")
    options = parser.parse_args()
    for name in set(options.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload named {name}")
    options.broker_rounds = min(options.broker_rounds, options.rounds)
    if options.broker_rounds < 1:
        parser.error("each engine needs at least one round")

    print(f"Linux {platform.release()}.", end=" ")
    print(f"Median (least–most) of {options.rounds} rounds", end=" ")
    print(f"({options.broker_rounds} for the broker), at scale {options.scale:g}.\n")
    print("| Workload | Unconfined | broker | lsm | Start and end, broker | Start and end, lsm |")
    print("|---|---|---|---|---|---|", flush=True)
    for name in options.workloads:
        row = measure(WORKLOADS[name], options)
        print(f"| {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
