#!/usr/bin/python3
"""Measures how start-up, memory, verifying and proving grow with the workspace and the log."""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from compare import ratios
from workloads import WORKLOADS, scaled

WRITES = 1_000_000
WRITER = """
import os, sys
for index in range(int(sys.argv[1])):
    if index % 1000 == 0:
        os.mkdir(f"{index // 1000}")
    os.close(os.open(f"{index // 1000}/{index}", os.O_CREAT | os.O_WRONLY))
"""


@dataclass(frozen=True)
class Site:
    remit: str
    workspace: Path
    state: Path

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        home = self.workspace.parent / "home"
        for folder in home, self.workspace:
            folder.mkdir(exist_ok=True)
        env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "REMIT_HOME": str(self.state)}
        return subprocess.Popen(command, cwd=self.workspace, env=env, stdout=subprocess.PIPE)

    def confine(self, *command: str) -> subprocess.Popen[bytes]:
        return self.start(self.remit, "run", "--quiet", "--engine", "broker", "--", *command)

    def audit(self, *words: str) -> subprocess.Popen[bytes]:
        return self.start(self.remit, "audit", *words)


def finish(process: subprocess.Popen[bytes]) -> bytes:
    output = process.communicate()[0]
    if process.returncode != 0:
        sys.exit(f"{process.args!r} exited with {process.returncode}")
    return output


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Sums the peak resident sizes of PROCESS and its children, which are remit's helpers."""
    peaks: dict[str, int] = {}
    while process.poll() is None:
        with contextlib.suppress(OSError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            for pid in [str(process.pid), *children.split()]:
                status = Path(f"/proc/{pid}/status").read_text()
                if found := re.search(r"VmHWM:\s*(\d+)", status):
                    peaks[pid] = int(found[1])
        time.sleep(0.005)
    return sum(peaks.values()) * 1024 / 1e6


def memory(site: Site, *command: str) -> str:
    process = site.confine(*command)
    peak = peak_megabytes(process)
    finish(process)
    return f"{peak:.0f} MB"


def verification(site: Site) -> tuple[str, str]:
    started, process = time.perf_counter(), site.audit("verify", "--json")
    peak, elapsed = peak_megabytes(process), time.perf_counter() - started
    records = json.loads(finish(process))["records"]
    proof = finish(site.audit("prove", str(records // 3)))
    cost = (
        f"{1e6 * elapsed / records:.1f} µs a record, {peak:.0f} MB; a proof is {len(proof)} bytes"
    )
    return f"`verify`, {records:,} records", cost


def start_ups(sites: list[Site], rounds: int) -> list[str]:
    """As ratios to the first."""
    times: list[list[float]] = [[] for _ in sites]
    for _ in range(rounds):
        for site, seconds in zip(sites, times):
            started = time.perf_counter()
            finish(site.confine("true"))
            seconds.append(time.perf_counter() - started)
    return [ratios(seconds, times[0]) for seconds in times[1:]]


def measure(remit: str, scratch: Path, scale: float) -> list[tuple[str, str]]:
    def site(workspace: str, state: str) -> Site:
        return Site(remit, scratch / workspace, scratch / f"{state}-state")

    build, small, large = site("build", "build"), site("small", "small"), site("large", "large")
    (build.workspace / "out").mkdir(parents=True)
    WORKLOADS["build"].prepare(build.workspace, scale)
    rows = [("Memory, C build", memory(build, *WORKLOADS["build"].command))]

    writes = scaled(WRITES, scale)
    for each, count in (small, writes // 20), (large, writes):
        peak = memory(each, sys.executable, "-c", WRITER, str(count))
        rows.append((f"Memory, {count:,} files written", peak))
    os.sync()
    rows += [verification(small), verification(large)]

    sites = [site("empty", "empty"), site("large", "empty"), site("empty", "large")]
    files, records = start_ups(sites, scaled(201, scale))
    rows.append((f"Start-up with {writes:,} files ÷ with none", files))
    return [*rows, ("Start-up with the larger log ÷ with a new one", records)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remit", default="remit", help="the program to measure (from PATH)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the file counts (1)")
    parser.add_argument("--scratch", default="/var/tmp", help="where to work (/var/tmp)")
    options = parser.parse_args()
    remit = shutil.which(options.remit) or parser.error(f"cannot find {options.remit}: see --remit")

    with tempfile.TemporaryDirectory(prefix="remit-bench-", dir=options.scratch) as scratch:
        rows = measure(os.path.abspath(remit), Path(scratch).resolve(), options.scale)
    print("| Measure | Result |\n|---|---|")
    for title, result in rows:
        print(f"| {title} | {result} |")


if __name__ == "__main__":
    main()
