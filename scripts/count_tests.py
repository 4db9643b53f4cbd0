"""Adds up the test cases in the logs of `meson test`, for the closing line of CI."""

import json
import re
import sys
from collections import Counter
from pathlib import Path


def count_program(result: str, output: str) -> Counter[str]:
    cases: Counter[str] = Counter()
    for line in output.splitlines():
        if re.match(r"(not )?ok\b.*# (SKIP|TODO)", line, re.IGNORECASE):
            cases["skipped"] += 1
        elif re.match(r"ok\b", line):
            cases["passed"] += 1
        elif re.match(r"not ok\b", line):
            cases["failed"] += 1

    if result not in ("OK", "SKIP", "EXPECTEDFAIL"):
        # A crash, a leak or a time-out fails the program without naming a case.
        cases["failed"] = max(cases["failed"], 1)
    elif not cases:
        cases["skipped" if result == "SKIP" else "passed"] = 1
    return cases


def main() -> int:
    total: Counter[str] = Counter()
    for build in sys.argv[1:]:
        log = Path(build, "meson-logs", "testlog.json")
        if not log.exists():
            print(f"No test ran in {build}.")
            total["failed"] += 1
            continue
        for line in log.read_text().splitlines():
            program = json.loads(line)
            total += count_program(program["result"], program.get("stdout", ""))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
