"""Runs the official conformance suite, and judges it by its checks, since its exit code proves little.

usage: conformance.py SUITE client COMMAND
       conformance.py SUITE server URL

A scenario passes if it has a SUCCESS, and no FAILURE or WARNING.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# The suite itself skips every check of this one.
SKIPPED = "tasks-status-notifications"
# Each run, and how many of its scenarios must pass. The count catches one that didn't run.
RUNS = {
    "client": {
        "--requirements=2026-07-28": 39,
        "--requirements=2025-11-25": 25,
        "--scenario=sep-2640-client-no-prefetch": 1,
        "--scenario=sep-2640-client-verify-digest": 1,
        "--scenario=sep-2640-client-verify-size": 1,
        "--scenario=sep-2640-client-verify-frontmatter": 1,
    },
    "server": {
        "--requirements=2026-07-28": 49,
        "--requirements=2025-11-25": 33,
        "--scenario=sep-2640-skills-enumeration": 1,
        "--scenario=sep-2640-skills-manifest": 1,
        "--scenario=sep-2640-skills-directory": 1,
    },
}


def judge(checks_file: Path) -> list[str]:
    """What is wrong with one scenario."""
    checks = json.loads(checks_file.read_text())
    faults = [
        f"{check['id']}: {check.get('errorMessage') or check['description']}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    has_success = any(check["status"] == "SUCCESS" for check in checks)
    return faults if has_success else [*faults, "no check succeeded"]


def run(command: list[str], expected: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "-o", folder], capture_output=True, check=False)
        passed = failed = 0
        for checks_file in sorted(Path(folder).rglob("checks.json")):
            scenario = checks_file.parent.name.removeprefix("server-")
            if scenario.startswith(SKIPPED):
                continue
            faults = judge(checks_file)
            passed, failed = passed + (not faults), failed + bool(faults)
            for fault in faults:
                print(f"  {scenario}: {fault}")
            if faults and (log := checks_file.with_name("stderr.txt")).exists():
                print(log.read_text())
    print(f"{command[-1]}: {passed} of {expected} passed")
    return passed == expected and not failed


def main(suite: str, side: str, target: str) -> int:
    command = [suite, side, "--command" if side == "client" else "--url", target]
    passed = [run([*command, which], count) for which, count in RUNS[side].items()]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
