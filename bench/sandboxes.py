"""The contenders: what goes before a command to confine it, with a writable workspace."""

import argparse
import json
import shutil
from pathlib import Path


def bubblewrap(workspace: Path) -> list[str]:
    return [
        *("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"),
        *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
        *("--bind", str(workspace), str(workspace), "--"),
    ]


def srt(program: str, workspace: Path) -> list[str]:
    settings = workspace.parent / "srt.json"
    files = {"denyRead": ["./**/.env"], "allowWrite": [".", "/tmp"], "denyWrite": []}
    network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
    settings.write_text(json.dumps({"network": network, "filesystem": files}))
    return [program, "--settings", str(settings), "--"]


def sandboxes(options: argparse.Namespace, workspace: Path) -> dict[str, list[str]]:
    """The first is the baseline. Those that are not installed are left out."""
    found: dict[str, list[str]] = {"Unconfined": [], "bubblewrap": bubblewrap(workspace)}
    if codex := shutil.which(options.codex):
        found["Codex"] = [codex, "sandbox", "-c", 'sandbox_mode="workspace-write"', "--"]
    if program := shutil.which(options.srt):
        found["srt"] = srt(program, workspace)
    if options.bare_broker:
        found["Bare broker"] = [str(Path(options.bare_broker).resolve())]
    return {**found, "remit": [options.remit, "run", "--quiet", "--engine", options.engine, "--"]}
