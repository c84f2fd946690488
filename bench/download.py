#!/usr/bin/python3
"""Times a download over loopback: direct, through socat, and through remit's egress proxy."""

import argparse
import contextlib
import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from compare import ratios, spread

BLOCK = bytes(1_000_000)
HOST = "files.test"


def serve(listener: socket.socket, megabytes: int) -> None:
    while True:
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            if connection.recv(65536):
                size = megabytes * len(BLOCK)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
                for _ in range(megabytes):
                    connection.sendall(BLOCK)


@contextlib.contextmanager
def socat_to(port: int) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        own = spare.getsockname()[1]
    listen = f"TCP-LISTEN:{own},bind=127.0.0.1,reuseaddr,fork"
    command = ["socat", "-d", "-d", listen, f"TCP:127.0.0.1:{port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as socat:
        try:
            if not socat.stderr or "listening" not in socat.stderr.readline():
                sys.exit("socat did not start")
            threading.Thread(target=socat.stderr.read, daemon=True).start()
            yield own
        finally:
            socat.terminate()


def curl(host: str, port: int) -> list[str]:
    return ["curl", "-sSf", "-o", "/dev/null", "-w", "%{size_download}", f"http://{host}:{port}/"]


def time_once(command: list[str], scratch: Path, megabytes: int) -> tuple[float, int]:
    """The seconds taken, and the peak resident kilobytes of the largest process."""
    env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "REMIT_HOME": f"{scratch}/state"}
    started = time.perf_counter()
    timed = ["time", "-f", " %M", "-o", "/dev/stdout", *command]
    output = subprocess.check_output(timed, cwd=scratch / "workspace", env=env)
    elapsed = time.perf_counter() - started
    size, peak = map(int, output.split())
    if size != megabytes * len(BLOCK):
        sys.exit(f"{' '.join(command)} downloaded {size} bytes")
    return elapsed, peak


def commands(remit: str, scratch: Path, port: int, socat: int) -> dict[str, list[str]]:
    def confined(name: str, rule: str) -> list[str]:
        (policy := scratch / f"{name}.pol").write_text(f"use system\nallow {rule}\n")
        options = ["--quiet", "-p", str(policy), "--add-host", f"{HOST}:127.0.0.1"]
        return [remit, "run", *options, "--", *curl(HOST, port)]

    return {
        "socat": curl("127.0.0.1", socat),
        "Direct": curl("127.0.0.1", port),
        "remit, `allow connect`": confined("connect", f'connect "{HOST}:{port}"'),
        "remit, `allow http`": confined("http", f'http GET "http://{HOST}:{port}/**"'),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remit", default="remit", help="the program to time (from PATH)")
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each (7)")
    parser.add_argument("--megabytes", type=int, default=1000, help="the download's size (1000)")
    options = parser.parse_args()
    if options.rounds < 1 or options.megabytes < 1:
        parser.error("--rounds and --megabytes must be at least 1")
    remit = os.path.abspath(options.remit) if "/" in options.remit else options.remit

    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    threading.Thread(target=serve, args=[listener, options.megabytes], daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="remit-bench-") as folder, socat_to(port) as socat:
        scratch = Path(folder)
        for name in "home", "workspace":
            (scratch / name).mkdir()
        ways = commands(remit, scratch, port, socat)
        rounds = [
            {name: time_once(way, scratch, options.megabytes) for name, way in ways.items()}
            for _ in range(1 + options.rounds)
        ][1:]

    print(f"Linux {platform.release()}, {os.cpu_count()} cores. {options.megabytes} MB.", end=" ")
    print(f"Median (least–most) of {options.rounds} rounds, start-up included.\n")
    print("| Way | Time | ÷ socat | Largest process |\n|---|---|---|---|")
    for name in ways:
        seconds, baseline = ([each[way][0] for each in rounds] for way in (name, "socat"))
        peak = statistics.median(each[name][1] for each in rounds) / 1024
        cells = name, spread(seconds, 2, " s"), ratios(seconds, baseline), f"{peak:.0f} MiB"
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
