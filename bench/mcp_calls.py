#!/usr/bin/python3
"""Times MCP calls directly, through a socat relay and through `remit mcp`, and prints tables."""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MEGABYTES = [1, 2, 5, 10, 20]
BATCH = 50  # Calls to one contender before the next has its turn.

SERVER = """
import json, sys
TOOLS = b'{"tools":[{"name":"fill","inputSchema":{"type":"object"}}]}'
TEXT = b'{"content":[{"type":"text","text":"%s"}]}'
for line in sys.stdin.buffer:
    request = json.loads(line)
    listing = request["method"] == "tools/list"
    result = TOOLS if listing else TEXT % (b"x" * request["params"]["arguments"]["size"])
    id = json.dumps(request["id"]).encode()
    sys.stdout.buffer.write(b'{"jsonrpc":"2.0","id":%s,"result":%s}\\n' % (id, result))
    sys.stdout.buffer.flush()
"""

POLICY = """
use default
allow read exec "{prefix}/**"
server bench {{
    run "{python}" "$WORKSPACE/server.py"
    allow call "fill" where "size" >= 0
}}
"""

Peer = subprocess.Popen[bytes]


def time_call(peer: Peer, size: int) -> float:
    assert peer.stdin and peer.stdout
    params = {"name": "fill", "arguments": {"size": size}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    line = request.encode() + b"\n"

    started = time.perf_counter()
    os.write(peer.stdin.fileno(), line)
    answer = peer.stdout.readline()
    elapsed = time.perf_counter() - started

    if not answer.endswith(b'"%s"}]}}\n' % (b"x" * size)):
        sys.exit(f"{peer.args!r} answered {answer[:200]!r}")
    return elapsed


def medians(peers: dict[str, Peer], size: int, rounds: int, batch: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in peers}
    order = list(peers)
    for _ in range(1 + rounds):
        for name in order:
            times[name] += [time_call(peers[name], size) for _ in range(batch)]
        order.append(order.pop(0))  # Nobody always goes first.
    return {name: statistics.median(each[batch:]) for name, each in times.items()}


def missed_targets(against_socat: float, growth: float) -> list[str]:
    targets = {
        "a small call gains over 3× what socat adds": 0 < against_socat <= 3,
        "a megabyte costs over twice as much at 10 MB as at 1 MB": growth <= 2,
    }
    return [miss for miss, met in targets.items() if not met]


def report(peers: dict[str, Peer], options: argparse.Namespace) -> list[str]:
    """Prints the tables, and returns the targets that were missed."""
    small = medians(peers, 16, max(1, options.calls // BATCH), BATCH)
    added = {name: seconds - small["direct"] for name, seconds in small.items()}
    print("| Small call | Median | Added |\n|---|---|---|")
    for name in peers:
        print(f"| {name} | {small[name] * 1e6:.1f} µs | {added[name] * 1e6:.1f} µs |")
    print(f"\nremit adds {added['remit'] / added['socat']:.2f}× what socat adds.\n")

    print("| Result | direct | socat | remit | remit, per MB |\n|---|---|---|---|---|")
    per_megabyte = {}
    for size in MEGABYTES:
        large = medians(peers, size * 1_000_000, options.rounds, 1)
        per_megabyte[size] = large["remit"] / size
        cells = [f"{seconds * 1e3:.1f} ms" for seconds in [*large.values(), large["remit"] / size]]
        print(f"| {size} MB | {' | '.join(cells)} |", flush=True)
    return missed_targets(added["remit"] / added["socat"], per_megabyte[10] / per_megabyte[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remit", default="remit", help="the program to time (from PATH)")
    parser.add_argument("--calls", type=int, default=10000, help="small calls to each (10000)")
    parser.add_argument("--rounds", type=int, default=5, help="large results of each size (5)")
    parser.add_argument("--scratch", default="/var/tmp", help="where to work (/var/tmp)")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    options = parser.parse_args()
    remit = shutil.which(options.remit) or parser.error(f"cannot find {options.remit}: see --remit")
    if not shutil.which("socat"):
        parser.error("cannot find socat")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    python, prefix = os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix)
    commands = {
        "direct": [python, "server.py"],
        "socat": ["socat", "STDIO", f"EXEC:{python} server.py"],
        "remit": [os.path.abspath(remit), "mcp", "-p", "../bench.pol", "bench"],
    }
    with contextlib.ExitStack() as stack:
        made = tempfile.TemporaryDirectory(prefix="remit-bench-", dir=options.scratch)
        scratch = Path(stack.enter_context(made)).resolve()
        for folder in "workspace", "home":
            (scratch / folder).mkdir()
        (scratch / "workspace/server.py").write_text(SERVER)
        (scratch / "bench.pol").write_text(POLICY.format(python=python, prefix=prefix))
        env = {"PATH": "/usr/bin:/bin", "HOME": f"{scratch}/home", "REMIT_HOME": f"{scratch}/state"}
        pipe, cwd = subprocess.PIPE, scratch / "workspace"
        peers = {
            name: stack.enter_context(Peer(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe))
            for name, command in commands.items()
        }
        missed = report(peers, options)
    if missed and options.check:
        sys.exit("; ".join(missed))


if __name__ == "__main__":
    main()
