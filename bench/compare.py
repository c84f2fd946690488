#!/usr/bin/python3
"""Times each workload unconfined, under other sandboxes and under remit, as a Markdown table."""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sandboxes import sandboxes
from workloads import WORKLOADS, Workload

SEARCHED = "/usr/bin:/bin:/usr/local/bin"
Times = dict[str, list[float]]


def time_once(command: list[str], workload: Workload, workspace: Path, scale: float) -> float:
    scratch = workspace.parent
    env = {"PATH": SEARCHED, "HOME": f"{scratch}/home", "REMIT_HOME": f"{scratch}/state"}
    (workspace / "out").mkdir()
    os.sync()  # Or this run would pay for writing back the previous one's files.

    started = time.perf_counter()
    result = subprocess.run(
        command, cwd=workspace, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    elapsed = time.perf_counter() - started

    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {result.returncode}:\n{result.stderr}")
    if not workload.succeeded(workspace, result.stdout, scale):
        sys.exit(f"{' '.join(command)} did not do its work:\n{result.stderr}")
    shutil.rmtree(workspace / "out")
    return elapsed


def measure(workload: Workload, options: argparse.Namespace) -> Times:
    with tempfile.TemporaryDirectory(prefix="remit-bench-", dir=options.scratch) as scratch:
        workspace = Path(scratch, "workspace").resolve()
        workspace.mkdir()
        Path(scratch, "home").mkdir()
        workload.prepare(workspace, options.scale)

        contenders = list(sandboxes(options, workspace).items())
        times: Times = {name: [] for name, _ in contenders}
        for _ in range(1 + options.rounds):
            for name, prefix in contenders:
                command = prefix + workload.command
                times[name].append(time_once(command, workload, workspace, options.scale))
            contenders.append(contenders.pop(0))  # Nobody always goes first.
        return {name: seconds[1:] for name, seconds in times.items()}  # The first round warms up.


def spread(values: list[float], digits: int, unit: str) -> str:
    median, low, high = statistics.median(values), min(values), max(values)
    return f"{median:.{digits}f}{unit} ({low:.{digits}f}–{high:.{digits}f})"


def cells(times: Times, as_ratios: bool) -> list[str]:
    row = [spread([1000 * each for each in seconds], 1, " ms") for seconds in times.values()]
    if as_ratios:
        baseline, *others = times.values()
        row[1:] = [ratios(seconds, baseline) for seconds in others]
    return [*row, ratios(times["remit"], times["bubblewrap"])]


def ratios(seconds: list[float], baseline: list[float]) -> str:
    return spread([ours / theirs for ours, theirs in zip(seconds, baseline)], 2, "×")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (all)")
    parser.add_argument("--remit", default="remit", help="the program to time (from PATH)")
    parser.add_argument("--codex", default="codex", help="timed too, if found (from PATH)")
    parser.add_argument("--srt", default="srt", help="timed too, if found (from PATH)")
    parser.add_argument("--bare-broker", help="BUILD/bench/bare-broker, to time the floor too")
    parser.add_argument("--engine", default="auto", help="remit's engine (auto)")
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each (7)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the file counts (1)")
    parser.add_argument("--scratch", default="/var/tmp", help="where to work (/var/tmp)")
    options = parser.parse_args()

    for name in set(options.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload named {name}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not shutil.which("bwrap"):
        parser.error("cannot find bwrap: install bubblewrap")
    remit = shutil.which(options.remit) or parser.error(f"cannot find {options.remit}: see --remit")
    options.remit = os.path.abspath(remit)
    return options


def main() -> None:
    options = parse_options()
    print(f"Linux {platform.release()}, {os.cpu_count()} cores.", end=" ")
    print(f"Median (least–most) of {options.rounds} rounds, at scale {options.scale:g}.\n")
    for index, name in enumerate(options.workloads or WORKLOADS):
        times = measure(WORKLOADS[name], options)
        if index == 0:
            print(f"| Workload | {' | '.join(times)} | remit ÷ bubblewrap |")
            print("|---" * (len(times) + 2) + "|")
        # A ratio to a bare `true` would say little: start-up is shown in milliseconds.
        row = cells(times, as_ratios=name != "start")
        print(f"| {WORKLOADS[name].title} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
