"""Adds up the results of scripts/test: NAME.status for each step, and NAME.xml if it ran tests."""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Tally:
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: Counter[str] = field(default_factory=Counter)

    def add_case(self, step: str, case: ElementTree.Element) -> None:
        name = f"{step}: {case.get('classname')} {case.get('name')}"
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            self.failures.append(name)
        elif skipped is not None:
            self.skips[skipped.get("message") or f"{name} {(skipped.text or '').strip()}"] += 1
        else:
            self.passed += 1

    def add_step(self, status_file: Path) -> None:
        report = status_file.with_suffix(".xml")
        earlier_failures = len(self.failures)
        if report.exists():
            for case in ElementTree.parse(report).iter("testcase"):
                self.add_case(status_file.stem, case)
        # A build, the lint, or a test runner that itself broke down.
        if int(status_file.read_text()) != 0 and len(self.failures) == earlier_failures:
            self.failures.append(status_file.stem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder of results")
    status_files = sorted(parser.parse_args().results.glob("*.status"))
    if not status_files:
        parser.error("no step has left a result")

    tally = Tally()
    for status_file in status_files:
        tally.add_step(status_file)

    print()
    for reason, count in tally.skips.most_common():
        print(f"skipped {count}: {reason}")
    for name in tally.failures:
        print(f"failed: {name}")
    print(f"{tally.passed} passed, {len(tally.failures)} failed, {tally.skips.total()} skipped")
    return 1 if tally.failures else 0


if __name__ == "__main__":
    sys.exit(main())
