#!/usr/bin/env python3
"""confine.c, through ctypes: runs a command under a signed bundle, in the current directory, and
lists what it wrote and was denied.

    python3 confine.py team.bundle ed25519:... make
"""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p, sizeof

REMIT_READ = 1
REMIT_DENY = 0
REMIT_RUN_FOREGROUND = 1
EXIT_NOT_RUN = 125


class PolicyOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("bundles", POINTER(c_void_p)),
        ("workspace", c_char_p),
        ("variables", POINTER(c_char_p)),
        ("environment", POINTER(c_char_p)),
        ("user", c_char_p),
        ("program", c_char_p),
    ]


class Action(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("operation", c_uint32),
        ("flags", c_uint32),
        ("labels", c_uint64),
        ("target", c_char_p),
        ("method", c_char_p),
        ("argv", POINTER(c_char_p)),
    ]


class Decision(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("verdict", c_uint32),
        ("conditions", c_uint32),
        ("labels", c_uint64),
        ("rule", c_char_p),
        ("text", c_char_p),
        ("because", c_char_p),
    ]


class RunOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("argv", POINTER(c_char_p)),
        ("directory", c_char_p),
        ("environment", POINTER(c_char_p)),
        ("fds", POINTER(c_int)),
        ("fd_count", c_size_t),
        ("engine", c_char_p),
        ("pinned_hosts", POINTER(c_char_p)),
        ("ask_command", c_char_p),
        ("ask_timeout_seconds", c_uint32),
        ("flags", c_uint32),
    ]


def load_library() -> ctypes.CDLL:
    folder = subprocess.check_output(["pkg-config", "--variable=libdir", "remit"], text=True)
    library = ctypes.CDLL(os.path.join(folder.strip(), "libremit.so.0"))
    for name in "error_message", "policy_state_directory", "run_id", "records_json":
        getattr(library, f"remit_{name}").restype = c_char_p
    return library


lib = load_library()


def vector(words: list[str]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * (len(words) + 1))(*map(os.fsencode, words))


def call(function: Callable[..., int], *arguments: object) -> int:
    """Calls a function whose last parameter is RET_ERROR."""
    error = c_void_p()
    result = function(*arguments, byref(error))
    if result < 0:
        message = lib.remit_error_message(error).decode()
        lib.remit_error_free(error)
        raise OSError(-result, message)
    return result


@contextlib.contextmanager
def made(kind: str, verb: str, *arguments: object) -> Iterator[c_void_p]:
    """The object that remit_KIND_VERB makes, until it is freed."""
    handle = c_void_p()
    call(getattr(lib, f"remit_{kind}_{verb}"), *arguments, byref(handle))
    try:
        yield handle
    finally:
        getattr(lib, f"remit_{kind}_free")(handle)


def predict(policy: c_void_p, path: str) -> None:
    action = Action(sizeof(Action), REMIT_READ, target=os.fsencode(path))
    decision = Decision(sizeof(Decision))
    call(lib.remit_decide, policy, byref(action), byref(decision))
    if decision.verdict == REMIT_DENY:
        print(f"{path} is out of reach, by {decision.rule.decode()}", flush=True)


def report(policy: c_void_p, run: c_void_p) -> None:
    state = lib.remit_policy_state_directory(policy)
    with made("records", "open", state, lib.remit_run_id(run)) as records:
        while call(lib.remit_records_next, records):
            line = lib.remit_records_json(records).decode()
            record = json.loads(line)
            if record.get("sha256") or record["verdict"] == "deny":
                print(line, end="")


def confine(policy: c_void_p, command: list[str]) -> int:
    options = RunOptions(sizeof(RunOptions), vector(command), flags=REMIT_RUN_FOREGROUND)
    options.fds, options.fd_count = (c_int * 3)(0, 1, 2), 3
    with made("run", "spawn", policy, byref(options)) as run:
        status: int = lib.remit_run_wait(run, -1)
        report(policy, run)
    return status


def main(path: str, key: str, command: list[str]) -> int:
    with made("bundle", "load", os.fsencode(path), vector([key])) as bundle:
        options = PolicyOptions(sizeof(PolicyOptions), (c_void_p * 2)(bundle), b".")
        with made("policy", "bind", byref(options)) as policy:
            predict(policy, ".env")
            return confine(policy, command)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        print("Usage: confine.py BUNDLE KEY COMMAND [ARGUMENT]...", file=sys.stderr)
        sys.exit(EXIT_NOT_RUN)
    try:
        sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except OSError as failure:
        print(f"confine: {failure.strerror}", file=sys.stderr)
        sys.exit(EXIT_NOT_RUN)
