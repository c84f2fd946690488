#!/usr/bin/python3
"""Downloads the real settings files that corpus/real-lists.tsv names, each at its commit.

They belong to their authors, and many of their rules are destructive commands: never run one.
"""

import argparse
import http.client
import re
import sys
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

MANIFEST = Path(__file__).resolve().parents[1] / "corpus" / "real-lists.tsv"
FILE_MAX = 4 << 20  # remit reads no larger one.
SECONDS = 30
NAME = r"\w[\w.-]*"


class Entry(NamedTuple):
    file: str
    repository: str
    path: str
    commit: str
    form: str  # "embedded": the rules stand inside a file of another kind.


def read_manifest(path: Path) -> list[Entry]:
    lines = path.read_text().splitlines()
    if lines[:1] != ["# version 1"]:
        sys.exit(f"{path}: the first line must be '# version 1'")
    entries = []
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            continue
        if not re.fullmatch(
            rf"{NAME}(/{NAME})*\t{NAME}/[\w.-]+\t[^\t]+\t[0-9a-f]{{40}}\t(file|embedded)", line
        ):
            sys.exit(f"{path}:{number}: expected a file, a repository, a path, a commit and a form")
        entries.append(Entry(*line.split("\t")))
    return entries


def download(server: str, entry: Entry, target: Path) -> None:
    place = urllib.parse.quote(f"{entry.repository}/{entry.commit}/{entry.path}")
    with urllib.request.urlopen(f"{server}/{place}", timeout=SECONDS) as response:
        contents = response.read(FILE_MAX + 1)
        if len(contents) > FILE_MAX or response.length:
            raise OSError("it is too large, or was cut short")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + ".partial")
    partial.write_bytes(contents)
    partial.replace(target)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put them; files there are kept")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--server", default="https://raw.githubusercontent.com")
    options = parser.parse_args()

    present = failed = 0
    for entry in read_manifest(options.manifest):
        target = options.folder / entry.file
        if entry.form == "embedded":
            print(f"{entry.file}: left out; its rules are inside {entry.path!r}", file=sys.stderr)
            continue
        try:
            if not target.exists():
                download(options.server, entry, target)
            present += 1
        except (OSError, http.client.HTTPException) as error:
            print(f"{entry.file}: {error!r}", file=sys.stderr)
            failed += 1
    print(f"{present} files are in {options.folder}; {failed} failed", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
