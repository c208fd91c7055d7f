"""Picks the cases, runs them one at a time, and reports. .ci/real-hosts starts it."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import moving  # noqa: F401 (it adds its scenario)
import rules  # noqa: F401 (it adds its scenarios)
from sandbox import Sandbox, Stuck
from scenarios import SCENARIOS
from strictness import CLIENTS, GROUPS, check_client, survey_client
from survey import survey_host
from trial import Trial

from adapters import Host, claude, codex, gemini, opencode

HOSTS: list[Host] = [claude, codex, gemini, opencode]
# These show what hosts and clients do without Pegboard, so they run only when they are named.
ON_REQUEST = {"bare", "survey"}

# A host or a client, a mode, and a scenario.
Name = tuple[str, str, str]
S = TypeVar("S", bound=Sandbox)


def cases(binary: str) -> Iterator[tuple[Name, Callable[[Path], Sandbox]]]:
    for host in HOSTS:
        for name, scenario in SCENARIOS.items():
            for mode in scenario.modes if scenario.applies(host) else ():
                make = partial(Trial, binary, host=host, mode=mode)
                yield (host.program, mode, name), partial(attempt, make, scenario.run)
        make = partial(Trial, binary, host=host, mode="bare")
        yield (host.program, "survey", "survey"), partial(attempt, make, survey_host)
    sandbox = partial(Sandbox, binary)
    for client in CLIENTS:
        for group in GROUPS:
            run = partial(check_client, client=client, group=group)
            yield (client, "direct", group), partial(attempt, sandbox, run)
        run = partial(survey_client, client=client)
        yield (client, "survey", "survey"), partial(attempt, sandbox, run)


def attempt(make: Callable[[Path], S], run: Callable[[S], None], folder: Path) -> S:
    sandbox = make(folder)
    try:
        run(sandbox)
    except (Stuck, subprocess.TimeoutExpired) as error:
        sandbox.failures.append(str(error))
    return sandbox


def choose(names: list[Name], filters: set[str]) -> list[Name]:
    """Filters of one kind are alternatives, and a case must fit each kind."""
    kinds = [set(words) for words in zip(*names)]
    if unknown := filters.difference(*kinds):
        known = "\n".join("  " + " ".join(sorted(kind)) for kind in kinds)
        sys.exit(f"Unknown: {' '.join(sorted(unknown))}. The filters are:\n{known}")
    return [
        name
        for name in names
        if ON_REQUEST.intersection(name) <= filters
        and all(
            word in filters or not kind & filters for word, kind in zip(name, kinds)
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/real-hosts")
    parser.add_argument("pegboard")
    parser.add_argument("filters", nargs="*")
    parser.add_argument(
        "--keep", action="store_true", help="keep the folders of cases that pass"
    )
    options = parser.parse_intermixed_args()
    # A network that has only loopback has no routes.
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        sys.exit("This network has more than loopback. Use .ci/real-hosts.")

    runs = dict(cases(options.pegboard))
    if not (chosen := choose(list(runs), set(options.filters))):
        sys.exit("No case fits all of those filters.")
    failed = 0
    for name in chosen:
        folder = Path(tempfile.mkdtemp(prefix="real-hosts-")).resolve()
        started = time.monotonic()
        outcome = runs[name](folder)
        checks = f"{outcome.passed} of {outcome.passed + len(outcome.failures)} checks"
        verdict = "FAIL" if outcome.failures else "ok  "
        print(
            f"{verdict} {' '.join(name)}: {checks}, {time.monotonic() - started:.0f} s"
        )
        for failure in outcome.failures:
            print(f"       {failure}")
        if outcome.failures or options.keep:
            print(f"       Its files are in {folder}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
        failed += bool(outcome.failures)
        sys.stdout.flush()
    print(f"{len(chosen) - failed} of {len(chosen)} cases passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
