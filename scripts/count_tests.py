"""Adds up test cases, for the closing line of CI.

    count_tests.py FAILED_STAGES LOG...

A log is a testlog.json of `meson test`, or plain TAP.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path


def count_cases(output: str) -> Counter[str]:
    cases: Counter[str] = Counter()
    for line in output.splitlines():
        if re.match(r"(not )?ok\b.*# (SKIP|TODO)", line, re.IGNORECASE):
            cases["skipped"] += 1
        elif re.match(r"ok\b", line):
            cases["passed"] += 1
        elif re.match(r"not ok\b", line):
            cases["failed"] += 1
    return cases


def count_program(result: str, output: str) -> Counter[str]:
    cases = count_cases(output)
    if result not in ("OK", "SKIP", "EXPECTEDFAIL"):
        # A crash, a leak or a time-out fails the program without naming a case.
        cases["failed"] = max(cases["failed"], 1)
    elif not cases:
        cases["skipped" if result == "SKIP" else "passed"] = 1
    return cases


def count_log(log: Path) -> Counter[str]:
    if not log.exists():
        print(f"{log} is missing: its tests did not run.")
        return Counter(failed=1)
    if log.suffix == ".tap":
        return count_cases(log.read_text())
    programs = map(json.loads, log.read_text().splitlines())
    return sum((count_program(p["result"], p.get("stdout", "")) for p in programs), Counter())


def main() -> int:
    total: Counter[str] = sum((count_log(Path(name)) for name in sys.argv[2:]), Counter())
    # A stage such as lint has no cases, and still must not close on "0 failed".
    failed = max(total["failed"], int(sys.argv[1]))
    print(f"{total['passed']} passed, {failed} failed, {total['skipped']} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
